"""The fenced blocks of the manual's pages."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def blocks(page):
    """Yield (language, text). A block that starts with a file's name is written to that file instead."""
    for language, text in re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL):
        if name := re.match(r"# (\w+\.(py|yaml))\n", text):
            Path(name[1]).write_text(text)
        else:
            yield language, text


def add_users_modules():
    """Users' files may have the names of our parts, and must not be imported in their place."""
    for name in ("trainer", "explain", "samplers", "runtime"):
        Path(f"{name}.py").write_text("raise SystemExit('a user\\'s own module was imported')")
