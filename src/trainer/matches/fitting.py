"""From a match log to a win model's folder and an MLflow run."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError
from ...runtime.outputs import staged_folder
from ...runtime.runs import Run
from ...runtime.tracking import MODEL_ARTIFACT
from ...samplers.win_models import WinModel
from .layouts import Layout
from .logs import Matches, read_matches

KINDS = ("pairs", "network")
LEAST_MATCHES = 30
_TEST_SHARE, _VALIDATION_SHARE = 0.1, 0.2
_MAX_VALIDATION = 200_000
_SHOWN_ROWS = 10


@dataclass(frozen=True)
class MatchFit:
    run_id: str
    matches: int
    heroes: int
    team_size: int
    layout: str
    skipped: int
    skipped_rows: dict[str, dict[str, object]]  # by reason: the count, and the first row numbers
    test_matches: int
    test_skipped: int
    side_advantage: float  # team A's chance in an even match-up
    settings: Mapping[str, float]
    scores: dict[str, dict[str, float | None]]  # of the win model and its peers


def require_both_outcomes(matches: Matches, least: int = LEAST_MATCHES) -> None:
    if matches.a_won.all() or not matches.a_won.any():
        raise HardmodeError(
            f"The log has one outcome only: team {'A' if matches.a_won[0] else 'B'} wins every match "
            f"({matches.description}). Check the winner column."
        )
    if len(matches) < least:
        raise HardmodeError(f"The log has {len(matches)} usable matches. This needs at least {least}.")


def held_out(matches: Matches, share: float, rng: np.random.Generator, most: int | None = None) -> Array:
    """A mask. Matches between the same teams stay on one side, and both outcomes stay in what is left."""
    codes = np.random.default_rng(0).integers(2**63, size=(2, len(matches.roster)), dtype=np.uint64)
    keys = sum(codes[team].take(matches.teams[:, team, slot]) for team, slot in np.ndindex(matches.teams.shape[1:]))
    units, distinct = pd.factorize(keys)
    if len(distinct) < len(matches) / 4:  # so few line-ups exist that repeats are real matches
        units = distinct = np.arange(len(matches))
    count = max(1, min(round(share * len(distinct)), most or len(distinct)))
    chosen: Array = rng.permutation(len(distinct))[units] < count
    chosen[[matches.a_won.argmin(), matches.a_won.argmax()]] = False
    return chosen


def fit_win_model(matches: Matches, kind: str, seed: int) -> tuple[WinModel, Mapping[str, float], Array]:
    """Return the model, the settings that validation chose, and the mask of the validation matches."""
    is_validation = held_out(matches, _VALIDATION_SHARE, np.random.default_rng([seed, 1]), _MAX_VALIDATION)
    if kind == "network":
        from .network_fit import fit_network

        return *fit_network(matches.teams, matches.a_won, is_validation, matches.roster, seed), is_validation
    from .pair_fit import fit_pairs_validated

    return *fit_pairs_validated(matches.teams, matches.a_won, is_validation, matches.roster), is_validation


def fit_matches(
    log: str | Path | pd.DataFrame,
    out: str | Path,
    *,
    test: str | Path | pd.DataFrame | None = None,
    layout: Layout | None = None,
    hero_names: str | Path | None = None,
    kind: str = "pairs",
    seed: int = 0,
) -> MatchFit:
    """Fit a win model, and score it on `test` or else on a tenth of the log that it never sees."""
    if kind not in KINDS:
        raise HardmodeError(f"The model must be {' or '.join(KINDS)}, not '{kind}'.")
    from .folders import FOLDER_KINDS, write_folder

    inputs = [source for source in (log, test, hero_names) if isinstance(source, str | Path)]
    with staged_folder(Path(out), FOLDER_KINDS, inputs) as folder:
        matches = read_matches(log, layout).named(hero_names)
        require_both_outcomes(matches)
        known, tested, test_skipped = _split(matches, test, layout, seed)

        from . import comparison

        model, settings, is_validation = fit_win_model(known, kind, seed)
        chances = comparison.predictions(model, known, is_validation, tested)
        scores = {name: comparison.scores(each, tested.a_won) for name, each in chances.items()}
        write_folder(model, folder, matches.layout, {"model": kind, **settings})
        sizes = {"matches": len(matches), "heroes": len(model.roster), "team_size": model.size, "seed": seed}
        with Run.create("win-models", Path(out).resolve().name, {"model": kind, **sizes, **settings}) as run:
            for name, each in scores.items():
                run.log_metrics({key if name == "win_model" else f"{name}/{key}": one for key, one in each.items()}, 0)
            run.client.log_figure(run.id, comparison.calibration_figure(chances, tested.a_won), "calibration.png")
            run.client.log_artifacts(run.id, str(folder), MODEL_ARTIFACT)
    return MatchFit(
        run_id=run.id,
        matches=len(matches),
        heroes=len(model.roster),
        team_size=model.size,
        layout=matches.description,
        skipped=sum(map(len, matches.skipped.values())),
        skipped_rows={
            why: {"count": len(rows), "first": rows[:_SHOWN_ROWS].tolist()} for why, rows in matches.skipped.items()
        },
        test_matches=len(tested),
        test_skipped=test_skipped,
        side_advantage=float(1 / (1 + np.exp(-model.side))),
        settings=settings,
        scores=scores,
    )


def _split(
    matches: Matches, test: str | Path | pd.DataFrame | None, layout: Layout | None, seed: int
) -> tuple[Matches, Matches, int]:
    """The matches to learn from, those to score on, and how many of a test file's had to be skipped."""
    if test is None:
        is_test = held_out(matches, _TEST_SHARE, np.random.default_rng(seed))
        return matches.take(~is_test), matches.take(is_test), 0
    tested = read_matches(test, layout, like=matches.layout).among(matches.roster)
    is_known: Any = (tested.teams >= 0).all(axis=(1, 2))
    if tested.teams.shape[2] != matches.teams.shape[2] or not is_known.any():
        raise HardmodeError(
            "The test file has other heroes or another team size than the log. Give one of the same game."
        )
    return matches, tested.take(is_known), int((~is_known).sum()) + sum(map(len, tested.skipped.values()))
