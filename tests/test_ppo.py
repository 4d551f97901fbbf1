"""The RLlib algorithm, on real Ray."""

import numpy as np
import pytest
import torch
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.ppo import PPO

from hardmode.runtime.errors import HardmodeError
from hardmode.trainer import load_config, load_policy
from hardmode.trainer.clone_trial import loosening_gains
from hardmode.trainer.evaluation import Evaluator
from hardmode.trainer.ppo.advantages import estimate_advantages
from hardmode.trainer.ppo.distributions import Categorical, Gaussian
from hardmode.trainer.run import running_algorithm
from hardmode.trainer.teacher import Bot

pytestmark = pytest.mark.usefixtures("ray_cluster")

SMALL = {"steps": 8000, "ppo.batch": 256, "ppo.minibatch": 64, "ppo.epochs": 4, "ppo.learning_rate": 3e-3}


def toy(name, **overrides):
    return load_config({"game.id": f"toy_games:{name}"} | SMALL, overrides)


def finish(algorithm):
    while algorithm.steps < algorithm.settings.steps:
        algorithm.train()
    return algorithm.current_policy()


def score(config, policy):
    evaluator = Evaluator(config)
    return evaluator.play(evaluator.player(policy), evaluator.test_cases).score()


def trained_score(config):
    with running_algorithm(config) as algorithm:
        return score(config, finish(algorithm))


def weights(module):
    return np.concatenate([np.ravel(value) for value in module.get_state().values()])


def test_advantages_worked_out_on_paper():
    column = [[1.0, 2, 3], [10.0, 20, 30, 40], [False, True, False], [0.0, 8, 0]]
    advantages = estimate_advantages(*(np.array(values)[:, None] for values in column), gamma=0.5, gae_lambda=0.5)
    assert advantages.ravel().tolist() == [1 + 0.25 * -14, -14, -7]


def test_distributions_agree_with_torchs():
    inputs, actions = torch.randn(9, 4), torch.randn(9, 2)
    inputs[:, 2:] = inputs[0, 2:].clone()
    pairs = [
        (
            Categorical(inputs, [2, 2]),
            torch.distributions.Independent(torch.distributions.Categorical(logits=inputs.view(9, 2, 2)), 1),
            (actions > 0).long(),
        ),
        (
            Gaussian(inputs),
            torch.distributions.Independent(torch.distributions.Normal(inputs[:, :2], inputs[:, 2:].exp()), 1),
            actions,
        ),
    ]
    for ours, theirs, chosen in pairs:
        torch.testing.assert_close(ours.log_probability(chosen), theirs.log_prob(chosen))
        torch.testing.assert_close(ours.mean_entropy(), theirs.entropy().mean())


def test_fused_adam_divides_gradients_by_grad_scale_as_our_clipping_assumes():
    parameter = torch.nn.Parameter(torch.zeros(1))
    optimiser = torch.optim.Adam([parameter], betas=(0.0, 0.0), fused=True)
    parameter.grad, optimiser.grad_scale = torch.tensor([8.0]), torch.tensor(4.0)
    optimiser.step()
    assert optimiser.state[parameter]["exp_avg"].item() == 2


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_discrete_actions_are_learnt_and_masks_obeyed(precision):
    assert trained_score(toy("Masked", precision=precision)) == 1


def test_without_masks_that_game_objects():
    with pytest.raises(HardmodeError, match=r"Masked.step\(1\d\) raised AssertionError.*masked action"):
        trained_score(toy("Masked", **{"ppo.action_masks": False}))


def test_continuous_actions_are_learnt_within_their_bounds():
    assert trained_score(toy("Aim", steps=16_000)) > -0.5  # the best constant scores -2


@pytest.mark.parametrize(("time_limit", "low", "high"), [(True, 4.8, 5.2), (False, 1.8, 2.4)])
def test_only_a_time_limit_is_bootstrapped(time_limit, low, high):
    config = toy("Steady", **{"game.settings.time_limit": time_limit, "ppo.gamma": 0.8})
    with running_algorithm(config) as algorithm:
        assert low < finish(algorithm).module.compute_values({"obs": torch.ones(1, 1)}).item() < high


def test_cloning_alone_learns_the_bot():
    config = toy("Masked", **{"warm_start.teacher": "toy_games:reads_the_game"})
    with running_algorithm(config) as algorithm:
        while algorithm.is_cloning:
            algorithm.train()
        assert algorithm.steps == 1600
        assert score(config, algorithm.current_policy()) == 1


@pytest.mark.parametrize(("bot", "widened"), [("good_aim", False), ("wrong_aim", True)])
def test_noise_widens_under_a_poor_bot_only_and_both_end_well(bot, widened):
    config = toy("Aim", steps=16_000, **{"warm_start.teacher": f"toy_games:{bot}", "warm_start.good_return": -1.5})
    noise = []
    with running_algorithm(config) as algorithm:
        while algorithm.steps < config.steps:
            algorithm.train()
            noise.append(algorithm.current_policy().module.log_std.exp().item())
        assert (max(noise) > 1.1 * config.warm_start.std) == widened
        assert score(config, algorithm.current_policy()) > -0.5


@pytest.mark.parametrize(("good_return", "escapes"), [(0.9, True), (-1, False)])
def test_a_confidently_wrong_clone_is_stuck_unless_it_is_loosened(good_return, escapes):
    settings = {"warm_start.teacher": "toy_games:always_wrong", "warm_start.good_return": good_return}
    scores = [trained_score(toy("Masked", seed=seed, **settings)) for seed in range(3)]
    assert (np.mean(scores) > 0.95) == escapes


@pytest.mark.parametrize(
    ("game", "bot", "luck"),
    [
        ("awkward_games:Pair", "awkward_games:reads_the_signal", {}),
        ("awkward_games:Pair", "awkward_games:reads_the_signal", {"luck": 0.4}),
        ("toy_games:Aim", "toy_games:good_aim", {}),
    ],
)
def test_without_a_good_return_a_perfect_clone_keeps_its_pull_and_is_not_loosened(game, bot, luck):
    config = load_config({"game.id": game, "game.settings": luck, "warm_start.teacher": bot} | SMALL)
    with running_algorithm(config) as algorithm:
        lessons = []
        while algorithm.steps < config.steps:
            lessons.append(algorithm.schedule.lesson(algorithm.steps))
            algorithm.train()
    lessons = [lesson for lesson in lessons if lesson.reinforce]
    assert [lesson.pull for lesson in lessons[:8]] == pytest.approx(np.linspace(0.1, 0, 9)[1:])
    assert {(lesson.output_scale, lesson.min_std) for lesson in lessons} == {(1, 0)}


def test_without_a_good_return_the_clone_of_a_wrong_bot_still_escapes():
    wrong = {"warm_start.teacher": "toy_games:always_wrong", "steps": 12_000}
    assert np.mean([trained_score(toy("Masked", seed=seed, **wrong)) for seed in range(3)]) > 0.9


def test_an_agent_that_beats_its_bot_passes_the_trial_and_one_that_equals_it_does_not():
    config = toy("Aim", **{"warm_start.teacher": "toy_games:good_aim", "ppo.std": 5})  # loose play finds nothing
    with running_algorithm(config) as algorithm:
        while algorithm.is_cloning:
            algorithm.train()
        clone = algorithm.current_policy()
    bots = map(Bot, ("toy_games:wrong_aim", "toy_games:good_aim"))
    assert [loosening_gains(config, clone, bot, np.random.default_rng(0)) for bot in bots] == [True, False]


@pytest.mark.parametrize("runners", [0, 2])
def test_the_seed_fixes_the_run(runners):
    def run(seed):
        with running_algorithm(
            load_config("dungeon", {"steps": 70_000, "seed": seed, "runners": runners})
        ) as algorithm:
            policy = finish(algorithm)
            assert algorithm.served.tilted.any()
            assert algorithm.steps - 70_000 in range(256)
            return weights(policy.module)

    first = run(0)
    assert (first == run(0)).all()
    assert runners or (first != run(1)).any()


def test_two_learners_learn_and_stay_equal():
    settings = {"rllib.num_learners": 2, "rllib.num_cpus_per_learner": 0.5, "warm_start.teacher": "toy_games:good_aim"}
    config = toy("Aim", steps=3000, runners=1, **settings)
    with running_algorithm(config) as algorithm:
        assert score(config, finish(algorithm)) > -0.5
        results = algorithm.learner_group.foreach_learner(lambda learner: learner.module["default_policy"].get_state())
        first, second = (result.get() for result in results)
    np.testing.assert_equal(first, second)


def test_a_remote_runners_error_reaches_the_driver():
    with pytest.raises(HardmodeError, match="returned the reward nan"):
        trained_score(toy("Aim", runners=1, **{"game.settings.fail_after": 20}))


@pytest.mark.parametrize("through", ["arrays", "rllib"])
def test_a_restored_algorithm_has_the_same_state_and_keeps_training(through, tmp_path):
    config = load_config("dungeon", {"steps": 60_000})
    with running_algorithm(config) as saved, running_algorithm(config) as restored:
        assert isinstance(saved, Algorithm)
        for _ in range(10):
            saved.train()
        if through == "arrays":
            saved.save_checkpoint(tmp_path)
            restored.load_checkpoint(tmp_path)
            assert sorted(path.name for path in tmp_path.iterdir()) == [
                "arrays.npz",
                "checksums.json",
                "policy.onnx",
                "state.json",
            ]
            assert (weights(load_policy(tmp_path).module) == weights(saved.current_policy().module)).all()
        else:
            restored.restore_from_path(saved.save_to_path(tmp_path))
        assert (weights(restored.current_policy().module) == weights(saved.current_policy().module)).all()
        np.testing.assert_equal(restored.own_state(), saved.own_state())
        moments = [one.learner_group.get_state()["learner"]["optimizer"] for one in (saved, restored)]
        np.testing.assert_equal(*([entry["state"]["state"] for entry in one.values()] for one in moments))
        assert restored.steps == saved.steps
        assert score(config, finish(restored)) > max(0.5, score(config, finish(saved)) - 0.05)


@pytest.mark.parametrize(("game", "steps", "floor"), [("toy_games:Aim", 12_000, -0.5), ("dungeon", 120_000, 0.15)])
def test_stock_ppo_learns_the_same_games(game, steps, floor):
    config = load_config(
        {"game.id": game} | ({} if game == "dungeon" else SMALL), {"algorithm": "stock", "steps": steps}
    )
    with running_algorithm(config) as algorithm:
        assert isinstance(algorithm, PPO)
        untrained = score(config, algorithm.current_policy())
        assert score(config, finish(algorithm)) > max(floor, untrained)
