"""Levels as cases: a polyomino whose first cell is the start and whose second is the goal.

A batch is an int16 array (count, max_size, 2), padded with `PADDING`.
"""

import threading
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError
from .board import PADDING, Board, clear, expand, label_at, load, new_board, new_stamps, position
from .cases import CaseSpace, top_percent
from .compiled import inlined, kernel
from .pictures import GOAL_COLOUR, START_COLOUR, contact_sheet
from .sweeps import advance, scramble, start_chains

START, GOAL = 0, 1  # rows of a level
MEASURES = ("size", "path", "distance", "detour")
_MOVES_PER_PROPOSAL = 6


def _board_for(max_size: int) -> Board:
    return _thread_board(max_size, threading.get_ident())


@lru_cache(maxsize=16)
def _thread_board(max_size: int, _thread: int) -> Board:
    """Kernels release the GIL, so threads must not share scratch space."""
    return new_board(max_size)


@inlined
def flood_from_goal(board: Board, steps_to_goal: Array) -> int:
    """Fill in each row's shortest path to the goal, for the level on the board. Return the cells reached."""
    stamp = new_stamps(board)
    board.queues[0, 0], board.seen[GOAL + 1] = GOAL + 1, stamp
    head, tail, layer_end, steps = 0, 1, 1, 0
    while head < tail:
        steps_to_goal[board.queues[0, head] - 1] = steps
        tail, _ = expand(board, 0, head, tail, stamp)
        head += 1
        if head == layer_end:
            layer_end, steps = tail, steps + 1
    return tail


@kernel
def _are_playable(board: Board, levels: Array, steps_to_goal: Array) -> bool:
    for level in levels:
        size = load(board, level)
        sound = size > GOAL
        for cell in range(1, size + 1):
            x, y = position(board, cell)
            sound &= (min(x, y) >= 0) & (max(x, y) < len(level)) & (label_at(board, x, y) == cell)
        playable = sound and flood_from_goal(board, steps_to_goal) == size
        clear(board, size)
        if not playable:
            return False
    return True


def as_levels(cells: ArrayLike, max_size: int) -> Array:
    """Check and pad levels from outside: kernels trust their input."""
    given = np.asarray(cells)
    if given.ndim == 3 and given.shape[1] <= max_size and given.shape[2] == 2:
        levels = np.full((len(given), max_size, 2), PADDING, np.int16)
        levels[:, : given.shape[1]] = given
        unchanged = given.dtype == levels.dtype or np.array_equal(levels[:, : given.shape[1]], given)
        if unchanged and _are_playable(_board_for(max_size), levels, np.empty(max_size, np.int64)):
            return levels
    raise HardmodeError(
        f"A level must be 2 to {max_size} distinct, connected (x, y) cells with whole coordinates from 0 to "
        f"{max_size - 1}: the start, the goal, then the rest."
    )


@kernel
def _measure(board: Board, levels: Array, steps_to_goal: Array, measures: Array) -> None:
    for index, level in enumerate(levels):
        size = load(board, level)
        flood_from_goal(board, steps_to_goal)
        start_x, start_y = position(board, START + 1)
        goal_x, goal_y = position(board, GOAL + 1)
        path, distance = steps_to_goal[START], abs(goal_x - start_x) + abs(goal_y - start_y)
        measures[index, 0], measures[index, 1] = size, path
        measures[index, 2], measures[index, 3] = distance, path - distance
        clear(board, size)


@kernel
def _turn(levels: Array, extents: Array, coins: Array) -> None:
    for index, level in enumerate(levels):
        mirror_x, mirror_y, transpose, swap_ends = coins[index]
        width, height = extents[index]
        for cell in level:
            if cell[0] != PADDING:
                x, y = width - cell[0] if mirror_x else cell[0], height - cell[1] if mirror_y else cell[1]
                cell[0], cell[1] = (y, x) if transpose else (x, y)
        for axis in range(2 * swap_ends):
            level[START, axis], level[GOAL, axis] = level[GOAL, axis], level[START, axis]


def measure_levels(levels: Array) -> Array:
    """Return `MEASURES` per level: cells, shortest path, Manhattan distance, and path minus distance."""
    measures = np.empty((len(levels), len(MEASURES)), np.int64)
    _measure(_board_for(levels.shape[1]), levels, np.empty(levels.shape[1], np.int64), measures)
    return measures


@dataclass(frozen=True)
class LevelSpace(CaseSpace):
    """The `CaseSpace` of levels: a uniform size, a uniform polyomino of that size, a uniform pair of its cells."""

    min_size: int
    max_size: int
    steps_between_draws = 16

    def start(self, rng: np.random.Generator) -> Array:
        return start_chains(_board_for(self.max_size), np.arange(self.min_size, self.max_size + 1), rng)

    def uniform(self, chains: Array, count: int, rng: np.random.Generator, sweeps: int = 1) -> Array:
        # One sweep leaves shapes of one size related, but start and goal are drawn afresh.
        return advance(_board_for(self.max_size), chains, rng.integers(len(chains), size=count), sweeps, rng)

    def propose(self, cases: Array, rng: np.random.Generator) -> Array:
        return scramble(_board_for(self.max_size), cases, _MOVES_PER_PROPOSAL, rng)

    def twins(self, cases: Array, rng: np.random.Generator) -> Array:
        """Turn or mirror each level, and swap start and goal in half of them."""
        twins = cases.copy()
        _turn(twins, cases.max(axis=1), rng.integers(2, size=(len(cases), 4)))
        return twins

    def features(self, cases: Array) -> Array:
        return np.log1p(measure_levels(cases))

    def picture(self, cases: Array) -> Array:
        return contact_sheet(cases, {START: START_COLOUR, GOAL: GOAL_COLOUR})

    def test_set(self, count: int, rng: np.random.Generator) -> Array:
        """Uniform levels that are as good as independent."""
        return self.uniform(self.start(rng), count, rng, sweeps=5)

    def hard_set(self, count: int, rng: np.random.Generator) -> Array:
        """The longest detours."""
        return top_percent(self, lambda levels: measure_levels(levels)[:, MEASURES.index("detour")], count, rng)

    def checked(self, cases: ArrayLike) -> Array:
        return as_levels(cases, self.max_size)

    def present(self, case: Array) -> Array:
        return np.array(case[case[:, 0] != PADDING], int)
