"""Dungeon as Gymnasium environments, and its bot."""

from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from pydantic import Field, model_validator

from ...runtime.arrays import Array
from ...samplers import pictures
from ...samplers.board import PADDING, new_board
from ...samplers.levels import GOAL, LevelSpace, as_levels
from ..config import Whole
from ..config_loading import GameRules
from ..teacher import batched
from . import dungeon_kernels as kernels
from .case_games import CaseGames, Outcome, SingleGame

_FRAME_PIXELS = 512


class DungeonRules(GameRules):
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

    @property
    def groups(self) -> dict[str, tuple[int, int]]:
        area = self.view**2
        return {"floor": (0, area), "marks": (area, 2 * area), "compass": (2 * area, 2 * area + kernels.COMPASS_SIZE)}

    @property
    def levels(self) -> LevelSpace:
        return LevelSpace(self.min_size, self.max_size)


class DungeonVectorEnv(CaseGames):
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
        self.rules = rules = DungeonRules.read(settings)
        observations = gym.spaces.Box(-1, 1, (2 * rules.view**2 + kernels.COMPASS_SIZE,), np.float32)
        super().__init__(rules.levels, observations, kernels.ACTIONS, num_envs, autoreset_mode, render_mode)
        self.games = kernels.new_dungeons(num_envs, rules.max_size, rules.view)
        self._board, self._steps_to_goal = new_board(rules.max_size), np.zeros(rules.max_size, np.int64)

    def view(self, index: int) -> DungeonView:
        return DungeonView(self.games, index)

    def _checked(self, cases: Any) -> Array:
        return as_levels(cases, self.rules.max_size)

    def _start(self, which: Array, cases: Array) -> None:
        kernels.begin(self.games, which, cases, self._board, self._steps_to_goal)

    def _play(self, actions: Array) -> Outcome:
        reached, out_of_time = np.empty((2, self.num_envs), bool)
        kernels.move(self.games, actions, reached, out_of_time)
        return Outcome(reached.astype(np.float32), reached, out_of_time, reached.copy())

    def _observe(self, which: Array) -> None:
        kernels.observe(self.games, which, self._observations, self._masks)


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


class DungeonEnv(SingleGame):
    """One game of `DungeonVectorEnv`. `reset(options={"case": cells})` plays a given level."""

    batch_class = DungeonVectorEnv


@batched
def shortest_path_bot(observations: Array, env: Any) -> Array:
    """Follow a shortest path. The bot sees the whole level, so it never fails."""
    games = env.unwrapped.games
    actions = np.zeros(len(games.levels), np.int64)
    kernels.shortest_path_actions(games, actions)
    return actions.reshape(np.shape(observations)[:-1])
