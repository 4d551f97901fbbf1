"""Routes that a car may drive: the open lanes of a patrol route, joined by the shortest legal ways."""

from itertools import pairwise

import networkx
import numpy as np

from ..runtime.arrays import Array
from .streets import Streets


class Detours:
    def __init__(self, streets: Streets) -> None:
        self._streets, self._graph = streets, networkx.DiGraph()
        self._ends = streets.start[np.arange(len(streets.start)) ^ 1]
        lanes = np.flatnonzero(streets.is_open)
        for lane in lanes[np.argsort(-streets.lengths[lanes // 2])]:  # of parallel lanes, the shortest stays
            self._graph.add_edge(streets.start[lane], self._ends[lane], lane=lane, weight=streets.lengths[lane // 2])
        # A district is a set of junctions that can all be reached from each other.
        district_of = np.zeros(streets.start.max() + 1, int)
        for number, junctions in enumerate(networkx.strongly_connected_components(self._graph)):
            district_of[list(junctions)] = number
        self._district = district_of[streets.start]
        self._is_usable = streets.is_open & (self._district == district_of[self._ends])

    def _usable(self, lanes: Array) -> Array:
        """Those in the one district that has most of their length."""
        lanes = lanes[self._is_usable[lanes]]
        lengths = np.bincount(self._district[lanes], self._streets.lengths[lanes // 2], minlength=1)
        return np.asarray(lanes[self._district[lanes] == lengths.argmax()])

    def drivable(self, route: Array) -> Array:
        """It runs in the direction that keeps more of `route`, and is empty if no part can be driven in a loop."""
        ways = self._usable(route), self._usable(route[::-1] ^ 1)
        kept = max(ways, key=lambda lanes: self._streets.lengths[np.sort(lanes // 2)].sum())
        lanes = []
        for lane, following in zip(kept, np.roll(kept, -1), strict=True):
            _, path = networkx.bidirectional_dijkstra(self._graph, self._ends[lane], self._streets.start[following])
            lanes += [lane, *(self._graph.edges[step]["lane"] for step in pairwise(path))]
        return np.array(lanes, int)
