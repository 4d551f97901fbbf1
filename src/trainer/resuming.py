"""What a stored run goes on from, and under which settings."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from ..runtime.errors import HardmodeError
from ..runtime.session import capacity
from ..runtime.tracking import flatten, local_copy
from .checkpoints import NoCheckpoint, read_checkpoint
from .config import TrainConfig
from .config_loading import Overrides, load_config, read_overrides
from .trust import Trusted, stored_config

CONFIG_ARTIFACT = "config.yaml"
PARENT_TAG = "hardmode.parent"
_MAY_CHANGE = (
    *("steps", "runners", "threads", "precision", "rllib.", "curriculum.actors", "checkpoints.", "registry", "files"),
    *("observations.check_bounds", "warm_start.demonstrations"),
    *(f"evaluation.{name}" for name in ("episodes", "hard_episodes", "curve_episodes", "points")),
)
_MAKE_A_NEW_RUN = ("game.matches", "game.settings.", "evaluation.", "cases.hardness")  # scores would not be comparable
_OF_THE_OLD_GAME = ("supply", "curriculum")


@dataclass(frozen=True)
class StoredRun:
    run_id: str | None  # None to start a new one
    config: TrainConfig
    checkpoint: dict[str, Any] | None  # None if it died before its first
    given: dict[str, Any]
    parent: str | None = None  # the run that a new one goes on from
    changed: tuple[str, ...] = ()  # keys of the settings

    @property
    def steps(self) -> int:
        return 0 if self.checkpoint is None else int(self.checkpoint["training"]["steps"])

    @property
    def event(self) -> str:
        settings = flatten(self.config.as_stored())
        changes = " ".join(f"{key}={settings.get(key)}" for key in self.changed)
        start = f"A new run goes on from run {self.parent}" if self.parent else "The run resumed"
        return f"{start}, with {changes}." if changes else f"{start}."


def find_stored_run(run: str | Path, overrides: Overrides, trust_code: Trusted) -> StoredRun:
    given, checkpoint = read_overrides(overrides), None
    try:
        stored = checkpoint = read_checkpoint(run)
    except NoCheckpoint as lack:
        warnings.warn(f"{lack} It starts again.", stacklevel=1)
        with local_copy(f"runs:/{lack.run_id}/{CONFIG_ARTIFACT}") as file:
            stored = {"config": yaml.safe_load(file.read_bytes()), "run_id": lack.run_id}
    config = stored_config(stored, given, trust_code)
    if config.algorithm == "stock":
        raise HardmodeError("A run of algorithm=stock cannot resume. Start it again.")
    changed = _changed_settings(stored, config)
    for key in changed:
        if not key.startswith(_MAY_CHANGE + _MAKE_A_NEW_RUN):
            raise HardmodeError(
                f"{key} cannot change when a run resumes. Start a new run, with warm_start.teacher=runs:/ID to keep "
                "what this one has learnt."
            )
    found = StoredRun(stored.get("run_id"), config, checkpoint, given, changed=changed)
    if decisive := [key for key in changed if not key.startswith(_MAY_CHANGE)]:
        is_same_game = not any(key.startswith("game.") for key in decisive)
        fresh = checkpoint and _without_scores(checkpoint, is_same_game)
        return replace(found, run_id=None, parent=found.run_id, checkpoint=fresh)
    is_copy = Path(run).is_dir() or str(run).startswith("models:/")
    return replace(found, run_id=None, parent=found.run_id) if is_copy and not _is_latest(found) else found


def _changed_settings(stored: Mapping[str, Any], config: TrainConfig) -> tuple[str, ...]:
    """A secret is never stored, so it never counts as changed."""
    before, now = (flatten(one.as_stored()) for one in (stored_config(stored, (), True), config))
    if config.game.matches == stored["config"]["game"]["matches"]:  # the same log, in place of the models kept of it
        before["game.matches"] = config.game.matches
    return tuple(key for key in before | now if before.get(key) != now.get(key))


def _without_scores(checkpoint: dict[str, Any], is_same_game: bool) -> dict[str, Any]:
    """In another game, the open episodes and what the curriculum knew go too."""
    training = checkpoint["training"]
    if not is_same_game:
        training = {key: value for key, value in training.items() if key not in _OF_THE_OLD_GAME} | {"snapshots": []}
    return checkpoint | {"report": {}, "training": training}


def _is_latest(copy: StoredRun) -> bool:
    """Whether the store has this checkpoint's run, and nothing later that going on from it would overwrite."""
    try:
        return copy.run_id is not None and read_checkpoint(copy.run_id)["training"]["steps"] <= copy.steps
    except HardmodeError as error:
        return isinstance(error, NoCheckpoint)


def fitted_to_cluster(stored: StoredRun) -> TrainConfig:
    """Shrink what the run reserved until it fits the open session, except for settings that were just given."""
    from .precision import cpu_has_bf16

    config, cpus = stored.config, capacity("CPU")
    fitting: dict[str, Any] = {"curriculum.actors": min(config.curriculum.actors, max(1, int(cpus)))}
    fitting["threads"] = min(config.threads, max(1, int(cpus)))
    if config.precision == "bf16" and not cpu_has_bf16():
        fitting["precision"] = "fp32"
    if config.actor_cpus > cpus or config.gpus > capacity("GPU"):
        fitting |= {"rllib.num_learners": 0, "rllib.num_gpus_per_learner": 0}
        fitting["runners"] = min(config.runners, int(cpus / config.rllib.num_cpus_per_env_runner))
    before = flatten(config.model_dump())
    changed = {key: value for key, value in fitting.items() if value != before[key] and key not in stored.given}
    if changed:
        listed = " ".join(f"{key}={value}" for key, value in changed.items())
        warnings.warn(f"To fit this machine or cluster, the run goes on with {listed}.", stacklevel=1)
    return load_config(config, changed)
