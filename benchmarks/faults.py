"""Real kills during dungeon runs on a head and two workers, and a long run's memory. The kills need root."""

import json
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress

import numpy as np
import psutil
from hosts import cluster
from measuring import note, parser, show, tree_memory

CHECKPOINT_SECONDS, RANDOM_KILLS, MEMORY_SECONDS = 5, 20, 1200
JOB = ["dungeon", "steps=600000", "runners=2", f"checkpoints.seconds={CHECKPOINT_SECONDS}", "evaluation.points=30"]
JOB += ["evaluation.curve_episodes=100", "evaluation.hard_episodes=100"]
INSPECT = """
import hashlib, json, mlflow, numpy
from hardmode.trainer.checkpoints import read_checkpoint
weights = read_checkpoint("{0}")["policy"]["weights"]
points = [one.step for one in mlflow.MlflowClient().get_metric_history("{0}", "eval/score")]
digest = hashlib.sha256(b"".join(numpy.array(one).tobytes() for one in weights.values()))
print(json.dumps([digest.hexdigest(), points]))
"""


class Job:
    """A run on the head, resumed whenever its driver has died."""

    def __init__(self, hosts):
        _, self.head, *self.workers = hosts
        self.settings = self.workers[0].environment | {
            "HOME": str(self.head.folder),
            "RAY_TMPDIR": str(self.head.folder),
        }
        self.run_id, self.progress, self.deaths = None, [], []
        self.start(*JOB)

    def start(self, *arguments):
        self.is_training, self.log = threading.Event(), []
        address = f"--address={self.head.address}:6379"
        self.driver = self.head.start("hardmode", "train", *arguments, address, "--json", **self.settings)
        self.reader = threading.Thread(target=self.read, args=[self.driver])
        self.reader.start()

    def read(self, driver):
        for line in driver.stderr:
            self.log.append(line)
            if started := re.match(r"Run (\w+) is at", line):
                self.run_id = started[1]
            elif steps := re.search(r"([\d,]+) steps  score", line):
                self.progress.append((int(steps[1].replace(",", "")), time.monotonic()))
                self.is_training.set()
        self.is_training.set()

    def kill_named(self, name, hosts):
        def has_name(process):
            with suppress(psutil.Error):
                return name in " ".join(process.cmdline())

        found = [process for host in hosts for process in host.processes() if has_name(process)]
        for process in found if name == "-m uvicorn" else random.sample(found, min(1, len(found))):
            process.kill()
        return bool(found)

    def kill(self, victim):
        """Return whether there was anything to kill."""
        if self.driver.poll() is not None:
            return False
        if victim == "runner":
            return self.kill_named("ray::ArrayEnvRunner", self.workers)
        if victim == "sampler actor":
            return self.kill_named("ray::SamplerActor", [self.head, *self.workers])
        if victim == "worker node":
            (worker := random.choice(self.workers)).kill_all()
            time.sleep(5)
            worker.hardmode("cluster", "join", "--cpus", "1")
        elif victim == "MLflow server":
            self.kill_named("-m uvicorn", [self.head])
            time.sleep(5)
            self.head.hardmode("cluster", "up", "--host", self.head.address)
        else:
            folder = self.head.folder / ".hardmode" / "artifacts"
            stored = set(folder.glob(f"*/{self.run_id}/artifacts/checkpoints/*"))
            while victim != "driver" and set(folder.glob(f"*/{self.run_id}/artifacts/checkpoints/*")) <= stored:
                if self.driver.poll() is not None:
                    return False
                time.sleep(0.002)
            self.driver.kill()
            self.reader.join()
            self.deaths.append((time.monotonic(), list(self.progress)))
            self.start("--resume", self.run_id)
        return True

    def finish(self):
        self.reader.join()
        output = self.driver.communicate()[0]
        assert self.driver.returncode == 0, "".join(self.log)
        result = json.loads(output)
        result["weights"], result["points"] = json.loads(
            self.head.check("python", "-c", INSPECT.format(self.run_id), **self.settings)
        )
        if self.deaths:
            died, progress = self.deaths[-1]
            result["seconds_lost"] = died - np.interp(result["resumed_from"], *zip(*progress, strict=True))
        return result | {"warnings": [line.strip()[:90] for line in self.log if line.startswith("Warning")]}


def kills():
    random.seed(0)
    victims = ["runner", "sampler actor", "worker node", "driver", "driver, in a checkpoint", "MLflow server"]
    with cluster() as hosts:
        calm, table = Job(hosts).finish(), {}

        def judged(result):
            same = {
                "same_weights": result["weights"] == calm["weights"],
                "same_history": result["points"] == calm["points"],
            }
            return same | {name: result.get(name) for name in ("score", "seconds", "seconds_lost", "warnings")}

        table["none"] = judged(calm)
        for victim in victims:
            (job := Job(hosts)).is_training.wait()
            while job.progress[-1][0] < 350_000:
                time.sleep(0.05)
            assert job.kill(victim)
            table[victim] = judged(job.finish())
            note(victim, table[victim])
        made, runs = [], []
        while len(made) < RANDOM_KILLS:
            job = Job(hosts)
            while job.is_training.wait() and job.driver.poll() is None and len(made) < RANDOM_KILLS:
                time.sleep(random.uniform(0, 2))
                made += [victim] * job.kill(victim := random.choice(victims))
            runs.append(judged(job.finish()))
            note(made, runs[-1])
    whole = sum(run["same_weights"] and run["same_history"] for run in runs)
    return table | {
        "random": {"kills": {one: made.count(one) for one in victims}, "runs": len(runs), "identical": whole}
    }


def memory():
    """PSS of all the processes of a dungeon run with a runner, in MB, after each tenth of the time."""
    command = [sys.executable, "-m", "hardmode", "train", "dungeon", "steps=1e9", "runners=1", "evaluation.points=1000"]
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE) as run:
        sizes = []
        for _ in range(10):
            time.sleep(MEMORY_SECONDS / 10)
            sizes.append(round(tree_memory(run.pid)[1] / 1e6))
        run.terminate()
        return {"pss_mb": sizes, "end": run.communicate()[1].decode().splitlines()[-1]}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=["kills", "memory"])
    options = arguments.parse_args()
    show({study.__name__: study() for study in (kills, memory) if options.only in (None, study.__name__)}, options.json)


if __name__ == "__main__":
    main()
