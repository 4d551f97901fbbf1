"""A job's folder: its config, and the user's files that it needs."""

import json
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from ..runtime.errors import HardmodeError
from ..runtime.jobs import Dashboard
from .config import TrainConfig
from .config_loading import given_settings, load_config
from .project_files import code_files, files_in, named_paths
from .resuming import find_stored_run
from .run import check_capacity
from .variants import variant_configs

MAX_BYTES = 100 << 20  # what Ray's dashboard takes in one upload
_ELSEWHERE, _CONFIG, _CHECKPOINT = "_files", "hardmode-job.yaml", "_checkpoint"


def pack_job(folder: Path, cluster: Dashboard, config: str, given: list[str], vary: list[str], seeds: int) -> list[str]:
    """Fill the job's folder, and return the arguments of its command."""
    configs = list(variant_configs(config, given, vary).values()) if vary else [load_config(config, given)]
    if (capacity := cluster.fixed_capacity()) is not None:
        for one in configs:
            check_capacity(one, cluster.url, capacity)
    renamed = _copy_files(configs, folder)
    (folder / _CONFIG).write_text(yaml.safe_dump(_with_new_names(given_settings(config, given), renamed)))
    varied = [re.sub(r"(?<=[=,])[^,]+", lambda value: renamed.get(value[0], value[0]), one) for one in vary]
    return (
        ["compare", _CONFIG, *(f"--vary={one}" for one in varied), f"--seeds={seeds}"] if vary else ["train", _CONFIG]
    )


def pack_resumption(folder: Path, run: str, given: list[str], trust_code: bool) -> list[str]:
    """As `pack_job`, for a stored run or a checkpoint folder."""
    config = find_stored_run(run, given, trust_code).config
    renamed, changes = _copy_files([config], folder), []
    for key, value in given_settings(config, ()).items():
        if (new := _with_new_names(value, renamed)) != _with_new_names(value, {}):
            changes.append(f"{key}={new if isinstance(new, str) else json.dumps(new)}")
    if Path(run).is_dir():
        shutil.copytree(run, folder / _CHECKPOINT)
        run = _CHECKPOINT
    return ["train", *given, *changes, f"--resume={run}", *["--trust-code"] * trust_code]


def _copy_files(configs: Iterable[TrainConfig], folder: Path) -> dict[str, str]:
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


def _with_new_names(value: Any, renamed: Mapping[str, str]) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_new_names(inner, renamed) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_with_new_names(inner, renamed) for inner in value]
    return renamed.get(value, value) if isinstance(value, str) else value
