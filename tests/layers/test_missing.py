"""missing="mean": NaN in X is the input's mean, and NaN in T teaches its output nothing."""

import copy

import numpy as np
import pytest
from reference import assert_close, rms, softmax

from deltarule import DeltaRule, load

sparse = pytest.importorskip("scipy.sparse")


def table(rng, n=3000, share=0.1):
    X = rng.normal(size=(n, 3)) * [1, 100, 0.01] + [5, 1000, -1]
    T = (X - [5, 1000, -1]) @ [[1, 2], [0.01, -0.01], [100, 0]] + 0.01 * rng.normal(size=(n, 2))
    return X, T, np.where(rng.random(X.shape) < share, np.nan, X), np.where(rng.random(T.shape) < share, np.nan, T)


FORMS = {
    "array": np.asarray,
    "columns": np.asfortranarray,
    "sparse": sparse.csr_array,
    "dicts": lambda X: [{i: None if np.isnan(value) else value for i, value in enumerate(x)} for x in X],
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("verb", ["partial_fit", "fit"])
def test_a_missing_input_is_its_mean(isa, rng, form, bias, verb):
    X, T, gapped, _ = table(rng)
    gapped[0], given = X[0], FORMS[form]
    filled = np.where(np.isnan(gapped), np.nanmean(gapped, axis=0), gapped)
    model, twin = getattr(DeltaRule(bias=bias, missing="mean"), verb)(given(gapped), T), DeltaRule(bias=bias)
    assert_close(model.predict(given(gapped)), model.predict(filled), 1e-9 if verb == "fit" else 0.03)
    assert_close(model.predict(X), getattr(twin, verb)(filled, T).predict(X), 1e-6 if verb == "fit" else 0.1)
    assert model.loss(given(gapped), T) == pytest.approx(np.square(T - model.predict(given(gapped))).sum() / 2)


@pytest.mark.parametrize("form", ["array", "dicts"])
def test_an_input_that_starts_late_is_learned(rng, form):
    X, T, *_ = table(rng)
    late = np.where((np.arange(3000) < 2000)[:, None] & [False, True, False], np.nan, X)
    assert rms((T - DeltaRule(missing="mean").adapt(FORMS[form](late), T))[-500:]) < 0.05


@pytest.mark.parametrize("n_outputs", [2, 19])
def test_a_missing_target_skips_that_output_alone(isa, rng, n_outputs):
    X, T, _, gapped = (np.tile(values, 10)[:, :n_outputs] if i % 2 else values for i, values in enumerate(table(rng)))
    model = DeltaRule(missing="mean")
    assert rms((T - model.adapt(X, gapped))[100:]) < 0.012
    before, t = model.predict(X[0]), T[0] + 0.03
    t[1] = np.nan
    model.step(X[0], t)
    assert np.array_equal(np.isclose(model.predict(X[0]), before, rtol=1e-11), np.isnan(t))


def test_rows_without_targets_are_as_if_left_out(rng):
    X, _, _, T = table(rng, share=0.5)
    t, known = T[:, 0], ~np.isnan(T[:, 0])
    outputs = DeltaRule(missing="mean").adapt(X, t)
    assert_close(outputs[known], DeltaRule().adapt(X[known], t[known]), 1e-8)
    assert rms(outputs[-500:] - (X[-500:] - [5, 1000, -1]) @ [1, 0.01, 100]) < 0.01
    assert_close(DeltaRule(missing="mean").fit(X, t).weights, DeltaRule().fit(X[known], t[known]).weights, 1e-6)


@pytest.mark.parametrize("activation", ["linear", "logistic", "softmax"])
def test_fit_takes_each_output_from_its_own_rows(rng, activation):
    X, T, _, gaps = table(rng, 1000, 0.3)
    T = T + rng.normal(size=T.shape)
    T = {"linear": T, "logistic": 1.0 * (T > 0), "softmax": softmax(T)}[activation]
    options, gapped = {"activation": activation, "rule": "perceptron", "l2": 0}, T + 0 * gaps
    model = DeltaRule(missing="mean", **options).fit(X, gapped, tol=1e-10)
    for j in [[0, 1]] if activation == "softmax" else [[0], [1]]:
        rows = ~np.isnan(gapped[:, j]).any(axis=1)
        assert_close(model.weights[j], DeltaRule(**options).fit(X[rows], T[rows][:, j], tol=1e-10).weights, 1e-4)
    assert model.loss(X, gapped) == pytest.approx(model.loss_curve[-1])
    assert np.abs(model.gradient(X, gapped)[1]).max() < 0.01
    assert np.isfinite(DeltaRule(activation, rule="perceptron", missing="mean").fit(X, gapped).adapt(X, gapped)).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_any_cut_and_a_saved_opening_go_on_alike(rng, tmp_path, dtype):
    *_, X, T = table(rng, 400, 0.4)
    model = DeltaRule(missing="mean", dtype=dtype)
    outputs = [model.step(*sample) for sample in zip(X[:30], T[:30], strict=True)]
    model.save(tmp_path / "model.npz")
    model = load(tmp_path / "model.npz")
    outputs += [*model.adapt(X[30:99], T[30:99]), *(model.step(*sample) for sample in zip(X[99:], T[99:], strict=True))]
    assert_close(outputs, DeltaRule(missing="mean", dtype=dtype).adapt(X, T), 1e-3 if dtype == "float32" else 1e-8)


def test_what_is_still_refused(rng):
    X, T, gapped, _ = table(rng, 200)
    with pytest.raises(ValueError, match=r'X holds NaN at row \d+, column \d .*missing="mean"'):
        DeltaRule().fit(gapped, T)
    with pytest.raises(ValueError, match='needs rate="auto"'):
        DeltaRule(rate=0.1, missing="mean")
    with pytest.raises(ValueError, match="every sample lacks its targets"):
        DeltaRule(missing="mean").fit(X, T * np.nan)
    with pytest.raises(ValueError, match="Code the classes as 0 and 1"):
        DeltaRule("logistic", missing="mean").fit(X[:3], [-1, np.nan, 1])
    model = DeltaRule(missing="mean").partial_fit(gapped, T)
    twin, gapped[150, 1] = copy.copy(model), np.inf
    for call in (model.adapt, model.fit, model.loss):
        with pytest.raises(ValueError, match=r"X holds infinity at row 150, column 1$"):
            call(gapped, T)
    assert np.array_equal(model.adapt(X, T), twin.adapt(X, T))


@pytest.mark.parametrize("verb", ["fit", "partial_fit"])
def test_a_key_that_is_missing_from_the_start(rng, verb):
    X, T, *_ = table(rng, 300)
    X[:40, 1] = np.nan
    rows = [row | {"town": None if i < 9 else "Bern"} for i, row in enumerate(FORMS["dicts"](X))]
    model, twin = (getattr(DeltaRule(missing="mean"), verb)(data, T) for data in (rows, X))
    assert_close(model.weights[:, :3] * [1, 100, 0.01], twin.weights * [1, 100, 0.01], 0.05)
    model = copy.copy(model)
    for bad in ({1: "high"}, {"town": 3}):
        with pytest.raises(TypeError, match="where it has held"):
            model.step(bad, [1, 2])
    model.partial_fit([{0: 5}, {0: 5}], [[None, 1], [1, None]])


def test_pandas_own_gaps_in_any_form(rng):
    pd = pytest.importorskip("pandas")
    _, _, X, T = table(rng, 100)
    expected = DeltaRule(missing="mean").adapt(X, T[:, 0])
    frame, targets = pd.DataFrame(X).astype("Float64").astype({0: object}), pd.Series(T[:, 0], dtype="Float64")
    model = DeltaRule(missing="mean")
    assert_close([model.step(row, t) for (_, row), t in zip(frame.iterrows(), targets, strict=True)], expected)
    assert_close(DeltaRule(missing="mean").adapt(frame, targets.astype(object)), expected)
    assert DeltaRule(missing="mean").step([1, None], [None, 1]).shape == (2,)
