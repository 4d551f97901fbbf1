"""What a stored run goes on from, and under which settings."""

import warnings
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
_MAY_CHANGE = (
    *("steps", "runners", "threads", "precision", "rllib.", "curriculum.actors", "checkpoints.", "evaluation."),
    *("registry", "files", "game.matches", "game.settings.", "observations.check_bounds", "warm_start.demonstrations"),
)


@dataclass(frozen=True)
class StoredRun:
    run_id: str | None  # None to start a new one
    config: TrainConfig
    checkpoint: dict[str, Any] | None  # None if it died before its first
    given: dict[str, Any]

    @property
    def steps(self) -> int:
        return 0 if self.checkpoint is None else int(self.checkpoint["training"]["steps"])


def find_stored_run(run: str | Path, overrides: Overrides, trust_code: Trusted) -> StoredRun:
    given, checkpoint = read_overrides(overrides), None
    try:
        stored = checkpoint = read_checkpoint(run)
    except NoCheckpoint as lack:
        warnings.warn(f"{lack} It starts again.", stacklevel=1)
        with local_copy(f"runs:/{lack.run_id}/{CONFIG_ARTIFACT}") as file:
            stored = {"config": yaml.safe_load(file.read_bytes()), "run_id": lack.run_id}
    config, before = stored_config(stored, given, trust_code), flatten(load_config(stored["config"]).model_dump())
    for key, value in flatten(config.model_dump()).items():
        if value != before.get(key) and not key.startswith(_MAY_CHANGE):
            raise HardmodeError(
                f"{key} cannot change when a run resumes. Start a new run, with warm_start.teacher=runs:/ID to keep "
                "what this one has learnt."
            )
    if config.algorithm == "stock":
        raise HardmodeError("A run of algorithm=stock cannot resume. Start it again.")
    found = StoredRun(stored.get("run_id"), config, checkpoint, given)
    is_copy = Path(run).is_dir() or str(run).startswith("models:/")
    return replace(found, run_id=None) if is_copy and not _is_latest(found) else found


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
