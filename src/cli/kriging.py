"""`hardmode city krige`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..city.folders import FIELD, MAPPED_FIELD, output_folder
from .common import AsJson, Gap, Layer, OutFolder, Planar, Seed, open_map, print_json

_MAPS = (".geojson", ".json", ".gpkg", ".shp", ".zip", ".graphml")


def krige(
    graph: Annotated[Path, typer.Argument(help="A square table of weights, or a map.")],
    readings: Annotated[Path, typer.Argument(help="A table with a row for each time and a column for each sensor.")],
    out: OutFolder = None,
    kernel: Annotated[str, typer.Option(help="matern, heat, or auto to cross-validate.")] = "auto",
    method: Annotated[str, typer.Option(help="em, or saem for its stochastic form.")] = "em",
    hide: Annotated[int, typer.Option(help="Leave out this many sensors at random, and score on them.")] = 0,
    locations: Annotated[Path | None, typer.Option(help="For the picture: each node's longitude and latitude.")] = None,
    row: Annotated[int, typer.Option(help="The row of readings to draw; negative counts from the end.")] = -1,
    header: Annotated[bool | None, typer.Option(help="Whether a first row of numbers holds ids.")] = None,
    layer: Layer = None,
    gap: Gap = None,
    planar: Planar = False,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Predict the nodes, zones or streets that have no reading, with error bars. The fit is logged to MLflow."""
    from ..city.field_runs import run_kriging
    from ..city.sensor_files import SensorGraph

    is_map = graph.suffix.lower() in _MAPS
    options: dict[str, Any] = {"kernel": kernel, "method": method, "seed": seed, "header": header, "hide": hide}
    with output_folder(out, MAPPED_FIELD if is_map else FIELD, graph, readings, locations) as folder:
        city = open_map(graph, layer, gap, planar)[0] if is_map else None
        nodes = SensorGraph.of_map(city, readings) if city else SensorGraph.read(graph)
        found = run_kriging(nodes, readings, out=folder, locations=locations, row=row, **options)
    if as_json:
        print_json(found)
        return
    if found["label_columns"]:
        print(f"These columns label the rows, and are not sensors: {', '.join(found['label_columns'])}.")
    print("{sensors:,} sensors on {nodes:,} nodes, {times:,} times.".format(**found), end=" ")
    print("A {kernel[kind]} kernel has an RMSE of {validation_rmse:.3g} on left-out sensors.".format(**found))
    if hide:
        line = "On the hidden sensors: RMSE {rmse:.3g}, against {neighbours_rmse:.3g} for the neighbours' mean."
        print(line.format(**found), f"The 95% intervals cover {found['coverage']:.1%}.")
