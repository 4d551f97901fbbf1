"""Independent draws of fixed polyominoes: uniform, or tilted by any weight."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError, require_whole
from .board import MAX_SIZE, new_board
from .sweeps import advance, measure, start_chains
from .tilted import LogWeight
from .tilted_polyominoes import draw_tilted

MAX_COUNT = 10_000_000
MAX_CELLS_IN_MEMORY = 500_000_000
MAX_SEED = 2**63 - 1
_MIN_CHAINS = 4  # R-hat needs several
_CELLS_PER_CHAIN = 1_000_000


def sweeps_between_draws(size: int) -> int:
    """Enough to bring the lag-1 correlation of Rg² well under 0.1."""
    return 12 if size < 20 else 5


@dataclass(frozen=True)
class Chain:
    """A share of a sampling job that can run anywhere."""

    size: int
    count: int
    seed: np.random.SeedSequence

    def run(self) -> tuple[Array, Array]:
        """Return the shapes and their `STATISTICS`."""
        rng = np.random.default_rng(self.seed)
        board = new_board(self.size)
        chain = start_chains(board, np.array([self.size]), rng)
        shapes = advance(board, chain, np.zeros(self.count, np.int64), sweeps_between_draws(self.size), rng)
        return _sorted_cells(shapes), measure(board, shapes)


def plan_chains(size: int, count: int, seed: int) -> list[Chain]:
    """Split a job into chains. The split depends on the job alone, so the draws do not depend on who runs them."""
    size, count, seed = _checked(size, count, seed)
    shares = split_draws(size, count)
    return list(map(Chain, [size] * len(shares), shares, np.random.SeedSequence(seed).spawn(len(shares)), strict=True))


def split_draws(size: int, count: int) -> list[int]:
    chains = min(count, max(_MIN_CHAINS, size * count // _CELLS_PER_CHAIN))
    return [(count + chains - 1 - index) // chains for index in range(chains)]


def sample_polyominoes(size: int, count: int = 1, seed: int = 0, *, log_weight: LogWeight | None = None) -> Array:
    """Draw fixed polyominoes of `size` cells, as good as independent, as an int32 array (count, size, 2).

    Each shape is a list of (x, y), shifted so that both minima are 0, and sorted. Holes are allowed.

    The law is uniform, or ∝ exp(log_weight). `log_weight` takes such an array and returns one number per
    shape; -inf forbids a shape. It is called many times, on batches.
    """
    size, count, seed = _checked(size, count, seed)
    if size * count > MAX_CELLS_IN_MEMORY:
        raise HardmodeError(
            f"size × count is {size * count:,} cells, over the limit of {MAX_CELLS_IN_MEMORY:,} for one array. "
            "Draw fewer at a time, or write to a file with `hardmode sample polyominoes`."
        )
    parts: Iterator[Array]
    if log_weight is None:
        parts = (chain.run()[0] for chain in plan_chains(size, count, seed))
    else:
        rng = np.random.default_rng(seed)
        tilted = draw_tilted(size, count, lambda shapes: log_weight(_sorted_cells(shapes)), rng)
        parts = map(_sorted_cells, tilted)
    shapes, filled = np.empty((count, size, 2), np.int32), 0
    for part in parts:
        shapes[filled : filled + len(part)] = part
        filled += len(part)
    return shapes


def _checked(size: int, count: int, seed: int) -> tuple[int, int, int]:
    return (
        require_whole("size", size, 1, MAX_SIZE),
        require_whole("count", count, 1, MAX_COUNT),
        require_whole("seed", seed, 0, MAX_SEED),
    )


def _sorted_cells(shapes: Array) -> Array:
    """Sort each shape's cells by x, then y, so that equal shapes are equal arrays."""
    keys = np.sort(shapes[..., 0].astype(np.int32) << 16 | shapes[..., 1], axis=1)
    return np.stack([keys >> 16, keys & 0xFFFF], axis=-1)
