"""Generalised advantage estimation on [time, game] arrays."""

import numpy as np

from ...runtime.arrays import Array
from ...samplers.compiled import kernel


@kernel
def _accumulate(errors: Array, ended: Array, decay: float) -> None:
    for time in range(len(errors) - 2, -1, -1):
        for game in range(errors.shape[1]):
            if not ended[time, game]:
                errors[time, game] += decay * errors[time + 1, game]


def estimate_advantages(
    rewards: Array, values: Array, ended: Array, final_values: Array, gamma: float, gae_lambda: float
) -> Array:
    """`values` has one more row than `rewards`. Where an episode ended, `final_values` is the worth of its last
    state: 0 if it terminated, the critic's estimate if a time limit cut it short.
    """
    errors = (rewards + gamma * np.where(ended, final_values, values[1:]) - values[:-1]).astype(np.float32)
    _accumulate(errors, ended, gamma * gae_lambda)
    return np.asarray(errors)
