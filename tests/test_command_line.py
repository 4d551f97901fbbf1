"""The command, in processes of its own."""

import ipaddress
import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from mlflow import MlflowClient
from PIL import Image

from hardmode.samplers import sample_polyominoes

COMMAND = str(Path(sys.executable).with_name("hardmode"))
USERS_GAME = """
import os, pathlib, gymnasium
def make():
    print("the game talks")
    pathlib.Path(f"home-{os.getpid()}.txt").write_text(str(pathlib.Path.home()))
    return gymnasium.make("CartPole-v1")
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A user's folder and home, with none of the settings that would make Ray or MLflow quiet for us."""
    for name in [name for name in os.environ if name.startswith(("RAY_", "MLFLOW_"))]:
        monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def hardmode(*arguments):
    return subprocess.run([COMMAND, *arguments], capture_output=True, text=True, timeout=300)


@contextmanager
def started(*arguments):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # background jobs inherit "ignore"
    with subprocess.Popen([COMMAND, *arguments], **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def listening_addresses(processes):
    addresses = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            addresses |= {link.laddr.ip for link in process.net_connections() if link.status == psutil.CONN_LISTEN}
    return {ipaddress.ip_address(address.removeprefix("::ffff:")) for address in addresses}


def survivors(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 5
    while (alive := list(filter(is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.1)
    return alive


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
    assert {line.split()[0] for line in result.stderr.splitlines()} == {"the", "PPO"}
    assert [path.read_text() for path in folder.glob("home-*.txt")] == [str(folder / "home")] * 2
    assert not {".ray", "ray_results"} & {path.name for path in (folder / "home").iterdir()}

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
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
    assert len(client.list_artifacts(stored.info.run_id, "checkpoints")) == 1
