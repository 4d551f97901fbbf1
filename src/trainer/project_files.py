"""The user's files that a config needs: the data that it names, its modules, and the modules that those import."""

import ast
import glob
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..runtime.tracking import flatten
from .config import USERS_GROUPS, TrainConfig
from .trust import named_code

_DATA_SETTINGS = ("game.matches", "warm_start.demonstrations", *(f"{group}." for group in USERS_GROUPS))


def _module_files(name: str) -> Iterator[Path]:
    parts = name.split(".")
    for depth in range(1, len(parts) + 1):
        stem = Path(*parts[:depth])
        yield from (file for file in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")) if file.is_file())
        yield from stem.parent.glob(f"{stem.name}.*so")  # a compiled extension


def _imports(file: Path, only_certain: bool) -> Iterator[str]:
    try:
        module = ast.parse(file.read_bytes())
    except SyntaxError, ValueError:  # loading it words the fault
        return
    for node in module.body if only_certain else ast.walk(module):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = [*file.parts[: -node.level], *filter(None, [node.module])]
            yield from (".".join([*package, alias.name.replace("*", "__init__")]) for alias in node.names)


def code_files(config: TrainConfig, only_certain: bool = False) -> set[Path]:
    """The config's modules in the current folder, and those that they import.

    An import inside a `try`, an `if` or a function is not certain.
    """
    waiting = [reference.partition(":")[0] for reference in named_code(flatten(config.model_dump())).values()]
    found: set[Path] = set()
    while waiting:
        name = waiting.pop()
        if all(part.isidentifier() for part in name.split(".")):
            new = set(_module_files(name)) - found
            found |= new
            waiting += [imported for file in new if file.suffix == ".py" for imported in _imports(file, only_certain)]
    return found


def named_paths(config: TrainConfig) -> list[str]:
    """Settings' values that name a file or a folder, as they were written, and what `files` names."""

    def texts(value: Any) -> list[str]:
        if isinstance(value, dict | list | tuple):
            return [text for one in (value.values() if isinstance(value, dict) else value) for text in texts(one)]
        return [value] if isinstance(value, str) else []

    values = [value for key, value in flatten(config.model_dump()).items() if key.startswith(_DATA_SETTINGS)]
    return [*filter(_is_data, texts(values)), *(path for entry in config.files for path in matching_paths(entry))]


def matching_paths(entry: str) -> list[str]:
    """What an entry of `files` names. It is a path, or a pattern such as levels/*.npy."""
    if _is_data(entry):
        return [entry]
    return sorted(filter(_is_data, glob.glob(entry, recursive=True)))  # noqa: PTH207 (Path.glob matches hidden names)


def _is_data(text: str) -> bool:
    try:
        return Path(text).exists() and not Path.cwd().is_relative_to(Path(text).resolve())
    except OSError, ValueError:  # too long for a path
        return False


def files_in(path: Path, admits: Callable[[Path], bool] = lambda _: True) -> list[Path]:
    """Links are followed, except those that lead back to a folder around them or around the project."""

    def below(path: Path, around: list[Path]) -> Iterator[Path]:
        is_circle = any(folder.is_relative_to(path.resolve()) for folder in around)
        if path.name == "__pycache__" or not path.exists() or is_circle or not admits(path):
            return
        if path.is_file():
            yield path
        elif path.is_dir():
            for entry in sorted(path.iterdir()):
                yield from below(entry, [*around, path.resolve()])

    return list(below(path, [Path.cwd()]))
