"""`hardmode city routes` and `traffic`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..city.folders import RING, ROUTES, TRAFFIC, output_folder
from ..runtime.errors import HardmodeError
from ..runtime.files import read_json_lines
from .common import AsJson, Gap, Layer, MapFile, OutFolder, Planar, Seed, open_map, print_json

if TYPE_CHECKING:
    from ..city.maps import Map
    from ..city.routes import Routes

app = typer.Typer(no_args_is_help=True, help="Patrol routes, traffic and kriging on maps.", rich_markup_mode=None)

Size = Annotated[int, typer.Option(help="Zones in each region.")]
Count = Annotated[int, typer.Option(help="Regions to draw.")]
Regions = Annotated[Path | None, typer.Option(help="Take the regions from this file of `sample regions`.")]


def _routes(city: Map, regions: Path | None, size: int, count: int, seed: int) -> Routes:
    from ..city.routes import patrol_routes
    from ..samplers.regions import sample_regions

    zones = read_json_lines(regions, "zones") if regions else sample_regions(city.adjacency, size, count, seed).tolist()
    return patrol_routes(city, zones)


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
    with output_folder(out, ROUTES, map_file, regions) as folder:
        city, summary = open_map(map_file, layer, gap, planar)
        found = _routes(city, regions, size, count, seed)
        if folder:
            from ..city.outputs import write_routes

            write_routes(folder, city, found)
    figures = {"streets": len(found.loads), "routes": len(found.lanes), "mean_length": float(found.lengths().mean())}
    figures |= {"highest_load": int(found.loads.max()), "parted_regions": found.parted}
    if as_json:
        print_json(summary | figures)
        return
    line = "{routes:,} routes, {mean_length:,.0f} long on average. The busiest street has {highest_load:,}."
    print(line.format(**figures))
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
    from ..city.traffic import drive_routes, ring_figures, traffic_model

    rules = traffic_model(model, vmax, slowing, on_map=map_file is not None)
    if map_file is None and regions is not None:
        raise HardmodeError("--regions needs the map that they were drawn on.")
    if map_file is None:
        cells, cars = round(metres / rules.cell_metres), metres // 40 if cars is None else cars
        with output_folder(out, RING) as folder:
            figures = ring_figures(cells, cars, seconds, rules, seed)
            if folder:
                from ..city.outputs import write_ring

                write_ring(folder, rules, cells, cars, seconds, seed)
        line = "{cars:,} cars on the ring: {cars_per_hour:,.0f} an hour pass a point, at {mean_speed:.1f} km/h."
    else:
        with output_folder(out, TRAFFIC, map_file, regions) as folder:
            city, figures = open_map(map_file, layer, gap, planar)
            found, window = _routes(city, regions, size, count, seed).for_cars, min(window, seconds)
            cars = max(1, round(4 * found.lane_km)) if cars is None else cars
            driven = drive_routes(found, cars, seconds, window, rules, seed)
            if folder:
                from ..city.outputs import write_traffic

                write_traffic(folder, city, found, driven, window)
        figures |= {"streets": len(found.loads), "cars": cars, "mean_speed": driven.mean_speed, "stuck": driven.stuck}
        line = "{cars:,} cars drove at {mean_speed:.1f} km/h; {stuck:,} stood still through the last window."
    print_json(figures) if as_json else print(line.format(**figures))
