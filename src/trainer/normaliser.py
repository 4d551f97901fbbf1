"""Running standardisation of observations. It is part of a policy, and is exported with it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..runtime.arrays import Array
from .observations import ObservationLayout

CLIP = 5.0
_LEFT_ALONE = 0


@dataclass(frozen=True)
class Normaliser:
    pools: Array  # numbers of one pool share their statistics, as the pixels of an image's channel do
    mean: Array
    variance: Array
    count: int = 0

    @classmethod
    def of(cls, layout: ObservationLayout) -> Self | None:
        """None if every number is bound to [-1, 1] already."""
        pools = np.full(layout.size, _LEFT_ALONE)
        for part, span in zip(layout.parts, layout.spans, strict=True):
            if not part.is_categorical:
                own = np.arange(part.size) % (part.shape[-1] if part.is_image else part.size)
                pools[span] = np.where((part.low < -1) | (part.high > 1), 1 + span.start + own, _LEFT_ALONE)
        return cls(pools, np.zeros(layout.size), np.ones(layout.size)) if pools.any() else None

    @cached_property
    def shift_and_scale(self) -> tuple[Array, Array]:
        is_scaled = self.pools != _LEFT_ALONE
        scale = np.where(is_scaled, 1 / np.sqrt(self.variance + 1e-8), 1)
        return (self.mean * is_scaled).astype(np.float32), scale.astype(np.float32)

    def __call__(self, observations: Array) -> Array:
        shift, scale = self.shift_and_scale
        scaled: Array = (observations - shift) * scale
        return np.maximum(np.minimum(scaled, CLIP, out=scaled), -CLIP, out=scaled)  # `clip` is slow on small arrays

    def updated(self, observations: Array) -> Self:
        means = observations.mean(axis=0, dtype=float)
        mean = self._pooled(means)
        variance = self._pooled(observations.var(axis=0, dtype=float) + (means - mean) ** 2)
        count = self.count + len(observations)
        share, gap = len(observations) / count, mean - self.mean
        variance = (1 - share) * (self.variance + share * gap**2) + share * variance
        return replace(self, mean=self.mean + share * gap, variance=variance, count=count)

    def _pooled(self, values: Array) -> Array:
        return np.asarray(np.bincount(self.pools, values)[self.pools] / np.bincount(self.pools)[self.pools])
