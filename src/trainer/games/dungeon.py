"""Dungeon as Gymnasium environments, and its bot."""

from functools import cached_property
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from pydantic import Field, model_validator

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError
from ...samplers import pictures
from ...samplers.board import PADDING, new_board
from ...samplers.levels import GOAL, LevelSpace, as_levels
from ..config import Settings, Whole
from ..config_loading import validate
from ..teacher import batched
from . import dungeon_kernels as kernels

_OWN_LEVELS_AT_A_TIME = 512
_FRAME_PIXELS = 512
_METADATA = {"render_modes": ["rgb_array", "ansi"], "render_fps": 8}


class DungeonRules(Settings):
    min_size: Whole = Field(default=30, ge=2, le=500)
    max_size: Whole = Field(default=120, ge=2, le=500)
    view: Whole = Field(default=9, ge=3, le=31)

    @model_validator(mode="after")
    def _is_playable(self) -> Self:
        if self.min_size > self.max_size:
            raise ValueError(f"game.settings.min_size ({self.min_size}) must not exceed max_size ({self.max_size})")
        if self.view % 2 == 0:
            raise ValueError(f"game.settings.view must be odd, so that the agent is at its centre, not {self.view}")
        return self

    @classmethod
    def read(cls, settings: dict[str, Any]) -> Self:
        return validate(cls, settings, "game.settings.")

    @property
    def levels(self) -> LevelSpace:
        return LevelSpace(self.min_size, self.max_size)


class DungeonVectorEnv(VectorEnv[Array, Array, Array]):
    """Walk from the start to the goal of a polyomino, many games at once. Registered as `hardmode/Dungeon-v0`.

    Actions: 0 east, 1 south, 2 west, 3 north. Walking into a wall wastes the step; `info["action_mask"]` is 0 there.

    Observation, 2 × view² + 6 floats in [-1, 1]: the floor around the agent, row by row; the same square with 1 on
    visited cells and -1 on the goal; and the offset d to the goal, as x and y of sign(d), d / |d|₁ and
    d / (|d| + view).

    Reward and ending: 1 and `terminated` at the goal, with `info["is_success"]`; `truncated` after
    ⌊1.25 × shortest path⌋ + 6 steps.

    Levels are uniform, unless `reset` is given `options["cases"]`: one level for each game that it restarts.
    `options["reset_mask"]` chooses those games.
    """

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        self.rules = DungeonRules.read(settings)
        self.num_envs, self.render_mode = num_envs, render_mode
        self.metadata = {**_METADATA, "autoreset_mode": AutoresetMode(autoreset_mode)}
        self._observation_size = 2 * self.rules.view**2 + kernels.COMPASS_SIZE
        self.single_observation_space = gym.spaces.Box(-1, 1, (self._observation_size,), np.float32)
        self.single_action_space = gym.spaces.Discrete(kernels.ACTIONS)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.games = kernels.new_dungeons(num_envs, self.rules.max_size, self.rules.view)
        self._board, self._steps_to_goal = (
            new_board(self.rules.max_size),
            np.zeros(self.rules.max_size, np.int64),
        )
        self._every_game = np.arange(num_envs)
        self._begun, self._ended = np.zeros((2, num_envs), bool)
        self._observations = np.zeros((num_envs, self._observation_size), np.float32)
        self._masks = np.zeros((num_envs, kernels.ACTIONS), np.int8)
        self._chains: Array | None = None
        self._own_levels = self.games.levels[:0]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._chains, self._own_levels = None, self._own_levels[:0]
        options = options or {}
        which = np.flatnonzero(options["reset_mask"]) if "reset_mask" in options else self._every_game
        levels = as_levels(options["cases"], self.rules.max_size) if "cases" in options else None
        if levels is not None and len(levels) != len(which):
            raise HardmodeError(f"reset got {len(levels)} cases for {len(which)} games. Give one for each.")
        self._begin(which, levels)
        return self._observations.copy(), self._info()

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        actions = np.ascontiguousarray(actions, np.int64)
        if actions.shape != (self.num_envs,) or (actions >> 2).any():
            raise HardmodeError(f"dungeon takes {self.num_envs} actions from 0 to 3, not {actions}.")
        if not self._begun.all():
            raise gym.error.ResetNeeded("Call reset before step.")
        reached, out_of_time = np.empty((2, self.num_envs), bool)
        kernels.move(self.games, actions, reached, out_of_time)
        kernels.observe(self.games, self._every_game, self._observations, self._masks)

        mode, final = self.metadata["autoreset_mode"], {}
        if mode == AutoresetMode.NEXT_STEP and self._ended.any():
            reached[self._ended] = out_of_time[self._ended] = False
            self._begin(np.flatnonzero(self._ended))
        self._ended = reached | out_of_time
        if mode == AutoresetMode.SAME_STEP and self._ended.any():
            final = _with_presence(self._ended, final_obs=self._observations.copy(), final_info=self._info(reached))
            self._begin(np.flatnonzero(self._ended))
        return (
            self._observations.copy(),
            reached.astype(np.float32),
            reached,
            out_of_time,
            self._info(reached) | final,
        )

    def render(self) -> tuple[Any, ...] | None:
        return None if self.render_mode is None else tuple(game.render(self.render_mode) for game in self.envs)

    @cached_property
    def envs(self) -> list["DungeonView"]:
        return [DungeonView(self.games, index) for index in range(self.num_envs)]

    def _info(self, reached: Array | None = None) -> dict[str, Any]:
        outcome = {} if reached is None else {"is_success": reached.copy()}
        return _with_presence(np.ones(self.num_envs, bool), action_mask=self._masks.copy(), **outcome)

    def _begin(self, which: Array, levels: Array | None = None) -> None:
        levels = self._draw_levels(len(which)) if levels is None else levels
        kernels.begin(self.games, which, levels, self._board, self._steps_to_goal)
        kernels.observe(self.games, which, self._observations, self._masks)
        self._begun[which], self._ended[which] = True, False

    def _draw_levels(self, count: int) -> Array:
        if self._chains is None:
            self._chains = self.rules.levels.start(self.np_random)
        if len(self._own_levels) < count:
            self._own_levels = self.rules.levels.uniform(self._chains, count + _OWN_LEVELS_AT_A_TIME, self.np_random)
        levels, self._own_levels = self._own_levels[:count], self._own_levels[count:]
        return levels


def _with_presence(present: Array, **entries: Any) -> dict[str, Any]:
    """Gymnasium pairs each info entry with a mask of the games that have it."""
    return entries | {f"_{key}": present.copy() for key in entries}


class DungeonView:
    """One game of a batch, as an unbatched bot receives it."""

    def __init__(self, games: kernels.Dungeons, index: int) -> None:
        self._games, self._index = games, index

    @property
    def cells(self) -> Array:
        """The level's (x, y) pairs: the start, the goal, then the rest."""
        level = self._games.levels[self._index]
        return np.array(level[level[:, 0] != PADDING])

    @property
    def position(self) -> Array:
        return np.array(self._games.positions[self._index])

    @property
    def steps_left(self) -> int:
        return int(self._games.steps_left[self._index])

    def render(self, mode: str) -> Any:
        cells, margin = self.cells, self._games.margin
        side = cells.max() + 3
        tiles = self._games.tiles[self._index, margin - 1 :, margin - 1 :][:side, :side].copy()
        goal_tile, agent_tile = 3, 4
        tiles[*(cells[GOAL] + 1)[::-1]] = goal_tile
        tiles[*(self.position + 1)[::-1]] = agent_tile
        if mode == "ansi":
            return "".join("".join(row) + "\n" for row in np.array(list("#.,G@"))[tiles])
        colours = [
            pictures.BACKGROUND,
            pictures.FLOOR,
            pictures.VISITED,
            pictures.GOAL_COLOUR,
            pictures.START_COLOUR,
        ]
        pixels = np.arange(_FRAME_PIXELS) * side // _FRAME_PIXELS  # every frame has one size, as videos need
        return np.array(colours, np.uint8)[tiles[np.ix_(pixels, pixels)]]


class DungeonEnv(gym.Env[Array, int]):
    """One game of `DungeonVectorEnv`. `reset(options={"case": cells})` plays a given level."""

    metadata = _METADATA

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        self._batch = DungeonVectorEnv(1, AutoresetMode.DISABLED, render_mode, **settings)
        self.games, self.render_mode = self._batch.games, render_mode
        self.observation_space = self._batch.single_observation_space
        self.action_space = self._batch.single_action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        cases = {"cases": [options["case"]]} if options and "case" in options else None
        observations, info = self._batch.reset(seed=seed, options=cases)
        return observations[0], {"action_mask": info["action_mask"][0]}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        observations, rewards, reached, out_of_time, info = self._batch.step(np.reshape(action, -1))
        outcome = {"action_mask": info["action_mask"][0], "is_success": bool(reached[0])}
        return observations[0], float(rewards[0]), bool(reached[0]), bool(out_of_time[0]), outcome

    def render(self) -> Any:
        frames = self._batch.render()
        return frames and frames[0]


@batched
def shortest_path_bot(observations: Array, env: Any) -> Array:
    """Follow a shortest path. The bot sees the whole level, so it never fails."""
    games = env.unwrapped.games
    actions = np.zeros(len(games.levels), np.int64)
    kernels.shortest_path_actions(games, actions)
    return actions.reshape(np.shape(observations)[:-1])
