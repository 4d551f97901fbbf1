"""The remove-and-insert chain of Gheysens (2023) in plain Python, with the right acceptance ratio.

It proposes a uniform neighbour A′ of A and accepts with min(1, #V(A) / #V(A′)). Neighbours are counted, not
built: one depth-first search finds the cut cells, and one pass over the perimeter gives each cell's sites.
"""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

ROW = 1 << 20  # a cell is the number x + y × ROW
STEPS = (1, ROW, -1, -ROW)

Shape = set[int]


def cut_cells(shape: Shape) -> Shape:
    root = next(iter(shape))
    depth, cuts = {root: 0}, set()

    def lowest_reach(cell: int) -> int:
        own = lowest = depth[cell]
        children = 0
        for step in STEPS:
            other = cell + step
            if other in depth:
                lowest = min(lowest, depth[other])
            elif other in shape:
                depth[other] = own + 1
                reach = lowest_reach(other)
                children += 1
                if reach >= own and (own or children > 1):
                    cuts.add(cell)
                lowest = min(lowest, reach)
        return lowest

    lowest_reach(root)
    return cuts


def count_moves(shape: Shape) -> tuple[list[int], list[int], dict[int, int | None]]:
    """Return the removable cells, the number of sites open to each, and each perimeter site's only holder or None."""
    holder: dict[int, int | None] = {}
    for cell in shape:
        for step in STEPS:
            if (site := cell + step) not in shape:
                holder[site] = None if site in holder else cell
    lost = Counter(holder.values())
    removable = list(shape - cut_cells(shape))
    return removable, [len(holder) - lost[cell] for cell in removable], holder


def neighbours(shape: Shape) -> Iterator[Shape]:
    removable, _, holder = count_moves(shape)
    return (shape - {cell} | {site} for cell in removable for site, only in holder.items() if only != cell)


def run(
    shape: Shape, rng: random.Random, acceptance: Callable[[int, int], float] = lambda old, new: old / new
) -> Iterator[Shape]:
    """Yield the shape after every step. `acceptance` takes the two neighbour counts."""
    removable, counts, holder = count_moves(shape)
    while True:
        (cell,) = rng.choices(removable, counts)
        site = rng.choice([site for site, only in holder.items() if only != cell])
        proposal = shape - {cell} | {site}
        moves = count_moves(proposal)
        if rng.random() < acceptance(sum(counts), sum(moves[1])):
            shape, (removable, counts, holder) = proposal, moves
        yield shape


def from_cells(cells: Iterable[tuple[int, int]]) -> Shape:
    return {int(x) + int(y) * ROW + (ROW + 1) * (ROW // 2) for x, y in cells}


def to_cells(shape: Shape) -> list[tuple[int, int]]:
    return [(cell % ROW, cell // ROW) for cell in shape]
