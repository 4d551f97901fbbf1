"""Levels, the case sampler, its actors, and the curriculum that steers them."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pytest
from lattice import FALSE_ALARM_RATE, all_polyominoes, as_tuples, distances_from, p_value
from scipy.special import expit

from hardmode.samplers.actors import CaseSupply
from hardmode.samplers.cases import CaseBatch, CaseRequest, CaseSampler, CaseSpace, CaseWeight, LinearOdds
from hardmode.samplers.levels import LevelSpace, measure_levels
from hardmode.samplers.tilted import metropolis
from hardmode.trainer import load_config
from hardmode.trainer.curriculum import Curriculum
from hardmode.trainer.outcomes import OutcomeModel, fit_logistic
from hardmode.trainer.ppo.rollout import Episodes

SPACE = LevelSpace(30, 120)
SMALL_LEVELS = [
    (start, goal, *(cell for cell in shape if cell not in (start, goal)))
    for shape in all_polyominoes(5)
    for start, goal in permutations(shape, 2)
]


def episodes(successes, features, tilted):
    return Episodes(successes, successes, features, tilted, np.zeros(len(tilted), int), np.zeros_like(tilted))


def identities(levels):
    return [(*level[:2], *sorted(level[2:])) for level in as_tuples(levels)]


def test_measures_match_a_plain_search():
    levels = SPACE.test_set(200, np.random.default_rng(0))
    for level, measured in zip(as_tuples(levels), measure_levels(levels), strict=True):
        cells = set(level) - {(-1, -1)}
        path, distance = distances_from(level[0], cells)[level[1]], np.abs(np.subtract(*level[:2])).sum()
        assert measured.tolist() == [len(cells), path, distance, path - distance]


def test_levels_are_uniform_over_sizes_shapes_starts_and_goals():
    rng = np.random.default_rng(0)
    assert p_value(identities(LevelSpace(5, 5).test_set(40_000, rng)), SMALL_LEVELS) > FALSE_ALARM_RATE
    assert p_value(measure_levels(SPACE.test_set(5000, rng))[:, 0].tolist(), range(30, 121)) > FALSE_ALARM_RATE


def test_tilted_levels_match_an_enumerated_law():
    space, rng = LevelSpace(5, 5), np.random.default_rng(0)
    weight = CaseWeight("hardest", LinearOdds(np.array([0, -1.0, 0.5, -1.0]), 1.5), strength=2)

    def log_weight(levels):
        return weight.log_weight(space.features(levels))

    levels = space.test_set(40_000, rng)
    metropolis(levels, space.propose, log_weight, 100, rng)
    law = np.exp(log_weight(np.array(SMALL_LEVELS, np.int16)))
    assert p_value(identities(levels), SMALL_LEVELS, law) > FALSE_ALARM_RATE
    assert p_value(identities(levels), SMALL_LEVELS) < FALSE_ALARM_RATE**3


def test_twins_keep_their_measures_and_the_uniform_law():
    rng = np.random.default_rng(0)
    levels = SPACE.test_set(100, rng)
    assert (measure_levels(SPACE.twins(levels, rng)) == measure_levels(levels)).all()
    twins = identities(LevelSpace(5, 5).twins(np.array(SMALL_LEVELS * 30, np.int16), rng))
    assert p_value(twins, SMALL_LEVELS) > FALSE_ALARM_RATE
    assert len(set(identities(SPACE.twins(levels[:1].repeat(300, axis=0), rng)))) == 16


def test_the_uniform_share_drifts_over_a_run():
    curriculum = Curriculum(load_config("dungeon", {"steps": 81_920}), OutcomeModel())
    assert [curriculum.request(at).uniform_share for at in (0, 5, 10)] == pytest.approx([0, 0.4, 0.8])


def test_the_hard_set_is_the_top_percent_of_detour():
    hard = SPACE.hard_set(500, np.random.default_rng(0))
    threshold = measure_levels(hard)[:, 3].min()
    detours = measure_levels(SPACE.test_set(50_000, np.random.default_rng(1)))[:, 3]
    assert len(set(as_tuples(hard))) == 500
    assert (detours > threshold).mean() < 0.012
    assert (detours >= threshold).mean() > 0.008


@dataclass(frozen=True)
class Numbers(CaseSpace):
    """Another kind of case, to show that nothing here depends on levels."""

    def uniform(self, chains, count, rng):
        return rng.integers(100, size=count)

    def propose(self, cases, rng):
        return (cases + rng.integers(-20, 21, len(cases))) % 100

    def features(self, cases):
        return cases[:, None] / 10


@pytest.mark.parametrize(("kind", "low", "high"), [("learnability", 56, 64), ("hardest", 80, 99)])
def test_the_curriculum_finds_the_agents_weak_spot(kind, low, high):
    rng = np.random.default_rng(0)
    curriculum = Curriculum(load_config("CartPole-v1", {"curriculum.kind": kind}), OutcomeModel())
    sampler = CaseSampler(Numbers(), seed=(0,))
    for iteration in range(4):
        batch = sampler.draw(curriculum.request(iteration))
        successes = (rng.random(len(batch.cases)) < expit((60 - batch.cases) / 10)).astype(float)
        curriculum.observe(episodes(successes, batch.features, batch.tilted), steps=8192)
    assert batch.tilted.mean() == pytest.approx(0.5, abs=0.01)
    assert low < batch.cases[batch.tilted].mean() < high
    assert batch.cases[~batch.tilted].mean() == pytest.approx(49.5, abs=5)


def test_an_agent_that_always_fails_gets_uniform_cases():
    curriculum = Curriculum(load_config("dungeon"), OutcomeModel())
    curriculum.observe(episodes(np.zeros(99), np.ones((99, 1)), np.zeros(99, bool)), steps=8192)
    assert curriculum.request(1).weight is None


def test_the_success_model_recovers_known_slopes():
    rng = np.random.default_rng(0)
    features = rng.normal(3, [1, 0.2], (50_000, 2))
    odds = fit_logistic(features, rng.random(50_000) < expit(features @ [1, -2] + 4))
    assert [*odds.slopes, odds.intercept] == pytest.approx([1, -2, 4], rel=0.1)


def test_actors_serve_what_local_samplers_would_in_the_order_asked(ray_cluster):
    weight = CaseWeight("learnability", LinearOdds(np.array([0, 0, 0, -2.0]), 6), strength=4)
    supply = CaseSupply(SPACE, actor_count=2, seed=(7,))
    for iteration in range(3):
        supply.request(CaseRequest(400, (iteration,), weight))
    samplers = [CaseSampler(SPACE, (7, actor)) for actor in range(2)]
    for iteration in range(3):
        local = [sampler.draw(CaseRequest(200, (iteration, actor), weight)) for actor, sampler in enumerate(samplers)]
        served = supply.oldest()
        supply.drop_oldest()
        assert (served.cases == CaseBatch.join(local).cases).all()
    supply.close()
    detours = measure_levels(served.cases)[:, 3]
    assert detours[served.tilted].mean() > 2 * detours[~served.tilted].mean()
