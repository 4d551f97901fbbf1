"""A map: zones that tile the ground without overlap, and the graph of those that share a border."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError
from .map_files import read_features, shapely
from .projection import in_metres
from .road_rules import RoadRules
from .streets import OUTSIDE, Borders, Streets

_SLIVER = 0.002  # of a usual zone's width
_LISTED = 10


@dataclass(frozen=True)
class Map:
    zones: Array  # polygons, in metres where `crs` is known
    crs: Any
    repairs: tuple[str, ...]
    rules: RoadRules | None = None  # where the map is of street lines
    doubt: str | None = None  # why its lengths are unknown

    @cached_property
    def _borders(self) -> Borders:
        return Borders(self.zones)

    @cached_property
    def adjacency(self) -> Any:
        left, right = self._borders.sides[(self._borders.sides != OUTSIDE).all(axis=1)].T
        shared = sparse.coo_array((np.ones(len(left)), (left, right)), (len(self.zones),) * 2)
        return sparse.csr_array(shared.tocsr() > 0, dtype=float)

    @cached_property
    def streets(self) -> Streets:
        streets = self._borders.streets(self.doubt)
        return replace(streets, is_open=self.rules.open_lanes(streets.lines)) if self.rules else streets

    def summary(self) -> dict[str, Any]:
        sizes = np.sort(np.bincount(csgraph.connected_components(self.adjacency)[1]))[::-1]
        notes = [*self.repairs, *(self.rules.notes() if self.rules else ())]
        if len(parted := np.flatnonzero(shapely.get_num_geometries(self.zones) > 1)):
            notes.append(f"Zones in several parts, each counted as one: {_listed(parted)}.")
        if len(sizes) > 1:
            notes.append(f"The map is in {len(sizes)} pieces, of {_listed(sizes)} zones.")
        pairs = self.adjacency.nnz // 2
        return {"zones": len(self.zones), "neighbour_pairs": pairs, "pieces": len(sizes), "notes": notes}


def _listed(numbers: Array) -> str:
    more = f" and {len(numbers) - _LISTED:,} more" * (len(numbers) > _LISTED)
    return ", ".join(map(str, numbers[:_LISTED])) + more


def _refuse(file: Path, faulty: Array, fault: str) -> None:
    if faulty.any():
        raise HardmodeError(f"{file}: feature {_listed(np.flatnonzero(faulty))} (counting from 0) {fault}.")


def _blocks(lines: Array, file: Path, grid: float) -> tuple[Array, list[str]]:
    network = shapely.get_parts(shapely.union_all(lines, grid_size=grid))
    blocks = shapely.get_parts(shapely.polygonize(network))
    if not len(blocks):
        raise HardmodeError(f"The lines of {file} enclose no block. Give streets that meet, or polygons.")
    unused = 1 - shapely.union_all(shapely.boundary(blocks)).length / shapely.length(network).sum()
    return blocks, [f"{unused:.0%} of the streets' length borders no block, and is left out."] * bool(unused > 1e-6)


def _tiling(zones: Array, file: Path, gap: float | None) -> tuple[Array, list[str]]:
    repairs = []
    if (invalid := ~shapely.is_valid(zones)).any():
        zones[invalid] = shapely.make_valid(zones[invalid], method="structure", keep_collapsed=False)
        repairs.append(f"Repaired the invalid geometry of feature {_listed(np.flatnonzero(invalid))}.")
    areas = shapely.area(zones)
    _refuse(file, areas == 0, "has no area. Remove it")
    gap = _SLIVER * float(np.sqrt(np.median(areas))) if gap is None else gap
    if shapely.coverage_is_valid(zones, gap_width=gap):
        return zones, repairs
    cleaned = shapely.coverage_clean(zones, gap_width=gap, snapping_distance=gap)
    _refuse(
        file,
        (shapely.area(cleaned) < areas / 2) & (areas > 4 * gap * shapely.length(zones)),
        "lies mostly under other zones. Remove the overlap",
    )
    _refuse(
        file, shapely.is_empty(cleaned), f"is lost among its neighbours. Remove it, or give a --gap under {gap:.3g}"
    )
    if len(changed := np.flatnonzero(~shapely.equals_exact(shapely.normalize(zones), shapely.normalize(cleaned)))):
        repairs.append(f"Matched borders, closing overlaps and gaps under {gap:.3g} wide, at zones {_listed(changed)}.")
    return cleaned, repairs


def load_map(file: str | Path, *, layer: str | None = None, gap: float | None = None, planar: bool = False) -> Map:
    """Read polygons as zones, in the file's order, or street lines as the blocks between them.

    Gaps narrower than `gap` are closed; by default it is 0.2% of a usual zone's width.
    With `planar`, coordinates are taken as metres, whatever the file says. A map whose unit is in doubt has
    neighbours, and refuses to give lengths.
    """
    if gap is not None and not 0 <= gap < np.inf:
        raise HardmodeError(f"gap must be a width of 0 or more, not {gap}.")
    features = read_features(file := Path(file), layer)
    if not len(shapes := features.geometry):
        raise HardmodeError(f"{file} has no features. Name a map with polygons or street lines.")
    _refuse(file, np.array(shapes.isna() | shapes.is_empty), "has no geometry. Remove it")
    kinds = shapes.geom_type.str.removeprefix("Multi").to_numpy()
    kind = "LineString" if (kinds == "LineString").mean() > 0.5 else "Polygon"
    _refuse(file, kinds != kind, f"is not a {kind}. Keep only polygons, or only street lines")
    geometries, crs, notes, doubt = in_metres(shapes, file, planar)
    _refuse(file, ~np.isfinite(shapely.length(geometries)), "has coordinates that are not numbers. Remove it")
    if kind == "Polygon":
        zones, repairs = _tiling(geometries, file, gap)
        return Map(zones, crs, (*notes, *repairs), doubt=doubt)
    # Rounding to a fine grid joins ends that differ only by a projection's rounding.
    grid = 2.0 ** np.round(np.log2(1e-5 * np.median(shapely.length(geometries))))
    zones, repairs = _blocks(geometries, file, grid)
    return Map(
        zones, crs, (*notes, *repairs), RoadRules.of(geometries, features.drop(columns="geometry"), 2 * grid), doubt
    )
