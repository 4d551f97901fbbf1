"""The actor and the critic, as an RLModule."""

from collections.abc import Callable
from itertools import pairwise
from math import log, prod, sqrt
from typing import Any

import gymnasium as gym
import torch
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from torch import Tensor, nn

from ...runtime.arrays import Array
from ..config import TrainConfig

ACTION_MASK = "action_mask"
SCALED_VALUES = Columns.EMBEDDINGS  # stock PPO hands this output to `compute_values`, which saves it a pass
_FORBIDDEN_LOGIT = -1e9  # finite, so that 0 × log 0 stays 0 in the entropy


def module_settings(config: TrainConfig) -> dict[str, Any]:
    std = config.warm_start.std if config.warm_start.enabled else config.ppo.std
    return {"hidden": list(config.ppo.hidden), "precision": config.precision, "seed": config.seed, "std": std}


def pack_observations(observations: Tensor) -> Array:
    """numpy has no bf16, so observations travel as their bytes."""
    return observations.view(torch.uint8).numpy()


class _Network(nn.Module):
    """A ReLU network whose weights stay in float32, and whose arithmetic follows the input's type.

    All layers share one parameter: on small networks, converting and updating many tensors costs more than using them.
    """

    def __init__(self, widths: list[int], output_gain: float, generator: torch.Generator) -> None:
        super().__init__()
        self._shapes = [(outputs, inputs) for inputs, outputs in pairwise(widths)]
        self._sizes = [size for outputs, inputs in self._shapes for size in (outputs * inputs, outputs)]
        self.weights = nn.Parameter(torch.zeros(sum(self._sizes)))
        gains = [sqrt(2)] * (len(self._shapes) - 1) + [output_gain]
        for (weight, _), gain in zip(self.layers(self.weights.data), gains, strict=True):
            nn.init.orthogonal_(weight, gain, generator)

    def layers(self, weights: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Views of each layer's (outputs, inputs) matrix and its biases."""
        pieces = weights.split_with_sizes(self._sizes)
        return [(pieces[2 * index].view(shape), pieces[2 * index + 1]) for index, shape in enumerate(self._shapes)]

    def scale_outputs(self, factor: float) -> None:
        for parameter in self.layers(self.weights.data)[-1]:
            parameter *= factor

    def forward(self, values: Tensor) -> Tensor:
        return _through(self.layers(self.weights.to(values.dtype)), values)


def _through(layers: list[tuple[Tensor, Tensor]], values: Tensor) -> Tensor:
    for index, (weight, bias) in enumerate(layers):
        values = nn.functional.linear(values.relu_() if index else values, weight, bias)
    return values.float()


class ActorCritic(TorchRLModule, ValueFunctionAPI):
    """Gives logits for a Discrete action space, and means followed by log standard deviations for a Box."""

    value_scale: Tensor  # the critic works in units of the returns' size, whatever the game's rewards

    def setup(self) -> None:
        settings = self.model_config
        self.dtype = torch.bfloat16 if settings["precision"] == "bf16" else torch.float32
        self.is_discrete = isinstance(self.action_space, gym.spaces.Discrete)
        outputs = int(self.action_space.n) if self.is_discrete else prod(self.action_space.shape)
        widths = [gym.spaces.flatdim(self.observation_space), *settings["hidden"]]
        generator = torch.Generator().manual_seed(settings["seed"])
        self.actor = _Network([*widths, outputs], 0.01, generator)
        self.critic = _Network([*widths, 1], 0.1, generator)
        self.register_buffer("value_scale", torch.ones(()))
        if not self.is_discrete:
            self.log_std = nn.Parameter(torch.full((outputs,), log(settings["std"])))

    def _action_inputs(self, outputs: Tensor, masks: Tensor | None) -> Tensor:
        if not self.is_discrete:
            return torch.cat([outputs, self.log_std.expand_as(outputs)], dim=1)
        return outputs if masks is None else torch.where(masks, outputs, _FORBIDDEN_LOGIT)

    def frozen_actor(self) -> Callable[[Array | Tensor, Array | None], Array]:
        """The actor on arrays, for use until the weights next change. It converts them once, not at every step."""
        layers = self.actor.layers(self.actor.weights.data.to(self.dtype))

        def action_inputs(observations: Array | Tensor, masks: Array | None) -> Array:
            outputs = _through(layers, torch.as_tensor(observations, dtype=self.dtype))
            return self._action_inputs(outputs, None if masks is None else torch.from_numpy(masks)).numpy(force=True)

        return action_inputs

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> Tensor:
        values: Tensor = self.critic(batch[Columns.OBS].to(self.dtype)) if embeddings is None else embeddings
        return values.squeeze(1) * self.value_scale

    @torch.no_grad()
    def rescale_values(self, scale: float) -> None:
        """Change the critic's unit without changing its predictions."""
        self.critic.scale_outputs(float(self.value_scale) / scale)
        self.value_scale.fill_(scale)

    def loosen(self, min_std: float, output_scale: float) -> None:
        """Explore more: shrink the logits or the mean actions, and raise the noise on continuous actions."""
        self.actor.scale_outputs(output_scale)
        if min_std and not self.is_discrete:
            self.log_std.data.clamp_(min=log(min_std))

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        outputs = self.actor(batch[Columns.OBS].to(self.dtype))
        return {Columns.ACTION_DIST_INPUTS: self._action_inputs(outputs, batch.get(ACTION_MASK))}

    def _forward_train(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        return {**self._forward(batch), SCALED_VALUES: self.critic(batch[Columns.OBS].to(self.dtype))}
