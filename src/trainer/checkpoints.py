"""Checkpoints among a run's artifacts. docs/checkpoints.md has their format."""

import shutil
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..runtime.errors import HardmodeError
from ..runtime.files import write_files
from ..runtime.runs import Run
from ..runtime.state_files import DamagedState, read_state
from ..runtime.tracking import find_run, local_copy, open_store

CHECKPOINT_VERSION = 1
CHECKPOINTS = "checkpoints"
MODELS_CHECKPOINT = "checkpoint"  # in a registered model
GRAPH_FILE = "policy.onnx"


class NoCheckpoint(HardmodeError):
    run_id: str


def store_checkpoint(run: Run, steps: int, files: Mapping[str, bytes], keep: int) -> None:
    """Older checkpoints go only once this one is stored, and it counts only once its checksums match."""
    path = f"{CHECKPOINTS}/step_{steps:012d}"

    def write() -> None:
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        run.require_own()  # two jobs would delete each other's checkpoints
        store = get_artifact_repository(run.client.get_run(run.id).info.artifact_uri, run.client.tracking_uri)
        stored = sorted(entry.path for entry in store.list_artifacts(CHECKPOINTS))
        if path in stored and _is_whole(store, path):
            return  # writing over it could leave neither
        try:
            run.upload(path, files)
        except Exception:
            with suppress(Exception):
                store.delete_artifacts(path)  # on a full disk, the pieces would crowd out the metrics
            raise
        earlier = [one for one in stored if one < path]
        for old in earlier[: max(0, len(earlier) + 1 - keep)]:
            store.delete_artifacts(old)

    def rescue() -> str:
        folder = Path.home() / "hardmode-rescued" / f"{run.id}-{steps}"
        try:
            write_files(folder, files)
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)
            return "--resume goes on from its last stored checkpoint."
        return f"Its last checkpoint is in {folder}, which --resume takes."

    run.flush()
    run.courier.send(write, name=CHECKPOINTS)
    run.rescue = rescue


def _is_whole(store: Any, path: str) -> bool:
    with tempfile.TemporaryDirectory() as scratch, suppress(DamagedState):
        return bool(read_state(Path(store.download_artifacts(path, scratch)), CHECKPOINT_VERSION))
    return False


@contextmanager
def open_checkpoint(source: str | Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield the folder and the state of a run's last whole checkpoint, or of a registered model or a folder."""
    if Path(source).is_dir():
        yield Path(source), read_state(Path(source), CHECKPOINT_VERSION)
        return
    if str(source).startswith("models:/"):
        with local_copy(str(source)) as model:
            if not (folder := model / MODELS_CHECKPOINT).is_dir():
                raise HardmodeError(f"{source} is not a policy. Name a model that `hardmode train` registered.")
            yield folder, read_state(folder, CHECKPOINT_VERSION) | {"is_in_store": True}
        return
    with tempfile.TemporaryDirectory() as scratch:
        with open_store(existing=True) as client:
            found = _last_whole(client, find_run(client, str(source)), scratch)
        found[1]["is_in_store"] = True
        yield found


def _last_whole(client: Any, run_id: str, scratch: str) -> tuple[Path, dict[str, Any]]:
    damaged: list[str] = []
    for path in sorted((entry.path for entry in client.list_artifacts(run_id, CHECKPOINTS)), reverse=True):
        folder = Path(client.download_artifacts(run_id, path, scratch))
        try:
            state = read_state(folder, CHECKPOINT_VERSION)
        except DamagedState:
            damaged.append(path)
            continue
        if damaged:
            warnings.warn(f"{', '.join(damaged)} of run {run_id} is damaged or unfinished. Using {path}.", stacklevel=1)
        return folder, state
    faults = f" These are damaged: {', '.join(damaged)}." if damaged else ""
    lack = NoCheckpoint(f"Run {run_id} has no whole checkpoint in {client.get_run(run_id).info.artifact_uri}.{faults}")
    lack.run_id = run_id
    raise lack


def read_checkpoint(source: str | Path) -> dict[str, Any]:
    with open_checkpoint(source) as (_, state):
        return state
