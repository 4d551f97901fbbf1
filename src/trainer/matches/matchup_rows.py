"""Match-ups to explain, read from a file in any layout of a log."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from ...runtime.errors import HardmodeError
from ...runtime.tables import is_unnamed, read_table
from ...samplers.win_models import WinModel
from .layouts import Layout
from .logs import read_matches


def signed_rows(path: Path, model: WinModel, fitted_on: Layout) -> pd.DataFrame:
    """A column for each hero of the model, as its ONNX graph takes them."""
    table, names = read_table(path, typed=False), model.roster.names
    heroes = [] if is_unnamed(table) else [name for name in table.columns if model.roster.find(name) is not None]
    layout = Layout(signed=heroes) if len(heroes) >= 2 * model.size else None
    like = None if layout else fitted_on if fitted_on.hero and not fitted_on.side else replace(fitted_on, winner=None)
    matches = read_matches(table, layout, like=like, has_winners=False)
    for fault, rows in matches.skipped.items():
        raise HardmodeError(f"{path}: row {rows[0]} has {fault}. Mend it, or leave it out.")
    model.roster.positions(matches.roster.names, str(path))
    if matches.teams.shape[2] != model.size:
        raise HardmodeError(
            f"{path} has teams of {matches.teams.shape[2]}, and the model of {model.size}. Check the heroes' names."
        )
    return pd.DataFrame(matches.among(model.roster).signed(), columns=names)
