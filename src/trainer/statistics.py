"""Intervals, at 95%, and the test behind a comparison's verdicts."""

from bisect import bisect_right
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..runtime.arrays import Array

_TRIMMED = 0.25
_FALSE_ALARMS = 0.04  # a rank test errs a little more than its level where the variants' spreads differ
_MOST_EXACT_PAIRS = 2500


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None  # None from too few values

    def named(self, name: str) -> dict[str, object]:
        return {name: self.value, f"{name}_interval": self.interval}


def _all_or_nothing_interval(sample: Array, nothing: float, everything: float) -> Array:
    from scipy import stats

    rates = stats.binomtest(int((sample == everything).sum()), len(sample)).proportion_ci(method="exact")
    return np.array([nothing + (everything - nothing) * rate for rate in rates])


def mean_of(values: ArrayLike, is_rate: bool = False) -> Estimate:
    """Clopper and Pearson's exact interval for wins and losses, and Student's for other numbers.

    Values that never vary may yet fail in a rare episode, so they are taken as all-or-nothing: that value, or 0.
    """
    from scipy import stats

    sample = np.asarray(values, float)
    mean, levels = float(sample.mean()), np.unique(sample)
    if len(sample) < 2:
        return Estimate(mean, None)
    if np.isin(levels, (0, 1)).all():
        ends = _all_or_nothing_interval(sample, 0, 1)
    elif len(levels) == 1:
        ends = _all_or_nothing_interval(sample, 0, levels[0])
    else:
        ends = np.array(stats.t.interval(0.95, len(sample) - 1, mean, stats.sem(sample)))
        if len(levels) == 2:  # Student's is too narrow on the side of a rare outcome
            ends = np.append(ends, _all_or_nothing_interval(sample, *levels))
    ends = ends.clip(0, 1) if is_rate else ends
    return _around(mean, (float(ends.min()), float(ends.max())))


def _around(value: float, interval: tuple[float, float] | None) -> Estimate:
    return Estimate(value, interval and (min(value, interval[0]), max(value, interval[1])))


def interquartile_mean(values: ArrayLike, is_rate: bool = False) -> Estimate:
    """With the interval of the plain mean: the trimmed seeds are the evidence that runs can fail."""
    from scipy import stats

    return _around(float(stats.trim_mean(values, _TRIMMED)), mean_of(values, is_rate).interval)


@cache
def _dissenting_pairs(first: int, second: int, comparisons: int) -> int:
    """How many of the pairs of seeds must point the other way for Mann and Whitney's test to see no difference."""
    from scipy import stats

    def p_value(pairs: int) -> float:
        ranks = np.clip(pairs - second * np.arange(first), 0, second) - np.linspace(0.25, 0.75, first)
        method = "exact" if first * second <= _MOST_EXACT_PAIRS else "asymptotic"
        return float(stats.mannwhitneyu(ranks, np.arange(second), method=method).pvalue)

    return bisect_right(range(first * second // 2), _FALSE_ALARMS / comparisons, key=p_value)


def seeds_needed(comparisons: int) -> int:
    """With fewer, even variants that never overlap could do so by chance."""
    return next(seeds for seeds in count(2) if _dissenting_pairs(seeds, seeds, comparisons))


def difference(first: ArrayLike, second: ArrayLike, comparisons: int) -> Estimate:
    """The gap between two interquartile means, in the interval of shifts that an exact rank test cannot reject.

    The test assumes no distribution, and has Bonferroni's correction. Without enough seeds there is no interval.
    """
    from scipy import stats

    ours, theirs = np.asarray(first, float), np.asarray(second, float)
    gap = float(stats.trim_mean(ours, _TRIMMED) - stats.trim_mean(theirs, _TRIMMED))
    if not (dissent := _dissenting_pairs(len(ours), len(theirs), comparisons)):
        return Estimate(gap, None)
    shifts = np.sort(np.subtract.outer(ours, theirs), axis=None)
    return _around(gap, (float(shifts[dissent - 1]), float(shifts[-dissent])))
