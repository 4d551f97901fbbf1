"""Samplers of levels, teams and match-ups, their diagnostics, and the Ray actors that run them."""

from .ensembles import LEnsemble
from .polyominoes import sample_polyominoes
from .teams import sample_matchups, sample_teams
from .win_models import load_win_model

__all__ = ["LEnsemble", "load_win_model", "sample_matchups", "sample_polyominoes", "sample_teams"]
