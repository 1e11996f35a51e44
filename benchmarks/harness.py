"""Times rivals side by side and prints the results as Markdown tables."""

import gc
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

DTYPES = (np.float64, np.float32)


class Case(NamedTuple):
    name: str
    ours: Callable
    theirs: Callable
    work: int = 0  # multiply-adds, where the machine's limit applies
    scale: float = 1  # on their time, where they do only part of the job


def race(rivals, rounds=5, budget=0.6):
    """Each rival's best time in seconds. They take turns, so that the machine's moods touch all alike."""
    best = dict.fromkeys(rivals, np.inf)
    spent = dict.fromkeys(rivals, 0.0)
    gc.disable()
    try:
        for turn in range(rounds):
            for name, run in rivals.items():
                if turn and spent[name] > budget:
                    continue
                deadline = time.perf_counter() + 0.01
                while True:
                    start = time.perf_counter()
                    run()
                    end = time.perf_counter()
                    best[name] = min(best[name], end - start)
                    spent[name] += end - start
                    if end > deadline:
                        break
    finally:
        gc.enable()
    return best


def repeated(call, times=1000):
    """A rival for calls too short to time singly."""

    def run():
        for _ in range(times):
            call()

    return run


def heading(title, *columns):
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{' --- |' * len(columns)}", flush=True)


def row(*cells):
    print(f"| {' | '.join(f'{cell:.3g}' if isinstance(cell, float) else str(cell) for cell in cells)} |", flush=True)


def ratios(times, *names):
    """How many times faster deltarule is than each named rival."""
    return [f"{times[name] / times['deltarule']:.2f}×" for name in names]


def assert_same(ours, theirs, dtype=np.float64):
    """A race counts only if the rivals computed the same thing."""
    tolerance = 1e-8 if np.finfo(dtype).bits == 64 else 5e-3
    error = np.abs(np.asarray(ours) - theirs).max() / np.abs(theirs).max()
    assert error < tolerance, f"the results differ by {error:.1e}"


def regression(n_samples, n_inputs, n_outputs, dtype=np.float64, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_samples, n_inputs), dtype)
    T = X @ rng.standard_normal((n_inputs, n_outputs), dtype) / dtype(n_inputs**0.5)
    return X, T + dtype(0.1) * rng.standard_normal(T.shape, dtype)
