"""Regions beside the thesis's chain, traffic beside numpy, kriging beside the neighbours' mean, and large inputs."""

import json
import random
import resource
import tempfile
import time
from pathlib import Path

import geopandas
import networkx as nx
import numpy as np
import shapely
from measuring import last_json_line, parser, show, summary
from scipy import sparse, spatial
from shapley_cases import DATA

from hardmode.city import drive_ring, drive_routes, krige, load_map, patrol_routes
from hardmode.city.kriging import hidden_scores
from hardmode.city.sensor_files import read_adjacency, read_readings
from hardmode.samplers import sample_regions
from hardmode.samplers.diagnostics import effective_sample_size

SEEDS, REGION, THESIS_SECONDS = range(5), 20, 4
COVERAGE_SEEDS = range(20)  # the calibration was designed on seeds from 100 up


def timed(function, *arguments):
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started


def thesis_regions(graph, region, rng):
    """The thesis's chain, with the right ratio: propose a uniform neighbouring region."""

    def moves(zones):
        inside = graph.subgraph(zones)
        removable = zones - set(nx.articulation_points(nx.Graph(inside)))
        holders = {other: [zone for zone in graph[other] if zone in zones] for other in nx.node_boundary(graph, zones)}
        return [(zone, other) for zone in removable for other, held in holders.items() if held != [zone]]

    options = moves(region)
    while True:
        gone, new = rng.choice(options)
        proposed = moves(proposal := region - {gone} | {new})
        if rng.random() < len(options) / len(proposed):
            region, options = proposal, proposed
        yield sorted(region)


def regions():
    """Effective samples a second, of the slower-mixing coordinate of a region's centre."""
    city = load_map(DATA / "cities" / "lille_iris.geojson")
    graph, centres = nx.from_scipy_sparse_array(city.adjacency), shapely.get_coordinates(shapely.centroid(city.zones))

    def effective(draws):
        return min(effective_sample_size(trace) for trace in np.moveaxis(centres[draws].mean(axis=2), 2, 0))

    starts, rates, chains = sample_regions(city.adjacency, REGION, len(SEEDS)).tolist(), [], []
    for seed, start in zip(SEEDS, starts, strict=True):
        draws, seconds = timed(sample_regions, city.adjacency, REGION, 50_000, seed)
        rates.append(effective(draws.reshape(4, -1, REGION)) / seconds)
        chain, deadline = thesis_regions(graph, set(start), random.Random(seed)), time.perf_counter() + THESIS_SECONDS
        chains.append(
            list(iter(lambda chain=chain, deadline=deadline: time.perf_counter() < deadline and next(chain), False))
        )
    length = min(map(len, chains))
    found = effective(np.array([chain[:length] for chain in chains]))
    thesis = found / sum(THESIS_SECONDS * length / len(chain) for chain in chains)
    return {"hardmode": summary(rates), "thesis": thesis, "thesis_samples": found, "ratio": np.median(rates) / thesis}


def numpy_ring(cells, cars, steps, seed):
    rng, places = np.random.default_rng(seed), (np.arange(cars) * cells // cars).astype(np.int32)
    speeds = np.zeros(cars, np.int32)
    for _ in range(steps):  # places are left unwrapped, which saves a modulo
        gaps = np.diff(places, append=places[:1] + cells) - 1
        speeds = np.minimum(np.minimum(speeds + 1, 5), gaps)
        speeds -= (rng.random(cars, np.float32) < 0.3) & (speeds > 0)
        places += speeds
        yield places


def traffic():
    """Million car updates a second."""
    results, runs = {}, {"hardmode": lambda *sizes, seed: drive_ring(*sizes, seed=seed), "numpy": numpy_ring}
    for cars in (1000, 100_000):
        for name, run in runs.items():
            steps = 20_000_000 // cars
            next(run(5 * cars, cars, 1, seed=0))
            times = [timed(sum, (1 for _ in run(5 * cars, cars, steps, seed=seed)))[1] for seed in SEEDS]
            results[f"{name}, {cars} cars"] = summary([20 / seconds for seconds in times])
    return results


def los_angeles_week():
    adjacency, names = read_adjacency(DATA / "traffic" / "los_adj.csv")
    return adjacency, read_readings(DATA / "traffic" / "los_speed.csv.gz", 207, names, None).to_numpy()


def los_angeles():
    """50 sensors hidden, and the last 30% of the week scored."""
    (adjacency, truth), rows = los_angeles_week(), []
    scored = np.where(np.arange(len(truth))[:, None] >= 0.7 * len(truth), truth, np.nan)
    for seed in SEEDS:
        readings = truth.copy()
        readings[:, np.random.RandomState(seed).choice(207, 50, replace=False)] = np.nan
        field, seconds = timed(krige, adjacency, readings)
        scores = hidden_scores(field, adjacency, readings, scored)
        rows.append(scores | {"seconds": seconds, "gain": 1 - scores["rmse"] / scores["neighbours_rmse"]})
    return {key: summary([row[key] for row in rows]) | {"mean": np.mean([row[key] for row in rows])} for key in rows[0]}


def made_up_field(rng):
    """10,000 nodes joined to their 6 nearest, and 100 times."""
    distances, nearest = spatial.KDTree(places := rng.random((10_000, 2))).query(places, 7)
    adjacency = sparse.csr_array(
        (np.exp(-((distances / 0.01) ** 2)).ravel(), (np.arange(70_000) // 7, nearest.ravel()))
    )
    adjacency = adjacency.maximum(adjacency.T)
    waves = np.cos(places @ rng.normal(0, 30, (2, 200)) + rng.uniform(0, 7, 200))
    return adjacency, rng.normal(0, 0.1, (100, 200)) @ waves.T + rng.normal(0, 0.2, (100, 10_000))


def large_field():
    """A fifth of the nodes have sensors."""
    adjacency, truth = made_up_field(rng := np.random.default_rng(0))
    readings = np.where(rng.random(10_000) < 0.2, truth, np.nan)
    field, seconds = timed(krige, adjacency, readings)
    return hidden_scores(field, adjacency, readings, truth) | {"seconds": seconds}


def coverage():
    """How often the 95% intervals hold what was hidden: whole sensors, single readings, or runs of 24."""

    def measure(adjacency, truth, share, length=None, seeds=COVERAGE_SEEDS):
        (times, nodes), shares = truth.shape, []
        for rng in map(np.random.default_rng, seeds):
            if length:
                is_hidden = (rng.random((times, nodes)) < share).repeat(length, axis=0)[:times]
            else:
                is_hidden = rng.permutation(nodes) < share * nodes
            readings = np.where(is_hidden, np.nan, truth)
            shares.append(hidden_scores(krige(adjacency, readings), adjacency, readings, truth)["coverage"])
        return summary(shares) | {"mean": np.mean(shares), "std": np.std(shares, ddof=1)}

    ngsim = np.loadtxt(DATA / "traffic" / "ngsim_speed_field.csv.gz", delimiter=",").T
    results, sets = {}, {"Los Angeles": los_angeles_week(), "NGSIM": (nx.adjacency_matrix(nx.path_graph(200)), ngsim)}
    for name, (adjacency, truth) in sets.items():
        results[f"{name}, a quarter of the sensors"] = measure(adjacency, truth, 0.25)
        results[f"{name}, three quarters of the sensors"] = measure(adjacency, truth, 0.75)
        results[f"{name}, single readings"] = measure(adjacency, truth[:500], 0.3, 1, SEEDS)
        results[f"{name}, runs of 24 readings"] = measure(adjacency, truth[:500], 0.2, 24, SEEDS)
    city = load_map(DATA / "cities" / "lille_iris.geojson")
    routes = patrol_routes(city, sample_regions(city.adjacency, 10, 200))
    speeds = drive_routes(routes, int(12 * routes.lane_km), window=120).speeds
    results["Lille, four fifths of the streets"] = measure(city.streets.adjacency(), speeds, 0.8)
    results["made up, four fifths of the nodes"] = measure(*made_up_field(np.random.default_rng(0)), 0.8, seeds=SEEDS)
    return results


def large_map(file):
    city, loading = timed(load_map, file)
    _, sampling = timed(lambda: sample_regions(city.adjacency, REGION, 10_000))
    return city.summary() | {"load_seconds": loading, "sample_seconds": sampling}


def large():
    points = shapely.multipoints(np.random.default_rng(0).random((100_000, 2)) * [0.8, 0.5] + [2.5, 50])
    zones = shapely.clip_by_rect(shapely.get_parts(shapely.voronoi_polygons(points)), 2.5, 50, 3.3, 50.5)
    with tempfile.TemporaryDirectory() as folder:
        geopandas.GeoSeries(zones, crs="EPSG:4326").to_file(file := f"{folder}/large.geojson")
        return {
            "map": last_json_line(Path(__file__), "--one", file),
            "field": last_json_line(Path(__file__), "--one", ""),
        }


def main():
    studies = {study.__name__: study for study in (regions, traffic, los_angeles, coverage, large)}
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=studies, action="append")
    arguments.add_argument("--one", help="one large job in this process: a map's file, or nothing for the field")
    options = arguments.parse_args()
    if options.one is not None:
        result = large_map(options.one) if options.one else large_field()
        print(json.dumps(result | {"peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6}))
        return
    results = {name: studies[name]() for name in options.only or studies}
    show(
        {"ratios": {"thesis_regions": results["regions"]["ratio"]} if "regions" in results else {}} | results,
        options.json,
    )


if __name__ == "__main__":
    main()
