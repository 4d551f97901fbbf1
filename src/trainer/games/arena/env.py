"""Arena as Gymnasium environments, and its bot."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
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
from .heroes import TEAM_SIZE, load_heroes
from .sight import LARGEST, OBSERVATION_SIZE
from .space import ArenaSpace
from .state import ACTIONS, DRAWN, GOING_ON, MAX_ROUNDS, new_arenas
from .view import ArenaView

_NO_MOVE = -1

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
        self._rival_moves = np.full((num_envs, MAX_ROUNDS * TEAM_SIZE + 1), _NO_MOVE, np.int8)
        self._rival_turns = np.zeros(num_envs, int)
        self._script: Array | None = None
        self._players: Mapping[int, Player]
        self.invite({}, {}, self.np_random)

    def rival_record(self) -> dict[str, Array] | None:
        return {"opponents": self.opponents.copy(), "moves": self._rival_moves.copy()} if self.opponents.any() else None

    @contextmanager
    def following(self, record: Any) -> Iterator[None]:
        players, self._players = self._players, {}
        self._script = record and record["moves"].clip(_NO_MOVE, ACTIONS - 1)
        yield
        self._players, self._script, self.opponents[:] = players, None, record["opponents"] if record else BOT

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
        self._leads[which], self._rival_moves[which], self._rival_turns[which] = 0, _NO_MOVE, 0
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
        for name, player in self._players.items():
            theirs = which[self.opponents[which] == name]
            while len(waiting := self._awaiting_opponent(theirs)):
                self._observe(waiting)
                self._move_rivals(waiting, player(self._observations[waiting], self._masks[waiting]))
        while self._script is not None:
            waiting = self._awaiting_opponent(which)
            moves = self._script[waiting, self._rival_turns[waiting]]
            if (moves == _NO_MOVE).all():
                break
            self._move_rivals(waiting[moves != _NO_MOVE], moves[moves != _NO_MOVE].astype(np.int64))
        kernels.let_bot_play(self.games, which, False)

    def _awaiting_opponent(self, which: Array) -> Array:
        fights = self.games.fights
        return which.compress(
            (fights["result"][which] == GOING_ON) & (fights["turn"][which] % 2 != fights["side"][which])
        )

    def _move_rivals(self, which: Array, actions: Array) -> None:
        kernels.play(self.games, which, actions)
        self._rival_moves[which, self._rival_turns[which]] = actions
        self._rival_turns[which] += 1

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
