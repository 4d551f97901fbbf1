"""What set-up installs, and what works when a part could not be built."""

import re
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]


def test_the_project_requires_the_python_that_set_up_picks():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["requires-python"] == ">=" + (ROOT / ".python-version").read_text().strip()


def test_every_dependency_is_pinned_to_a_version_and_to_no_address():
    pins = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+", pin) for pin in pins)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for text in project["dependencies"] + project["optional-dependencies"]["bench"]:
        if (wanted := Requirement(text)).marker is None or wanted.marker.evaluate():
            assert f"{wanted.name}=={version(wanted.name).partition('+')[0]}" in pins


def test_without_box2d_lander_says_what_it_needs(folder):
    program = "import sys; sys.modules['Box2D'] = None; from hardmode.cli.app import main; main()"
    result = subprocess.run([sys.executable, "-c", program, "train", "lander"], capture_output=True, text=True)
    assert result.returncode == 2
    assert "lander needs Box2D, which is built with a C++ compiler" in result.stderr


def test_a_bots_annotations_may_name_what_only_a_type_checker_imports(folder):
    from hardmode.trainer import check

    (folder / "typed_bot.py").write_text("def bot(observation: NDArray) -> Action:\n    return int(observation[3] > 0)")
    assert "teacher plays legal" in check("CartPole-v1", ["warm_start.teacher=typed_bot:bot"])[-1].text
