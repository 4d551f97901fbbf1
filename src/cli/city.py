"""`hardmode city routes` and `traffic`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..runtime.errors import HardmodeError
from .common import AsJson, Gap, Layer, MapFile, OutFolder, Planar, Seed, open_map, print_json, read_json_lines

if TYPE_CHECKING:
    from ..city.driving import Model
    from ..city.maps import Map
    from ..city.routes import Routes

app = typer.Typer(no_args_is_help=True, help="Patrol routes, traffic and kriging on maps.", rich_markup_mode=None)

Size = Annotated[int, typer.Option(help="Zones in each region.")]
Count = Annotated[int, typer.Option(help="Regions to draw.")]
Regions = Annotated[Path | None, typer.Option(help="Take the regions from this file of `sample regions`.")]

_RING_DENSITIES = 24


def _routes(city: "Map", regions: Path | None, size: int, count: int, seed: int) -> "Routes":
    from ..city.routes import patrol_routes
    from ..samplers.regions import sample_regions

    zones = read_json_lines(regions, "zones") if regions else sample_regions(city.adjacency, size, count, seed).tolist()
    return patrol_routes(city, zones)


def _write_streets(folder: Path, city: "Map", found: "Routes", **more: Any) -> None:
    from ..city.map_files import write_features

    streets = city.streets
    columns = {"street": range(len(streets.lines)), "length": streets.lengths, "routes": found.loads, **more}
    write_features(folder / "streets.geojson", streets.lines, city.crs, columns)


@app.command()
def routes(
    map_file: MapFile,
    out: OutFolder = None,
    size: Size = 10,
    count: Count = 1000,
    regions: Regions = None,
    layer: Layer = None,
    gap: Gap = None,
    planar: Planar = False,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Turn uniform regions into closed patrol routes, and count the routes on each street."""
    from ..runtime.files import staged_folder

    city, summary = open_map(map_file, layer, gap, planar)
    found = _routes(city, regions, size, count, seed)
    if out:
        from ..city.map_files import write_features
        from ..city.plots import save_routes

        with staged_folder(out, "streets.geojson") as folder:
            columns = {"route": range(len(found.lanes)), "length": found.lengths()}
            columns["streets"] = [" ".join(map(str, (lanes // 2).tolist())) for lanes in found.lanes]
            write_features(folder / "routes.geojson", found.lines(), city.crs, columns)
            _write_streets(folder, city, found)
            save_routes(found, folder / "routes.png")
    figures = {"streets": len(found.loads), "routes": len(found.lanes), "mean_length": float(found.lengths().mean())}
    figures |= {"highest_load": int(found.loads.max()), "parted_regions": found.parted}
    if as_json:
        print_json(summary | figures)
        return
    print(
        "{routes:,} routes, {mean_length:,.0f} long on average. The busiest street has {highest_load:,}.".format(
            **figures
        )
    )
    if found.parted:
        print(f"{found.parted:,} regions have a detached part, which their routes leave out.")


@app.command()
def traffic(
    map_file: Annotated[Path | None, typer.Argument(metavar="[MAP]", help="Without one, cars drive on a ring.")] = None,
    out: OutFolder = None,
    model: Annotated[str, typer.Option(help="nasch (Nagel–Schreckenberg) or hybrid (follow the leader).")] = "nasch",
    cars: Annotated[int | None, typer.Option(help="Default: 25 a km on a ring, and 4 a km of lane on a map.")] = None,
    seconds: Annotated[int, typer.Option(min=2, help="Simulated time.")] = 3600,
    window: Annotated[int, typer.Option(help="Seconds behind each row of speeds.")] = 60,
    vmax: Annotated[int | None, typer.Option(help="nasch: cells of 7.5 m a second. Default: 5, on a map 2.")] = None,
    slowing: Annotated[float | None, typer.Option(help="nasch: the chance of braking. Default: 0.3.")] = None,
    metres: Annotated[int, typer.Option(min=100, help="The ring's length.")] = 7500,
    size: Size = 10,
    count: Count = 200,
    regions: Regions = None,
    layer: Layer = None,
    gap: Gap = None,
    planar: Planar = False,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Simulate cars on a ring, or on a map's patrol routes."""
    from ..city.traffic import traffic_model

    rules = traffic_model(model, 2 if map_file and model == "nasch" and vmax is None else vmax, slowing)
    if map_file is None and regions is not None:
        raise HardmodeError("--regions needs the map that they were drawn on.")
    if map_file is None:
        figures = _on_ring(rules, metres, metres // 40 if cars is None else cars, seconds, seed, out)
        line = "{cars:,} cars on the ring: {cars_per_hour:,.0f} an hour pass a point, at {mean_speed:.1f} km/h."
    else:
        city, summary = open_map(map_file, layer, gap, planar)
        found = _routes(city, regions, size, count, seed)
        cars = max(1, round(8 * city.streets.lengths[found.loads > 0].sum() / 1000)) if cars is None else cars
        figures = summary | _on_map(rules, city, found, cars, seconds, min(window, seconds), seed, out)
        line = "{cars:,} cars drove at {mean_speed:.1f} km/h; {stuck:,} stood still through the last window."
    print_json(figures) if as_json else print(line.format(**figures))


def _on_ring(model: "Model", metres: int, cars: int, seconds: int, seed: int, out: Path | None) -> dict[str, Any]:
    import numpy as np

    from ..city.traffic import ring_flow
    from ..runtime.files import staged_folder

    cells = round(metres / model.cell_metres)

    def figures(count: int, duration: int) -> tuple[float, float]:
        flow = ring_flow(cells, count, round(duration / model.step_seconds), model, seed)
        return 1000 * count / (cells * model.cell_metres), 3600 * flow / model.step_seconds

    density, flow = figures(cars, seconds)
    if out:
        from ..city.plots import save_ring

        with staged_folder(out, "flow.csv") as folder:
            counts = np.unique(np.ceil(np.linspace(0.1, 1, _RING_DENSITIES) ** 2 * (cells // model.spacing))).astype(
                int
            )
            flows = np.array([figures(count, min(seconds, 600)) for count in counts])
            np.savetxt(folder / "flow.csv", flows, "%.6g", ",", header="cars_per_km,cars_per_hour", comments="")
            save_ring(model, cells, cars, flows, seed, folder / "traffic.png")
    return {"cars": cars, "cars_per_km": density, "cars_per_hour": flow, "mean_speed": flow / density}


def _on_map(
    model: "Model", city: "Map", found: "Routes", cars: int, seconds: int, window: int, seed: int, out: Path | None
) -> dict[str, Any]:
    import numpy as np
    import pandas as pd

    from ..city.traffic import drive_routes
    from ..runtime.files import staged_folder
    from ..runtime.tables import write_table

    driven = drive_routes(found, cars, seconds, window, model, seed)
    if out:
        from ..city.plots import save_traffic

        times = pd.Index(window * np.arange(1, len(driven.speeds) + 1), name="seconds")
        speeds = pd.DataFrame(driven.speeds, times).add_prefix("street_")
        with staged_folder(out, "streets.geojson") as folder:
            write_table(speeds.reset_index(), folder / "speeds.csv")
            _write_streets(folder, city, found, speed=speeds.mean().to_numpy())
            save_traffic(found, driven, speeds.mean().to_numpy(), folder / "traffic.png")
    return {"streets": len(found.loads), "cars": cars, "mean_speed": driven.mean_speed, "stuck": driven.stuck}
