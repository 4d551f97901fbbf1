"""What users do to their MLflow store between runs."""

import shutil
import subprocess
import sys

import pytest

from hardmode.runtime.errors import HardmodeError
from hardmode.runtime.runs import Run
from hardmode.runtime.tracking import local_copy


def logged(experiment):
    with Run.create(experiment, "one", {}) as run:
        run.log_metrics({"score": 1}, 0)
    return run


def test_a_deleted_experiment_stays_deleted_and_frees_its_name(store):
    store.delete_experiment((old := logged("gone")).experiment_id)
    assert logged("gone").experiment_id != old.experiment_id
    assert store.get_run(old.id).info.lifecycle_stage == "deleted"
    with pytest.raises(HardmodeError, match="was deleted"):
        Run.reopen(old.id)


def test_a_job_whose_run_was_resumed_elsewhere_writes_no_more(store):
    first = Run.create("twice", "one", {})
    with Run.reopen(first.id) as second:
        with pytest.raises(HardmodeError, match="Another job has resumed"), first:
            first.log_metrics({"score": 1}, 0)
        assert store.get_run(first.id).info.status == "RUNNING"
        second.log_metrics({"score": 2}, 0)
    assert [point.value for point in store.get_metric_history(first.id, "score")] == [2]


@pytest.mark.parametrize("name", ["My%20Game", "why?"])
def test_a_folder_that_mlflow_would_misread_is_refused(name, folder, monkeypatch):
    (folder / name).mkdir()
    monkeypatch.chdir(name)
    with pytest.raises(HardmodeError, match="Rename it"):
        logged("any")


@pytest.mark.parametrize(
    ("name", "registered"),
    [("..x", "-.x"), (".", "-"), ("a?b", "a-b"), ("a\tb", "a-b"), ("m:Game/v1", "m-Game-v1"), (".5% #é's", ".5% #é's")],
)
def test_any_experiment_name_works_to_the_registry(name, registered, store):
    with Run.create(name, "one", {}) as run:
        run.log_files("model", {"name": name.encode()})
        run.register(name, "model")
    with local_copy(f"models:/{registered}/latest") as model:
        assert (model / "name").read_text() == store.get_experiment(run.experiment_id).name == name


@pytest.mark.parametrize("name", [" ", "a\0b", "caf\udce9", "x" * 251], ids=["blank", "null", "not UTF-8", "long"])
def test_a_name_that_a_store_cannot_hold_is_refused_before_anything_is_stored(name, folder):
    with pytest.raises(HardmodeError, match="cannot name an experiment"):
        logged(name)
    assert not (folder / "mlflow.db").exists()


def on_a_small_disk(folder, size, *command):
    """Run a command in a copy of the folder's store, on a disk that only it sees. It ends by listing that disk."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("a small disk needs a mount namespace")
    (folder / "disk").mkdir()
    script = (
        f'mount -t tmpfs -o size={size} none disk; cd disk; cp ../*.db . 2>&-; "$@"; status=$?; ls -A; exit $status'
    )
    return subprocess.run(["unshare", "-rm", "sh", "-c", script, "sh", *command], capture_output=True, text=True)


FILLING_JOB = """
import contextlib, pathlib
from hardmode.cli.app import app, main
from hardmode.runtime.runs import Run

@app.command()
def fill(directly: bool = False):
    with Run.create("game", "one", {}) as run:
        run.patience = 3
        with contextlib.suppress(OSError):
            pathlib.Path("filler").write_bytes(bytes(10**7))
        run.log_metrics({"score": 1}, 0)
        if directly:
            run.client.log_text(run.id, "text", "note.txt")
main()
"""


@pytest.mark.parametrize("options", [[], ["--directly"]])
def test_a_disk_that_fills_up_gives_one_warning_and_one_error(options, store, folder):
    shutil.copy(store.tracking_uri.removeprefix("sqlite:///"), folder)
    done = on_a_small_disk(folder, "4m", sys.executable, "-c", FILLING_JOB, "fill", *options)
    said = [(line.partition(":")[0], "The disk is full" in line) for line in done.stderr.splitlines()]
    assert (done.returncode, said) == (2, [("Warning", True), ("Error", True)]), done.stderr


def test_a_disk_too_small_for_a_store_is_left_without_half_of_one(folder):
    done = on_a_small_disk(folder, "300k", sys.executable, "-c", FILLING_JOB, "fill")
    assert done.stderr == "Error: The MLflow store refuses: The disk is full. Free some space.\n"
    assert "mlflow.db" not in done.stdout.split()
