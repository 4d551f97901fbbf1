"""What each stage of an update costs on one core, from which docs/scaling.md projects larger clusters."""

import time
from contextlib import chdir
from itertools import product
from math import ceil
from pathlib import Path

import numpy as np
import ray
from measuring import parser, show

from hardmode.runtime.session import ray_session
from hardmode.samplers.cases import CaseSampler
from hardmode.trainer import load_config
from hardmode.trainer.games.catalog import find_game
from hardmode.trainer.run import running_algorithm

UPDATES = 12


class Echo:
    def keep(self, samples):
        self.samples = samples

    def give(self):
        return self.samples


def seconds(function, *arguments):
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result


def stages(job):
    config, echo, rows = load_config(job, {"warm_start.max_steps": 8192}), ray.remote(Echo).remote(), []
    space = find_game(config).cases
    assert space is not None
    sampler = CaseSampler(space, (0,))
    with running_algorithm(config) as algorithm:
        while algorithm.steps < 8192 + UPDATES * config.ppo.batch:
            algorithm.train()
        algorithm.own_state()  # waits until the sampler actor is idle
        for update in range(UPDATES):
            lesson = algorithm.schedule.lesson(algorithm.steps)
            drawing, _ = seconds(sampler.draw, algorithm._curriculum.request(update))
            playing, (samples, *_) = seconds(algorithm._play, lesson)
            ray.get(echo.keep.remote(samples))
            moving, _ = seconds(lambda: {key: column.copy() for key, column in ray.get(echo.give.remote()).items()})
            size = sum(column.nbytes for column in samples.values())
            rows.append((drawing, playing, moving, seconds(algorithm._learn, samples, lesson)[0], size / 1e6))
    per_step = (1e6 * np.median(rows, axis=0) / config.ppo.batch).round(2).tolist()
    return dict(zip(("drawing_us", "playing_us", "transfer_us", "learning_us", "bytes"), per_step, strict=True))


def projection(costs):
    """By cores: the best runners and learners, and thousand steps a second. The driver and samplers need cores too."""
    best = {1: (0, 0, round(1000 / (costs["playing_us"] + costs["learning_us"]), 1))}
    for cores in (8, 64, 512):
        options = []
        for runners, learners in product(range(1, cores), repeat=2):
            step = costs["playing_us"] / runners + 2 * costs["transfer_us"] + costs["learning_us"] / learners
            if 1 + runners + learners + ceil(costs["drawing_us"] / step) <= cores:
                options.append((step, runners, learners))
        step, runners, learners = min(options)
        best[cores] = runners, learners, round(1000 / step)
    return best


def main():
    options = parser(__doc__).parse_args()
    with chdir(Path(__file__).parents[1] / "examples" / "minigrid_rooms"), ray_session():
        costs = {job: stages(job) for job in ("dungeon", "arena", "rooms.yaml")}
    show({job: own | {"projection": projection(own)} for job, own in costs.items()}, options.json)


if __name__ == "__main__":
    main()
