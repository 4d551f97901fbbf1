"""Recorded play: what `replay` writes, what `explain` reads, and what a warm start can learn from."""

import zipfile
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError, name_key
from ..runtime.files import require_size
from ..runtime.imports import shown
from .actions import Actions, DiscreteActions, element_names
from .observations import ObservationLayout

if TYPE_CHECKING:
    import pandas as pd

    from .games.batch import GameBatch, Player
    from .policy import Policy

EPISODE = "episode"
_TICKET = "ticket"  # a random number for each step; the lowest are the sample


def input_columns(layout: ObservationLayout, actions: Actions, memory: int) -> dict[str, list[str]]:
    """The names of all that a policy may read."""
    masks = element_names("mask", (actions.outputs,))
    return {"observations": layout.names, "masks": masks, "memory": element_names("memory", (memory,))}


class Demonstrations:
    """Steps in order of time, checked against a game's spaces. docs/games.md has the two formats."""

    def __init__(self, file: Path, layout: ObservationLayout, actions: Actions) -> None:
        try:
            given = _read_arrays(file, layout) if file.suffix.lower() == ".npz" else _read_rows(file, layout, actions)
            self.observations, count = given["observations"], len(given["observations"])
            if any(len(column) != count for column in given.values()) or not count:
                lengths = ", ".join(f"{len(column)} {name}" for name, column in given.items())
                raise HardmodeError(f"it has {lengths}. Each step needs one of each.")
            self.actions = np.concatenate(_each_action(given["actions"], actions))
            self.masks = given["masks"].reshape(count, -1) != 0 if "masks" in given else None
            self._check_masks(actions)
        except HardmodeError as error:
            raise HardmodeError(f"warm_start.demonstrations '{file}': {error}") from None
        episodes = given.get("episodes")
        self.starts: Array | None = None if episodes is None else np.append(True, episodes[1:] != episodes[:-1])

    def _check_masks(self, actions: Actions) -> None:
        if self.masks is None:
            return
        if not isinstance(actions, DiscreteActions) or self.masks.shape[1] != actions.outputs:
            raise HardmodeError(f"its masks do not fit the actions of {actions.space}. Leave them out.")
        if not (allowed := actions.are_allowed(self.actions, self.masks)).all():
            raise HardmodeError(f"the action of step {allowed.argmin() + 1} is forbidden by its mask.")


def _each_action(given: Array, actions: Actions) -> list[Array]:
    try:
        return [actions.from_game(given, len(given))]
    except TypeError, ValueError:
        if len(given) == 1:
            raise HardmodeError(f"the action {shown(given[0])} does not lie in {actions.space}.") from None
    return [part for half in np.array_split(given, 2) for part in _each_action(half, actions)]


def _read_arrays(file: Path, layout: ObservationLayout) -> dict[str, Array]:
    try:
        with np.load(file, allow_pickle=False) as stored:
            require_size("it", sum(entry.file_size for entry in stored.zip.infolist()))
            arrays = {name: np.atleast_1d(array) for name, array in stored.items()}
    except (OSError, ValueError, TypeError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        raise HardmodeError(f"cannot read it as numeric arrays from numpy.savez: {error}") from None
    keys = [".".join(["observations", *map(str, part.path)]) for part in layout.parts]
    if missing := [key for key in [*keys, "actions"] if key not in arrays]:
        raise HardmodeError(f"it lacks the array '{missing[0]}'. It has: {', '.join(arrays)}.")
    parts = []
    for key, part in zip(keys, layout.parts, strict=True):
        try:
            parts.append(part.encode(arrays[key], check_bounds=False))
        except ValueError as error:
            raise HardmodeError(f"a step of '{key}' {error}.") from None
    if len(set(map(len, parts))) > 1:
        raise HardmodeError(f"{', '.join(keys)} differ in length. Each step needs one of each.")
    return {"observations": np.hstack(parts)} | {
        name: arrays[name] for name in ("actions", "masks", "episodes") if name in arrays
    }


def _read_rows(file: Path, layout: ObservationLayout, actions: Actions) -> dict[str, Array]:
    from ..runtime.tables import read_table

    table = read_table(file).rename(columns=name_key)
    names = input_columns(layout, actions, 0)
    given = {"observations": _numbers(table, layout.names).astype(np.float32)}
    given["actions"] = _numbers(table, element_names("action", actions.shape))
    if names["masks"][0] in table:
        given["masks"] = _numbers(table, names["masks"])
    return given | ({"episodes": table[EPISODE].to_numpy()} if EPISODE in table else {})


def _numbers(table: pd.DataFrame, names: list[str]) -> Array:
    from ..runtime.tables import as_numbers

    if missing := [name for name in names if name_key(name) not in table]:
        raise HardmodeError(f"it lacks the column '{missing[0]}'. `hardmode replay --steps` writes an example.")
    cells = table[list(map(name_key, names))]
    numbers = as_numbers(cells)
    for row, column in np.argwhere(~np.isfinite(numbers))[:1]:
        raise HardmodeError(f"row {row + 1} has {shown(cells.iat[row, column])} in '{names[column]}', not a number.")
    return numbers


def _as_table(columns: Mapping[str, list[str]], steps: Mapping[str, Any]) -> pd.DataFrame:
    """One row for each step, with the columns of each kind that `steps` has."""
    import pandas as pd

    blocks = [
        pd.DataFrame(np.reshape(steps[kind], (-1, len(names))), columns=names)
        for kind, names in columns.items()
        if names and kind in steps
    ]
    return pd.concat(blocks, axis=1)


class Recorder:
    """A player that keeps what its policy read and did in games that are not idle: all, or an even sample of `most`."""

    def __init__(self, policy: Policy, player: Player, most: int | None = None) -> None:
        self._policy, self._player, self._most = policy, player, most
        self._steps: defaultdict[str, list[Array]] = defaultdict(list)
        self._rng, self._winning_ticket = np.random.default_rng(0), 1.0

    def __call__(self, games: GameBatch) -> Array:
        policy, before = self._policy, getattr(self._player, "memory", None)
        memory = policy.blank_memory(games.count) if before is None else before * (games.lengths > 0)[:, None]
        actions, tickets = self._player(games), self._rng.random(games.count)
        if not (kept := ~games.idle & (tickets < self._winning_ticket)).any():
            return actions
        step: dict[str, Any] = {"observations": games.observations, "memory": memory, _TICKET: tickets}
        if policy.takes_masks:
            step["masks"] = np.ones((games.count, policy.actions.outputs), np.int8) * (
                games.masks is None or games.masks
            )
        step |= {"actions": policy.actions.to_game(actions), EPISODE: np.zeros(games.count, int)}
        for kind, values in step.items():
            if values is not None:
                self._steps[kind].append(values[kept])
        if self._most is not None:
            self._keep_lowest_tickets(self._most)
        return actions

    def _keep_lowest_tickets(self, count: int) -> None:
        lowest = np.concatenate(self._steps[_TICKET]).argsort()[:count]
        self._steps.update({kind: [np.concatenate(values)[lowest]] for kind, values in self._steps.items()})
        if len(lowest) == count:
            self._winning_ticket = self._steps[_TICKET][0][-1]

    def table(self, with_actions: bool = True) -> Any:
        policy = self._policy
        columns = input_columns(policy.layout, policy.actions, policy.module.memory_size)
        if with_actions:
            columns = {EPISODE: [EPISODE], **columns, "actions": element_names("action", policy.actions.shape)}
        return _as_table(columns, {kind: np.concatenate(values) for kind, values in self._steps.items()})
