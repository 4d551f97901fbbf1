"""Late imports: users' code named as `module:callable`, and our own heavy modules."""

import pkgutil
import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, cast

from .errors import HardmodeError


def lazy_names(package: str, modules: Mapping[str, str]) -> Callable[[str], Any]:
    """A package's `__getattr__`, which imports each name from its module on first use."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f".{modules[name]}", package), name)

    return find


def load_callable(reference: str, key: str) -> Callable[..., Any]:
    """Import `reference` from an installed package or the current folder. `key` is the setting that named it."""
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)  # last, so that a user's tree.py cannot replace a library
    try:
        found = pkgutil.resolve_name(reference)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise HardmodeError(
            f"{key}: cannot load '{reference}': {error}. Write module:callable, for a module that is installed "
            "or in the current folder."
        ) from error
    if not callable(found):
        raise HardmodeError(f"{key}: '{reference}' is not callable. Name a function or a class, as module:callable.")
    return cast(Callable[..., Any], found)
