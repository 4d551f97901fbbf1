"""Peelings, and the mixing of the thesis's chains, against the values that the thesis states."""

import json
from math import log

import numpy as np
import pytest
from lattice import all_polyominoes, is_connected
from PIL import Image
from processes import hardmode

from hardmode.runtime.errors import HardmodeError
from hardmode.samplers import sample_polyominoes
from hardmode.samplers.mixing import (
    ALPHA,
    exact_mixing,
    lineup_bound,
    lineup_mixing,
    overlap_distance,
    polyomino_mixing,
)
from hardmode.samplers.peeling import fractal, peel


def test_the_fractals_sizes_and_costs():
    assert [len(fractal(order)) for order in range(1, 5)] == [6, 20, 66, 212]
    assert peel(fractal(1)[1:]).cost == 3
    assert (peel(fractal(2)).cost, peel(fractal(2), last=0).cost, peel(fractal(2)).is_exact) == (4, 5, True)
    for order in range(2, 7):
        assert (peel(fractal(order), exact=False).cost, peel(fractal(order), 0, False).cost) == (
            2 * order,
            2 * order + 1,
        )


def test_the_highest_cost_of_each_size():
    assert [max(peel(shape).cost for shape in all_polyominoes(size)) for size in range(2, 9)] == [1, 1, 2, 3, 3, 3, 3]
    for size in range(9, 13):
        assert max(peel(shape).cost for shape in sample_polyominoes(size, 300)) == 3


@pytest.mark.parametrize("size", [2, 24, 300])
def test_a_peeling_stays_connected_and_within_the_logarithmic_bound(size):
    for shape in sample_polyominoes(size, 4):
        order = list(map(tuple, (found := peel(shape)).cells.tolist()))
        assert sorted(order) == list(map(tuple, shape.tolist()))
        assert all(is_connected(order[gone:]) for gone in range(size))
        assert found.cost <= peel(shape, exact=False).cost <= ALPHA * log(size)


@pytest.mark.parametrize("shape", [[(0, 0), (1, 1)], [(0, 0), (0, 0)], [(0.5, 0)], [], [(0, 0), (1,)]])
def test_what_is_no_polyomino_is_refused(shape):
    with pytest.raises(HardmodeError, match="polyomino"):
        peel(shape)


def test_the_stated_constants():
    assert round(ALPHA, 1) == 3.1
    assert lineup_bound(136, 5, teams=2) == pytest.approx(1.3e11, rel=0.02)
    assert overlap_distance(np.array([(0, 0), (1, 0), (2, 0)]), np.array([(7, 7), (8, 7), (8, 8)])) == 1


def test_the_exact_gap_of_a_walk_on_a_cycle():
    found = exact_mixing(0, lambda at: {(at + 1) % 10: 0.5, (at - 1) % 10: 0.5})
    assert found["spectral_gap"] == pytest.approx((1 - np.cos(2 * np.pi / 10)) / 2)


def test_the_bounds_hold_and_the_measured_times_agree_with_the_exact_gaps():
    runs = [polyomino_mixing(6, 4000, 0), lineup_mixing(8, 2, 1, 2000, 0), lineup_mixing(8, 2, 2, 2000, 0)]
    for run, states in zip(runs, (216, 28, 420), strict=True):
        exact = run.figures["exact"]
        assert exact["states"] == states
        assert exact["mixing_steps"] < 10 ** exact["log10_bound"]
        assert 0.25 < run.figures["autocorrelation_steps"] * exact["spectral_gap"] < 1.3  # at most 1, but for noise


def test_the_commands_draw(folder):
    peeled = json.loads(hardmode("peel", "--fractal", "3", "--out", "peel.gif", "--json").stdout)
    assert (peeled["cost"], Image.open("peel.gif").n_frames) == (6, 66)
    assert "Proved" in hardmode("mixing", "matchups", "--steps", "500", "--out", "mixing.png").stdout
    assert Image.open("mixing.png").width > 1000
