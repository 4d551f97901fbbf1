"""What the bundled games share: batches of games that start from cases, with masked discrete actions."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError
from ...samplers.cases import CaseSpace

_OWN_CASES_AT_A_TIME = 512


class Outcome(NamedTuple):
    rewards: Array
    terminated: Array
    truncated: Array
    successes: Array


class CaseGames(VectorEnv[Array, Array, Array], ABC):
    """Cases are uniform, unless `reset` is given `options["cases"]`: one for each game that it restarts.

    `options["reset_mask"]` chooses those games. All three autoreset modes work.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array", "ansi"], "render_fps": 8}  # noqa: RUF012

    def __init__(
        self,
        cases: CaseSpace,
        observations: gym.spaces.Box,
        action_count: int,
        num_envs: int,
        autoreset_mode: AutoresetMode | str,
        render_mode: str | None,
    ) -> None:
        self.num_envs, self.render_mode = num_envs, render_mode
        self.metadata = {**self.metadata, "autoreset_mode": AutoresetMode(autoreset_mode)}
        self.single_observation_space, self.single_action_space = observations, gym.spaces.Discrete(action_count)
        self.observation_space = batch_space(observations, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._space, self._every_game = cases, np.arange(num_envs)
        self._begun, self._ended = np.zeros((2, num_envs), bool)
        self._observations = np.zeros((num_envs, *observations.shape), np.float32)
        self._masks = np.zeros((num_envs, action_count), np.int8)
        self._chains: Array | None = None
        self._own_cases = np.empty(0)

    @abstractmethod
    def view(self, index: int) -> Any:
        """One game, as an unbatched bot receives it. It has `render(mode)`."""

    @abstractmethod
    def _checked(self, cases: Any) -> Array:
        """Cases from outside, as kernels may trust them."""

    @abstractmethod
    def _start(self, which: Array, cases: Array) -> None: ...

    @abstractmethod
    def _play(self, actions: Array) -> Outcome:
        """Games that have ended may get an action too."""

    @abstractmethod
    def _observe(self, which: Array) -> None:
        """Fill in those games' observations and masks."""

    def rival_record(self) -> dict[str, Array] | None:
        """What other agents have done in the open episodes, in a game that has them."""
        return None

    def following(self, record: Any) -> AbstractContextManager[None]:
        """Within this, other agents repeat what `rival_record` gave."""
        return nullcontext()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._chains, self._own_cases = None, self._own_cases[:0]
        options = options or {}
        which = np.flatnonzero(options["reset_mask"]) if "reset_mask" in options else self._every_game
        cases = self._checked(options["cases"]) if "cases" in options else None
        if cases is not None and len(cases) != len(which):
            raise HardmodeError(f"reset got {len(cases)} cases for {len(which)} games. Give one for each.")
        self._begin(which, cases)
        return self._observations.copy(), self._info()

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        actions, count = np.ascontiguousarray(actions, np.int64), self._masks.shape[1]
        if actions.shape != (self.num_envs,) or actions.view(np.uint64).max() >= count:
            raise HardmodeError(f"This game takes {self.num_envs} actions from 0 to {count - 1}, not {actions}.")
        if not self._begun.all():
            raise gym.error.ResetNeeded("Call reset before step.")
        outcome = rewards, terminated, truncated, successes = self._play(actions)
        self._observe(self._every_game)

        mode, final = self.metadata["autoreset_mode"], {}
        if mode == AutoresetMode.NEXT_STEP and self._ended.any():
            for column in outcome:
                column[self._ended] = 0
            self._begin(np.flatnonzero(self._ended))
        self._ended = terminated | truncated
        if mode == AutoresetMode.SAME_STEP and self._ended.any():
            final = _with_presence(self._ended, final_obs=self._observations.copy(), final_info=self._info(successes))
            self._begin(np.flatnonzero(self._ended))
        return self._observations.copy(), rewards, terminated, truncated, self._info(successes) | final

    def render(self) -> tuple[Any, ...] | None:
        return None if self.render_mode is None else tuple(game.render(self.render_mode) for game in self.envs)

    @cached_property
    def envs(self) -> list[Any]:
        return [self.view(index) for index in range(self.num_envs)]

    def _info(self, successes: Array | None = None) -> dict[str, Any]:
        outcome = {} if successes is None else {"is_success": successes}
        return _with_presence(np.ones(self.num_envs, bool), action_mask=self._masks.copy(), **outcome)

    def _begin(self, which: Array, cases: Array | None = None) -> None:
        self._start(which, self._draw_cases(len(which)) if cases is None else cases)
        self._observe(which)
        self._begun[which], self._ended[which] = True, False

    def _draw_cases(self, count: int) -> Array:
        if self._chains is None:
            self._chains = self._space.start(self.np_random)
        if len(self._own_cases) <= count:
            self._own_cases = self._space.uniform(self._chains, count + _OWN_CASES_AT_A_TIME, self.np_random)
        cases, self._own_cases = self._own_cases[:count], self._own_cases[count:]
        return cases


def _with_presence(present: Array, **entries: Any) -> dict[str, Any]:
    """Gymnasium pairs each info entry with a mask of the games that have it."""
    return entries | {f"_{key}": present.copy() for key in entries}


class SingleGame(gym.Env[Array, int]):
    """One game of a batch class. `reset(options={"case": ...})` plays a given case."""

    metadata = CaseGames.metadata
    batch_class: ClassVar[Any]

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        self._batch = self.batch_class(1, AutoresetMode.DISABLED, render_mode, **settings)
        self.games, self.render_mode = self._batch.games, render_mode
        self.observation_space = self._batch.single_observation_space
        self.action_space = self._batch.single_action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        cases = {"cases": [options["case"]]} if options and "case" in options else None
        observations, info = self._batch.reset(seed=seed, options=cases)
        return observations[0], {"action_mask": info["action_mask"][0]}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self._batch.step(np.reshape(action, -1))
        outcome = {"action_mask": info["action_mask"][0], "is_success": info["is_success"][0].item()}
        return observations[0], float(rewards[0]), bool(terminated[0]), bool(truncated[0]), outcome

    def render(self) -> Any:
        frames = self._batch.render()
        return frames and frames[0]
