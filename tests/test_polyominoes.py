import csv
import random
from collections import Counter
from itertools import islice

import numpy as np
import pytest
from lattice import FALSE_ALARM_RATE, all_polyominoes, as_tuples, canonical, is_connected, p_value, perimeter_sites

from hardmode.runtime.errors import HardmodeError
from hardmode.samplers import sample_polyominoes, thesis_chain
from hardmode.samplers.board import new_board
from hardmode.samplers.diagnostics import lag_one_correlation
from hardmode.samplers.sweeps import measure

DRAWS = 100 * 2725


def squared_radius(shapes):
    return np.var(shapes, axis=-2).sum(axis=-1)


@pytest.mark.parametrize(("size", "shapes"), [(2, 2), (3, 6), (4, 19), (5, 63), (8, 2725), (10, 36446)])
def test_every_polyomino_is_equally_likely(size, shapes):
    assert len(all_polyominoes(size)) == shapes
    draws = as_tuples(sample_polyominoes(size, DRAWS, seed=1))
    assert p_value(draws, all_polyominoes(size)) > FALSE_ALARM_RATE


def octomino_moves(sites_from_whole_shape=False):
    """For each octomino, (result or None, chance) of: lift a uniform cell, drop it on a uniform perimeter site."""
    index = {shape: number for number, shape in enumerate(all_polyominoes(8))}
    for shape in index:
        moves = []
        for cell in shape:
            rest = [other for other in shape if other != cell]
            sites = perimeter_sites(shape if sites_from_whole_shape else rest)
            moves += [(index.get(canonical([*rest, site])), 1 / (8 * len(sites))) for site in sites]
        yield moves


def stationary_draws(rule):
    """Independent draws from the exact stationary law of a chain, so that only its bias can fail the test."""
    transitions = np.zeros((2725, 2725))
    for origin, moves in enumerate(octomino_moves(rule == "sites of the whole shape")):
        for target, chance in moves:
            if target is not None:
                transitions[origin, target] += chance
    valid_moves = np.array([sum(target is not None for target, _ in moves) for moves in octomino_moves()])
    if rule == "retry until connected":
        transitions /= transitions.sum(axis=1, keepdims=True)
    elif "ratio" in rule or "count" in rule:
        proposals = (transitions > 0).astype(float)
        counts = proposals.sum(axis=1)
        if rule == "propose moves, count shapes":
            proposals[:] = 0
            for origin, moves in enumerate(octomino_moves()):
                np.add.at(proposals[origin], [target for target, _ in moves if target is not None], 1)
            assert (proposals.sum(axis=1) == valid_moves).all()
        ratio = counts / counts[:, None] if rule == "printed ratio" else counts[:, None] / counts
        transitions = proposals / proposals.sum(axis=1, keepdims=True) * np.minimum(1, ratio)
    transitions += np.diag(1 - transitions.sum(axis=1))
    law = np.linalg.solve(np.eye(2725) - transitions.T + 1, np.ones(2725))
    return np.random.default_rng(0).choice(2725, DRAWS, p=law / law.sum()).tolist()


@pytest.mark.parametrize(
    "rule", ["printed ratio", "retry until connected", "sites of the whole shape", "propose moves, count shapes"]
)
def test_biased_chains_fail_the_same_test(rule):
    assert p_value(stationary_draws(rule), range(2725)) < FALSE_ALARM_RATE**3


def test_the_corrected_chain_passes_it():
    assert p_value(stationary_draws("corrected ratio"), range(2725)) > FALSE_ALARM_RATE


def test_the_benchmarks_plain_python_chain_is_uniform():
    chain = thesis_chain.run(thesis_chain.from_cells([(x, 0) for x in range(5)]), random.Random(0))
    draws = [canonical(thesis_chain.to_cells(shape)) for shape in islice(chain, 50, 150_000, 25)]
    assert p_value(draws, all_polyominoes(5)) > FALSE_ALARM_RATE


def test_perimeters_match_the_published_histogram(data):
    with (data / "polyominoes" / "exact_histograms.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if (row["statistic"], row["n"]) == ("edge_perimeter", "12")]
    exact = Counter()
    for row in rows:
        exact[max(int(row["value"]), 16)] += int(row["count"])  # pool the rarest
    perimeters = measure(new_board(12), sample_polyominoes(12, 200_000))[:, 1].clip(min=16)
    assert p_value(perimeters.tolist(), list(exact), list(exact.values())) > FALSE_ALARM_RATE


@pytest.mark.parametrize(("size", "count", "mean"), [(30, 20_000, 14.06), (100, 20_000, 68.16), (1000, 2000, 1325)])
def test_large_shapes_are_mixed_and_nearly_independent(size, count, mean):
    radii = squared_radius(sample_polyominoes(size, count))
    assert radii.mean() == pytest.approx(mean, abs=5 * radii.std() / np.sqrt(count) + 0.002 * mean)
    assert lag_one_correlation(radii[None]) < 0.1


@pytest.mark.parametrize("size", [1, 2, 57, 3000])
def test_shapes_are_connected_sorted_and_at_the_origin(size):
    shapes = sample_polyominoes(size, 5)
    assert shapes.shape == (5, size, 2)
    for shape in as_tuples(shapes):
        assert shape == canonical(set(shape))
        assert is_connected(shape)


def test_the_seed_fixes_the_draws():
    assert (sample_polyominoes(30, 50, seed=4) == sample_polyominoes(30, 50, seed=4)).all()
    assert (sample_polyominoes(30, 50, seed=4) != sample_polyominoes(30, 50, seed=5)).any()


def test_the_tilted_chain_matches_an_enumerated_law():
    def log_weight(shapes):
        return 0.5 * shapes[:, :, 0].max(axis=1) - 0.4 * squared_radius(shapes)

    states = all_polyominoes(7)
    draws = as_tuples(sample_polyominoes(7, 60_000, log_weight=log_weight))
    assert p_value(draws, states, np.exp(log_weight(np.array(states)))) > FALSE_ALARM_RATE
    assert p_value(draws, states) < FALSE_ALARM_RATE**3


def test_a_weight_of_zero_forbids_shapes():
    shapes = sample_polyominoes(7, 5000, log_weight=lambda batch: np.where(batch.max(axis=(1, 2)) < 3, 0, -np.inf))
    allowed = [shape for shape in all_polyominoes(7) if np.max(shape) < 3]
    assert p_value(as_tuples(shapes), allowed) > FALSE_ALARM_RATE


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"size": 0}, "size must be a whole number from 1"),
        ({"size": 2.5}, "size must be"),
        ({"size": 10**6}, "size must be"),
        ({"size": 5, "count": -1}, "count must be"),
        ({"size": 5, "seed": -1}, "seed must be"),
        ({"size": 10_000, "count": 10**6}, "write to a file"),
        ({"size": 5, "log_weight": lambda shapes: 0}, "one number per shape"),
        ({"size": 5, "log_weight": lambda shapes: np.full(len(shapes), np.nan)}, "NaN"),
        ({"size": 3, "log_weight": lambda shapes: np.full(len(shapes), -np.inf)}, "no shape that log_weight allows"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(HardmodeError, match=message):
        sample_polyominoes(**arguments)
