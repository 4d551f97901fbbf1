"""Peelings: orders in which a polyomino's cells can be removed while the rest stays connected.

A peeling's cost is the largest number of pieces that the removed cells form before the last cell goes.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import csgraph

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError, require_whole

MAX_EXACT_CELLS = 24
MAX_CELLS = 100_000
MAX_FRACTAL = 9

Links = list[list[int]]  # each cell's neighbours


class Peeling(NamedTuple):
    cells: Array  # in the order of their removal
    pieces: list[int]  # that the removed cells form, after each removal but the last
    is_exact: bool  # no peeling costs less

    @property
    def cost(self) -> int:
        return max(self.pieces, default=0)


def fractal(order: int) -> Array:
    """F_k: three F_(k−1) joined at their feet, on a line as long as one is wide. The first cell is the foot."""
    cells = np.array([0, 1, 2, 3, 2 + 1j, 2 - 1j])
    for width in 2 ** np.arange(2, require_whole("The fractal's order", order, 1, MAX_FRACTAL) + 1):
        cells = np.concatenate([np.arange(width + 1), *(width + turn * cells[1:] for turn in (1, 1j, -1j))])
    return np.column_stack([cells.real, cells.imag]).astype(int)


def _matrix(links: Links) -> Any:
    starts = np.cumsum([0, *map(len, links)])
    return sparse.csr_array((np.ones(starts[-1]), [other for own in links for other in own], starts), (len(links),) * 2)


def _links(shape: ArrayLike) -> tuple[Array, Links]:
    try:
        given = np.asarray(shape, float)
    except TypeError, ValueError:
        given = np.empty(0)
    if (
        given.shape[1:] != (2,)
        or not 0 < len(given) <= MAX_CELLS
        or not (abs(given) < 2**31).all()
        or (given % 1).any()
    ):
        raise HardmodeError(f"A polyomino is a list of 1 to {MAX_CELLS:,} cells, each a pair of whole numbers.")
    cells = given.astype(int)
    rows = {(x, y): row for row, (x, y) in enumerate(cells.tolist())}
    links = [
        [rows[at] for at in ((x + 1, y), (x, y + 1), (x - 1, y), (x, y - 1)) if at in rows] for x, y in cells.tolist()
    ]
    if len(rows) < len(cells) or csgraph.connected_components(_matrix(links))[0] > 1:
        raise HardmodeError("A polyomino's cells must be distinct, and joined edge to edge in one piece.")
    return cells, links


def _count_pieces(order: list[int], links: Links) -> list[int]:
    removed, counts = DisjointSet(), []
    for cell in order[:-1]:
        removed.add(cell)
        for other in links[cell]:
            if other in removed:
                removed.merge(cell, other)
        counts.append(removed.n_subsets)
    return counts


def _branch(tree: Links, root: int, beyond: int) -> tuple[list[int], dict[int, list[int]]]:
    """The cells on `root`'s side of its link to `beyond`, parents first, and each one's children."""
    cells, children = [root], {root: [other for other in tree[root] if other != beyond]}
    for cell in cells:
        cells += children[cell]
        children |= {child: [other for other in tree[child] if other != cell] for child in children[cell]}
    return cells, children


def _towards(tree: Links, root: int, beyond: int) -> tuple[int, list[int]]:
    """A bound on the cost of peeling a branch down to its root, and the order. Costly twigs go first."""
    (cells, children), costs = _branch(tree, root, beyond), dict[int, int]()
    for cell in reversed(cells):
        children[cell].sort(key=costs.__getitem__, reverse=True)
        costs[cell] = max((costs[child] + waiting for waiting, child in enumerate(children[cell])), default=1)
    backwards, stack = [], [root]
    while stack:
        backwards.append(stack.pop())
        stack += children[backwards[-1]]
    return costs[root], backwards[::-1]


def _by_halves(tree: Links) -> Iterator[int]:
    """Peel all but the largest branch at the tree's centre, then the centre, then that branch in the same way."""
    start: int | None = 0
    while start is not None:
        (cells, children), sizes = _branch(tree, start, -1), dict[int, int]()
        for cell in reversed(cells):
            sizes[cell] = 1 + sum(sizes[child] for child in children[cell])
        centre = next(cell for cell in reversed(cells) if 2 * sizes[cell] > len(cells))
        branches = {other: _towards(tree, other, centre) for other in tree[centre]}
        start = max(branches, key=lambda other: len(branches[other][1]), default=None)
        for _, order in sorted((branch for other, branch in branches.items() if other != start), reverse=True):
            yield from order
        yield centre
        if start is not None:
            tree[start].remove(centre)


def _constructed(links: Links, last: int | None) -> list[int]:
    """On a spanning tree. The polyomino's other links can only join removed pieces, which lowers the cost."""
    tree: Links = [[] for _ in links]
    for cell, parent in enumerate(csgraph.depth_first_order(_matrix(links), 0)[1].tolist()):
        if parent >= 0:
            tree[cell].append(parent)
            tree[parent].append(cell)
    return list(_by_halves(tree)) if last is None else _towards(tree, last, -1)[1]


def _within(cost: int, links: Links, last: int | None) -> list[int] | None:
    """Search for a peeling of at most that cost. Sets of cells are bit masks."""
    around, whole, dead_ends = [sum(1 << other for other in own) for own in links], (1 << len(links)) - 1, set()

    def pieces(cells: int) -> int:
        count = 0
        while cells:
            count, front = count + 1, cells & -cells
            while front:
                cell = front.bit_length() - 1
                cells &= ~(1 << cell)
                front = (front | around[cell]) & cells
        return count

    def search(left: int) -> list[int] | None:
        if left.bit_count() == 1:
            return [left.bit_length() - 1]
        for cell in range(len(links)):
            rest = left & ~(1 << cell)
            if rest != left and cell != last and rest not in dead_ends:
                if pieces(whole ^ rest) <= cost and pieces(rest) == 1 and (order := search(rest)):
                    return [cell, *order]
                dead_ends.add(rest)
        return None

    return search(whole)


def peel(shape: ArrayLike, last: int | None = None, exact: bool | None = None) -> Peeling:
    """Peel (x, y) cells, ending on row `last` if given. Small shapes get a cheapest peeling by default."""
    cells, links = _links(shape)
    last = None if last is None else require_whole("last", last, 0, len(cells) - 1)
    if exact and len(cells) > MAX_EXACT_CELLS:
        raise HardmodeError(f"An exact peeling takes at most {MAX_EXACT_CELLS} cells, not {len(cells):,}.")
    order, is_exact = _constructed(links, last), exact is not False and len(cells) <= MAX_EXACT_CELLS
    if is_exact:
        cheaper = (_within(cost, links, last) for cost in range(1, max(_count_pieces(order, links), default=0)))
        order = next(filter(None, cheaper), order)
    return Peeling(cells[order], _count_pieces(order, links), is_exact)
