"""`fit` under `rate="auto"`, on raw data."""

import itertools
import tracemalloc

import numpy as np
import pytest
from reference import ACTIVATIONS, assert_close, least_squares, r_squared, rms, softmax

from deltarule import Activation, ConvergenceWarning, DeltaRule, Network, ParallelPerceptron

SETS = ["diabetes", "wine", "cancer", "digits"]
UNITS = [("linear", "delta"), ("logistic", "perceptron"), ("softmax", "perceptron"), ("exp", "perceptron")]


def csr(X):
    return pytest.importorskip("scipy.sparse").csr_array(X)


def five_fold(fit, X, t):
    folds = np.array_split(np.random.default_rng(0).permutation(len(X)), 5)
    return np.mean([r_squared(t[fold], fit(np.delete(X, fold, 0), np.delete(t, fold, 0))(X[fold])) for fold in folds])


def default_fit(X, t, **options):
    return DeltaRule().fit(X, t, **options).predict


def targets(rng, h, activation):
    if activation == "softmax":
        return np.eye(h.shape[1])[(h + rng.gumbel(size=h.shape)).argmax(axis=1)]
    draw = {"linear": rng.normal, "logistic": lambda p: rng.binomial(1, p), "exp": rng.poisson}[activation]
    return draw(ACTIVATIONS[activation][0](h))


def objective_and_least(model, X, T, weights):
    """The stated objective at the model's weights, and after Newton's method has gone on from them."""
    A, penalty = np.column_stack([X, np.ones(len(X))]), np.column_stack([model.penalty, np.zeros(T.shape[1])]).ravel()
    theta, values = np.column_stack([model.weights, model.bias]), []
    for _ in range(5):
        h = A @ theta.T
        if model.activation == "softmax":
            y, losses = softmax(h), -T * np.log(softmax(h))
            curvature = y[:, :, None] * (np.eye(T.shape[1]) - y[:, None, :])
        else:
            y, slopes = (function(h) for function in ACTIVATIONS[model.activation])
            curvature = slopes[:, :, None] * np.eye(T.shape[1])
            losses = {
                "linear": (T - h) ** 2 / 2,
                "logistic": np.logaddexp(0, h) - T * h,
                "exp": y - T * h + T * np.log(np.maximum(T, 1)) - T,
            }[model.activation]
        values.append(weights @ losses.sum(axis=1) + penalty @ theta.ravel() ** 2 / 2)
        outputs = range(T.shape[1])
        hessian = np.block([[A.T * (weights * curvature[:, j, k]) @ A for k in outputs] for j in outputs])
        gradient = (((y - T).T * weights) @ A).ravel() + penalty * theta.ravel()
        hessian += np.diag(penalty + 1e-12 * hessian.diagonal() + 1e-100)
        theta = theta - np.linalg.solve(hessian, gradient).reshape(theta.shape)
    return values[0], min(values)


@pytest.mark.parametrize(("activation", "rule"), UNITS)
@pytest.mark.parametrize("l2", ["auto", 0, 2.5])
@pytest.mark.parametrize("form", ["narrow", "wide", "sparse"])
def test_the_objective_is_reached(rng, activation, rule, l2, form):
    n_inputs = 8 if form == "narrow" else 150
    Z = rng.normal(size=(60 if form == "wide" and l2 else 2500, n_inputs))
    Z = Z + Z[:, :1] if form != "sparse" else Z * (rng.random(Z.shape) < np.geomspace(1, 0.03, n_inputs))
    X, T = Z * rng.lognormal(0, 2, n_inputs), targets(rng, Z[:, :4] @ rng.normal(0, 0.3, (4, 3)), activation)
    weights = rng.lognormal(3, 1, len(X)) * (rng.random(len(X)) < 0.9)
    model = DeltaRule(activation, rule=rule, l2=l2).fit(csr(X) if form == "sparse" else X, T, sample_weight=weights)
    reached, least = objective_and_least(model, X, T, weights)
    assert reached - least < 1e-4 * least
    assert model.loss_curve[-1] == pytest.approx(reached, rel=1e-6)
    assert (np.diff(model.loss_curve) <= 0).all()
    assert l2 == "auto" or np.allclose(model.penalty, l2)


@pytest.mark.parametrize("name", SETS)
def test_it_does_at_least_as_well_as_least_squares(real_data, name):
    X, t = real_data[name]
    assert five_fold(default_fit, X, t) > five_fold(least_squares, X, t) - 0.005
    assert_close(DeltaRule(l2=0).fit(X, t).predict(X), least_squares(X, t)(X), 1e-8)


@pytest.mark.parametrize("options", [{"batch_size": 16}, {"batch_size": None, "momentum": 0.9}, {"epochs": 9}], ids=str)
def test_the_options_lead_to_the_same_minimum(real_data, options):
    X, t = real_data["diabetes"]
    assert_close(default_fit(X, t, **options)(X), default_fit(X, t)(X))


@pytest.mark.parametrize("name", SETS)
def test_units_and_offsets_do_not_matter(real_data, name):
    X, t = real_data[name]
    plain = r_squared(t, default_fit(X, t)(X))
    for new_X, new_t in ((X * 1e6, t * 1e-6), (X * 1e-6, t * 1e6), (X + 1e6, t), (X, t + 1e6)):
        assert r_squared(new_t, default_fit(new_X, new_t)(new_X)) == pytest.approx(plain, abs=1e-6)


@pytest.mark.parametrize(("activation", "rule"), UNITS)
@pytest.mark.parametrize("form", [np.asarray, csr])
def test_rows_without_weight_empty_columns_and_the_unit_of_weight_do_not_matter(rng, activation, rule, form):
    X = rng.normal(size=(600, 5))
    T, weights = targets(rng, X[:, :3], activation), rng.integers(3, size=600)
    kept = weights > 0
    expected = DeltaRule(activation, rule=rule).fit(X[kept], T[kept], sample_weight=weights[kept], tol=1e-12)
    padded = np.column_stack([np.where(kept[:, None], X, 9999), np.zeros((600, 300))])
    model = DeltaRule(activation, rule=rule).fit(form(padded), T, sample_weight=1e-6 * weights, tol=1e-12)
    assert_close(model.weights, np.column_stack([expected.weights, np.zeros((3, 300))]), 1e-3)


def test_sample_weights_act_as_repeats(real_data, rng):
    X, t = real_data["diabetes"]
    counts = rng.integers(0, 4, len(X)) * (1 + 4 * (t > 200))
    expected = DeltaRule(l2=50).fit(np.repeat(X, counts, 0), np.repeat(t, counts))
    assert_close(DeltaRule(l2=50).fit(X, t, sample_weight=counts).weights, expected.weights)


def awkward(rng, kind):
    X = rng.normal(size=(600, 6))
    if kind == "polynomial":
        a, b = rng.uniform(0, 3, (2, 600))
        X = np.column_stack([a**i * b**j for i, j in itertools.product(range(6), repeat=2) if 0 < i + j <= 5])
        return X, np.sin(3 * a) + a * np.cos(2 * b) + 0.3 * rng.normal(size=600)
    if kind == "heavy-tailed":
        X = np.exp(2.5 * X)
    t = (X / X.std(axis=0))[:, :4].sum(axis=1) + 0.1 * rng.normal(size=len(X))
    extra = {"constant": np.full((len(X), 2), [0.1, 0]), "duplicated": X[:, :3] * [1, 3, -1] + [0, 7, 0]}
    return np.column_stack([X, extra.get(kind, X[:, :0])]), t


@pytest.mark.parametrize("kind", ["constant", "duplicated", "heavy-tailed", "polynomial"])
def test_awkward_columns(rng, kind):
    X, t = awkward(rng, kind)
    assert five_fold(default_fit, X, t) > five_fold(least_squares, X, t) - 0.005
    weights = DeltaRule().fit(X, t).weights[0]
    if kind == "constant":
        assert not weights[-2:].any()
    if kind == "duplicated":
        assert weights[0] == pytest.approx(weights[6])


@pytest.mark.parametrize("n_inputs", [50, 60, 150])
def test_few_rows_are_not_overfitted(rng, n_inputs):
    ratios = []
    for _ in range(10):
        X = rng.normal(size=(1060, n_inputs))
        t = X @ rng.normal(size=n_inputs) + 5 * rng.normal(size=1060)
        Z = X - X[:60].mean(axis=0)
        best = np.linalg.solve(Z[:60].T @ Z[:60] + 25 * np.eye(n_inputs), Z[:60].T @ t[:60])  # at the true penalty
        ratios.append(rms(default_fit(X[:60], t[:60])(X[60:]) - t[60:]) / rms(Z[60:] @ best + t[:60].mean() - t[60:]))
    assert np.mean(ratios) < 1.06


def test_classes_in_as_many_dimensions_as_rows_are_given_honest_probabilities(rng):
    labels = rng.integers(5, size=3000)
    X = 0.1 * rng.normal(size=(5, 300))[labels] + rng.normal(size=(3000, 300))
    P = DeltaRule("softmax", rule="perceptron").fit(X[:400], np.eye(5)[labels[:400]]).predict(X[400:])
    assert P.max(axis=1).mean() == pytest.approx(np.mean(P.argmax(axis=1) == labels[400:]), abs=0.07)


def test_a_skewed_column(rng):
    Z = rng.normal(size=(20_000, 3))
    X = np.column_stack([100 * np.exp(2.5 * Z[:, 0]), Z[:, 1:]])
    y = rng.random(20_000) < ACTIVATIONS["logistic"][0]((X[:, 0] - 150) / 30 + Z[:, 1])
    assert_close(DeltaRule("logistic", rule="perceptron").fit(X, y).weights * [30, 1, 1], [[1, 1, 0]], 0.1)


def test_one_true_row_far_from_the_rest(rng):
    X = rng.normal(size=(20_000, 5))
    X[10_000] = 1e6
    assert_close(DeltaRule().fit(X, X @ np.arange(5.0) + rng.normal(size=len(X))).weights, [np.arange(5.0)], 0.01)


@pytest.mark.parametrize("others", ["dense", "ids"])
def test_a_correlated_pair_among_many_inputs(rng, others):
    a, gap, noise = rng.normal(size=(3, 3000))
    rest = rng.normal(size=(3000, 300)) if others == "dense" else np.eye(300)[rng.integers(300, size=3000)]
    X, t = np.column_stack([a, a + 0.01 * gap, rest]), gap + 0.1 * noise
    assert rms(default_fit(X if others == "dense" else csr(X), t)(X) - t) < 0.11


def test_a_correlation_that_the_curvature_does_not_hold_is_still_found(rng):
    ids = np.eye(200)[rng.integers(200, size=4000)]
    X = csr(np.column_stack([ids, ids * (1 + 0.01 * rng.normal(size=(4000, 1)))]))
    t = 100 * X @ np.repeat([1.0, -1.0], 200) + 0.1 * rng.normal(size=4000)
    assert rms(DeltaRule(l2=0).fit(X, t).predict(X) - t) < 0.1


def test_exact_data_give_exact_weights(rng):
    X = rng.normal(50, 10, (100, 3))
    T = np.column_stack([X @ [[1, 1e-6], [2, 0], [3, -1e-6]] + [4, 0], rng.normal(size=100)])
    model = DeltaRule().fit(X, T)
    assert_close(model.weights[0], [1, 2, 3], 1e-9)
    assert_close(model.weights[1], [1e-6, 0, -1e-6], 1e-9)
    assert_close(DeltaRule(bias=False).fit(X, T[:, 0] - 4).weights, [[1, 2, 3]], 1e-9)
    assert DeltaRule().fit([[1], [2]], [5, 7]).predict([4]) == pytest.approx(11)
    S, w = csr(rng.normal(size=(5000, 400)) * (rng.random((5000, 400)) < 0.02)), rng.normal(size=400)
    assert_close(DeltaRule().fit(S, S @ w + 3).weights, [w], 1e-6)


def test_degenerate_data():
    assert DeltaRule().fit([[3.0, 4.0]], [7.0]).predict([0, 0]) == 7
    assert DeltaRule().fit([[1], [2], [3]], [0.1] * 3).predict([9]) == pytest.approx(0.1)
    assert DeltaRule(bias=False).fit([[0], [0]], [1, 2]).predict([1]) == 0
    assert DeltaRule().fit(csr(np.zeros((3, 2))), [1, 2, 3]).predict([1, 1]) == 2
    assert DeltaRule("exp", rule="perceptron").fit([[1], [2]], [0, 0]).predict([1]) < 1e-6


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("rule", ["delta", "perceptron"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_every_activation_recovers_its_own_data(rng, activation, rule, dtype):
    Z = rng.normal(size=(3000, 5))
    X, t = (Z * [1e-3, 1, 10, 100, 1e4] + [0, 50, 0, -1000, 0]).astype(dtype), ACTIVATIONS[activation][0](Z.sum(1) / 2)
    assert r_squared(t, DeltaRule(activation, rule=rule).fit(X, t).predict(X)) > 1 - 1e-6


def test_float32_with_an_offset_and_no_bias(rng):
    Z = rng.normal(size=(3000, 5))
    X, t = (Z + 1000).astype(np.float32), Z[:, 0] - Z[:, 1]
    assert r_squared(t, DeltaRule(bias=False).fit(X, t).predict(X)) > 0.999


def test_decay_adds_to_the_penalty(rng):
    X = rng.normal(size=(20_000, 4))
    shares = [DeltaRule(decay=decay).fit(X, X.sum(axis=1)).weights.mean() for decay in (1e-4, 0.2)]
    assert_close(shares, [1 / (1 + 5e-4), 1 / 2], 0.01)


def test_it_warns_where_it_falls_short(rng):
    X = rng.normal(size=(500, 4))
    with pytest.warns(ConvergenceWarning, match="max_epochs=1"):
        DeltaRule("logistic", rule="perceptron", l2=1).fit(X, X[:, 0] > 0, max_epochs=1)
    with pytest.warns(ConvergenceWarning, match="check the activation's derivative"):
        DeltaRule(Activation(np.tanh, lambda h: -np.ones_like(h)), l2=1).fit(X, np.tanh(X[:, 0]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rule", ["delta", "perceptron"])
@pytest.mark.parametrize(("activation", "value"), [("tanh", 0.3), ("logistic", 0), ("logistic", 1), ("softplus", 2)])
def test_a_constant_target_is_met_without_a_warning(rng, activation, rule, value):
    X = rng.uniform(size=(50, 4))
    assert_close(
        DeltaRule(activation, rule=rule).fit(X, np.full(50, value)).predict(X) + 1, np.full(50, value + 1), 1e-4
    )


def test_sparse_memory_follows_the_weights(rng):
    columns = np.sort(rng.integers(4 * 10**6 - 10, size=(10_000, 10))) + np.arange(10)
    X = pytest.importorskip("scipy.sparse").csr_array(
        (np.ones(10**5), columns.ravel(), np.arange(0, 10**5 + 1, 10)), (10_000, 4 * 10**6)
    )
    tracemalloc.start()
    model = DeltaRule().fit(X, rng.normal(size=10_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 7 * model.weights.nbytes


def test_settings_that_do_not_go_together_are_named():
    with pytest.raises(ValueError, match='l2 and memory act only under rate="auto"'):
        DeltaRule(rate=0.1, l2=1)
    with pytest.raises(ValueError, match='use rule="perceptron"'):
        DeltaRule("softmax")
    with pytest.raises(ValueError, match="one column of T for each class"):
        DeltaRule("softmax", rule="perceptron").fit([[1], [2]], [0, 1])


@pytest.mark.parametrize("make", [lambda: Network(4), ParallelPerceptron])
def test_rows_without_weight_change_nothing_with_hidden_units(rng, make):
    X, counts = rng.normal(size=(400, 3)), rng.random(400) < 0.7
    t = np.sign(X.sum(axis=1))
    model = make().fit(np.where(counts[:, None], X, 9999), t, sample_weight=counts)
    assert_close(model.predict(X), make().fit(X[counts], t[counts]).predict(X), 1e-7)
