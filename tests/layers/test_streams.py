"""Streams under `rate="auto"`, on raw data in their natural order."""

import contextlib
import copy
import pickle

import numpy as np
import pytest
from reference import ACTIVATIONS, assert_close, least_squares, r_squared, rms, softmax
from reference.gain import automatic_stream

from deltarule import DeltaRule, Network, ParallelPerceptron

SETS = ["diabetes", "wine", "cancer", "digits"]


def logistic_unit(**settings):
    return DeltaRule("logistic", rule="perceptron", **settings)


def log_loss(p, y):
    return -np.mean(np.log(np.where(y, p, 1 - p)))


def one_hot(ids, width):
    csr_array = pytest.importorskip("scipy.sparse").csr_array
    return csr_array((np.ones(ids.size), ids.ravel(), ids.shape[1] * np.arange(len(ids) + 1)), (len(ids), width))


def sensors(rng, n=7000, extra=0):
    """Three inputs, one a barometer, any number that mean nothing, and noise of 0.1."""
    X = rng.normal(size=(n, 3)) * [1, 1, 5] + [0, 0, 1013]
    return np.column_stack([X, rng.normal(size=(n, extra))]), X @ [1, 3, -2] + 0.1 * rng.normal(size=n)


def shuffled(X, t):
    order = np.random.default_rng(0).permutation(len(X))
    return X[order], t[order]


def error_from(start, X, t, model=None):
    return rms(((model or DeltaRule()).adapt(X, t) - t)[start : start + 1000])


@pytest.mark.parametrize(
    ("n_inputs", "n_outputs", "n_steady"),
    [(3, 1, None), (9, 3, None), (20, 30, None), (140, 2, None), (99, 2, 0), (99, 1, 2)],
)
def test_equal_to_the_plain_loop(isa, rng, n_inputs, n_outputs, n_steady):
    X, sparse = rng.normal(5, 2, (900, n_inputs)), n_steady is not None
    if sparse:
        X[:, n_steady:] *= rng.random((900, n_inputs - n_steady)) < 0.05
    T = X @ rng.normal(size=(n_inputs, n_outputs)) + rng.normal(size=(900, n_outputs))
    X[200, 0] = 999
    T[300:] += 20
    T[500:] *= -1
    given = pytest.importorskip("scipy.sparse").csr_array(X) if sparse else X
    assert_close(DeltaRule().adapt(given, T), automatic_stream(X, T, sparse), 1e-6)


# ---- Bad readings.


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("row", "n_bad", "value"), [(0, 1, 0), (2, 2, 1e9), (31, 1, -9999), (100, 1, -9999), (5000, 2, 0), (5021, 20, 0)]
)
def test_bad_readings_are_got_over(rng, dtype, row, n_bad, value):
    X, t = sensors(rng)
    X[row : row + n_bad, 2] = value
    assert error_from(row + 200, X, t, DeltaRule(dtype=dtype)) < 0.12


@pytest.mark.parametrize("extra", [0, 150])
def test_a_lone_wild_value_changes_next_to_nothing(rng, extra):
    X, t = sensors(rng, extra=extra)
    clean, model = error_from(5001, X, t), DeltaRule()
    X[4000, 2], t[5000] = 0, 1e6
    assert error_from(5001, X, t, model) < 1.02 * clean
    assert model.n_doubted == 2


def test_a_stuck_sensor_is_used_again_once_it_recovers(rng):
    X, t = sensors(rng)
    X[4000:4500, 2] = 0
    assert error_from(4900, X, t) < 0.12


def test_a_code_for_missing_in_every_hundredth_row(rng):
    X, t = sensors(rng)
    X[50::100, 2] = -9999
    assert rms((DeltaRule().adapt(X, t) - t)[2000:][X[2000:, 2] > 0]) < 0.12


@pytest.mark.parametrize("row", [5, 3000])
def test_bad_readings_in_a_classifier(rng, row):
    X = rng.normal(size=(6000, 3))
    p = ACTIVATIONS["logistic"][0](X @ [1, 1, 3])
    y, late = rng.random(6000) < p, slice(row + 500, None)
    X[row : row + 2, 2] = -9999
    assert log_loss(logistic_unit().adapt(X, y)[late], y[late]) < 1.05 * log_loss(p[late], y[late])


def test_one_output_s_outliers_leave_the_others_alone(rng):
    X, t = sensors(rng)
    T = np.column_stack([t, X[:, 0] + rng.normal(size=len(t))])
    T[5000:5020, 1] = 1e4
    assert rms((DeltaRule().adapt(X, T) - T)[5000:5200, 0]) < 0.12


def test_a_burst_in_a_series(rng):
    series = 18 + np.convolve(13 * rng.normal(size=12_000), 0.5 ** np.arange(30), "same")
    series[7000] += 250
    series[10_000:10_014] = [550, 1258, 257, 204, 115, 79, 106, 100, 82, 63, 71, 50, 56, 48]
    X, t = np.column_stack([series[12 - lag : -lag] for lag in range(1, 13)]), series[12:]
    y = DeltaRule().adapt(X, t)
    assert rms((y - t)[10_200:]) < 14
    assert y.min() > -1258


# ---- What is rare, but real.


def test_a_pulse_in_every_hundredth_row(rng):
    X, t = sensors(rng)
    pulse = np.arange(len(t)) % 100 == 99
    t += 5 * pulse - X[:, 0]
    X[:, 0] = 1e-3 * X[:, 0] + pulse
    assert error_from(1000, X, t) < 0.12


def test_a_rare_class_far_from_the_rest(rng):
    X, fraud = rng.normal(size=(50_000, 3)), rng.random(50_000) < 0.001
    X[fraud, 0] = 100 * rng.uniform(0.8, 1.2, fraud.sum())
    assert np.mean(logistic_unit().adapt(X, fraud)[fraud] > 0.5) > 0.9


@pytest.mark.parametrize("area", [500, 1000, 2000, 1e7])
def test_a_far_sample_that_the_weights_explain_leaves_them_alone(area):
    model = DeltaRule().fit([[50, 2], [80, 3], [120, 3], [200, 5]], [170, 270, 390, 650])
    if area < 1e6:
        assert model.step([area, 4], 3 * area + 40) == pytest.approx(3 * area + 40)
    model.partial_fit([[area, 4]], [3 * area + 40])
    assert_close(model.weights, [[3, 10]], 1e-4)


def test_heavy_tails_do_not_spoil_a_fitted_model(rng):
    for _ in range(50):
        X = rng.lognormal(0, 1.5, (600, 3))
        t = X @ [1, 2, 3] + 0.01 * rng.normal(size=600)
        assert np.abs(DeltaRule().fit(X[:100], t[:100]).adapt(X[100:], t[100:]) - t[100:]).max() < 0.3


# ---- Change.


@pytest.mark.parametrize(("extra", "delay"), [(0, 100), (200, 300)])
def test_the_level_moves(rng, extra, delay):
    X, t = sensors(rng, 11_500, extra)
    assert error_from(10_000 + delay, X, t + (np.arange(len(t)) >= 10_000)) < 0.12


def test_the_target_changes_sign(rng):
    X, t = sensors(rng)
    t[5000:] *= -1
    assert error_from(5200, X, t) < 0.12


def test_the_classes_change_places_in_sparse_data(rng):
    ids = rng.integers(100, size=(20_000, 3)) + 100 * np.arange(3)
    y = (rng.normal(size=300)[ids].sum(axis=1) > 0) ^ (np.arange(20_000) >= 15_000)
    assert np.mean((logistic_unit().adapt(one_hot(ids, 300), y) > 0.5)[18_000:] == y[18_000:]) > 0.8


def test_a_weight_drifts(rng):
    X, t = sensors(rng)
    assert error_from(6000, X, t + X[:, 0] * np.arange(len(t)) / 2000) < 0.2


@pytest.mark.parametrize("memory", [200, 5000])
def test_memory_is_the_time_in_which_the_past_fades(rng, memory):
    X = rng.normal(size=(40 * memory, 1))
    t = X[:, 0] * 0.1 * (np.arange(len(X)) >= 39 * memory)  # a change too small for the errors to give away
    noise = np.random.default_rng(1).normal(size=len(t))
    moved = [DeltaRule(memory=memory).partial_fit(X, noise + change).weights.item() for change in (t, 0)]
    assert moved[0] - moved[1] == pytest.approx(0.1 * (1 - np.exp(-1)), rel=0.2)


def test_a_quiet_input_keeps_its_weight(rng):
    X, t = sensors(rng, 151_000)
    t[20_000:150_000] -= X[20_000:150_000, 0] * (1 - 1e-4)
    X[20_000:150_000, 0] *= 1e-4
    assert error_from(150_000, X, t) < 0.12


def test_a_past_scale_is_forgotten(rng):
    X, t = sensors(rng)
    X[:3000], t[:3000] = 1000 * X[:3000], -1000 * t[:3000]
    assert error_from(6000, X, t) < 0.12


def test_a_leap_in_scale(rng):
    X = rng.normal(size=(4000, 6))
    X[:1000, :3] *= 1e-9
    t = X.sum(axis=1) + 0.1 * rng.normal(size=4000)
    model = DeltaRule()
    assert np.abs(model.adapt(X, t)).max() < 100
    assert_close(model.weights, np.ones((1, 6)), 0.05)


def test_noise_after_a_long_spell_of_none(rng):
    X, t = sensors(rng, 60_000)
    t[:50_000] = 7
    assert error_from(50_300, X, t) < 0.12


@pytest.mark.parametrize("growth", [1.001, 1.01, 1.05])
def test_an_input_that_keeps_growing(rng, growth):
    X, t = sensors(rng, 3000)
    X = np.column_stack([X, growth ** (np.arange(3000.0) - 2999)])
    assert r_squared(t, DeltaRule().partial_fit(X, t).predict(X)) > 0.99


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("seed", range(4))
def test_inputs_that_span_hundreds_of_decades(dtype, seed):
    x = np.random.default_rng(seed).uniform(0, 1, 3000)
    X, t = np.exp(-np.square(x[:, None] - np.linspace(0, 1.4, 40)) / 0.002).astype(dtype), np.sin(6 * x)
    model = DeltaRule()
    assert np.abs(model.adapt(X, t)).max() < 1000
    assert r_squared(t, model.predict(X)) > 0.95
    assert r_squared(t, model.fit(X, t).predict(X)) > 0.999
    assert np.abs(DeltaRule().adapt(X[x.argsort()], t[x.argsort()])).max() < 1000


@pytest.mark.parametrize("n", [300, 30_000])
@pytest.mark.parametrize("weights", [None, np.full(40, 0.01)], ids=["zero", "given"])
def test_inputs_that_wake_one_after_the_other(rng, n, weights):
    x = np.sort(rng.uniform(0, 1, n))
    X = np.exp(-np.square(x[:, None] - np.linspace(0, 1.4, 40)) / 0.02)
    assert rms(DeltaRule(weights=weights).adapt(X, np.sin(6 * x)) - np.sin(6 * x)) < (0.15 if weights is None else 1)


# ---- Sparse ids.


def test_ids_that_say_nothing(rng):
    t = rng.normal(size=20_000)
    assert rms(DeltaRule().adapt(one_hot(rng.integers(2000, size=(20_000, 1)), 2000), t) - t) < 1.08


def test_clicks_beat_the_base_rate(rng):
    ids = np.minimum(rng.zipf(1.2, (30_000, 5)), 2000) - 1 + 2000 * np.arange(5)
    y = rng.random(30_000) < ACTIVATIONS["logistic"][0](0.5 * rng.normal(size=10_000)[ids].sum(axis=1) - 3)
    assert log_loss(logistic_unit().adapt(one_hot(ids, 10_000), y), y) < 0.98 * log_loss(y.mean(), y)


# ---- What must not matter.


def test_empty_sparse_columns(rng):
    ids = rng.integers(100, size=(5000, 10)) + 100 * np.arange(10)
    t = rng.normal(size=1000)[ids].sum(axis=1) + rng.normal(size=5000)
    assert_close(DeltaRule().adapt(one_hot(ids, 2**20), t), DeltaRule().adapt(one_hot(ids, 1000), t))


@pytest.mark.parametrize(("extra", "n_empty"), [(0, 2), (0, 300), (150, 50)])
def test_empty_dense_columns(rng, extra, n_empty):
    X, t = sensors(rng, 2000, extra)
    assert_close(DeltaRule().adapt(np.column_stack([np.zeros((2000, n_empty)), X]), t), DeltaRule().adapt(X, t), 1e-7)


@pytest.mark.parametrize("make", [DeltaRule, lambda: Network(4), ParallelPerceptron])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_rows_without_weight_and_the_unit_of_weight(rng, make, unit):
    X = rng.normal(size=(1500, 3))
    t, weights = np.sign(X.sum(axis=1)), rng.integers(3, size=1500) * (np.arange(1500) > 200)
    expected = make().partial_fit(X[weights > 0], t[weights > 0], sample_weight=weights[weights > 0]).predict(X)
    model = make().partial_fit(np.where(weights[:, None] > 0, X, 9999), t, sample_weight=unit * weights)
    assert_close(model.predict(X), expected, 1e-7)


@pytest.mark.parametrize("name", SETS)
def test_units_and_offsets(real_data, name):
    X, t = shuffled(*real_data[name])
    plain = r_squared(t, DeltaRule().partial_fit(X, t).predict(X))
    for new_X, new_t in ((X * 1e6, t * 1e-6), (X * 1e-6, t * 1e6), (X + 1e6, t), (X, t + 1e6)):
        model = DeltaRule().partial_fit(new_X, new_t)
        assert r_squared(new_t, new_X @ model.weights[0] + model.bias) == pytest.approx(plain, abs=1e-3)


@pytest.mark.parametrize("cut", [1, 4, 40, 64, 300])
@pytest.mark.parametrize("width", [10, 100_000])
def test_a_sparse_stream_is_saved_and_undone_whole(rng, cut, width):
    X = one_hot(np.column_stack([np.zeros(400, int), rng.integers(1, width, 400)]), width)
    X.data[::2], t = rng.normal(size=400), rng.normal(size=400)
    model = DeltaRule().partial_fit(X[:cut], t[:cut])
    before, twin = pickle.dumps(model), copy.copy(model)
    with pytest.raises(ValueError, match="NaN at row 79"):
        model.partial_fit(X[:80], np.append(t[:79], np.nan))
    assert pickle.dumps(model) == before
    assert np.array_equal(twin.adapt(X, t), model.adapt(X, t))


# ---- Accuracy.


@pytest.mark.parametrize("name", SETS)
def test_one_pass_comes_close_to_least_squares(real_data, name):
    X, t = real_data[name]
    orders = [np.random.default_rng(seed).permutation(len(X)) for seed in range(20)]
    best = r_squared(t, least_squares(X, t)(X))
    gaps = [best - r_squared(t, DeltaRule().partial_fit(X[order], t[order]).predict(X)) for order in orders]
    assert np.median(gaps) < 0.025
    assert max(gaps) < 0.07


def test_exact_data_give_exact_weights(rng):
    X = rng.normal(50, 10, (3000, 5))
    assert_close(DeltaRule().partial_fit(X, X @ np.arange(5.0) + 7).weights, [np.arange(5.0)], 1e-8)


def test_a_given_penalty_is_ridge_regression(rng):
    X = rng.normal(size=(60, 10)) * rng.uniform(0.5, 2, 10)
    t = X.sum(axis=1) + rng.normal(size=60)
    expected = DeltaRule(l2=30).fit(X, t).weights
    assert_close(DeltaRule(l2=30).partial_fit(X, t).weights, expected, 0.1)
    assert np.abs(DeltaRule(l2=0).partial_fit(X, t).weights - expected).max() > 0.3


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("rule", ["delta", "perceptron"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_every_activation_recovers_its_own_data(rng, activation, rule, dtype):
    Z = rng.normal(size=(3000, 5))
    X, t = (Z * [1e-3, 1, 10, 100, 1e4] + [0, 50, 0, -1000, 0]).astype(dtype), ACTIVATIONS[activation][0](Z.sum(1) / 2)
    assert r_squared(t, DeltaRule(activation, rule=rule).partial_fit(X, t).predict(X)) > 0.99


@pytest.mark.parametrize("n_inputs", [5, 200])
def test_a_softmax_finds_the_classes_probabilities(rng, n_inputs):
    X = rng.normal(size=(20_000, n_inputs))
    P = softmax(X[:, :5] @ rng.normal(size=(5, 6)))
    y = (P.cumsum(axis=1) < rng.random((20_000, 1))).sum(axis=1)
    outputs, late = DeltaRule("softmax", rule="perceptron").adapt(X + 100, np.eye(6)[y]), np.arange(15_000, 20_000)
    assert -np.log(outputs[late, y[late]]).mean() < -1.1 * np.log(P[late, y[late]]).mean()


@pytest.mark.parametrize("mean", [0.02, 1, 1e6])
@pytest.mark.parametrize("rule", ["delta", "perceptron"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("bad", "value"), [(2, 1e4), (1000, 1e4), (slice(1000, 1008), 1e9)])
def test_counts_with_bad_readings(rng, mean, rule, dtype, bad, value):
    X = rng.normal(size=(6000, 2))
    expected = mean * np.exp(X @ [0.5, -0.3])
    X[bad, 0] = value
    outputs = DeltaRule("exp", rule=rule, dtype=dtype).adapt(X, rng.poisson(expected))
    # The counts' own variance would be 1. A run of bad readings is believed for a while.
    assert np.mean(((outputs - expected) ** 2 / expected)[2000:]) < (0.5 if isinstance(bad, slice) else 0.05)


@pytest.mark.parametrize("activation", ["linear", "logistic"])
def test_a_step_answers_with_the_published_weights(real_data, activation):
    X, y = shuffled(*real_data["cancer"])
    model = DeltaRule(activation).partial_fit(X[:64], y[:64])
    for x, t in zip(X[64:], y[64:], strict=True):
        expected = ACTIVATIONS[activation][0](model.weights @ x + model.bias)[0]
        assert model.step(x, t) == pytest.approx(expected, abs=1e-9)


# ---- From weights that are given or fitted.


def test_good_initial_weights_are_kept(rng):
    X, w = rng.normal(10, 3, (300, 20)), rng.normal(size=20)
    t = X @ w + 0.1 * rng.normal(size=300)
    assert np.abs(DeltaRule(weights=w).adapt(X, t) - t).max() < 0.5


@pytest.mark.parametrize("extra", [0, 150])
def test_bad_initial_weights_are_given_up(rng, extra):
    X, t = sensors(rng, extra=extra)
    assert error_from(5000, X, t, DeltaRule(weights=10 * rng.normal(size=3 + extra))) < 0.15


def test_a_warm_start_keeps_what_was_learned(real_data):
    X, t = shuffled(*real_data["cancer"])
    fitted = DeltaRule().fit(X, t)
    for rows in (1, 10, 200):
        model = DeltaRule(weights=fitted.weights, bias=fitted.bias).partial_fit(X[:rows], t[:rows])
        assert r_squared(t, model.predict(X)) > r_squared(t, fitted.predict(X)) - 0.03


def test_given_weights_answer_for_inputs_that_have_never_varied():
    model = DeltaRule(weights=[2, 3]).partial_fit([[1, 0], [2, 0]], [2, 4])
    assert copy.copy(model).step([1, 1000], 0) == model.step([1, 1000], 0) == pytest.approx(3002)


@pytest.mark.parametrize(("extra", "form"), [(0, "dense"), (100, "dense"), (400, "dense"), (400, "sparse")])
def test_a_stream_goes_on_from_fit_without_a_dip(rng, extra, form):
    X, t = sensors(rng, extra=extra)
    if form == "sparse":
        X[:, 3:] = X[:, 3:] > 2
        X = pytest.importorskip("scipy.sparse").csr_array(X)
    model = DeltaRule().fit(X[:6000], t[:6000])
    frozen = rms(model.predict(X[6000:]) - t[6000:])
    model.step(np.full(3 + extra, -9999), 0)
    assert error_from(0, X[6000:], t[6000:], model) < 1.04 * frozen


# ---- Hidden units.


@pytest.mark.parametrize(("row", "value"), [(3, 1e9), (20_000, -9999)])
def test_hidden_units_get_over_a_wild_value(rng, row, value):
    X = rng.normal(size=(21_200, 3))
    t = np.tanh(X[:, 0]) + 0.5 * X[:, 1] + 0.05 * rng.normal(size=len(X))
    bad_X, bad_t = X.copy(), t.copy()
    bad_X[row, 0] = bad_t[row] = value
    assert rms((Network(8).adapt(bad_X, t) - t)[20_200:]) < 0.08
    assert rms((Network(8).adapt(X, bad_t) - t)[20_200:]) < 0.08
    assert np.mean((ParallelPerceptron().adapt(bad_X, np.sign(t)) == np.sign(t))[20_200:]) > 0.92


def test_a_clean_stream_pays_nothing_for_that(rng):
    X = rng.normal(size=(5000, 3))
    t = np.tanh(X @ [1, 0.5, -1])
    assert rms((Network(4).adapt(X, t) - t)[2000:]) < 0.012


def test_empty_columns_do_not_slow_a_network(rng):
    X = rng.normal(size=(3000, 3))
    t = np.tanh(2 * X[:, 0]) + X[:, 1] ** 2 / 2
    assert rms((Network(8).adapt(np.column_stack([X, np.zeros((3000, 300))]), t) - t)[1500:]) < 0.4


def test_classes_that_an_input_parts_are_learned_ever_more_surely(rng):
    X = (rng.random((6000, 12)) < 0.5) * 1.0
    outputs = logistic_unit().adapt(X, X[:, 0])
    assert np.abs(outputs - X[:, 0])[5000:].mean() < 0.005


@pytest.mark.parametrize("effect", [30, 100, 1000])
def test_a_rare_flag_with_a_large_effect(rng, effect):
    X = np.column_stack([rng.normal(size=(10_000, 5)), rng.random(10_000) < 0.01])
    model = DeltaRule().partial_fit(X, X @ [1, 1, 1, 1, 1, effect] + rng.normal(size=10_000))
    assert model.weights[0, -1] == pytest.approx(effect, rel=0.03)
    assert model.n_doubted < 12


@pytest.mark.parametrize("activation", ["linear", "exp"])
def test_amounts_that_are_mostly_zero_keep_their_mean(rng, activation):
    X = rng.normal(size=(20_000, 5))
    t = (rng.random(20_000) < 0.04 * (X[:, 0] > 0)) * rng.gamma(2, 50, 20_000)
    outputs = DeltaRule(activation, rule="perceptron").adapt(X, t)
    assert outputs[5000:].mean() == pytest.approx(t[5000:].mean(), rel=0.2)


def test_errors_that_linger_are_carried_over_and_leave_the_weights_alone(rng):
    X = np.column_stack([np.arange(8000) / 8000, rng.normal(size=8000)])
    lingering = np.convolve(rng.normal(size=8000), 0.9 ** np.arange(60))[:8000]
    model, t = DeltaRule(), X @ [20, 1] + lingering
    assert rms((model.adapt(X, t) - t)[1000:]) < 0.6 * lingering.std()
    assert model.weights[0] == pytest.approx([20, 1], rel=0.2)


def test_counts_stay_near_their_targets_on_skewed_inputs(rng):
    X = rng.lognormal(0, 1.5, (500, 8))
    t = rng.poisson(100 * X[:, 0])
    assert np.quantile(DeltaRule("exp", rule="perceptron").adapt(X[:100], t[:100]), 0.99) < 10 * t.max()


def test_words_that_give_their_class_away_are_soon_trusted(rng):
    y = rng.integers(20, size=6000)
    words = np.column_stack(
        [50 * y + rng.zipf(1.3, 6000) % 50, 1000 + rng.integers(200, size=(6000, 9)) + 200 * np.arange(9)]
    )
    outputs = DeltaRule("softmax", rule="perceptron").adapt(one_hot(words, 2800), np.eye(20)[y])
    assert -np.log(outputs[np.arange(6000), y])[3000:].mean() < 1.4


def test_a_stream_goes_on_after_a_fit_with_a_given_penalty(rng):
    X, t = sensors(rng)
    for l2 in (0, 1):
        assert error_from(0, X[500:], t[500:], DeltaRule(l2=l2).fit(X[:500], t[:500])) < 0.12


def test_one_huge_weight_leaves_later_samples_their_say(rng):
    X, weights = rng.normal(size=(3000, 3)), np.ones(3000)
    t, weights[500] = X @ [1, 2, 3] * np.where(np.arange(3000) < 1000, 1, -1), 1e9
    assert np.abs(t - DeltaRule().adapt(X, t, sample_weight=weights))[-500:].max() < 0.01


@pytest.mark.parametrize("form", ["arrays", "a new input", "dicts"])
@pytest.mark.parametrize(("dtype", "factor"), [("float64", 1e200), ("float32", 1e25)])
def test_a_step_whose_error_overflows_changes_nothing(rng, form, dtype, factor):
    X = rng.normal(size=(301, 4))
    X[:300, 3] *= form != "a new input"
    rows = [{"a": x[0], f"word{n}": 1} for n, x in enumerate(X)] if form == "dicts" else X
    model = DeltaRule(dtype=dtype).fit(rows[:300], X[:300].sum(axis=1))
    model.weights = model.weights * factor
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="overflowed"):
        model.step(rows[200] if form == "dicts" else rows[300], 1)
    assert pickle.dumps(model) == before


def test_a_steep_unit_s_step_leaves_a_state_that_loads(rng):
    model = DeltaRule("exp").partial_fit(rng.normal(size=(150, 2)).astype(np.float32), 0.1 + rng.random(150))
    for x, t in [(-100, 2e5), (-1e9, 1e5)]:
        with contextlib.suppress(ValueError):
            model.step([x, 0], t)
        assert np.array_equal(copy.copy(model).weights, model.weights)
