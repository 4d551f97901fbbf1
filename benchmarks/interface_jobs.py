"""What `interfaces.py` times: each command, and its Python call. Later jobs use the files of earlier ones."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple


class Job(NamedTuple):
    command: str  # {n} is the size
    unit: str
    sizes: tuple[int, ...]  # a small one and a large one, or none
    call: Callable[[int], object] | None = None


class _Part:
    """Imports on first use, so that a call's first time includes its own imports and no others."""

    def __init__(self, name):
        self._name = name

    def __getattr__(self, attribute):
        return getattr(import_module(self._name), attribute)


if TYPE_CHECKING:
    import pandas

    from hardmode import city, explain, samplers, trainer
    from hardmode.runtime import tables
    from hardmode.samplers import mixing, peeling
else:
    city, explain, samplers, trainer = map(
        _Part, ["hardmode.city", "hardmode.explain", "hardmode.samplers", "hardmode.trainer"]
    )
    peeling, mixing = _Part("hardmode.samplers.peeling"), _Part("hardmode.samplers.mixing")
    pandas, tables = _Part("pandas"), _Part("hardmode.runtime.tables")

POLICY = "models:/dungeon/1"


def _routes(zones):
    found = city.load_map(f"zones{zones}.geojson")
    return city.patrol_routes(found, samplers.sample_regions(found.adjacency, 10, 1000))


def _krige(nodes):
    return city.krige(pandas.read_csv(f"weights{nodes}.csv", header=None), pandas.read_csv(f"readings{nodes}.csv"))


def _explain(rows, **options):
    return explain.load_model("games2000").explain(tables.read_table(Path("games2000.csv"))[:rows], **options)


JOBS = {
    "sample polyominoes": Job(
        "sample polyominoes --size 60 --count {n} --out shapes.jsonl",
        "shapes",
        (1000, 100_000),
        lambda n: samplers.sample_polyominoes(60, n),
    ),
    "sample regions": Job(
        "sample regions zones{n}.geojson --size 15 --out regions.jsonl",
        "zones",
        (100, 10_000),
        lambda n: samplers.sample_regions(city.load_map(f"zones{n}.geojson").adjacency, 15, 1000),
    ),
    "fit matches": Job(
        "fit matches matches{n}.csv --out matches{n}",
        "matches",
        (5000, 1_000_000),
        lambda n: trainer.fit_matches(f"matches{n}.csv", f"matches{n}"),
    ),
    "sample teams": Job(
        "sample teams matches5000 --beta 20 --count {n} --out teams.jsonl",
        "teams",
        (1000, 1_000_000),
        lambda n: samplers.sample_teams(samplers.load_win_model("matches5000"), count=n, beta=20),
    ),
    "sample matchups": Job(
        "sample matchups matches5000 --beta 20 --count {n} --out matchups.jsonl",
        "match-ups",
        (1000, 1_000_000),
        lambda n: samplers.sample_matchups(samplers.load_win_model("matches5000"), count=n, beta=20),
    ),
    "fit table": Job(
        "fit table games{n}.csv --target won --out games{n}",
        "rows",
        (2000, 200_000),
        lambda n: explain.fit_table(f"games{n}.csv", "won", f"games{n}"),
    ),
    "explain": Job("explain games2000 games2000.csv --limit {n}", "rows", (3, 2000), _explain),
    "explain --check": Job(
        "explain games2000 games2000.csv --limit {n} --check", "rows", (3, 300), lambda n: _explain(n, check=True)
    ),
    "explain --retrain": Job(
        "explain games2000 games2000.csv --limit 3 --retrain games2000.csv --budget {n}", "fits", (64, 640)
    ),
    "check": Job(
        "check dungeon game.settings.max_size={n}",
        "cells",
        (50, 500),
        lambda n: trainer.check("dungeon", {"game.settings.max_size": n}),
    ),
    "train CartPole-v1": Job(
        "train CartPole-v1 steps={n}", "steps", (4096, 200_000), lambda n: trainer.train("CartPole-v1", {"steps": n})
    ),
    "train dungeon": Job(
        "train dungeon steps={n}", "steps", (20_000, 1_000_000), lambda n: trainer.train("dungeon", {"steps": n})
    ),
    "evaluate": Job(
        f"evaluate {POLICY} evaluation.episodes={{n}}",
        "episodes",
        (500, 50_000),
        lambda n: trainer.evaluate(POLICY, {"evaluation.episodes": n}),
    ),
    "replay": Job(f"replay {POLICY} --out play.gif", "", (), lambda _: trainer.replay(POLICY, out="play.gif")),
    "export": Job(f"export {POLICY} --out policy.onnx", "", (), lambda _: trainer.export(POLICY, "policy.onnx")),
    "train --resume": Job(f"train --resume {POLICY} steps=30000", "", ()),
    "compare": Job(
        "compare CartPole-v1 steps=4096 experiment={new} --vary ppo.gamma=0.9,0.99 --seeds {n}",
        "seeds",
        (1, 10),
    ),
    "peel": Job("peel --size {n}", "cells", (50, 5000), lambda n: peeling.peel(samplers.sample_polyominoes(n, 1)[0])),
    "mixing": Job("mixing --steps {n}", "steps", (1000, 30_000), lambda n: mixing.polyomino_mixing(30, n, 0)),
    "city routes": Job("city routes zones{n}.geojson --out routes", "zones", (100, 10_000), _routes),
    "city traffic": Job(
        "city traffic zones{n}.geojson --count 1000 --out traffic",
        "zones",
        (100, 10_000),
        lambda n: city.drive_routes(_routes(n), 3 * n),
    ),
    "city krige": Job("city krige weights{n}.csv readings{n}.csv --out field", "nodes", (100, 2000), _krige),
}
