"""Between a game's spaces and the network's: flat float32 observations, and actions from 0 or in [-1, 1]."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import iterate

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError


def observation_size(space: gym.Space[Any]) -> int:
    try:
        return gym.spaces.flatdim(space)
    except (ValueError, NotImplementedError) as error:
        raise HardmodeError(f"The observation space {space} is not supported. Use one of a fixed size.") from error


def flatten_observations(env: gym.vector.VectorEnv[Any, Any, Any], observations: Any) -> Array:
    space = env.single_observation_space
    if isinstance(space, gym.spaces.Box):
        return np.asarray(observations, np.float32).reshape(env.num_envs, -1)
    return np.array(
        [gym.spaces.flatten(space, one) for one in iterate(env.observation_space, observations)], np.float32
    )


class DiscreteActions:
    def __init__(self, space: gym.spaces.Discrete[Any]) -> None:
        self.space = space

    def describe(self) -> dict[str, Any]:
        return {"n": int(self.space.n), "start": int(self.space.start)}

    def to_game(self, actions: Array) -> Array:
        return np.asarray(actions + self.space.start)

    def from_game(self, actions: Any, count: int) -> Array:
        """Raises ValueError or TypeError for anything but `count` actions of the space."""
        shifted = np.asarray(actions, float).reshape(count) - self.space.start
        if not ((shifted >= 0) & (shifted < self.space.n) & (shifted == np.floor(shifted))).all():
            raise ValueError
        return np.asarray(shifted, np.int64)

    def choose(self, logits: Array, rng: np.random.Generator | None) -> Array:
        """The likeliest action, or with `rng` a draw, by the Gumbel-max trick."""
        if rng is not None:
            logits = logits - np.log(rng.standard_exponential(logits.shape))
        return np.asarray(logits.argmax(axis=-1))

    def random(self, count: int, masks: Array | None, rng: np.random.Generator) -> Array:
        return self.choose(np.zeros((count, int(self.space.n))) if masks is None else np.where(masks, 0, -np.inf), rng)


class BoxActions:
    """Each bounded dimension is scaled to [-1, 1]; an unbounded one is left as it is."""

    def __init__(self, space: gym.spaces.Box) -> None:
        self.space = space
        self._low, self._high = space.low.ravel(), space.high.ravel()
        scaled = np.isfinite(self._low) & np.isfinite(self._high) & (self._low < self._high)
        low, high = np.where(scaled, self._low, -1), np.where(scaled, self._high, 1)
        self._centre, self._radius = low / 2 + high / 2, high / 2 - low / 2

    def describe(self) -> dict[str, Any]:
        return {"low": self.space.low, "high": self.space.high}

    def to_game(self, actions: Array) -> Array:
        clipped = np.clip(self._centre + self._radius * actions, self._low, self._high)
        return np.asarray(clipped, self.space.dtype).reshape(len(actions), *self.space.shape)

    def from_game(self, actions: Any, count: int) -> Array:
        """Raises ValueError or TypeError for anything but `count` finite actions of the space's size."""
        flat = np.asarray(actions, float).reshape(count, len(self._low))
        if not np.isfinite(flat).all():
            raise ValueError
        return np.asarray((flat.clip(self._low, self._high) - self._centre) / self._radius, np.float32)

    def choose(self, means_and_log_stds: Array, rng: np.random.Generator | None) -> Array:
        """The mean action, or with `rng` a draw."""
        means, log_stds = means_and_log_stds[:, : len(self._low)], means_and_log_stds[:, len(self._low) :]
        return (
            means
            if rng is None
            else np.asarray(means + np.exp(log_stds) * rng.standard_normal(means.shape, np.float32))
        )

    def random(self, count: int, masks: Array | None, rng: np.random.Generator) -> Array:
        return rng.uniform(-1, 1, (count, len(self._low)))


Actions = DiscreteActions | BoxActions


def actions_for(space: gym.Space[Any]) -> Actions:
    if isinstance(space, gym.spaces.Discrete):
        return DiscreteActions(space)
    if isinstance(space, gym.spaces.Box) and np.issubdtype(space.dtype, np.floating):
        return BoxActions(space)
    raise HardmodeError(f"The action space {space} is not supported. Use Discrete, or a Box of floats.")


def actions_from(description: dict[str, Any]) -> Actions:
    """Invert `describe`."""
    if "n" in description:
        return DiscreteActions(gym.spaces.Discrete(**description))
    return BoxActions(gym.spaces.Box(**description, dtype=description["low"].dtype.type))
