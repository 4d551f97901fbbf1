"""Arena as Gymnasium environments, and its bot."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from ....runtime.arrays import Array
from ...config_loading import GameRules
from ...ppo.rollout import BOT
from ...teacher import batched
from ..case_games import CaseGames, Outcome, SingleGame
from . import kernels
from .heroes import load_heroes
from .sight import LARGEST, OBSERVATION_SIZE
from .space import ArenaSpace
from .state import ACTIONS, DRAWN, GOING_ON, new_arenas
from .view import ArenaView

Player = Callable[[Array, Array], Array]  # from observations and masks to actions


class ArenaRules(GameRules):
    heroes: str | None = None

    @property
    def space(self) -> ArenaSpace:
        return ArenaSpace(load_heroes(self.heroes))


class ArenaVectorEnv(CaseGames):
    """Five heroes against five, many fights at once. Registered as `hardmode/Arena-v0`; docs/arena.md has the rules.

    The teams' heroes act in turn. A step is the turn of one of the agent's heroes, so one policy plays all five.

    Actions: 0 to 4 attack a foe, 5 to 9 use the ability on a foe or a mate, 10 hold, 11 retreat, 12 approach,
    13 regroup. `info["action_mask"]` says which are allowed; any other holds.

    Reward: the change in the team's lead in heroes and life, which spans −1 to 1, and 1 for a win.

    Ending: `terminated` when a team has fallen, with `info["is_success"]`, and `truncated` after 25 rounds.
    """

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        self.space = ArenaRules.read(settings).space
        observations = gym.spaces.Box(0, LARGEST, (OBSERVATION_SIZE,), np.float32)
        super().__init__(self.space, observations, ACTIONS, num_envs, autoreset_mode, render_mode)
        self.games, self.opponents = new_arenas(num_envs), np.full(num_envs, BOT)
        self._leads = np.zeros(num_envs, np.float32)
        self.invite({}, {}, self.np_random)

    def invite(self, players: Mapping[int, Player], chances: Mapping[int, float], rng: np.random.Generator) -> None:
        """Let these players take the bot's place in new fights. It finishes the fights of those who have left."""
        self._players, self._rng = players, rng
        self._chances = {BOT: 1 - sum(chances.values()), **chances}

    def view(self, index: int) -> ArenaView:
        return ArenaView(self.games, self.space.heroes, index)

    def _checked(self, cases: Any) -> Array:
        return self.space.checked(cases)

    def _start(self, which: Array, cases: Array) -> None:
        kernels.start(self.games, which, cases, self.space.heroes.stats)
        self._leads[which] = 0
        if self._players:
            self.opponents[which] = self._rng.choice(list(self._chances), len(which), p=list(self._chances.values()))
        self._let_opponents_play(which)

    def _play(self, actions: Array) -> Outcome:
        kernels.play(self.games, self._every_game, actions)
        self._let_opponents_play(self._every_game)
        before, results = self._leads.copy(), self.games.fights["result"]
        kernels.measure_leads(self.games, self._leads)
        won = results == self.games.fights["side"]
        return Outcome(self._leads - before + won, (results != GOING_ON) & (results != DRAWN), results == DRAWN, won)

    def _let_opponents_play(self, which: Array) -> None:
        fights = self.games.fights
        for name, player in self._players.items():
            waiting = which[self.opponents[which] == name]
            while len(
                waiting := waiting[
                    (fights["result"][waiting] == GOING_ON) & (fights["turn"][waiting] % 2 != fights["side"][waiting])
                ]
            ):
                self._observe(waiting)
                kernels.play(self.games, waiting, player(self._observations[waiting], self._masks[waiting]))
        kernels.let_bot_play(self.games, which, False)

    def _observe(self, which: Array) -> None:
        kernels.observe(self.games, which, self._observations, self._masks)


class ArenaEnv(SingleGame):
    """One fight of `ArenaVectorEnv`. `space.case(ours, theirs)` makes a case for `reset`."""

    batch_class = ArenaVectorEnv

    @property
    def space(self) -> ArenaSpace:
        space: ArenaSpace = self._batch.space
        return space


@batched
def scripted_bot(observations: Array, env: Any) -> Array:
    """The opponent's own script, for the agent's team."""
    games = env.unwrapped.games
    actions = np.zeros(len(games.fights), np.int64)
    kernels.ask_bot(games, actions)
    return actions.reshape(np.shape(observations)[:-1])
