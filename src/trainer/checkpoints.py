"""Checkpoints among a run's artifacts. docs/runs.md has their format."""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..runtime.errors import HardmodeError
from ..runtime.files import staged
from ..runtime.state_files import DamagedState, read_state
from ..runtime.tracking import find_run, open_store

CHECKPOINT_VERSION = 1
CHECKPOINTS = "checkpoints"
GRAPH_FILE = "policy.onnx"


def checkpoint_path(steps: int) -> str:
    return f"{CHECKPOINTS}/step_{steps:012d}"


@contextmanager
def open_checkpoint(source: str | Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield the folder and the state of a run's last whole checkpoint, or of a folder that is one."""
    if Path(source).is_dir():
        yield Path(source), read_state(Path(source), CHECKPOINT_VERSION)
        return
    with tempfile.TemporaryDirectory() as scratch:
        with open_store(existing=True) as client:
            found = _last_whole(client, find_run(client, str(source)), scratch)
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
    raise HardmodeError(f"Run {run_id} has no whole checkpoint.{faults} Choose a run that has trained.")


def read_checkpoint(source: str | Path) -> dict[str, Any]:
    with open_checkpoint(source) as (_, state):
        return state


def export(run: str | Path, out: str | Path) -> dict[str, Any]:
    """Write a run's policy as one ONNX file, and return the shapes of its inputs and outputs. No stored code is run."""
    import onnx

    with staged(Path(out)) as draft, open_checkpoint(run) as (folder, state):
        draft.write_bytes((folder / GRAPH_FILE).read_bytes())
        graph = onnx.load(draft, format="protobuf", load_external_data=False).graph

    def shapes(values: Any) -> dict[str, list[int | str]]:
        return {one.name: [axis.dim_value or "batch" for axis in one.type.tensor_type.shape.dim] for one in values}

    return {"steps": state["training"]["steps"], "inputs": shapes(graph.input), "outputs": shapes(graph.output)}
