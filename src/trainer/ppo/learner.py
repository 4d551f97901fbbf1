"""The learner: one loss for cloning and for PPO, on whole arrays."""

from typing import Any

import numpy as np
import torch
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from ray.rllib.core.learner.torch.torch_learner import TorchLearner
from torch import Tensor

from ..optimisers import ClippedAdam
from .distributions import distribution
from .module import SCALED_VALUES, Agent
from .rendezvous import keep_rendezvous_private
from .rollout import FRESH, TEACHER_ACTIONS, Lesson, shuffled_windows

_VALUE_WEIGHT = 0.5
_MAX_GRADIENT_NORM = 0.5


class ArrayLearner(TorchLearner):
    """With several learners, RLlib wraps the module in DDP, which averages the gradients of `backward`."""

    _lesson: Lesson
    _last_terms: dict[str, Tensor]

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if self.config.num_learners:  # an actor, which is about to join the others
            keep_rendezvous_private()

    @property
    def _actor_critic(self) -> Agent:
        module: Agent = self.module[DEFAULT_MODULE_ID].unwrapped()
        return module

    def configure_optimizers_for_module(self, module_id: str, config: Any = None) -> None:
        parameters = self.get_parameters(self.module[module_id])
        optimizer = ClippedAdam(parameters, eps=1e-5, fused=True)
        self.register_optimizer(module_id=module_id, optimizer=optimizer, params=parameters)

    def compute_loss_for_module(
        self, *, module_id: str, config: Any, batch: dict[str, Any], fwd_out: dict[str, Any]
    ) -> Tensor:
        settings, lesson, module = config.settings.ppo, self._lesson, self._actor_critic
        policy = distribution(fwd_out[Columns.ACTION_DIST_INPUTS], module.actions)
        terms = {"value_loss": torch.nn.functional.mse_loss(fwd_out[SCALED_VALUES], batch[Columns.VALUE_TARGETS])}
        loss = _VALUE_WEIGHT * lesson.fit_critic * terms["value_loss"]
        if lesson.reinforce:
            terms["log_ratio"] = policy.log_probability(batch[Columns.ACTIONS]) - batch[Columns.ACTION_LOGP]
            terms["entropy"] = policy.mean_entropy()
            ratio, advantages = terms["log_ratio"].exp(), batch[Columns.ADVANTAGES]
            # PPO's clipped objective is flat where the ratio has moved far enough the way its advantage points.
            gain = ratio * (advantages * ((ratio.detach() - 1) * advantages.sign() < settings.clip))
            loss = (loss - gain.mean()).sub(terms["entropy"], alpha=settings.entropy)
        if lesson.pull:
            terms["imitation_loss"] = policy.imitation_loss(batch[TEACHER_ACTIONS])
            loss = loss.add(terms["imitation_loss"], alpha=lesson.pull)
        self._last_terms = terms
        return loss

    def update(
        self,
        *,
        training_data: Any,
        lesson: Lesson,
        minibatches: int,
        value_scale: float,
        seed: tuple[int, ...],
        **_: Any,
    ) -> dict[str, float]:
        """Return the loss terms of the last minibatch. Every learner takes the same number of steps, as DDP needs."""
        module, optimizer = self._actor_critic, self.get_optimizer()
        self._lesson = lesson
        self._weights_seq_no += 1
        module.rescale_values(value_scale)
        if lesson.fresh_optimiser:
            optimizer.state.clear()
        optimizer.param_groups[0]["lr"] = lesson.learning_rate

        samples = training_data.batch[DEFAULT_MODULE_ID]
        columns = {
            key: torch.from_numpy(np.require(samples[key], requirements="W")).to(self._device) for key in samples
        }
        seen = columns[Columns.OBS]  # bytes come from `pack_observations`
        columns[Columns.OBS] = seen.view(module.dtype) if seen.dtype == torch.uint8 else seen.to(module.dtype)
        columns[Columns.VALUE_TARGETS] = (columns[Columns.VALUE_TARGETS] / value_scale)[:, None]
        rng = np.random.default_rng((*seed, self._learner_index))
        for _epoch in range(lesson.epochs):
            order = torch.from_numpy(shuffled_windows(len(samples), self.config.settings.ppo.window, rng))
            for windows in order.to(self._device).tensor_split(minibatches):
                batch = {key: column.index_select(0, windows.ravel()) for key, column in columns.items()}
                if FRESH in batch:
                    batch[FRESH] = batch[FRESH].view(windows.shape)
                self._descend(batch, optimizer)
        module.loosen(lesson.min_std, lesson.output_scale)

        terms = {name: term.detach() for name, term in self._last_terms.items()}
        if (log_ratio := terms.pop("log_ratio", None)) is not None:
            terms["kl"] = (log_ratio.expm1() - log_ratio).mean()
        return {name: float(term) for name, term in terms.items()}

    def _descend(self, batch: dict[str, Tensor], optimizer: ClippedAdam) -> None:
        outputs = self.module[DEFAULT_MODULE_ID].forward_train(batch)
        loss = self.compute_loss_for_module(
            module_id=DEFAULT_MODULE_ID, config=self.config, batch=batch, fwd_out=outputs
        )
        loss.backward()
        optimizer.descend(_MAX_GRADIENT_NORM)
