"""The user's files that a config needs, and which of them are private: hidden, ignored by git, or outside."""

import ast
import glob
import os
import re
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pathspec import GitIgnoreSpec

from ..runtime.tracking import flatten
from .config import USERS_GROUPS, TrainConfig
from .trust import named_code

_DATA_SETTINGS = ("game.matches", "warm_start.demonstrations", *(f"{group}." for group in USERS_GROUPS))
_ANY_NAME = "\N{REPLACEMENT CHARACTER}"  # a rule that matches this name matches every name
_TOP = "top"  # stands for /, as git's patterns are relative

type Rule = tuple[re.Pattern[str], bool]  # the paths that it is for, and whether it ignores them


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


def location(path: str | Path) -> Path:
    """The absolute path of a file or a link itself. Below the current folder, links on the way keep their names."""
    whole = Path(path).absolute()
    if whole.is_relative_to(Path.cwd()) and ".." not in whole.parts:
        return whole
    return whole.resolve() if whole.name == ".." else whole.parent.resolve() / whole.name


@dataclass(frozen=True)
class Private:
    path: str
    reason: Literal["hidden", "ignored by git", "outside this folder"]


class Privacy:
    """Naming a path lifts what is private about that path, and not about what lies in it or is linked from it."""

    def __init__(self, named: Iterable[str]) -> None:
        self._named = {form for text in named for form in (location(text), Path(text).resolve())}
        self._rules = cache(self._read_rules)

    def of(self, path: Path) -> Private | None:
        """A link is as private as what it leads to."""
        for place in (location(path), path.resolve()):
            way = [place, *place.parents]
            start = next((at for at, one in enumerate(way) if one in self._named or one == Path.cwd()), None)
            if start is None:
                return Private(str(path), "outside this folder")
            for step in reversed(way[:start]):
                if step.name.startswith("."):
                    return Private(str(path), "hidden")
                if _is_ignored(step, self._rules(step.parent)):
                    return Private(str(path), "ignored by git")
        return None

    def _read_rules(self, folder: Path) -> list[Rule]:
        """The rules for the entries of `folder`, the strongest last. .gitignore counts outside a repository too."""
        if (folder / ".git").exists():
            rules = [rule for file in _repository_ignore_files(folder) for rule in _rules_in(file, folder)]
        else:
            rules = self._rules(folder.parent) if folder != folder.parent else []
        if folder == Path.cwd() and _is_ignored(folder, rules):  # a repository around it ignores the project
            rules = _without_blanket_rules(rules, folder)
        rules = [*rules, *_rules_in(folder / ".gitignore", folder)]
        return _without_blanket_rules(rules, folder) if folder in self._named else rules


def _is_ignored(path: Path, rules: list[Rule]) -> bool:
    """As in git, the last rule for the path itself decides. pathspec's own match counts those for its folders too."""
    forms = [name := f"{_TOP}{path}", *[f"{name}/"] * path.is_dir()]
    return next((ignores for regex, ignores in reversed(rules) if any(map(regex.fullmatch, forms))), False)


def _without_blanket_rules(rules: list[Rule], folder: Path) -> list[Rule]:
    return [rule for rule in rules if not _is_ignored(folder / _ANY_NAME, [rule])]


def _rules_in(file: Path, folder: Path) -> Iterator[Rule]:
    """The rules of an ignore file for `folder`, rewritten for absolute paths, so that all files make one list."""
    base = re.sub(r"[][*?\\]", r"\\\g<0>", f"{_TOP}{folder}".rstrip("/"))
    for line in file.read_text("utf-8-sig", "surrogateescape").splitlines() if file.is_file() else ():
        pattern = line.removeprefix("!")
        if pattern.strip(" /") and not line.startswith("#"):
            depth = "" if "/" in pattern.rstrip(" /") else "**/"
            whole = re.sub(r"/\*\*(/?) *$", r"/**/*\1", f"{base}/{depth}{pattern.removeprefix('/')}")
            with suppress(ValueError, re.error):  # git skips a malformed rule too
                yield from (
                    (one.regex, pattern == line) for one in GitIgnoreSpec.from_lines([whole]).patterns if one.regex
                )


def _repository_ignore_files(root: Path) -> list[Path]:
    """The user's list for all repositories, and this repository's unshared one."""

    def git(*words: str) -> str:
        try:
            return subprocess.run(["git", *words], cwd=root, capture_output=True, text=True).stdout.strip()
        except FileNotFoundError:
            return ""

    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", "ignore")
    return [
        root / (git("config", "--path", "core.excludesFile") or usual),
        root / (git("rev-parse", "--git-path", "info/exclude") or ".git/info/exclude"),
    ]
