"""Shapley values with error bars. Names load on first use, because XGBoost, ONNX and shap take seconds."""

from typing import TYPE_CHECKING

from ..runtime.imports import lazy_names

if TYPE_CHECKING:
    from .explainer import Explainer
    from .explanation import Explanation
    from .fitting import fit_table
    from .models.loading import load_model
    from .retraining import RetrainingExplainer

__all__ = ["Explainer", "Explanation", "RetrainingExplainer", "fit_table", "load_model"]

__getattr__ = lazy_names(
    __name__,
    {
        "Explainer": "explainer",
        "Explanation": "explanation",
        "RetrainingExplainer": "retraining",
        "fit_table": "fitting",
        "load_model": "models.loading",
    },
)
