"""Cooperative games, which estimators see in place of a model."""

from math import ceil
from typing import NamedTuple, Protocol

from ..runtime.arrays import Array

CELLS_AT_ONCE = 1 << 21  # bounds the memory of a batch of coalitions


class Games(Protocol):
    """A game for each explained row and each reference. A row's Shapley values are the mean over its games."""

    @property
    def shape(self) -> tuple[int, int, int]:
        """Rows, references and players."""

    def active(self, rows: Array) -> Array:
        """(rows, references, players): False where a player cannot matter, as the row and the reference agree."""

    def values(self, coalitions: Array, rows: Array) -> Array:
        """The worth (count, rows, references) of boolean coalitions (count, rows or 1, references or 1, players)."""


class Estimate(NamedTuple):
    """Arrays (rows, players), and the evaluations that each row took."""

    values: Array
    variances: Array
    cost: int


def batches(count: int, cells_each: int, cells: int = CELLS_AT_ONCE) -> list[slice]:
    """Split `count` items into even slices of at most `cells` cells, or of one item."""
    step = ceil(count / ceil(count / max(1, cells // cells_each)))
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]
