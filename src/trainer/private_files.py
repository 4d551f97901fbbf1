"""Which of a user's files are private: hidden, ignored by git, or outside the current folder."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from pathspec import GitIgnoreSpec

_ANY_NAME = "\N{REPLACEMENT CHARACTER}"  # a rule that matches this name matches every name
_TOP = "top"  # stands for /, as git's patterns are relative

type Rule = tuple[re.Pattern[str], bool]  # the paths that it is for, and whether it ignores them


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
