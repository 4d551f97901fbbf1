"""Every script in benchmarks/ is checked against the package, and the cheap ones run at a tiny size."""

import ast
import os
import re
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import made_up
import numpy as np
import pandas as pd
import pytest
import ray
import typer.main

from hardmode.cli.app import app
from hardmode.trainer import compare, load_config

ROOT = Path(__file__).parents[1]
SCRIPTS = sorted((ROOT / "benchmarks").glob("*.py"))
TINY = {"steps": 1024, "ppo.envs": 16, "ppo.batch": 256, "ppo.minibatch": 128, "warm_start.max_steps": 256}
TINY |= {"game.settings.min_size": 8, "game.settings.max_size": 12}
TINY |= {f"evaluation.{size}episodes": 100 for size in ("", "hard_", "curve_")}


@pytest.fixture
def script(monkeypatch):
    """Imports a script, with other values for its sizes."""

    def shrunk(name, **sizes):
        module = import_module(name)
        for constant, value in sizes.items():
            monkeypatch.setattr(module, constant, value)
        return module

    return shrunk


def tiny_config(source, overrides=None):
    return load_config(source, dict(overrides or {}) | TINY)


def type_errors(scripts, scratch):
    (scratch / "hardmode").symlink_to(ROOT / "src")  # mypy does not follow an editable install's import hook
    command = [sys.executable, "-m", "mypy", "--config-file", ROOT / "benchmarks" / "mypy.ini", "--no-error-summary"]
    environment = os.environ | {"MYPYPATH": str(scratch)}
    result = subprocess.run([*command, *scripts], cwd=scratch, env=environment, capture_output=True, text=True)
    return result.stdout + result.stderr


def test_the_scripts_fit_the_packages_signatures(tmp_path):
    assert type_errors(SCRIPTS, tmp_path) == ""


def test_the_type_check_sees_the_package(tmp_path):
    (stale := tmp_path / "stale.py").write_text(
        "import hardmode.gone\n"
        "from hardmode.runtime.runs import Run\n"
        "from hardmode.trainer import train\n"
        "def study():\n"
        "    Run('shapley-studies', 'league', {'rounds': 20})\n"
        "    train('dungeon').gone\n"
    )
    faults = re.findall(r"stale.py:(\d+): error: .*\[([\w-]+)]", type_errors([stale], tmp_path))
    assert set(faults) == {("1", "import-not-found"), ("5", "arg-type"), ("6", "attr-defined")}


@pytest.mark.parametrize("file", SCRIPTS, ids=lambda file: file.stem)
def test_all_that_a_script_imports_exists(file):
    """mypy takes any name from a package that loads its names on first use, and any from other libraries."""
    if file.stem == "poor_bots":
        pytest.importorskip("Box2D")
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            exec(ast.unparse(node), {})


def test_the_makefile_and_the_docs_name_scripts_and_options_that_exist():
    text = "\n".join(page.read_text() for page in [ROOT / "Makefile", ROOT / "README.md", *ROOT.glob("docs/*.md")])
    calls = re.findall(r"python (benchmarks/\w+\.py)([^`\n]*)", text)
    assert calls
    for name, arguments in calls:
        source = (ROOT / name).read_text()
        assert [one for one in re.findall(r"--[\w-]+", arguments) if one != "--json" and f'"{one}"' not in source] == []


def test_the_timed_commands_parse(script):
    for job in script("interface_jobs").JOBS.values():
        command, words = typer.main.get_command(app), shlex.split(job.command.format(n=10, new="a"))
        while hasattr(command, "commands"):
            command, words = command.commands[words[0]], words[1:]
        command.make_context("hardmode", words)


def test_the_timed_jobs_that_need_no_training(script, tmp_path, monkeypatch):
    """They share a folder, and each runs more than once."""
    monkeypatch.chdir(tmp_path)
    rng, jobs = np.random.default_rng(0), script("interface_jobs").JOBS
    made_up.write_games("games2000.csv", 200, rng)
    made_up.write_matches("matches5000.csv", 1000, rng, heroes=20)
    made_up.write_zones(Path("zones30.geojson"), 30, rng)
    made_up.write_sensors("weights30.csv", "readings30.csv", 30, 20, rng)
    sizes = {"fit matches": 5000, "fit table": 2000, "explain": 1, "explain --check": 1, "mixing": 200}
    for name, job in jobs.items():
        if job.call and not name.startswith(("train", "evaluate", "replay", "export")):
            size = sizes.get(name, 30)
            assert job.call(size) is not None, name
            for _ in range(1 + ("--out" in job.command)):
                assert not typer.main.get_command(app).main(
                    shlex.split(job.command.format(n=size)), standalone_mode=False
                )


def test_polyominoes(script):
    polyominoes = script("polyominoes")
    assert min(polyominoes.sweep_rates(10, 5000, 0)) > 0
    assert abs(polyominoes.thinned_rate(10, 2000, 0)[2]) < 0.2
    assert polyominoes.thesis_rate(10, 2000)["effective_samples"] > 20


@pytest.mark.parametrize("kind", ["pairs", "network"])
def test_teams(kind, script, tmp_path):
    teams = script("teams", SEEDS=[0], DRAWS=2000, PEER_STEPS={1: 100, 1024: 20}, BURN_IN=30)
    made_up.write_matches(tmp_path / "log.csv", 1000, np.random.default_rng(0), heroes=20)
    means = teams.measure(teams.fit_win_model(teams.read_matches(tmp_path / "log.csv"), kind, 0)[0], 10)["last_means"]
    assert means["hardmode"] == pytest.approx(means["batched"], abs=0.02)


def test_win_models(script, tmp_path):
    from hardmode.trainer import fit_matches

    win_models = script("win_models", SIMULATED=2000)
    made_up.write_matches(tmp_path / "log.csv", 1000, np.random.default_rng(0), heroes=20)
    fit_matches(tmp_path / "log.csv", tmp_path / "model")
    assert win_models.simulate(win_models.load_win_model(tmp_path / "model"), tmp_path / "large.csv") < 0.7
    assert win_models.fit(tmp_path, "large.csv", "--out", "large")["matches"] == 2000


@pytest.mark.filterwarnings("ignore")
def test_shapley_accuracy(script):
    accuracy = script("shapley_accuracy", BACKGROUND_SIZES=(50,))
    figures = accuracy.measure("synthetic15-trees", 1)
    assert max(figures[50]["error"], *figures[50]["shap"].values(), *figures[50]["shapiq"].values()) < 0.2
    assert {"shap", "shapiq", "without_selection"} <= accuracy.summarise({"case": figures}, 50).keys()


@pytest.mark.filterwarnings("ignore")
def test_shapley_speed(script):
    script("shapley_cases", _REFERENCE_PERMUTATIONS=50)
    figures = script("shapley_speed", ROWS=1, SEEDS=[0], BACKGROUND=10, LADDER_STEP=2).measure("synthetic20-network")
    assert figures["hardmode"]["error"] <= figures["shap"]["error"] < 0.2


def test_the_endpoints_peer_answers_as_a_model_does(script, tmp_path):
    endpoint = script("endpoint")
    made_up.write_games(tmp_path / "games.csv", 200, np.random.default_rng(0))
    endpoint.fit_table(table := endpoint.read_table(tmp_path / "games.csv"), "won", tmp_path / "model")
    model = endpoint.load_model(tmp_path / "model")
    rows = table[model.schema.names][:1]
    truth = model.explain(rows, method="tree").values
    assert endpoint.ShapModel(**vars(model)).explain(rows).values == pytest.approx(truth, abs=0.2 * abs(truth).max())


def test_the_studies_tables_have_their_features(script, data):
    studies = script("thesis_studies")
    for study in (studies.league(), studies.instagram()):
        assert {study.feature, *(name for group in study.groups.values() for name in group)} <= set(study.rows)


@pytest.mark.parametrize("width", [4, 14], ids=["exact reference", "sampled reference"])
def test_thesis_studies(width, script, ray_cluster, store, tmp_path):
    studies = script("thesis_studies", FITS=(48, 64), SEEDS=[0], REFERENCE_DRAWS_PER_SIZE=2, ROUNDS=2)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(120, width))).add_prefix("x")
    study = studies.Study(f"width{width}", "x0", table[20:], table["x0"][20:].to_numpy(), table[:20], {})
    assert studies.run_study(study, tmp_path)["correlation_with_feature"] > 0.9
    run = store.search_runs([store.get_experiment_by_name("shapley-studies").experiment_id])[0]
    assert (run.info.run_name, run.info.status) == (study.name, "FINISHED")
    assert "error.dpp" in run.data.metrics


def test_gains(script, ray_cluster, store, tmp_path):
    def tiny_compare(job, overrides, **options):
        return compare(job, overrides | TINY, **options)

    gains = script("gains", SEEDS=1, POINTS=1, compare=tiny_compare, load_config=tiny_config)
    script("gains", TWO_BY_TWO=gains.TWO_BY_TWO[:1], NAMES={"false": "warm start", "true": "both"})  # half the runs
    (row,) = gains.exported(tmp_path).values()
    assert row["same"] == row["actions"] > 0
    curves = gains.compared("dungeon", {"evaluation.points": 1}, gains.TWO_BY_TWO, 1)
    assert gains.finals(curves)["both"]["score"].value == pytest.approx(row["trained"][0])
    assert gains.curves_figure(curves, "dungeon").axes


def test_level_replay(script, ray_cluster):
    config = tiny_config("dungeon", {"curriculum.kind": "uniform"})
    curve = script("level_replay", BUFFER=8).train_with_replay(config, "value_l1", 0.3, 2)
    assert curve.shape == (2, 3)
    assert 512 <= curve[0, 0] < curve[1, 0] == 1024


def test_stages(script, ray_cluster):
    def small_config(job, overrides):
        return load_config(job, overrides | {"ppo.batch": 2048, "warm_start.epochs": 1})

    stages = script("stages", UPDATES=1, load_config=small_config)
    ray.cloudpickle.register_pickle_by_value(stages)  # as Ray sends an actor of __main__
    costs = stages.stages("dungeon")
    assert min(costs.values()) > 0
    assert stages.projection(costs).keys() == {1, 8, 64, 512}


@pytest.mark.parametrize("peer", ["hardmode", "sb3", "rllib"])
def test_training(peer, script, ray_cluster):
    overrides = [f"{key}={value}" for key, value in TINY.items()]
    figures = script("training", WARM_UP_UPDATES=1).throughput(peer, overrides)
    assert figures["rate"] > 0
    assert 0 <= figures["score"] <= 1


def test_the_peers_race(script):
    overrides = [f"{key}={value}" for key, value in TINY.items()]
    assert script("training", TARGET=0, SCORINGS=1).peer_race(1, overrides)["seconds"] > 0


@pytest.mark.parametrize("peer", ["ours", "theirs"])
def test_plain_games(peer, script, ray_cluster, store):
    figures = getattr(script("plain_games", STEPS=6144), peer)("CartPole-v1", 0)
    assert min(figures["rate"], figures["score"]) > 0


def test_opponents(script):
    assert script("opponents").bot_against_random(16) > 0.5


def test_the_job_that_faults_kills_is_a_valid_config(script):
    job, *overrides = script("faults").JOB
    assert load_config(job, overrides).runners == 2
