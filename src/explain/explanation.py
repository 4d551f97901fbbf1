"""Results."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..runtime.arrays import Array
from .features import Features, Table

if TYPE_CHECKING:
    import shap

CHECKED_ROWS = 3


@dataclass(frozen=True)
class Check:
    """A comparison with shap on the first `rows` rows."""

    baseline: str  # "tree", "exact" or "permutation"
    relative_error: float  # ‖ours − shap's‖ / ‖shap's‖
    agrees: bool
    rows: int


@dataclass(frozen=True)
class Explanation:
    """`base_value + values.sum(axis=1) == predictions`. A 95% interval is `values ± 1.96 * stderr`."""

    features: list[str]
    values: Array
    stderr: Array
    base_value: float
    predictions: Array
    method: str  # "exact" where every row was enumerated
    evaluations: Array  # model rows, or fitted models, for each row
    output: str
    scale: str
    background_rows: int
    rows: Table = field(repr=False)
    layout: Features = field(repr=False)
    check: Check | None = None

    def to_json(self, rows: slice = slice(None)) -> dict[str, Any]:
        """The endpoint's reply."""
        by_row = {
            name: getattr(self, name)[rows].tolist() for name in ("values", "stderr", "predictions", "evaluations")
        }
        shared = {name: getattr(self, name) for name in ("base_value", "method", "output", "scale", "background_rows")}
        return {"features": self.features, **by_row, **shared} | ({"check": asdict(self.check)} if self.check else {})

    def cells(self) -> pd.DataFrame:
        """The explained rows, with a column for each feature. That of a group is empty."""
        frame, player_of = pd.DataFrame(self.rows).infer_objects(), self.layout.player_of
        alone = np.bincount(player_of)[player_of] == 1
        named = frame.loc[:, alone].set_axis([self.features[player] for player in player_of[alone]], axis=1)
        return named.reindex(columns=self.features)

    def to_shap(self) -> shap.Explanation:
        """For `shap.plots.waterfall`, `beeswarm`, `scatter` and the rest."""
        import shap

        cells = self.cells()
        numbers = cells.apply(lambda column: column if column.dtype.kind in "biuf" else pd.factorize(column)[0])
        return shap.Explanation(
            self.values,
            base_values=np.full(len(self.values), self.base_value),
            data=numbers.to_numpy(float, na_value=np.nan),
            display_data=cells.to_numpy(object),
            feature_names=self.features,
            error_std=self.stderr,
        )
