"""A fit replaces an earlier fit of its own kind, and nothing else."""

import shutil
from pathlib import Path

import onnx
import pytest
import xgboost
from toy_matches import log_of
from toy_models import players_table

from hardmode.explain import fit_table
from hardmode.runtime.errors import HardmodeError
from hardmode.trainer import fit_matches

TABLE, LOG = players_table(100), log_of(100)
FITS = {
    "table": lambda out, source=TABLE: fit_table(source, "result", out),
    "wins": lambda out, source=LOG: fit_matches(source, out),
}


@pytest.fixture(scope="module")
def folders(store):
    for name, fit in FITS.items():
        fit(name)
    return {name: Path(name).resolve() for name in FITS}


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def save_own_booster(file):
    xgboost.XGBRegressor(n_estimators=2).fit(TABLE[["stat 0"]], TABLE["stat 1"]).save_model(file)


def save_own_graph(file):
    onnx.save(onnx.parser.parse_model("mine (float[n] x) => (float[n] y) {y = Relu(x)}"), file)


@pytest.mark.parametrize("kind", FITS)
def test_a_fit_replaces_its_own_kind_and_leaves_other_files(kind, folders, tmp_path):
    out = shutil.copytree(folders[kind], tmp_path / "out")
    (out / "notes.txt").write_text("mine")
    before = contents(out)
    FITS[kind](out, {"table": players_table(150), "wins": log_of(150)}[kind])
    after = contents(out)
    assert (after.keys(), after["notes.txt"]) == (before.keys(), b"mine")
    assert after != before


@pytest.mark.parametrize(
    ("kind", "folder", "name", "save"),
    [
        ("table", "wins", "hardmode.json", None),
        ("wins", "table", "hardmode.json", None),
        ("table", "table", "model.json", save_own_booster),
        ("table", "table", "background.parquet", TABLE.to_parquet),
        ("wins", "wins", "model.onnx", save_own_graph),
        ("wins", "wins", "state.json", lambda file: file.write_text('{"level": 3}')),
    ],
)
def test_other_files_are_refused_before_the_table_is_read(kind, folder, name, save, folders, tmp_path):
    out = shutil.copytree(folders[folder], tmp_path / "out")
    if save:
        save(out / name)
    before = contents(out)
    with pytest.raises(HardmodeError, match=f"Cannot write .*{name}"):
        FITS[kind](out, "absent.csv")
    assert contents(out) == before


@pytest.mark.parametrize("kind", FITS)
def test_an_input_is_not_replaced(kind, folders):
    with pytest.raises(HardmodeError, match="an input of this command"):
        FITS[kind](folders[kind], folders[kind] / "background.parquet")
