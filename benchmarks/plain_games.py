"""Plain Python games under hardmode's defaults, beside Stable-Baselines3's PPO with the same settings.

Each run is a process of its own. hardmode's includes Ray, MLflow, a scoring and the export; the peer only trains.
"""

import json
import tempfile
import time
from pathlib import Path

import gymnasium as gym
from measuring import last_json_line, note, parser, show, summary

STEPS = 100_000
GAMES = {"CartPole-v1": [], "Acrobot-v1": [], "minigrid:MiniGrid-Empty-Random-6x6-v0": ["mission"]}


def ours(game, seed):
    from hardmode.trainer import train

    times, settings = [], {"steps": STEPS, "seed": seed, "observations.ignore": GAMES[game], "evaluation.points": 1}
    result = train(game, settings, on_progress=lambda progress: times.append((progress.steps, time.perf_counter())))
    (first, began), (last, ended) = times[0], times[-2]  # the last update is followed by the scoring
    return {"rate": (last - first) / (ended - began), "score": result.score}


def theirs(game, seed):
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

    def make():
        env = gym.make(game, disable_env_checker=True)
        return (
            gym.wrappers.TransformObservation(env, lambda seen: seen["image"].ravel(), gym.spaces.Box(0, 255, (147,)))
            if GAMES[game]
            else env
        )

    torch.set_num_threads(1)
    torch.distributions.Distribution.set_default_validate_args(False)
    games = VecNormalize(VecMonitor(DummyVecEnv([make] * 16)))
    network = {"net_arch": [64, 64], "activation_fn": torch.nn.ReLU, "optimizer_kwargs": {"eps": 1e-5, "fused": True}}
    model = PPO("MlpPolicy", games, 5e-4, n_steps=128, batch_size=256, policy_kwargs=network, seed=seed, device="cpu")
    model.learn(2048)
    began = time.perf_counter()
    model.learn(STEPS - 2048, reset_num_timesteps=False)
    rate = (model.num_timesteps - 2048) / (time.perf_counter() - began)
    return {"rate": rate, "score": float(sum(one["r"] for one in model.ep_info_buffer) / len(model.ep_info_buffer))}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, default=5)
    arguments.add_argument("--one", nargs=3, metavar=("PEER", "GAME", "SEED"))
    options, peers = arguments.parse_args(), {"hardmode": ours, "sb3": theirs}
    if options.one:
        peer, game, seed = options.one
        print(json.dumps(peers[peer](game, int(seed))))
        return
    results, ratios = {}, {}
    with tempfile.TemporaryDirectory() as store:
        for game in GAMES:
            runs = {peer: [] for peer in peers}
            for seed in range(options.seeds):
                for peer in peers:
                    started = time.perf_counter()
                    run = last_json_line(Path(__file__).resolve(), "--one", peer, game, seed, cwd=store)
                    runs[peer].append(run | {"seconds": time.perf_counter() - started})
            results[game] = {
                peer: {key: summary([run[key] for run in own]) for key in own[0]} for peer, own in runs.items()
            }
            ratios[game] = round(
                results[game]["hardmode"]["rate"]["median"] / results[game]["sb3"]["rate"]["median"], 2
            )
            note(game, ratios[game], results[game])
    show({"ratios": ratios} | results, options.json)


if __name__ == "__main__":
    main()
