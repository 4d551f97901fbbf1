"""The user's files that a config needs: the data that it names, its modules, and the modules that those import."""

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..runtime.tracking import flatten
from .config import TrainConfig
from .trust import named_code

_DATA_SETTINGS = ("game.matches", "game.settings.", "cases.settings.", "ppo.module_settings.", "warm_start.demo")


def _module_files(name: str) -> Iterator[Path]:
    parts = name.split(".")
    for depth in range(1, len(parts) + 1):
        stem = Path(*parts[:depth])
        yield from (file for file in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")) if file.is_file())
        yield from stem.parent.glob(f"{stem.name}.*so")  # a compiled extension


def _imports(file: Path) -> Iterator[str]:
    try:
        nodes = ast.walk(ast.parse(file.read_bytes()))
    except SyntaxError, ValueError:  # loading it words the fault
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = [*file.parts[: -node.level], *filter(None, [node.module])]
            yield from (".".join([*package, alias.name.replace("*", "__init__")]) for alias in node.names)


def code_files(config: TrainConfig) -> set[Path]:
    """Relative to the current folder. Installed packages are not included."""
    waiting = [reference.partition(":")[0] for reference in named_code(flatten(config.model_dump())).values()]
    found: set[Path] = set()
    while waiting:
        name = waiting.pop()
        if all(part.isidentifier() for part in name.split(".")):
            new = set(_module_files(name)) - found
            found |= new
            waiting += [imported for file in new if file.suffix == ".py" for imported in _imports(file)]
    return found


def named_paths(config: TrainConfig) -> list[str]:
    """Settings' values that name a file or a folder, as they were written."""

    def texts(value: Any) -> list[Any]:
        return [text for one in value for text in texts(one)] if isinstance(value, list | tuple) else [value]

    settings = flatten(config.model_dump())
    values = [text for key, value in settings.items() if key.startswith(_DATA_SETTINGS) for text in texts(value)]
    return [text for text in [*values, *config.files] if isinstance(text, str) and _is_data(text)]


def _is_data(text: str) -> bool:
    try:
        return Path(text).exists() and not Path.cwd().is_relative_to(Path(text).resolve())
    except OSError, ValueError:  # too long for a path
        return False


def files_in(path: Path) -> list[Path]:
    return sorted(file for file in [path, *path.rglob("*")] if file.is_file() and "__pycache__" not in file.parts)
