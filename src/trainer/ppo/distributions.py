"""The three things that the loss asks of an action distribution, without torch.distributions' overhead."""

from math import log, pi

import torch
from torch import Tensor

_IMITATION_STD = 0.2  # fixed, so that cloning leaves the exploration noise alone
_LABEL_SMOOTHING = 0.02  # a clone that is certain never tries what the bot would not
_MASKED_BELOW = -1e6


class Categorical:
    def __init__(self, logits: Tensor) -> None:
        # Actions go on the first axis: torch's softmax is several times slower along a short last one.
        self._log_probabilities = logits.T.log_softmax(dim=0)

    def log_probability(self, actions: Tensor) -> Tensor:
        return self._log_probabilities.gather(0, actions[None])[0]

    def mean_entropy(self) -> Tensor:
        return (self._log_probabilities.exp() * self._log_probabilities).sum() / -self._log_probabilities.shape[1]

    def imitation_loss(self, actions: Tensor) -> Tensor:
        surprises = -self._log_probabilities * (self._log_probabilities > _MASKED_BELOW)
        return torch.lerp(surprises.gather(0, actions[None]).mean(), surprises.mean(), _LABEL_SMOOTHING)


class Gaussian:
    def __init__(self, means_and_log_stds: Tensor) -> None:
        self._means, self._log_stds = means_and_log_stds.chunk(2, dim=1)

    def log_probability(self, actions: Tensor) -> Tensor:
        standardised = (actions - self._means) * torch.exp(-self._log_stds)
        return (-0.5 * (standardised.square() + log(2 * pi)) - self._log_stds).sum(dim=1)

    def mean_entropy(self) -> Tensor:
        return (self._log_stds[0] + 0.5 * (1 + log(2 * pi))).sum()

    def imitation_loss(self, actions: Tensor) -> Tensor:
        return (actions - self._means).square().sum(dim=1).mean() / (2 * _IMITATION_STD**2)


def distribution(inputs: Tensor, is_discrete: bool) -> Categorical | Gaussian:
    return Categorical(inputs) if is_discrete else Gaussian(inputs)
