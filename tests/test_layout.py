"""Imports point one way: cli → {trainer, explain, city} → samplers → runtime."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[1]
LEVELS = {"runtime": 0, "samplers": 1, "trainer": 2, "explain": 2, "city": 2, "cli": 3}


def imported_parts(file):
    package = ".".join(["hardmode", *file.relative_to(ROOT / "src").parts[:-1]])
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.ImportFrom | ast.Import):
            base = resolve_name("." * node.level + (node.module or ""), package) + "." if hasattr(node, "level") else ""
            names = [f"{base}{alias.name}".split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "hardmode" and name[1] in LEVELS)


def test_no_part_imports_one_beside_or_above_it():
    pairs = {
        (part, other)
        for part in LEVELS
        for file in (ROOT / "src" / part).rglob("*.py")
        for other in imported_parts(file)
    }
    assert ("trainer", "samplers") in pairs
    assert [pair for pair in pairs if pair[0] != pair[1] and LEVELS[pair[0]] <= LEVELS[pair[1]]] == []


def test_the_manuals_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / target if target else page
            assert file.exists(), (page.name, target)
            headings = re.findall(r"^#+ (.+)", file.read_text(), re.MULTILINE) if anchor else [anchor]
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (page.name, target, anchor)
