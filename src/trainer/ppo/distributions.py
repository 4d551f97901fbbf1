"""The three things that the loss asks of an action distribution, without torch.distributions' overhead."""

from collections.abc import Callable
from functools import reduce
from math import log, pi

import torch
from torch import Tensor

from ..actions import Actions, BoxActions

_IMITATION_STD = 0.2  # fixed, so that cloning leaves the exploration noise alone
_LABEL_SMOOTHING = 0.02  # a clone that is certain never tries what the bot would not
_MASKED_BELOW = -1e6


class Categorical:
    """Independent choices, whose logits lie side by side. Actions have a column for each."""

    def __init__(self, logits: Tensor, counts: list[int]) -> None:
        # Actions go on the first axis: torch's softmax is several times slower along a short last one.
        choices = logits.T.split(counts) if len(counts) > 1 else [logits.T]
        self._choices = [choice.log_softmax(dim=0) for choice in choices]

    def _total(self, term: Callable[[Tensor, int], Tensor]) -> Tensor:
        return reduce(torch.add, (term(choice, index) for index, choice in enumerate(self._choices)))

    def log_probability(self, actions: Tensor) -> Tensor:
        return self._total(lambda choice, index: choice.gather(0, actions[None, :, index])[0])

    def mean_entropy(self) -> Tensor:
        return self._total(lambda choice, _: (choice.exp() * choice).sum() / -choice.shape[1])

    def imitation_loss(self, actions: Tensor) -> Tensor:
        def loss(choice: Tensor, index: int) -> Tensor:
            surprises = -choice * (choice > _MASKED_BELOW)
            return torch.lerp(surprises.gather(0, actions[None, :, index]).mean(), surprises.mean(), _LABEL_SMOOTHING)

        return self._total(loss)


class Gaussian:
    def __init__(self, means_and_log_stds: Tensor) -> None:
        self._means, self._log_stds = means_and_log_stds.chunk(2, dim=1)

    def log_probability(self, actions: Tensor) -> Tensor:
        standardised = (actions - self._means) * torch.exp(-self._log_stds)
        return (-0.5 * (standardised.square() + log(2 * pi)) - self._log_stds).sum(dim=1)

    def mean_entropy(self) -> Tensor:
        return (self._log_stds.mean(dim=0) + 0.5 * (1 + log(2 * pi))).sum()

    def imitation_loss(self, actions: Tensor) -> Tensor:
        return (actions - self._means).square().sum(dim=1).mean() / (2 * _IMITATION_STD**2)


def distribution(inputs: Tensor, actions: Actions) -> Categorical | Gaussian:
    return Gaussian(inputs) if isinstance(actions, BoxActions) else Categorical(inputs, actions.counts.tolist())
