"""A job's folder: its config, and the user's files that it needs."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ..runtime.errors import HardmodeError
from ..runtime.jobs import Dashboard
from .checkpoints import GRAPH_FILE
from .config import TrainConfig
from .config_loading import given_settings, load_config, read_overrides
from .private_files import Privacy, Private, location
from .project_files import code_files, files_in, matching_paths, named_paths
from .resuming import find_stored_run
from .run import check_capacity
from .secret_settings import without_secrets
from .variants import variant_configs

MAX_BYTES = 100 << 20  # what Ray's dashboard takes in one upload
_ELSEWHERE, _CONFIG, _CHECKPOINT = "_files", "hardmode-job.yaml", "_checkpoint"
_ARGUMENTS = "hardmode-job.json"
_CHECKPOINT_FILES = ("state.json", "arrays.npz", "checksums.json", GRAPH_FILE)


@dataclass(frozen=True)
class Shipment:
    files: dict[Path, Path]  # the user's files, by their places in the job's folder
    left_out: list[Private]
    renamed: dict[str, str]  # the new values of settings whose paths would lead out of the job's folder


def pack_job(
    folder: Path, cluster: Dashboard | None, config: str, given: list[str], vary: list[str], seeds: int
) -> tuple[list[str], Shipment]:
    """Fill the job's folder. Return the arguments of its command, and what was put in."""
    configs = list(variant_configs(config, given, vary).values()) if vary else [load_config(config, given)]
    if cluster and (capacity := cluster.fixed_capacity()) is not None:
        for one in configs:
            check_capacity(one, cluster.url, capacity)
    shipment = _ship(configs, folder, {})
    renamed = shipment.renamed
    (folder / _CONFIG).write_text(yaml.safe_dump(_with_new_names(given_settings(config, given), renamed)))
    if not vary:
        return ["train", _CONFIG], shipment
    varied = [re.sub(r"(?<=[=,\[])[^,\[\]]+", lambda value: renamed.get(value[0], value[0]), one) for one in vary]
    return ["compare", _CONFIG, *(f"--vary={one}" for one in varied), f"--seeds={seeds}"], shipment


def pack_resumption(folder: Path, run: str, given: list[str], trust_code: bool) -> tuple[list[str], Shipment]:
    """As `pack_job`, for a stored run or a checkpoint folder.

    The overrides travel in a file, because Ray shows and logs a job's command, and they may hold secrets.
    """
    config = find_stored_run(run, given, trust_code).config
    checkpoint = {Path(_CHECKPOINT, name): Path(run, name) for name in _CHECKPOINT_FILES if Path(run, name).is_file()}
    shipment, changes = _ship([config], folder, checkpoint), []
    for key, value in given_settings(config, ()).items():
        if (new := _with_new_names(value, shipment.renamed)) != _with_new_names(value, {}):
            changes.append(f"{key}={new if isinstance(new, str) else json.dumps(new)}")
    resume = f"--resume={_CHECKPOINT if checkpoint else run}"
    (folder / _ARGUMENTS).write_text(json.dumps(["train", *given, *changes, resume, *["--trust-code"] * trust_code]))
    return ["jobs", "run", _ARGUMENTS], shipment


def shown_override(text: str) -> str:
    """KEY=VALUE as a job's title may show it."""
    settings = read_overrides([text])
    return text if without_secrets(settings, "") == settings else f"{text.partition('=')[0]}=***"


def _ship(configs: list[TrainConfig], folder: Path, others: dict[Path, Path]) -> Shipment:
    try:
        shipment = _choose_files(configs, others)
        _require_room(shipment.files.values())
        for place, file in shipment.files.items():
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, folder / place)
    except OSError as error:
        raise HardmodeError(f"Cannot pack {error.filename} for the job: {error.strerror}.") from error
    return shipment


def _choose_files(configs: list[TrainConfig], others: dict[Path, Path]) -> Shipment:
    entries = {entry: matching_paths(entry) for config in configs for entry in config.files}
    privacy = Privacy(path for paths in entries.values() for path in paths)
    for config in configs:
        _require_files(config, privacy)
        _require_files(config.as_scored(), privacy)
    left_out: dict[Path, Private] = {}

    def admits(path: Path) -> bool:
        if private := privacy.of(path):
            left_out[location(path)] = private
        return private is None

    texts = {text for config in configs for text in [*named_paths(config), *map(str, code_files(config))]}
    chosen = {location(file): file for text in sorted(texts) for file in files_in(Path(text), admits)}
    holders = {holder for file in chosen for holder in [file, *file.parents]}
    going = [text for text in texts if location(text) in holders] + [entry for entry in entries if entries[entry]]
    places = _places([*chosen, *map(location, going)])
    return Shipment(
        {places[at]: chosen[at] for at in sorted(chosen)} | others,
        [left_out[at] for at in sorted(left_out)],
        {text: str(place) for text in going if (place := places[location(text)]) != Path(text)},
    )


def _places(locations: list[Path]) -> dict[Path, Path]:
    """Where each goes in the job's folder. Those from outside keep their places beside each other."""
    outside = {one for one in locations if not one.is_relative_to(Path.cwd())}
    top = os.path.commonpath([one.parent for one in outside]) if outside else ""
    return {
        one: Path(_ELSEWHERE, one.relative_to(top)) if one in outside else one.relative_to(Path.cwd())
        for one in locations
    }


def _require_files(config: TrainConfig, privacy: Privacy) -> None:
    """Refuse a job that is sure to miss a file. A reference, or an absolute path not here, may be the cluster's."""
    for entry in config.files:
        if Path.cwd().is_relative_to(Path(entry).resolve()):
            raise HardmodeError(f"`files` names '{entry}', which holds the whole project. Name what your game reads.")
    paths = [config.game.matches, config.warm_start.demonstrations]
    paths += [config.game.settings.get(key) for key in ("heroes", "matches") if config.game.id in ("draft", "arena")]
    paths += [config.cases.settings.get("model")] * (config.cases.sampler in ("teams", "matchups"))
    texts = [text for text in paths if isinstance(text, str) and ":/" not in text and "${env:" not in text]
    for text in [*texts, *config.files]:
        if not Path(text).is_absolute() and not matching_paths(text):
            raise HardmodeError(f"The config names '{text}', and there is no such file in {Path.cwd()}.")
    withheld: list[Private] = []

    def admits(path: Path) -> bool:
        private = privacy.of(path)
        if private and (path in needed or not path.name.startswith(".")):  # a model needs no .DS_Store in its folder
            withheld.append(private)
        return private is None

    needed = [*map(Path, texts), *sorted(code_files(config, only_certain=True))]
    for path in needed:
        files_in(path, admits)
    if withheld:
        listed = ", ".join(f"{one.path} ({one.reason})" for one in withheld)
        files = json.dumps([*config.files, *(one.path for one in withheld)], separators=(",", ":"), ensure_ascii=False)
        raise HardmodeError(f"The job needs {listed}, which only `files` can ship. Add 'files={files}'.")


def _require_room(files: Iterable[Path]) -> None:
    sizes = [(file.stat().st_size, file) for file in files]
    if (size := sum(size for size, _ in sizes)) > MAX_BYTES:
        raise HardmodeError(
            f"The job's files take {size / 2**20:,.0f} MB, over the limit of {MAX_BYTES >> 20}. "
            f"The largest is {max(sizes)[1]}: compress it, or put it where only the cluster's nodes see it."
        )


def _with_new_names(value: Any, renamed: Mapping[str, str]) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_new_names(inner, renamed) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_with_new_names(inner, renamed) for inner in value]
    return renamed.get(value, value) if isinstance(value, str) else value
