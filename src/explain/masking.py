"""The masking value function: a coalition takes the row's cells, and the others take a background row's."""

from collections.abc import Callable

import numpy as np

from ..runtime.arrays import Array
from .features import CodedRows, Features, Table
from .games import CELLS_AT_ONCE, batches

_ROWS_AT_ONCE = 8192  # enough to hide the cost of a call, and few enough to stay in the cache


class MaskedGames:
    """The references are the background's rows. `predict` returns one finite number for each row."""

    def __init__(self, predict: Callable[[Table], Array], features: Features, rows: Table) -> None:
        self._predict = predict
        self._features = features
        self._coded = CodedRows(features.background, rows)
        self._background, self._rows = np.split(self._coded.codes, [len(features.background)])
        self.shape = (len(rows), len(self._background), len(features.players))

    def active(self, rows: Array) -> Array:
        differs: Array = self._rows[rows, None] != self._background
        if not self._features.is_grouped:
            return differs
        order = np.argsort(self._features.player_of, kind="stable")
        starts = np.searchsorted(self._features.player_of[order], np.arange(self.shape[2]))
        return np.logical_or.reduceat(differs[..., order], starts, axis=-1)

    def values(self, coalitions: Array, rows: Array, references: Array | None = None) -> Array:
        background = self._background if references is None else self._background[references]
        changes = self._rows[rows, None] ^ background
        width = background.shape[1]
        worth = np.empty((len(coalitions), *changes.shape[:2]))
        for part in batches(len(coalitions), changes.size, min(2 * CELLS_AT_ONCE, _ROWS_AT_ONCE * width)):
            taken = coalitions[part][..., self._features.player_of] if self._features.is_grouped else coalitions[part]
            mixed = changes * taken
            mixed ^= background
            worth[part] = self._predict(self._coded.decode(mixed.reshape(-1, width))).reshape(mixed.shape[:3])
        return worth

    def predict_sources(self, sources: Array) -> Array:
        """Predict rows given as (count, players) positions among the background's rows and then the explained ones."""
        positions = sources.astype(np.intp)[:, self._features.player_of]
        return self._predict(self._coded.decode(np.take_along_axis(self._coded.codes, positions, axis=0)))
