"""What a comparison trains: each variant of a config on each seed."""

import hashlib
import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import yaml

from .. import __version__
from ..runtime.errors import HardmodeError, require_whole
from .config import TrainConfig
from .config_loading import ConfigSource, Overrides, load_config, read_overrides
from .games.catalog import find_game
from .preflight import try_parts
from .project_files import code_files, files_in, named_paths
from .secret_settings import REFERENCE, is_secret

MAX_TRIALS = 1000
Vary = Sequence[str] | Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Trial:
    variant: str
    config: TrainConfig
    key: str  # equal for trials that would train alike


def read_choices(vary: Vary) -> dict[str, dict[str, Any]]:
    """For each key, its values by the text that names them."""
    if isinstance(vary, Mapping):
        return {key: {str(value): value for value in values} for key, values in vary.items()}
    choices = {}
    for text in vary:
        key, _, values = text.partition("=")
        try:  # YAML knows which commas belong to a list
            source = f"[{values}]"  # a reference's braces would open a mapping
            listing: Any = yaml.compose(REFERENCE.sub(lambda reference: "x" * len(reference[0]), source))
            labels = [source[one.start_mark.index : one.end_mark.index] for one in listing.value]
        except yaml.YAMLError:
            labels = []
        if len(set(labels)) != len(labels) or len(labels) < 2 or key in choices:
            raise HardmodeError(f"Cannot read --vary {text}. Give a key once, with different values: KEY=A,B.")
        choices[key] = {label: read_overrides([f"{key}={label}"])[key] for label in labels}
    return choices


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def _file_digests(config: TrainConfig) -> list[str]:
    digests = []
    for file in [*sorted(code_files(config)), *(file for path in named_paths(config) for file in files_in(Path(path)))]:
        with file.open("rb") as content:
            digests.append(hashlib.file_digest(content, "sha256").hexdigest())
    return digests


def variant_configs(source: ConfigSource, overrides: Overrides, vary: Vary) -> dict[str, TrainConfig]:
    choices, given = read_choices(vary), {"registry": False} | read_overrides(overrides)
    if not choices or "seed" in choices:
        raise HardmodeError("Name a setting to vary, other than the seed: --vary KEY=A,B. --seeds counts the seeds.")
    for key, values in choices.items():
        if any(is_secret(key, value) for value in values.values()):
            raise HardmodeError(f"{key} holds a secret, which would name the runs. Vary references: ${{env:NAME}}.")
    require_whole("The number of variants", prod(map(len, choices.values())), 1, MAX_TRIALS)
    return {
        ",".join(labels): load_config(
            source, given | {key: choices[key][one] for key, one in zip(choices, labels, strict=True)}
        )
        for labels in itertools.product(*choices.values())
    }


def _scored_like(baseline: TrainConfig, config: TrainConfig) -> TrainConfig:
    """Score a variant on the baseline's test sets, whatever cases it trains on."""
    wanted, own, changes = baseline.as_scored(), config.as_scored(), dict[str, Any]()
    if wanted.game.id != own.game.id:
        return config
    if wanted.cases != own.cases:
        changes["cases"] = wanted.cases
    if wanted.game != own.game and (sizes := find_game(wanted).case_settings) != find_game(own).case_settings:
        changes["game_settings"] = config.evaluation.game_settings | dict(sizes)
    return config.model_copy(update={"evaluation": config.evaluation.model_copy(update=changes)})


def plan_trials(source: ConfigSource, overrides: Overrides, vary: Vary, seeds: int) -> list[Trial]:
    variants = variant_configs(source, overrides, vary)
    require_whole("seeds", seeds, 1, MAX_TRIALS // len(variants))
    trials: list[Trial] = []
    baseline = next(iter(variants.values()))
    for variant, own in variants.items():
        try_parts(base := _scored_like(baseline, own))
        files = _file_digests(base.as_resolved())
        experiment = trials[0].config.experiment if trials else base.experiment_name
        for seed in range(base.seed, base.seed + seeds):
            config = base.model_copy(update={"seed": seed, "name": f"{variant}-seed{seed}", "experiment": experiment})
            key = digest(config.as_resolved().as_stored() | {"name": None, "registry": None}, files, __version__)
            trials.append(Trial(variant, config, key))
    return trials
