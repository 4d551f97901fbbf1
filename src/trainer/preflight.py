"""A quick try of a config's parts, before anything is started or stored."""

from contextlib import closing
from itertools import pairwise
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from ..runtime.errors import HardmodeError
from .config import TrainConfig
from .games.batch import GameBatch
from .games.plain import open_games
from .recordings import Demonstrations
from .spaces import require_same_spaces
from .teacher import open_teacher

MAX_BATCH_NUMBERS, MAX_WEIGHTS = 2**31, 200_000_000


def _require_sizes(config: TrainConfig, inputs: int, outputs: int) -> None:
    """Each setting is within its own range, but their products may not be."""
    ppo = config.ppo
    if (numbers := ppo.batch * (inputs + outputs + ppo.memory)) > MAX_BATCH_NUMBERS:
        raise HardmodeError(
            f"A batch holds {numbers:,} numbers, over the limit of {MAX_BATCH_NUMBERS:,}. Lower ppo.batch."
        )
    if (weights := 2 * sum(map(prod, pairwise([inputs, *ppo.hidden, outputs])))) > MAX_WEIGHTS:
        raise HardmodeError(
            f"The network has {weights:,} weights, over the limit of {MAX_WEIGHTS:,}. Lower ppo.hidden."
        )


def _try_scored_game(scored: TrainConfig, trained_in: GameBatch) -> None:
    with closing(open_games(scored, 1)) as games:
        learnt = {"observations": trained_in.layout.describe(), "actions": trained_in.actions.describe()}
        require_same_spaces(learnt, games)


def try_parts(
    config: TrainConfig, needs_demonstrations: bool = True, resumed_policy: dict[str, Any] | None = None
) -> None:
    """Make the game, start it on a case, and ask its teacher for one action."""
    with closing(open_games(config, 1)) as games:
        if resumed_policy is not None:
            require_same_spaces(resumed_policy, games)
        if config.as_scored() != config:
            _try_scored_game(config.as_scored(), games)
        _require_sizes(config, games.layout.size, games.actions.outputs)
        space = games.game.cases
        if space is None and config.curriculum.kind != "uniform":
            raise HardmodeError(
                f"curriculum.kind={config.curriculum.kind} needs cases, and '{config.game.id}' has no sampler. "
                "Set cases.sampler, or use curriculum.kind=uniform."
            )
        if config.league.share and not hasattr(games.env, "invite"):
            raise HardmodeError(f"league.share needs a game for two agents, such as arena. '{games.name}' is not one.")
        cases = None
        if space is not None and not games.game.is_compiled:
            space.features(cases := space.test_set(1, np.random.default_rng(0)))
        games.restart(np.ones(1, bool), cases, np.zeros(1, int))
        if (teacher := open_teacher(config)) is not None:
            teacher(games)
        if needs_demonstrations and config.warm_start.enabled and (file := config.warm_start.demonstrations):
            starts = Demonstrations(Path(file), games.layout, games.actions).starts
            if config.ppo.memory and starts is None:
                raise HardmodeError(f"With ppo.memory, '{file}' must say which episode each step belongs to.")
        if config.ppo.module:
            from .graphs import try_module

            try_module(config, games)
