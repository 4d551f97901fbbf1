"""Maps and patrol routes."""

import json
import warnings

import geopandas
import networkx
import numpy as np
import pytest
import shapely
from processes import hardmode

from hardmode.city import load_map, patrol_routes
from hardmode.runtime.errors import HardmodeError
from hardmode.samplers import sample_regions

pytestmark = pytest.mark.usefixtures("folder")

GRID = [shapely.box(x, y, x + 100, y + 100) for y in (0, 100, 200) for x in (0, 100, 200)]


def saved(shapes, name="map.geojson", crs="EPSG:2154", **options):
    placed = geopandas.GeoSeries(shapes, crs="EPSG:2154").translate(700_000, 7_000_000)
    placed.to_crs(crs).to_file(name, **options)
    return name


@pytest.mark.parametrize(("name", "crs"), [("a.geojson", "EPSG:4326"), ("a.gpkg", "EPSG:3857"), ("a.shp", "EPSG:2154")])
def test_each_format_gives_the_same_graph_in_metres(name, crs):
    city = load_map(saved(GRID, name, crs))
    assert city.summary() == {"zones": 9, "neighbour_pairs": 12, "pieces": 1, "notes": []}
    assert patrol_routes(city, [[4]]).lengths() == pytest.approx([400], rel=0.005)


def without_crs(shapes, name):
    with warnings.catch_warnings(action="ignore"):
        geopandas.GeoSeries(list(shapes)).to_file(name)
    return name


@pytest.mark.parametrize("name", ["bare.shp", "bare.gpkg"])
def test_a_city_in_degrees_that_names_no_crs_is_measured_in_metres(name):
    city = load_map(without_crs(geopandas.read_file(saved(GRID, crs="EPSG:4326")).geometry, name))
    assert patrol_routes(city, [[4]]).lengths() == pytest.approx([400], rel=0.005)


def test_real_maps_keep_their_lengths_without_their_crs(data, folder):
    lille, streets = data / "cities" / "lille_iris.geojson", data / "streets" / "maisons_laffitte.graphml"
    graph = networkx.read_graphml(streets)
    del graph.graph["crs"]
    networkx.write_graphml(graph, "bare.graphml")
    for whole, bare in [
        (lille, without_crs(geopandas.read_file(lille).geometry, "bare.shp")),
        (streets, "bare.graphml"),
    ]:
        assert load_map(bare).streets.lengths.sum() == pytest.approx(load_map(whole).streets.lengths.sum(), rel=1e-4)


@pytest.mark.parametrize(("name", "side"), [("a.shp", 10), ("a.shp", 0.05), ("a.gpkg", 0.5), ("a.geojson", 0.5)])
def test_a_map_that_could_be_degrees_or_a_plane_has_neighbours_and_no_lengths(name, side):
    without_crs(shapely.transform(GRID, lambda points: points * side / 100), name)
    assert load_map(name).summary()["neighbour_pairs"] == 12
    with pytest.raises(HardmodeError, match=r"names no CRS.*--planar"):
        patrol_routes(load_map(name), [[4]]).lengths()
    assert patrol_routes(load_map(name, planar=True), [[4]]).lengths() == pytest.approx([4 * side])


def test_columbus_is_not_measured_as_a_country(data):
    result = hardmode("city", "routes", str(data / "cities" / "columbus.geojson"), "--count", "10")
    assert result.returncode == 2
    assert "could be degrees or plane units" in result.stderr


def test_wide_zones_are_degrees_where_the_file_says_so():
    geopandas.GeoSeries([shapely.box(0, 0, 1, 1)], crs="EPSG:4326").to_file("wide.geojson")
    assert load_map("wide.geojson").streets.lengths.sum() == pytest.approx(443_770, rel=0.001)


def test_slivers_overlaps_unmatched_corners_and_bow_ties_are_mended_and_reported():
    wide, bow_tie = shapely.box(0, 100.05, 200, 200), shapely.Polygon([(500, 0), (600, 100), (600, 0), (500, 100)])
    summary = load_map(saved([shapely.box(0, 0, 101, 100), GRID[1], wide, bow_tie])).summary()
    assert (summary["neighbour_pairs"], summary["pieces"]) == (3, 2)
    for words, note in zip(
        ["feature 3", "Matched borders", "several parts", "2 pieces"], summary["notes"], strict=True
    ):
        assert words in note


@pytest.mark.parametrize(
    ("odd", "message"),
    [(None, "no geometry"), (shapely.Point(0, 0), "is not a Polygon"), (GRID[0], "lies mostly under other zones")],
)
def test_what_cannot_be_mended_is_refused_by_number(odd, message):
    with pytest.raises(HardmodeError, match=rf"feature [09] \(counting from 0\).* {message}"):
        load_map(saved([*GRID, odd]))


def test_a_file_with_several_layers_needs_one_named():
    saved(GRID, "two.gpkg", layer="all")
    saved(GRID[:2], "two.gpkg", layer="few")
    with pytest.raises(HardmodeError, match="--layer"):
        load_map("two.gpkg")
    assert len(load_map("two.gpkg", layer="few").zones) == 2


def test_street_lines_become_blocks():
    lines = [
        shapely.LineString(np.roll([(-50, at), (300, at)], turn, axis=1))
        for at in range(0, 301, 100)
        for turn in (0, 1)
    ]
    summary = load_map(saved(lines)).summary()
    assert (summary["zones"], summary["neighbour_pairs"]) == (9, 12)
    assert summary["notes"][0].startswith("14% of the streets' length")


def test_a_route_passes_by_a_hole_even_one_that_touches_the_outside_at_a_corner():
    routes = patrol_routes(load_map(saved(GRID), planar=True), [[0, 1, 2, 3, 5, 6, 7, 8], [0, 1, 2, 3, 5, 6, 7]])
    assert routes.lengths().tolist() == [1200, 1200]
    assert [shapely.Polygon(line).area for line in routes.lines()] == [90_000, 80_000]


@pytest.mark.parametrize("name", ["cities/lille_iris.geojson", "streets/maisons_laffitte.graphml"])
def test_routes_on_real_maps_are_the_outer_rings(name, data):
    city = load_map(data / name)
    regions = sample_regions(city.adjacency, 15, 60)
    routes = patrol_routes(city, regions)
    for region, line in zip(regions, routes.lines(), strict=True):
        parts = shapely.get_parts(shapely.union_all(city.zones[region]))
        assert line.is_closed
        assert shapely.is_ccw(line)
        assert len(parts) > 1 or shapely.equals(line, parts[0].exterior)
    assert (routes.loads * city.streets.lengths).sum() == pytest.approx(routes.lengths().sum())


def test_the_commands_go_from_a_map_to_kriged_streets():
    def command(line):
        result = hardmode(*line.split(), "--json")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    saved([shapely.box(x, y, x + 200, y + 200) for y in range(0, 1200, 200) for x in range(0, 1200, 200)])
    drawn = command("sample regions map.geojson --size 5 --count 50 --out regions.jsonl")
    assert (drawn["zones"], drawn["neighbour_pairs"]) == (36, 60)
    assert command("city routes map.geojson --regions regions.jsonl --out out")["routes"] == 50
    written = geopandas.read_file("out/routes.geojson")
    assert written.crs == "EPSG:4326"
    assert written.to_crs("EPSG:2154").length.to_numpy() == pytest.approx(written["length"], rel=0.005)
    assert command("city traffic map.geojson --regions regions.jsonl --cars 300 --seconds 1200 --out out")["stuck"] < 30
    kriged = command("city krige map.geojson out/speeds.csv --hide 20 --out field")
    assert kriged["rmse"] < kriged["neighbours_rmse"] * 1.2
    assert len(geopandas.read_file("field/field.geojson")) == kriged["nodes"] == 80
    assert command("city traffic --model hybrid --seconds 100 --metres 1500 --out ring")["cars_per_hour"] > 500


def test_a_malformed_feature_does_not_renumber_the_zones(folder):
    file = folder / saved(GRID)
    file.write_text(file.read_text().replace('"Feature"', '"feature"', 1))
    with pytest.raises(HardmodeError, match="1 of its features"):
        load_map(file)
