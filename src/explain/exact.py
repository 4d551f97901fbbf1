"""Shapley values by enumeration. Players that cannot matter against a reference are left out of its game."""

import numpy as np
from scipy.special import comb

from ..runtime.arrays import Array
from .coalitions import numbered, places_by
from .games import Estimate, Games, batches

_MAX_ENUMERATED = 40


def enumeration_costs(games: Games, rows: Array) -> Array:
    """The evaluations that each row needs."""
    _, references, players = games.shape
    counts = [games.active(rows[part]).sum(axis=2).max(axis=1) for part in batches(len(rows), references * players)]
    costs: Array = references * 2 ** np.concatenate(counts).clip(max=_MAX_ENUMERATED)
    return costs


def enumerate_values(games: Games, rows: Array) -> Estimate:
    active = games.active(rows)
    size = int(active.sum(axis=2).max())
    # The active players take the first places; all past `size` share one that is never in a coalition.
    places = np.arange(size)[None, None] if active.all() else places_by(active.astype(np.int8)).clip(max=size)
    # φᵢ = Σ_S v(S) · (joining[|S| − 1] if i ∈ S else −joining[|S|])
    joining = np.append(1 / (size * comb(size - 1, np.arange(size))), 0)
    by_place = np.zeros((*active.shape[:2], size + 1))
    for part in batches(2**size, places.size):
        members = numbered(np.arange(part.start, part.stop), size + 1)
        sizes = members.sum(axis=1, keepdims=True)
        worth = games.values(members.take(places, axis=1), rows)
        by_place += np.tensordot(worth, np.where(members, joining[sizes - 1], -joining[sizes]), (0, 0))
    values = (np.take_along_axis(by_place, places, axis=2) * active).mean(axis=1)
    return Estimate(values, np.zeros_like(values), active.shape[1] * 2**size)
