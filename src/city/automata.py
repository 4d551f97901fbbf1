"""Synchronous probabilistic cellular automata."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError

Rule = Callable[[Array, Array, np.random.Generator], None]


def evolve(rule: Rule, labels: ArrayLike, steps: int, seed: int | np.random.Generator = 0) -> Iterator[Array]:
    """Yield the cells' labels after each step. Each is overwritten two steps later, so copy what you keep.

    `rule(old, new, rng)` fills in every new label. It cannot change the old ones, so all cells move at once.
    """
    rng, buffers = np.random.default_rng(seed), [np.array(labels), np.array(labels)]
    frozen = [buffer.view() for buffer in buffers]
    for view in frozen:
        view.flags.writeable = False
    for step in range(steps):
        rule(frozen[step % 2], buffers[1 - step % 2], rng)
        yield frozen[1 - step % 2]


def agent_chain(
    decide: Callable[[Array, Array, Array], ArrayLike],
    actions: ArrayLike,
    steps: int,
    seed: int = 0,
    draw_types: Callable[[np.random.Generator, int], Array] = np.random.Generator.standard_normal,
) -> Array:
    """Agents on a ring, each acting on its own last action, its next neighbour's, and a random type.

    `decide(own, neighbours, types)` takes and returns one number per agent. The result is (steps, agents).
    """

    def rule(old: Array, new: Array, rng: np.random.Generator) -> None:
        decided = np.asarray(decide(old, np.roll(old, -1), draw_types(rng, len(old))), float)
        if decided.shape != old.shape or not np.isfinite(decided).all():
            raise HardmodeError(f"decide must return a finite number for each of the {len(old)} agents.")
        new[:] = decided

    return np.array([labels.copy() for labels in evolve(rule, np.asarray(actions, float), steps, seed)])
