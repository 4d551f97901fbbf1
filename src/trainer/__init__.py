"""Games, curricula, the warm start and PPO. Names load on first use, because torch and RLlib take seconds."""

from typing import TYPE_CHECKING

from ..runtime.imports import lazy_names
from . import games as games  # registers the bundled games with Gymnasium

if TYPE_CHECKING:
    from .config_loading import load_config
    from .matches.fitting import fit_matches
    from .matches.layouts import Layout
    from .policy import load_policy
    from .run import train
    from .teacher import batched

__all__ = ["Layout", "batched", "fit_matches", "load_config", "load_policy", "train"]

__getattr__ = lazy_names(
    __name__,
    {
        "Layout": "matches.layouts",
        "batched": "teacher",
        "fit_matches": "matches.fitting",
        "load_config": "config_loading",
        "load_policy": "policy",
        "train": "run",
    },
)
