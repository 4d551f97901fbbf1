"""A tracking server that is slow or busy: writes that land after a take-over, and answers that pass."""

import threading
from contextlib import suppress
from pathlib import Path

import pytest
from mlflow import MlflowClient
from proxy import proxied_server

from hardmode.runtime.errors import HardmodeError
from hardmode.runtime.runs import Run
from hardmode.runtime.state_files import state_files
from hardmode.runtime.tracking import local_copy
from hardmode.trainer.checkpoints import open_checkpoint, store_checkpoint


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with proxied_server(tmp_path_factory.mktemp("server") / "server.db") as proxy:
        yield proxy


@pytest.fixture
def proxy(server, folder, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    server.rules.clear()
    return server


def save(run, steps, policy, keep=3):
    store_checkpoint(run, steps, state_files({"training": {"steps": steps}}, 1, {"policy.onnx": policy}), keep)


def saved(steps, policy, experiment="game"):
    run = Run.create(experiment, "one", {})
    save(run, steps, policy)
    assert run.courier.wait(60)
    return run


def exported(run):
    with open_checkpoint(run.id) as (found, state):
        return state["training"]["steps"], (found / "policy.onnx").read_bytes()


def listed(run):
    return [int(one.path.removeprefix("checkpoints/step_")) for one in run.client.list_artifacts(run.id, "checkpoints")]


def stored(run, path):
    return Path(run.client.download_artifacts(run.id, path, ".")).read_bytes()


def read(uri):
    with local_copy(uri) as found:
        return (found / "policy").read_bytes()


def stop(old):
    with suppress(HardmodeError), old:
        pass


@pytest.mark.parametrize("late_steps", [200, 300])
def test_a_checkpoint_that_lands_after_a_takeover_does_not_win(late_steps, proxy):
    old = saved(100, b"start")
    with proxy.holding("PUT", sent_by=lambda: save(old, late_steps, b"old")), Run.reopen(old.id) as new:
        save(new, 200, b"new")
    stop(old)
    assert exported(new) == (200, b"new")
    assert listed(new) == [100, 200]
    assert stored(new, "checkpoints/step_000000000200/policy.onnx") == b"new"
    assert not Path.home().joinpath("hardmode-rescued").exists()


def test_late_files_do_not_win_even_if_their_job_dies_before_it_notices(proxy):
    old = saved(100, b"start")
    with Run.reopen(old.id) as second:
        save(second, 150, b"second")
    alive = Run.reopen(old.id)
    with Run.reopen(old.id) as new:
        save(new, 200, b"new")
        new.log_files("model", {"policy": b"new"})
    for steps in (200, 300):  # `upload` asks nobody, like a request that is on its way
        files = state_files({"training": {"steps": steps}}, 1, {"policy.onnx": b"old"})
        alive.upload(f"checkpoints/step_{steps:012d}", files)
    alive.upload("model", {"policy": b"old"})
    assert (exported(new), read(f"runs:/{new.id}")) == ((200, b"new"), b"new")
    with Run.reopen(old.id) as last:
        save(last, 250, b"last")
    assert (exported(last), listed(last)) == ((250, b"last"), [150, 200, 250])


@pytest.mark.parametrize("has_ended", [False, True])
@pytest.mark.parametrize("steps", [200, 300])
def test_checkpoints_stored_while_the_new_job_was_starting_do_not_win(steps, has_ended, proxy):
    old = saved(300, b"old")
    if has_ended:
        stop(old)
    with Run.reopen(old.id) as new:
        save(new, steps, b"new")
    assert (exported(new), listed(new)) == ((steps, b"new"), [steps])


def test_late_pruning_does_not_take_the_new_jobs_checkpoint(proxy):
    old = saved(100, b"start")
    with proxy.holding("DELETE", sent_by=lambda: save(old, 200, b"old", keep=1)), Run.reopen(old.id) as new:
        save(new, 100, b"new", keep=1)
    stop(old)
    assert exported(new) == (100, b"new")


def test_a_checkpoint_that_is_pruned_while_it_is_read_gives_way_to_the_next(proxy):
    run, found = saved(100, b"first"), []
    reader = threading.Thread(target=lambda: found.append(exported(run)))
    with proxy.holding("GET", "state.json", sent_by=reader.start), run:
        save(run, 200, b"second", keep=1)
    reader.join()
    assert found == [(200, b"second")]


@pytest.mark.parametrize("late", ["model/policy", "registered/policy", "model-versions/create"])
def test_a_model_that_lands_after_a_takeover_does_not_win(late, proxy):
    name = late.partition("/")[0]

    def finish(run, policy):
        run.log_files("model", {"policy": policy})
        run.log_files("registered", {"policy": policy})
        run.register(name, "registered")

    old = Run.create(name, "one", {})
    with proxy.holding(late, sent_by=lambda: finish(old, b"old")), Run.reopen(old.id) as new:
        finish(new, b"new")
    stop(old)
    assert [read(f"runs:/{new.id}"), stored(new, "model/policy"), read(f"models:/{name}/latest")] == [b"new"] * 3
    with Run.reopen(old.id) as again:
        finish(again, b"new")
    assert len(MlflowClient().search_model_versions(f"name = '{name}'")) == 1


def test_a_status_that_lands_after_a_takeover_does_not_win(proxy):
    old = Run.create("game", "one", {})
    ending = threading.Thread(target=old.__exit__, args=(KeyboardInterrupt, KeyboardInterrupt(), None))
    with proxy.holding("runs/update", sent_by=ending.start), Run.reopen(old.id):
        pass
    ending.join()
    assert MlflowClient().get_run(old.id).info.status == "FINISHED"


@pytest.mark.filterwarnings("ignore:The tracking store takes no writes")
@pytest.mark.parametrize("status", [404, 408, 429, 503])
def test_a_passing_answer_loses_no_metric(status, proxy):
    with Run.create("game", "one", {}) as run:
        proxy.refuse("log-batch", status=status, times=2)
        run.log_metrics({"score": 1}, 0)
    assert (proxy.rules, MlflowClient().get_run(run.id).data.metrics) == ([], {"score": 1})


def test_a_rate_limit_stops_no_start_upload_or_reading(proxy):
    for request in ("runs/create", "PUT", "DELETE"):
        proxy.refuse(request, status=429, times=1)
    with pytest.warns(UserWarning, match="takes no writes"), saved(100, b"first") as run:
        save(run, 200, b"second", keep=1)
    proxy.refuse("GET", "state.json", status=429, times=1)
    assert (exported(run), listed(run), proxy.rules) == ((200, b"second"), [200], [])


@pytest.mark.parametrize("status", [403, 413])
def test_a_final_refusal_is_not_repeated_and_holds_nothing_up(status, proxy):
    run = Run.create("game", "one", {})
    proxy.refuse("log-batch", status=status, times=1)
    run.log_metrics({"score": 1}, 0)
    save(run, 100, b"kept")
    with pytest.raises(HardmodeError, match=f"refused a write.*{status}"), run:
        pass
    assert exported(run) == (100, b"kept")
