"""The tutorials, word for word, in a shell."""

import json
import os
import re
import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import requests
from manual import add_users_modules, blocks
from processes import COMMAND, hardmode, started

from hardmode.runtime.processes import is_listening


@pytest.fixture
def follow(folder, monkeypatch):
    """A function from a page to what its blocks print. Servers stay up until the test ends."""
    if any(is_listening("127.0.0.1", port) for port in (5000, 6379, 8000, 8265)):
        pytest.skip("the tutorials' ports are in use")
    monkeypatch.setenv("PATH", str(Path(COMMAND).parent), prepend=os.pathsep)
    add_users_modules()

    def run(text):
        if re.match("hardmode (serve|ui)", text):
            server = servers.enter_context(started(*shlex.split(text)[1:]))
            return next(line for line in server.stdout if "http://" in line)
        result = subprocess.run(["bash", "-ec", text], capture_output=True, text=True, timeout=400)
        assert result.returncode == 0, result.stderr
        return result.stdout

    with ExitStack() as servers:
        servers.callback(hardmode, "cluster", "down")
        yield lambda page: [run(text) for _, text in blocks(f"docs/tutorial-{page}.md")]


def test_training_and_comparing(follow):
    trained, shipped, submitted = follow("training")
    score, bot = map(float, re.search(r"^score (\S+) .* bot (\S+) ", trained, re.MULTILINE).groups())
    assert "WARNING" not in trained
    assert score > bot + 0.1
    assert "Wrote the policy" in shipped
    assert "SUCCEEDED" in submitted

    compared, _ = follow("comparing")
    assert re.search(r"^score: true is \S+ above false", compared, re.MULTILINE)
    search = {"experiment_ids": ["1"], "filter": "attributes.status = 'FINISHED'"}
    runs = requests.post("http://127.0.0.1:5000/api/2.0/mlflow/runs/search", json=search, timeout=60).json()["runs"]
    assert {"compare warm_start.enabled", "true-seed2"} <= {run["info"]["run_name"] for run in runs}
    assert "machine_learning" in requests.get("http://127.0.0.1:5000", timeout=60).text
    assert requests.get("http://127.0.0.1:5000/ajax-api/3.0/mlflow/assistant/config", timeout=60).status_code == 403


def test_explaining(follow):
    explained, _, reply = follow("explaining")
    assert "agrees" in explained
    effects = dict(zip(json.loads(reply)["features"], json.loads(reply)["values"][0], strict=True))
    assert min(effects["gold"], effects["kills"]) > 0.5 > abs(effects["ping"])
