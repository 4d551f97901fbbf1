"""A known win model, and logs drawn from it."""

import numpy as np
import pandas as pd

from hardmode.samplers import sample_matchups
from hardmode.samplers.rosters import Roster
from hardmode.samplers.win_models import PairModel

NAMES = ("Axe", "Bane", "Chen", "Doom", "Enigma", "Faceless Void", "Gyro", "Huskar", "Io", "Nature's Prophet")


def true_model(names=NAMES, size=3, side=0.3, spread=0.5):
    rng = np.random.default_rng(0)
    synergies, counters = np.triu(rng.normal(0, spread / 2, (2, len(names), len(names))), 1)
    strengths = rng.normal(0, spread, len(names))
    return PairModel(Roster(names), size, side, strengths, synergies + synergies.T, counters - counters.T)


def played(count, model=None, seed=0):
    model = model or true_model()
    rng = np.random.default_rng(seed)
    teams = rng.permuted(sample_matchups(model, count=count, beta=0, seed=seed), axis=2).astype(np.int16)
    return teams, rng.logistic(size=count) < model.log_odds(teams) + model.side


def pick_columns(teams, names=NAMES, sides=("radiant", "dire")):
    columns = [f"{side}_{slot + 1}" for side in sides for slot in range(teams.shape[2])]
    return pd.DataFrame(np.array(names)[teams.reshape(len(teams), -1)], columns=columns)


def log_of(count, model=None):
    model = model or true_model()
    teams, a_won = played(count, model)
    return pick_columns(teams, model.roster.names).assign(radiant_win=a_won)
