"""Samplers of levels, regions, teams and match-ups, their diagnostics, and the Ray actors that run them."""

from .ensembles import LEnsemble
from .polyominoes import sample_polyominoes
from .regions import sample_regions
from .teams import sample_matchups, sample_teams
from .win_models import load_win_model

__all__ = ["LEnsemble", "load_win_model", "sample_matchups", "sample_polyominoes", "sample_regions", "sample_teams"]
