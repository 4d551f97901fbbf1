"""The endpoint, started by the command."""

import json
import re
import subprocess
import time
import urllib.error
import urllib.request
from collections import Counter, namedtuple
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
import requests
from onnx import TensorProto, helper, save
from processes import COMMAND, free_port, hardmode, listening_addresses, started, survivors
from toy_models import players_table

from hardmode.explain import fit_table, load_model
from hardmode.explain.serving.service import Service

TABLE = players_table()
ROWS = json.loads(TABLE.drop(columns=["gameId", "result"])[:200].to_json(orient="records"))
ROW = ROWS[0]
TOKEN = "a-long-enough-test-token"
Reply = namedtuple("Reply", "status headers body")


class Endpoint:
    def __init__(self, process):
        self.announced = json.loads(process.stdout.readline() or pytest.fail(process.stderr.read()))
        self.process = psutil.Process(process.pid)

    def call(self, path, body=None, **headers):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        request = urllib.request.Request(self.announced["url"] + path, data, headers)
        try:
            reply = urllib.request.urlopen(request, timeout=120)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return Reply(reply.status, reply.headers, json.load(reply))

    def explain(self, model="players", **body):
        return self.call(f"/models/{model}/explain", body)

    def replicas(self):
        return [one for one in self.process.children(recursive=True) if "ServeReplica" in "".join(one.cmdline())]


@pytest.fixture(scope="module")
def models(store):
    """A fitted folder, and a graph of √x + √y that returns NaN below 0."""
    fit_table(TABLE, "result", "players")
    nodes = [
        helper.make_node("Sqrt", ["in"], ["roots"]),
        helper.make_node("Einsum", ["roots"], ["sum"], equation="ij->i"),
    ]
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)]
        for name, shape in [("in", [None, 2]), ("sum", [None])]
    ]
    graph = helper.make_graph(nodes, "roots", *ends)
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), "roots.onnx")
    Path("roots.csv").write_text("x,y\n1,1\n")
    return ["players", "roots.onnx", "--background", "roots=roots.csv"]


@pytest.fixture(scope="module")
def endpoint(models):
    with started("serve", *models, "--port", str(free_port()), "--queue", "6", "--json") as process:
        yield (running := Endpoint(process))
        children = running.process.children(recursive=True)
    assert (process.returncode, survivors(children)) == (0, [])


def test_start_up_checks_each_model_and_stays_on_loopback(endpoint, store):
    checks = endpoint.announced["models"]
    assert {name: (check["baseline"], check["agrees"]) for name, check in checks.items()} == {
        "players": ("tree", True),
        "roots": ("exact", True),
    }
    runs = store.search_runs([store.get_experiment_by_name("serving").experiment_id])
    assert {run.info.run_name: run.data.metrics["check.agrees"] for run in runs} == {"players": 1, "roots": 1}
    assert all(address.is_loopback for address in listening_addresses(endpoint.process.children(recursive=True)))


def test_http_gives_what_python_gives(endpoint):
    reply = endpoint.explain(rows=ROWS[:3], check=True).body
    expected = load_model("players").explain(TABLE[:3], check=True).to_json()
    for key in ("values", "stderr", "predictions", "base_value"):
        assert np.allclose(reply.pop(key), expected.pop(key), atol=1e-6)
    assert reply.pop("check") == pytest.approx(expected.pop("check"), abs=1e-5)
    assert reply == expected
    assert endpoint.explain("roots", rows=[{"x": 9, "y": 4}]).body["values"] == [[2, 1]]


def test_the_documented_examples_work(endpoint):
    route = endpoint.call("/openapi.json").body["paths"]["/models/{name}/explain"]["post"]
    examples = route["requestBody"]["content"]["application/json"]["examples"]
    assert (
        list(examples) == [model["name"] for model in endpoint.call("/models").body["models"]] == ["players", "roots"]
    )
    assert [endpoint.explain(name, **example["value"]).status for name, example in examples.items()] == [200, 200]


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ({"rows": [ROW | {"stat 00": 1}]}, 422, "no feature 'stat 00'"),
        ({"rows": [ROW, {"role": "tank"}]}, 422, "rows[1] lacks stat 0"),
        ({"rows": [ROW | {"stat 1": "high"}]}, 422, "rows[0].stat 1"),
        ({"rows": [ROW | {"stat 1": float("nan")}]}, 422, "rows[0].stat 1"),
        ({"rows": [ROW | {"stat 1": 10**400}]}, 422, "rows[0].stat 1"),
        ({"rows": [ROW | {"stat 1": [1]}]}, 422, "rows[0].stat 1"),
        ({"rows": [ROW | {"role": "tanc"}]}, 422, "Did you mean 'tank'"),
        ({"rows": []}, 422, "rows"),
        ({"rows": [ROW] * 1001}, 422, "rows"),
        ({"rows": [ROW], "budget": 10**7}, 422, "budget"),
        ({"rows": [ROW], "budget": 3}, 422, "budget"),
        ({"rows": ROWS, "budget": 10**6}, 422, "rows × budget"),
        ({"rows": [ROW], "method": "magic"}, 422, "method"),
        ({"rows": [ROW], "seed": -1}, 422, "seed"),
        ({"rows": [ROW], "output": "lost"}, 422, "output"),
        ({"rows": [ROW], "background": "roots.csv"}, 422, "background"),
        (b'{"rows": [', 422, "body"),
        (b"\xff\xfe", 422, "body"),
        (b'{"rows": [{"\\ud800": 1}]}', 422, "body"),
        (b"[" * 100_000, 422, "body"),
        (b" " * (2**22 + 1), 413, "limit"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_bad_requests_name_their_field(body, status, message, endpoint):
    reply = endpoint.call("/models/players/explain", body)
    assert reply.status == status
    assert message in reply.body["detail"]


def test_clients_name_no_path_and_web_pages_are_kept_out(endpoint):
    assert [endpoint.explain(name, rows=[ROW]).status for name in ("roots.onnx", "..%2Fplayers")] == [404, 404]
    assert endpoint.call("/models", Host="game.test").status == 403
    assert endpoint.call("/models", Origin="http://game.test").status == 403


def test_a_nan_from_the_model_spoils_only_its_own_request(endpoint):
    assert "returned NaN" in endpoint.explain("roots", rows=[{"x": -1, "y": 1}]).body["detail"]
    service = Service({"roots": load_model("roots.onnx", "roots.csv")})
    jobs = [service.prepare("roots", json.dumps({"rows": [{"x": x, "y": 1}]}).encode()) for x in (4, -1, 9)]
    first, failed, last = service.answer(jobs)
    assert (first["values"], last["values"]) == ([[1, 0]], [[2, 0]])
    assert "returned NaN" in str(failed)
    assert service.answer(jobs[::2]) == [first, last]


def test_overload_and_a_killed_replica_give_clean_refusals(endpoint):
    with ThreadPoolExecutor(10) as clients:
        long_requests = [clients.submit(endpoint.explain, rows=ROWS, budget=100_000) for _ in range(10)]
        while sum(request.done() for request in long_requests) < 4:
            time.sleep(0.01)
        assert endpoint.call("/health").body == {"status": "ok"}
        assert sum(request.done() for request in long_requests) == 4
        (replica,) = endpoint.replicas()
        replica.kill()
    replies = [request.result() for request in long_requests]
    assert Counter((reply.status, reply.headers["Retry-After"]) for reply in replies) == {(503, "1"): 10}
    deadline = time.monotonic() + 60
    while (status := endpoint.explain(rows=[ROW]).status) == 503 and time.monotonic() < deadline:
        time.sleep(0.2)
    assert status == 200


def test_a_token_guards_all_but_health(models, monkeypatch):
    refused = hardmode("serve", "players", "--host", "0.0.0.0")
    assert refused.returncode == 2
    assert "HARDMODE_TOKEN" in refused.stderr
    monkeypatch.setenv("HARDMODE_TOKEN", TOKEN)
    with started("serve", "players", "--port", str(free_port()), "--json") as process:
        guarded = Endpoint(process)
        assert guarded.call("/health").status == 200
        assert {guarded.call(path).status for path in ("/models", "/openapi.json", "/-/routes")} == {401}
        url, password = guarded.announced["url"], ("anyone", TOKEN)
        assert requests.get(f"{url}/docs").headers["WWW-Authenticate"].startswith("Basic")
        assert requests.get(f"{url}/openapi.json", auth=password).status_code == 200
        assert requests.post(f"{url}/models/players/explain", json={"rows": [ROW]}, auth=password).status_code == 401
        for token, status in [(TOKEN, 200), (TOKEN[:-1], 401), ("é", 401)]:
            assert (
                guarded.call("/models/players/explain", {"rows": [ROW]}, Authorization=f"Bearer {token}").status
                == status
            )


def test_schemathesis_finds_no_fault(endpoint, tmp_path):
    """A row's fields depend on the model, so the second run gets one model's, to reach past the refusals."""
    schema = endpoint.call("/openapi.json").body
    (tmp_path / "any.json").write_text(json.dumps(schema))
    route = schema["paths"]["/models/{name}/explain"]["post"]
    route["parameters"][0]["schema"] = {"type": "string", "enum": ["roots"]}
    cells = {"x": {"type": "number"}, "y": {"type": "number"}}
    row = {"type": "object", "properties": cells, "required": list(cells), "additionalProperties": False}
    route["requestBody"]["content"]["application/json"]["schema"]["properties"]["rows"]["items"] = row
    (tmp_path / "roots.json").write_text(json.dumps(schema))
    options = ["--url", endpoint.announced["url"], "--seed=0", "--max-examples=60", "--generation-database=none"]
    options += ["--exclude-checks=positive_data_acceptance"]
    for name, mode in (("any.json", "all"), ("roots.json", "positive")):
        command = [Path(COMMAND).with_name("schemathesis"), "run", name, f"--mode={mode}", *options]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
        assert result.returncode == 0, result.stdout


def test_the_openapi_page_needs_no_other_host(endpoint):
    page = requests.get(f"{endpoint.announced['url']}/docs", timeout=60).text
    sizes = [
        len(requests.get(endpoint.announced["url"] + path).content) for path in re.findall('(?:src|href)="(.+?)"', page)
    ]
    assert len(sizes) == 3
    assert min(sizes) > 1000
