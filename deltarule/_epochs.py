"""The options of `fit`, and its epoch loop."""

import math
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from deltarule import _checks, _passes
from deltarule._activation import Activation
from deltarule._dataset import Dataset
from deltarule._engines import Engine
from deltarule._errors import require, warn_unconverged
from deltarule._native._shuffle import Permutation


class FitOptions(NamedTuple):
    epochs: int | None
    max_epochs: int
    tol: float
    batch_size: int
    momentum: float
    shuffle: bool
    seed: int
    progress: bool

    @classmethod
    def checked(
        cls,
        n_samples: int,
        epochs: Any,
        max_epochs: Any,
        tol: Any,
        batch_size: Any,
        momentum: Any,
        shuffle: Any,
        seed: Any,
        progress: Any,
    ) -> "FitOptions":
        return cls(
            _checks.optional_count("epochs", epochs),
            _checks.count("max_epochs", max_epochs),
            _checks.number("tol", tol, at_least=0),
            min(_checks.optional_count("batch_size", batch_size) or n_samples, n_samples),
            _checks.number("momentum", momentum, at_least=0, below=1),
            _checks.flag("shuffle", shuffle),
            int.from_bytes(os.urandom(7)) if seed is None else _checks.count("seed", seed, at_least=0),
            _checks.flag("progress", progress),
        )

    def order(self, n_samples: int, epoch: int) -> Permutation | None:
        if not self.shuffle or self.batch_size == n_samples:
            return None
        return Permutation(n_samples, (self.seed * 0xD1342543DE82EF95 + epoch * 0xAF251AF3B0F025B5) % 2**64)


class Trainer:
    """Runs the epochs. A subclass says when to stop, and may steer the rate."""

    def __init__(self, engine: Engine, data: Dataset, options: FitOptions, activation: str | Activation) -> None:
        self.engine, self.data, self.options, self.activation = engine, data, options, activation
        self.best = self.previous = math.inf
        self.mean_weight = 1.0
        self.curve: list[float] = []
        self.from_zero = not engine.learner.parameters.start
        self.stale = 0  # epochs since the last gain

    def run(self, after_epoch: Callable[[float], bool]) -> None:
        """Train until done, or until `after_epoch`, given each epoch's loss, says to stop."""
        options, finished = self.options, False
        bar = require("tqdm.auto", "progress").tqdm(total=options.epochs, unit="epoch") if options.progress else None
        try:
            self.begin()
            for epoch in range(options.epochs or options.max_epochs):
                self.curve.append(loss := self.run_epoch(options.order(self.data.X.n_rows, epoch)))
                if bar is not None:
                    bar.set_postfix(loss=f"{loss:.4g}", refresh=False)
                    bar.update()
                if after_epoch(loss):
                    return
                if finished := options.epochs is None and self.has_converged(loss):
                    break
        finally:
            self.end()
            if bar is not None:
                bar.close()
        fault = self.diagnose() if options.epochs is None else self.diagnose_curve()
        if options.epochs is None and not finished:
            limit = f"fit stopped at max_epochs={options.max_epochs} without converging"
            fault = f"{limit}: {fault or 'raise max_epochs or tol'}"
        if fault:
            warn_unconverged(fault)

    def begin(self) -> None:
        self.engine.learner.set_batches(self.options.batch_size, self.options.momentum)

    def normalise_sample_weight(self) -> None:
        """Give the weights a mean of 1, so that their unit cannot sway an automatic rate."""
        if self.data.sample_weight is not None:
            self.mean_weight = float(self.data.sample_weight.mean())
            self.data.sample_weight = self.data.sample_weight / self.mean_weight

    def require_online(self, rule: str) -> None:
        if self.options.batch_size > 1 or self.options.momentum:
            raise ValueError(f"{rule} learns sample by sample: leave batch_size at 1 and momentum at 0")

    def end(self) -> None:
        self.engine.learner.set_batches(1, 0.0)

    def learn(self, order: Permutation | None, stretch: slice | None = None) -> None:
        _passes.learn(self.engine, self.data, order=order, stretch=stretch, batches_of=self.options.batch_size)

    def run_epoch(self, order: Permutation | None) -> float:
        self.engine.take_loss()
        self.learn(order)
        return self.engine.take_loss()

    def objective(self, epoch_loss: float) -> float:
        """The loss that training lowers: the epoch's own, or the weighted one where samples have weights."""
        return epoch_loss if self.data.sample_weight is None else float(_passes.losses(self.engine, self.data).sum())

    def has_converged(self, loss: float) -> bool:
        raise NotImplementedError

    def diagnose(self) -> str | None:
        """What is wrong with the final weights, if anything, after a `fit` without `epochs`."""
        return None

    def diagnose_curve(self) -> str | None:
        """The same after a set number of epochs, where only the losses are looked at."""
        curve = self.curve
        if len(curve) > 2 and curve[-1] > max(curve[-2], 10 * curve[0]) and self.from_zero:
            return "the loss ended far above where it began, and still rising; the rate may be too large"
        return None
