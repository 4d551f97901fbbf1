"""Late imports: users' code named as `module:callable`, and our own heavy modules."""

import os
import pkgutil
import reprlib
import sys
import sysconfig
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, cast

from .errors import HardmodeError

_LIBRARIES = ("site-packages", "<frozen", sysconfig.get_path("stdlib"))
USER_HOME = "HARDMODE_USER_HOME"  # on our clusters, where Ray has a home of its own


def lazy_names(package: str, modules: Mapping[str, str]) -> Callable[[str], Any]:
    """A package's `__getattr__`, which imports each name from its module on first use."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f".{modules[name]}", package), name)

    return find


def prepare_for_users_code() -> None:
    if USER_HOME in os.environ:
        os.environ["HOME"] = os.environ[USER_HOME]
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)  # last, so that a user's tree.py cannot replace a library


def load_callable(reference: str, key: str) -> Callable[..., Any]:
    """Import `reference` from an installed package or the current folder. `key` is the setting that named it."""
    prepare_for_users_code()
    try:
        found = pkgutil.resolve_name(reference)
    except Exception as error:  # importing runs the user's code
        raise HardmodeError(
            f"{key}: cannot load '{reference}': {error}. Write module:callable, for a module that is installed "
            "or in the current folder."
        ) from error
    if not callable(found):
        raise HardmodeError(f"{key}: '{reference}' is not callable. Name a function or a class, as module:callable.")
    return cast(Callable[..., Any], found)


def shown(value: object) -> str:
    """A short form of a user's value, for a message."""
    limits = reprlib.Repr()
    limits.maxlist = limits.maxtuple = 12
    limits.maxstring = limits.maxother = 80
    return limits.repr(value.tolist() if hasattr(value, "tolist") else value)


def blame(call: str, error: Exception) -> HardmodeError:
    """Word what a user's function raised, with the innermost line that is not a library's."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    frames = [frame for frame in frames if not any(mark in frame.filename for mark in _LIBRARIES)] or frames
    place = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno} in {frames[-1].name}" if frames else ""
    return HardmodeError(f"{call} raised {type(error).__name__}{place}: {str(error).rstrip('.')}.")


@dataclass(frozen=True)
class UsersFunction:
    """A `module:callable` whose errors name it. It travels to actors by name."""

    reference: str
    key: str  # the setting that named it

    @cached_property
    def function(self) -> Callable[..., Any]:
        return load_callable(self.reference, self.key)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        function = self.function
        try:
            return function(*arguments, **keywords)
        except Exception as error:
            given = f", given {shown(arguments[0])}," if arguments else ""
            raise blame(f"{self.key} '{self.reference}'{given}", error) from error

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.reference, self.key)
