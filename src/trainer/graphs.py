"""A policy as ONNX graphs: one to play in an engine, and one to explain."""

import json

import onnx

from .actions import BoxActions, element_names
from .config import TrainConfig
from .games.batch import GameBatch
from .normaliser import CLIP
from .onnx_networks import GraphBuilder, NetworkOutputs, add_network
from .policy import Policy, policy_state
from .ppo.module import FORBIDDEN_LOGIT, module_settings, module_spec

GRAPH_VERSION = 1


def _add_policy(graph: GraphBuilder, policy: Policy) -> NetworkOutputs:
    """Add the inputs, and all that leads from them to the masked logits."""
    seen, memory_size = graph.add_input("observations", policy.layout.size), policy.module.memory_size
    mask = graph.add_input("mask", policy.actions.outputs) if policy.takes_masks else None
    if policy.normaliser:
        shift, scale = policy.normaliser.shift_and_scale
        seen = graph.node("Clip", graph.node("Mul", graph.node("Sub", seen, shift), scale), -CLIP, CLIP)
    outputs = add_network(graph, policy.module, seen, graph.add_input("state", memory_size) if memory_size else None)
    if mask is None:
        return outputs
    is_allowed = graph.node("Cast", mask, to=onnx.TensorProto.BOOL)
    return outputs._replace(logits=graph.node("Where", is_allowed, outputs.logits, FORBIDDEN_LOGIT))


def _game_actions(graph: GraphBuilder, policy: Policy, logits: str, noise: str | None) -> str:
    actions = policy.actions
    if isinstance(actions, BoxActions):
        chosen = graph.columns(logits, 0, actions.outputs)
        if noise is not None:
            stds = graph.node("Exp", graph.columns(logits, actions.outputs, 2 * actions.outputs))
            chosen = graph.node("Add", chosen, graph.node("Mul", stds, noise))
        scaled = graph.node("Add", graph.node("Mul", chosen, actions.radius), actions.centre)
        return graph.node("Min", graph.node("Max", scaled, actions.low), actions.high)
    scores = logits if noise is None else graph.node("Add", logits, noise)
    best = [graph.node("ArgMax", graph.columns(scores, one.start, one.stop), axis=1) for one in actions.choices]
    return graph.node("Add", graph.node("Concat", *best, axis=1), actions.starts)


def playing_graph(policy: Policy, sampled: bool) -> onnx.ModelProto:
    graph, layout, actions = GraphBuilder(), policy.layout, policy.actions
    logits, value, memory = _add_policy(graph, policy)
    chosen = _game_actions(graph, policy, logits, graph.add_input("noise", actions.outputs) if sampled else None)
    is_box = isinstance(actions, BoxActions)
    graph.add_output("actions", graph.node("Reshape", chosen, [-1, *actions.shape]), actions.shape, is_whole=not is_box)
    graph.add_output("logits", logits, [actions.outputs * (2 if is_box else 1)])
    graph.add_output("value", value, [])
    if memory is not None:
        graph.add_output("next_state", memory, [policy.module.memory_size])
    model = graph.model()
    parts = [
        {"name": part.name, "start": span.start, "size": part.size, "shape": part.shape, "one_hot": part.is_categorical}
        for part, span in zip(layout.parts, layout.spans, strict=True)
    ]
    onnx.helper.set_model_props(model, {"format_version": str(GRAPH_VERSION), "observations": json.dumps(parts)})
    return model


def explained_graph(policy: Policy) -> tuple[onnx.ModelProto, dict[str, str]]:
    """The graph, and the scale of each of its outputs by name: the value, then each action."""
    graph, actions = GraphBuilder(), policy.actions
    logits, value, _ = _add_policy(graph, policy)
    names = element_names("action", actions.shape)
    if isinstance(actions, BoxActions):
        scales, columns = dict.fromkeys(names, "action"), [_game_actions(graph, policy, logits, None)]
    else:
        choices = zip(names, actions.starts, actions.counts, strict=True)
        scales = {f"{name}={start + at}": "probability" for name, start, count in choices for at in range(count)}
        columns = [graph.node("Softmax", graph.columns(logits, one.start, one.stop), axis=1) for one in actions.choices]
    outputs = graph.node("Concat", graph.node("Reshape", value, [-1, 1]), *columns, axis=1)
    graph.add_output("outputs", outputs, [1 + len(scales)])
    return graph.model(), {"value": "return"} | scales


def try_module(config: TrainConfig, games: GameBatch) -> None:
    """Run and export an untrained network, so that a fault in a user's own shows at once."""
    network = module_settings(config, games.layout)
    weights = module_spec(network, games.layout.size, games.actions.space).build().get_state()
    playing_graph(Policy(policy_state(games.layout, games.actions, network, weights)), sampled=False)
