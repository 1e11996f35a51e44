"""`rate="auto"` on raw data."""

import copy
import itertools

import numpy as np
import pytest
from reference import ACTIVATIONS, assert_close, least_squares, r_squared

from deltarule import ConvergenceWarning, DeltaRule

SETS = ["diabetes", "wine", "cancer", "digits"]


def five_fold(fit, X, t):
    folds = np.array_split(np.random.default_rng(0).permutation(len(X)), 5)
    return np.mean([r_squared(t[fold], fit(np.delete(X, fold, 0), np.delete(t, fold, 0))(X[fold])) for fold in folds])


def default_fit(X, t, **options):
    return DeltaRule().fit(X, t, **options).predict


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("options", [{}, {"batch_size": 16}, {"batch_size": None}, {"momentum": 0.9}], ids=str)
def test_fit_matches_least_squares(real_data, name, options):
    X, t = real_data[name]
    assert five_fold(lambda X, t: default_fit(X, t, **options), X, t) > five_fold(least_squares, X, t) - 0.005


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("verb", ["fit", "partial_fit"])
def test_units_and_offsets_do_not_matter(real_data, rng, name, verb):
    order = rng.permutation(len(real_data[name][0]))
    X, t = (values[order] for values in real_data[name])
    plain = r_squared(t, getattr(DeltaRule(), verb)(X, t).predict(X))
    for new_X, new_t in ((X * 1e6, t * 1e-6), (X * 1e-6, t * 1e6), (X + 1e6, t), (X, t + 1e6)):
        model = getattr(DeltaRule(), verb)(new_X, new_t)
        assert r_squared(new_t, new_X @ model.weights[0] + model.bias) == pytest.approx(plain, abs=1e-3)


def awkward(rng, kind):
    X = rng.normal(size=(40 if kind == "wide" else 600, 150 if kind == "wide" else 6))
    if kind == "polynomial":
        a, b = rng.uniform(0, 3, (2, 600))
        X = np.column_stack([a**i * b**j for i, j in itertools.product(range(6), repeat=2) if 0 < i + j <= 5])
        return X, np.sin(3 * a) + a * np.cos(2 * b) + 0.3 * rng.normal(size=600)
    if kind == "heavy-tailed":
        X = np.exp(2.5 * X)
    t = (X / X.std(axis=0))[:, :4].sum(axis=1) + 0.1 * rng.normal(size=len(X))
    extra = {"constant": np.full((len(X), 2), [0.1, 0]), "duplicated": X[:, :3] * [1, 3, -1] + [0, 7, 0]}
    return np.column_stack([X, extra.get(kind, X[:, :0])]), t


@pytest.mark.parametrize("kind", ["constant", "duplicated", "heavy-tailed", "polynomial", "wide"])
def test_awkward_columns(rng, kind):
    X, t = awkward(rng, kind)
    assert five_fold(default_fit, X, t) > five_fold(least_squares, X, t) - 0.005
    weights = DeltaRule().fit(X, t).weights[0]
    if kind == "constant":
        assert not weights[-2:].any()
    if kind == "duplicated":
        assert weights[0] == pytest.approx(weights[6])


def test_exact_data_give_exact_weights(rng):
    X = rng.normal(50, 10, (100, 3))
    T = X @ [[1, 1e-6], [2, 0], [3, -1e-6]] + [4, 0]
    model = DeltaRule().fit(X, T)
    assert_close(model.weights[0], [1, 2, 3], 1e-6)
    assert_close(model.weights[1], [1e-6, 0, -1e-6], 1e-6)
    assert_close(DeltaRule(bias=False).fit(X, T[:, 0] - 4).weights, [[1, 2, 3]], 1e-6)


def test_degenerate_data():
    assert DeltaRule().fit([[3.0, 4.0]], [7.0]).predict([0, 0]) == 7
    assert DeltaRule().fit([[1], [2], [3]], [0.1] * 3).predict([9]) == pytest.approx(0.1)
    assert DeltaRule(bias=False).fit([[0], [0]], [1, 2]).predict([1]) == 0


def test_sample_weights_act_as_repeats(real_data, rng):
    X, t = real_data["diabetes"]
    counts = rng.integers(0, 4, len(X)) * (1 + 4 * (t > 200))
    expected = least_squares(np.repeat(X, counts, 0), np.repeat(t, counts))(X)
    assert r_squared(expected, default_fit(X, t, sample_weight=counts * 1e6)(X)) > 0.995


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_every_activation_recovers_its_own_data(rng, activation, dtype):
    Z = rng.normal(size=(3000, 5))
    X, t = (Z * [1e-3, 1, 10, 100, 1e4] + [0, 50, 0, -1000, 0]).astype(dtype), ACTIVATIONS[activation][0](Z.sum(1) / 2)
    assert r_squared(t, DeltaRule(activation).fit(X, t).predict(X)) > 0.999
    assert r_squared(t, DeltaRule(activation).partial_fit(X, t).predict(X)) > 0.99


def test_large_data_need_few_epochs(rng):
    X = rng.normal(3, 2, (100_000, 20))
    t = X.sum(axis=1) + rng.normal(size=len(X))
    model = DeltaRule().fit(X, t)
    assert len(model.loss_curve) <= 3
    assert_close(model.weights, np.ones((1, 20)), 0.01)


@pytest.mark.parametrize("name", SETS)
def test_one_pass_comes_close_to_least_squares(real_data, name):
    X, t = real_data[name]
    orders = [np.random.default_rng(seed).permutation(len(X)) for seed in range(20)]
    best = r_squared(t, least_squares(X, t)(X))
    gaps = [best - r_squared(t, DeltaRule().partial_fit(X[order], t[order]).predict(X)) for order in orders]
    assert np.quantile(gaps, 0.8) < 0.05
    assert max(gaps) < 0.07
    assert r_squared(t, DeltaRule().fit(X, t).partial_fit(X[orders[0]], t[orders[0]]).predict(X)) > best - 0.005


@pytest.mark.parametrize("half", [1000, 100_000])
def test_a_stream_follows_a_change(rng, half):
    X, w = rng.normal(10, 3, (half + min(half, 3000), 8)), rng.normal(size=8)
    t = X @ w * np.where(np.arange(len(X)) < half, 1, -1) + 0.1 * rng.normal(size=len(X))
    model = DeltaRule().partial_fit(X, t)
    assert r_squared(-X @ w, model.predict(X)) > 0.95


def test_a_stream_survives_a_leap_in_scale(rng):
    X = rng.normal(size=(4000, 6))
    X[:1000, :3] *= 1e-9
    t = X.sum(axis=1) + 0.1 * rng.normal(size=4000)
    model = DeltaRule().partial_fit(X, t)
    assert_close(model.weights, np.ones((1, 6)), 0.05)


def test_a_stream_keeps_good_initial_weights(rng):
    X, w = rng.normal(10, 3, (300, 20)), rng.normal(size=20)
    t = X @ w + 0.1 * rng.normal(size=300)
    assert np.abs(DeltaRule(weights=w).adapt(X, t) - t).max() < 2


@pytest.mark.parametrize("activation", ["linear", "logistic"])
def test_a_step_answers_with_the_published_weights(real_data, activation):
    X, y = real_data["cancer"]
    model = DeltaRule(activation).partial_fit(X[:1], y[:1])
    for x, t in zip(X[1:], y[1:], strict=True):
        expected = ACTIVATIONS[activation][0](model.weights @ x + model.bias)[0]
        assert model.step(x, t) == pytest.approx(expected, abs=1e-9)


@pytest.fixture
def plain(rng):
    X = rng.normal(size=(3000, 5))
    return X, X @ np.arange(1.0, 6) + 0.1 * rng.normal(size=3000)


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


@pytest.mark.parametrize("growth", [1.001, 1.01, 1.05])
def test_an_input_that_keeps_growing(plain, growth):
    X, t = np.column_stack([plain[0], growth ** (np.arange(3000.0) - 2999)]), plain[1]
    assert r_squared(t, DeltaRule().partial_fit(X, t).predict(X)) > 0.99


def test_a_glitch_does_not_spoil_a_trained_stream(plain):
    X, t = plain
    model = DeltaRule().fit(X, t)
    model.step([0, 0, 0, 0, 9999], 0)
    assert r_squared(t, model.partial_fit(X[:50], t[:50]).predict(X)) > 0.999


def test_a_past_scale_is_forgotten(plain):
    X, t = plain
    model = DeltaRule().partial_fit(1000 * X, 1000 * t).partial_fit(np.tile(X, (40, 1)), np.tile(-t, 40))
    assert r_squared(-t, model.predict(X)) > 0.999


@pytest.mark.parametrize("verb", ["fit", "partial_fit"])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_rows_without_weight_and_the_unit_of_weight_do_not_matter(plain, verb, unit):
    X, t = np.column_stack([plain[0], np.zeros((3000, 1100))]), plain[1]  # too wide to whiten
    spoiled, weights = X.copy(), np.full(3000, unit)
    spoiled[::100], weights[::100] = 9999, 0
    assert r_squared(t, getattr(DeltaRule(), verb)(spoiled, t, sample_weight=weights).predict(X)) > 0.999


def test_a_small_decay_stays_small_on_large_data(plain):
    X, t = np.tile(plain[0], (60, 1)), np.tile(plain[1], 60)
    assert r_squared(t, DeltaRule(decay=1e-4).fit(X, t).predict(X)) > 0.999


def test_float32_with_an_offset_and_no_bias(plain):
    X, t = (plain[0] + 1000).astype(np.float32), plain[0][:, 0] - plain[0][:, 1]
    assert r_squared(t, DeltaRule(bias=False).fit(X, t).predict(X)) > 0.999


def test_slow_progress_on_very_many_correlated_inputs_is_not_taken_for_convergence(rng):
    X = rng.normal(size=(1500, 1025)).cumsum(axis=1)
    with pytest.warns(ConvergenceWarning):
        DeltaRule().fit(X, np.diff(X)[:, ::50].sum(axis=1), max_epochs=400)


def test_a_warm_start_keeps_what_was_learned(real_data):
    X, t = real_data["cancer"]
    fitted = DeltaRule().fit(X, t)
    for rows in (1, 10, 200):
        model = DeltaRule(weights=fitted.weights, bias=fitted.bias).partial_fit(X[:rows], t[:rows])
        assert r_squared(t, model.predict(X)) > r_squared(t, fitted.predict(X)) - 0.03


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


@pytest.mark.parametrize("n", [300, 30_000])
@pytest.mark.parametrize("weights", [None, np.full(40, 0.01)], ids=["zero", "given"])
def test_inputs_that_wake_one_after_the_other(rng, n, weights):
    x = np.sort(rng.uniform(0, 1, n))
    X = np.exp(-np.square(x[:, None] - np.linspace(0, 1.4, 40)) / 0.02)
    assert np.abs(DeltaRule(weights=weights).adapt(X, np.sin(6 * x))).max() < 30


def test_given_weights_answer_for_inputs_that_have_never_varied():
    model = DeltaRule(weights=[2, 3]).partial_fit([[1, 0], [2, 0]], [2, 4])
    assert copy.copy(model).step([1, 1000], 0) == model.step([1, 1000], 0) == pytest.approx(3002)


def test_a_long_table_in_order_of_its_targets(rng):
    X = rng.normal(size=(100_003, 5))
    t = X.sum(axis=1) + rng.normal(size=len(X))
    X, t = X[t.argsort()], np.sort(t)
    for data in (X, np.asfortranarray(X)):
        assert_close(DeltaRule().fit(data, t).weights, np.ones((1, 5)), 0.02)
        assert_close(DeltaRule(rate=2e-4).fit(data, t, epochs=1).weights, np.ones((1, 5)), 0.06)


def test_a_jump_does_not_bring_back_abandoned_initial_weights(rng):
    X = rng.normal(size=(22_000, 5))
    X[20_000:, 0] *= 1000
    t = X[:, 1:].sum(axis=1) + 0.1 * rng.normal(size=len(X))
    assert np.abs(DeltaRule(weights=np.ones(5)).adapt(X, t) - t)[20_000:].max() < 100
