"""Moves of one cell.

Each lifts a uniform cell and drops it on a uniform site of a set that depends on the remainder alone and
holds the vacated site. So each is symmetric, and keeps the uniform law with no acceptance ratio.
"""

import numpy as np

from .board import STEP_X, STEP_Y, Board, label_at, position, put, ring, smaller_side, write
from .compiled import Stream, below, inlined


def _is_one_group(bits: int) -> bool:
    """Whether a ring's edge neighbours form exactly one group, joined through occupied corners."""
    edges = [bits >> direction & 1 for direction in range(4)]
    joins = sum(edges[d] & edges[(d + 1) % 4] & bits >> (4 + d) for d in range(4))
    return sum(edges) - joins == 1 or joins == 4


_ONE_GROUP = np.array([_is_one_group(bits) for bits in range(256)])


@inlined
def _drop(board: Board, size: int, cell: int, local: bool, stream: Stream) -> None:
    """Put a lifted cell on a uniform perimeter site of the remainder; if `local`, one that passes the 3×3 test."""
    while True:
        pick = below(stream, 4 * size)
        host, direction = (pick >> 2) + 1, pick & 3
        x, y = position(board, host)
        x, y = x - STEP_X[direction], y - STEP_Y[direction]
        bits = ring(board, x, y)
        # Only a site's first neighbour may offer it, so that sites with several are no likelier.
        offered = (host != cell) & (bits & ((1 << direction) - 1) == 0)
        if offered & (label_at(board, x, y) == 0) & (_ONE_GROUP[np.uint8(bits)] | (not local)):
            put(board, cell, x, y)
            return


@inlined
def local_move(board: Board, size: int, stream: Stream) -> None:
    """Move a cell if its 3×3 surroundings show that the rest stays connected."""
    cell = below(stream, size) + 1
    x, y = position(board, cell)
    if _ONE_GROUP[np.uint8(ring(board, x, y))]:
        write(board, cell, 0)
        _drop(board, size, cell, True, stream)


@inlined
def global_move(board: Board, size: int, stream: Stream) -> None:
    """Move a cell if a search shows that the rest stays connected. Only this opens and closes wide loops."""
    cell = below(stream, size) + 1
    x, y = position(board, cell)
    write(board, cell, 0)
    previous = 0
    for direction in range(4):
        neighbour = label_at(board, x + STEP_X[direction], y + STEP_Y[direction])
        if neighbour == 0:
            continue
        if previous != 0 and smaller_side(board, previous, neighbour)[1] != 0:
            write(board, cell, cell)
            return
        previous = neighbour
    _drop(board, size, cell, False, stream)
