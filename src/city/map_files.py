"""Shapes in and out of map files."""

import json
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from ..runtime.errors import HardmodeError
from ..runtime.files import require_size

try:
    import geopandas as geopandas
    import shapely as shapely
except ImportError as error:
    raise HardmodeError("Maps need the city extra: pip install geopandas networkx shapely") from error

LONGITUDE_LATITUDE = "EPSG:4326"
ACCESS_TAGS = ("motorcar", "motor_vehicle", "motor_vehi", "vehicle", "access")  # narrowest first; Shapefiles cut names
OTHER_WAYS = ("railway", "waterway", "aerialway", "barrier", "power")
_TAGS = ("highway", "fclass", "oneway", "junction", "other_tags", *ACCESS_TAGS, *OTHER_WAYS)


def is_geojson(file: Path) -> bool:
    return file.suffix.lower() in (".geojson", ".json")


def read_features(file: Path, layer: str | None) -> Any:
    """A GeoDataFrame in the file's order, with the tags that concern cars, and a CRS only if the file names one."""
    if not file.exists():  # GDAL would take the name for an address
        raise HardmodeError(f"There is no {file}. Name a GeoJSON, GeoPackage, Shapefile or GraphML file.")
    require_size(file, file.stat().st_size)
    if file.suffix.lower() == ".graphml":
        return _read_graphml(file)
    try:
        layers = geopandas.list_layers(file.resolve()).dropna()["name"].tolist()
        if len(layers) != 1 and layer not in layers:
            raise HardmodeError(f"{file} has these layers of shapes: {layers}. Choose one with --layer.")
        columns = [spelling for tag in _TAGS for spelling in (tag, tag.upper(), tag.title())]
        options = {"ARRAY_AS_STRING": "YES"} if is_geojson(file) else {}  # pyogrio fails on a list of true and false
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Could not parse column")  # lists among words stay text, which is read
            warnings.filterwarnings("ignore", "invalid value")  # such a feature is refused later, by its number
            features = geopandas.read_file(
                file.resolve(), layer=layer or layers[0], columns=columns, on_invalid="fix", **options
            )
    except (RuntimeError, UnicodeDecodeError) as error:
        raise HardmodeError(f"Cannot read {file} as a map: {str(error).split(';')[0]}") from error
    if is_geojson(file):
        listed, names_crs = _outline(file)
        if listed > len(features):  # GDAL passes over these in silence, which would renumber the zones
            raise HardmodeError(f'{file}: {listed - len(features)} of its features lack "type": "Feature". Add it.')
        features = features if names_crs else features.set_crs(None, allow_override=True)
    return _with_lower_case_tags(features)


def _with_lower_case_tags(features: Any) -> Any:
    for column in [column for column in features.columns if not column.islower()]:
        values = features.pop(column).astype(object)
        features[column.lower()] = values.where(values.notna(), features.get(column.lower()))
    return features


def _outline(file: Path) -> tuple[int, bool]:
    """How many features a GeoJSON file lists, and whether it names a CRS."""

    def outline(entry: dict[str, Any]) -> tuple[int, bool]:
        features = entry.get("features")
        return len(features) if isinstance(features, list) else 0, entry.get("crs") is not None

    with suppress(ValueError):  # GDAL reads more than strict JSON
        if isinstance(found := json.loads(file.read_bytes(), object_hook=outline), tuple):
            return found
    return 0, True


def _edge_line(places: dict[str, tuple[float, float]], start: str, end: str, data: dict[str, Any]) -> Any:
    """The line from the edge's start to its end. An undirected graph of OSMnx keeps those as `from` and `to`."""
    if (str(data.get("from")), str(data.get("to"))) == (end, start):
        start, end = end, start
    if not data.get("geometry"):
        return shapely.LineString([places[start], places[end]])
    line = shapely.from_wkt(data["geometry"])
    to_first, to_last = shapely.distance(shapely.get_point(line, [0, -1]), shapely.Point(places[start]))
    return line.reverse() if to_last < to_first else line


def _read_graphml(file: Path) -> Any:
    import networkx

    try:
        graph = networkx.read_graphml(file, force_multigraph=True)
        places = {node: (float(data["x"]), float(data["y"])) for node, data in graph.nodes(data=True)}
        edges = list(graph.edges(data=True))
        tags = [{key: data[key] for key in _TAGS if key in data} for *_, data in edges]
        # Without the tag, a graph that gives some streets an arc each way means its other arcs as one-way.
        if graph.is_directed() and any(start != end and graph.has_edge(end, start) for start, end, _ in edges):
            tags = [{"oneway": "yes"} | own for own in tags]
        lines = [_edge_line(places, *edge) for edge in edges]
        return geopandas.GeoDataFrame(tags, geometry=lines, crs=graph.graph.get("crs") or None)
    except (
        ParseError,
        networkx.NetworkXError,
        KeyError,
        ValueError,
        RuntimeError,
        shapely.errors.GEOSException,
    ) as error:
        raise HardmodeError(f"{file} is not GraphML as OSMnx saves it, with x and y on each node: {error}") from error


def write_features(file: Path, shapes: Any, crs: Any, properties: dict[str, Any]) -> None:
    """GeoJSON, in longitude and latitude where the map has a place on Earth."""
    frame = geopandas.GeoDataFrame(properties, geometry=shapes, crs=crs)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        (frame.to_crs(LONGITUDE_LATITUDE) if crs else frame).to_file(file, driver="GeoJSON", COORDINATE_PRECISION=8)
