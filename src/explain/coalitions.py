"""Sets of coalitions, as boolean arrays (count, players)."""

import numpy as np

from ..runtime.arrays import Array


def numbered(numbers: Array, players: int) -> Array:
    """The coalitions whose members are the set bits of `numbers`."""
    little_endian = numbers.astype("<u8").view(np.uint8).reshape(-1, 8)
    return np.unpackbits(little_endian, axis=1, count=players, bitorder="little").view(bool)


def of_sizes(sizes: Array, players: int, rng: np.random.Generator) -> Array:
    """A uniform coalition of each size."""
    return rng.permuted(np.arange(players) < sizes[:, None], axis=1)


def size_uniform(count: int, players: int, rng: np.random.Generator) -> Array:
    """Independent coalitions whose sizes are uniform on 1..players − 1."""
    return of_sizes(rng.integers(1, players, count), players, rng)


def distinct_pairs(count: int, players: int, rng: np.random.Generator) -> Array:
    """The full coalition, then size-uniform ones up to `count` in all. None equals or complements another."""
    if 2 ** (players - 1) <= count:
        return ~numbered(np.arange(2 ** (players - 1)), players)
    found = np.ones((1, players), bool)
    while len(found) < count:
        drawn = size_uniform(2 * count, players, rng)
        found = np.concatenate([found, drawn == drawn[:, :1]])  # the side of the pair that holds player 0
        packed = np.packbits(found, axis=1)
        found = found[np.sort(np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True)[1])]
    return found[:count]


def signs(coalitions: Array) -> Array:
    """+1 for members, −1 for the others."""
    return 2.0 * coalitions - 1.0


def places_by(importance: Array) -> Array:
    """Each player's place, from 0, in descending order along the last axis."""
    places = np.empty(importance.shape, np.intp)
    places.reshape(-1)[flat_positions(np.argsort(-importance))] = np.arange(importance.shape[-1])
    return places


def flat_positions(positions: Array) -> Array:
    """From positions along the last axis to those in the flat array, which index several times faster."""
    width = positions.shape[-1]
    return np.asarray(positions + np.arange(0, positions.size, width).reshape(*positions.shape[:-1], 1))


def shapley_weights(coalitions: Array) -> Array:
    """For a game worth 0 when empty or full, worth × these averages to its values over size-uniform coalitions."""
    players, sizes = coalitions.shape[-1], coalitions.sum(axis=-1, keepdims=True)
    weights: Array = (players - 1) * np.where(coalitions, 1 / sizes, -1 / (players - sizes))
    return weights
