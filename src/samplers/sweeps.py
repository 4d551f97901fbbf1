"""The moves put together: sweeps for uniform chains, and a reversible proposal for tilted ones.

Shapes are integer arrays (count, cells, 2) of x and y, padded with `PADDING` where sizes differ. The chains
are uniform over *labelled* shapes, so a shape's first two rows are a uniform pair of its cells: its marks.
"""

import numpy as np

from ..runtime.arrays import Array
from .board import PADDING, Board, clear, contacts, load, position, put, store
from .branch_move import branch_move
from .cell_moves import global_move, local_move
from .compiled import Stream, below, inlined, kernel, new_stream


@inlined
def _move_mark(board: Board, size: int, mark: int, stream: Stream) -> None:
    other = below(stream, size) + 1
    x, y = position(board, mark)
    other_x, other_y = position(board, other)
    put(board, mark, other_x, other_y)
    put(board, other, x, y)


@inlined
def _sweep(board: Board, size: int, stream: Stream) -> None:
    """Local moves renew the outline and cuts the overall form; these counts renew both at one pace."""
    for _ in range(3 * size // 4):
        local_move(board, size, stream)
    for _ in range(max(1, size // 100)):
        global_move(board, size, stream)
    for _ in range(int(1.5 * size**0.5)):
        branch_move(board, size, stream)
    for mark in range(1, 3):
        _move_mark(board, size, mark, stream)


@kernel
def _run(board: Board, chains: Array, picks: Array, sweeps: int, stream: Stream, draws: Array) -> None:
    size = 0
    for draw, chain in enumerate(picks):
        if size == 0:
            size = load(board, chains[chain])
        for _ in range(sweeps if size > 1 else 0):
            _sweep(board, size, stream)
        store(board, size, draws[draw])
        if draw + 1 == len(picks) or picks[draw + 1] != chain:
            store(board, size, chains[chain])
            clear(board, size)
            size = 0


def advance(board: Board, chains: Array, picks: Array, sweeps: int, rng: np.random.Generator) -> Array:
    """For each entry of `picks`, sweep that chain in place and return the shape that it reaches."""
    draws = np.full((len(picks), *chains.shape[1:]), PADDING, chains.dtype)
    _run(board, chains, picks, sweeps, new_stream(rng), draws)
    return draws


def start_chains(board: Board, sizes: Array, rng: np.random.Generator) -> Array:
    """Return one chain per entry of `sizes`, each begun as a line and burnt in."""
    row = np.arange(sizes.max())
    lines = np.zeros((len(sizes), len(row), 2), np.int16)
    lines[..., 0] = row
    lines[row >= sizes[:, None]] = PADDING
    sweeps = 80 + len(row) // 200  # a line is forgotten after about 40 sweeps at 1,000 cells, 70 at 10,000
    return advance(board, lines, np.arange(len(sizes)), sweeps, rng)


@kernel
def _scramble(board: Board, shapes: Array, most_moves: int, stream: Stream) -> None:
    for shape in shapes:
        size = load(board, shape)
        for _ in range(below(stream, most_moves) + 1 if size > 1 else 0):
            kind = below(stream, 16)
            if kind < 6:
                local_move(board, size, stream)
            elif kind < 13:
                branch_move(board, size, stream)
            elif kind < 14:
                global_move(board, size, stream)
            else:
                _move_mark(board, size, kind - 13, stream)
        store(board, size, shape)
        clear(board, size)


def scramble(board: Board, shapes: Array, most_moves: int, rng: np.random.Generator) -> Array:
    """Return each shape after 1 to `most_moves` moves of random kinds.

    This is a symmetric proposal, which a sweep is not: its fixed order of moves cannot be reversed.
    """
    proposals = shapes.copy()
    _scramble(board, proposals, most_moves, new_stream(rng))
    return proposals


@kernel
def _measure(board: Board, shapes: Array, statistics: Array) -> None:
    for index, shape in enumerate(shapes):
        size = load(board, shape)
        sum_x = sum_y = squares = shared_edges = 0
        for cell in range(1, size + 1):
            x, y = position(board, cell)
            sum_x, sum_y, squares = sum_x + x, sum_y + y, squares + x * x + y * y
            shared_edges += contacts(board, x, y, 1)
        statistics[index, 0] = (size * squares - sum_x**2 - sum_y**2) / size**2
        statistics[index, 1] = 4 * size - shared_edges
        clear(board, size)


STATISTICS = ("squared_radius", "perimeter")


def measure(board: Board, shapes: Array) -> Array:
    """Return `STATISTICS` per shape: the squared radius of gyration, and the edge perimeter with holes."""
    statistics = np.empty((len(shapes), len(STATISTICS)))
    _measure(board, shapes, statistics)
    return statistics
