"""Values of options, and the rates that explain choices."""

import numpy as np
import pytest
from reference import assert_close
from reference import choices as plain

from deltarule import choice_values, fit_choices

pd = pytest.importorskip("pandas")
optimize = pytest.importorskip("scipy.optimize")


def session(rng, n=90, n_options=3):
    choices = [None if rng.random() < 0.1 else int(rng.integers(n_options)) for _ in range(n)]
    rewards = np.where(rng.random((n, n_options)) < 0.3, np.nan, rng.normal(size=(n, n_options)))
    return choices, rewards, np.arange(n) // 30 % 2


@pytest.mark.parametrize("all_shown", [False, True])
@pytest.mark.parametrize("form", ["numbers", "from one", "text", "series", "categories"])
def test_values_equal_the_plain_loop(isa, rng, all_shown, form):
    choices, rewards, blocks = session(rng)
    rewards, numbers = rewards if all_shown else rewards[:, 0], np.array(choices, float)
    text = [None if choice is None else "abc"[choice] for choice in choices]
    given = {"numbers": numbers, "from one": numbers + 1, "text": text, "series": pd.Series(text)}.get(form)
    given = pd.Series(choices, dtype="category") if given is None else given
    for initial in (0.5, [0, 1, -1]):
        expected = plain.values(choices, rewards, 0.3, 0.6, np.broadcast_to(initial, 3), blocks)
        assert_close(choice_values(given, rewards, 0.3, negative_rate=0.6, initial=initial, blocks=blocks), expected)
    assert_close(choice_values(given, rewards.tolist(), 1), plain.values(choices, rewards, 1, 1, [0, 0, 0]))


def test_which_column_is_whose():
    assert choice_values([2, 0], [1, 1], 0.5, n_options=4)[1].tolist() == [0, 0, 0.5, 0]
    assert choice_values([2, 0], [[1], [None]], 0.5)[1].tolist() == [0, 0.5]
    assert choice_values(["b", "a"], [1, 1], 0.5, options=["c", "b", "a"])[1].tolist() == [0, 0.5, 0]
    assert choice_values(["b", "b"], [1, 1], 0.5, n_options=2)[1].tolist() == [0.5, 0]
    assert choice_values([7, 3], pd.DataFrame({7: [1, 0], 3: [4, 0]}), 0.5)[1].tolist() == [0.5, 2]
    assert choice_values([], [], 0.5, n_options=2).shape == (0, 2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rate": 1.5}, "rate must be from 0 to 1"),
        ({"negative_rate": -1}, "negative_rate must be from 0 to 1"),
        ({"rewards": [1, 0]}, "rewards has 2 rows but choices has 3"),
        ({"rewards": [1, np.inf, 0]}, "rewards is infinite.* at trial 1"),
        ({"rewards": [1, "win", 0]}, "holds the text 'win'"),
        ({"choices": [0, -1, 1]}, "mark a missed trial by None or NaN"),
        ({"choices": [0, 1, 2], "n_options": 2}, "do not say which of 2 columns"),
        ({"choices": list("aba"), "rewards": pd.DataFrame(np.eye(3, 2), columns=["r_b", "r_a"])}, "list the options"),
        ({"choices": "aba"}, "choices must be one column"),
        ({"rewards": np.eye(3), "n_options": 2}, "disagree on the number of options"),
        ({"blocks": [1, np.nan, 2]}, "blocks lacks a label at trial 1"),
        ({"initial": [1, 2, 3]}, "one for each of the 2 options"),
        ({"options": [0, 2]}, "options must list each option once"),
        ({"choices": pd.Series([0, 1, 1]), "rewards": pd.Series([0, 1, 1], [2, 1, 0])}, "in another order"),
    ],
)
def test_bad_trials_are_named(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        choice_values(**{"choices": [0, 1, 0], "rewards": [1, 0, 1], "rate": 0.5} | changes)


def best_of_many_starts(choices, rewards, two_rates, initial, offered=True, blocks=None):
    def cost(parameters):
        V = plain.values(choices, rewards, parameters[1], parameters[-1], initial, blocks)
        return -plain.log_likelihood(V, parameters[0], choices, offered)

    starts = np.random.default_rng(0).random((5, 2 + two_rates)) * [10, 1, 1][: 2 + two_rates]
    bounds = [(0, 100), (0, 1), (0, 1)][: 2 + two_rates]
    return -min(optimize.minimize(cost, start, bounds=bounds).fun for start in starts), cost


@pytest.mark.parametrize("two_rates", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_no_start_of_scipy_does_better(isa, seed, two_rates):
    rng, n_options = np.random.default_rng(seed), 2 + seed % 2
    choices, rewards = plain.simulate(rng, 60, *rng.random(2), seed, n_options)
    fit = fit_choices(choices, rewards, two_rates=two_rates)
    best, cost = best_of_many_starts(choices, rewards, two_rates, np.zeros(n_options))
    assert fit.log_likelihood[0] > best - 1e-6
    assert cost([*fit.inverse_temperature, *fit.rate, *fit.negative_rate]) == pytest.approx(-fit.log_likelihood[0])


def test_offers_blocks_and_misses(rng):
    choices, rewards, blocks = session(rng, n_options=4)
    V = plain.values(choices, rewards, 0.3, 0.3, [1] * 4, blocks)
    pairs = np.array([rng.permutation(4)[:2] for _ in choices])
    picked = pairs[range(90), (np.take_along_axis(V, pairs, 1) + rng.gumbel(0, 0.2, (90, 2))).argmax(axis=1)]
    choices = [None if choice is None else int(option) for choice, option in zip(choices, picked, strict=True)]
    mask = (pairs[:, :, None] == np.arange(4)).any(axis=1)
    best, cost = best_of_many_starts(choices, rewards, False, [1] * 4, mask, blocks)
    for offered in (mask, 1 * mask, pairs, pd.DataFrame(pairs), [set(pair) for pair in pairs.tolist()]):
        fit = fit_choices(choices, rewards, blocks=blocks, offered=offered, initial=1)
        assert fit.log_likelihood[0] > best - 1e-6
        assert cost([*fit.inverse_temperature, *fit.rate]) == pytest.approx(-fit.log_likelihood[0])
        assert fit.n_trials == [90 - choices.count(None)]
    with pytest.raises(ValueError, match=r"at trial \d+, the choice \d is not among those offered"):
        fit_choices(choices, rewards, offered=~mask)


def test_subjects_in_any_order_and_rewards_in_any_unit(rng):
    rates = {"kim": 0.1, "ada": 0.4, "lou": 0.8}
    parts = {name: plain.simulate(rng, 3000, rate, rate, 4) for name, rate in rates.items()}
    table = pd.concat(pd.DataFrame({"who": name, "choice": c, "reward": r}) for name, (c, r) in parts.items())
    table = table.sort_index(kind="stable").reset_index(drop=True)
    fit = fit_choices(table.choice.map({0: "left", 1: "right"}), 1e6 * table.reward + 5, subjects=table.who, initial=5)
    assert fit.subjects.tolist() == sorted(rates)
    frame = fit.to_pandas()
    for name, (choices, rewards) in parts.items():
        assert frame.rate[name] == pytest.approx(rates[name], abs=0.06)
        assert 1e6 * frame.inverse_temperature[name] == pytest.approx(4, rel=0.15)
        assert frame.rate[name] == pytest.approx(fit_choices(choices, rewards).rate[0], 1e-4)
    assert (frame.identified & ~frame.on_bound).all()


def test_flags(rng):
    def flags(*trials, **options):
        fit = fit_choices(*trials, **options)
        return bool(fit.on_bound[0]), bool(fit.identified[0])

    assert flags([0, 1] * 20, [1] * 40) == (True, False)  # against its values, so β = 0
    assert flags([0] * 40, [1] * 40, options=[0, 1]) == (True, False)  # never wrong, so β has no end
    assert flags([0, 1] * 20, [0] * 40) == (True, False)  # nothing to learn
    assert not flags(rng.integers(2, size=40), rng.integers(2, size=40))[1]
    rewards = rng.integers(2, size=(300, 2))
    follows = np.append(0, np.where(rng.random(299) < 0.9, rewards[:-1].argmax(1), rewards[:-1].argmin(1)))
    assert fit_choices(follows, rewards).rate > 0.9
    fit = fit_choices([0, None, 1], [1, 1, 0], subjects=[1, 2, 1])
    assert (fit.n_trials.tolist(), fit.log_likelihood[1], fit.identified[1]) == ([2, 0], 0, False)


def test_data_as_labs_store_them(rng):
    rewards = pd.DataFrame({"r3": [3, 0], "r1": [1, 0], "r2": [2, 0]})
    assert choice_values([1, 2], rewards, 1, initial={1: 5, 2: 6, 3: 7}).tolist() == [[7, 5, 6], [3, 1, 2]]
    choices = pd.Categorical(["win", "", "safe"], ["win", "safe", ""])
    assert choice_values(choices, pd.Series([True, None, False], dtype="boolean"), 1)[2].tolist() == [1, 0]
    choices, rewards = map(np.array, plain.simulate(rng, 100, 0.3, 0.3, 3))
    is_missed = np.arange(100) % 20 == 0
    with pytest.raises(ValueError, match="the choice 0 never has a reward"):
        fit_choices(np.where(is_missed, 0, choices + 1), np.where(is_missed, np.nan, rewards))
    with pytest.raises(ValueError, match="never chose the same options"):
        fit_choices(np.r_[choices, choices + 2], np.tile(rewards, 2), subjects=np.repeat([1, 2], 100))
