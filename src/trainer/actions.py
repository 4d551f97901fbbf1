"""Between a game's actions and the network's, which count from 0 or lie in [-1, 1]."""

from itertools import pairwise
from typing import Any

import gymnasium as gym
import numpy as np

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError

MAX_OUTPUTS = 65_536
_ROUNDING = 1e-5  # a bot may overstep a Box by this share of its radius


class DiscreteActions:
    """One choice, or for MultiDiscrete several, whose logits and masks lie side by side."""

    def __init__(self, space: gym.spaces.Discrete[Any] | gym.spaces.MultiDiscrete) -> None:
        self.space = space
        self.counts = np.ravel(space.n if isinstance(space, gym.spaces.Discrete) else space.nvec).astype(np.int64)
        self._offsets = np.cumsum([0, *self.counts])
        self.choices = [slice(*ends) for ends in pairwise(self._offsets.tolist())]
        self.outputs = int(self.counts.sum())
        self.shape: tuple[int, ...] = space.shape or ()
        self.starts = np.ravel(space.start).astype(np.int64)

    def describe(self) -> dict[str, Any]:
        return {"counts": self.counts.reshape(self.shape), "starts": self.starts.reshape(self.shape)}

    def to_game(self, actions: Array) -> Array:
        return np.reshape(actions + self.starts, (len(actions), *self.shape))

    def from_game(self, actions: Any, count: int) -> Array:
        """Raises ValueError or TypeError for anything but `count` actions of the space."""
        shifted = np.asarray(actions, float).reshape(count, len(self.counts)) - self.starts
        if not ((shifted >= 0) & (shifted < self.counts) & (shifted == np.floor(shifted))).all():
            raise ValueError
        return np.asarray(shifted, np.int64)

    def are_allowed(self, actions: Array, masks: Array) -> Array:
        return np.asarray(np.take_along_axis(masks, actions + self._offsets[:-1], axis=1).all(axis=1))

    def choose(self, logits: Array, rng: np.random.Generator | None) -> Array:
        """The likeliest actions (count, choices), or with `rng` a draw, by the Gumbel-max trick."""
        if rng is not None:
            logits = logits - np.log(rng.standard_exponential(logits.shape))
        if len(self.choices) == 1:
            return np.asarray(logits.argmax(axis=1, keepdims=True))
        return np.column_stack([logits[:, choice].argmax(axis=1) for choice in self.choices])

    def random(self, count: int, masks: Array | None, rng: np.random.Generator) -> Array:
        return self.choose(np.zeros((count, self.outputs)) if masks is None else np.where(masks, 0, -np.inf), rng)


class BoxActions:
    """Each bounded dimension is scaled to [-1, 1]; an unbounded one is left as it is."""

    def __init__(self, space: gym.spaces.Box) -> None:
        self.space, self.shape = space, space.shape
        self.low, self.high = space.low.ravel(), space.high.ravel()
        self.outputs = len(self.low)
        scaled = np.isfinite(self.low) & np.isfinite(self.high) & (self.low < self.high)
        low, high = np.where(scaled, self.low, -1), np.where(scaled, self.high, 1)
        self.centre, self.radius = low / 2 + high / 2, high / 2 - low / 2

    def describe(self) -> dict[str, Any]:
        return {"low": self.space.low, "high": self.space.high}

    def to_game(self, actions: Array) -> Array:
        clipped = np.clip(self.centre + self.radius * actions, self.low, self.high)
        return np.asarray(clipped, self.space.dtype).reshape(len(actions), *self.shape)

    def from_game(self, actions: Any, count: int) -> Array:
        """Raises ValueError or TypeError for anything but `count` actions of the space."""
        flat, slack = np.asarray(actions, float).reshape(count, self.outputs), _ROUNDING * self.radius
        if not (np.isfinite(flat) & (flat >= self.low - slack) & (flat <= self.high + slack)).all():
            raise ValueError
        return np.asarray((flat - self.centre) / self.radius, np.float32)

    def choose(self, means_and_log_stds: Array, rng: np.random.Generator | None) -> Array:
        """The mean action, or with `rng` a draw."""
        means, log_stds = means_and_log_stds[:, : self.outputs], means_and_log_stds[:, self.outputs :]
        if rng is None:
            return means
        return np.asarray(means + np.exp(log_stds) * rng.standard_normal(means.shape, np.float32))

    def random(self, count: int, masks: Array | None, rng: np.random.Generator) -> Array:
        return rng.uniform(-1, 1, (count, self.outputs))


Actions = DiscreteActions | BoxActions


def actions_for(space: gym.Space[Any], owner: str = "The game") -> Actions:
    actions: Actions
    if isinstance(space, gym.spaces.Discrete | gym.spaces.MultiDiscrete):
        actions = DiscreteActions(space)
    elif isinstance(space, gym.spaces.Box) and np.issubdtype(space.dtype, np.floating):
        actions = BoxActions(space)
    else:
        raise HardmodeError(
            f"{owner} has the action space {space}, which is not supported. "
            "Use Discrete, MultiDiscrete, or a Box of floats."
        )
    if actions.outputs > MAX_OUTPUTS:
        raise HardmodeError(f"{owner} has {actions.outputs:,} actions; the limit is {MAX_OUTPUTS:,}.")
    return actions


def actions_from(description: dict[str, Any]) -> Actions:
    """Invert `describe`."""
    if "low" in description:
        return BoxActions(gym.spaces.Box(**description, dtype=description["low"].dtype.type))
    counts, starts = description["counts"], description["starts"]
    if counts.ndim:
        return DiscreteActions(gym.spaces.MultiDiscrete(counts, start=starts))
    return DiscreteActions(gym.spaces.Discrete(int(counts), start=int(starts)))


def element_names(name: str, shape: tuple[int, ...]) -> list[str]:
    """Column names for an array's numbers, in row-major order."""
    return [f"{name}[{at}]" for at in range(int(np.prod(shape)))] if shape else [name]
