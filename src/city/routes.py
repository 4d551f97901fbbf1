"""Patrol routes: the outer boundaries of regions, anticlockwise."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError
from .map_files import shapely
from .streets import Streets

if TYPE_CHECKING:
    from collections.abc import Iterable

    from .maps import Map


@dataclass(frozen=True)
class Routes:
    streets: Streets
    lanes: list[Array]  # of each route, in order
    parted: int  # regions with a detached part, whose route goes around the largest only

    @cached_property
    def loads(self) -> Array:
        """How many routes take each street."""
        taken = np.concatenate([np.unique(lanes // 2) for lanes in self.lanes])
        return np.bincount(taken, minlength=len(self.streets.lines))

    @cached_property
    def for_cars(self) -> Routes:
        """These routes with detours around what is closed to cars, and without those that no car can drive."""
        if self.streets.is_open[np.concatenate(self.lanes)].all():
            return self
        from .detours import Detours  # networkx is slow to import

        if not (lanes := [found for found in map(Detours(self.streets).drivable, self.lanes) if len(found)]):
            raise HardmodeError(
                "No car can drive a loop on any of these routes: their streets are footways, closed, or one-way with "
                "no way back. Give a map with roads, or other regions."
            )
        return Routes(self.streets, lanes, self.parted)

    @property
    def lane_km(self) -> float:
        """The length of the open lanes on the streets that these routes take."""
        return float((self.streets.lengths * self.streets.lane_counts)[self.loads > 0].sum() / 1000)

    def lengths(self) -> Array:
        return np.array([self.streets.lengths[lanes // 2].sum() for lanes in self.lanes])

    def lines(self) -> list[object]:
        points = [shapely.get_coordinates(line) for line in self.streets.lines]
        along = [way[:-1] for forwards in points for way in (forwards, forwards[::-1])]
        return [
            shapely.linestrings(np.concatenate([*(along[lane] for lane in lanes), along[lanes[0]][:1]]))
            for lanes in self.lanes
        ]


def patrol_routes(city: Map, regions: Iterable[Iterable[int]]) -> Routes:
    """Keeping right at each junction follows the outside, and so passes by a hole that touches it at a corner."""
    streets = city.streets
    left, right_turn, area = streets.left.tolist(), streets.right_turn.tolist(), streets.area.tolist()
    lanes_of: list[list[int]] = [[] for _ in range(len(city.zones) + 1)]  # the outside's come last
    for lane, zone in enumerate(left):
        lanes_of[zone].append(lane)
    routes, parted = [], 0
    for number, zones in enumerate(map(list, regions)):
        if not zones or not all(isinstance(zone, int | np.integer) and 0 <= zone < len(city.zones) for zone in zones):
            raise HardmodeError(f"Region {number} must be a list of whole numbers from 0 to {len(city.zones) - 1}.")
        region = set(zones)
        unused = {lane for zone in sorted(region) for lane in lanes_of[zone] if left[lane ^ 1] not in region}
        loops = []
        while unused:
            lane, loop = min(unused), []
            while lane in unused:
                unused.remove(lane)
                loop.append(lane)
                lane = right_turn[lane]
                while left[lane] not in region:
                    lane = right_turn[lane ^ 1]
            loops.append((sum(area[lane] for lane in loop), loop))
        routes.append(np.array(max(loops)[1]))
        parted += sum(enclosed > 0 for enclosed, _ in loops) > 1
    if not routes:
        raise HardmodeError("There are no regions. Give at least one.")
    return Routes(streets, routes, parted)
