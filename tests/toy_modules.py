"""A user's own RLModule."""

import torch
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule


class Tanh(TorchRLModule, ValueFunctionAPI):
    def setup(self):
        width = self.model_config["width"]
        self.body = torch.nn.Sequential(torch.nn.Linear(self.observation_space.shape[0], width), torch.nn.Tanh())
        self.actor, self.critic = torch.nn.Linear(width, self.model_config["outputs"]), torch.nn.Linear(width, 1)

    def _forward(self, batch, **kwargs):
        return {"action_dist_inputs": self.actor(self.body(batch["obs"]))}

    def compute_values(self, batch, embeddings=None):
        return self.critic(self.body(batch["obs"])).squeeze(-1)


class Branching(Tanh):
    def compute_values(self, batch, embeddings=None):
        values = super().compute_values(batch)
        return values if values.sum() > 0 else -values
