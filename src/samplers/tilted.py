"""Metropolis chains that tilt a uniform law by a weight, for any kind of state, many chains at a time."""

from collections.abc import Callable

import numpy as np

from ..runtime.arrays import Array

Proposal = Callable[[Array, np.random.Generator], Array]
LogWeight = Callable[[Array], Array]


def metropolis(
    states: Array, propose: Proposal, log_weight: LogWeight, steps: int, rng: np.random.Generator
) -> tuple[Array, float]:
    """Advance each row of `states` in place towards the law ∝ exp(log_weight). `propose` must be symmetric.

    A chain on a state of weight zero takes every proposal until it finds one that is allowed.
    Return the final log weights and the share of proposals accepted.
    """
    current = np.array(log_weight(states), float)
    accepted = 0
    for _ in range(steps):
        proposals = propose(states, rng)
        proposed = log_weight(proposals)
        taken = proposed >= current - rng.standard_exponential(len(states))
        states[taken], current[taken] = proposals[taken], proposed[taken]
        accepted += int(taken.sum())
    return current, accepted / (steps * len(states))
