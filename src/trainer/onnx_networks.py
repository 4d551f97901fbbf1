"""The actor and the critic as ONNX nodes: the built-in ones layer by layer, and a user's through torch's exporter."""

import json
import logging
import warnings
from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from cachetools import LRUCache, cached
from onnx import compose, helper, inliner, numpy_helper
from ray.rllib.core.columns import Columns
from torch import Tensor, nn

from ..runtime.errors import HardmodeError
from .ppo.module import SCALED_VALUES, ActorCritic, Agent
from .ppo.networks import ImageEncoder, Perceptron

_OPSET, _EXPORTERS_OPSET = 17, 18
_IR_VERSION = 8
_OWN = "own/"


class GraphBuilder:
    """Values are known by their names. Any other input of a node becomes a constant."""

    def __init__(self) -> None:
        self.graph, self.opset = onnx.GraphProto(name="policy"), _OPSET

    def _named(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = value.numpy(force=True) if isinstance(value, Tensor) else np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.graph.initializer.append(numpy_helper.from_array(array, name := f"constant_{len(self.graph.initializer)}"))
        return name

    def node(self, kind: str, *inputs: Any, output: str | None = None, **attributes: Any) -> str:
        output = output or f"{kind}_{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(kind, list(map(self._named, inputs)), [output], **attributes))
        return output

    def columns(self, values: str, start: int, stop: int) -> str:
        return self.node("Slice", values, [start], [stop], [1])

    def linear(self, values: str, weight: Tensor, bias: Tensor) -> str:
        return self.node("Gemm", values, weight, bias, transB=1)

    def add_input(self, name: str, width: int) -> str:
        self.graph.input.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", width]))
        return name

    def add_output(self, name: str, value: str, shape: Sequence[int], is_whole: bool = False) -> None:
        kind = onnx.TensorProto.INT64 if is_whole else onnx.TensorProto.FLOAT
        self.node("Identity", value, output=name)
        self.graph.output.append(helper.make_tensor_value_info(name, kind, ["batch", *map(int, shape)]))

    def model(self) -> onnx.ModelProto:
        return helper.make_model(
            self.graph, ir_version=_IR_VERSION, opset_imports=[helper.make_opsetid("", self.opset)]
        )


class NetworkOutputs(NamedTuple):
    logits: str  # before any mask
    value: str
    memory: str | None


def add_network(graph: GraphBuilder, module: Agent, observations: str, memory: str | None) -> NetworkOutputs:
    if not isinstance(module, ActorCritic):
        return _own_network(graph, module, observations)
    features = observations
    if module.encoder is not None:
        features = _image_encoder(graph, module.encoder, observations, module.observation_space.shape[0])
    if module.cell is not None and memory is not None:
        memory = _gru_cell(graph, module.cell, features, memory)
        features = graph.node("Concat", features, memory, axis=1)
    logits = _perceptron(graph, module.actor, features)
    if not module.is_discrete:
        log_stds = graph.node("Expand", module.log_std, graph.node("Shape", logits))
        logits = graph.node("Concat", logits, log_stds, axis=1)
    value = graph.node("Mul", _perceptron(graph, module.critic, features), module.value_scale)
    return NetworkOutputs(logits, graph.node("Reshape", value, [-1]), memory)


def _perceptron(graph: GraphBuilder, perceptron: Perceptron, values: str) -> str:
    for index, (weight, bias) in enumerate(perceptron.layers(perceptron.weights.data)):
        values = graph.linear(graph.node("Relu", values) if index else values, weight, bias)
    return values


def _gru_cell(graph: GraphBuilder, cell: nn.GRUCell, features: str, memory: str) -> str:
    def gates(values: str, weights: Tensor, biases: Tensor) -> list[str]:
        return [graph.linear(values, *gate) for gate in zip(weights.chunk(3), biases.chunk(3), strict=True)]

    seen, recalled = gates(features, cell.weight_ih, cell.bias_ih), gates(memory, cell.weight_hh, cell.bias_hh)
    reset, keep = (graph.node("Sigmoid", graph.node("Add", seen[gate], recalled[gate])) for gate in (0, 1))
    new = graph.node("Tanh", graph.node("Add", seen[2], graph.node("Mul", reset, recalled[2])))
    return graph.node("Add", new, graph.node("Mul", keep, graph.node("Sub", memory, new)))


def _image_layer(graph: GraphBuilder, layer: nn.Module, values: str) -> str:
    match layer:
        case nn.Conv2d():
            return graph.node("Conv", values, layer.weight, layer.bias, strides=layer.stride, pads=layer.padding * 2)
        case nn.MaxPool2d():
            return graph.node("MaxPool", values, kernel_shape=layer.kernel_size, strides=layer.stride)
    return graph.node({nn.ReLU: "Relu", nn.Flatten: "Flatten"}[type(layer)], values)


def _image_encoder(graph: GraphBuilder, encoder: ImageEncoder, observations: str, size: int) -> str:
    pieces, end = [], 0
    for (start, shape), stack in zip(encoder.images, encoder.stacks, strict=True):
        pieces += [graph.columns(observations, end, start)] if end < start else []
        end = start + prod(shape)
        image = graph.node("Reshape", graph.columns(observations, start, end), [-1, *shape])
        values = graph.node("Transpose", image, perm=[0, 3, 1, 2])
        for layer in stack.children():
            values = _image_layer(graph, layer, values)
        pieces.append(values)
    pieces += [graph.columns(observations, end, size)] if end < size else []
    return graph.node("Concat", *pieces, axis=1)


class _BothHeads(nn.Module):
    def __init__(self, agent: Agent) -> None:
        super().__init__()
        self.agent = agent

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.agent.forward_train(batch := {Columns.OBS: observations})
        return outputs[Columns.ACTION_DIST_INPUTS], self.agent.compute_values(batch, outputs[SCALED_VALUES])


def _architecture(heads: _BothHeads) -> tuple[Any, ...]:
    agent = heads.agent
    settings = json.dumps([agent.model_config[key] for key in ("module_settings", "seed")])
    return type(agent.own), settings, agent.observation_space.shape, str(agent.action_space)


@cached(LRUCache(4), key=_architecture)
def _exported(heads: _BothHeads) -> onnx.GraphProto:
    """Exporting takes seconds, so it is done once. Unoptimised, the weights keep their names and can be replaced."""
    example = torch.ones(2, *heads.agent.observation_space.shape)
    heads(example)  # the exporter would bury a plain fault under its own report
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.filterwarnings("ignore", module=r"(?!hardmode\.runtime)")  # the store's thread may warn meanwhile
        try:
            program = torch.onnx.export(
                heads.eval(),
                (example,),
                dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}],
                opset_version=_EXPORTERS_OPSET,
                optimize=False,
                verbose=False,
            )
        except RuntimeError as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise HardmodeError(f"ppo.module cannot be exported to ONNX: {cause}") from error
    assert program is not None
    graph = compose.add_prefix_graph(inliner.inline_local_functions(program.model_proto).graph, _OWN)
    for node in graph.node:
        node.ClearField("metadata_props")  # stack traces, with the user's paths
    return graph


def _own_network(graph: GraphBuilder, module: Agent, observations: str) -> NetworkOutputs:
    exported = _exported(heads := _BothHeads(module))
    weights = {_OWN + name: tensor.numpy(force=True) for name, tensor in heads.state_dict().items()}
    graph.opset = _EXPORTERS_OPSET
    graph.node("Identity", observations, output=exported.input[0].name)
    graph.graph.node.extend(exported.node)
    for stored in exported.initializer:
        array = weights[stored.name] if stored.name in weights else numpy_helper.to_array(stored)
        graph.graph.initializer.append(numpy_helper.from_array(array, stored.name))
    return NetworkOutputs(exported.output[0].name, exported.output[1].name, None)
