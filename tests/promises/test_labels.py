"""Labels, masks and codings: whatever they say is checked, or honoured, and never dropped in silence."""

import datetime
import enum
import pickle

import numpy as np
import pytest
from reference import assert_close

pd = pytest.importorskip("pandas")

from deltarule import DeltaRule, LMSFilter, Network, NLMSFilter, ParallelPerceptron, RescorlaWagner

X = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 3)), columns=list("abc"))
t = np.sign(X.a)
MODELS = pytest.mark.parametrize(
    "make", [DeltaRule, lambda: Network(3, rate=0.01), ParallelPerceptron, lambda: NLMSFilter(2)]
)


def as_frame(library, columns):
    if library == "pyarrow":
        return pytest.importorskip(library).table(columns)
    return pytest.importorskip(library).DataFrame(columns)


LIBRARIES = pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])


@MODELS
def test_the_same_rows_in_another_order_are_refused_and_a_lag_is_not(make):
    with pytest.raises(ValueError, match="same row labels in another order"):
        make().adapt(X.sort_values("a"), t)
    np.testing.assert_equal(make().adapt(X[:-1], t[1:]), make().adapt(X[:-1], t[1:].to_numpy()))
    panel = X.set_axis(np.arange(90) // 9)
    make().adapt(panel[:-1], np.sign(panel.a)[1:])


def test_every_argument_with_rows_is_checked():
    model, backwards = DeltaRule().fit(X, t), t[::-1]
    for call in (
        lambda: model.fit(X.to_numpy(), t, sample_weight=backwards.abs()),
        lambda: model.partial_fit(X, t.to_numpy(), sample_weight=backwards.abs()),
        lambda: model.loss(X, backwards),
        lambda: model.gradient(X, backwards),
        lambda: NLMSFilter(2).adapt(X, t, update=backwards > 0),
    ):
        with pytest.raises(ValueError, match="another order"):
            call()


@MODELS
def test_columns_are_remembered(make):
    model = make()
    model.adapt(X, t)
    model = pickle.loads(pickle.dumps(model))
    with pytest.raises(ValueError, match="another order"):
        model.adapt(X[list("cab")], t)
    with pytest.raises(ValueError, match="another order"):
        model.step(X.iloc[0, ::-1], 1)


ROWS = pd.DataFrame(np.ones((2, 3)), index=["u", "v"], columns=list("cab"))


@pytest.mark.parametrize(
    "make",
    [
        lambda: DeltaRule(weights=ROWS.loc["u"]),
        lambda: DeltaRule(weights=ROWS[:1]),
        lambda: Network(2, rate=0.01, weights=[ROWS, np.ones((1, 2))]),
        lambda: LMSFilter(2, 0.01, weights=ROWS),
    ],
)
def test_given_weights_name_the_columns(make):
    for model in (make(), pickle.loads(pickle.dumps(make()))):
        for verb in ("adapt", "fit"):
            if hasattr(model, verb):
                with pytest.raises(ValueError, match="another order"):
                    getattr(model, verb)(X, t)
        model.adapt(X[list("cab")], t)


@MODELS
def test_assigned_weights_are_checked_against_the_columns(make):
    model = make()
    model.adapt(X, t)
    weights = model.weights
    first = pd.DataFrame(weights[0] if isinstance(weights, tuple) else weights, columns=list("cab"))
    with pytest.raises(ValueError, match="another order"):
        model.weights = [first, *weights[1:]] if isinstance(weights, tuple) else first


def test_the_names_of_outputs_and_hidden_units_are_checked():
    backwards = pd.Series([0.0, 1.0], ["v", "u"])
    model = DeltaRule(weights=ROWS)
    for call in (
        lambda: DeltaRule(weights=ROWS, bias=backwards),
        lambda: setattr(model, "bias", backwards),
        lambda: setattr(model, "weights", ROWS[::-1]),
        lambda: model.partial_fit(X[list("cab")], pd.DataFrame({"v": t, "u": t})),
        lambda: Network(2, weights=[ROWS, backwards.to_frame().T]),
    ):
        with pytest.raises(ValueError, match="another order"):
            call()
    assert_close(DeltaRule(weights=pd.Series([1, 0, 0])).predict(X), X.a)  # positions are no names


@LIBRARIES
@pytest.mark.parametrize("n", [90, 200_000])
def test_every_library_s_frame_gives_the_same(library, n, rng):
    columns = {"a": rng.normal(size=n), "b": rng.integers(5, size=n), "c": rng.random(n) < 0.5}
    array, table = np.column_stack(list(columns.values())), as_frame(library, columns)
    model = DeltaRule(rate=0.01).fit(table, table["a"], epochs=1)
    assert_close(model.weights, DeltaRule(rate=0.01).fit(array, array[:, 0], epochs=1).weights)
    assert_close(model.predict(table), model.predict(array))
    with pytest.raises(ValueError, match="another order"):
        model.predict(as_frame(library, dict(reversed(columns.items()))))


@LIBRARIES
def test_dates_and_missing_values_are_named(library):
    days = [datetime.datetime(2020, 1, day) for day in (1, 2)]
    with pytest.raises(TypeError, match=r"column 'when' of X .* dates"):
        DeltaRule().fit(as_frame(library, {"a": [1.0, 2.0], "when": days}), [1, 2])
    with pytest.raises(ValueError, match=r"NaN at row 1, column 0 \('a'\)"):
        DeltaRule().fit(as_frame(library, {"a": [1, None]}), [1, 2])


@pytest.mark.parametrize("library", ["pandas", "pyarrow"])
def test_categories_are_no_numbers(library):
    coded = X.assign(c=pd.Categorical(np.arange(90) % 3))
    table = coded if library == "pandas" else pytest.importorskip(library).table(coded)
    for call in (
        lambda: DeltaRule().fit(table, t),
        lambda: DeltaRule().fit(X, table["c"]),
        lambda: DeltaRule().fit(X, t, sample_weight=table["c"]),
        lambda: NLMSFilter(2).adapt(table, t),
    ):
        with pytest.raises(TypeError, match="categories"):
            call()


@MODELS
@pytest.mark.parametrize("form", [np.ma.array, list])
def test_a_masked_value_is_named(make, form):
    masked = np.ma.array(X.to_numpy(), mask=np.arange(270) == 4)
    with pytest.raises(ValueError, match="masked value at row 1, column 1"):
        make().adapt(form(masked), t)


@pytest.mark.parametrize(
    ("activation", "rule", "codes", "coding"),
    [
        ("logistic", "delta", [-1, 1], "0 and 1"),
        ("logistic", "perceptron", [1, 2], "0 and 1"),
        ("tanh", "delta", [0, 9], "-1 and 1"),
        ("relu", "delta", [1, -1], "0 and 1"),
        ("step", "perceptron", [1, -1], "0 and 1"),
        ("sign", "perceptron", [1, 0], "-1 and 1"),
    ],
)
def test_class_codes_that_the_units_cannot_give_are_refused(activation, rule, codes, coding):
    model = DeltaRule(activation, 0.1, rule=rule).partial_fit(X, np.ones(90))
    networks = [Network(2, "tanh", activation)] if rule == "delta" else []
    wrong = next(code for code in codes if code != 1 and (code, activation) != (0, "tanh"))
    for call in (model.fit, model.adapt, *(network.fit for network in networks)):
        with pytest.raises(ValueError, match=f"holds {wrong}, .* as {coding}"):
            call(X, np.resize(codes, 90))
    with pytest.raises(ValueError, match=coding):
        model.step([1, 2, 3], wrong)
    assert model.n_seen == 90


def test_measurements_may_stray_from_the_range():
    assert DeltaRule("tanh", 0.1).partial_fit(X, np.append(2, X.a[1:])).n_seen == 90


def test_a_softmax_needs_shares():
    model = DeltaRule("softmax", 0.1, rule="perceptron").partial_fit([[1]], [[0, 1]])
    for call in (lambda: model.fit([[1], [2]], [[0, 1], [1, 1]]), lambda: model.step([1], [1, 1])):
        with pytest.raises(ValueError, match="adds up to 2"):
            call()


def test_names_may_be_any_kind_of_str():
    Name = enum.Enum("Name", {name: name for name in ("tanh", "delta", "auto", "count", "ignore")}, type=str)
    assert repr(DeltaRule(Name.tanh, Name.auto, rule=np.str_("delta")).fit(X, t / 2)).startswith(
        "DeltaRule(activation='tanh') <"
    )
    assert Network([], Name.tanh, Name.tanh).partial_fit(X, t).n_seen == 90
    assert repr(NLMSFilter(2, eps=Name.auto)) == "NLMSFilter(taps=2) <not learned: n_seen=0>"
    assert RescorlaWagner(duplicates=Name.count).fit([("a", "x")]).predict("b", unknown=Name.ignore) == 0


def test_a_rate_of_zero_learns_nothing():
    for model in (DeltaRule(rate=0, weights=[1, 2, 3]), LMSFilter(1, 0, weights=[[1, 2, 3]])):
        model.adapt(X, t)
        assert model.weights.tolist() == [[1, 2, 3]]


def test_common_slips_are_pointed_to_the_right_argument():
    with pytest.raises(ValueError, match="'sigmoid' is called 'logistic'"):
        Network(2, "sigmoid")
    with pytest.raises(TypeError, match=r"pass rate=0\.1"):
        DeltaRule(0.1)


# ---- Events.

EVENTS = [(["a", "b"], ["x"]), (["a", "b"], ["x"]), (["a"], []), (["7"], ["y"])]
COLUMNS = {"Cues": ["a_b", "a", "7"], "Outcomes": ["x", None, "y"], "count": [2, 1, 1]}


@LIBRARIES
def test_every_library_s_events_give_the_same(library):
    table, expected = as_frame(library, COLUMNS), RescorlaWagner().fit(EVENTS)
    model = RescorlaWagner().fit(table)
    assert model.to_pandas().equals(expected.to_pandas())
    for cues in (table, table["Cues"]):
        assert np.array_equal(model.predict(cues), expected.predict([event[0] for event in EVENTS[1:]]))


@LIBRARIES
def test_a_table_that_may_mean_something_else_is_asked_about(library):
    for name in ("TokenFrequency", "wordcount", "N", "size", "len", "num_trials"):
        with pytest.raises(ValueError, match=f"{name!r} looks like a frequency"):
            RescorlaWagner().fit(as_frame(library, {"cues": ["a"], "outcomes": ["x"], name: [5]}))
    with pytest.raises(ValueError, match="outcomes are numbers"):
        RescorlaWagner().fit(as_frame(library, {"cues": ["a", "b"], "outcomes": [1, 0]}))
    assert RescorlaWagner().fit(as_frame(library, {"cues": [3], "outcomes": ["x"], "country": [5]})).cues == ("3",)


@pytest.mark.parametrize("cue", ["coords", "columns", "items", "tocsr"])
def test_a_label_may_be_the_name_of_an_attribute(cue):
    weights = RescorlaWagner().fit([(cue, "x")]).to_pandas()
    model = RescorlaWagner(weights=weights)
    model.weights = 2 * weights
    assert model.predict(cue) == pytest.approx(0.02)


def test_one_whole_value_among_measurements_is_no_class_code():
    model = DeltaRule("tanh", 0.1)
    for target in (1, 0.5, 2):
        model.step([1], target)
    assert pickle.loads(pickle.dumps(model)).partial_fit([[1]], [2]).n_seen == 4


def test_rows_in_other_forms_keep_their_labels():
    model, backwards = DeltaRule().fit(X, t), X[list("cba")]
    rows = list(backwards.itertuples(index=False))
    for form in (rows, rows[0], [backwards.iloc[0], backwards.iloc[1]]):
        with pytest.raises(ValueError, match="another order"):
            model.predict(form)
    assert_close(model.predict(list(X.itertuples(index=False))), model.predict(X))


def test_xarray_s_labels_count_only_where_it_has_some():
    xarray, model = pytest.importorskip("xarray"), DeltaRule().fit(X, t)
    assert_close(model.predict(xarray.DataArray(X.to_numpy())), model.predict(X))
    with pytest.raises(ValueError, match="another order"):
        model.predict(xarray.DataArray(X[list("cba")]))


def test_an_index_that_arrow_has_stored_is_no_input():
    table = pytest.importorskip("pyarrow").Table.from_pandas(X[X.b > 0])
    assert DeltaRule().fit(table, t[X.b > 0]).weights.shape == (1, 3)


def test_the_rows_of_a_frame_are_checked_whichever_came_before(rng):
    X, t = pd.DataFrame(rng.normal(size=(80, 3)), columns=list("abc")), rng.normal(size=80)
    model = DeltaRule()
    outputs = [model.step(row, target) for (_, row), target in zip(X.iterrows(), t, strict=True)]
    assert_close(outputs, DeltaRule().adapt(X, t))
    assert_close(model.predict(X.iloc[0]), model.predict(X)[0])
    for call in 2 * [model.predict, lambda row: model.step(row, 1)]:
        with pytest.raises(ValueError, match="another order"):
            call(X.iloc[0, ::-1])


def test_tuples_are_checked_on_the_names_that_they_keep():
    X = pd.DataFrame({"a x": [1.0, 2, 4, 3], "b": [10.0, 30, 20, 5]})
    model = DeltaRule().fit(X, X["a x"])
    assert_close(model.predict(next(X.itertuples(index=False))), 1)
    with pytest.raises(ValueError, match="columns of X"):
        model.predict(next(X[["b", "a x"]].itertuples(index=False)))
