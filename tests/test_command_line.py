"""The command, in processes of its own."""

import ipaddress
import json
import os
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

import numpy as np
import psutil
import pytest
from mlflow import MlflowClient
from PIL import Image
from processes import free_port, hardmode, listening_addresses, started, survivors

from hardmode.samplers import sample_polyominoes

USERS_GAME = """
import os, pathlib, gymnasium
def make():
    print("the game talks")
    pathlib.Path(f"home-{os.getpid()}.txt").write_text(str(pathlib.Path.home()))
    return gymnasium.make("CartPole-v1")
"""


def test_help_loads_nothing_heavy():
    script = "import sys, hardmode.cli.app; print({'numpy', 'ray', 'torch', 'mlflow', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize("actors", ["0", "2"])
def test_sampling_writes_what_python_returns(actors, folder):
    arguments = "sample polyominoes --size 40 --count 402 --seed 3 --out shapes.jsonl --picture shapes.png --json"
    result = hardmode(*arguments.split(), "--actors", actors)
    assert result.stderr == ""
    summary = json.loads(result.stdout)
    assert 200 < summary["ess"] <= 402
    assert summary["r_hat"] < 1.05
    cells = [json.loads(line)["cells"] for line in (folder / "shapes.jsonl").read_text().splitlines()]
    assert np.array_equal(cells, sample_polyominoes(40, 402, seed=3))
    assert len(Image.open(folder / "shapes.png").getcolors()) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sample polyominoes --size 0 --out shapes.jsonl", "size must be"),
        ("sample polyominoes --size 5 --out shapes.jsonl --picture nowhere/shapes.png", "Cannot write"),
        ("sample polyominoes --size 5 --out shapes.jsonl --actors 9999", "Not enough CPUs"),
        ("train dungon", "Did you mean 'dungeon'"),
        ("train dungeon sead=1", "Did you mean 'seed'"),
        ("train dungeon runners=256", "Not enough CPUs"),
        ("train dungeon --address 127.0.0.1:9", "Cannot join a Ray cluster"),
        ("ui", "There are no runs"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(arguments, message, folder):
    result = hardmode(*arguments.split())
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr
    assert [path.name for path in folder.iterdir()] == ["home"]


def test_a_users_game_trains_on_a_runner_and_shows_in_the_ui(folder):
    (folder / "trainer.py").write_text(USERS_GAME)
    (folder / "job.yaml").write_text("game: {id: 'trainer:make'}\nsteps: 4096\nrunners: 1\n")
    result = hardmode("train", "job.yaml", "--json")
    summary = json.loads(result.stdout)
    assert summary["steps"] == 4096
    assert {line.split()[0] for line in result.stderr.splitlines()} == {"the", "Run", "PPO"}
    assert [path.read_text() for path in folder.glob("home-*.txt")] == [str(folder / "home")] * 2
    assert not {".ray", "ray_results"} & {path.name for path in (folder / "home").iterdir()}

    port = free_port()
    with started("ui", "--port", str(port), "--json") as ui:
        url = json.loads(ui.stdout.readline())["url"]
        with urllib.request.urlopen(f"{url}/api/2.0/mlflow/runs/get?run_id={summary['run_id']}", timeout=60) as reply:
            assert json.load(reply)["run"]["info"]["status"] == "FINISHED"
        assert "Cannot listen" in hardmode("ui", "--port", str(port)).stderr
        servers = psutil.Process(ui.pid).children(recursive=True)
        assert listening_addresses(servers) == {ipaddress.ip_address("127.0.0.1")}
        assert servers[0].environ()["MLFLOW_DISABLE_TELEMETRY"] == "true"
    assert survivors(servers) == []


@pytest.mark.parametrize(("interrupt", "learners"), [(signal.SIGINT, 0), (signal.SIGTERM, 2)])
def test_a_run_stays_on_loopback_and_an_interrupt_leaves_only_its_checkpoint(interrupt, learners, folder):
    with started("train", "dungeon", "steps=1e9", f"rllib.num_learners={learners}") as run:
        assert "is at http" in run.stderr.readline()
        assert "score" in run.stderr.readline()
        driver = psutil.Process(run.pid)
        processes = [driver, *driver.children(recursive=True)]
        addresses = listening_addresses(processes)
        assert addresses
        assert all(address.is_loopback for address in addresses), addresses
        (head,) = (one for one in processes if any(word.endswith("dashboard.py") for word in one.cmdline()))
        assert Path(head.environ()["HOME"], "ray_bootstrap_config.yaml").exists()  # so it asks no metadata service
        assert head.environ()["RAY_USAGE_STATS_ENABLED"] == "0"

        os.killpg(run.pid, interrupt) if interrupt == signal.SIGINT else run.send_signal(interrupt)
        _, errors = run.communicate(timeout=60)
    assert run.returncode == 130
    assert "Traceback" not in errors
    assert survivors(processes) == []
    client = MlflowClient(f"sqlite:///{folder}/mlflow.db")
    (stored,) = client.search_runs([client.get_experiment_by_name("dungeon").experiment_id])
    assert stored.info.status == "KILLED"
    assert stored.info.run_id in errors
    steps = int(client.list_artifacts(stored.info.run_id, "checkpoints")[-1].path.removeprefix("checkpoints/step_"))
    assert f"stopped after {steps:,} steps" in errors
