"""Chi-square tests against enumerated laws. Each has a false-alarm rate of 1e-4, with fixed seeds."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import chisquare
from toy_matches import NAMES, true_model

from hardmode.runtime.errors import HardmodeError
from hardmode.samplers import lineup_chains, lineup_draws, sample_matchups, sample_teams
from hardmode.samplers.diagnostics import lag_one_correlation
from hardmode.samplers.lineup_draws import Aim
from hardmode.samplers.teams import draw

MODEL, DRAWS = true_model(), 30_000


@pytest.fixture(autouse=True, params=["listed", "drawn"])
def method(request, monkeypatch):
    """Spaces that a test can enumerate would always be listed, so they are drawn as large ones are too."""
    if request.param == "drawn":
        monkeypatch.setattr(lineup_draws, "MAX_LISTED", 0)


def p_value(drawn, states, weights):
    """States expected under five times share one cell."""
    seen = Counter(map(bytes, drawn.reshape(len(drawn), -1).astype(np.int8)))
    counts = np.array([seen[bytes(state)] for state in states.reshape(len(states), -1).astype(np.int8)])
    assert counts.sum() == len(drawn)
    assert not counts[weights == 0].any()
    expected = len(drawn) * weights / weights.sum()
    cells = np.where(expected < 5, -1, np.arange(len(states)))[weights > 0] + 1
    counts, expected = (np.bincount(cells, column[weights > 0]) for column in (counts, expected))
    return chisquare(counts[expected > 0], expected[expected > 0]).pvalue


def all_teams(heroes, size=3, holding=()):
    return np.array([team for team in combinations(heroes, size) if set(holding) <= set(team)])


def all_matchups(heroes, size=3, a=(), b=()):
    firsts, seconds = all_teams(heroes, size, a), all_teams(heroes, size, b)
    return np.array([(one, other) for one in firsts for other in seconds if not set(one) & set(other)])


def users_function(*teams):
    return MODEL(*teams)


@pytest.mark.parametrize("score", [MODEL, users_function], ids=["compiled", "users"])
@pytest.mark.parametrize("beta", [-2, 0, 1, 12, 80])
def test_teams_alone(score, beta):
    states = all_teams(range(10))
    assert p_value(sample_teams(score, 10, 3, DRAWS, beta), states, MODEL(states) ** beta) > 1e-4


@pytest.mark.parametrize("beta", [1, 30])
def test_teams_against_a_team_with_bans_and_locks(beta):
    drawn = sample_teams(MODEL, count=DRAWS, beta=beta, against=["axe", "Bane", 2], bans=["Io"], locks=["Doom"])
    states = all_teams([3, 4, 5, 6, 7, 9], holding=[3])
    assert p_value(drawn, states, MODEL(states, [0, 1, 2]) ** beta) > 1e-4


@pytest.mark.parametrize("score", [MODEL, users_function], ids=["compiled", "users"])
@pytest.mark.parametrize("beta", [1, 40])
@pytest.mark.parametrize(("bans", "a", "b"), [([8, 9], [], []), ([0], [4], [5, 7]), ([0, 1, 2, 3], [], [])])
def test_matchups_with_bans_locks_and_no_free_hero(score, beta, bans, a, b):
    drawn = sample_matchups(score, 10, 3, DRAWS, beta, bans=bans, locks_a=a, locks_b=b)
    states = all_matchups([hero for hero in range(10) if hero not in bans], a=a, b=b)
    assert p_value(drawn, states, MODEL(states[:, 0], states[:, 1]) ** beta) > 1e-4


@pytest.mark.parametrize("beta", [2, 3000])
def test_close_matches(beta):
    states = all_matchups(range(7))
    chances = MODEL(states[:, 0], states[:, 1])
    drawn = sample_matchups(MODEL, count=DRAWS, beta=beta, bans=[7, 8, 9], target="close")
    assert p_value(drawn, states, (4 * chances * (1 - chances)) ** beta + 1e-300) > 1e-4


def test_teams_with_a_score_of_zero_are_never_drawn():
    def with_a_healer(teams):
        return MODEL(teams) * (teams < 2).any(axis=1)

    states = all_teams(range(10))
    assert p_value(sample_teams(with_a_healer, 10, 3, DRAWS), states, with_a_healer(states)) > 1e-4


def test_chains_without_the_hastings_ratio_fail(monkeypatch):
    monkeypatch.setattr(lineup_draws, "MAX_LISTED", 0)
    accept = lineup_chains._accept
    monkeypatch.setattr(lineup_chains, "_accept", lambda *given: accept(*given[:3], 0 * given[3], *given[4:]))
    states = all_teams(range(10))
    assert p_value(sample_teams(users_function, 10, 3, DRAWS), states, MODEL(states)) < 1e-9


def test_rejection_is_chosen_while_it_accepts_enough_and_chains_are_thinned():
    model = true_model(tuple(map(str, range(100))), 5, spread=0.15)
    easy, hard = (draw(model, None, None, 20_000, 0, Aim(beta), [[], []], []) for beta in (1, 50))
    assert (easy.method, hard.method) == ("rejection", "metropolis")
    assert lag_one_correlation(hard.scores[: 78 * hard.chains].reshape(78, -1).T) < 0.1
    assert hard.diagnose()["r_hat"] < 1.02


@pytest.mark.parametrize("wanted", [0.35, 0.55, 0.8])
def test_beta_is_chosen_for_a_mean_chance(wanted):
    drawn = sample_matchups(MODEL, count=DRAWS, mean_chance=wanted)
    assert MODEL(drawn[:, 0], drawn[:, 1]).mean() == pytest.approx(wanted, abs=0.02)


def test_the_seed_fixes_the_draws():
    first, again, other = (sample_matchups(MODEL, count=50, beta=40, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("score", "options", "message"),
    [
        (MODEL, {"bans": ["Faceles Void"]}, "Did you mean 'Faceless Void'"),
        (MODEL, {"bans": NAMES[:8]}, "roster is too small"),
        (MODEL, {"bans": ["Axe"], "locks": [0]}, "'Axe' is picked twice, or both"),
        (MODEL, {"against": ["Axe"]}, "needs 3 heroes"),
        (MODEL, {"mean_chance": 0.9999}, "the limit is about"),
        (MODEL, {"beta": float("nan")}, "beta must be"),
        (lambda teams: teams[:, 0] - 1.0, {}, "negative -1"),
        (lambda teams: np.full(len(teams), np.nan), {}, "NaN"),
        (lambda teams: np.zeros(len(teams)), {}, "weight of 0"),
        (lambda teams: 1.0, {}, "one number for each"),
        (lambda teams: teams.sum(axis=1), {"upper_bound": 10}, "upper bound, 10"),
    ],
)
def test_bad_input_is_named(score, options, message):
    with pytest.raises(HardmodeError, match=message):
        sample_teams(score, 10, 3, 100, **options)
