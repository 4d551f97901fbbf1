"""shap's plots of an explanation, as PNG files."""

import warnings
from pathlib import Path

import matplotlib
import numpy as np

from .explanation import Explanation

_SHOWN_FEATURES = 15


def save_plot(explanation: Explanation, kind: str, feature: int | None, file: Path) -> None:
    """`waterfall` shows the first row. `dependence` shows `feature`, or else the strongest."""
    matplotlib.use("agg")
    import shap
    from matplotlib import pyplot

    values = explanation.to_shap()
    # shap's own labels are formulas, so users' dollar signs are escaped, not formulas switched off.
    values.feature_names = [name.replace("$", r"\$") for name in values.feature_names]
    escape = np.frompyfunc(lambda cell: cell.replace("$", r"\$") if isinstance(cell, str) else cell, 1, 1)
    values.display_data = escape(values.display_data)
    with warnings.catch_warnings(action="ignore"):
        if kind == "waterfall":
            shap.plots.waterfall(values[0], _SHOWN_FEATURES, show=False)
        elif kind == "beeswarm":
            shap.plots.beeswarm(values, _SHOWN_FEATURES, show=False)
        else:
            strongest = int(np.abs(explanation.values).mean(axis=0).argmax())
            shap.plots.scatter(values[:, strongest if feature is None else feature], show=False)
        pyplot.suptitle(f"{explanation.output} ({explanation.scale})", parse_math=False)
        pyplot.savefig(file, format="png", dpi=120, bbox_inches="tight")
    pyplot.close()
