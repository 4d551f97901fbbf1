"""The ONNX graph of each kind of network computes what torch does."""

import gymnasium as gym
import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from hardmode.runtime.errors import HardmodeError
from hardmode.trainer import load_config
from hardmode.trainer.actions import actions_for
from hardmode.trainer.graphs import explained_graph, playing_graph
from hardmode.trainer.normaliser import Normaliser
from hardmode.trainer.observations import ObservationLayout
from hardmode.trainer.policy import Policy, policy_state
from hardmode.trainer.ppo.module import module_settings, module_spec

NUMBERS = gym.spaces.Box(-9, 9, (3,))
IMAGES = gym.spaces.Tuple([NUMBERS, *(gym.spaces.Box(0, 255, shape, np.uint8) for shape in [(70, 13, 2), (12, 12, 1)])])
CHOICES, DIALS = gym.spaces.MultiDiscrete([[2, 3]], start=[[5, 0]]), gym.spaces.Box(np.float32([0, -np.inf]), np.inf)
OWN = {"module": "toy_modules:Tanh", "module_settings": {"width": 7, "outputs": 5}}


def random_policy(observation_space, action_space, network, seed=0):
    config, rng = load_config({"game.id": "any", "ppo": network}), np.random.default_rng(seed)
    layout, actions = ObservationLayout.of(observation_space, config.observations), actions_for(action_space)
    network, rows = module_settings(config, layout), rng.normal(3, 4, (9, layout.size)).astype(np.float32)
    shapes = module_spec(network, layout.size, action_space).build().get_state()
    weights = {name: np.asarray(rng.normal(0, 0.2, np.shape(one)), np.float32) for name, one in shapes.items()}
    normaliser = Normaliser.of(layout).updated(rows)
    return Policy(policy_state(layout, actions, network, weights, normaliser, action_space is CHOICES)), rows


@pytest.mark.parametrize(
    ("observation_space", "action_space", "network"),
    [
        (NUMBERS, CHOICES, {"hidden": []}),
        (NUMBERS, DIALS, {"memory": 4}),
        (IMAGES, CHOICES, {"memory": 4, "channels": [3, 2]}),
        (IMAGES[1], DIALS, {}),
        (NUMBERS, CHOICES, OWN),
    ],
)
def test_the_graph_agrees_with_torch(observation_space, action_space, network):
    for seed in (0, 1):  # a user's module is exported once, and then takes other weights
        policy, rows = random_policy(observation_space, action_space, network, seed)
        masks = np.tile([True, True, False, True, True], (9, 1)) if policy.takes_masks else None
        memory = np.full((9, 4), 0.3, np.float32) if "memory" in network else None
        given = {"observations": rows, "mask": masks, "state": memory}
        given = {name: values.astype(np.float32) for name, values in given.items() if values is not None}
        batch = {"obs": policy.normaliser(rows), "action_mask": masks, "memory": memory}
        batch = {name: torch.tensor(values) for name, values in batch.items() if values is not None}
        logits = policy.module.forward_train(batch)["action_dist_inputs"].detach()
        value, actions = policy.module.compute_values(batch).detach(), policy.act(rows, masks, memory=memory)

        playing, explained = playing_graph(policy, sampled=False), explained_graph(policy)[0]
        onnx.checker.check_model(playing, full_check=True)
        assert b"toy_modules.py" not in playing.SerializeToString()
        outputs = onnxruntime.InferenceSession(playing.SerializeToString()).run(None, given)
        for ours, torchs in zip(outputs, [actions, logits, value, *[memory] * ("state" in given)], strict=True):
            np.testing.assert_allclose(ours, torchs, atol=1e-4, rtol=1e-4, strict=True)
        (columns,) = onnxruntime.InferenceSession(explained.SerializeToString()).run(None, given)
        last = logits[:, 2:].softmax(dim=1)[:, -1] if policy.takes_masks else actions[:, -1]
        np.testing.assert_allclose(columns[:, [0, -1]].T, [value, last], atol=1e-4, rtol=1e-4)


def test_a_module_that_branches_on_its_input_is_refused():
    policy, _ = random_policy(NUMBERS, CHOICES, OWN | {"module": "toy_modules:Branching"})
    with pytest.raises(HardmodeError, match="cannot be exported to ONNX"):
        playing_graph(policy, sampled=False)
