import os
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

LONGEST_FILES = ["test_tutorials", "test_resuming", "test_cluster", "test_manual", "test_serving", "test_command_line"]
LONGEST_FILES += ["test_ppo", "test_train", "test_arena", "test_benchmarks", "test_moving", "test_scores"]


def pytest_collection_modifyitems(items):
    """A long file that starts last would leave the other worker idle."""
    items.sort(key=lambda item: item.path.stem not in LONGEST_FILES)


@pytest.fixture
def data():
    if not DATA.is_dir():
        pytest.skip("the reference data in ../shared/data is absent")
    return DATA


@pytest.fixture(scope="module")
def ray_cluster():
    from hardmode.runtime.session import ray_session

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parent))  # runner actors import the toy games
        with ray_session():
            yield


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """A fresh MLflow store in the current folder."""
    from hardmode.runtime.tracking import open_store

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("store"))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        with open_store() as client:
            pass
        yield client


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A user's folder and home, with none of the settings that would make Ray or MLflow quiet for us."""
    for name in [name for name in os.environ if name.startswith(("RAY_", "MLFLOW_"))]:
        monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path
