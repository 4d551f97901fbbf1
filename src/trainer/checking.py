"""`check`: play a little with a config's game, bot and sampler, and name what looks wrong. It starts no Ray."""

import time
import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Array
from .actions import DiscreteActions
from .config import EvaluationConfig, TrainConfig
from .config_loading import ConfigSource, Overrides, load_config
from .evaluation import Evaluator
from .games.batch import GameBatch
from .games.plain import open_games
from .preflight import try_parts
from .scores import Outcomes
from .teacher import open_teacher

_EPISODES = 20
_TRACED_STEPS = 50
_TRACED_GAMES = 8


@dataclass(frozen=True)
class Finding:
    text: str
    is_warning: bool = False


def check(config: ConfigSource, overrides: Overrides = (), *, seed: int = 0) -> list[Finding]:
    """What would stop a run is raised; what would only spoil it is returned as a warning."""
    settings = load_config(config, overrides)
    try_parts(settings)
    evaluation = EvaluationConfig(max_steps=settings.evaluation.max_steps, score=settings.evaluation.score)
    small_sets = settings.model_copy(update={"evaluation": evaluation})
    with closing(Evaluator(small_sets)) as evaluator:
        games, cases = evaluator.games, evaluator.test_cases[:_EPISODES]
        rng, started = np.random.default_rng(seed), time.perf_counter()

        def at_random(batch: GameBatch) -> Array:
            return batch.actions.random(batch.count, batch.masks, rng)

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "A scored episode")  # it is among the findings
            outcomes = evaluator.play(at_random, cases)
        seconds = time.perf_counter() - started
        summary = f"Observations of {games.layout.size} numbers, actions in {games.actions.space}"
        return [
            Finding(f"{summary}; {len(cases)} random episodes took {seconds:.2g} s and scored {outcomes.score():.3g}."),
            *_check_episodes(settings, outcomes),
            *_check_masks(games),
            *_check_starts(settings, evaluator, seed),
            *_check_teacher(settings, evaluator, cases, outcomes),
        ]


def _warning(text: str) -> Finding:
    return Finding(text, is_warning=True)


def _check_episodes(config: TrainConfig, outcomes: Outcomes) -> Iterator[Finding]:
    untold = np.isnan(outcomes.successes)
    if outcomes.cut.any():
        yield _warning(f"{outcomes.cut.sum()} episodes were cut without ending. Return truncated=True at a time limit.")
    if not outcomes.returns.any() and not config.warm_start.enabled:
        yield _warning("Random play earned no reward, so learning may never start. Add a bot, or a denser reward.")
    if not untold.all() and untold[~outcomes.cut].any():
        yield _warning('info["is_success"] is missing from some endings. Give it on lost episodes too.')
    if untold.all() and config.curriculum.kind != "uniform":
        yield _warning(
            'No episode ended with info["is_success"], so the curriculum will count the better half of the returns as '
            "wins. Give it, or set game.success_above."
        )


def _check_masks(games: GameBatch) -> Iterator[Finding]:
    if games.masks is not None:
        yield Finding("Action masks are obeyed.")
    elif isinstance(games.actions, DiscreteActions) and not games.game.is_compiled:
        in_observation = any("mask" in part.name for part in games.layout.parts)
        if in_observation or hasattr(games.env.envs[0].unwrapped, "action_masks"):
            yield _warning(
                'The game seems to have action masks, but only info["action_mask"] is read. Give them there.'
            )


def _trace(config: TrainConfig, evaluator: Evaluator, cases: Array | None, seed: int) -> Array:
    """What fresh games show and pay in their first steps, with the same seeds and actions in every call."""
    rng, seen = np.random.default_rng(seed), []
    with closing(open_games(config, _TRACED_GAMES, evaluator.game)) as games:
        games.restart(np.ones(games.count, bool), cases, seed + np.arange(games.count))
        for _ in range(_TRACED_STEPS):
            seen.append(games.observations[~games.idle].ravel())
            step = games.step(games.actions.random(games.count, games.masks, rng))
            seen.append(step.rewards[~games.idle])
            games.idle |= step.ended
    return np.concatenate(seen)


def _check_starts(config: TrainConfig, evaluator: Evaluator, seed: int) -> Iterator[Finding]:
    space, tests = evaluator.space, evaluator.test_cases
    cases = None if space is None else tests[:_TRACED_GAMES]
    trace = _trace(config, evaluator, cases, seed)
    if not np.array_equal(trace, _trace(config, evaluator, cases, seed)):
        yield _warning(
            "The same seed gave two different episodes, so scores will not repeat. Call super().reset(seed=seed), "
            "and draw only from self.np_random."
        )
    elif space is not None and np.array_equal(trace, _trace(config, evaluator, tests[-_TRACED_GAMES:], seed)):
        place = "options" if config.cases.option is None else f'options["{config.cases.option}"]'
        source = "its seed" if config.cases.sampler == "seeds" else place
        yield _warning(f"Different cases gave the same episodes. reset must build the episode from {source}.")
    if space is None:
        return
    features = space.features(tests)
    if not np.ptp(features, axis=0).any():
        yield _warning("All cases have the same features, so the curriculum cannot tell them apart.")
    hard = "no hard set; cases.hardness would give one" if evaluator.hard_cases is None else "a hard set"
    yield Finding(f"Cases have {features.shape[1]} features, and there is {hard}.")


def _check_teacher(config: TrainConfig, evaluator: Evaluator, cases: Array, at_random: Outcomes) -> Iterator[Finding]:
    if (teacher := open_teacher(config)) is None:
        return
    outcomes = evaluator.play(teacher, cases)
    if outcomes.returns.mean() > at_random.returns.mean():
        yield Finding(f"The teacher plays legal actions, and scores {outcomes.score():.3g}.")
    else:
        yield _warning(
            f"The teacher's return, {outcomes.returns.mean():.3g}, is no better than random play's, "
            f"{at_random.returns.mean():.3g}. Check the order of its actions, and that it keeps no state between calls."
        )
