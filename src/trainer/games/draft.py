"""Draft as Gymnasium environments, and its bot."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError
from ...samplers.opponents import OpponentSpace
from ...samplers.win_models import WinModel
from ..teacher import batched
from .case_games import CaseGames, Outcome, SingleGame
from .draft_models import DraftRules

OURS, THEIRS = 0, 1
_METADATA = {"render_modes": ["ansi"], "render_fps": 1}


@dataclass(frozen=True)
class Drafts:
    model: WinModel
    matchups: Array  # (games, 2, size): our picks, with average heroes in the open places, and the opponent's plan
    picks_made: Array

    def visible(self, which: Array | slice) -> Array:
        """The match-ups with average heroes for the opponent's picks to come too."""
        matchups: Array = self.matchups[which].copy()
        matchups[:, THEIRS][np.arange(self.model.size) > self.picks_made[which, None]] = len(self.model.roster)
        return matchups


class DraftVectorEnv(CaseGames):
    """Pick heroes in turn with an opponent, who goes first. Registered as `hardmode/Draft-v0`.

    A case is the opponent's plan, which is hidden: its heroes' positions, in the order that it picks them. If we take
    one of them first, it plans for the free hero of the nearest strength instead.

    Action: a hero's position in the roster. `info["action_mask"]` is 0 for heroes already picked; choosing one of those
    gives the first free hero.

    Observation: a flag for each hero in our team, the same for theirs, and the number of our picks, one-hot.

    Reward: the change in our win chance against the plan, with average heroes in our open places. The final chance is
    `info["is_success"]`. With `judged`, chances come from the second model.
    """

    metadata = _METADATA

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        judged: bool = False,
        **settings: Any,
    ) -> None:
        models = DraftRules.read(settings).models
        model, self._rewarding = models.reward, models.judge if judged else models.reward
        self._heroes, self._size = len(model.roster), model.size
        observations = gym.spaces.Box(0, 1, (2 * self._heroes + self._size,), np.float32)
        super().__init__(OpponentSpace(model), observations, self._heroes, num_envs, autoreset_mode, render_mode)
        self.games = Drafts(model, np.zeros((num_envs, 2, self._size), np.int16), np.zeros(num_envs, int))
        self._chances = np.zeros(num_envs)
        alone = np.full((self._heroes, 2, self._size), self._heroes, np.int16)
        alone[:, OURS, 0] = np.arange(self._heroes)
        self._strengths = model.unchecked_chances(alone)

    def view(self, index: int) -> DraftView:
        return DraftView(self.games, index)

    def _checked(self, cases: Any) -> Array:
        teams = np.asarray(cases)
        is_shaped = teams.dtype.kind in "iu" and teams.shape[1:] == (self._size,)
        if not (is_shaped and ((teams >= 0) & (teams < self._heroes)).all() and np.diff(np.sort(teams)).all()):
            raise HardmodeError(f"A case must be {self._size} different positions from 0 to {self._heroes - 1}.")
        return teams

    def _start(self, which: Array, cases: Array) -> None:
        self.games.matchups[which, OURS], self.games.matchups[which, THEIRS] = self._heroes, cases
        self.games.picks_made[which] = 0
        self._chances[which] = self._rewarding.unchecked_chances(self.games.matchups[which])

    def _play(self, actions: Array) -> Outcome:
        games, every = self.games, self._every_game
        picks = np.where(self._masks[every, actions], actions, self._masks.argmax(axis=1))
        picking = np.flatnonzero(games.picks_made < self._size)
        games.matchups[picking, OURS, games.picks_made[picking]] = picks[picking]
        games.picks_made[picking] += 1
        self._replan(*np.nonzero(games.matchups[:, THEIRS] == picks[:, None]))
        before, self._chances = self._chances, self._rewarding.unchecked_chances(games.matchups)
        rewards, is_complete = (self._chances - before).astype(np.float32), games.picks_made == self._size
        return Outcome(rewards, is_complete, np.zeros_like(is_complete), self._chances.copy())

    def _replan(self, which: Array, slots: Array) -> None:
        matchups = self.games.matchups
        gaps = np.abs(np.append(self._strengths, np.inf) - self._strengths[matchups[which, THEIRS, slots], None])
        np.put_along_axis(gaps, matchups[which].reshape(-1, 2 * self._size), np.inf, axis=1)
        matchups[which, THEIRS, slots] = gaps.argmin(axis=1)

    def _observe(self, which: Array) -> None:
        flags = np.zeros((len(which), 2, self._heroes + 1), bool)
        np.put_along_axis(flags, self.games.visible(which), True, axis=2)
        flags = flags[..., :-1]
        progress = self.games.picks_made[which, None] == np.arange(self._size)
        self._observations[which] = np.hstack([flags[:, OURS], flags[:, THEIRS], progress])
        self._masks[which] = ~(flags[:, OURS] | flags[:, THEIRS])


class DraftView:
    """One game of a batch, as an unbatched bot receives it."""

    def __init__(self, games: Drafts, index: int) -> None:
        self._games, self._index, self.model = games, index, games.model

    @property
    def picks(self) -> Array:
        return np.array(self._games.matchups[self._index, OURS, : self._games.picks_made[self._index]])

    @property
    def opponents(self) -> Array:
        return np.array(self._games.matchups[self._index, THEIRS, : self._games.picks_made[self._index] + 1])

    def render(self, mode: str) -> str:
        ours, theirs = (", ".join(self.model.roster.names[at] for at in team) for team in (self.picks, self.opponents))
        return f"{ours or 'Nobody yet'}  against  {theirs}\n"


class DraftEnv(SingleGame):
    """One game of `DraftVectorEnv`."""

    metadata = _METADATA
    batch_class = DraftVectorEnv


@batched
def greedy_bot(observations: Array, env: Any) -> Array:
    """Take the hero that most raises the win chance, counting average heroes for the picks to come."""
    games: Drafts = env.unwrapped.games
    count, heroes, size = len(games.matchups), len(games.model.roster), games.model.size
    matchups = games.visible(slice(None))
    trials = np.repeat(matchups[:, None], heroes, axis=1)
    trials[np.arange(count), :, OURS, games.picks_made.clip(max=size - 1)] = np.arange(heroes)
    chances = np.zeros((count, heroes + 1))
    chances[:, :-1] = games.model.unchecked_chances(trials.reshape(-1, 2, size)).reshape(count, heroes)
    np.put_along_axis(chances, matchups.reshape(count, -1), -1, axis=1)
    return np.reshape(chances[:, :-1].argmax(axis=1), np.shape(observations)[:-1])
