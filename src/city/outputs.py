"""What the city commands write into their folders."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..runtime.arrays import Array
from ..runtime.tables import write_table
from . import plots

if TYPE_CHECKING:
    from .driving import Model
    from .kriging import Field
    from .maps import Map
    from .routes import Routes
    from .sensor_files import SensorGraph
    from .traffic import Traffic

_RING_DENSITIES, _RING_SECONDS = 24, 600


def _write_streets(folder: Path, city: Map, routes: Routes, **more: Any) -> None:
    from .map_files import write_features
    from .road_rules import as_tags

    streets = city.streets
    columns = {"street": range(len(streets.lines)), "length": streets.lengths, "routes": routes.loads, **more}
    columns |= {} if streets.is_open.all() else as_tags(streets.is_open)
    write_features(folder / "streets.geojson", streets.lines, city.crs, columns)


def _write_route_lines(file: Path, city: Map, routes: Routes) -> None:
    from .map_files import write_features

    columns = {"route": range(len(routes.lanes)), "length": routes.lengths()}
    columns["streets"] = [" ".join(map(str, (lanes // 2).tolist())) for lanes in routes.lanes]
    write_features(file, routes.lines(), city.crs, columns)


def write_routes(folder: Path, city: Map, routes: Routes) -> None:
    _write_route_lines(folder / "routes.geojson", city, routes)
    _write_streets(folder, city, routes)
    plots.save_routes(routes, folder / "routes.png")


def write_ring(folder: Path, model: Model, cells: int, cars: int, seconds: int, seed: int) -> None:
    from .traffic import ring_figures

    counts = np.unique(np.ceil(np.linspace(0.1, 1, _RING_DENSITIES) ** 2 * (cells // model.spacing))).astype(int)
    figures = [ring_figures(cells, count, min(seconds, _RING_SECONDS), model, seed) for count in counts]
    write_table(flows := pd.DataFrame(figures)[["cars_per_km", "cars_per_hour"]], folder / "flow.csv")
    plots.save_ring(model, cells, cars, flows.to_numpy(), seed, folder / "traffic.png")


def write_traffic(folder: Path, city: Map, routes: Routes, traffic: Traffic, window: int) -> None:
    times = pd.Index(window * np.arange(1, len(traffic.speeds) + 1), name="seconds")
    speeds = pd.DataFrame(traffic.speeds.round(3), times).add_prefix("street_")
    write_table(speeds.reset_index(), folder / "speeds.csv")
    _write_route_lines(folder / "car_routes.geojson", city, routes)
    _write_streets(folder, city, routes, speed=(means := speeds.mean().to_numpy()))
    plots.save_traffic(routes, traffic, means, folder / "traffic.png")


def write_field(
    folder: Path, field: Field, graph: SensorGraph, given: pd.DataFrame, row: int, shapes: Array | None
) -> None:
    for name, values in (("mean", field.mean), ("std", field.std)):
        table = pd.DataFrame(values, given.index, given.columns)
        write_table(table.reset_index(drop=given.index.names == [None]), folder / f"{name}.csv")
    plots.save_field(field, row, given.iloc[row].notna().to_numpy(), shapes, folder / "field.png")
    if graph.shapes is not None:
        from .map_files import write_features

        columns = {"name": graph.names, "mean": field.mean[row], "std": field.std[row]}
        write_features(folder / "field.geojson", graph.shapes, graph.crs, columns)
