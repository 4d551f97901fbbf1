"""A job's folder: its config, and the user's files that it needs."""

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..runtime.errors import HardmodeError
from .config import TrainConfig
from .project_files import code_files, files_in, named_paths

MAX_BYTES = 100 << 20  # what Ray's dashboard takes in one upload
_ELSEWHERE = "_files"


def pack(configs: Iterable[TrainConfig], folder: Path) -> dict[str, str]:
    """Copy what `configs` need into `folder`. Return the new names of paths that lay outside the current folder."""
    copies: dict[Path, Path] = {}
    renamed: dict[str, str] = {}
    for config in configs:
        _require_files(config)
        copies |= {file: file for file in code_files(config)}
        for text in named_paths(config):
            source = place = Path(text)
            if source.is_absolute() or ".." in source.parts:
                place = Path(renamed.setdefault(text, f"{_ELSEWHERE}/{len(renamed)}/{source.resolve().name}"))
            copies |= {place / file.relative_to(source): file for file in files_in(source)}
    if (size := sum(file.stat().st_size for file in copies.values())) > MAX_BYTES:
        largest = max(copies.values(), key=lambda file: file.stat().st_size)
        raise HardmodeError(
            f"The job's files take {size / 2**20:,.0f} MB, over the limit of {MAX_BYTES >> 20}. "
            f"The largest is {largest}: compress it, or put it where only the cluster's nodes see it."
        )
    for place, file in copies.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / place)
    return renamed


def _require_files(config: TrainConfig) -> None:
    """An absolute path may be one on the cluster."""
    settings = config.game.settings | config.cases.settings
    named = [config.game.matches, config.warm_start.demonstrations, *config.files, settings.get("model")]
    named += [settings.get("heroes")] * (config.game.id in ("draft", "arena"))
    for text in named:
        if isinstance(text, str) and ":/" not in text and not Path(text).is_absolute() and not Path(text).exists():
            raise HardmodeError(f"The config names '{text}', and there is no such file in {Path.cwd()}.")


def with_new_names(value: Any, renamed: Mapping[str, str]) -> Any:
    if isinstance(value, Mapping):
        return {key: with_new_names(inner, renamed) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [with_new_names(inner, renamed) for inner in value]
    return renamed.get(value, value) if isinstance(value, str) else value
