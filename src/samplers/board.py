"""One polyomino on a wrapped grid, and the questions that moves ask about it.

Cells carry labels 1..n. A *site* is an index into the grid, which holds the label of the cell there, or 0.
"""

from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array
from .compiled import inlined

MAX_SIZE = 20_000
PADDING = -1  # fills the rows past a shape's last cell, where shapes of several sizes share an array

# Directions 0..3 are east, south, west and north; y grows downwards.
STEP_X = np.array([1, 0, -1, 0])
STEP_Y = np.array([0, 1, 0, -1])


class Board(NamedTuple):
    """Scratch space for shapes up to a given size. Its grid is empty between kernel calls."""

    grid: Array
    stride: int  # sites from one row to the next
    wrap: int  # mask that folds a site into the grid
    x: Array  # by label
    y: Array
    seen: Array  # by label: the stamp of the last search that reached the cell
    stamp: Array  # one entry: the newest stamp
    queues: Array  # two rows of labels, for two searches at once


def new_board(capacity: int) -> Board:
    """Make a board so wide that no shape can meet itself around the wrap."""
    stride = (capacity + 36) | 1  # odd and past a cache line, so that rows do not share cache sets
    sites = 1 << (stride * (capacity + 4)).bit_length()
    seen = np.zeros(capacity + 1, np.int64)
    seen[0] = np.iinfo(np.int64).max  # so searches never enter an empty site
    return Board(
        grid=np.zeros(sites, np.int16),
        stride=stride,
        wrap=sites - 1,
        x=np.zeros(capacity + 1, np.int64),
        y=np.zeros(capacity + 1, np.int64),
        seen=seen,
        stamp=np.zeros(1, np.int64),
        queues=np.zeros((2, capacity + 2), np.uint16),
    )


@inlined
def site_at(board: Board, x: int, y: int) -> np.uint64:
    return np.uint64((x + y * board.stride) & board.wrap)


@inlined
def label_at(board: Board, x: int, y: int) -> int:
    return board.grid[site_at(board, x, y)]  # type: ignore[no-any-return]


@inlined
def position(board: Board, cell: int) -> tuple[int, int]:
    index = np.uint16(cell)  # unsigned, or numba tests every index for being negative
    return board.x[index], board.y[index]


@inlined
def write(board: Board, cell: int, value: int) -> None:
    """Set the grid entry under a cell."""
    x, y = position(board, cell)
    board.grid[site_at(board, x, y)] = value


@inlined
def put(board: Board, cell: int, x: int, y: int) -> None:
    board.x[np.uint16(cell)], board.y[np.uint16(cell)] = x, y
    board.grid[site_at(board, x, y)] = cell


@inlined
def load(board: Board, shape: Array) -> int:
    """Lay a (cells, 2) array on the board and return its size."""
    size = 0
    while size < len(shape) and shape[size, 0] != PADDING:
        put(board, size + 1, shape[size, 0], shape[size, 1])
        size += 1
    return size


@inlined
def store(board: Board, size: int, shape: Array) -> None:
    """Copy the cells out, shifted so that the least x and the least y are 0."""
    left, top = position(board, 1)
    for cell in range(2, size + 1):
        left, top = min(left, board.x[cell]), min(top, board.y[cell])
    for row in range(size):
        shape[row, 0], shape[row, 1] = board.x[row + 1] - left, board.y[row + 1] - top


@inlined
def clear(board: Board, size: int) -> None:
    for cell in range(1, size + 1):
        write(board, cell, 0)


@inlined
def contacts(board: Board, x: int, y: int, sign: int) -> int:
    """Count a site's edge neighbours whose grid entry has the given sign."""
    count = 0
    for direction in range(4):
        count += sign * label_at(board, x + STEP_X[direction], y + STEP_Y[direction]) > 0
    return count


@inlined
def ring(board: Board, x: int, y: int) -> int:
    """A site's eight neighbours as bits: bit d is the edge neighbour in direction d, bit 4 + d the corner after it."""
    bits = 0
    for direction in range(4):
        step_x, step_y = STEP_X[direction], STEP_Y[direction]
        bits |= (label_at(board, x + step_x, y + step_y) != 0) << direction
        bits |= (label_at(board, x + step_x - step_y, y + step_y + step_x) != 0) << (4 + direction)
    return bits


@inlined
def new_stamps(board: Board) -> int:
    """Reserve two stamps, the returned even one and the next, above all that `seen` holds."""
    board.stamp[0] += 2
    return board.stamp[0]  # type: ignore[no-any-return]


@inlined
def expand(board: Board, side: int, head: int, tail: int, stamp: int) -> tuple[int, bool]:
    """Queue the unseen neighbours of one queued cell. Return the new tail, and whether the other side was met.

    Written without branches: on a random shape the processor would guess half of them wrong.
    """
    x, y = position(board, board.queues[side, np.uint16(head)])
    met = False
    for direction in range(4):
        neighbour = np.uint16(label_at(board, x + STEP_X[direction], y + STEP_Y[direction]))
        last_seen = board.seen[neighbour]
        met |= last_seen == stamp + 1 - side
        board.seen[neighbour] = max(last_seen, stamp + side)
        board.queues[side, np.uint16(tail)] = neighbour
        tail += last_seen < stamp
    return tail, met


@inlined
def smaller_side(board: Board, first: int, second: int) -> tuple[int, int]:
    """Search from two cells in turn, not using the edge between them, at a cost set by the smaller side.

    Return (side, size), with that side's cells in `board.queues[side]`, or size 0 if a path joins the two.
    """
    stamp = new_stamps(board)
    board.queues[0, 0], board.queues[1, 0] = first, second
    write(board, first, 0)
    write(board, second, 0)
    head, first_tail, second_tail, side, size = 0, 1, 1, 0, 0
    while True:
        first_tail, first_met = expand(board, 0, head, first_tail, stamp)
        second_tail, second_met = expand(board, 1, head, second_tail, stamp)
        head += 1
        if first_met | second_met:
            break
        if (head == first_tail) | (head == second_tail):
            side, size = int(head != first_tail), head
            break
    write(board, first, first)
    write(board, second, second)
    return side, size
