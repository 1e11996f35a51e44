"""The frequency-domain filter: its twin, its framing, and the phases of a call."""

import numpy as np
import pytest
from reference import assert_close
from reference.frequency_domain import frequency_domain

from deltarule import FrequencyDomainFilter

signal = pytest.importorskip("scipy.signal")

RATE, TAPS = 16_000, 1024


def voice(seed, seconds):
    """Syllables, each with its own resonance and loudness, with pauses."""
    rng = np.random.default_rng(seed)

    def syllable():
        colour = [1, -1.8 * np.cos(rng.uniform(0.1, 1.5)), 0.81]
        return signal.lfilter([1], colour, rng.normal(size=3200)) * np.hanning(3200) * rng.choice([0, 0.5, 1, 1])

    return np.concatenate([syllable() for _ in range(5 * seconds)]) + 1e-3 * rng.normal(size=seconds * RATE)


def echo(x, seed, taps=TAPS):
    room = np.random.default_rng(seed).normal(size=taps) * np.exp(-5 * np.arange(taps) / taps)
    return signal.fftconvolve(x, room / np.linalg.norm(room) / 2)[: len(x)]


def removed(heard, left, start, end):
    part = slice(int(start * RATE), int(end * RATE))
    return 20 * np.log10(heard[part].std() / left[part].std())


def cleaned(x, d, taps=TAPS):
    return FrequencyDomainFilter(taps).adapt(x, d)[1]


FAR, NEAR, TIME = voice(0, 16), voice(1, 16), np.arange(16 * RATE) / RATE
HISS = 3e-3 * np.random.default_rng(2).normal(size=len(FAR))


@pytest.mark.parametrize(("taps", "block", "n_references"), [(300, 64, 1), (256, 128, 2), (40, 256, 1), (1100, 512, 1)])
@pytest.mark.parametrize("has_factors", [False, True])
def test_it_equals_its_twin(isa, taps, block, n_references, has_factors):
    rng, n = np.random.default_rng(0), 24_576
    x = signal.lfilter([1], [1, -0.5], rng.normal(size=(n, n_references)), axis=0) * [1, 30][:n_references]
    rooms = [sum(echo(column / column.std(), seed + r, taps) for r, column in enumerate(x.T)) for seed in (1, 5)]
    d = np.select([np.arange(n) < 8000, np.arange(n) < 14_000], [rooms[0], 0.3 * rooms[0]], rooms[1]) + HISS[:n]
    factors = rng.uniform(0.5, 1, n) * (np.arange(n) // 700 != 5) if has_factors else np.ones(n)
    f = FrequencyDomainFilter(taps, block=block)
    y, e = f.adapt(x, d, update=factors)
    expected, weights = frequency_domain(x, d, taps, block, factors)
    assert_close(y, expected, 1e-7)
    assert_close(f.weights, weights, 1e-7)
    assert e[-1000:].std() < 0.3 * d[-1000:].std()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("taps", "block"), [(1, None), (127, 64), (1000, None), (5000, 1024), (3000, 2048)])
def test_frozen_it_is_the_convolution_with_its_weights(isa, taps, block, dtype):
    rng = np.random.default_rng(taps)
    x, weights = rng.standard_normal(12_000, dtype), rng.standard_normal(taps, dtype)
    f = FrequencyDomainFilter(taps, block=block, weights=weights)
    y, _ = f.adapt(x, np.zeros_like(x), update=False)
    assert y.dtype == dtype
    assert_close(y, signal.fftconvolve(x, weights)[: len(x)], 1e-5)
    assert np.array_equal(f.weights, weights)


def test_each_output_comes_from_the_weights_of_its_moment():
    x, d, f = FAR[:20_000], echo(FAR[:20_000], 3), FrequencyDomainFilter(TAPS)
    f.adapt(x[:15_000], d[:15_000])
    for n in range(15_000, 15_300):
        assert f.weights @ x[n : n - TAPS : -1] == pytest.approx(f.step(x[n], d[n])[0])
    assert f.weights.any()


@pytest.mark.parametrize("frame", [1, 37, 160, 3000])
def test_any_framing_of_int16_gives_the_same(frame):
    x, d = (np.int16(1000 * values[:24_000]) for values in (FAR, echo(FAR, 3) * (abs(TIME - 1) > 0.1)))
    f = FrequencyDomainFilter(TAPS)
    frames = [f.adapt(x[n : n + frame], d[n : n + frame])[1] for n in range(0, len(x), frame)]
    assert_close(np.concatenate(frames), cleaned(x * 1.0, d * 1.0), 1e-9)


def test_new_weights_and_skipped_samples_take_effect_at_once():
    x, d, f = FAR[:30_000], echo(FAR[:30_000], 3), FrequencyDomainFilter(TAPS)
    f.adapt(x[:20_011], d[:20_011])
    f.filter(x[20_011:25_000])
    for start, weights in ((25_000, f.weights), (27_000, np.ones(TAPS))):
        if start == 27_000:
            f.weights = weights
        y, _ = f.adapt(x[start : start + 2000], d[start : start + 2000], update=False)
        assert_close(y, signal.fftconvolve(x, weights)[start : start + 2000], 1e-9)


def test_a_call_with_double_talk_and_a_new_room():
    heard, wanted = np.where(TIME < 10, echo(FAR, 3), echo(FAR, 4)), NEAR * (abs(TIME - 7) < 2) + HISS
    left = cleaned(FAR, heard + wanted) - wanted
    assert removed(heard, left, 1, 2) > 15
    assert removed(heard, left, 5, 9) > 25
    assert removed(heard, left, 12, 16) > 25


@pytest.mark.parametrize("gain", [0, 0.2, 4])
def test_it_follows_the_volume(gain):
    heard = echo(FAR, 3)
    left = cleaned(FAR, heard * np.where(TIME < 8, 1, gain) + HISS) - HISS
    assert removed(heard * max(gain, 1), left, 9.5, 12) > 25


def test_a_voice_without_an_echo_is_left_alone():
    assert_close(cleaned(FAR, NEAR), NEAR, 0.01)


def test_a_muted_microphone_stays_silent_and_costs_nothing():
    heard, is_on = echo(FAR, 3), abs(TIME - 8) > 2
    left = cleaned(FAR, (heard + HISS) * is_on) - HISS * is_on
    assert not left[6 * RATE + 32 : 10 * RATE].any()
    assert removed(heard, left, 10, 10.5) > 30


def test_it_follows_a_slipping_clock():
    heard = np.interp(TIME * (1 - 2e-5), np.arange(8 * len(FAR)) / (8 * RATE), signal.resample_poly(echo(FAR, 3), 8, 1))
    assert removed(heard, cleaned(FAR, heard + HISS) - HISS, 4, 16) > 15


def test_each_signal_may_have_its_own_unit():
    x = np.column_stack([FAR, NEAR])[: 6 * RATE]
    d = np.column_stack([echo(x[:, 0], seed) + echo(x[:, 1], seed + 1) + HISS[: len(x)] for seed in (3, 5)])
    e = cleaned(x, d)
    assert_close(cleaned(x * [3e4, 1e-3], d * [0.02, 1e5]) / [0.02, 1e5], e, 1e-6)
    assert_close(e[:, 1], cleaned(x, d[:, 1]), 1e-12)
    assert removed(d, e, 4, 6) > 20


def test_a_loudspeaker_that_wakes_makes_no_blast():
    x = np.column_stack([FAR, np.where(TIME < 8, 1e-4 * np.roll(HISS, 5000), NEAR)])
    first, second = echo(x[:, 0], 3), echo(x[:, 1], 4)
    e = cleaned(x, first + second + HISS)
    assert removed(first + second, e, 8, 9) > 0
    assert removed(first + second, e, 13, 16) > 20


def test_settings():
    assert [FrequencyDomainFilter(taps).block for taps in (8, 1024, 4096, 32_768)] == [128, 128, 256, 1024]
    assert [FrequencyDomainFilter(500, block=block).block for block in (1, 160, 256)] == [64, 256, 256]
    with pytest.raises(TypeError, match="takes real signals"):
        FrequencyDomainFilter(8).adapt([1j], [1.0])
    with pytest.raises(ValueError, match="dtype"):
        FrequencyDomainFilter(8, dtype="complex64")


def test_weights_learned_on_a_hum_make_no_burst(rng):
    time = np.arange(100_000) / 16_000
    x = rng.normal(size=len(time)) * (1e-5 + 0.1 * (time > 5)) + 1e-4 * np.sin(100 * np.pi * time)
    d = 0.01 * np.sin(100 * np.pi * time + 1) + 1e-3 * rng.normal(size=len(time))
    e = FrequencyDomainFilter(4096).adapt(x, d)[1]
    assert (np.square(e).reshape(-1, 1000).sum(axis=1) < 3 * np.square(d).reshape(-1, 1000).sum(axis=1)).all()


@pytest.mark.parametrize("in_x", [0, 1])
def test_an_offset_does_not_stop_learning(rng, in_x):
    x, room = rng.normal(size=60_000) + in_x, rng.normal(size=500) * 0.98 ** np.arange(500) / 5
    echo = np.convolve(x, room)[: len(x)]
    y = FrequencyDomainFilter(512).adapt(x, echo + 4 * (1 - in_x) + 1e-3 * rng.normal(size=len(x)))[0]
    assert np.abs(y - echo)[-10_000:].mean() < 0.03
