"""ONNX files, as torch, scikit-learn and hardmode export them. Their inputs, side by side, are the features."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError
from .schema import Column

_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT16)


class GraphPredictor:
    trees = None

    def __init__(self, path: Path) -> None:
        try:
            model = onnx.load(path, format="protobuf")
        except (DecodeError, onnx.checker.ValidationError, OSError, ValueError) as error:
            raise HardmodeError(f"{path} is not a whole ONNX model: {error}. Export it again.") from error
        graph, self._path, self._threads = model.graph, path, 0
        self._labels = _unzip_probabilities(graph)
        constants = {tensor.name for tensor in graph.initializer}
        inputs = [value for value in graph.input if value.name not in constants]
        self._outputs = [value.name for value in graph.output if value.type.tensor_type.elem_type in _FLOATS]
        if not inputs or not self._outputs:
            raise HardmodeError(f"{path} has no input, or no output of real numbers. Export scores, not only labels.")
        self._inputs = [_describe(value, path) for value in inputs]
        _free_batch_size(graph, inputs)
        self._bytes = model.SerializeToString()

        self.width = sum(int(np.prod(shape)) for _, shape, _ in self._inputs)
        self.precision: type = np.float32 if all(dtype == np.float32 for *_, dtype in self._inputs) else np.float64
        self.columns: list[Column] | None = None
        if len(inputs) == self.width > 1:  # an input for each column, as for a DataFrame
            self.columns = [
                Column(name, "text" if dtype.kind == "O" else "number", may_be_missing=dtype.kind == "f")
                for name, _, dtype in self._inputs
            ]

    def scales(self, sample: Array) -> dict[str, str]:
        scales: dict[str, str] = {}
        for name, values in zip(self._outputs, self._run(sample), strict=True):
            count = values.shape[1]
            names = self._labels.get(name) or ([name] if count == 1 else [f"{name}[{at}]" for at in range(count)])
            is_probability = name in self._labels or "probabilit" in name
            scales |= dict.fromkeys(names, "probability" if is_probability else "model output")
        return scales

    def limit_threads(self, count: int) -> None:
        self._threads = count
        self.__dict__.pop("_session", None)

    def __getstate__(self) -> dict[str, Any]:
        """Ray sends a model to its replicas; each opens its own session."""
        return {key: value for key, value in self.__dict__.items() if key != "_session"}

    @cached_property
    def _session(self) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = self._threads, 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # numpy works between calls
        return onnxruntime.InferenceSession(self._bytes, options, providers=["CPUExecutionProvider"])

    def _run(self, rows: Array) -> list[Array]:
        feed, start = {}, 0
        for name, shape, dtype in self._inputs:
            cells = rows[:, start : (start := start + int(np.prod(shape)))]
            cells = cells.astype(str) if dtype.kind == "O" else cells
            feed[name] = cells.astype(dtype, copy=False).reshape(len(rows), *shape)
        try:
            return [values.reshape(len(rows), -1) for values in self._session.run(self._outputs, feed)]
        except Exception as error:  # onnxruntime's errors share no other base
            raise HardmodeError(
                f"{self._path.name} fails on a batch of {len(rows)} rows: {str(error)[:300]}. "
                "It needs a dynamic first axis, and operators that ONNX Runtime has."
            ) from error

    def __call__(self, rows: Array) -> Array:
        return np.hstack(self._run(rows))


def _describe(value: onnx.ValueInfoProto, path: Path) -> tuple[str, list[int], np.dtype[Any]]:
    tensor = value.type.tensor_type
    shape = [axis.dim_value for axis in tensor.shape.dim[1:]]
    if not tensor.shape.dim or not all(shape):
        raise HardmodeError(f"{path}: input '{value.name}' must be a tensor whose axes after the first are fixed.")
    return value.name, shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)


def _free_batch_size(graph: onnx.GraphProto, inputs: list[onnx.ValueInfoProto]) -> None:
    """Exporters fix the size of their example batch unless told otherwise, though most graphs take any."""
    for value in inputs:
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    for value in graph.output:
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")
    del graph.value_info[:]


def _unzip_probabilities(graph: onnx.GraphProto) -> dict[str, list[str]]:
    """scikit-learn's classifiers end in a dict for each row. Take the array before it, and return its labels."""
    labels = {}
    for node in [node for node in graph.node if node.op_type == "ZipMap"]:
        for output in graph.output:
            if output.name == node.output[0]:
                output.CopyFrom(onnx.helper.make_tensor_value_info(node.input[0], onnx.TensorProto.FLOAT, None))
                names = node.attribute[0]
                labels[output.name] = [text.decode() for text in names.strings] or list(map(str, names.ints))
                graph.node.remove(node)
    return labels
