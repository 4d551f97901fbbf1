"""Uniform connected regions of a graph. Pilot runs learn the move's odds and the thinning, which are then fixed."""

from dataclasses import dataclass, replace
from math import ceil, prod
from typing import Any

import numpy as np

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError, require_whole
from .adjacency import as_adjacency
from .compiled import new_stream
from .diagnostics import effective_sample_size
from .polyominoes import MAX_CELLS_IN_MEMORY, MAX_COUNT, MAX_SEED, split_draws
from .region_moves import MAX_REGION, RESOLUTION, SITUATIONS, Graph, Grower, run_regions

STATISTICS = ("neighbours", "place")  # the zones' mean number of neighbours, and their mean rank across the map
_PILOT_CHAINS, _PILOT_DRAWS = 16, 128
_LEARNING_ROUNDS = 4
_LONGEST_PILOT_TIME = 4  # in draws
_MOST_PILOT_WORK = 1 << 18  # moves between draws × size


@dataclass(frozen=True)
class RegionChain:
    """A share of a sampling job that can run anywhere."""

    graph: Graph
    zone_statistics: Array
    odds: Array
    region: Array
    moves: int  # between draws
    count: int
    seed: np.random.SeedSequence

    def advance(self) -> tuple[Array, Array]:
        """Return the draws, and the counts of the decisions that would grow them."""
        zones, chances = len(self.zone_statistics), self.odds / RESOLUTION
        grower = Grower(
            odds=self.odds,
            log_chances=np.log(np.column_stack([1 - chances, chances])),
            decisions=np.zeros((len(chances), 2), np.int64),
            is_member=np.zeros(zones, np.int64),
            seen=np.zeros(zones, np.int64),
            stamp=np.zeros(1, np.int64),
            queue=np.zeros(zones + 1, np.int32),
            grown=self.region.copy(),
        )
        draws = np.empty((self.count + 1, len(self.region)), np.int32)
        stream = new_stream(np.random.default_rng(self.seed))
        run_regions(self.graph, grower, self.region.copy(), self.moves, stream, draws)
        return draws[1:], grower.decisions

    def run(self) -> tuple[Array, Array]:
        """Return the regions, each sorted, and their `STATISTICS`."""
        regions = np.sort(self.advance()[0], axis=1)
        return regions, self.zone_statistics[regions].mean(axis=1)


def _odds(decisions: Array) -> Array:
    """The share of candidates that uniform regions take in each situation, shrunk towards that of similar ones."""
    counts = decisions.reshape(*SITUATIONS, 2).astype(float)
    share = np.full(1, 0.6)
    for pooled in (counts.sum(axis=(0, 1), keepdims=True), counts.sum(axis=2, keepdims=True), counts):
        share = (pooled[..., 1] + 20 * share) / (pooled.sum(axis=-1) + 20)
    return np.asarray((share.ravel().clip(0.002, 0.998) * RESOLUTION).astype(np.int64))


def _first_chains(adjacency: Any, size: int, seeds: np.random.SeedSequence) -> list[RegionChain]:
    from scipy.sparse import csgraph

    _, pieces = csgraph.connected_components(adjacency, directed=False)
    room = np.bincount(pieces)[pieces]
    if size > room.max():
        raise HardmodeError(
            f"No region has {size} zones: the largest piece of the map has {room.max()}. Ask for fewer."
        )
    graph = Graph(adjacency.indptr.astype(np.int64), adjacency.indices.astype(np.int32), np.flatnonzero(room >= size))
    ranks = np.argsort(csgraph.reverse_cuthill_mckee(adjacency, symmetric_mode=True))
    statistics = np.column_stack([np.diff(graph.starts), ranks]).astype(float)
    odds = _odds(np.zeros((np.prod(SITUATIONS), 2)))
    starts = [
        csgraph.breadth_first_order(adjacency, root, return_predecessors=False)[:size].astype(np.int32)
        for root in np.random.default_rng(seeds.spawn(1)[0]).choice(graph.roots, _PILOT_CHAINS)
    ]
    return [RegionChain(graph, statistics, odds, start, 2, _PILOT_DRAWS, seeds) for start in starts]


def _tuned(chains: list[RegionChain], seeds: np.random.SeedSequence) -> list[RegionChain]:
    decisions, moves, odds, rounds = 0, chains[0].moves, chains[0].odds, 0
    while moves * len(chains[0].region) <= _MOST_PILOT_WORK:
        chains = [replace(chain, odds=odds, moves=moves, seed=seeds.spawn(1)[0]) for chain in chains]
        draws, counts = zip(*(chain.advance() for chain in chains), strict=True)
        chains = [replace(chain, region=drawn[-1]) for chain, drawn in zip(chains, draws, strict=True)]
        traces = np.moveaxis(chains[0].zone_statistics[np.array(draws)].mean(axis=2), 2, 0)
        time = float(np.nanmax([1, *(trace.size / effective_sample_size(trace) for trace in traces)]))
        rounds += 1
        if rounds > _LEARNING_ROUNDS and time <= _LONGEST_PILOT_TIME:
            return [replace(chain, moves=ceil(3 * time * moves)) for chain in chains]
        decisions = decisions // 4 + sum(counts)
        odds, moves = _odds(np.asarray(decisions)), moves * (2 if time > _LONGEST_PILOT_TIME else 1)
    raise HardmodeError(f"The chains do not mix for regions of {len(chains[0].region)} zones here. Ask for fewer.")


def _checked(size: int, count: int) -> tuple[int, int]:
    return require_whole("size", size, 1, MAX_REGION), require_whole("count", count, 1, MAX_COUNT)


def plan_region_chains(adjacency: Any, size: int, count: int, seed: int) -> list[RegionChain]:
    """Split a job into chains. The split depends on the job alone, so the draws do not depend on who runs them."""
    size, count = _checked(size, count)
    seeds = np.random.SeedSequence(require_whole("seed", seed, 0, MAX_SEED))
    pilots = _tuned(_first_chains(as_adjacency(adjacency), size, seeds), seeds)
    shares = split_draws(size, count)
    return [
        replace(pilots[index % len(pilots)], count=share, seed=own)
        for index, (share, own) in enumerate(zip(shares, seeds.spawn(len(shares)), strict=True))
    ]


def sample_regions(adjacency: Any, size: int, count: int = 1, seed: int = 0) -> Array:
    """Draw connected sets of `size` nodes, uniform over the whole graph and as good as independent.

    `adjacency` is a square, symmetric matrix, dense or sparse. The result is an int32 array (count, size).
    """
    require_whole("size × count", prod(_checked(size, count)), 1, MAX_CELLS_IN_MEMORY)
    return np.concatenate([chain.run()[0] for chain in plan_region_chains(adjacency, size, count, seed)])
