"""Fits the thesis's 64-8 network with AdamW, stopping when the validation loss no longer falls."""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn

from ...runtime.arrays import Array
from ...samplers.rosters import Roster
from ...samplers.win_models import NETWORK_FLOOR, NetworkModel

_WIDTHS = (64, 8)
_BATCH, _STEPS_BETWEEN_CHECKS, _MAX_CHECKS, _PATIENCE = 1024, 20, 400, 8
_CHECKED_MATCHES = 50_000


class _Network(nn.Module):
    def __init__(self, heroes: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(2 * heroes, _WIDTHS[0]), nn.Linear(*_WIDTHS)
        self.last = nn.Linear(_WIDTHS[1], 1, bias=False)  # a bias would cancel between the two orders
        self.side = nn.Parameter(torch.zeros(()))

    def loss(self, teams: Tensor, a_won: Tensor) -> Tensor:
        picks = torch.zeros(*teams.shape[:2], self.first.in_features // 2).scatter_(2, teams.long(), 1)
        orders = torch.stack([picks, picks.flip(1)]).flatten(2)
        forward, backward = self.last(self.second(self.first(orders).relu()).relu())[..., 0]
        chances = NETWORK_FLOOR + (1 - 2 * NETWORK_FLOOR) * (forward - backward).sigmoid()
        return nn.functional.binary_cross_entropy_with_logits(chances.logit() + self.side, a_won.float())


def fit_network(
    teams: Array, a_won: Array, is_validation: Array, roster: Roster, seed: int
) -> tuple[NetworkModel, dict[str, float]]:
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        network = _Network(len(roster))
    rng, training = np.random.default_rng(seed), np.flatnonzero(~is_validation)
    all_teams, outcomes = torch.from_numpy(teams), torch.from_numpy(a_won)
    checked = np.flatnonzero(is_validation)[:_CHECKED_MATCHES]
    optimiser = torch.optim.AdamW(network.parameters(), 2e-3, weight_decay=0.1)
    averaged = torch.optim.swa_utils.AveragedModel(
        network, multi_avg_fn=torch.optim.swa_utils.get_ema_multi_avg_fn(0.97)
    )
    best, least, best_check = network, np.inf, 0
    for check in range(_MAX_CHECKS):
        for rows in rng.choice(training, (_STEPS_BETWEEN_CHECKS, _BATCH)):
            optimiser.zero_grad()
            network.loss(all_teams[rows], outcomes[rows]).backward()
            optimiser.step()
            averaged.update_parameters(network)
        assert isinstance(averaged.module, _Network)
        with torch.no_grad():
            loss = float(averaged.module.loss(all_teams[checked], outcomes[checked]))
        if loss < least:
            best, least, best_check = deepcopy(averaged.module), loss, check
        elif check - best_check > _PATIENCE + best_check // 2:
            break
    first, *others = (
        one.numpy(force=True) for one in (*best.first.parameters(), *best.second.parameters(), best.last.weight[0])
    )
    model = NetworkModel(
        roster, teams.shape[2], float(best.side.detach()), first.T.reshape(2, len(roster), -1), *others
    )
    return model, {"steps": (best_check + 1) * _STEPS_BETWEEN_CHECKS}
