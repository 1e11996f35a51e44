"""Samples as dicts: inputs that have names, and grow in number."""

import copy
import pickle
from collections import Counter
from decimal import Decimal
from types import MappingProxyType

import numpy as np
import pytest
from reference import assert_close, rms

from deltarule import Activation, DeltaRule, DivergenceError, Network, _system, load

pd = pytest.importorskip("pandas")
pytest.importorskip("hypothesis")

from hypothesis import given, settings
from hypothesis import strategies as st

SETTINGS = [{}, {"rate": 0.02, "decay": 1e-3}, {"rate": 0.3, "normalize": True}, {"dtype": "float32"}, {"bias": False}]


def stream(rng, n, n_outputs=None):
    """Two steady numbers, a category, and words from a vocabulary that keeps growing."""
    rows = [
        {"a": rng.normal(), "b": int(rng.integers(3)), "town": f"t{rng.integers(5)}"}
        | {f"w{word}": 1.0 for word in rng.integers(i + 1, size=3)}
        for i in range(n)
    ]
    t = np.array([row["a"] - row["b"] + (row["town"] == "t1") for row in rows]) + 0.1 * rng.normal(size=n)
    return rows, t if n_outputs is None else np.outer(t, rng.normal(size=n_outputs))


def as_array(rows, names):
    places, X = {name: place for place, name in enumerate(names)}, np.zeros((len(rows), len(names)))
    for x, row in zip(X, rows, strict=True):
        for key, value in row.items():
            name, number = (f"{key}={value}", 1) if isinstance(value, str) else (key, value)
            x[places[name]] = number
    return X


@pytest.mark.parametrize("n_outputs", [None, 3, 21])
def test_a_numeric_rate_gives_the_rule_on_the_same_columns(isa, rng, n_outputs):
    rows, T = stream(rng, 400, n_outputs)
    model = DeltaRule(rate=0.02)
    outputs = [model.step(row, t) for row, t in zip(rows, T, strict=True)]
    X, dense = as_array(rows, model.inputs), DeltaRule(rate=0.02)
    assert model.inputs[:4] == ("a", "b", f"town={rows[0]['town']}", "w0")
    assert_close(outputs, dense.adapt(X, T))
    assert_close(model.weights, dense.weights)
    assert_close(model.predict(rows), model.predict(X))
    assert_close(model.adapt(X, T), dense.adapt(X, T))
    assert model.loss(rows, T) == pytest.approx(dense.loss(X, T))
    assert_close(DeltaRule(rate=0.02).fit(rows, T, epochs=3).weights, DeltaRule(rate=0.02).fit(X, T, epochs=3).weights)


@pytest.mark.parametrize("options", SETTINGS)
@pytest.mark.parametrize("n_outputs", [None, 3])
def test_any_cut_and_any_copy_go_on_alike(rng, tmp_path, options, n_outputs):
    rows, T = stream(rng, 500, n_outputs)
    whole, model, outputs = DeltaRule(**options), DeltaRule(**options), []
    for first, stop in [(0, 2), (2, 30), (30, 90), (90, 300), (300, 500)]:
        outputs += [model.step(rows[first], T[first]), *model.adapt(rows[first + 1 : stop], T[first + 1 : stop])]
        model.save(tmp_path / "model.npz")
        model = pickle.loads(pickle.dumps(load(tmp_path / "model.npz")))
    assert_close(outputs, whole.adapt(rows, T), 1e-3 if "dtype" in options else 1e-8)
    assert model.inputs == whole.inputs
    with pytest.raises(TypeError, match="'town' holds the number 3, where it has held text"):
        model.step({"town": 3}, T[0])


def correlated(rng, n):
    X = rng.normal(size=(n, 1)) + 0.05 * rng.normal(size=(n, 4))
    return X * [1, 1e3, 1e-3, 1] + [0, 5e4, 0, 100], X @ [9, -9, 5, -5] + 0.01 * rng.normal(size=n)


def test_steady_keys_learn_as_an_array_does(rng):
    X, t = correlated(rng, 500)
    assert_close(DeltaRule().adapt([dict(enumerate(x)) for x in X], t)[4:], DeltaRule().adapt(X, t)[4:], 1e-6)


@pytest.mark.parametrize("before", ["words", "numbers", "fit", "frame"])
def test_steady_keys_that_arrive_late_get_the_whole_gain(rng, before):
    (X, t), early, model = correlated(rng, 1500), rng.normal(size=3000), DeltaRule()
    first = [{f"w{i % 50}": 1} if before == "words" else {"c": value} for i, value in enumerate(early)]
    targets = (before != "words") * early + 0.01 * rng.normal(size=3000)
    (model.fit if before == "fit" else model.adapt)(pd.DataFrame(first) if before == "frame" else first, targets)
    rows = [old | dict(zip("pqrs", x, strict=True)) for old, x in zip(first, X, strict=False)]
    stepped, t = copy.copy(model), t + targets[:1500]
    outputs = model.adapt(rows, t)
    assert rms((t - outputs)[-500:]) < 0.05
    assert_close([stepped.step(*sample) for sample in zip(rows, t, strict=True)], outputs, 1e-6)


def test_fit_starts_again_from_the_given_names(rng):
    rows, t = stream(rng, 300)
    model = DeltaRule(weights=pd.Series({"b": 1.0, "z": 0.0}))
    assert model.predict({"b": 2, "never": 7, "town": "x"}) == 2
    model.step({"old": 1}, 0)
    assert model.fit(rows, t).inputs[:3] == ("b", "z", "a")
    assert "old" not in model.inputs
    assert rms(model.predict(rows) - t) < 0.15


@pytest.mark.parametrize("rate", ["auto", 0.1])
def test_every_kind_of_dict_and_number(tmp_path, rate):
    model = DeltaRule(rate=rate)
    model.step({}, 1)
    model.save(tmp_path / "model.npz")
    model = load(tmp_path / "model.npz")
    assert model.predict({"a": 1}) == model.bias[0] > 0
    model.step(Counter("aab"), 1)
    model.step(MappingProxyType({np.str_("a"): Decimal(2), 7: True, np.int64(8): np.float32(1), "k": np.str_("v")}), 2)
    model.partial_fit(pd.Series([{"c": 0}, {}]), [1, 2])
    assert model.inputs == ("a", "b", "7", "8", "k=v", "c")
    assert model.predict({"7": 1}) == model.predict([{7: 1.0}])[0]


BAD = [
    ({"a": {"nested": 1}}, TypeError, "'a' must hold a number or a string"),
    ({"tags": ["x"]}, TypeError, "'tags' must hold a number or a string"),
    ({"a": 1j}, TypeError, "'a' must hold a number"),
    ({"a": "high"}, TypeError, "'a' holds the text 'high', where it has held numbers"),
    ({"town": 1.5}, TypeError, "'town' holds the number 1.5"),
    ({"a": None}, ValueError, "'a' holds NaN or None .*missing=.mean."),
    ({"other": np.inf}, ValueError, "'other' holds infinity"),
    ({"a": 10**400}, ValueError, "'a' holds a number too large"),
    ({"a": 1e200}, ValueError, "too large"),
    ({(1, 2): 1}, TypeError, r"keys must be strings or whole numbers, not \(1, 2\)"),
    ({"k": "v", "k=v": 1}, ValueError, "two keys give the same name, 'k=v'"),
]


@pytest.mark.parametrize(("bad", "error", "message"), BAD)
@pytest.mark.parametrize("rate", ["auto", 0.02])
@pytest.mark.parametrize("n_before", [10, 200])
def test_bad_input_changes_nothing(rng, bad, error, message, rate, n_before):
    rows, t = stream(rng, 300)
    model = DeltaRule(rate=rate).partial_fit(rows[:n_before], t[:n_before])
    twin, bad = copy.copy(model), {"new": 1, "kind": "new"} | bad
    for call in (lambda: model.step(bad, 1), lambda: model.adapt([*rows[1:], bad], t)):
        with pytest.raises(error, match=message):
            call()
    with pytest.raises(ValueError, match="t holds NaN"):
        model.step({"new": 1}, np.nan)
    assert repr(model) == repr(twin)
    assert np.array_equal(*(each.adapt([{"kind": 1}, *rows[1:]], t) for each in (model, twin)))
    assert model.inputs == twin.inputs


def test_divergence_takes_back_the_names(rng):
    model = DeltaRule(rate=0.1).partial_fit([{"a": 1}], [1])
    with pytest.raises(DivergenceError, match="Use a rate below"):
        model.partial_fit(99 * [{"big": 30}], np.ones(99))
    assert (model.inputs, model.weights.tolist()) == (("a",), [[0.1]])


def test_who_cannot_read_a_dict_says_so():
    with pytest.raises(ValueError, match="inputs have no names"):
        DeltaRule(weights=[1, 2]).predict({"a": 1})
    with pytest.raises(TypeError, match="Only the inputs of a DeltaRule"):
        Network(2).step({"a": 1}, 1)
    with pytest.raises(TypeError, match="row 1: a sample among dicts must be a dict"):
        DeltaRule().adapt([{"a": 1}, [1]], [1, 2])


def test_no_input_is_added_under_a_running_call():
    def meddle(h):
        if armed:
            armed.pop()
            model.step({"new": 1}, 1)
        return h

    armed = []
    model = DeltaRule(Activation(meddle, np.ones_like), 0.1).partial_fit([{"a": 1}], [1])
    armed.append(True)
    with pytest.raises(RuntimeError, match="from within one of its own calls"):
        model.step([1], 1)
    assert model.inputs == ("a",)


@pytest.mark.parametrize("rate", ["auto", 0.02])
def test_names_past_the_free_memory_are_refused(rng, monkeypatch, rate):
    model = DeltaRule(rate=rate).partial_fit(*stream(rng, 100))
    names, many = model.inputs, dict.fromkeys(map(str, range(10_000)), 1e-3)
    monkeypatch.setattr(_system, "has_room", lambda n_bytes: n_bytes < 1e6)
    for call in (lambda: model.step(many, 1), lambda: model.partial_fit([many], [1])):
        with pytest.raises(MemoryError, match="inputs need more memory than is free"):
            call()
    assert model.inputs == names
    assert model.weights.shape == (1, len(names))


KEYS = st.sampled_from(["a", "b", "a=b", "", "größe", 1, "1", None]) | st.text(max_size=2)
VALUES = st.floats() | st.integers() | st.sampled_from(["b", "", None, b"", [], True]) | st.floats(-3, 3)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.dictionaries(KEYS, VALUES, max_size=4), max_size=12), st.sampled_from(["error", "mean"]))
def test_any_dict_is_learned_whole_or_refused_whole(rows, missing):
    model, learned = DeltaRule(missing=missing), []
    for row in rows:
        try:
            model.step(row, 1.0)
            learned.append(row)
        except (TypeError, ValueError):
            pass
    twin = DeltaRule(missing=missing)
    for row in learned:
        twin.step(row, 1.0)
    assert (repr(model), model.inputs) == (repr(twin), twin.inputs)
    assert not learned or np.array_equal(copy.copy(model).weights, twin.weights)
