"""A batch of games as the network sees them. Runners and scoring both play through it."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode

from ...runtime.arrays import Array
from ..actions import DiscreteActions, actions_for
from ..config import TrainConfig
from ..observations import ObservationLayout
from .catalog import Game


class Step(NamedTuple):
    rewards: Array
    terminated: Array
    ended: Array  # terminated or truncated
    successes: Array  # 1 or 0, or NaN where the game does not say


class GameBatch(ABC):
    """Ended games wait for `restart`, so their last observation can be read and their next case chosen."""

    def __init__(self, config: TrainConfig, count: int, game: Game, rendered: bool) -> None:
        self.name, self.count, self.game, self._config = config.game.id, count, game, config
        self.env: Any = game.make(count, AutoresetMode.DISABLED, "rgb_array" if rendered else None)
        owner = f"The game '{self.name}'"
        self.actions = actions_for(self.env.single_action_space, owner)
        self.layout = ObservationLayout.of(self.env.single_observation_space, config.observations, owner)
        self.observations = np.zeros((count, self.layout.size), np.float32)
        self.masks: Array | None = None  # None until the game gives one
        self.returns = np.zeros(count)
        self.lengths = np.zeros(count, np.int64)
        self.idle = np.zeros(count, bool)  # games whose episodes nobody wants, and which a step may skip
        self._obeys_masks = config.ppo.action_masks and isinstance(self.actions, DiscreteActions)

    @property
    def solved_return(self) -> float | None:
        """The `reward_threshold` that the game was registered with."""
        return None

    @property
    def time_limit(self) -> int | None:
        """The `max_episode_steps` that the game was made with."""
        return None

    @property
    def opponents(self) -> Array:
        """Who each game is played against, where that can vary; 0 is the game's own bot."""
        return getattr(self.env, "opponents", np.zeros(self.count, int))

    @abstractmethod
    def each_observation(self) -> Iterable[Any]:
        """As the game gave them."""

    @abstractmethod
    def batched_observations(self) -> Any: ...

    @abstractmethod
    def frame(self, index: int) -> Array | str:
        """An RGB picture, or text, of one game of a batch that was opened as `rendered`."""

    @abstractmethod
    def _restart(self, which: Array, cases: Array | None, seeds: Array | None) -> None: ...

    @abstractmethod
    def _step(self, actions: Array) -> Step: ...

    def open_episodes(self) -> dict[str, Any] | None:
        """What `replay` needs to bring other games to the state of these, if it can."""
        return None

    def replay(self, episodes: dict[str, Any]) -> None:
        raise NotImplementedError

    def change_luck(self, which: Array, seeds: Array) -> None:  # noqa: B027
        """Reseed what the games draw from here on, unless their dice are part of the case."""

    def restart(self, which: Array, cases: Array | None = None, seeds: Array | None = None) -> None:
        """Restart the games where `which` is true, each on a case, a seed, both, or as the game pleases."""
        self._restart(which, cases, seeds)
        self.returns[which], self.lengths[which] = 0, 0

    def step(self, actions: Array) -> Step:
        step = self._step(self.actions.to_game(actions))
        self.returns += step.rewards
        self.lengths += 1
        if (floor := self._config.game.success_above) is not None:
            return step._replace(successes=(self.returns > floor).astype(float))
        return step

    def close(self) -> None:
        self.env.close()


Player = Callable[[GameBatch], Array]  # gives each game's action, in the network's units


class CompiledBatch(GameBatch):
    """A bundled game, which is a batch already and needs no checks.

    Its state is kept as cases and actions, not as its arrays: kernels trust those, and anyone can write a checkpoint.
    """

    def __init__(self, config: TrainConfig, count: int, game: Game, rendered: bool) -> None:
        super().__init__(config, count, game, rendered)
        self._cases: Array | None = None
        self._history: deque[Array] = deque()  # the actions since the oldest open episode began

    def open_episodes(self) -> dict[str, Any] | None:
        if self._cases is None:
            return None
        played = {"lengths": self.lengths.copy(), "actions": np.array(self._history, np.int16).reshape(-1, self.count)}
        return {"cases": self._cases.copy(), **played, "rivals": self.env.rival_record()}

    def replay(self, episodes: dict[str, Any]) -> None:
        """The episodes end together, so each starts as late as its length asks."""
        cases, actions = episodes["cases"], episodes["actions"]
        starts = len(actions) - episodes["lengths"]
        with self.env.following(episodes["rivals"]):
            self.restart(np.ones(self.count, bool), cases)
            for time, chosen in enumerate(actions, start=1):
                self.step(chosen[:, None].astype(np.int64))
                if (starting := starts == time).any():
                    self.restart(starting, cases[starting])

    def each_observation(self) -> Iterable[Any]:
        return self.observations

    def batched_observations(self) -> Any:
        return self.observations

    def frame(self, index: int) -> Array | str:
        frame: Array | str = self.env.envs[index].render("rgb_array")
        return frame

    def _restart(self, which: Array, cases: Array | None, seeds: Array | None) -> None:
        options = {"reset_mask": which} if cases is None else {"reset_mask": which, "cases": cases}
        self._see(*self.env.reset(options=options))
        if cases is not None:
            if self._cases is None:
                self._cases = np.zeros((self.count, *cases.shape[1:]), cases.dtype)
            self._cases[which] = cases

    def _step(self, actions: Array) -> Step:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        self._see(observations, info)
        self._history.append(actions)
        for _ in range(len(self._history) - 1 - self.lengths.max()):
            self._history.popleft()
        return Step(rewards, terminated, terminated | truncated, info["is_success"].astype(float))

    def _see(self, observations: Array, info: dict[str, Any]) -> None:
        self.observations = observations
        if self._obeys_masks:
            self.masks = info["action_mask"].view(bool)
