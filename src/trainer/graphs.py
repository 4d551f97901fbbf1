"""A policy as ONNX graphs: one to play in an engine, and one to explain."""

import io
import json
import warnings

import onnx
import torch
from ray.rllib.core.columns import Columns
from torch import Tensor, nn

from ..runtime.errors import HardmodeError
from .actions import BoxActions, element_names
from .config import TrainConfig
from .games.batch import GameBatch
from .normaliser import CLIP
from .policy import Policy, policy_state
from .ppo.module import SCALED_VALUES, module_settings, module_spec
from .ppo.rollout import ACTION_MASK, MEMORY

GRAPH_VERSION = 1
_OPSET = 17


class _Playing(nn.Module):
    def __init__(self, policy: Policy, sampled: bool) -> None:
        super().__init__()
        self.module, self._policy, self._actions = policy.module, policy, policy.actions
        memory, outputs = policy.module.memory_size, policy.actions.outputs
        widths = {"observations": policy.layout.size, "mask": outputs * policy.takes_masks, "state": memory}
        self.inputs = {name: width for name, width in (widths | {"noise": outputs * sampled}).items() if width}
        self.outputs = ["actions", "logits", "value", *["next_state"] * bool(memory)]

    def _run(self, given: dict[str, Tensor]) -> tuple[Tensor, Tensor, list[Tensor]]:
        batch = {Columns.OBS: given["observations"]}
        if self._policy.normaliser:
            shift, scale = map(torch.from_numpy, self._policy.normaliser.shift_and_scale)
            batch[Columns.OBS] = ((given["observations"] - shift) * scale).clamp(-CLIP, CLIP)
        batch |= {ACTION_MASK: given["mask"] != 0} if "mask" in given else {}
        batch |= {MEMORY: given["state"]} if "state" in given else {}
        outputs = self.module.forward_train(batch)
        value = self.module.compute_values(batch, outputs[SCALED_VALUES])
        return outputs[Columns.ACTION_DIST_INPUTS], value, [outputs[MEMORY]] if "state" in given else []

    def _game_actions(self, logits: Tensor, noise: Tensor | None) -> Tensor:
        actions = self._actions
        if isinstance(actions, BoxActions):
            means, log_stds = logits[:, : actions.outputs], logits[:, actions.outputs :]
            centre, radius, low, high = (
                torch.tensor(one, dtype=torch.float32)
                for one in (actions.centre, actions.radius, actions.low, actions.high)
            )
            return (centre + radius * (means if noise is None else means + log_stds.exp() * noise)).clamp(low, high)
        scores = logits if noise is None else logits + noise
        chosen = torch.stack([scores[:, choice].argmax(dim=1) for choice in actions.choices], dim=1)
        return chosen + torch.tensor(actions.starts)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        given = dict(zip(self.inputs, inputs, strict=True))
        logits, value, state = self._run(given)
        return self._game_actions(logits, given.get("noise")).reshape(-1, *self._actions.shape), logits, value, *state


class _Explained(_Playing):
    def __init__(self, policy: Policy) -> None:
        super().__init__(policy, sampled=False)
        self.outputs = ["outputs"]

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        logits, value, _ = self._run(dict(zip(self.inputs, inputs, strict=True)))
        if isinstance(self._actions, BoxActions):
            actions = [self._game_actions(logits, None)]
        else:
            actions = [logits[:, choice].softmax(dim=1) for choice in self._actions.choices]
        return (torch.cat([value[:, None], *actions], dim=1),)


def _traced(graph: _Playing) -> onnx.ModelProto:
    file = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.filterwarnings("ignore", module=r"(?!hardmode\.runtime)")  # the store's thread may warn meanwhile
        try:
            torch.onnx.export(
                graph.eval(),
                tuple(torch.ones(2, width) for width in graph.inputs.values()),
                file,  # type: ignore[arg-type]
                input_names=list(graph.inputs),
                output_names=graph.outputs,
                dynamic_axes={name: {0: "batch"} for name in [*graph.inputs, *graph.outputs]},
                opset_version=_OPSET,
                dynamo=False,  # the newer exporter takes seconds, and every checkpoint holds a graph
            )
        except RuntimeError as error:
            raise HardmodeError(f"ppo.module cannot be exported to ONNX: {error}") from error
    return onnx.load_from_string(file.getvalue())


def playing_graph(policy: Policy, sampled: bool) -> onnx.ModelProto:
    model = _traced(_Playing(policy, sampled))
    layout, actions = policy.layout, policy.actions
    logits = actions.outputs * (2 if isinstance(actions, BoxActions) else 1)
    for output, shape in zip(
        model.graph.output, [actions.shape, [logits], [], [policy.module.memory_size]], strict=False
    ):
        kind = output.type.tensor_type.elem_type  # the tracer leaves some of these sizes unknown
        output.CopyFrom(onnx.helper.make_tensor_value_info(output.name, kind, ["batch", *map(int, shape)]))
    parts = [
        {"name": part.name, "start": span.start, "size": part.size, "shape": part.shape, "one_hot": part.is_categorical}
        for part, span in zip(layout.parts, layout.spans, strict=True)
    ]
    onnx.helper.set_model_props(model, {"format_version": str(GRAPH_VERSION), "observations": json.dumps(parts)})
    return model


def explained_graph(policy: Policy) -> tuple[onnx.ModelProto, dict[str, str]]:
    """The graph, and the scale of each of its outputs by name: the value, then each action."""
    actions = policy.actions
    names = element_names("action", actions.shape)
    if isinstance(actions, BoxActions):
        scales = dict.fromkeys(names, "action")
    else:
        choices = zip(names, actions.starts, actions.counts, strict=True)
        scales = {f"{name}={start + at}": "probability" for name, start, count in choices for at in range(count)}
    return _traced(_Explained(policy)), {"value": "return"} | scales


def try_module(config: TrainConfig, games: GameBatch) -> None:
    """Run and export an untrained network, so that a fault in a user's own shows at once."""
    network = module_settings(config, games.layout)
    weights = module_spec(network, games.layout.size, games.actions.space).build().get_state()
    playing_graph(Policy(policy_state(games.layout, games.actions, network, weights)), sampled=False)
