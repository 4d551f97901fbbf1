"""Slow, obvious reference code for polyominoes, and the test that samplers must pass."""

from collections import Counter
from functools import cache

import numpy as np
from scipy.stats import chisquare

FALSE_ALARM_RATE = 1e-4


def neighbours(cell):
    x, y = cell
    return [(x + 1, y), (x, y + 1), (x - 1, y), (x, y - 1)]


def canonical(cells):
    left, top = min(x for x, _ in cells), min(y for _, y in cells)
    return tuple(sorted((x - left, y - top) for x, y in cells))


def perimeter_sites(cells):
    return sorted({site for cell in cells for site in neighbours(cell)} - set(cells))


def distances_from(origin, cells):
    distances, queue = {origin: 0}, [origin]
    for cell in queue:
        for other in neighbours(cell):
            if other in cells and other not in distances:
                distances[other] = distances[cell] + 1
                queue.append(other)
    return distances


def is_connected(cells):
    return len(distances_from(next(iter(cells)), set(cells))) == len(cells)


@cache
def all_polyominoes(size):
    if size == 1:
        return (((0, 0),),)
    grown = {canonical([*shape, site]) for shape in all_polyominoes(size - 1) for site in perimeter_sites(shape)}
    return tuple(sorted(grown))


def p_value(draws, states, weights=None):
    """Chi-square on raw counts, states that were never drawn included."""
    counts = Counter(draws)
    assert set(counts) <= set(states)
    law = np.ones(len(states)) if weights is None else np.asarray(weights, float)
    expected = law / law.sum() * counts.total()
    assert expected.min() >= 5
    return chisquare([counts[state] for state in states], expected).pvalue


def as_tuples(shapes):
    return [tuple(map(tuple, shape)) for shape in shapes.tolist()]
