"""A loaded model, with its columns and background."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError
from ...runtime.numerals import Notation
from ...runtime.tables import find_column, read_table
from ..explainer import Explainer
from ..explanation import Explanation
from ..features import Groups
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
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    notation: Notation | None = None  # of the table that it was fitted on

    def read_rows(self, file: str | Path) -> pd.DataFrame:
        """Read a table as the model's own was read."""
        return read_table(Path(file), like=self.notation)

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

    def groups_with(self, given: Groups) -> Groups:
        """`given`, and what they leave of the model's own groups."""
        taken = {str(column) for columns in given.values() for column in columns}
        rest = {name: [column for column in columns if column not in taken] for name, columns in self.groups.items()}
        return {name: columns for name, columns in rest.items() if columns} | dict(given)

    def chosen_action(self, rows: pd.DataFrame) -> str:
        """The output of the action that a policy takes on all of `rows`."""
        actions = [at for at, name in enumerate(self.outputs) if name.startswith("action=")]
        if not actions:
            raise HardmodeError(f"--output chosen is for a policy with Discrete actions. Use one of {self.outputs}.")
        best = self.predictor(self.schema.encode(rows))[:, actions].argmax(axis=1)
        chosen: list[str] = [self.outputs[actions[at]] for at in np.unique(best)]
        if len(chosen) > 1:
            raise HardmodeError(f"On these rows the policy takes {' and '.join(chosen)}. Name one, or give one row.")
        return chosen[0]

    def explainer(self, output: int | str | None = None, groups: Groups | None = None, **options: Any) -> Explainer:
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
            groups=self.groups_with(groups or {}),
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
        unit = self.fitting.get("unit", 1.0)  # in which the target was fitted
        if options.get("precision"):
            options["precision"] /= unit
        explainer = RetrainingExplainer(
            self.schema.encode(training)[known],
            labels[known] / unit,
            settings=self.fitting["settings"],
            rounds=self.fitting["rounds"],
            feature_names=self.schema.names,
            output=self.output_position(),
            output_names=self.outputs,
            **options,
        )
        found = explainer.explain(encoded)
        figures = {name: unit * getattr(found, name) for name in ("values", "stderr", "base_value", "predictions")}
        return replace(found, rows=self.schema.decode(encoded), **figures)
