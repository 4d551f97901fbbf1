"""The automata."""

import runpy
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import shapely

from hardmode.city import drive_ring, drive_routes, evolve, patrol_routes
from hardmode.city.driving import MOVED, PLACE, SPEED, Network, network_step
from hardmode.city.maps import Map
from hardmode.city.traffic import Roads, ring_flow, traffic_model
from hardmode.samplers import sample_regions

MODELS = [traffic_model(), traffic_model("hybrid")]


def grid(widths):
    edges = np.cumsum([0, *widths])
    spans = list(pairwise(edges))
    return Map(np.array([shapely.box(x, y, right, top) for y, top in spans for x, right in spans]), None, ())


def test_all_cells_move_at_once_and_cannot_change_the_past():
    def shift(old, new, rng):
        for cell in range(3):
            new[cell] = old[cell - 1]

    assert [labels.tolist() for labels in evolve(shift, [1, 2, 3], 2)] == [[3, 1, 2], [2, 3, 1]]
    with pytest.raises(ValueError, match="read-only"):
        next(evolve(lambda old, new, rng: old.fill(0), [1], 1))


@pytest.mark.parametrize(("density", "slowing"), [(0.1, 0.5), (0.5, 0.25), (0.8, 0.3)])
def test_the_exact_flow_at_top_speed_one(density, slowing):
    exact = (1 - np.sqrt(1 - 4 * (1 - slowing) * density * (1 - density))) / 2
    flow = ring_flow(5000, round(5000 * density), 10_000, traffic_model(vmax=1, slowing=slowing))
    assert flow == pytest.approx(exact, rel=0.01)


@pytest.mark.parametrize("model", MODELS)
def test_on_a_ring_cars_keep_their_order_and_their_distance(model):
    for labels in drive_ring(1000, 150, 3000, model):
        gaps = (np.roll(labels[PLACE], -1) - labels[PLACE]) % 1000
        assert gaps.min() >= model.spacing
        assert gaps.sum() == 1000


@pytest.mark.parametrize(
    ("model", "cells", "jams"),
    [
        (MODELS[0], 1200, True),
        (traffic_model(slowing=0), 1200, False),
        (MODELS[0], 9000, False),
        (MODELS[1], 3000, True),
    ],
)
def test_jams_arise_from_even_traffic_when_it_is_dense_and_random(model, cells, jams):
    *_, labels = drive_ring(cells, 200, 6000, model)
    assert ((labels[SPEED] == 0).mean() > 0.03) == jams
    assert (labels[SPEED] >= 0.6 * model.top_speed).mean() > 0.1


@pytest.mark.parametrize("model", MODELS)
def test_on_streets_no_car_is_lost_overlaps_or_leaves_its_route(model):
    city = grid([90, 5, 60, 12, 80])
    roads = Roads(patrol_routes(city, sample_regions(city.adjacency, 6, 40)), model)
    routes, moved = None, 0
    for labels in roads.drive(120, 2000, seed=0):
        now = np.searchsorted(roads.route_ends, labels[PLACE], side="right")
        assert len(set(roads.cells[labels[PLACE]])) == 120
        assert routes is None or (now == routes).all()
        routes, moved = now, moved + labels[MOVED]
    assert moved.min() > 20


@pytest.mark.parametrize(("ranks", "places"), [([9, 1, 5], [1, 2]), ([1, 9, 5], [0, 3])])
def test_the_quieter_street_gives_way(ranks, places):
    """Two routes of two cells each, which share the second."""
    cells, onward, junctions = np.array([0, 2, 1, 2]), np.array([1, 0, 3, 2]), np.array([1, 1, 0])
    network = Network(
        cells, onward, junctions, np.array(ranks), *(np.full(size, -1) for size in (3, 2, (2, 2), (2, 3)))
    )
    old, new = np.array([[[0, 2], [0, 0], [0, 0]]] * 2, np.int32)
    network_step(traffic_model(vmax=1, slowing=0), network, old, new, np.ones((1, 2), np.float32))
    assert new[PLACE].tolist() == places


def test_a_full_loop_does_not_lock():
    assert drive_routes(patrol_routes(grid([30]), [[0]]), cars=16, seconds=120).stuck == 0


def test_the_agents_example_shows_conformity(capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "agent_chain.py"))
    alone, some, much = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert abs(alone) < 0.02 < some < much
