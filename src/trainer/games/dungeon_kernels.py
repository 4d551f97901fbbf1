"""The rules of dungeon, compiled, for many games at once."""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Array
from ...samplers.board import PADDING, STEP_X, STEP_Y, Board, clear, load
from ...samplers.compiled import inlined, kernel
from ...samplers.levels import GOAL, START, flood_from_goal

WALL, FLOOR, VISITED = 0, 1, 2
COMPASS_SIZE = 6
ACTIONS = 4


class Dungeons(NamedTuple):
    """Every array's first axis is the game. Grids are indexed [y + margin, x + margin]."""

    margin: int  # half the view, so that the view never leaves the grid
    levels: Array
    positions: Array
    steps_left: Array
    tiles: Array
    steps_to_goal: Array


def new_dungeons(count: int, max_size: int, view: int) -> Dungeons:
    side = max_size + view
    return Dungeons(
        margin=view // 2,
        levels=np.full((count, max_size, 2), PADDING, np.int16),
        positions=np.zeros((count, 2), np.int64),
        steps_left=np.zeros(count, np.int64),
        tiles=np.zeros((count, side, side), np.uint8),
        steps_to_goal=np.zeros((count, side, side), np.int16),
    )


@inlined
def _agent(games: Dungeons, game: int) -> tuple[int, int]:
    return games.positions[game, 0] + games.margin, games.positions[game, 1] + games.margin


@inlined
def _paint(games: Dungeons, game: int, tile: int, steps_to_goal: Array) -> None:
    for row, cell in enumerate(games.levels[game]):
        if cell[0] == PADDING:
            break
        x, y = cell[0] + games.margin, cell[1] + games.margin
        games.tiles[game, y, x], games.steps_to_goal[game, y, x] = tile, steps_to_goal[row]


@kernel
def begin(games: Dungeons, which: Array, levels: Array, board: Board, steps_to_goal: Array) -> None:
    """Start game `which[i]` on `levels[i]`."""
    for index, game in enumerate(which):
        level = levels[index]
        size = load(board, level)
        flood_from_goal(board, steps_to_goal)
        clear(board, size)
        _paint(games, game, WALL, steps_to_goal)
        for row in range(len(level)):
            games.levels[game, row, 0], games.levels[game, row, 1] = level[row, 0], level[row, 1]
        _paint(games, game, FLOOR, steps_to_goal)
        games.positions[game, 0], games.positions[game, 1] = level[START, 0], level[START, 1]
        x, y = _agent(games, game)
        games.tiles[game, y, x] = VISITED
        games.steps_left[game] = 5 * steps_to_goal[START] // 4 + 6


@kernel
def move(games: Dungeons, actions: Array, reached: Array, out_of_time: Array) -> None:
    for game, action in enumerate(actions):
        x, y = _agent(games, game)
        if games.tiles[game, y + STEP_Y[action], x + STEP_X[action]] != WALL:
            games.positions[game, 0] += STEP_X[action]
            games.positions[game, 1] += STEP_Y[action]
            x, y = _agent(games, game)
            games.tiles[game, y, x] = VISITED
        games.steps_left[game] -= 1
        reached[game] = games.steps_to_goal[game, y, x] == 0
        out_of_time[game] = games.steps_left[game] <= 0 and not reached[game]


@kernel
def observe(games: Dungeons, which: Array, observations: Array, masks: Array) -> None:
    """Write the rows `which` of the observations and the action masks."""
    view = 2 * games.margin + 1
    area = view * view
    for game in which:
        x, y = _agent(games, game)
        seen = observations[game]
        for row in range(view):
            tiles = games.tiles[game, y - games.margin + row, x - games.margin :]
            floor, marks = seen[row * view :], seen[area + row * view :]
            for column in range(view):
                floor[column], marks[column] = tiles[column] != WALL, tiles[column] == VISITED
        to_x = games.levels[game, GOAL, 0] - games.positions[game, 0]
        to_y = games.levels[game, GOAL, 1] - games.positions[game, 1]
        if max(abs(to_x), abs(to_y)) <= games.margin:
            seen[area + (to_y + games.margin) * view + to_x + games.margin] = -1
        for axis, offset in enumerate((to_x, to_y)):
            seen[2 * area + axis] = np.sign(offset)
            seen[2 * area + 2 + axis] = offset / max(1, abs(to_x) + abs(to_y))
            seen[2 * area + 4 + axis] = offset / (abs(offset) + view)
        for action in range(ACTIONS):
            masks[game, action] = games.tiles[game, y + STEP_Y[action], x + STEP_X[action]] != WALL


@kernel
def shortest_path_actions(games: Dungeons, actions: Array) -> None:
    for game in range(len(actions)):
        x, y = _agent(games, game)
        for action in range(ACTIONS):
            next_x, next_y = x + STEP_X[action], y + STEP_Y[action]
            closer = games.steps_to_goal[game, next_y, next_x] < games.steps_to_goal[game, y, x]
            if closer and games.tiles[game, next_y, next_x] != WALL:
                actions[game] = action
