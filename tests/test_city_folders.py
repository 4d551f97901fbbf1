"""The city commands replace their own earlier output, and nothing else."""

import shutil
from pathlib import Path

import geopandas
import pytest
import shapely
from PIL import Image
from processes import hardmode

TRAFFIC = "traffic map.geojson --size 2 --count 20 --seconds 240"
ROUTES = "routes map.geojson --size 2 --count 20"
RING = "traffic --metres 300 --seconds 20"
KRIGE = "krige map.geojson town/speeds.csv"


def city(line):
    return hardmode("city", *line.split())


def contents():
    return {file: file.read_bytes() for file in Path().glob("*/*") if file.is_file()}


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("earlier"))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        blocks = [shapely.box(x, y, x + 100, y + 100) for x in (0, 100, 200) for y in (0, 100, 200)]
        geopandas.GeoSeries(blocks, crs="EPSG:2154").translate(700_000, 7_000_000).to_file("map.geojson")
        for line in (f"{ROUTES} --out town", f"{TRAFFIC} --out town", f"{RING} --out ring", f"{KRIGE} --out field"):
            assert (result := city(line)).returncode == 0, result.stderr
    return folder


@pytest.fixture(autouse=True)
def outputs(earlier, folder):
    shutil.copytree(earlier, folder, ignore=shutil.ignore_patterns("ml*", ".*"), dirs_exist_ok=True)


def assert_refused(line, words):
    before, result = contents(), city(line)
    assert contents() == before
    assert result.returncode == 2
    assert words in result.stderr


@pytest.mark.parametrize(
    ("line", "file"),
    [(ROUTES, "town/routes.geojson"), (TRAFFIC, "town/speeds.csv"), (RING, "ring/flow.csv"), (KRIGE, "field/std.csv")],
)
def test_a_command_runs_again_into_its_own_folder(line, file):
    before, notes = Path(file).stat().st_ino, Path(file).with_name("notes.txt")
    notes.write_text("mine")
    result = city(f"{line} --out {notes.parent}")
    assert result.returncode == 0, result.stderr
    assert Path(file).stat().st_ino != before
    assert notes.read_text() == "mine"


@pytest.mark.parametrize(
    "line",
    [
        "traffic town/streets.geojson --size 2 --seconds 60 --out town",
        "routes link.geojson --size 2 --out town",
        "krige map.geojson field/mean.csv --out field",
        "krige field/field.geojson town/speeds.csv --out field",
    ],
)
def test_no_input_is_replaced(line):
    Path("link.geojson").symlink_to("town/streets.geojson")
    assert_refused(line, "is an input of this command")


@pytest.mark.parametrize(
    ("line", "file"),
    [
        *[(TRAFFIC, f"town/{name}") for name in ("speeds.csv", "streets.geojson", "traffic.png")],
        (ROUTES, "town/routes.geojson"),
        (RING, "ring/flow.csv"),
        *[(KRIGE, f"field/{name}") for name in ("mean.csv", "field.geojson")],
    ],
)
def test_a_users_file_of_the_same_name_stays(line, file):
    if file.endswith(".png"):
        Image.new("RGB", (40, 30)).save(file)
    elif file.endswith(".csv"):
        Path(file).write_text("seconds,street_0\n60,31.5\n")
    else:
        shutil.copy("map.geojson", file)
    assert_refused(f"{line} --out {Path(file).parent}", f"Cannot write {file}")


@pytest.mark.parametrize("line", ["routes absent.geojson", "traffic absent.geojson", "krige absent.csv absent.csv"])
def test_the_folder_is_refused_before_anything_is_read(line):
    assert_refused(f"{line} --out ring", "Cannot write ring")
