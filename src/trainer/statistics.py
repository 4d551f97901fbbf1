"""Intervals and tests. All are at 95%."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..runtime.arrays import Array

_RESAMPLES = 2000
_TRIMMED = 0.25


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None  # None from a single value

    def named(self, name: str) -> dict[str, object]:
        return {name: self.value, f"{name}_interval": self.interval}


def _bootstrap(values: ArrayLike, statistic: Callable[..., Array]) -> Estimate:
    from scipy import stats

    sample = np.asarray(values, float)
    if len(sample) < 2:
        return Estimate(float(sample[0]), None)
    options = {"n_resamples": _RESAMPLES, "batch": 100, "method": "percentile", "rng": 0}
    low, high = stats.bootstrap([sample], statistic, **options).confidence_interval
    return Estimate(float(statistic(sample, axis=0)), (float(low), float(high)))


def mean_of(values: ArrayLike) -> Estimate:
    return _bootstrap(values, np.mean)


def interquartile_mean(values: ArrayLike) -> Estimate:
    from scipy import stats

    return _bootstrap(values, lambda sample, axis: stats.trim_mean(sample, _TRIMMED, axis))


def difference(first: ArrayLike, second: ArrayLike, comparisons: int) -> Estimate:
    """The gap between two interquartile means, by Yuen's test with Bonferroni's correction.

    On a few seeds a bootstrap interval is too narrow to judge by.
    """
    from scipy import stats

    samples = [np.asarray(values, float) for values in (first, second)]
    gap = float(np.subtract(*(stats.trim_mean(sample, _TRIMMED) for sample in samples)))
    if min(map(len, samples)) < 2:
        return Estimate(gap, None)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # scores that never vary
        test = stats.ttest_ind(*samples, equal_var=False, trim=_TRIMMED)
        low, high = np.nan_to_num(test.confidence_interval(1 - 0.05 / comparisons), nan=gap)
    return Estimate(gap, (float(low), float(high)))
