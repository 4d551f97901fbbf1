"""From a map to kriged congestion:  python examples/congestion.py MAP

Cars drive patrol routes, one street in five gets a sensor, and kriging guesses the rest.
"""

import sys

import numpy as np

from hardmode.city import drive_routes, krige, load_map, patrol_routes
from hardmode.city.kriging import hidden_scores
from hardmode.samplers import sample_regions

city = load_map(sys.argv[1])
routes = patrol_routes(city, sample_regions(city.adjacency, size=10, count=200))
truth = drive_routes(routes, cars=int(12 * routes.for_cars.lane_km), seconds=3600, window=120).speeds

has_sensor = np.random.default_rng(0).random(truth.shape[1]) < 0.2
readings = np.where(has_sensor, truth, np.nan)
field = krige(city.streets.adjacency(), readings)

scores = hidden_scores(field, city.streets.adjacency(), readings, truth)
print(f"{has_sensor.sum()} sensors on {len(has_sensor)} streets. Errors in km/h:")
print("kriging {rmse:.1f}, neighbours' mean {neighbours_rmse:.1f}; intervals cover {coverage:.0%}".format(**scores))
