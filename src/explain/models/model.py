"""A loaded model, with its columns and background."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError
from ...runtime.tables import find_column
from ..explainer import Explainer
from ..explanation import Explanation
from ..outputs import OneOutput
from .schema import Column, Schema


class Predictor(Protocol):
    width: int
    precision: type
    columns: list[Column] | None  # None where the file does not name them

    @property
    def trees(self) -> Any:
        """What TreeSHAP can read, or None."""

    def scales(self, sample: Array) -> dict[str, str]:
        """The scale of each output, by name and in order. A graph must run on `sample` to tell."""

    def limit_threads(self, count: int) -> None: ...

    def __call__(self, rows: Array) -> Array: ...


@dataclass(frozen=True)
class Model:
    predictor: Predictor
    schema: Schema
    background: Array  # encoded
    scales: Mapping[str, str]  # by output
    output: int | str | None = None
    fitting: Mapping[str, Any] = field(default_factory=dict)
    examples: Sequence[Mapping[str, Any]] = ()

    @property
    def outputs(self) -> list[str]:
        return list(self.scales)

    def output_position(self, output: int | str | None = None) -> int:
        output = self.output if output is None else output
        return OneOutput(self.predictor, self.background, output, self.outputs).position

    def trial_rows(self, count: int) -> Array:
        """Encoded rows to try the model on."""
        return self.schema.encode_records(self.examples[:count]) if self.examples else self.background[:count]

    def example(self) -> dict[str, Any]:
        """A valid row that is nobody's own: the background's middle value in each column."""
        if self.examples:
            return dict(self.examples[0])
        columns = {name: cells.dropna().sort_values() for name, cells in self.schema.decode(self.background).items()}
        middles = {name: cells.iloc[len(cells) // 2] if len(cells) else None for name, cells in columns.items()}
        return {name: float(f"{cell:.7g}") if isinstance(cell, np.number) else cell for name, cell in middles.items()}

    def explainer(self, output: int | str | None = None, **options: Any) -> Explainer:
        """An explainer of encoded rows. `options` are those of `Explainer`."""
        position = self.output_position(output)
        return Explainer(
            self.predictor,
            self.background,
            feature_names=self.schema.names,
            output=position,
            output_names=self.outputs,
            scale=self.scales[self.outputs[position]],
            trees=self.predictor.trees,
            **options,
        )

    def explain(self, rows: pd.DataFrame, *, check: bool = False, **options: Any) -> Explanation:
        """Explain a table that has the model's columns, among others. `options` are those of `Explainer`."""
        explainer, encoded = self.explainer(**options), self.schema.encode(rows)
        explanation = explainer.explain(encoded)
        return replace(
            explanation, rows=self.schema.decode(encoded), check=explainer.check(explanation) if check else None
        )

    def explain_by_retraining(self, rows: pd.DataFrame, training: pd.DataFrame, **options: Any) -> Explanation:
        """Refit this model's settings on coalitions of `training`'s columns. `options` are `RetrainingExplainer`'s."""
        from ..retraining import RetrainingExplainer
        from ..targets import Target

        if "settings" not in self.fitting:
            raise HardmodeError("Retraining needs a model from `hardmode fit table`, which keeps its settings.")
        goal = Target(self.fitting["target"], tuple(self.fitting["classes"]))
        labels = goal.encode(training[find_column(training, goal.name, "The training table")])
        known, encoded = ~np.isnan(labels), self.schema.encode(rows)
        explainer = RetrainingExplainer(
            self.schema.encode(training)[known],
            labels[known],
            settings=self.fitting["settings"],
            rounds=self.fitting["rounds"],
            feature_names=self.schema.names,
            output=self.output_position(),
            output_names=self.outputs,
            **options,
        )
        return replace(explainer.explain(encoded), rows=self.schema.decode(encoded))
