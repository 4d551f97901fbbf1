"""Checkpoints among a run's artifacts. docs/checkpoints.md has their format."""

import shutil
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from posixpath import dirname
from typing import Any

from ..runtime.errors import HardmodeError
from ..runtime.files import read_files, write_files
from ..runtime.runs import Run
from ..runtime.state_files import DamagedState, read_state
from ..runtime.takeovers import takeover_folders
from ..runtime.tracking import find_run, local_copy, open_store

CHECKPOINT_VERSION = 1
CHECKPOINTS = "checkpoints"
MODELS_CHECKPOINT = "checkpoint"  # in a registered model
GRAPH_FILE = "policy.onnx"
_READING_TRIES = 10


class NoCheckpoint(HardmodeError):
    run_id: str


def store_checkpoint(run: Run, steps: int, files: Mapping[str, bytes], keep: int) -> None:
    """Make this the run's latest checkpoint. The others go only once it is stored, and it counts only once whole."""
    path = f"{CHECKPOINTS}/step_{steps:012d}"

    def write() -> None:
        if folder := run.claim.folder:
            _put_on_top(run, folder + path, files, keep=1)
            folders = takeover_folders(run.client, run.id)
            for earlier in folders[folders.index(folder) + 1 :]:
                _delete(run, _listed(run.client, run.id, earlier + CHECKPOINTS))
        _put_on_top(run, path, files, keep)

    def withdraw() -> None:
        later = list(takewhile(lambda folder: folder != run.claim.folder, takeover_folders(run.client, run.id)))
        theirs = [one for folder in later for one in _listed(run.client, run.id, folder + CHECKPOINTS)]
        if any(one.endswith(path) for one in theirs):
            run.restore_files(path, list(files))
        elif theirs:  # until it has its own, the later job may be going on from this one
            _delete(run, [path])

    def rescue() -> str:
        folder = Path.home() / "hardmode-rescued" / f"{run.id}-{steps}"
        try:
            write_files(folder, files)
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)
            return "--resume goes on from its last stored checkpoint."
        return f"Its last checkpoint is in {folder}, which --resume takes."

    run.flush()
    run.send(write, undo=withdraw, name=CHECKPOINTS)
    run.rescue = rescue


def _put_on_top(run: Run, path: str, files: Mapping[str, bytes], keep: int) -> None:
    """Store a checkpoint, then delete all but `keep`, and those of higher steps: the run did not go on from them."""
    stored = _listed(run.client, run.id, dirname(path))
    there = _whole_files(run, path) if path in stored else None
    if there != files:
        if there is not None:  # writing over it could leave neither
            stored.append(spare := f"{path}.new")
            _upload(run, spare, files)
        _upload(run, path, files)
    run.claim.require_own()
    earlier = [one for one in stored if one < path]
    _delete(run, [*{one for one in stored if one > path}, *earlier[: max(0, len(earlier) + 1 - keep)]])


def _upload(run: Run, path: str, files: Mapping[str, bytes]) -> None:
    try:
        run.upload(path, files)
    except Exception:
        with suppress(Exception):
            _delete(run, [path])  # on a full disk, the pieces would crowd out the metrics
        raise


def _delete(run: Run, paths: list[str]) -> None:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    for path in paths:
        store = get_artifact_repository(run.client.get_run(run.id).info.artifact_uri, run.client.tracking_uri)
        store.delete_artifacts(path)


def _listed(client: Any, run_id: str, folder: str) -> list[str]:
    return sorted(entry.path for entry in client.list_artifacts(run_id, folder))


def _whole_files(run: Run, path: str) -> dict[str, bytes] | None:
    with tempfile.TemporaryDirectory() as scratch, suppress(DamagedState):
        read_state(folder := Path(run.client.download_artifacts(run.id, path, scratch)), CHECKPOINT_VERSION)
        return read_files(folder)
    return None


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
    """A live job may delete a checkpoint while it is being read. There is a newer one then."""
    from mlflow import MlflowException

    paths = _latest_first(client, run_id)
    for _ in range(_READING_TRIES):
        try:
            return _first_whole(client, run_id, paths, scratch)
        except NoCheckpoint, MlflowException, OSError:
            tried, paths = paths, _latest_first(client, run_id)
            if paths == tried:
                raise
    raise HardmodeError(f"Run {run_id} replaces its checkpoints faster than they can be read. Stop its job first.")


def _latest_first(client: Any, run_id: str) -> list[str]:
    folders = [*takeover_folders(client, run_id), ""]
    return [path for folder in folders for path in reversed(_listed(client, run_id, folder + CHECKPOINTS))]


def _first_whole(client: Any, run_id: str, paths: list[str], scratch: str) -> tuple[Path, dict[str, Any]]:
    damaged: list[str] = []
    for path in paths:
        folder = Path(client.download_artifacts(run_id, path, tempfile.mkdtemp(dir=scratch)))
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
