"""Project folders that are moved or copied."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import requests
from mlflow import MlflowClient
from processes import free_port, started

from hardmode.runtime import nodes
from hardmode.runtime.files import read_files
from hardmode.runtime.runs import Run
from hardmode.runtime.tracking import local_copy, open_store


@pytest.fixture(scope="module")
def empty_store(store):
    return Path(store.tracking_uri.removeprefix("sqlite:///"))


@pytest.fixture(params=["current", "released"])
def settle(request):
    """Makes a finished store look as that version left it: the release recorded no place in it."""

    def forget_place(file):
        if request.param == "released":
            execute(file, "DROP TABLE IF EXISTS hardmode_place")

    return forget_place


@pytest.fixture
def project(empty_store, folder, monkeypatch):
    (project := folder / "project").mkdir()
    shutil.copy(empty_store, project)  # making a store takes seconds
    monkeypatch.chdir(project)
    return project


def execute(file, statement):
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(statement)


def stored(text, experiment="game", run=None):
    with Run.reopen(run) if run else Run.create(experiment, "one", {}) as opened:
        opened.log_files("model", {"policy": text.encode()})
        opened.register(experiment, "model")
    return opened.id


def read(uri):
    with local_copy(uri) as found:
        return (found / "policy").read_text()


def test_work_in_a_copy_leaves_the_original_alone(project, settle, monkeypatch):
    run = stored("first")
    assert read("models:/game/1") == "first"
    settle("mlflow.db")
    before = read_files(project)
    monkeypatch.chdir(shutil.copytree(project, project.with_name("copy")))
    stored("second", run=run)
    new = stored("new")
    assert [read(uri) for uri in (f"runs:/{run}", "models:/game/1", f"runs:/{new}")] == ["second", "second", "new"]
    assert read_files(project) == before
    monkeypatch.chdir(project)
    assert read(f"runs:/{run}") == read("models:/game/latest") == "first"


@pytest.mark.parametrize("name", ["project 2/C# é's 100%", "project/inner"])
def test_a_moved_folder_has_all_its_files(name, project, settle, monkeypatch):
    run = stored("run")
    with open_store() as client:
        client.create_experiment("chosen", artifact_location=(project / "chosen").as_uri())
        logged = client.create_logged_model(client.get_run(run).info.experiment_id)
        Path("policy").write_text("logged")
        client.log_model_artifact(logged.model_id, "policy")
        client.set_registered_model_alias("game", "best", "1")
    chosen = stored("chosen", "chosen")
    settle("mlflow.db")
    aside, moved = project.rename(project.with_name("aside")), project.parent / name
    moved.parent.mkdir()
    monkeypatch.chdir(aside.rename(moved))
    uris = (f"runs:/{run}", "models:/game@best", f"models:/{logged.model_id}", f"runs:/{chosen}", "models:/chosen/1")
    assert [read(uri) for uri in uris] == ["run", "run", "logged", "chosen", "chosen"]
    assert list(moved.glob(f"mlruns/*/{stored('new')}"))
    assert not (project / "mlruns").exists()


def test_runs_that_the_release_wrote_to_the_old_path_are_fetched(project, monkeypatch):
    came_along = stored("came along")
    moved = shutil.copytree(project, project.with_name("moved"))
    stray = stored("stray")
    (project / "mlflow.db").replace(moved / "mlflow.db")
    execute(moved / "mlflow.db", "DROP TABLE IF EXISTS hardmode_place")
    monkeypatch.chdir(moved)
    assert read(f"runs:/{stray}") == "stray"
    shutil.rmtree(project)
    assert [read(f"runs:/{run}") for run in (came_along, stray)] == ["came along", "stray"]


@pytest.mark.parametrize("is_linked", [False, True])
def test_files_kept_elsewhere_stay_there_and_a_copy_does_not_change_them(is_linked, project, settle, monkeypatch):
    (disk := project.with_name("disk")).mkdir()
    if is_linked:
        Path("mlruns").symlink_to(disk)
    else:
        with open_store() as client:
            client.create_experiment("game", artifact_location=str(disk))
    run = stored("first")
    settle("mlflow.db")
    monkeypatch.chdir(shutil.copytree(project, project.with_name("copy"), symlinks=True))
    assert list(disk.rglob(stored("new")))
    stored("second", run=run)
    assert read(f"runs:/{run}") == "second"
    monkeypatch.chdir(project.rename(project.with_name("moved")))
    assert read(f"runs:/{run}") == "first"
    stored("third", run=run)
    assert next(disk.rglob(f"{run}/**/policy")).read_text() == "third"


def test_a_named_store_keeps_its_files_beside_it_however_it_is_reached(project, folder, monkeypatch):
    (folder / "link").symlink_to(project)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///link/mlflow.db")
    run = stored("first")
    assert not (folder / "mlruns").exists()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{project.rename(folder / 'moved')}/mlflow.db?timeout=30")
    assert read(f"runs:/{run}") == "first"


@pytest.mark.parametrize("place", ["project/stores", "outside"])
def test_a_named_store_of_the_release_finds_the_files_in_a_moved_project(place, project, folder, monkeypatch):
    run = stored("first")
    execute("mlflow.db", "DROP TABLE IF EXISTS hardmode_place")
    (folder / place).mkdir()
    Path("mlflow.db").rename(folder / place / "runs.db")
    named = "stores" if "stores" in place else folder / place
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{named}/runs.db")
    assert read(f"runs:/{run}") == "first"
    monkeypatch.chdir(project.rename(folder / "moved"))
    assert read(f"runs:/{run}") == read("models:/game/1") == "first"


READER = """
from hardmode.runtime.runs import Run
from hardmode.runtime.tracking import local_copy
with local_copy("models:/game/1") as found:
    print((found / "policy").read_text())
Run.create("game", "two", {})
"""


def test_a_moved_folder_that_is_read_only_can_be_read(project, folder):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("a read-only mount needs a mount namespace")
    stored("first")
    moved = project.rename(folder / "moved")
    script = 'mount --bind -o ro "$0" "$0" && cd "$0" && exec "$@"'
    command = ["unshare", "-rm", "sh", "-c", script, moved, sys.executable, "-c", READER]
    done = subprocess.run(command, capture_output=True, text=True, cwd=folder)
    assert done.stdout == "first\n", done.stderr
    assert "is read-only. Work in a copy" in done.stderr


def test_the_ui_shows_the_files_of_a_moved_folder(project, folder, monkeypatch):
    run = stored("first")
    monkeypatch.chdir(moved := project.rename(folder / "moved"))
    with started("ui", f"--port={(port := free_port())}", "--json") as ui:
        assert ui.stdout.readline()
        url, query = f"http://127.0.0.1:{port}", {"run_id": run, "path": "model/policy"}
        assert requests.get(f"{url}/get-artifact", query, timeout=60).text == "first"
        made = MlflowClient(url).create_experiment("made in the UI")
    assert list(moved.glob(f"mlruns/{made}/{stored('second', 'made in the UI')}"))


def test_a_copy_of_a_clusters_folder_does_not_own_its_servers(folder, monkeypatch):
    monkeypatch.setenv("HARDMODE_HOME", str(original := folder / "cluster"))
    original.mkdir()
    nodes.Node("127.0.0.1", {"RAY_API_SERVER_ADDRESS": "http://127.0.0.1:8265"})
    record = json.loads((original / "node.json").read_text())
    monkeypatch.setenv("HARDMODE_HOME", str(shutil.copytree(original, folder / "copy")))
    assert nodes.read_record() == {}
    monkeypatch.setenv("HARDMODE_HOME", str(original.rename(folder / "moved")))
    assert nodes.read_record() == record
