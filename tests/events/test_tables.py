"""Intensities and sizes, tables of frequencies, and n-grams."""

import io
from collections import Counter

import numpy as np
import pytest
from reference import assert_close, random_events, rescorla_wagner

from deltarule import DivergenceError, RescorlaWagner, ngram_events, read_events

pd = pytest.importorskip("pandas")


def with_amounts(rng, events):
    def side(labels):
        return {label: rng.choice([0, -0.5, 0.3, 1.5]) for label in labels} if rng.random() < 0.7 else labels

    return [(side(cues), side(outcomes)) for cues, outcomes in events]


@pytest.mark.parametrize("n_outcomes", [2, 37])
@pytest.mark.parametrize("settings", [{}, {"alpha": {f"c{i}": i / 20 for i in range(12)}, "betas": (0.2, 0.1)}])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_amounts_equal_the_plain_loop(isa, rng, n_outcomes, settings, dtype):
    events, tolerance = with_amounts(rng, random_events(rng, 300, 12, n_outcomes)), 1e-5 if "32" in dtype else 1e-12
    weights, cues, outcomes, activations = rescorla_wagner(events, lambda_=2, **settings)
    model, stepped = (RescorlaWagner(lambda_=2, dtype=dtype, **settings) for _ in range(2))
    assert_close(model.adapt(events), activations, tolerance)
    assert (model.cues, model.outcomes) == (cues, outcomes)
    assert_close(model.weights, weights, tolerance)
    for event in events:
        stepped.step(*event)
    assert np.array_equal(stepped.weights, model.weights)
    assert_close(model.predict({cues[0]: 2, cues[1]: -1}), weights[:, :2] @ [2, -1], tolerance)
    assert_close(model.predict([{cues[0]: 2}, cues[1]]), (weights[:, :2] * [2, 1]).T, tolerance)


def test_a_faint_cue_needs_a_large_weight():
    events, model = 300 * [({"light": 0.5}, {"food": 2})], RescorlaWagner(1, (0.5, 0.5))
    assert model.equilibrium(events).weights == pytest.approx(4)
    assert model.trace(events, [("light", "food")])[[0, -1], 0] == pytest.approx([0.5, 4])
    model.partial_fit([({"light": 2.1}, {"food": 500}), ({"light": 2.1}, "food")])
    with pytest.raises(DivergenceError, match="of these intensities"):
        model.partial_fit(100 * [({"light": 3}, "food")])
    for amount in (np.nan, "high", None):
        with pytest.raises(TypeError, match="event 1: the amount of 'tone' must be a number"):
            model.partial_fit([("bell", None), ({"tone": amount}, "food")])
    assert (model.cues, model.n_seen) == (("light",), 302)


@pytest.mark.parametrize("betas", [(0.1, 0.1), (0.3, 0.1), (0.2, 0), (0, 0.2)])
@pytest.mark.parametrize(("n_events", "n_cues"), [(5, 12), (30, 8), (230, 300), (900, 300)])
def test_equilibrium_with_amounts_and_fractions(rng, betas, n_events, n_cues):
    events = with_amounts(rng, random_events(rng, n_events, n_cues, 3))
    cues, outcomes = rescorla_wagner(events)[1:3]
    alphas, start = rng.uniform(0.1, 1, len(cues)), rng.normal(size=(len(outcomes), len(cues)))
    table = pd.DataFrame(events, columns=["cues", "outcomes"]).assign(frequency=rng.uniform(0.1, 3, n_events))
    model = RescorlaWagner(dict(zip(cues, alphas, strict=True)), betas, weights=(start, cues, outcomes))
    X, T = (
        np.array([[row.get(label, 0) if isinstance(row, dict) else label in row for label in labels] for row in rows])
        for rows, labels in ((table.cues, cues), (table.outcomes, outcomes))
    )
    for weights, first, t in zip(model.equilibrium(table).weights, start, T.T, strict=True):
        roots = np.sqrt(table.frequency.to_numpy() * np.where(t, *betas))
        change = np.linalg.lstsq(roots[:, None] * X * alphas**0.5, roots * (t - X @ first), rcond=1e-10)[0]
        assert_close(weights - first, alphas**0.5 * change, 1e-6)


def lexicon(rng, size=150):
    words = sorted({"".join(rng.choice(list("abcde"), 6)) for _ in range(size)})
    return dict(zip(words, rng.integers(20, 200, len(words)).tolist(), strict=True))


def test_a_long_table_must_be_told_its_order(rng, tmp_path):
    counts, model = lexicon(rng), RescorlaWagner(0.5, (0.2, 0.2))
    cues = [cues for cues, _ in ngram_events(list(counts))]
    table = pd.DataFrame({"cues": map("_".join, cues), "outcomes": list(counts), "frequency": counts.values()})
    table.to_csv(tmp_path / "lexicon.csv", index=False)
    results = []
    for events in (table, read_events(tmp_path / "lexicon.csv"), ngram_events(counts)):
        with pytest.raises(ValueError, match=r"over 100 rows.*shuffle=True.*shuffle=False"):
            model.fit(events)
        results.append([model.fit(events, shuffle=shuffle, epochs=2).weights for shuffle in (False, True)])
        assert model.n_seen == 2 * sum(counts.values())
        assert np.array_equal(results[-1], results[0])
    assert np.mean(model.predict(cues).argmax(axis=1) == range(len(cues))) > 0.97
    assert np.array_equal(results[0][0], model.fit(2 * list(ngram_events(counts))).weights)
    assert not np.array_equal(results[0][1], model.fit(table, shuffle=True, epochs=2, seed=1).weights)
    assert model.fit(table[:100]).n_seen == table.frequency[:100].sum()
    assert model.fit(table.assign(frequency=1)).n_seen == len(table)


@pytest.mark.parametrize("most", [30, 100_000])
def test_shuffling_takes_each_token_once_in_each_epoch(rng, most):
    counts = rng.integers(1, most, 7)
    table = pd.DataFrame({"cues": list("abcdefg"), "outcomes": "x", "frequency": counts})
    model = RescorlaWagner(1e-5, (1, 1)).fit(table, shuffle=True, epochs=3, seed=None)
    assert_close(model.weights[0], 1 - (1 - 1e-5) ** (3 * counts), 1e-9)


def test_epochs_on_a_generator_with_progress(rng, capsys):
    pytest.importorskip("tqdm")
    events = random_events(rng, 20_000)
    model = RescorlaWagner().fit(iter(events), epochs=2, progress=True)
    assert np.array_equal(model.weights, RescorlaWagner().fit(2 * events).weights)
    assert "40000/40000" in capsys.readouterr().err


def test_fractions_are_for_the_equilibrium_alone(tmp_path):
    (path := tmp_path / "events.csv").write_text("cues,outcomes,frequency\na,x,0.25\na,,0.75\n")
    assert RescorlaWagner().equilibrium(read_events(path)).weights == pytest.approx(0.25)
    assert RescorlaWagner().equilibrium(ngram_events({"a": 0.5, "b": 0})).outcomes == ("a",)
    with pytest.raises(ValueError, match=r"line 2: .*only equilibrium takes fractions"):
        RescorlaWagner().fit(read_events(path))
    path.write_text("cues;outcomes;frequency\na;x;1.250\n")
    with pytest.raises(ValueError, match=r"line 2: the frequency must be a whole number"):
        RescorlaWagner().equilibrium(read_events(path))


def test_ngrams_of_all_kinds():
    assert list(ngram_events(io.StringIO("ab\r\n\nc\n", newline=""))) == list(ngram_events(["ab", "c"]))
    assert list(ngram_events(["a"], [2, 3, 4])) == [(["#a", "a#", "#a#"], ["a"])]
    assert list(ngram_events(Counter([("th", "e")] * 2), 3, "")) == 2 * [(["th.e"], ["th.e"])]
    for outcomes in (["x", ("y", "z")], {"a": "x", "b": ["y", "z"]}, pd.Series(["x", ["y", "z"]])):
        assert [event[1] for event in ngram_events(["a\n", "b"], outcomes=outcomes)] == [["x"], ["y", "z"]]
    for outcomes, message in (["x"], "one item for each word"), ({"a": "x"}, "lacks the word 'b'"):
        with pytest.raises(ValueError, match=message):
            list(ngram_events(["a", "b"], outcomes=outcomes))
    with pytest.raises(ValueError, match="the count of 'a'"):
        list(ngram_events({"a": -1}))


def test_the_equilibrium_of_a_lexicon_is_the_least_solution(rng):
    events = list(ngram_events({"".join(rng.choice(list("abcdefgh"), 5)) for _ in range(600)}))
    model = RescorlaWagner().equilibrium(events)
    X = np.array([np.isin(model.cues, cues) for cues, _ in events], float)
    assert_close(model.weights.T, np.linalg.pinv(X, 1e-10), 1e-8)


def test_ngrams_from_labelled_data():
    assert next(iter(ngram_events(["a"], outcomes=[{"food": 2}])))[1] == {"food": 2}
    events = ngram_events(pd.Series(list("bab")).value_counts(), outcomes=pd.Series({"a": "A", "b": "B"}))
    assert [outcomes for _, outcomes in events] == [["B"], ["B"], ["A"]]
    for words in (pd.DataFrame({"word": ["a"], "count": [3]}), ["a\t3"]):
        with pytest.raises((TypeError, ValueError), match="for words with counts, pass a dict"):
            list(ngram_events(words))
