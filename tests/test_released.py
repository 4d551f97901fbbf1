"""What the released versions stored still opens, in another folder than it was made in."""

import json
import tarfile
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from processes import hardmode
from released.store_project import JOBS, registered

from hardmode.explain.models.loading import load_model
from hardmode.trainer import evaluate, export, load_policy, resume

SCORES = ("score", "hard_score", "teacher_score", "teacher_hard_score", "worst_score")


@pytest.fixture(
    scope="module", params=sorted(Path(__file__).with_name("released").glob("*.tar.xz")), ids=lambda file: file.name
)
def said(request, tmp_path_factory):
    """What the release said about the project, which is in the current folder."""
    with pytest.MonkeyPatch.context() as patch, tarfile.open(request.param) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("released"))
        patch.chdir(folder)
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield json.loads(Path("said.json").read_text())


def command(*arguments):
    result = hardmode(*arguments, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("name", JOBS)
def test_a_run_scores_exports_and_explains_as_it_did(name, said):
    run_id, before = said[name]["trained"]["run_id"], said[name]["evaluated"]
    now = evaluate(run_id, trust_code=True)
    assert [now.get(key) for key in SCORES] == pytest.approx([before.get(key) for key in SCORES], abs=0.011)

    steps, prefixes = pd.read_csv(f"{name}-steps.csv"), {"mask": "mask", "state": "memory"}
    inputs = export(run_id, f"{name}.onnx")["inputs"]
    given = {key: steps.filter(like=prefix) for key, prefix in prefixes.items() if key in inputs}
    given["observations"] = steps[load_policy(run_id).layout.names]
    session = onnxruntime.InferenceSession(f"{name}.onnx")
    (actions,) = session.run(["actions"], {key: table.to_numpy(np.float32) for key, table in given.items()})
    assert actions.tolist() == steps["action"].tolist()

    values = load_model(f"models:/{registered(name)}/1").explain(steps[:1]).values
    np.testing.assert_allclose(values, said[name]["explained"]["values"], atol=1e-4)


@pytest.mark.parametrize("name", JOBS)
def test_a_run_resumes(name, said, ray_cluster):
    before = said[name]["trained"]
    now = resume(before["run_id"], {"steps": before["steps"] + 2048}, trust_code=True)
    assert (now.run_id, now.resumed_from, now.steps) == (before["run_id"], before["steps"], before["steps"] + 2048)
    assert (now.score, now.teacher_score) == pytest.approx((before["score"], before["teacher_score"]), abs=0.15)
    assert evaluate(f"models:/{registered(name)}/2", trust_code=True)["score"] == now.score


@pytest.mark.parametrize(("name", "rows"), [("table", "players.csv"), ("wins", "log.csv")])
def test_a_model_explains_as_it_did(name, rows, said):
    for source in (name, f"runs:/{said[name]['fitted']['run_id']}"):
        values = command("explain", source, rows, "--limit=3")["values"]
        np.testing.assert_allclose(values, said[name]["explained"]["values"], atol=1e-4)


def test_samples_are_drawn_again_and_read(said):
    before = pd.read_json("teams.jsonl", lines=True)
    command("sample", "teams", "wins", "--count=20", "--beta=5", "--out=teams.jsonl")
    pd.testing.assert_frame_equal(pd.read_json("teams.jsonl", lines=True), before)
    assert command("peel", "shapes.jsonl", "--line=4")["size"] == 12
