"""Picks as codes, gathered into teams."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError, name_key
from ...samplers.rosters import MAX_HEROES
from .cells import labels_of, translated

NO_PICK = -1
_MOSTLY_IDS = 0.9


class Picks(NamedTuple):
    teams: Array
    labels: list[str]
    rows: Array  # where each match starts in the log


def coded(columns: list[pd.Series]) -> tuple[Array, list[str]]:
    """(rows, columns) codes into one list of labels. An id of −1 is no pick, and nor is stray text among ids."""
    labels = {name_key(label): label for cells in reversed(columns) for label in labels_of(cells) if label != "-1"}
    ids = {key: label for key, label in labels.items() if key.isdecimal()}
    labels = ids if len(ids) >= _MOSTLY_IDS * len(labels) else labels
    if len(labels) > MAX_HEROES:
        raise HardmodeError(
            f"The picks hold {len(labels):,} heroes, over the limit of {MAX_HEROES:,}. Check the columns."
        )
    codes = {key: code for code, key in enumerate(labels)}
    places = [
        translated(cells, [codes.get(name_key(one), NO_PICK) for one in labels_of(cells)], NO_PICK) for cells in columns
    ]
    return np.column_stack(places), list(labels.values())


def gathered(matches: Array, is_b: Array, heroes: Array, count: int) -> Array:
    """From single picks to teams of the usual size. A team of another size is left without picks."""
    groups = 2 * matches.astype(np.int32) + is_b
    sizes = np.bincount(groups, minlength=2 * count)
    size = int(np.bincount(sizes[sizes > 0], minlength=1).argmax())
    teams = np.full((2 * count, size), NO_PICK, np.int16)
    is_whole = (sizes == size)[groups]
    teams[sizes == size] = heroes.astype(np.int16)[is_whole][np.argsort(groups[is_whole], kind="stable")].reshape(
        -1, size or 1
    )[:, :size]
    return teams.reshape(count, 2, size)
