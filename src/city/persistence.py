"""A sensor's own past and future, which say much about a short gap in its readings."""

import numpy as np

from ..runtime.arrays import Array

_LEAST_READINGS = 20


def _bridge(centred: Array, correlation: Array) -> tuple[Array, Array]:
    """An AR(1) process between each gap's ends: its mean, and the share of its variance that is left."""
    times, seen = np.arange(len(centred))[:, None], ~np.isnan(centred)
    before = np.maximum.accumulate(np.where(seen, times, -1))
    after = np.minimum.accumulate(np.where(seen, times, len(centred))[::-1])[::-1]
    padded = np.vstack([np.nan_to_num(centred), np.zeros_like(centred[:1])])
    past = correlation ** (times - before) * (before >= 0) * ~seen
    future = correlation ** (after - times) * (after < len(centred)) * ~seen
    mean = past * (1 - future**2) * np.take_along_axis(padded, before, 0)
    mean += future * (1 - past**2) * np.take_along_axis(padded, after, 0)
    return mean / (1 - (past * future) ** 2), (1 - past**2) * (1 - future**2) / (1 - (past * future) ** 2)


def use_time(readings: Array, spatial: Array, variances: Array) -> tuple[Array, Array]:
    """Sharpen each cell's prediction from the other sensors by its own sensor's record.

    Space and time are taken as independent witnesses. A sensor's usual error corrects what space says of it.
    """
    seen = ~np.isnan(readings)
    able = np.flatnonzero((seen.sum(axis=0) >= _LEAST_READINGS) & ~seen.all(axis=0))
    if not len(able):
        return spatial, variances
    own, errors = readings[:, able], readings[:, able] - spatial[:, able]
    bias, level, spread = np.nanmean(errors, axis=0), np.nanmean(own, axis=0), np.nanvar(own, axis=0) + 1e-12
    scale = np.nanmean((errors - bias) ** 2 / variances[:, able], axis=0)
    in_space = np.clip(scale * variances[:, able], 1e-12, spread)
    changes = np.diff(own, axis=0) ** 2
    change = (np.nansum(changes, axis=0) + 2 * spread) / (np.isfinite(changes).sum(axis=0) + 1)
    bridged, share = _bridge(own - level, (1 - change / (2 * spread)).clip(0, 0.999))
    sharpness = 1 / in_space + 1 / (share * spread) - 1 / spread
    mean = ((spatial[:, able] + bias - level) / in_space + bridged / (share * spread)) / sharpness
    spatial[:, able], variances[:, able] = level + mean, 1 / sharpness
    return spatial, variances
