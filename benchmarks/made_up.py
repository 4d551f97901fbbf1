"""Seeded inputs of any size for timing. Nothing in the product was tuned on them."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd


def write_games(file, rows, rng):
    """A table of 27 numbers and three categories, with a winner."""
    numbers = rng.normal(size=(rows, 27)).round(3)
    table = pd.DataFrame(numbers).add_prefix("stat_")
    for name, count in (("map", 8), ("mode", 3), ("region", 12)):
        table[name] = pd.Series(rng.integers(count, size=rows)).map(f"{name} {{}}".format)
    lead = numbers[:, :10].sum(axis=1) / 2 + numbers[:, 10] * numbers[:, 11] + (table["mode"] == "mode 1")
    table.assign(won=(lead > rng.logistic(size=rows)).astype(int)).to_csv(file, index=False)


def write_matches(file, count, rng, heroes=120):
    picks = np.concatenate([rng.random((5000, heroes)).argsort(axis=1)[:, :10] for _ in range(0, count, 5000)])[:count]
    strengths, counters = rng.normal(0, 0.2, heroes), rng.normal(0, 0.04, (heroes, heroes))
    lead = strengths[picks] @ np.repeat([1, -1], 5)
    lead += (counters - counters.T)[picks[:, :5, None], picks[:, None, 5:]].sum(axis=(1, 2))
    names = [f"{side}_{slot}" for side in ("radiant", "dire") for slot in range(1, 6)]
    table = pd.DataFrame(picks + 1, columns=names)
    table.assign(radiant_win=lead > rng.logistic(size=count)).to_csv(file, index=False)


def write_zones(file, count, rng):
    """Voronoi cells about 300 m wide."""
    import shapely

    side = 300 * np.sqrt(count)
    square = shapely.box(1000, 1000, 1000 + side, 1000 + side)
    cells = shapely.voronoi_polygons(shapely.multipoints(1000 + side * rng.random((count, 2))), extend_to=square)
    zones = shapely.to_geojson(shapely.intersection(shapely.get_parts(cells), square))
    features = [{"type": "Feature", "properties": {}, "geometry": json.loads(zone)} for zone in zones]
    file.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def write_sensors(weights_file, readings_file, nodes, times, rng):
    """A smooth field on random points. A third have no sensor, and 2% of the other readings are missing."""
    places = rng.random((nodes, 2)) * np.sqrt(nodes)
    squares = ((places[:, None] - places) ** 2).sum(axis=2)
    pd.DataFrame((np.exp(-squares / 2) * (squares < 4)).round(3)).to_csv(weights_file, index=False, header=False)
    field = 50 + 3 * rng.normal(size=(times, nodes)) @ np.exp(-squares / 4) + rng.normal(size=(times, nodes))
    field[(rng.random(field.shape) < 0.02) | (rng.random(nodes) < 1 / 3)] = np.nan
    pd.DataFrame(field.round(2)).add_prefix("sensor_").to_csv(readings_file, index=False)


def write_inputs(folder, seed):
    rng = np.random.default_rng(seed)
    for rows in (2000, 200_000):
        write_games(folder / f"games{rows}.csv", rows, rng)
    for count in (5000, 1_000_000):
        write_matches(folder / f"matches{count}.csv", count, rng)
    for count in (100, 10_000):
        write_zones(folder / f"zones{count}.geojson", count, rng)
    for nodes in (100, 2000):
        write_sensors(folder / f"weights{nodes}.csv", folder / f"readings{nodes}.csv", nodes, 500, rng)


if __name__ == "__main__":
    write_inputs(Path.cwd(), int(sys.argv[1]))
