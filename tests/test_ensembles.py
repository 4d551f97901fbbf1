import numpy as np
import pytest
from scipy.stats import chisquare

from hardmode.explain.coalitions import numbered
from hardmode.runtime.errors import HardmodeError
from hardmode.samplers import LEnsemble

ITEMS = 5
SUBSETS = numbered(np.arange(2**ITEMS), ITEMS)


def likelihood(rank):
    factor = np.random.default_rng(rank).normal(size=(ITEMS, rank))
    return factor @ factor.T


def law(matrix):
    weights = np.array([np.linalg.det(matrix[np.ix_(subset, subset)]) for subset in SUBSETS]).round(9)
    return weights / weights.sum()


@pytest.mark.parametrize("rank", [3, 5])
def test_draws_follow_the_determinants(rank):
    ensemble, expected = LEnsemble(likelihood(rank)), law(likelihood(rank))
    assert np.exp(ensemble.log_probability(SUBSETS)) == pytest.approx(expected, abs=1e-9)
    counts = np.bincount(ensemble.sample(100_000, np.random.default_rng(0)) @ 2 ** np.arange(ITEMS), minlength=32)
    possible = expected > 0
    assert not counts[~possible].any()
    assert chisquare(counts[possible], 100_000 * expected[possible]).pvalue > 1e-3
    assert chisquare(counts[possible], 100_000 * law(1.1 * likelihood(rank))[possible]).pvalue < 1e-6


def test_conditioning_restricts_the_law():
    holding = SUBSETS[:, 1] & SUBSETS[:, 3]
    expected = law(likelihood(5))[holding]
    found = LEnsemble(likelihood(5)).given([1, 3]).log_probability(SUBSETS[holding][:, [0, 2, 4]])
    assert np.exp(found) == pytest.approx(expected / expected.sum())


def test_impossible_matrices_and_conditions_are_refused():
    with pytest.raises(HardmodeError, match="semidefinite"):
        LEnsemble([[1, 2], [2, 1]])
    with pytest.raises(HardmodeError, match="symmetric"):
        LEnsemble([[1, 2], [0, 1]])
    with pytest.raises(HardmodeError, match="never come together"):
        LEnsemble(np.ones((3, 3))).given([0, 1])
