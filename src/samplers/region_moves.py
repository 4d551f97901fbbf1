"""The move of the region sampler: keep the first zones of a growth, and grow the rest anew.

A growth looks at candidates in breadth-first order from a root, and takes or refuses each for good. A region and
a root fix every one of those decisions, so the chance of a growth is a plain product, and Metropolis–Hastings can
make the law uniform whatever the odds of the decisions are. Keeping no zone at all jumps anywhere on the map.
"""

from math import log
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array
from .compiled import Stream, below, helper, inlined, kernel

MAX_REGION = 1000
_EXACT_COUNTS = 8  # larger counts share classes, four to a doubling
_COUNTS = np.arange(2 * MAX_REGION)
CLASSES = np.minimum(_COUNTS, _EXACT_COUNTS + 4 * np.log2(np.maximum(_COUNTS / _EXACT_COUNTS, 1))).astype(np.int64)
SITUATIONS = (CLASSES[-1] + 1, CLASSES[-1] + 1, _EXACT_COUNTS)  # zones needed, candidates waiting, zones it opens
RESOLUTION = 1 << 16  # of a decision's odds
_HALF_BITS = 15


class Graph(NamedTuple):
    starts: Array  # of each zone's neighbours
    neighbours: Array
    roots: Array  # the zones whose piece can hold a region


class Grower(NamedTuple):
    odds: Array  # by situation: the chance of taking a candidate, out of RESOLUTION
    log_chances: Array  # by situation, then refuse or take
    decisions: Array  # counts of those met in the chain's own regions, in the same layout
    is_member: Array  # by zone, for the chain's region
    seen: Array  # by zone: the stamp of the last growth that queued it
    stamp: Array
    queue: Array
    grown: Array


@inlined
def _queue_neighbours(graph: Graph, grower: Grower, zone: int, tail: int) -> int:
    for at in range(graph.starts[zone], graph.starts[zone + 1]):
        other = graph.neighbours[at]
        grower.queue[tail] = other
        tail += grower.seen[other] != grower.stamp[0]
        grower.seen[other] = grower.stamp[0]
    return tail


@inlined
def _situation(graph: Graph, grower: Grower, zone: int, needed: int, waiting: int) -> int:
    opened = 0
    for at in range(graph.starts[zone], graph.starts[zone + 1]):
        opened += grower.seen[graph.neighbours[at]] != grower.stamp[0]
    row = CLASSES[needed] * SITUATIONS[1] + CLASSES[min(waiting, len(CLASSES) - 1)]
    return row * SITUATIONS[2] + min(opened, SITUATIONS[2] - 1)  # type: ignore[no-any-return]


@helper
def _grow(graph: Graph, grower: Grower, root: int, kept: int, stream: Stream) -> float:
    """Follow the chain's region for `kept` zones, then draw. Return the log chance of the growth, or inf if it dies."""
    size = len(grower.grown)
    grower.stamp[0] += 1
    grower.seen[root], grower.grown[0] = grower.stamp[0], root
    head, tail, count, log_chance = 0, _queue_neighbours(graph, grower, root, 0), 1, 0.0
    while count < size:
        if head == tail:
            return np.inf
        zone, head, taken = grower.queue[head], head + 1, 1
        if head < tail:  # refusing the last candidate would end the growth
            situation = _situation(graph, grower, zone, size - count, tail - head)
            taken = grower.is_member[zone] if count < kept else below(stream, RESOLUTION) < grower.odds[situation]
            log_chance += grower.log_chances[situation, taken]
            grower.decisions[situation, taken] += kept == size
        if taken:
            grower.grown[count], count = zone, count + 1
            tail = _queue_neighbours(graph, grower, zone, tail)
    return log_chance


@inlined
def _large_below(stream: Stream, bound: int) -> int:
    """Draw by rejection, so that it is exact for any bound under 2**30."""
    while True:
        drawn = below(stream, 1 << _HALF_BITS) << _HALF_BITS | below(stream, 1 << _HALF_BITS)
        if drawn < (1 << 2 * _HALF_BITS) // bound * bound:
            return drawn % bound


@kernel
def run_regions(graph: Graph, grower: Grower, region: Array, moves: int, stream: Stream, draws: Array) -> None:
    """Advance `region` in place, and copy it into each row of `draws` after `moves` more moves."""
    size = len(region)
    for zone in region:
        grower.is_member[zone] = 1
    for draw in draws:
        for _ in range(moves):
            root = region[below(stream, size)]
            before = _grow(graph, grower, root, size, stream)
            kept = below(stream, size) * below(stream, 2)  # half of the moves are jumps
            root = root if kept else graph.roots[_large_below(stream, len(graph.roots))]
            after = _grow(graph, grower, root, kept, stream)
            if log((_large_below(stream, 1 << 30) + 0.5) / (1 << 30)) < before - after:
                for zone in region:
                    grower.is_member[zone] = 0
                for place, zone in enumerate(grower.grown):
                    region[place], grower.is_member[zone] = zone, 1
        for place, zone in enumerate(region):
            draw[place] = zone
    for zone in region:
        grower.is_member[zone] = 0
