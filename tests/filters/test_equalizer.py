"""The equaliser: its twin, the Wiener solution, and what it promises about a call."""

import copy
import itertools
import pickle

import numpy as np
import pytest
from reference import assert_close
from reference.equalizer import equalize

import deltarule
from deltarule import Equalizer

signal = pytest.importorskip("scipy.signal")


def qam(side):
    levels = np.arange(1 - side, side, 2)
    return (levels[:, None] + 1j * levels).ravel()


def psk(order):
    return np.exp(2j * np.pi * np.arange(order) / order)


QPSK, QAM16 = qam(2), qam(4) / np.sqrt(10)
OTHERS = {
    "BPSK": [1, -1],
    "4-PAM": [-3, -1, 1, 3],
    "8-PSK": psk(8),
    "16-APSK": np.r_[psk(4) * np.exp(0.25j * np.pi), 2.7 * psk(12) * np.exp(1j * np.pi / 12)],
    "32-QAM": qam(6)[abs(qam(6)) < 7],
    "64-QAM": qam(8),
}


def link(points, n, period=1, count=1, snr=25, seed=0):
    """Sent symbols and received samples, each with an axis for the polarisations, which are mixed evenly."""
    rng = np.random.default_rng(seed)
    sent = rng.choice(np.asarray(points, complex), (n, count))
    paths = 0.15 * rng.normal(size=6 * period + 2).view(complex) / np.sqrt(period) + np.eye(3 * period + 1)[period]
    x = signal.lfilter(paths, 1, np.roll(signal.resample_poly(sent, period, 1), -period, axis=0), axis=0)
    x = x @ np.array([[1, 1], [-0.6j, 0.6j]])[:count, :count]
    return sent, x / x.std() + 10 ** (-snr / 20) / np.sqrt(2) * rng.normal(size=(len(x), 2 * count)).view(complex)


def turning(x, cycles):
    return x * np.exp(2j * np.pi * cycles * np.arange(len(x)))[:, None]


def source_of(y, sent):
    """The polarisation that the last outputs follow, and its symbols in step with them."""
    choices = [(j, np.roll(sent[:, j], lag)[-3000:]) for j in range(sent.shape[1]) for lag in range(16)]
    return max(choices, key=lambda choice: abs(np.vdot(choice[1], y[-3000:])))


def over_wiener(y, x, targets, period, turns=1):
    """In dB, at the best of some turns of the constellation."""
    windows = np.lib.stride_tricks.sliding_window_view(x, 15, axis=0)[::-period][::-1][-3000:].reshape(3000, -1)
    least = np.linalg.lstsq(windows, targets, rcond=None)[1][0]
    return 10 * np.log10(min(np.sum(abs(turn * y[-3000:] - targets) ** 2) for turn in psk(turns)) / least)


@pytest.mark.parametrize(("period", "count"), [(1, 1), (2, 1), (3, 1), (2, 2)])
@pytest.mark.parametrize("n_training", [0, 205])
@pytest.mark.parametrize("rate", ["auto", 0.003])
def test_it_equals_its_twin(isa, period, count, n_training, rate):
    sent, x = link(QAM16, 3200, period, count)
    x, known = turning(x, 2e-4), np.full(sent.shape, np.nan, complex)
    eq = Equalizer(13, QAM16, rate, samples_per_symbol=period)
    known[eq.delay : eq.delay + n_training] = sent[:n_training]
    assert_close(eq.adapt(x, sent[:n_training]), equalize(x, known, 13, QAM16, period, eq.delay, rate), 1e-7)


@pytest.mark.parametrize(("points", "snr"), [(QPSK, 10), (QPSK, 30), (QAM16, 20), (QAM16, 30)])
@pytest.mark.parametrize(("period", "count"), [(1, 1), (2, 1), (2, 2)])
@pytest.mark.parametrize("is_trained", [False, True])
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_it_comes_within_a_decibel_of_wiener(points, snr, period, count, is_trained, dtype):
    sent, x = link(points, 20_000, period, count, snr, seed=snr)
    eq = Equalizer(15, points, samples_per_symbol=period)
    y = eq.adapt(turning(1e-3 * x, 1e-3 / period).astype(dtype), sent[:400] if is_trained else None)
    assert y.dtype == dtype
    assert eq.is_locked
    assert eq.carrier_offset == pytest.approx(1e-3, abs=3e-4)
    assert len({source_of(column, sent)[0] for column in y.T}) == count
    for column, own in zip(y.T, sent.T, strict=True):
        targets = np.roll(own, eq.delay)[-3000:] if is_trained else source_of(column, sent)[1]
        assert over_wiener(column, x, targets, period, 1 if is_trained else 4) < 1


@pytest.mark.parametrize("name", OTHERS)
def test_any_constellation_is_found_blindly(name):
    sent, x = link(OTHERS[name], 20_000, snr=32)
    y = Equalizer(15, OTHERS[name]).adapt(turning(x, 3e-4)[:, 0])
    assert over_wiener(y, x, source_of(y, sent)[1], 1, 8) < 1


@pytest.mark.parametrize("level", [1e-12, 3e4, 1e12])
def test_the_input_may_have_any_level(level):
    _, x = link(QAM16, 3000)
    assert_close(Equalizer(15, QAM16).adapt(level * x), Equalizer(15, QAM16).adapt(x), 1e-8)


@pytest.mark.parametrize("event", ["louder", "softer", "click", "gap", "late start", "new channel"])
def test_it_recovers(event):
    (sent, x), time = link(QAM16, 14_000, snr=30), np.arange(14_000)[:, None]
    received = {
        "louder": x * np.where(time > 7003, 100, 1),
        "softer": x * np.where(time > 7003, 0.01, 1),
        "click": x + 1e4 * (time == 10_900),
        "gap": x * (abs(time - 9000) > 1000),
        "late start": np.where(time > 5000, x, 1e-3 * np.random.default_rng(0).normal(size=x.shape)),
        "new channel": np.where(time > 4000, x, link(QAM16, 14_000, seed=5)[1]),
    }[event]
    y = Equalizer(15, QAM16).adapt(received)[:, 0]
    assert over_wiener(y, x, source_of(y, sent)[1], 1, 4) < 1.5


@pytest.mark.parametrize("training", ["at once", "with each frame"])
def test_any_framing_gives_the_same_symbols(training):
    sent, x = link(QAM16, 3000, 2, 2)
    whole, eq, pieces = Equalizer(15, QAM16, samples_per_symbol=2), Equalizer(15, QAM16, samples_per_symbol=2), []
    for first, last in itertools.pairwise([0, 0, 1, 2, 5, 64, 65, 333, 601, 700, 5999, 6000]):
        given = sent[:300][first // 2 : last // 2] if training == "with each frame" else None if last else sent[:300]
        pieces.append(eq.adapt(x[first:last], given))
    assert_close(np.concatenate(pieces), whole.adapt(x, sent[:300]), 1e-10)
    assert eq.n_seen == 6000
    assert eq.weights.shape == (15, 2, 2)


def test_rate_zero_keeps_given_weights():
    sent, x = link(QPSK, 4000)
    trained, frozen = Equalizer(15, QPSK), Equalizer(15, QPSK, 0)
    trained.adapt(x[:, 0], sent[:, 0])
    frozen.weights = trained.weights
    y = frozen.adapt(x[:, 0])
    assert np.array_equal(frozen.weights, trained.weights)
    assert_close(abs(y), abs(signal.lfilter(trained.weights, 1, x[:, 0])), 1e-9)


@pytest.mark.parametrize("seen", [0, 3, 101, 2001])
def test_a_copy_continues_bit_for_bit(seen, tmp_path):
    sent, x = link(QAM16, 2000, 2, 2)
    eq = Equalizer(9, QAM16, samples_per_symbol=2, delay=1)
    eq.adapt(x[:seen], sent[:200])
    eq.save(tmp_path / "eq")
    twins = deltarule.load(tmp_path / "eq"), copy.deepcopy(eq), pickle.loads(pickle.dumps(eq))
    expected = eq.adapt(x[seen:])
    for twin in twins:
        assert np.array_equal(twin.adapt(x[seen:]), expected)


@pytest.mark.parametrize("size", [40, 9000])
@pytest.mark.parametrize("seen", [0, 100])
def test_bad_input_is_named_and_changes_nothing(size, seen):
    sent, x = (values[:, 0] for values in link(QPSK, 9000))
    eq, spoiled = Equalizer(9, QPSK), np.where(np.arange(size) == size - 3, np.nan, x[:size])
    eq.adapt(x[:seen], sent[:seen])
    before, twin = pickle.dumps(eq), copy.copy(eq)
    for arguments, message in (
        ((spoiled,), f"x holds NaN at sample {size - 3}"),
        ((spoiled, sent), f"x holds NaN at sample {size - 3}"),
        ((x[:size] * 1e200,), "x is too large"),
        ((x, np.arange(99) % 4), "far from the constellation"),
        ((x, sent / np.sqrt(2)), "far from the constellation"),
        ((x, [np.inf]), "training holds inf"),
        ((x, np.c_[sent, sent]), "training has 2 channels"),
        ((np.array([x, x])[:, :50],), r"pass x\.T"),
    ):
        with pytest.raises(ValueError, match=message):
            eq.adapt(*arguments)
    assert pickle.dumps(eq) == before
    for n in range(50):
        assert np.array_equal(eq.adapt(x[n : n + 1]), twin.adapt(x[n : n + 1]))


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_no_extreme_value_leaves_a_state_that_cannot_be_loaded(dtype):
    x = link(QAM16, 600, count=2)[1].astype(dtype)
    for power, length in itertools.product(np.linspace(-1.1, 0.9, 21), (2, 200)):
        eq, wild = Equalizer(5, QAM16, 1.0), x.copy()
        wild[300 : 300 + length] *= float(np.finfo(dtype).max) ** float(power)
        try:
            assert np.isfinite(eq.adapt(wild)).all()
        except ValueError:
            assert eq.n_seen == 0
        copy.copy(eq)  # checks the state as `load` does


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"constellation": "qpsk"}, "the points themselves"),
        ({"constellation": 16}, "list of 2 to"),
        ({"constellation": [1, 1, -1]}, "a point twice"),
        ({"delay": 5}, "delay"),
        ({"rate": -1}, "rate"),
        ({"samples_per_symbol": 1.5}, "samples_per_symbol"),
        ({"dtype": "float32"}, "dtype"),
    ],
)
def test_bad_settings_are_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Equalizer(5, **{"constellation": QPSK} | arguments)


def errors_in(y, sent, points):
    return np.mean(points[abs(y[:, None] - points).argmin(axis=1)] != sent)


@pytest.mark.parametrize("order", [2, 4, 8])
def test_points_on_a_line_lock_only_to_a_signal(rng, order):
    points = np.arange(1.0 - order, order, 2)
    eq, sent = Equalizer(31, points), rng.choice(points, 30_000)
    y = eq.adapt(np.convolve(sent, [1, 0.5, 0.2])[:30_000])
    assert eq.is_locked
    assert min(errors_in(sign * y[-2000:], source_of(y, sent[:, None])[1][-2000:], points) for sign in (1, -1)) < 0.01
    eq.adapt(rng.normal(size=3000))
    assert not eq.is_locked


def test_a_constellation_off_centre_needs_training():
    sent, x = link([0, 1], 3000)
    with pytest.raises(ValueError, match="centred on zero"):
        Equalizer(15, [0, 1]).adapt(x)
    assert errors_in(Equalizer(15, [0, 1]).adapt(x, sent[:500])[-500:, 0], sent[-507:-7, 0], np.array([0, 1])) == 0


@pytest.mark.parametrize("floor", [0, 0.03])
def test_each_burst_has_its_own_phase(rng, floor):
    points = qam(8)
    eq = Equalizer(15, points)
    for _ in range(12):
        sent = rng.choice(points, 1500)
        x = np.convolve(sent, [0.2j, 0.9, -0.3 + 0.2j])[:1500] * np.exp(2j * np.pi * rng.random())
        assert errors_in(eq.adapt(x, sent[:300])[-1000:], sent[-1007:-7], points) < 0.01
        eq.adapt(floor * rng.normal(size=6000).view(complex))


def test_it_follows_a_fade():
    sent, x = link(qam(8), 20_000, snr=45)
    y = Equalizer(15, qam(8)).adapt(x + 0.6 * turning(x, 1e-4), sent[:1200])
    assert errors_in(y[2007:, 0], sent[2000:-7, 0], qam(8)) < 0.005
