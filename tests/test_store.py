"""What users do to their MLflow store between runs."""

import pytest

from hardmode.runtime.errors import HardmodeError
from hardmode.runtime.runs import Run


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
