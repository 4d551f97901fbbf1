"""Draft's settings, and the win models that it fits to the user's log."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError
from ...runtime.files import read_files, stamped, write_files
from ...runtime.tracking import local_copy
from ...samplers.win_models import WinModel, load_win_model
from ..config_loading import GameRules

if TYPE_CHECKING:
    from ..matches.logs import Matches

GAME_ARTIFACT = "game"


class DraftModels:
    """Each is fitted on its own half of a log, so that they share no errors."""

    def __init__(self, matches: Matches) -> None:
        from ..matches.fitting import LEAST_MATCHES, held_out, require_both_outcomes

        require_both_outcomes(matches, 2 * LEAST_MATCHES)
        self._matches, self._is_judges = matches, held_out(matches, 0.5, np.random.default_rng(0))

    def _fit(self, rows: Array) -> WinModel:
        from ..matches.fitting import fit_win_model

        return fit_win_model(self._matches.take(rows), "pairs", 0)[0]

    @cached_property
    def reward(self) -> WinModel:
        return self._fit(~self._is_judges)

    @cached_property
    def judge(self) -> WinModel:
        return self._fit(self._is_judges)

    def write(self, folder: Path) -> None:
        from ..matches.folders import write_folder

        for name in ("reward", "judge"):
            write_folder(getattr(self, name), folder / name, self._matches.layout, {})


class StoredModels:
    """Those that an earlier run keeps."""

    def __init__(self, uri: str) -> None:
        with local_copy(uri) as folder:
            self.reward, self.judge = load_win_model(folder / "reward"), load_win_model(folder / "judge")
            self._files = read_files(folder)

    def write(self, folder: Path) -> None:
        write_files(folder, self._files)


class DraftRules(GameRules):
    matches: str | None = None
    heroes: str | None = None
    team_a: tuple[str, ...] = ()
    team_b: tuple[str, ...] = ()
    match: str | None = None
    hero: str | None = None
    side: str | None = None
    winner: str | None = None
    a_wins: str | int | None = None

    @property
    def models(self) -> DraftModels | StoredModels:
        if self.matches is None:
            raise HardmodeError("draft needs a match log: add game.matches=FILE. docs/teams.md says where to get one.")
        if self.matches.startswith("runs:/"):
            return _stored(self.matches)
        return _fitted(self, *stamped(self.matches))


_stored = lru_cache(maxsize=2)(StoredModels)


@lru_cache(maxsize=2)
def _fitted(rules: DraftRules, file: Path, _changed_at: int) -> DraftModels:
    from ..matches.layouts import Layout
    from ..matches.logs import read_matches

    a_wins = None if rules.a_wins is None else str(rules.a_wins)
    layout = Layout(**rules.model_dump(exclude={"matches", "heroes", "a_wins"}), a_wins=a_wins)
    return DraftModels(read_matches(file, layout).named(rules.heroes))
