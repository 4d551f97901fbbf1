"""Samplers of levels, regions, teams and match-ups, their diagnostics, and the Ray actors that run them."""

from typing import TYPE_CHECKING

from ..runtime.imports import lazy_names

if TYPE_CHECKING:
    from .ensembles import LEnsemble
    from .polyominoes import sample_polyominoes
    from .regions import sample_regions
    from .teams import sample_matchups, sample_teams
    from .win_models import load_win_model

__all__ = ["LEnsemble", "load_win_model", "sample_matchups", "sample_polyominoes", "sample_regions", "sample_teams"]
__getattr__ = lazy_names(
    __name__,
    {
        "LEnsemble": "ensembles",
        "load_win_model": "win_models",
        "sample_matchups": "teams",
        "sample_polyominoes": "polyominoes",
        "sample_regions": "regions",
        "sample_teams": "teams",
    },
)
