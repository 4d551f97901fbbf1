"""torch's optimisers without the wrappers that import its compiler, which takes two seconds and is never used."""

from inspect import unwrap

import torch
from torch import Tensor
from torch.optim import Optimizer


class _Unwrapped(Optimizer):
    add_param_group = unwrap(Optimizer.add_param_group)
    zero_grad = unwrap(Optimizer.zero_grad)
    state_dict = unwrap(Optimizer.state_dict)
    load_state_dict = unwrap(Optimizer.load_state_dict)


class LBFGS(_Unwrapped, torch.optim.LBFGS):
    pass


class ClippedAdam(_Unwrapped, torch.optim.Adam):
    """For one group of parameters. On a small network, `step`'s bookkeeping costs more than its arithmetic."""

    @torch.no_grad()
    def descend(self, max_norm: float) -> None:
        """Use the gradients, clipped to that norm together, and clear them."""
        (group,) = self.param_groups
        parameters = [parameter for parameter in group["params"] if parameter.grad is not None]
        gradients = [parameter.grad for parameter in parameters]
        states = [self.state[parameter] or self._first_state(parameter) for parameter in parameters]
        steps, means, squares = ([state[name] for state in states] for name in ("step", "exp_avg", "exp_avg_sq"))
        torch._foreach_add_(steps, 1)
        # The fused kernel divides the gradients by `grad_scale` as it reads them, which clips them at no cost.
        excess = (torch.cat([gradient.ravel() for gradient in gradients]).norm() / max_norm).clamp_(min=1)
        settings = {name: group[name] for name in ("lr", "weight_decay", "eps", "amsgrad", "maximize")}
        settings["beta1"], settings["beta2"] = group["betas"]
        torch._fused_adam_(parameters, gradients, means, squares, [], steps, grad_scale=excess, **settings)
        for parameter in parameters:
            parameter.grad = None

    def _first_state(self, parameter: Tensor) -> dict[str, Tensor]:
        moments = {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
        self.state[parameter] = state = {"step": parameter.new_zeros(()), **moments}
        return state
