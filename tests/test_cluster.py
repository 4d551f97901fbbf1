"""A head, two workers and a client, as separate hosts. The tests run in order, on one cluster."""

import json
import re
import time
from pathlib import Path

import pytest
from hosts import can_make_hosts, cluster
from processes import survivors

pytestmark = pytest.mark.skipif(not can_make_hosts(), reason="network namespaces need root and iproute2")

GAME = """
import os, pathlib, gymnasium, numpy, ray, requests
from rules import is_won

class Doors(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 1, (1,)), gymnasium.spaces.Discrete(2)

    def __init__(self, table, password, home, **others):
        assert password[::-1] == "22retnuh" and home == os.environ["HARDMODE_USER_HOME"]
        self.limit = float(pathlib.Path(table).read_text())
        files = [str(path) for path in pathlib.Path().rglob("*") if path.is_file() and path.suffix != ".pyc"]
        pathlib.Path.home().joinpath("shipped").write_text(" ".join(files))

    def reset(self, *, seed=None, options=None):
        self.seen = numpy.array([options["case"]["width"]], numpy.float32)
        return self.seen, {}

    def step(self, action):
        won = is_won(action, self.seen[0] > self.limit)
        return self.seen, float(won), True, False, {"is_success": won}
"""
JOB = """
game:
  id: doors:Doors
  settings: {table: data/limit.txt, levels: levels, lobby: private, home: "${env:HARDMODE_USER_HOME}"}  # nodes only
files: [data/limit.txt]
cases: {sampler: ranges, settings: {width: [0.0, 1.0]}}
ppo: {batch: 512, minibatch: 128, learning_rate: 0.003}
experiment: dungeon  # the name that cluster/serve.yaml serves
steps: 8000
runners: 2
"""
SECRET = "game.settings.password=hunter22"
READ_RUN = """
import json, mlflow
client = mlflow.MlflowClient()
run = client.get_run("%s")
files = [entry.path for at in ("", "checkpoints", "model") for entry in client.list_artifacts(run.info.run_id, at)]
print(json.dumps([run.info.status, files]))
"""
ASK = """
import json, os, requests
reply = requests.request("%s", "%s", json=%r, headers=%r, timeout=60)
print(json.dumps([reply.status_code, reply.text]))
"""
OPEN_PORTS = """
import json, psutil
print(json.dumps([one.laddr.port for one in psutil.net_connections()
                  if one.status == "LISTEN" and one.laddr.ip.removeprefix("::ffff:") not in ("127.0.0.1", "::1")]))
"""
KNOCK = """
import json, requests
answers = {}
for url in %r:
    try:
        answers[url] = requests.get(url, timeout=3).status_code
    except requests.RequestException:  # gRPC, which the token guards as well
        pass
print(json.dumps(answers))
"""


@pytest.fixture(scope="module")
def hosts():
    with cluster() as hosts:
        files = {"doors.py": GAME, "rules.py": "def is_won(a, b): return bool(a == b)", "job.yaml": JOB}
        files |= {"data/limit.txt": "0.4", "data/private.txt": "no", "diary.py": "no", ".gitignore": "data\nprivate/"}
        files |= {"levels/venv/a.txt": "yes", "levels/.env": "no", "private/notes.txt": "no", "../outside.txt": "no"}
        for name, text in files.items():
            (hosts[0].folder / name).parent.mkdir(parents=True, exist_ok=True)
            (hosts[0].folder / name).write_text(text)
        (hosts[0].folder / "levels/link.txt").symlink_to("../../outside.txt")
        yield hosts


def test_a_users_game_trains_on_the_workers_and_its_run_is_in_the_server(hosts):
    client, _, *workers = hosts
    assert [node["alive"] for node in client.hardmode("cluster", "status")["nodes"]] == [True] * 3
    result = client.hardmode("submit", "job.yaml", SECRET)
    assert (result["status"], result["steps"]) == ("SUCCEEDED", 8000)
    assert result["score"] > 0.85
    assert result["link"].startswith(f"{client.environment['MLFLOW_TRACKING_URI']}/#/experiments/")
    needed = ["data/limit.txt", "doors.py", "levels/venv/a.txt", "rules.py"]
    for worker in workers:
        assert set((worker.folder / "shipped").read_text().split()) == {*needed, "hardmode-job.yaml"}
    assert result["files"] == needed
    assert [one["path"] for one in result["left_out"]] == ["levels/.env", "levels/link.txt", "private"]
    status, files = client.python(READ_RUN % result["run_id"])
    assert status == "FINISHED"
    assert {"config.yaml", "scores.png", "checkpoints/step_000000008000", "model/model.onnx"} <= set(files)


def test_the_endpoint_is_deployed_from_the_serve_config(hosts):
    client, head, *_ = hosts
    config = Path(__file__).parents[1] / "cluster" / "serve.yaml"
    client.check("serve", "deploy", config, "--address", client.environment["RAY_API_SERVER_ADDRESS"])
    url, body = f"http://{head.address}:8000/models/policy/explain", {"rows": [{"observation[0]": 0.9}]}
    headers, deadline = {"Authorization": f"Bearer {client.environment['HARDMODE_TOKEN']}"}, time.monotonic() + 180
    while '[200, "' not in (reply := client.run("python", "-c", ASK % ("POST", url, body, headers)).stdout):
        assert time.monotonic() < deadline, reply
        time.sleep(3)
    answer = json.loads(json.loads(reply)[1])
    assert answer["base_value"] + sum(answer["values"][0]) == pytest.approx(answer["predictions"][0], abs=1e-5)
    assert client.python(ASK % ("POST", url, body, {}))[0] == 401


def test_no_port_answers_without_a_token(hosts):
    client, head, *_ = hosts
    urls = [f"http://{host.address}:{port}/metrics" for host in hosts[1:] for port in host.python(OPEN_PORTS)]
    answers = client.python(KNOCK % urls)
    assert {f"http://{head.address}:{port}/metrics" for port in (5000, 8000, 8265)} <= answers.keys()
    assert set(answers.values()) == {401}, answers


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        ("submit job.yaml runners=3", {}, "3 needed, 2 available"),
        ("submit job.yaml files=[gone.csv]", {}, "no such file"),
        ("submit job.yaml", {"RAY_AUTH_TOKEN": "wrong"}, "refuses this RAY_AUTH_TOKEN"),
        ("submit job.yaml --address 10.77.0.2:9", {}, "No Ray dashboard answers"),
        ("jobs logs nothing", {}, "There is no job 'nothing'"),
        ("export 0 --out x.onnx", {"MLFLOW_TRACKING_TOKEN": "wrong"}, "refuses this MLFLOW_TRACKING_TOKEN"),
    ],
)
def test_bad_input_is_named(arguments, variables, message, hosts):
    result = hosts[0].run("hardmode", *arguments.split(), **variables)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr
    assert message in result.stderr


def test_a_job_that_fails_says_what_it_ran_without(hosts):
    result = hosts[0].run("hardmode", "submit", "job.yaml", SECRET, "files=[]")
    assert result.returncode == 2
    assert re.search(r"FileNotFoundError.*without.*data/limit.txt \(ignored by git\).*`files`", result.stderr)


def test_a_stopped_job_checkpoints_and_resumes(hosts):
    client = hosts[0]
    job = client.hardmode("submit", "job.yaml", SECRET, "steps=1e9", "runners=0", "--detach")
    assert client.hardmode("jobs", "list")["jobs"][-1]["status"] == "RUNNING"
    assert client.hardmode("jobs", "stop", job["job_id"])["status"] == "STOPPED"
    assert "--resume goes on" in client.hardmode("jobs", "logs", job["job_id"])["logs"]
    assert client.python(READ_RUN % job["run_id"])[0] == "KILLED"
    assert "game.id=doors:Doors" in client.run("hardmode", "train", "--resume", job["run_id"]).stderr
    result = client.hardmode("submit", "--resume", job["run_id"], "game.id=doors:Doors", SECRET, "steps=12000")
    assert result["run_id"] == job["run_id"]
    assert result["resumed_from"] > 0


def test_the_jobs_secret_is_not_in_rays_records_or_logs_or_in_mlflow(hosts):
    client, head, *_ = hosts
    url = f"{client.environment['RAY_API_SERVER_ADDRESS']}/api/jobs/"
    _, records = client.python(
        ASK % ("GET", url, None, {"Authorization": f"Bearer {client.environment['RAY_AUTH_TOKEN']}"})
    )
    assert records.count("game.settings.password=***") >= 4
    assert "hunter22" not in records
    logs = [file for host in hosts[1:] for file in host.folder.glob("hardmode-*/**/logs/**/*")]
    stored = list((head.folder / ".hardmode").rglob("*"))
    assert any(file.name.startswith("job-driver") for file in logs)
    assert {"mlflow.db", "state.json"} <= {file.name for file in stored}
    assert [file for file in logs + stored if file.is_file() and b"hunter22" in file.read_bytes()] == []


def test_down_ends_what_up_started_and_nothing_else(hosts):
    for host in hosts[:0:-1]:
        with host.start("sleep", "600") as bystander:
            assert host.hardmode("cluster", "down")["processes"] > 3
            left = [process.pid for process in survivors(host.processes())]
            bystander.kill()
        assert left == [bystander.pid]
