"""Cloning from recorded play, which takes no game steps."""

from collections.abc import Callable, Iterator

import numpy as np
from ray.rllib.core.columns import Columns

from ...runtime.arrays import Array
from ..config import TrainConfig
from ..policy import Policy
from ..recordings import Demonstrations
from .rollout import ACTION_MASK, FRESH, MEMORY, TEACHER_ACTIONS, Lesson, Samples

_ROUNDS = 8
_LEAST_GRADIENT_STEPS = 400  # a small file needs more passes


def study_plan(
    demonstrations: Demonstrations, config: TrainConfig, current_policy: Callable[[], Policy]
) -> Iterator[tuple[Samples, Lesson]]:
    count, settings = len(demonstrations.observations), config.warm_start
    samples = {
        Columns.OBS: demonstrations.observations,
        TEACHER_ACTIONS: demonstrations.actions,
        Columns.VALUE_TARGETS: np.zeros(count, np.float32),
    }
    if demonstrations.masks is not None and config.ppo.action_masks:
        samples[ACTION_MASK] = demonstrations.masks
    passes = max(settings.epochs, _LEAST_GRADIENT_STEPS // max(1, count // config.ppo.minibatch))
    for done in np.arange(_ROUNDS) / _ROUNDS:
        if config.ppo.memory:
            assert demonstrations.starts is not None
            memories = _memories(current_policy(), demonstrations.observations, demonstrations.starts)
            samples |= {MEMORY: memories, FRESH: demonstrations.starts}
        rate = settings.learning_rate * float(1 - done)
        yield samples, Lesson(rate, -(-passes // _ROUNDS), reinforce=False, pull=1, fit_critic=False)


def _memories(policy: Policy, observations: Array, starts: Array) -> Array:
    """What the policy remembers before each step, going through all episodes at once."""
    memories = np.zeros((len(observations), policy.module.memory_size), np.float32)
    goes_on, rows = np.append(~starts[1:], False), np.flatnonzero(starts)
    while len(rows := rows[goes_on[rows]]):
        memory = memories[rows]
        policy.choose(observations[rows], None, None, memory)
        rows = rows + 1
        memories[rows] = memory
    return memories
