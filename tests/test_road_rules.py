"""Cars keep off footways, and to the direction of one-way streets."""

import json
from pathlib import Path

import geopandas
import networkx
import numpy as np
import pytest
import shapely
from processes import hardmode

from hardmode.city import drive_routes, load_map, patrol_routes
from hardmode.city.driving import PLACE
from hardmode.city.traffic import Roads, traffic_model
from hardmode.runtime.errors import HardmodeError
from hardmode.samplers import sample_regions

pytestmark = pytest.mark.usefixtures("folder")

# Two blocks, and between them a street that is drawn northwards.
MIDDLE = [(1100, 1000), (1100, 1050), (1100, 1100)]
AROUND = [[MIDDLE[0], (x, 1000), (x, 1100), MIDDLE[-1]] for x in (1000, 1200)]
ROAD = {"highway": "residential"}
NORTH, SOUTH, BOTH, NEITHER = {"north"}, {"south"}, {"north", "south"}, set()


def as_geojson(lines):
    features = [
        {"type": "Feature", "properties": tags, "geometry": {"type": "LineString", "coordinates": points}}
        for points, tags in lines
    ]
    Path("map.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return "map.geojson"


def as_graphml(lines):
    graph = networkx.MultiDiGraph()
    for points, tags in lines:
        graph.add_nodes_from((str(end), {"x": end[0], "y": end[1]}) for end in (points[0], points[-1]))
        texts = {key: str(value) for key, value in tags.items() if value is not None}
        graph.add_edge(str(points[0]), str(points[-1]), geometry=shapely.LineString(points).wkt, **texts)
    networkx.write_graphml(graph, "map.graphml")
    return "map.graphml"


def driven_lanes(city, regions, cars):
    """The lanes on which a car was seen, as lines in its direction."""
    roads = Roads(patrol_routes(city, regions), traffic_model(on_map=True))
    cells = np.concatenate([roads.cells[labels[PLACE]] for labels in roads.drive(cars, 300, seed=0)])
    lanes = np.unique(np.searchsorted(np.cumsum(roads.counts), cells, side="right"))
    lines = city.streets.lines[lanes // 2]
    return np.where(lanes % 2, shapely.reverse(lines), lines)


def directions_in_the_middle(file):
    lanes = driven_lanes(load_map(file), [[0], [1]], cars=20)
    middle = [line.coords for line in lanes if line.length < 150]
    return {"north" if points[0][1] < points[-1][1] else "south" for points in middle}


@pytest.mark.parametrize("save", [as_geojson, as_graphml])
@pytest.mark.parametrize(
    ("tags", "directions"),
    [
        *[({"oneway": value}, BOTH) for value in (None, "no", False, 0)],
        *[({"oneway": value}, NORTH) for value in ("yes", "true", True, 1, 1.0, [False, True], "[False, True]", "F")],
        *[({"oneway": value}, SOUTH) for value in ("-1", -1, "reverse", "T")],
        *[({"oneway": value}, NEITHER) for value in ("reversible", ["yes", "-1"])],
        ({"junction": "roundabout"}, NORTH),
        ({"junction": "roundabout", "oneway": "no"}, BOTH),
        ({"highway": "motorway"}, NORTH),
        *[({"highway": value}, NEITHER) for value in ("footway", "Steps", ["service", "footway"], "service;path")],
        ({"highway": ["residential", "unclassified"]}, BOTH),
        ({"highway": "pedestrian", "motor_vehicle": "yes"}, BOTH),
        ({"highway": "footway", "access": "yes"}, NEITHER),
        ({"highway": None, "railway": "rail"}, NEITHER),
        *[({"access": value}, NEITHER) for value in ("no", "private", ["yes", "no"])],
        ({"access": "destination"}, BOTH),
        ({"access": "no", "motorcar": "yes"}, BOTH),
        ({"access": "yes", "motor_vehicle": "no"}, NEITHER),
        ({"other_tags": '"lanes"=>"1","oneway"=>"-1"'}, SOUTH),
    ],
    ids=lambda value: str(sorted(value) if isinstance(value, set) else value),
)
def test_cars_obey_the_tags(tags, directions, save):
    assert directions_in_the_middle(save([(MIDDLE, ROAD | tags), *((line, ROAD) for line in AROUND)])) == directions


def test_a_street_is_closed_by_any_part_and_not_by_a_footway_drawn_over_it():
    footway, around = {"highway": "footway"}, [(line, ROAD) for line in AROUND]
    assert directions_in_the_middle(as_geojson([(MIDDLE[:2], ROAD), (MIDDLE[1:], footway), *around])) == NEITHER
    assert directions_in_the_middle(as_geojson([(MIDDLE, {"ONEWAY": "yes"}), (MIDDLE, footway), *around])) == NORTH


def test_a_clockwise_one_way_block_is_driven_clockwise():
    ring = [(1000, 1000), (1000, 1100), (1100, 1100), (1100, 1000), (1000, 1000)]
    (lane,) = driven_lanes(load_map(as_geojson([(ring, {"oneway": "yes"})])), [[0]], cars=3)
    assert not shapely.is_ccw(lane)


def test_a_park_has_patrol_routes_and_no_traffic():
    routes = patrol_routes(load_map(as_geojson([(line, {"highway": "path"}) for line in (MIDDLE, *AROUND)])), [[0]])
    assert routes.lengths().tolist() == [400]
    with pytest.raises(HardmodeError, match="No car can drive"):
        drive_routes(routes, cars=1)


def test_the_command_writes_where_cars_drove_and_its_streets_keep_their_rules():
    as_geojson([(MIDDLE, {"oneway": "-1"}), *((line, {}) for line in AROUND)])
    result = hardmode("city", "traffic", "map.geojson", "--size", "1", "--seconds", "120", "--out", "out")
    assert result.returncode == 0, result.stderr
    assert directions_in_the_middle("out/streets.geojson") == SOUTH
    assert geopandas.read_file("out/car_routes.geojson").is_closed.all()


@pytest.mark.parametrize("as_lines", [False, True])
def test_in_maisons_laffitte_cars_stay_on_the_arcs_that_are_roads(as_lines, data):
    graph = networkx.read_graphml(file := data / "streets" / "maisons_laffitte.graphml")
    places = {node: (float(own["x"]), float(own["y"])) for node, own in graph.nodes(data=True)}
    arcs = geopandas.GeoDataFrame(
        [
            own | {"geometry": shapely.from_wkt(own.get("geometry")) or shapely.LineString([places[u], places[v]])}
            for u, v, own in graph.edges(data=True)
        ],
        crs="EPSG:4326",
    )
    if as_lines:
        arcs.to_file(file := "arcs.geojson")
    city = load_map(file)
    is_barred = arcs["highway"].str.contains("foot|path|steps|cycle|pedestrian") | arcs["access"].isin(
        ["no", "private"]
    )
    roads = np.array(arcs[~is_barred].to_crs(city.crs).geometry)
    lanes = driven_lanes(city, sample_regions(city.adjacency, 10, 200), cars=500)
    assert shapely.length(lanes).sum() > 0.4 * shapely.length(roads).sum()  # avoiding nearly all would be no cure
    behind, ahead = (shapely.line_interpolate_point(lanes, share, normalized=True) for share in (0.49, 0.51))
    lane, road = shapely.STRtree(roads).query(behind, "dwithin", 0.01)
    is_along = shapely.line_locate_point(roads[road], ahead[lane]) > shapely.line_locate_point(
        roads[road], behind[lane]
    )
    assert len(set(lane[is_along])) == len(lanes)
