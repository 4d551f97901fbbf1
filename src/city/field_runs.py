"""From files of readings to a kriged field, its folder and its MLflow run."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..runtime.errors import HardmodeError, require_whole
from ..runtime.runs import Run
from .kriging import hidden_scores, krige
from .sensor_files import SensorGraph, read_places, read_readings


def run_kriging(
    graph: SensorGraph,
    readings: Path,
    *,
    header: bool | None,
    hide: int,
    out: Path | None,
    locations: Path | None,
    row: int,
    kernel: str,
    method: str,
    seed: int,
) -> dict[str, Any]:
    if locations and graph.shapes is not None:
        raise HardmodeError("A map has its own locations. Leave out --locations.")
    table = read_readings(readings, graph.adjacency.shape[0], graph.names, header)
    shapes = read_places(locations, list(table.columns)) if locations else graph.shapes
    row = require_whole("--row", row, -len(table), len(table) - 1) % len(table)
    truth, sensors = table.to_numpy(), np.flatnonzero(table.notna().any())
    hide, given = require_whole("--hide", hide, 0, max(0, len(sensors) - 1)), truth.copy()
    given[:, np.random.default_rng(seed).permutation(sensors)[:hide]] = np.nan

    field = krige(graph.adjacency, given, kernel=kernel, method=method, seed=seed)
    sizes = {"times": len(table), "nodes": table.shape[1], "sensors": len(sensors) - hide}
    fitted = asdict(field.kernel) | {"power": field.power, "level": field.level}
    scores = {"validation_rmse": min(field.validation.values())}
    scores |= hidden_scores(field, graph.adjacency, given, truth) if hide else {}
    if out:
        from .outputs import write_field

        write_field(out, field, graph, pd.DataFrame(given, table.index, table.columns), row, shapes)
    with Run.create("kriging", readings.name, sizes | fitted | {"method": method}) as run:
        trials = {f"validation/{name.replace(',', '')}": error for name, error in field.validation.items()}
        run.log_metrics(scores | trials, 0)
        for iteration, value in enumerate(field.log_likelihoods):
            run.log_metrics({"log_likelihood": value}, iteration)
        if out:
            run.log_files("", {"field.png": (out / "field.png").read_bytes()})
    details = {"validation": field.validation, "label_columns": list(filter(None, table.index.names))}
    return {"run_id": run.id, **sizes, "kernel": fitted, **scores, **details}
