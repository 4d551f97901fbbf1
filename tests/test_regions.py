"""The region sampler, against enumeration."""

from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from lattice import FALSE_ALARM_RATE, p_value

from hardmode.city import load_map
from hardmode.runtime.errors import HardmodeError
from hardmode.samplers import sample_regions


def every_region(graph, size):
    regions = {frozenset([node]) for node in graph}
    for _ in range(size - 1):
        regions = {
            region | {other} for region in regions for node in region for other in graph[node] if other not in region
        }
    return [tuple(sorted(region)) for region in regions]


def uniformity(graph, size):
    states = every_region(graph, size)
    draws = sample_regions(nx.to_scipy_sparse_array(graph, range(len(graph))), size, max(4000, 12 * len(states)))
    return p_value(list(map(tuple, draws.tolist())), states)


@pytest.mark.parametrize(
    ("graph", "size"),
    [
        (nx.path_graph(30), 1),
        (nx.path_graph(30), 12),
        (nx.cycle_graph(12), 5),
        (nx.cycle_graph(40), 39),
        (nx.star_graph(12), 4),
        (nx.disjoint_union_all([nx.path_graph(40), nx.complete_graph(8), nx.path_graph(3), nx.grid_2d_graph(3, 3)]), 6),
    ],
)
def test_regions_are_uniform_on_paths_cycles_and_graphs_in_pieces(graph, size):
    assert uniformity(graph, size) > FALSE_ALARM_RATE


@pytest.mark.parametrize(
    ("name", "pairs", "size"), [("lille_iris", 269, 5), ("columbus", 100, 6), ("lille_metropole_iris", 673, 4)]
)
def test_regions_are_uniform_on_real_maps(name, pairs, size, data):
    city = load_map(data / "cities" / f"{name}.geojson")
    assert city.summary()["neighbour_pairs"] == pairs
    assert uniformity(nx.from_scipy_sparse_array(city.adjacency), size) > FALSE_ALARM_RATE


def test_plain_growth_fails_the_same_test():
    graph, rng, draws = nx.convert_node_labels_to_integers(nx.grid_2d_graph(4, 4)), np.random.default_rng(0), []
    for _ in range(4000):
        region = {int(rng.integers(16))}
        while len(region) < 4:
            region.add(int(rng.choice(sorted(nx.node_boundary(graph, region)))))
        draws.append(tuple(sorted(region)))
    assert p_value(draws, every_region(graph, 4)) < FALSE_ALARM_RATE < uniformity(graph, 4)


def test_large_regions_are_connected_unrelated_and_shared_evenly_between_twin_pieces():
    graph = nx.disjoint_union(nx.grid_2d_graph(12, 12), nx.grid_2d_graph(12, 12))
    draws = sample_regions(nx.to_scipy_sparse_array(graph), 40, 2000)
    assert all(nx.is_connected(graph.subgraph(region)) and len(set(region)) == 40 for region in draws[:100].tolist())
    in_first = draws[:, 0] < 144
    assert in_first.mean() == pytest.approx(0.5, abs=0.045)
    assert np.mean([first == second for first, second in pairwise(in_first)]) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("adjacency", "message"),
    [
        (np.zeros((3, 3)), "the largest piece of the map has 1"),
        (np.ones((2, 3)), "must be square"),
        ([[0, 1], [0, 0]], "must be symmetric, but row 0, column 1"),
        ([[0, np.nan], [1, 0]], "holds nan in row 0, column 1"),
    ],
)
def test_bad_graphs_are_named(adjacency, message):
    with pytest.raises(HardmodeError, match=message):
        sample_regions(adjacency, 2)
