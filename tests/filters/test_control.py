"""What every filter offers: many outputs, a bias, factors, a trace, and outputs that are played before their errors."""

import copy
import itertools

import numpy as np
import pytest
from reference import assert_close, noise, rms
from reference.filters import filtered_x, lms, rls

from deltarule import DivergenceError, LMSFilter, NLMSFilter, RLSFilter

TEXTBOOK = {
    "LMS": (lambda taps, **options: LMSFilter(taps, 0.02 / taps, **options), lambda *a, **o: lms(*a, 0.02 / a[2], **o)),
    "leaky NLMS": (
        lambda taps, **options: NLMSFilter(taps, eps=0.1, decay=0.01, **options),
        lambda *a, **o: lms(*a, 0.5, eps=0.1, decay=0.01, **o),
    ),
    "NLMS": (lambda taps, **options: NLMSFilter(taps, eps=0.1, **options), lambda *a, **o: lms(*a, 0.5, eps=0.1, **o)),
    "RLS": (lambda taps, **o: RLSFilter(taps, 0.99, delta=0.1, **o), lambda *a, **o: rls(*a, 0.99, delta=0.1, **o)),
}
DEFAULTS = {"automatic NLMS": NLMSFilter, "automatic RLS": RLSFilter}
MAKERS = {name: make for name, (make, _) in TEXTBOOK.items()} | DEFAULTS
every_filter = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
every_default = pytest.mark.parametrize("make", DEFAULTS.values(), ids=DEFAULTS)


def system(rng, n=3000, outputs=(), dtype=np.float64):
    x = noise(rng, n, dtype)
    echoes = np.stack([np.convolve(x, noise(rng, 4, dtype))[:n] for _ in range(np.prod(outputs, dtype=int))], axis=1)
    return x, echoes.reshape(n, *outputs) + 0.01 * noise(rng, (n, *outputs), dtype)


@pytest.mark.parametrize("name", TEXTBOOK)
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.complex128])
@pytest.mark.parametrize("bias", [False, True])
def test_equal_to_the_plain_loop(isa, rng, name, dtype, bias):
    make, plain = TEXTBOOK[name]
    shapes = [
        (1, (), ()),
        (5, (), (1,)),
        (3, (2,), (2,)),
        (2, (3,), (7,)),
        (9, (), (37,)),
        (3, (1,), (67,)),
        (40, (), (3,)),
    ]
    for (taps, channels, outputs), masked in itertools.product(shapes, (False, True)):
        x, d, start = (
            noise(rng, shape, dtype) for shape in ((150, *channels), (150, *outputs), (taps, *channels, *outputs))
        )
        update = rng.choice([0, 0.25, 1], 150) if masked else True
        d[np.broadcast_to(update, 150) == 0] = np.nan
        f = make(taps, weights=start, bias=bias)
        actual = *f.adapt(x, d, update=update), f.weights, f.bias
        for ours, expected in zip(actual, plain(x, d, taps, update=update, weights=start, bias=bias), strict=False):
            assert np.array_equal(np.isnan(ours), np.isnan(expected))
            assert_close(np.nan_to_num(ours), np.nan_to_num(expected), 1e-3 if dtype == np.float32 else 1e-9)


@every_filter
@pytest.mark.parametrize("n_outputs", [2, 21])
@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_outputs_learn_as_they_would_alone(isa, rng, make, n_outputs, dtype):
    x, d = system(rng, 1000, (n_outputs,), dtype)
    d *= 10.0 ** rng.integers(-3, 4, n_outputs)
    together = make(4, bias=True).adapt(x, d)[1]
    for output in (0, n_outputs - 1):
        assert_close(together[:, output], make(4, bias=True).adapt(x, d[:, output])[1], 1e-7)


@every_default
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.complex128])
@pytest.mark.parametrize("first", [2048, 0])
def test_a_bias_takes_a_converter_s_offsets(rng, make, dtype, first):
    x, path = 20 * noise(rng, 20_000, dtype), noise(rng, 16, dtype) / 4
    d, x = np.convolve(x, path)[: len(x)] + 1000, np.append(dtype(first), x[1:] + 2048)
    f = make(16, bias=True)
    assert rms(f.adapt(x, d)[1][-5000:]) < 0.02
    assert_close(f.weights, path, 1e-3)
    assert_close(f.adapt(x, d, update=False)[0][16:], (np.convolve(x, f.weights)[: len(x)] + f.bias)[16:], 1e-4)


@every_filter
def test_weights_and_bias_can_be_copied_to_another_filter(rng, make):
    x, d = system(rng, outputs=(2,))
    f, other = make(4, bias=True), make(4, bias=True)
    f.adapt(x + 1, d + 5)
    other.adapt(x[-9:] + 1, d[-9:], update=False)
    other.bias, other.weights = f.bias, f.weights
    assert_close(other.filter(x), f.filter(x))


@every_filter
def test_frozen_samples_have_no_say(rng, make):
    x, d = system(rng)
    learns = (np.arange(3000) % 700 < 400) & (np.arange(3000) > 50)
    masked, framed = make(4), make(4)
    y = masked.adapt(x, np.where(learns, d, np.nan), update=learns)[0]
    cuts = [0, *np.flatnonzero(np.diff(learns)) + 1, 3000]
    frames = [
        framed.adapt(x[a:b], d[a:b] if learns[a] else 1e6 + d[a:b], update=learns[a])[0]
        for a, b in itertools.pairwise(cuts)
    ]
    assert_close(np.concatenate(frames), y, 1e-8)


def test_a_rate_is_assigned_in_mid_stream(rng):
    x, d = system(rng, 200)
    for f, plain in (
        (LMSFilter(4, 0.1), lms(x, d, 4, 0.1, update=np.repeat([1, 0.2], 100))),
        (NLMSFilter(4, 0.1, eps=1), lms(x, d, 4, 0.1, eps=1, update=np.repeat([1, 0.2], 100))),
    ):
        f.adapt(x[:100], d[:100])
        f.rate = 0.02
        assert_close(copy.copy(f).adapt(x[100:], d[100:])[0], plain[0][100:])
        assert_close(f.adapt(x[100:], d[100:])[0], plain[0][100:])
        with pytest.raises(ValueError, match="rate must be"):
            f.rate = -1
        assert f.rate == 0.02


@every_filter
@pytest.mark.parametrize(("every", "outputs", "dtype"), [(1, (), float), (7, (5,), float), (1000, (2,), complex)])
def test_a_trace_holds_the_weights_over_time(rng, make, every, outputs, dtype, monkeypatch):
    monkeypatch.setattr("deltarule._model.chunking.CHUNK_WORK", 1 << 15)
    x, d = system(rng, 2500, outputs, dtype)
    f = make(4)
    trace = f.trace(x, d, every=every)
    assert (trace.shape, f.n_seen) == ((2500 // every, 4, *outputs), 2500)
    for row in (0, len(trace) // 2, len(trace) - 1):
        twin, stop = make(4), (row + 1) * every
        twin.adapt(x[:stop], d[:stop])
        assert_close(trace[row], twin.weights, 1e-8)


@every_filter
@pytest.mark.parametrize(("outputs", "dtype"), [((), float), ((3,), complex)])
def test_filter_and_update_on_each_sample_are_step(rng, make, outputs, dtype):
    x, d = system(rng, 300, outputs, dtype)
    start = np.zeros((4, *outputs), dtype)
    stepped, split = make(4, weights=start, bias=True), make(4, weights=start, bias=True)
    for sample, target in zip(x, d, strict=True):
        y = split.filter(sample)
        split = copy.copy(split) if split.n_seen == 100 else split
        split.update(target - y)
        expected = stepped.step(sample, target)[0]
    assert_close(y, expected, 1e-7)
    assert_close(split.weights, stepped.weights, 1e-7)


@every_default
@pytest.mark.parametrize("frame", [64, 2500])
def test_automatic_gains_learn_from_a_played_frame_as_adapt_would(rng, make, frame):
    (x, d), split, whole = system(rng, 5000), make(4), make(4)
    for first in range(0, 5000, frame):
        split.update(d[first : first + frame] - split.filter(x[first : first + frame]))
    whole.adapt(x, d)
    assert_close(split.weights, whole.weights, 1e-7)


@every_filter
def test_outputs_whose_errors_never_come_are_frozen_samples(rng, make):
    (x, d), played, frozen = system(rng), make(4), make(4)
    for f in (played, frozen):
        f.adapt(x[:100], d[:100])
    assert_close(
        np.append(played.filter(x[100:150]), played.filter(x[150:])), frozen.adapt(x[100:], d[100:], update=False)[0]
    )
    assert played.n_seen == 3000
    assert_close(played.adapt(x, d), frozen.adapt(x, d), 1e-8)
    with pytest.raises(ValueError, match="none are waiting"):
        played.update(d)


@every_filter
def test_a_bad_error_is_named_and_can_be_given_again(rng, make):
    (x, d), f, twin = system(rng, 50), make(4), make(4)
    e = d - f.filter(x)
    with pytest.raises(ValueError, match=r"shape of filter's last outputs, \(50,\)"):
        f.update(e[1:])
    with pytest.raises(ValueError, match="e holds NaN at sample 30"):
        f.update(np.where(np.arange(50) == 30, np.nan, e))
    with pytest.raises(ValueError, match="x holds infinity at sample 1"):
        f.filter([1, np.inf])
    f.update(e)
    twin.update(d - twin.filter(x))
    assert np.array_equal(f.weights, twin.weights)


@pytest.mark.parametrize("eps", [None, 1.0])
@pytest.mark.parametrize("frame", [1, 3, 64])
@pytest.mark.parametrize(("dtype", "length"), [(float, 3), (float, 40), (complex, 9)])
def test_filtered_x_is_the_textbook_s(isa, rng, eps, frame, dtype, length):
    (x, d), plant = system(rng, 400, (), dtype), noise(rng, length, dtype) / length**0.5
    model, rate = plant + 0.01 * noise(rng, length, dtype), 1e-3 if eps is None else 1e-2
    f = (
        LMSFilter(20, rate, secondary_path=model)
        if eps is None
        else NLMSFilter(20, rate, eps=eps, secondary_path=model)
    )
    simulated, (e, weights) = copy.copy(f), filtered_x(x, d, 20, rate, model, plant, frame, eps)
    y = np.zeros(400, dtype)
    for first in range(0, 400, frame):
        span = slice(first, first + frame)
        y[span] = f.filter(x[span])
        f.update(d[span] - np.convolve(y, plant)[:400][span])
    assert_close(f.weights, weights)
    assert_close(d - np.convolve(y, plant)[:400], e)
    assert_close(simulated.adapt(x, d)[1], filtered_x(x, d, 20, rate, model, model, 1, eps)[0])


def control(f, x, d, plant, frame):
    y, e = np.zeros(len(x) + len(plant)), np.zeros(len(x))
    for first in range(0, len(x), frame):
        y[first : first + frame + len(plant) - 1] += np.convolve(f.filter(x[first : first + frame]), plant)
        e[first : first + frame] = d[first : first + frame] - y[first : first + frame]
        f.update(e[first : first + frame])
    return e


@pytest.mark.parametrize("frame", [1, 64, 500])
def test_default_noise_control_is_stable_on_a_tone_where_the_textbook_s_diverges(rng, frame):
    x, plant = np.sin(0.2 * np.arange(16_000)) + 0.01 * rng.normal(size=16_000), np.append(np.zeros(12), [1, 0.5, -0.2])
    d = 2 * np.roll(x, 30) + 0.01 * rng.normal(size=16_000)
    assert rms(control(NLMSFilter(64, secondary_path=1.1 * plant), x, d, plant, frame)[-4000:]) < 0.05
    with pytest.raises(DivergenceError, match='eps="auto"'):
        control(NLMSFilter(64, eps=1e-3, secondary_path=plant), x, d, plant, frame)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    ("gain", "delay", "frame"),
    [(-1, 0, 1), (-0.1, 0, 64), (-10, 0, 64), (10, 0, 256), (32768, 0, 64), (1, 8, 64), (1, 16, 16)],
)
def test_a_wrong_secondary_path_is_named_before_overflow(rng, gain, delay, frame, dtype):
    time, path = np.arange(64_000), np.append(np.zeros(10), [1, 0.5, 0.2])
    x = np.sin(0.19 * time) + 0.5 * np.sin(0.57 * time) + 0.05 * rng.normal(size=len(time))
    f = NLMSFilter(96, secondary_path=path, dtype=dtype)
    with pytest.raises(DivergenceError, match="secondary_path is within 90°"):
        control(f, x, np.roll(x, 40), np.append(np.zeros(delay), gain * path), frame)
    assert np.abs(f.weights).max() < 1e15


@pytest.mark.parametrize("power", [1, 2, 3])
@pytest.mark.parametrize("make", [NLMSFilter, lambda taps, **path: LMSFilter(taps, 1e-4, **path)])
def test_a_noise_that_swells_from_nothing_is_no_divergence(make, power):
    x, path = np.sin(0.2 * np.arange(96_000)), np.append(np.zeros(12), [1, 0.5, -0.2])
    d = np.roll(x, 30) * np.linspace(0, 1, len(x)) ** power
    assert rms(control(make(16, secondary_path=path), x, d, path, 64)[-1000:]) < 0.05
