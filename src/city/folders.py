"""The files that each city command writes, and how to tell them from a user's files of the same names."""

import json
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from ..runtime.outputs import Kind, first_line, staged_folder

PANEL_PIXELS = 682, 528


def _picture(panels: int) -> Kind:
    def recognises(file: Path) -> bool:
        from PIL import Image

        with Image.open(file, formats=["PNG"]) as image:
            width, height = PANEL_PIXELS
            return "Matplotlib" in image.info["Software"] and image.size == (panels * width, height)

    return Kind("a picture that this command drew", recognises)


def _features(name: str, always: set[str], sometimes: frozenset[str] = frozenset()) -> Kind:
    """Any other property is somebody's addition."""

    def recognises(file: Path) -> bool:
        features = json.loads(file.read_bytes())["features"]
        return {frozenset(feature["properties"]) - sometimes for feature in features} == {frozenset(always)}

    return Kind(f"a file of {name} that hardmode wrote", recognises)


def _header(file: Path) -> list[bytes]:
    """With the quotes that our writer puts around each name, and that spreadsheets and pandas leave out."""
    return first_line(file).removesuffix(b"\n").split(b",")


def _is_flow(file: Path) -> bool:
    return _header(file) == [b'"cars_per_km"', b'"cars_per_hour"']


def _is_speeds(file: Path) -> bool:
    time, *streets = _header(file)
    return time == b'"seconds"' and streets == [b'"street_%d"' % number for number in range(len(streets))]


def _is_field(file: Path) -> bool:
    """Its columns have the user's names, so it is known by its twin and its picture."""
    mean, std = (_header(file.with_name(name)) for name in ("mean.csv", "std.csv"))
    return mean == std and mean[0].startswith(b'"') and _picture(2).recognises(file.with_name("field.png"))


_STREETS = _features("streets", {"street", "length", "routes"}, frozenset({"speed", "motorcar", "oneway"}))
_ROUTES = _features("routes", {"route", "length", "streets"})

ROUTES = {"streets.geojson": _STREETS, "routes.geojson": _ROUTES, "routes.png": _picture(2)}
RING = {"flow.csv": Kind("a ring's table of flows", _is_flow), "traffic.png": _picture(2)}
TRAFFIC = {
    "streets.geojson": _STREETS,
    "speeds.csv": Kind("a table of simulated speeds", _is_speeds),
    "car_routes.geojson": _ROUTES,
    "traffic.png": _picture(3),
}
FIELD = dict.fromkeys(["mean.csv", "std.csv"], Kind("part of a whole kriged field", _is_field))
FIELD["field.png"] = _picture(2)
MAPPED_FIELD = FIELD | {"field.geojson": _features("kriged shapes", {"name", "mean", "std"})}


def output_folder(
    out: Path | None, kinds: dict[str, Kind], *inputs: Path | None
) -> AbstractContextManager[Path | None]:
    """Enter it before the work, so that a refusal comes first."""
    return staged_folder(out, kinds, inputs) if out else nullcontext()
