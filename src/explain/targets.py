"""What a table's model predicts, and how well."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import metrics

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError
from .models.schema import Column

MAX_CLASSES = 100


@dataclass(frozen=True)
class Target:
    name: str
    classes: tuple[str, ...] = ()  # none for regression

    @classmethod
    def infer(cls, cells: pd.Series, as_classes: bool) -> Self:
        """Text, or a column of two values, is a class."""
        name, is_numeric = str(cells.name), cells.dtype.kind in "iuf"
        if is_numeric and cells.nunique() > 2 and not as_classes:
            return cls(name)
        if is_numeric:
            classes = tuple(f"{value:.15g}" for value in sorted(cells.dropna().unique()))
        else:
            classes = Column.infer(cells.astype(str).where(cells.notna()), None).levels
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise HardmodeError(
                f"The target '{name}' has {len(classes):,} distinct value{'s' * (len(classes) != 1)}. "
                f"It needs numbers, or 2 to {MAX_CLASSES} classes."
            )
        return cls(name, classes)

    def encode(self, cells: pd.Series) -> Array:
        """NaN where it is missing."""
        return Column(self.name, "category" if self.classes else "number", self.classes).encode(cells)

    @property
    def settings(self) -> dict[str, Any]:
        if len(self.classes) > 2:
            return {"objective": "multi:softprob", "num_class": len(self.classes)}
        return {"objective": "binary:logistic" if self.classes else "reg:squarederror"}

    @property
    def outputs(self) -> list[str]:
        if len(self.classes) == 2:
            return [f"{self.name} = {self.classes[1]}"]
        return list(self.classes) or [self.name]

    def scores(self, truth: Array, predicted: Array) -> dict[str, float | None]:
        if not self.classes:
            return {
                "rmse": float(metrics.root_mean_squared_error(truth, predicted)),
                "mae": float(metrics.mean_absolute_error(truth, predicted)),
                "r2": float(metrics.r2_score(truth, predicted)),
            }
        chances = np.column_stack([1 - predicted, predicted]) if predicted.ndim == 1 else predicted
        has_auc = len(self.classes) == len(np.unique(truth)) == 2
        return {
            "accuracy": float((chances.argmax(axis=1) == truth).mean()),
            "log_loss": float(metrics.log_loss(truth, chances, labels=range(len(self.classes)))),
            "auc": float(metrics.roc_auc_score(truth, predicted)) if has_auc else None,
        }
