"""Prints the refusal of input past each limit. It runs in a process whose memory and CPU time are capped."""

import json
import resource
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from hardmode import city, explain, samplers, trainer
from hardmode.runtime.errors import HardmodeError
from hardmode.runtime.files import read_json_lines
from hardmode.runtime.tables import read_table
from hardmode.samplers.peeling import fractal


def written(name, content=b"", size=None):
    with Path(name).open("wb") as file:
        file.write(content)
        file.truncate(size)
    return Path(name)


def many_cells():
    empty = pa.table(dict.fromkeys(map(str, range(100)), pa.nulls(21_000_000)))
    pyarrow.parquet.write_table(empty, "cells.parquet")
    return Path("cells.parquet")


def first(rows):
    return rows[:, 0]


ALIASES = "a0: &a0 [1]\n" + "".join(f"a{at + 1}: &a{at + 1} [{f'*a{at},' * 9}]\n" for at in range(20))
PACKED_ROWS = pa.compress(b"1,2\n" * (16 << 20), "zstd", asbytes=True)
CALLS = {
    "a large table": lambda: read_table(written("large.csv", b"a,b\n1,2\n", 5 << 30)),
    "a packed table": lambda: read_table(written("packed.csv.zst", PACKED_ROWS * 2000)),
    "a long row": lambda: read_table(written("row.csv", b"a" * (3 << 20))),
    "many columns": lambda: read_table(written("wide.csv", b"1," * 200_000 + b"\n")),
    "many cells": lambda: read_table(many_cells()),
    "a large map": lambda: city.load_map(written("large.geojson", size=5 << 30)),
    "large lines": lambda: list(read_json_lines(written("large.jsonl", size=5 << 30), "zones")),
    "a large config": lambda: trainer.load_config(written("large.yaml", size=17 << 20)),
    "aliases": lambda: trainer.load_config(written("aliases.yaml", ALIASES.encode())),
    "nesting": lambda: trainer.load_config(written("deep.yaml", b"game: " + b"[" * 100_000)),
    "a loop of aliases": lambda: trainer.load_config(written("loop.yaml", b"game: &loop {settings: *loop}")),
    "weights": lambda: trainer.check("CartPole-v1", {"ppo.hidden": [8192] * 16}),
    "a batch": lambda: trainer.check("CartPole-v1", {"ppo.batch": 2**20, "ppo.memory": 2048}),
    "runs": lambda: trainer.compare("CartPole-v1", vary={"steps": range(1, 10**4), "ppo.epochs": range(1, 200)}),
    "cells": lambda: samplers.sample_polyominoes(20_001),
    "an array of shapes": lambda: samplers.sample_polyominoes(20_000, 10**7),
    "an array of regions": lambda: samplers.sample_regions(np.eye(2000, k=1) + np.eye(2000, k=-1), 1000, 10**7),
    "heroes": lambda: samplers.sample_teams(first, 10**9, 5),
    "draws": lambda: samplers.sample_matchups(first, 100, 5, 10**9),
    "a fractal": lambda: fractal(30),
    "a ring": lambda: city.drive_ring(10**12, 10, 10),
    "readings": lambda: city.krige(1 - np.eye(2), np.broadcast_to(1.0, (10**9, 2))),
    "features": lambda: explain.Explainer(first, np.zeros((2, 100_000))),
    "a budget": lambda: explain.Explainer(first, np.zeros((2, 2)), budget=10**12),
}

resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (90, 90))
messages = dict.fromkeys(CALLS, "accepted")
for name, call in CALLS.items():
    try:
        call()
    except HardmodeError as error:
        messages[name] = str(error)
print(json.dumps(messages))
