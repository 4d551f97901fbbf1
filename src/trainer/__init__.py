"""Games, curricula, the warm start and PPO. Names load on first use, because torch and RLlib take seconds."""

from typing import TYPE_CHECKING

from ..runtime.imports import lazy_names
from . import games as games  # registers the bundled games with Gymnasium

if TYPE_CHECKING:
    from .assessment import evaluate
    from .checking import check
    from .comparison import compare
    from .config_loading import load_config
    from .exporting import export
    from .matches.fitting import fit_matches
    from .matches.layouts import Layout
    from .policy import load_policy
    from .replays import replay
    from .run import resume, train
    from .teacher import batched

__all__ = [
    "Layout",
    "batched",
    "check",
    "compare",
    "evaluate",
    "export",
    "fit_matches",
    "load_config",
    "load_policy",
    "replay",
    "resume",
    "train",
]

__getattr__ = lazy_names(
    __name__,
    {
        "Layout": "matches.layouts",
        "batched": "teacher",
        "check": "checking",
        "compare": "comparison",
        "evaluate": "assessment",
        "export": "exporting",
        "fit_matches": "matches.fitting",
        "load_config": "config_loading",
        "load_policy": "policy",
        "replay": "replays",
        "resume": "run",
        "train": "run",
    },
)
