"""A sensor's own past and future, which say much about a short gap in its readings."""

from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array
from .calibration import TRIALS, Guesses

LEAST_READINGS = 20
_DRAWS = 10 * TRIALS  # most are rejected where readings are scarce


class Gaps(NamedTuple):
    """Cells to fill, each with the steps to its sensor's last and next readings; 0 where there is none."""

    times: Array
    sensors: Array
    back: Array
    ahead: Array

    @property
    def cells(self) -> tuple[Array, Array]:
        return self.times, self.sensors

    def only(self, chosen: Array) -> Gaps:
        return Gaps(*(values[chosen] for values in self))


class Records:
    """Sensors with `LEAST_READINGS` or more, and what the other sensors say of each of their cells."""

    def __init__(self, readings: Array, spatial: Guesses) -> None:
        self._readings, self._spatial, self._seen = readings, spatial, ~np.isnan(readings)
        self._level, self._spread = np.nanmean(readings, axis=0), np.nanvar(readings, axis=0) + 1e-12
        errors = readings - spatial.mean
        self._bias = np.nanmean(errors, axis=0)
        self._scale = np.nanmean((errors - self._bias) ** 2 / spatial.variance, axis=0)
        changes = np.diff(readings, axis=0) ** 2
        change = (np.nansum(changes, axis=0) + 2 * self._spread) / (np.isfinite(changes).sum(axis=0) + 1)
        self._correlation = (1 - change / (2 * self._spread)).clip(0, 0.999)

    def gaps(self) -> Gaps:
        count = len(self._seen)
        rows, (times, sensors) = np.arange(count)[:, None], np.nonzero(~self._seen)
        last = np.maximum.accumulate(np.where(self._seen, rows, -1))[times, sensors]
        following = np.minimum.accumulate(np.where(self._seen, rows, count)[::-1])[::-1][times, sensors]
        return Gaps(times, sensors, (times - last) * (last >= 0), (following - times) * (following < count))

    def trials(self, gaps: Gaps, rng: np.random.Generator) -> Gaps:
        """Copies of `gaps`, sorted by sensor, moved to times where the answer and both ends are known."""
        count, drawn = len(self._seen), gaps.only(rng.integers(len(gaps.times), size=_DRAWS))
        moved = drawn._replace(times=rng.integers(count, size=_DRAWS))
        moved = moved.only((moved.times >= moved.back) & (moved.times + moved.ahead < count))
        is_known = self._seen[[moved.times - moved.back, moved.times, moved.times + moved.ahead], moved.sensors]
        kept = np.flatnonzero(is_known.all(axis=0))[:TRIALS]
        return moved.only(kept[np.argsort(moved.sensors[kept], kind="stable")])

    def _bridge(self, gaps: Gaps) -> tuple[Array, Array]:
        """An AR(1) process between each gap's ends: its centred mean, and the share of its variance that is left."""
        past, future = (self._correlation[gaps.sensors] ** steps * (steps > 0) for steps in (gaps.back, gaps.ahead))
        ends = self._readings[[gaps.times - gaps.back, gaps.times + gaps.ahead], gaps.sensors]
        before, after = np.nan_to_num(ends - self._level[gaps.sensors])
        mean, norm = past * (1 - future**2) * before + future * (1 - past**2) * after, 1 - (past * future) ** 2
        return mean / norm, (1 - past**2) * (1 - future**2) / norm

    def fill(self, gaps: Gaps) -> Guesses:
        """Space and time are taken as independent witnesses. A sensor's usual error corrects what space says of it."""
        spatial, (bridged, share) = self._spatial.at(gaps.cells), self._bridge(gaps)
        level, spread, bias, scale = np.array([self._level, self._spread, self._bias, self._scale])[:, gaps.sensors]
        in_space = np.clip(scale * spatial.variance, 1e-12, spread)
        sharpness = 1 / in_space + 1 / (share * spread) - 1 / spread
        mean = ((spatial.mean + bias - level) / in_space + bridged / (share * spread)) / sharpness
        return Guesses(level + mean, 1 / sharpness, spatial.discord)
