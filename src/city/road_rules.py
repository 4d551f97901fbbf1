"""Which way cars may drive on a line, by its OpenStreetMap tags."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..runtime.arrays import Array
from .map_files import ACCESS_TAGS, OTHER_WAYS, shapely

_NOT_FOR_CARS = {"footway", "path", "pedestrian", "steps", "cycleway", "bridleway", "corridor", "elevator", "platform"}
_NOT_FOR_CARS |= {"escalator", "via_ferrata", "track", "busway", "bus_guideway", "raceway", "construction", "proposed"}
_NOT_FOR_CARS |= {"planned", "abandoned", "disused", "razed"}
_BARRED = {"no", "false", "private", "permit", "agricultural", "forestry", "delivery", "emergency", "military"}
_BARRED |= {"bus", "psv"}
_BOTH_WAYS = {"no", "n", "false", "0", "b", "alternating"}  # Geofabrik's extracts write B, F and T
_FORWARDS, _BACKWARDS = {"yes", "y", "true", "1", "f", "ft"}, {"-1", "reverse", "t", "tf"}
_KNOWN_DIRECTIONS = _BOTH_WAYS | _FORWARDS | _BACKWARDS


def _words(value: object) -> set[str]:
    """OSMnx lists the values of the ways that it merged, and a file may hold that list as text."""
    text = str(value).lower().replace("−", "-")
    return {word.removesuffix(".0") for word in re.findall(r"[\w.-]+", text)} - {"none", "null", "nan", "na"}


def _tags(properties: Mapping[str, object]) -> dict[str, set[str]]:
    packed = re.findall(r'"([\w:]+)"=>"([^"]*)"', str(properties.get("other_tags")))  # as GDAL converts .osm files
    return {key: words for key, value in [*packed, *properties.items()] if (words := _words(value))}


def _admits_cars(tags: dict[str, set[str]]) -> bool:
    """A merged line is closed if any part of it is."""
    nearest = next((key for key in ACCESS_TAGS if key in tags), "")
    if tags.get(nearest, set()) & _BARRED:
        return False
    if nearest.startswith("motor") and tags[nearest] <= {"yes", "designated", "permissive", "destination"}:
        return True
    kinds = tags.get("highway") or tags.get("fclass")
    return not kinds & _NOT_FOR_CARS if kinds else tags.keys().isdisjoint(OTHER_WAYS)


def _directions(tags: dict[str, set[str]]) -> tuple[bool, bool]:
    oneway = tags.get("oneway", set())
    is_implied = tags.get("junction", set()) & {"roundabout", "circular"} or "motorway" in tags.get("highway", ())
    if is_implied and oneway <= {"false"}:  # OSMnx writes False where the tag is absent
        oneway = {"yes"}
    is_open = _admits_cars(tags)
    return is_open and oneway <= _BOTH_WAYS | _FORWARDS, is_open and oneway <= _BOTH_WAYS | _BACKWARDS


def _segments(lines: Array) -> tuple[Array, Array]:
    """The two ends of each straight piece, and the line that it is from."""
    parts, line_of_part = shapely.get_parts(lines, return_index=True)
    points, part = shapely.get_coordinates(parts, return_index=True)
    begins = np.flatnonzero(np.diff(part) == 0)
    return np.stack([points[begins], points[begins + 1]], axis=1), line_of_part[part[begins]]


@dataclass(frozen=True)
class RoadRules:
    lines: Array
    allowed: Array  # by line: whether cars may drive along it, and against it
    tolerance: float  # how far a street may lie from the line that it was cut from
    unclear: list[str]  # values of `oneway` that give no direction

    @classmethod
    def of(cls, lines: Array, properties: Any, tolerance: float) -> Self:
        tags = [_tags(row) for row in properties.to_dict("index").values()]
        unclear = {word for own in tags for word in own.get("oneway", ())} - _KNOWN_DIRECTIONS
        return cls(lines, np.array([_directions(own) for own in tags]), tolerance, sorted(unclear))

    def notes(self) -> list[str]:
        closed, one_way = np.bincount(self.allowed.sum(axis=1), minlength=2)[:2]
        notes = [f"Of {len(self.lines):,} lines, {closed:,} are closed to cars and {one_way:,} are one-way."]
        unclear = f"These values of oneway give no direction, so their lines are closed: {', '.join(self.unclear)}."
        return notes * bool(closed or one_way) + [unclear] * bool(self.unclear)

    def open_lanes(self, streets: Array) -> Array:
        """A lane is open if each piece of it lies on some line that allows its direction."""
        if self.allowed.all():
            return np.ones(2 * len(streets), bool)
        (pieces, street), (sources, line) = _segments(streets), _segments(self.lines)
        tree = shapely.STRtree(shapely.linestrings(sources))
        piece, source = tree.query(shapely.points(pieces[:, 0]), "dwithin", self.tolerance)
        lies_on = shapely.dwithin(shapely.points(pieces[piece, 1]), tree.geometries[source], self.tolerance)
        piece, source = piece[lies_on], source[lies_on]
        steps, source_steps = pieces[:, 1] - pieces[:, 0], sources[:, 1] - sources[:, 0]
        is_along, allowed = (steps[piece] * source_steps[source]).sum(axis=1) > 0, self.allowed[line[source]]
        open_pieces, open_lanes = np.zeros((len(pieces), 2), bool), np.ones((len(streets), 2), bool)
        np.logical_or.at(open_pieces, piece, np.where(is_along[:, None], allowed, allowed[:, ::-1]))
        open_pieces[np.hypot(*steps.T) <= self.tolerance] = True  # its direction is only rounding
        np.logical_and.at(open_lanes, street, open_pieces)
        return open_lanes.ravel()


def as_tags(open_lanes: Array) -> dict[str, Array]:
    """The streets' rules as tags, so that a written map keeps them."""
    forwards, backwards = open_lanes.reshape(-1, 2).T
    oneway = np.select([forwards & ~backwards, backwards & ~forwards], ["yes", "-1"], "no")
    return {"motorcar": np.where(forwards | backwards, "yes", "no"), "oneway": oneway}
