"""Win models as arrays. A batch of match-ups is (count, 2, size) positions in the roster.

Position `len(roster)` stands for an average hero, so a team can be scored alone or before it is complete. A model's
chance leaves the side out, so that s(x, y) + s(y, x) = 1; `side` holds the first side's advantage in log-odds.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError
from ..runtime.state_files import read_state, write_state
from .compiled import kernel
from .rosters import Roster

WIN_MODEL_VERSION = 1
NETWORK_FLOOR = 0.1  # the thesis's network answers from this to 1 minus this


def sigmoid(log_odds: Array) -> Array:
    chances: Array = 0.5 + 0.5 * np.tanh(log_odds / 2)
    return chances


@dataclass(frozen=True, eq=False)
class WinModel(ABC):
    roster: Roster
    size: int
    side: float

    upper_bound = 1.0

    @abstractmethod
    def unchecked_chances(self, matchups: Array) -> Array:
        """The first team's chances, for an int16 batch that is known to be valid."""

    def __call__(self, teams: ArrayLike, opponents: ArrayLike | None = None) -> Array:
        """The chance that each of `teams` (count, size) beats its opponent, or an average team."""
        given = [np.asarray(team) for team in (teams, opponents) if team is not None]
        if not all(team.dtype.kind in "iu" and team.shape[-1:] == (self.size,) for team in given):
            raise HardmodeError(f"A team must be {self.size} positions in the roster, along the last axis.")
        if any(team.size and not 0 <= team.min() <= team.max() < len(self.roster) for team in given):
            raise HardmodeError(f"Positions in this roster run from 0 to {len(self.roster) - 1}.")
        matchups = np.stack(np.broadcast_arrays(*[*given, np.array(len(self.roster))][:2]), axis=-2)
        return self.unchecked_chances(matchups.reshape(-1, 2, self.size).astype(np.int16)).reshape(matchups.shape[:-2])

    def save(self, folder: Path) -> None:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        roster = {"names": self.roster.names, "ids": self.roster.ids}
        write_state(folder, state | {"roster": roster, "kind": type(self).__name__}, WIN_MODEL_VERSION)


@dataclass(frozen=True, eq=False)
class PairModel(WinModel):
    """Log-odds from each hero's strength, each pair of team-mates' synergy, and each pair of foes' counter."""

    strengths: Array
    synergies: Array  # symmetric
    counters: Array  # antisymmetric: the row's edge over the column

    @cached_property
    def _terms(self) -> tuple[Array, Array, Array]:
        return (
            _with_average(self.strengths),
            _with_average(_with_average(self.synergies).T),
            _with_average(_with_average(self.counters.T).T),
        )

    def log_odds(self, matchups: Array) -> Array:
        totals = np.empty(len(matchups))
        add_pair_terms(matchups.view(np.uint16), *self._terms, totals)
        return totals

    def unchecked_chances(self, matchups: Array) -> Array:
        return sigmoid(self.log_odds(matchups))


@dataclass(frozen=True, eq=False)
class NetworkModel(WinModel):
    """The network of Gheysens's thesis. It reads both orders of the teams, and their difference is the logit."""

    first: Array  # (2, heroes, 64): a hero's weights in the own team, and in the other
    first_bias: Array
    second: Array  # (8, 64)
    second_bias: Array
    last: Array  # (8,)

    upper_bound = 1 - NETWORK_FLOOR

    @cached_property
    def _layers(self) -> tuple[Array, ...]:
        own, other = map(_with_average, self.first)
        both_orders = np.stack([np.hstack([own, other]), np.hstack([other, own])])
        arrays = (both_orders, np.tile(self.first_bias, 2), self.second, self.second_bias, self.last)
        return tuple(np.ascontiguousarray(array, np.float32) for array in arrays)

    def unchecked_chances(self, matchups: Array) -> Array:
        embeddings, first_bias, second, second_bias, last = self._layers
        hidden = np.empty((len(matchups), len(first_bias)), np.float32)
        _first_layer(matchups.view(np.uint16), embeddings, first_bias, hidden)
        middle = second @ hidden.reshape(2 * len(matchups), -1).T + second_bias[:, None]
        outputs = (last @ np.maximum(middle, 0)).astype(float)
        return NETWORK_FLOOR + (1 - 2 * NETWORK_FLOOR) * sigmoid(outputs[::2] - outputs[1::2])


def _with_average(rows: Array) -> Array:
    return np.ascontiguousarray(np.concatenate([rows, rows.mean(axis=0, keepdims=True)]), float)


@kernel
def add_pair_terms(matchups: Array, strengths: Array, synergies: Array, counters: Array, totals: Array) -> None:
    """Unsigned positions spare the check for negative indices."""
    for match in range(len(matchups)):
        ours, theirs = matchups[match, 0], matchups[match, 1]
        own = other = across = 0.0
        for slot in range(len(ours)):
            own += strengths[ours[slot]]
            other += strengths[theirs[slot]]
            for mate in range(slot):
                own += synergies[ours[slot], ours[mate]]
                other += synergies[theirs[slot], theirs[mate]]
            for foe in theirs:
                across += counters[ours[slot], foe]
        totals[match] = own - other + across


@kernel
def _first_layer(matchups: Array, embeddings: Array, bias: Array, hidden: Array) -> None:
    for match in range(len(matchups)):
        units = hidden[match]
        for unit in range(len(units)):
            units[unit] = bias[unit]
        for slot in range(matchups.shape[2]):
            ours, theirs = embeddings[0, matchups[match, 0, slot]], embeddings[1, matchups[match, 1, slot]]
            for unit in range(len(units)):
                units[unit] += ours[unit] + theirs[unit]
        for unit in range(len(units)):
            units[unit] = max(units[unit], np.float32(0))


def load_win_model(source: str | Path) -> WinModel:
    """Load a folder from `hardmode fit matches`, or its `runs:/` or `models:/` URI."""
    from ..runtime.tracking import local_copy

    with local_copy(str(source)) as folder:
        if not (folder / "state.json").is_file():
            raise HardmodeError(f"{source} is not a win model. Name a folder that `hardmode fit matches` wrote.")
        state: dict[str, Any] = read_state(folder, WIN_MODEL_VERSION)
    try:
        kind = {kind.__name__: kind for kind in (PairModel, NetworkModel)}[state.pop("kind")]
        roster = Roster(**{key: tuple(labels) for key, labels in state.pop("roster").items()})
        model: WinModel = kind(roster=roster, **state)
        _require_shapes(model)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise HardmodeError(f"{source} is not a whole win model ({error}). Fit it again.") from error
    return model


def _require_shapes(model: Any) -> None:
    """Kernels trust them."""
    heroes = len(model.roster)
    if isinstance(model, PairModel):
        expected = [(model.strengths, (heroes,)), (model.synergies, (heroes,) * 2), (model.counters, (heroes,) * 2)]
    else:
        expected = [(model.first, (2, heroes, len(model.first_bias)))]
    if any(array.shape != shape for array, shape in expected):
        raise ValueError("its arrays do not fit its roster")
