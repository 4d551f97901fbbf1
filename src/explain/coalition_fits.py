"""XGBoost models fitted on coalitions of features: cached, and spread over Ray tasks when a session is open."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xgboost
from cachetools import LRUCache

from ..runtime.arrays import Array
from ..runtime.session import fetch

_CACHE_BYTES = 512 << 20
_FITS_PER_TASK = 4
_TASKS_AHEAD = 256


@dataclass(frozen=True)
class Training:
    cells: Array
    target: Array
    player_of: Array
    settings: Mapping[str, Any]
    rounds: int

    def columns(self, cells: Array, coalition: bytes) -> Array:
        """Those of the coalition. The empty one gets a constant, from which trees learn the base rate."""
        taken = np.frombuffer(coalition, bool)[self.player_of]
        return np.ascontiguousarray(cells[:, taken]) if taken.any() else np.zeros((len(cells), 1), np.float32)

    def fit(self, coalitions: list[bytes]) -> list[bytes]:
        matrices = (xgboost.DMatrix(self.columns(self.cells, one), self.target, nthread=1) for one in coalitions)
        return [
            bytes(xgboost.train({**self.settings, "nthread": 1}, matrix, self.rounds).save_raw()) for matrix in matrices
        ]


class CoalitionFits:
    """A coalition is the bytes of its boolean row."""

    def __init__(self, training: Training) -> None:
        self.training = training
        self.count = 0  # of the fits made so far
        self._cache: LRUCache[bytes, bytes] = LRUCache(_CACHE_BYTES, len)

    def margins(self, coalitions: list[bytes], cells: Array) -> dict[bytes, Array]:
        """Each coalition's predictions (rows, outputs)."""

        def predict(coalition: bytes) -> Array:
            booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(self._cache[coalition]))
            margins: Array = booster.inplace_predict(self.training.columns(cells, coalition), predict_type="margin")
            return margins.reshape(len(cells), -1)

        found = {coalition: predict(coalition) for coalition in coalitions if coalition in self._cache}
        missing = [coalition for coalition in coalitions if coalition not in found]
        for coalition, model in zip(missing, self._fit(missing), strict=True):
            self._cache[coalition] = model
            found[coalition] = predict(coalition)
        self.count += len(missing)
        return found

    def _fit(self, coalitions: list[bytes]) -> Iterator[bytes]:
        shares = [coalitions[start : start + _FITS_PER_TASK] for start in range(0, len(coalitions), _FITS_PER_TASK)]
        ray = sys.modules.get("ray")
        if ray is None or not ray.is_initialized() or len(shares) < 2:
            for share in shares:
                yield from self.training.fit(share)
            return
        training, task = ray.put(self.training), ray.remote(num_cpus=1)(Training.fit)
        for start in range(0, len(shares), _TASKS_AHEAD):
            for running in [task.remote(training, share) for share in shares[start : start + _TASKS_AHEAD]]:
                yield from fetch(running, "a task that fits a model")
