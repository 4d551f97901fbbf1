"""A command replaces its own earlier output, and nothing else."""

import shutil
from pathlib import Path

import pytest
from processes import hardmode

from hardmode.runtime.errors import HardmodeError
from hardmode.trainer import evaluate, export, replay, train

SHAPES = ["sample", "polyominoes", "--size=5", "--count=3"]


@pytest.mark.parametrize(
    ("command", "content"),
    [
        ([*SHAPES, "--out"], "import gymnasium\n"),
        ([*SHAPES, "--out"], '{"cells": [[0, 0]], "note": "my favourite"}\n'),
        ([*SHAPES, "--picture"], "import gymnasium\n"),
        (["peel", "--size=5", "--out"], '{"cells": [[0, 0]]}\n'),
        (["mixing", "--out"], "a,b\n1,2\n"),
    ],
)
def test_another_kind_of_file_stays(command, content, folder):
    Path("mine").write_text(content)
    result = hardmode(*command, "mine")
    assert (result.returncode, Path("mine").read_text()) == (2, content)
    assert "Cannot write mine: it exists, and is not" in result.stderr


def test_earlier_output_is_replaced_and_two_outputs_cannot_share_a_file(folder):
    for count in (2, 4):
        assert hardmode(*SHAPES, f"--count={count}", "--out=shapes.jsonl", "--picture=shapes.png").returncode == 0
    assert len(Path("shapes.jsonl").read_text().splitlines()) == 4
    assert "Two outputs both name" in hardmode(*SHAPES, "--out=new", "--picture=./new").stderr


def test_what_is_written_about_a_run_spares_its_store_and_its_inputs(ray_cluster, store):
    job = {"game.id": "toy_games:Masked", "steps": 1, "evaluation.points": 1}
    run_id = train(job).run_id
    writers = {
        "policy.onnx": lambda file: export(run_id, file),
        "steps.csv.gz": lambda file: replay(run_id, steps=file, trust_code=True),
        "lost.jsonl": lambda file: evaluate(run_id, failures=file, trust_code=True),
    }
    for own, write in [*writers.items()] * 2:
        write(own)
    stored_graph = next(Path("mlruns").rglob("checkpoints/*/policy.onnx"))
    for own, write in writers.items():
        for other in {"mlflow.db", stored_graph, *writers} - {own}:
            with pytest.raises(HardmodeError, match="it exists, and is not"):
                write(other)

    shutil.copy("steps.csv.gz", "shown.csv.gz")
    pupil = train(job | {"warm_start.demonstrations": "shown.csv.gz"}).run_id
    with pytest.raises(HardmodeError, match="an input of this command"):
        replay(pupil, steps="shown.csv.gz", trust_code=True)
