"""A stored policy as one ONNX file."""

from pathlib import Path
from typing import Any

from ..runtime.errors import HardmodeError
from ..runtime.outputs import Kind, staged
from .checkpoints import GRAPH_FILE, open_checkpoint

_MARKS_OF_STORAGE = ("checksums.json", "MLmodel")  # beside one of these, a graph is part of a checkpoint or a model


def _read_graph(file: Path) -> Any:
    import onnx

    return onnx.load(file, format="protobuf", load_external_data=False)


def _is_export(file: Path) -> bool:
    if any(file.resolve().with_name(mark).exists() for mark in _MARKS_OF_STORAGE):
        return False
    return {"format_version", "observations"} <= {entry.key for entry in _read_graph(file).metadata_props}


def export(run: str | Path, out: str | Path) -> dict[str, Any]:
    """Write a run's policy as one ONNX file, and return the shapes of its inputs and outputs. No stored code is run."""
    with staged(out, Kind("an exported policy", _is_export)) as draft, open_checkpoint(run) as (folder, state):
        if draft is None:
            raise HardmodeError("Name the file to export to.")
        graph = _read_graph((folder / GRAPH_FILE).copy(draft)).graph

    def shapes(values: Any) -> dict[str, list[int | str]]:
        return {one.name: [axis.dim_value or "batch" for axis in one.type.tensor_type.shape.dim] for one in values}

    return {"steps": state["training"]["steps"], "inputs": shapes(graph.input), "outputs": shapes(graph.output)}
