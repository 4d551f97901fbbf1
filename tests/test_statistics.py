"""How often intervals hold the truth, and how often noise is called a difference."""

import numpy as np
import pytest
from scipy import stats

from hardmode.trainer.statistics import difference, interquartile_mean, mean_of, seeds_needed

DRAWS = {
    "gaussian": lambda rng, size: rng.normal(size=size),
    "all or nothing": lambda rng, size: (rng.random(size) < 0.5).astype(float),
    "mostly all": lambda rng, size: (rng.random(size) < 0.8).astype(float),
}


def is_clear(first, second):
    interval = difference(first, second, 1).interval
    return interval is not None and np.prod(interval) > 0


@pytest.mark.parametrize("episodes", [10, 100, 2000])
@pytest.mark.parametrize("win", [1, 500])
def test_intervals_cover_every_rate(episodes, win):
    """Exactly, by weighing each count of wins by its chance. A game may pay any sum for a win."""
    for rate in (0.5, 0.7, 0.9, 0.95, 0.99, 0.999):
        counts = np.arange(stats.binom.ppf(1e-3, episodes, rate), stats.binom.isf(1e-3, episodes, rate) + 1)
        low, high = np.transpose([mean_of(win * (np.arange(episodes) < wins)).interval for wins in counts])
        assert stats.binom.pmf(counts, episodes, rate) @ ((low <= win * rate) & (win * rate <= high)) >= 0.94


@pytest.mark.parametrize("seeds", [2, 5, 10])
def test_a_variants_interval_covers_its_centre(seeds):
    intervals = [interquartile_mean(one).interval for one in np.random.default_rng(0).normal(size=(3000, seeds))]
    assert np.mean(np.prod(intervals, axis=1) < 0) >= 0.94


@pytest.mark.parametrize("kind", DRAWS)
@pytest.mark.parametrize("seeds", range(2, 11))
def test_noise_is_called_a_difference_less_than_one_time_in_twenty(kind, seeds):
    assert np.mean([is_clear(*pair) for pair in DRAWS[kind](np.random.default_rng(0), (2000, 2, seeds))]) < 0.05


@pytest.mark.parametrize("seeds", [4, 5, 10, 60])
def test_a_large_gap_is_nearly_always_seen(seeds):
    assert (
        np.mean([is_clear(one + 5, other) for one, other in np.random.default_rng(0).normal(size=(200, 2, seeds))])
        > 0.95
    )
    assert is_clear(np.ones(seeds), np.zeros(seeds))


def test_the_verdict_is_that_of_scipys_exact_test():
    for first, second in np.random.default_rng(0).normal([[[1]], [[0]]], size=(2, 300, 8)).swapaxes(0, 1):
        assert is_clear(first, second) == (stats.mannwhitneyu(first, second, method="exact").pvalue <= 0.04)


def test_too_few_seeds_give_no_interval():
    assert (seeds_needed(1), seeds_needed(2), seeds_needed(6)) == (4, 5, 6)
    assert difference([9, 8, 7], [1, 2, 3], 1) == (6, None)


def test_the_interquartile_mean_ignores_an_outlier():
    assert interquartile_mean([1, 2, 3, 4, 1000]).value == 3
