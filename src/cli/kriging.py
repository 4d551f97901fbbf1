"""`hardmode city krige`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from ..runtime.errors import HardmodeError, require_whole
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
    import numpy as np

    from ..city import kriging, sensor_files
    from ..runtime.files import staged_folder
    from ..runtime.runs import Run
    from ..runtime.tables import read_table, write_table
    from ..samplers.adjacency import as_adjacency

    city, shapes, names = None, None, None
    if graph.suffix.lower() in _MAPS:
        city, _ = open_map(graph, layer, gap, planar)
        by_street = any(str(name).lower().startswith("street") for name in read_table(readings).columns)
        adjacency, shapes = (
            (city.streets.adjacency(), city.streets.lines) if by_street else (city.adjacency, city.zones)
        )
        names = [f"{'street' if by_street else 'zone'}_{index}" for index in range(len(shapes))]
    else:
        adjacency, names = sensor_files.read_adjacency(graph)
    adjacency = as_adjacency(adjacency)
    table = sensor_files.read_readings(readings, adjacency.shape[0], names, header)
    if locations and city is not None:
        raise HardmodeError("A map has its own locations. Leave out --locations.")
    shapes = sensor_files.read_places(locations, table.shape[1]) if locations else shapes
    row = require_whole("--row", row, -len(table), len(table) - 1) % len(table)
    truth, sensors = table.to_numpy(), np.flatnonzero(table.notna().any())
    hidden = np.random.default_rng(seed).permutation(sensors)[
        : require_whole("--hide", hide, 0, max(0, len(sensors) - 1))
    ]
    given = truth.copy()
    given[:, hidden] = np.nan

    field = kriging.krige(adjacency, given, kernel=kernel, method=method, seed=seed)
    sizes = {"times": len(table), "nodes": table.shape[1], "sensors": len(sensors) - hide}
    fitted: dict[str, Any] = asdict(field.kernel) | {"power": field.power, "level": field.level}
    scores = {"validation_rmse": min(field.validation.values())}
    scores |= kriging.hidden_scores(field, adjacency, given, truth) if hide else {}
    files = {}
    if out:
        from ..city.plots import save_field

        with staged_folder(out, "mean.csv") as folder:
            for name, values in (("mean", field.mean), ("std", field.std)):
                found = type(table)(values, table.index, table.columns)
                write_table(found.reset_index(drop=table.index.name is None), folder / f"{name}.csv")
            save_field(field, row, ~np.isnan(given[row]), shapes, folder / "field.png")
            if city is not None:
                from ..city.map_files import write_features

                columns = {"name": names, "mean": field.mean[row], "std": field.std[row]}
                write_features(folder / "field.geojson", shapes, city.crs, columns)
            files = {"field.png": (folder / "field.png").read_bytes()}
    with Run.create("kriging", readings.name, sizes | fitted | {"method": method}) as run:
        run.log_metrics(
            scores | {f"validation/{name.replace(',', '')}": one for name, one in field.validation.items()}, 0
        )
        for iteration, value in enumerate(field.log_likelihoods):
            run.log_metrics({"log_likelihood": value}, iteration)
        run.log_files("", files)
    if as_json:
        print_json({"run_id": run.id, **sizes, "kernel": fitted, **scores, "validation": field.validation})
        return
    print("{sensors:,} sensors on {nodes:,} nodes, {times:,} times.".format(**sizes), end=" ")
    print(f"A {field.kernel.kind} kernel has an RMSE of {scores['validation_rmse']:.3g} on left-out sensors.")
    if hide:
        line = "On the hidden sensors: RMSE {rmse:.3g}, against {neighbours_rmse:.3g} for the neighbours' mean."
        print(line.format(**scores), f"The 95% intervals cover {scores['coverage']:.1%}.")
