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


def read_shapes(file: Path, layer: str | None) -> Any:
    """A GeoSeries, in the file's order and coordinates."""
    if not file.exists():  # GDAL would take the name for an address
        raise HardmodeError(f"There is no {file}. Name a GeoJSON, GeoPackage, Shapefile or GraphML file.")
    require_size(file, file.stat().st_size)
    if file.suffix.lower() == ".graphml":
        return _read_graphml(file)
    try:
        layers = geopandas.list_layers(file.resolve()).dropna()["name"].tolist()
        if len(layers) != 1 and layer not in layers:
            raise HardmodeError(f"{file} has these layers of shapes: {layers}. Choose one with --layer.")
        shapes = geopandas.read_file(file.resolve(), layer=layer or layers[0], columns=[], on_invalid="fix").geometry
    except (RuntimeError, UnicodeDecodeError) as error:
        raise HardmodeError(f"Cannot read {file} as a map: {str(error).split(';')[0]}") from error
    if file.suffix.lower() in (".geojson", ".json") and (listed := _count_features(file)) > len(shapes):
        raise HardmodeError(f'{file}: {listed - len(shapes)} of its features lack "type": "Feature". Add it.')
    return shapes


def _count_features(file: Path) -> int:
    """GDAL passes over a malformed feature in silence, which would renumber the zones."""
    with suppress(ValueError, TypeError):  # GDAL reads more than strict JSON
        return len(json.loads(file.read_bytes(), object_hook=lambda entry: entry.get("features")))
    return 0


def _read_graphml(file: Path) -> Any:
    import networkx

    try:
        graph = networkx.read_graphml(file, force_multigraph=True)
        places = {node: (float(data["x"]), float(data["y"])) for node, data in graph.nodes(data=True)}
        lines = [
            shapely.from_wkt(data["geometry"])
            if data.get("geometry")
            else shapely.LineString([places[start], places[end]])
            for start, end, data in graph.edges(data=True)
        ]
        return geopandas.GeoSeries(lines, crs=graph.graph.get("crs"))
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
