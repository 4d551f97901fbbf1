"""One checked output of a user's model."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError, suggest
from .features import Table


def choose_output(names: Sequence[str], output: int | str) -> int:
    """A name wins over a position."""
    if isinstance(output, str) and output in names:
        return names.index(output)
    if str(output).isdecimal() and int(output) < len(names):
        return int(output)
    hint = suggest(str(output), names) or f" It has: {', '.join(names[:20])}."
    raise HardmodeError(f"output: the model has no output {output!r}.{hint}")


class OneOutput:
    """By default the second of two probabilities that add up to 1, and otherwise the first output."""

    def __init__(
        self, predict: Callable[[Any], Any], sample: Table, output: int | str | None, names: Sequence[str] | None
    ) -> None:
        if not callable(predict):
            raise HardmodeError(f"predict must be a function, such as model.predict, not a {type(predict).__name__}.")
        self._predict = predict
        outputs = self._all(sample)
        names = list(map(str, range(outputs.shape[1])) if names is None else names)
        if len(names) != outputs.shape[1]:
            raise HardmodeError(f"The model has {outputs.shape[1]} outputs, but {len(names)} names were given.")
        is_binary = len(names) == 2 and np.allclose(outputs.sum(axis=1), 1, atol=1e-4)
        self.position = int(is_binary) if output is None else choose_output(names, output)
        self.name = names[self.position]

    def _all(self, rows: Table) -> Array:
        outputs = np.asarray(self._predict(rows))
        if outputs.dtype.kind not in "biuf" or outputs.shape[:1] != (len(rows),) or not outputs.size:
            raise HardmodeError(
                f"The model must return numbers for each of the {len(rows)} rows, not {outputs.dtype} of shape "
                f"{outputs.shape}. For a classifier, explain its probabilities."
            )
        return outputs.reshape(len(rows), -1)

    def __call__(self, rows: Table) -> Array:
        values = self._all(rows)[:, self.position].astype(float)
        if not np.isfinite(values).all():
            first = int(np.isfinite(values).argmin())
            has_gaps = pd.isna(np.asarray(rows[first : first + 1])).any()
            raise HardmodeError(
                f"The model returned {'NaN' if np.isnan(values[first]) else 'infinity'} for "
                + ("a row with missing values. " if has_gaps else "a row, a background row or a mix of the two. ")
                + "It must give a finite number for every such row."
            )
        return values
