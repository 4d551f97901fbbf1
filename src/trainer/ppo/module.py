"""The actor and the critic, as RLModules: the built-in one, and a frame around a user's."""

from collections.abc import Callable
from math import log
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from torch import Tensor, nn

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError
from ...runtime.imports import blame, load_callable
from ..actions import DiscreteActions, actions_for
from ..config import TrainConfig
from ..observations import ObservationLayout
from ..secret_settings import resolved
from .networks import MIN_CONVOLVED_SIDE, ImageEncoder, Perceptron, recall, through
from .rollout import ACTION_MASK, FRESH, MEMORY

SCALED_VALUES = Columns.EMBEDDINGS  # stock PPO hands this output to `compute_values`, which saves it a pass
FORBIDDEN_LOGIT = -1e9  # finite, so that 0 × log 0 stays 0 in the entropy

Batch = dict[str, Any]
Actor = Callable[[Tensor, Array | None, Array | None], tuple[Array, Array | None]]


def module_settings(config: TrainConfig, layout: ObservationLayout) -> dict[str, Any]:
    images = [
        (span.start, list(part.shape))
        for part, span in zip(layout.parts, layout.spans, strict=True)
        if part.is_image and config.ppo.channels and min(part.shape[:2]) >= MIN_CONVOLVED_SIDE
    ]
    return config.ppo.model_dump(mode="json", include={"hidden", "channels", "memory", "module", "module_settings"}) | {
        "images": images,
        "precision": config.precision,
        "seed": config.seed,
        "std": config.warm_start.std if config.warm_start.enabled else config.ppo.std,
    }


def module_spec(settings: dict[str, Any], observation_size: int, action_space: gym.Space[Any]) -> RLModuleSpec:
    return RLModuleSpec(
        module_class=OwnActorCritic if settings["module"] else ActorCritic,
        observation_space=gym.spaces.Box(-np.inf, np.inf, (observation_size,)),
        action_space=action_space,
        model_config=settings,
    )


def pack_observations(observations: Tensor) -> Array:
    """numpy has no bf16, so observations travel as their bytes."""
    return observations.view(torch.uint8).numpy()


class Agent(TorchRLModule, ValueFunctionAPI):
    """Gives logits for discrete actions, and means followed by log standard deviations for a Box."""

    value_scale: Tensor  # the critic works in units of the returns' size, whatever the game's rewards
    dtype = torch.float32

    def setup(self) -> None:
        self.actions = actions_for(self.action_space)
        self.is_discrete = isinstance(self.actions, DiscreteActions)
        self.memory_size: int = self.model_config["memory"]
        self.register_buffer("value_scale", torch.ones(()))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.model_config["seed"])
            self._build()

    def _build(self) -> None:
        raise NotImplementedError

    def _scaled_values(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def rescale_values(self, scale: float) -> None:
        self.value_scale.fill_(scale)

    def loosen(self, min_std: float, output_scale: float) -> None:
        """Explore more, if the network knows how."""

    def blank_memory(self, count: int) -> Array | None:
        return np.zeros((count, self.memory_size), np.float32) if self.memory_size else None

    def compute_values(self, batch: Batch, embeddings: Any = None) -> Tensor:
        values: Tensor = self._scaled_values(batch) if embeddings is None else embeddings
        return values.squeeze(1) * self.value_scale

    def frozen_actor(self) -> Actor:
        """The actor on arrays, from observations, masks and memory to its outputs and the next memory."""

        @torch.inference_mode()
        def act(observations: Tensor, masks: Array | None, memory: Array | None) -> tuple[Array, Array | None]:
            given = {
                key: torch.from_numpy(one) for key, one in ((ACTION_MASK, masks), (MEMORY, memory)) if one is not None
            }
            outputs = self._forward({Columns.OBS: observations, **given})
            return outputs[Columns.ACTION_DIST_INPUTS].numpy(), None if memory is None else outputs[MEMORY].numpy()

        return act


def _masked(logits: Tensor, masks: Tensor | None) -> Tensor:
    return logits if masks is None else torch.where(masks, logits, FORBIDDEN_LOGIT)


class ActorCritic(Agent):
    """Two perceptrons. They share the convolutions and the memory, where there are any."""

    def _build(self) -> None:
        settings, width = self.model_config, gym.spaces.flatdim(self.observation_space)
        self.dtype = torch.bfloat16 if settings["precision"] == "bf16" else torch.float32
        self.encoder = ImageEncoder(width, settings["images"], settings["channels"]) if settings["images"] else None
        width = width if self.encoder is None else self.encoder.width
        self.cell = nn.GRUCell(width, self.memory_size) if self.memory_size else None
        widths = [width + self.memory_size, *settings["hidden"]]
        self.actor = Perceptron([*widths, self.actions.outputs], 0.01)
        self.critic = Perceptron([*widths, 1], 0.1)
        if not self.is_discrete:
            self.log_std = nn.Parameter(torch.full((self.actions.outputs,), log(settings["std"])))

    def _features(self, batch: Batch) -> tuple[Tensor, Batch]:
        """What the perceptrons read, and the next memory."""
        features = batch[Columns.OBS]
        if self.encoder is not None:
            features = self.encoder(features.float())
        if self.cell is None:
            return features.to(self.dtype), {}
        features, stored = features.float(), batch[MEMORY]
        memory = recall(self.cell, features, stored, batch[FRESH]) if FRESH in batch else self.cell(features, stored)
        return torch.cat([features, memory], dim=1).to(self.dtype), {MEMORY: memory}

    def _action_inputs(self, outputs: Tensor, masks: Tensor | None) -> Tensor:
        if self.is_discrete:
            return _masked(outputs, masks)
        return torch.cat([outputs, self.log_std.expand_as(outputs)], dim=1)

    def frozen_actor(self) -> Actor:
        """A bare perceptron converts its weights once, so this serves until they next change."""
        if self.encoder is not None or self.cell is not None:
            return super().frozen_actor()
        layers = self.actor.layers(self.actor.weights.data.to(self.dtype))

        def act(observations: Tensor, masks: Array | None, memory: Array | None) -> tuple[Array, None]:
            allowed = None if masks is None else torch.from_numpy(masks)
            return self._action_inputs(through(layers, observations), allowed).numpy(force=True), None

        return act

    def _scaled_values(self, batch: Batch) -> Tensor:
        values: Tensor = self.critic(self._features(batch)[0])
        return values

    @torch.no_grad()
    def rescale_values(self, scale: float) -> None:
        """Change the critic's unit without changing its predictions."""
        self.critic.scale_outputs(float(self.value_scale) / scale)
        super().rescale_values(scale)

    def loosen(self, min_std: float, output_scale: float) -> None:
        """Shrink the logits or the mean actions, and raise the noise on continuous actions."""
        self.actor.scale_outputs(output_scale)
        if min_std and not self.is_discrete:
            self.log_std.data.clamp_(min=log(min_std))

    def _forward(self, batch: Batch, with_values: bool = False, **kwargs: Any) -> Batch:
        features, outputs = self._features(batch)
        outputs[Columns.ACTION_DIST_INPUTS] = self._action_inputs(self.actor(features), batch.get(ACTION_MASK))
        return outputs | ({SCALED_VALUES: self.critic(features)} if with_values else {})

    def _forward_train(self, batch: Batch, **kwargs: Any) -> Batch:
        return self._forward(batch, with_values=True)


class OwnActorCritic(Agent):
    """Gives a user's RLModule flat observations, and adds masks and the critic's unit."""

    def _build(self) -> None:
        self._name = f"ppo.module '{self.model_config['module']}'"
        own_class: Any = load_callable(self.model_config["module"], "ppo.module")
        if not (isinstance(own_class, type) and all(issubclass(own_class, base) for base in Agent.__bases__)):
            raise HardmodeError(f"{self._name} must be a class that extends TorchRLModule and ValueFunctionAPI.")
        spaces = {"observation_space": self.observation_space, "action_space": self.action_space}
        settings = resolved(self.model_config["module_settings"], "ppo.module_settings")
        self.own: Any = self._call(own_class, model_config=settings, **spaces)
        if self.own.is_stateful():
            raise HardmodeError(f"{self._name} keeps a state, which is not supported. Use ppo.memory for that.")
        self.own.eval()  # PPO compares the probabilities of play with those of learning, so dropout must stay off

    def train(self, mode: bool = True) -> OwnActorCritic:
        return self

    def _call(self, method: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        try:
            return method(*arguments, **keywords)
        except Exception as error:
            raise blame(self._name, error) from error

    def _action_inputs(self, outputs: Batch, batch: Batch) -> Batch:
        inputs, width = outputs.get(Columns.ACTION_DIST_INPUTS), self.actions.outputs * (1 if self.is_discrete else 2)
        if inputs is None or inputs.shape[1:] != (width,):
            found = "none" if inputs is None else tuple(map(int, inputs.shape))
            raise HardmodeError(f"{self._name} must give action_dist_inputs of shape (batch, {width}), not {found}.")
        return {Columns.ACTION_DIST_INPUTS: _masked(inputs, batch.get(ACTION_MASK))}

    def _scaled_values(self, batch: Batch, embeddings: Any = None) -> Tensor:
        values: Tensor = self._call(self.own.compute_values, {Columns.OBS: batch[Columns.OBS]}, embeddings)
        return values.reshape(-1, 1)

    def _forward(self, batch: Batch, **kwargs: Any) -> Batch:
        return self._action_inputs(self._call(self.own.forward_train, {Columns.OBS: batch[Columns.OBS]}), batch)

    def _forward_train(self, batch: Batch, **kwargs: Any) -> Batch:
        outputs = self._call(self.own.forward_train, {Columns.OBS: batch[Columns.OBS]})
        values = self._scaled_values(batch, outputs.get(Columns.EMBEDDINGS))
        return self._action_inputs(outputs, batch) | {SCALED_VALUES: values}
