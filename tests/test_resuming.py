"""Runs that are stopped, killed, or cut off from their store."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from mlflow import MlflowClient
from processes import free_port, hardmode, started
from toy_matches import log_of

from hardmode.runtime.errors import HardmodeError
from hardmode.runtime.files import read_files
from hardmode.runtime.jobs import Dashboard
from hardmode.runtime.processes import end_trees, is_listening, wait_until
from hardmode.runtime.ui import server_command
from hardmode.trainer import load_policy, resume, train
from hardmode.trainer.checkpoints import open_checkpoint, read_checkpoint

QUICK = {"evaluation": {"episodes": 100, "curve_episodes": 50, "hard_episodes": 100, "points": 2}}
SMALL = QUICK | {"steps": 40_000, "ppo.envs": 64, "ppo.batch": 1024, "ppo.minibatch": 512, "warm_start.max_steps": 4096}
TOY = QUICK | {"game.id": "toy_games:Masked", "steps": 4096, "ppo.batch": 256, "checkpoints.seconds": 0}


def stopped_at(steps, config, overrides=()):
    runs = []

    def interrupt(progress):
        if progress.steps >= steps:
            signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs inherit "ignore"
    with pytest.raises(KeyboardInterrupt):
        train(config, overrides, on_progress=interrupt, on_start=runs.append)
    signal.signal(signal.SIGINT, before)
    return runs[0].id


def assert_same_weights(first, second):
    np.testing.assert_equal(*(read_checkpoint(run)["policy"]["weights"] for run in (first, second)))


def history(client, run_id, name):
    return [(point.step, point.value) for point in client.get_metric_history(run_id, name)]


@pytest.mark.usefixtures("ray_cluster")
class TestInOneProcess:
    @pytest.mark.parametrize(
        ("game", "settings", "stop"),
        [
            ("dungeon", {"ppo.memory": 8}, 2000),
            ("draft", {"game.matches": "log.csv"}, 20_000),
            ("arena", {"league.share": 0.5, "league.size": 2}, 27_000),
        ],
    )
    def test_a_resumed_run_equals_one_that_never_stopped(self, game, settings, stop, store):
        log_of(2000).to_csv("log.csv", index=False)
        whole, run_id = train(game, SMALL | settings), stopped_at(stop, game, SMALL | settings)
        Path("log.csv").unlink()  # the run keeps its win models
        resumed = resume(run_id)
        assert (resumed.run_id, resumed.score, resumed.handover_dip) == (run_id, whole.score, whole.handover_dip)
        assert stop <= resumed.resumed_from < stop + 1024
        assert_same_weights(whole.run_id, run_id)
        assert history(store, run_id, "eval/score") == history(store, whole.run_id, "eval/score")
        assert store.get_run(run_id).info.status == "FINISHED"

    def test_dead_runners_and_samplers_change_nothing(self, store):
        doomed = {10_240: ["SamplerActor"], 15_360: ["ArrayEnvRunner"], 20_480: ["ArrayEnvRunner"] * 2}

        def kill(progress):
            for name in set(names := doomed.get(progress.steps, [])):
                found = [
                    one for one in psutil.Process().children(recursive=True) if name in one.name() + str(one.cmdline())
                ]
                for process in found[: None if name == "SamplerActor" else len(names)]:
                    process.kill()

        whole = train("dungeon", SMALL | {"runners": 2})
        with pytest.warns(UserWarning, match="died"):
            shaken = train("dungeon", SMALL | {"runners": 2}, on_progress=kill)
        assert_same_weights(whole.run_id, shaken.run_id)
        events = " ".join(
            text for tag, text in store.get_run(shaken.run_id).data.tags.items() if tag.startswith("event.")
        )
        assert all(words in events for words in ("Sampler actor 1 died", "Runner 1 died", "Runner 2 died"))

    def test_a_damaged_checkpoint_gives_way_to_the_one_before(self, store):
        run_id = stopped_at(2048, TOY)
        time.sleep(0.1)
        folder = Path(store.get_run(run_id).info.artifact_uri.removeprefix("file://"), "checkpoints")
        *_, earlier, last = kept = sorted(folder.iterdir())
        assert len(kept) <= 3
        (last / "state.json").write_text((last / "state.json").read_text().replace('"updates": 8', '"updates": 9'))
        with (
            pytest.raises(HardmodeError, match=r"ppo.hidden cannot change"),
            pytest.warns(UserWarning, match="damaged"),
        ):
            resume(run_id, ["ppo.hidden=[8]"], trust_code=True)
        with pytest.warns(UserWarning, match=f"{last.name} of run .* is damaged"):
            result = resume(run_id, ["runners=1"], trust_code=True)
        assert result.resumed_from == int(earlier.name.removeprefix("step_"))
        steps = [step for step, _ in history(store, run_id, "train/return")]
        assert steps == list(range(256, 4097, 256))

        shutil.rmtree(folder)
        with pytest.warns(UserWarning, match="It starts again"):
            assert resume(run_id, trust_code=True).resumed_from == 0
        assert history(store, run_id, "eval/score") == [(2048, 1), (4096, 1)]

    def test_a_registered_version_outlasts_a_longer_run_and_going_on_from_it_forks(self, store):
        first = train(TOY, {"experiment": "kept", "steps": 512})
        before = read_checkpoint(first.run_id)["policy"]["weights"]
        assert resume(first.run_id, trust_code=True).score == first.score
        assert resume(first.run_id, ["steps=2048"], trust_code=True).resumed_from == 512
        assert len(store.search_model_versions("name = 'kept'")) == 2
        np.testing.assert_equal(read_checkpoint("models:/kept/1")["policy"]["weights"], before)
        assert resume("models:/kept/1", ["steps=768"], trust_code=True).run_id != first.run_id
        assert_same_weights(first.run_id, "models:/kept/2")

    def test_the_job_that_resumes_a_live_run_has_the_last_word(self, store):
        runs, later = [], []

        def take_over(progress):
            if progress.steps == 1024:
                runs[0].courier.wait(60)
                with open_checkpoint(runs[0].id) as (found, _):
                    later.append(resume(runs[0].id, ["steps=1536"], trust_code=True))
                    runs[0].upload("checkpoints/step_000000002048", read_files(found))  # as if it was under way

        with pytest.raises(HardmodeError, match="Another job has resumed"):
            train(TOY, {"experiment": "live"}, on_start=runs.append, on_progress=take_over)
        assert [read_checkpoint(one)["training"]["steps"] for one in (runs[0].id, "models:/live/1")] == [1536] * 2
        assert (later[0].run_id, store.get_run(runs[0].id).info.status) == (runs[0].id, "FINISHED")

    def test_a_full_disk_leaves_the_last_good_checkpoint(self, store, tmp_path, monkeypatch):
        (disk := tmp_path / "disk").mkdir()
        if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "none", disk], capture_output=True).returncode:
            pytest.skip("mounting a small disk needs root")
        monkeypatch.setenv("HOME", str(tmp_path))
        store.create_experiment("small disk", artifact_location=str(disk))
        runs = []

        def fill(progress):
            if progress.steps == 2048:
                runs[0].courier.wait(10)
                (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - 20_000))

        try:
            with pytest.raises(HardmodeError, match="hardmode-rescued"), pytest.warns(UserWarning, match="takes no"):
                train(TOY, ["experiment=small disk", "checkpoints.patience=1"], on_start=runs.append, on_progress=fill)
            assert read_checkpoint(runs[0].id)["training"]["steps"] == 2048
            assert history(store, runs[0].id, "train/return")[-1][0] == 4096
            assert load_policy(next(tmp_path.glob("hardmode-rescued/*"))).act([2]) == [12]
        finally:
            subprocess.run(["umount", disk], check=True)

    def test_a_tracking_server_that_is_down_for_a_while_loses_nothing(self, tmp_path, monkeypatch):
        port, servers = free_port(), []
        command, settings = server_command(f"sqlite:///{tmp_path}/server.db", "127.0.0.1", port)

        def start():
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            servers.append(subprocess.Popen(command, env=os.environ | settings, cwd=tmp_path, **quiet))

        def disturb(progress):
            if progress.steps == 1024:
                for process in [*psutil.Process(servers[0].pid).children(recursive=True), servers[0]]:
                    process.kill()
            elif progress.steps == 4096:
                start()

        try:
            start()
            assert wait_until(lambda: is_listening("127.0.0.1", port), servers[0])
            monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
            with pytest.warns(UserWarning, match="takes no writes"):
                run_id = train(TOY, on_progress=disturb).run_id
            assert [step for step, _ in history(MlflowClient(), run_id, "train/return")] == list(range(256, 4097, 256))
            assert read_checkpoint(run_id)["training"]["steps"] == 4096
            with pytest.raises(HardmodeError, match="No Ray dashboard answers"):
                Dashboard(f"127.0.0.1:{port}")
        finally:
            end_trees([server.pid for server in servers])


def test_two_jobs_share_a_fresh_store_and_one_survives_kill_9(folder):
    job = ["train", "CartPole-v1", "steps=40960", "checkpoints.seconds=0.2", "evaluation.points=4", "--json"]
    with started(*job) as calm, started(*job, "seed=1") as doomed:
        run_id = doomed.stderr.readline().split()[1]
        assert all("score" in doomed.stderr.readline() for _ in range(2))
        os.killpg(doomed.pid, signal.SIGKILL)
        results = [json.loads(calm.communicate()[0])]
    results.append(json.loads(hardmode("train", "--resume", run_id, "--json").stdout))
    assert results[1]["resumed_from"] > 0
    client = MlflowClient(f"sqlite:///{folder}/mlflow.db")
    for result in results:
        assert [step for step, _ in history(client, result["run_id"], "loss/kl")] == list(range(2048, 40961, 2048))
        assert client.get_run(result["run_id"]).info.status == "FINISHED"
