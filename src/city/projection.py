"""What a map's coordinates mean, and its shapes in metres."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..runtime.arrays import Array
from .map_files import LONGITUDE_LATITUDE, is_geojson, shapely

_WIDEST_CITY_FEATURE = 0.1  # degrees, about 11 km


class Projected(NamedTuple):
    shapes: Array
    crs: Any = None  # None for a plane with no place on Earth
    notes: tuple[str, ...] = ()
    doubt: str | None = None  # why lengths cannot be trusted


def _around_its_middle(shapes: Any, *notes: str) -> Projected:
    longitude, latitude = shapes.iloc[[len(shapes) // 2]].to_crs(LONGITUDE_LATITUDE).total_bounds[:2]
    local = f"+proj=aeqd +lon_0={longitude} +lat_0={latitude} +datum=WGS84 +units=m"
    return Projected(np.array(shapes.to_crs(local).array), local, notes)


def _has_city_sized_features(shapes: Array) -> bool:
    west, south, east, north = shapely.bounds(shapes).T
    return bool(np.median(np.maximum(east - west, north - south)) <= _WIDEST_CITY_FEATURE)


def _is_far_from_zero(west: float, south: float, east: float, north: float) -> bool:
    """Plane coordinates start near (0, 0). In degrees that is open sea, and a city lies many of its widths away."""
    return bool(np.hypot(max(west, -east, 0), max(south, -north, 0)) > 1 + 3 * np.hypot(east - west, north - south))


def in_metres(shapes: Any, file: Path, planar: bool) -> Projected:
    """Without a CRS, coordinates are taken as degrees only where nothing else is plausible."""
    shapes, crs = shapes.force_2d(), shapes.crs
    plane, (west, south, east, north) = np.array(shapes.array), shapes.total_bounds
    could_be_degrees = max(-west, east) <= 180 and max(-south, north) <= 90
    if crs is not None and crs.name.lower().startswith("undefined"):  # how a GeoPackage says that it has none
        crs = None
    if planar or (crs is not None and crs.is_engineering):
        return Projected(plane)
    if crs is not None and (could_be_degrees or not crs.is_geographic):
        return _around_its_middle(shapes)
    if not could_be_degrees:
        return Projected(plane, notes=("The map has no usable CRS, so its own plane units are taken as metres.",))
    if _has_city_sized_features(plane):
        in_degrees = shapes.set_crs(LONGITUDE_LATITUDE, allow_override=True)
        if is_geojson(file):  # whose standard prescribes degrees
            return _around_its_middle(in_degrees)
        if _is_far_from_zero(west, south, east, north):
            return _around_its_middle(in_degrees, "The map names no CRS. Its coordinates are longitude and latitude.")
    return Projected(
        plane,
        doubt=f"{file} names no CRS, and its coordinates ({west:g} to {east:g}, {south:g} to {north:g}) could be "
        "degrees or plane units, so its lengths are unknown. For plane units give --planar. For degrees, save the "
        f"map with the CRS {LONGITUDE_LATITUDE}.",
    )
