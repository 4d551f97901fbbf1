"""Games, curricula, the warm start and PPO. Names load on first use, because torch and RLlib take seconds."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import games as games  # registers the bundled games with Gymnasium

if TYPE_CHECKING:
    from .config_loading import load_config
    from .policy import load_policy
    from .run import train
    from .teacher import batched

__all__ = ["batched", "load_config", "load_policy", "train"]

_MODULES = {"batched": "teacher", "load_config": "config_loading", "load_policy": "policy", "train": "run"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
