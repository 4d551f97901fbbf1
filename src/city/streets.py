"""The borders of a tiling, as streets between junctions.

Street s has two lanes: 2s runs along its line and 2s + 1 against it. So `lane ^ 1` is the opposite lane.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError
from .map_files import shapely

OUTSIDE = -1


def _lanes(forwards: Array, backwards: Array) -> Array:
    return np.column_stack([forwards, backwards]).ravel()


@dataclass(frozen=True)
class Streets:
    lines: Array
    left: Array  # by lane: the zone on its left
    start: Array  # by lane: the junction that it leaves
    heading: Array  # by lane: its first direction, as an angle
    area: Array  # by lane: what it adds to the area of an anticlockwise route
    is_open: Array  # by lane: whether cars may take it
    doubt: str | None  # why the lengths are unknown

    @cached_property
    def lengths(self) -> Array:
        if self.doubt:
            raise HardmodeError(self.doubt)
        return np.asarray(shapely.length(self.lines))

    @property
    def lane_counts(self) -> Array:
        """By street: how many of its two lanes are open."""
        return np.asarray(self.is_open.reshape(-1, 2).sum(axis=1))

    @cached_property
    def right_turn(self) -> Array:
        """For each lane, the sharpest right turn at its end."""
        order = np.lexsort((self.heading, self.start))
        following = np.arange(len(order)) + 1
        is_last = np.diff(self.start[order], append=-1) != 0
        following[is_last] = np.searchsorted(self.start[order], self.start[order][is_last])
        turns = np.empty_like(order)
        turns[order ^ 1] = order[following]
        return turns

    def adjacency(self) -> Any:
        """1 between streets that meet."""
        meets = sparse.csr_array((np.ones(len(self.start)), (np.arange(len(self.start)) // 2, self.start)))
        return sparse.csr_array(meets @ meets.T > 0, dtype=float)


class Borders:
    """The straight segments of zones whose shared borders have the same vertices, each with its zone on the left."""

    def __init__(self, zones: Array) -> None:
        parts, zone_of_part = shapely.get_parts(shapely.orient_polygons(zones), return_index=True)
        rings, part_of_ring = shapely.get_rings(parts, return_index=True)
        points, ring_of_point = shapely.get_coordinates(rings, return_index=True)
        self._vertices, vertex = np.unique(points[:, 0] + 1j * points[:, 1], return_inverse=True)
        begins = np.flatnonzero((np.diff(ring_of_point) == 0) & (np.diff(vertex) != 0))
        keys = vertex[begins] * len(self._vertices) + vertex[begins + 1]
        order = np.argsort(keys)
        self._keys, self._zones = keys[order], zone_of_part[part_of_ring[ring_of_point[begins[order]]]]
        self._ends = np.column_stack(np.divmod(self._keys, len(self._vertices)))
        self.sides = np.column_stack([self._zones, self._zone_left_of(*self._ends.T[::-1])])

    def _zone_left_of(self, start: Array, end: Array) -> Array:
        keys = start * len(self._vertices) + end
        at = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        return np.where(self._keys[at] == keys, self._zones[at], OUTSIDE)

    def streets(self, doubt: str | None) -> Streets:
        once = self._vertices[self._ends[self.sides[:, 0] > self.sides[:, 1]]]
        segments = shapely.linestrings(np.stack([once.real, once.imag], axis=-1))
        lines = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(segments)))
        coordinates, line_of_point = shapely.get_coordinates(lines, return_index=True)
        points = coordinates[:, 0] + 1j * coordinates[:, 1]
        vertex = np.searchsorted(self._vertices, points)
        first, last = (
            np.flatnonzero(np.diff(line_of_point, prepend=-1)),
            np.flatnonzero(np.diff(line_of_point, append=-1)),
        )
        begin, onward = _lanes(first, last), _lanes(first + 1, last - 1)
        centred = points - points.mean()
        swept = (centred[:-1].conj() * centred[1:]).imag / 2 * (np.diff(line_of_point) == 0)
        area = np.bincount(line_of_point[:-1], swept)
        return Streets(
            lines=lines,
            left=self._zone_left_of(vertex[begin], vertex[onward]),
            start=np.unique(vertex[begin], return_inverse=True)[1],
            heading=np.angle(points[onward] - points[begin]),
            area=_lanes(area, -area),
            is_open=np.ones(len(begin), bool),
            doubt=doubt,
        )
