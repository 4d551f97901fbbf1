"""What passes between the algorithm, its runners and its learners."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...runtime.arrays import Array
from ...samplers.cases import CaseBatch
from ..normaliser import Normaliser

TEACHER_ACTIONS = "teacher_actions"
ACTION_MASK = "action_mask"
MEMORY = "memory"  # before the step
FRESH = "fresh"  # true where a row does not follow from the one before it
BOT = 0  # among opponents; a snapshot of the agent is known by its steps

Samples = dict[str, Array]  # columns with one row per step
Snapshot = dict[str, Any]  # from which any runner can go on with a share's open episodes


def count_rows(samples: Samples) -> int:
    return len(next(iter(samples.values())))


def join_samples(parts: list[Samples]) -> Samples:
    masks = next((part[ACTION_MASK] for part in parts if ACTION_MASK in part), None)
    if masks is not None and not all(ACTION_MASK in part for part in parts):  # a game may give its first mask late
        parts = [{ACTION_MASK: np.ones((count_rows(part), masks.shape[1]), bool)} | part for part in parts]
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def shuffled_windows(count: int, length: int, rng: np.random.Generator) -> Array:
    """Runs of `length` consecutive rows that cover `count` rows, in random order. The last may overlap."""
    length = min(length, count)
    starts = rng.permutation(np.arange(0, count, length).clip(max=count - length))
    return np.asarray(starts[:, None] + np.arange(length))


class Rival(NamedTuple):
    """A snapshot of the agent, as an opponent."""

    chance: float  # of being drawn for an episode
    policy: dict[str, Any]


@dataclass(frozen=True)
class RolloutPlan:
    length: int  # steps in each game
    seed: tuple[int, ...]
    gae_lambda: float
    share: int = 0
    snapshot: Snapshot | None = None
    cases: CaseBatch | None = None
    normaliser: Normaliser | None = None
    ask_teacher: bool = False
    teacher_policy: dict[str, Any] | None = None  # in place of the bot
    teacher_share: float = 0  # of the actions played
    rivals: Mapping[int, Rival] = field(default_factory=dict)


class Episodes(NamedTuple):
    """Finished episodes."""

    returns: Array
    successes: Array  # 1 or 0, or NaN where the game does not say
    features: Array  # of each case; no columns in a game without cases
    tilted: Array
    opponents: Array
    draws: Array  # cut short by a time limit

    @classmethod
    def join(cls, parts: list[Episodes]) -> Episodes:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Rollout(NamedTuple):
    samples: Samples
    episodes: Episodes
    snapshot: Snapshot | None = None


@dataclass(frozen=True)
class Lesson:
    """How to learn from one batch."""

    learning_rate: float
    epochs: int
    reinforce: bool = True  # False while cloning
    pull: float = 0  # weight of the imitation loss
    min_std: float = 0  # floor on the noise of continuous actions
    output_scale: float = 1  # below 1, moves the actor towards having no preference
    fresh_optimiser: bool = False
    fit_critic: bool = True  # demonstrations have no returns
