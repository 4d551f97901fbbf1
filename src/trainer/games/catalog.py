"""Find a game by its config, and say how to make it and which cases it starts from."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

from ...runtime.errors import HardmodeError, suggest
from ...runtime.imports import load_callable
from ...samplers.cases import CaseSpace
from ...samplers.opponents import OpponentSpace
from ..config import GameConfig
from ..config_loading import BUNDLED
from ..outcomes import OutcomeModel
from . import ARENA_ID, DRAFT_ID, DUNGEON_ID
from .arena.env import ArenaRules, ArenaVectorEnv
from .draft import DraftVectorEnv
from .draft_models import DraftRules
from .dungeon import DungeonRules, DungeonVectorEnv

AnyVectorEnv = VectorEnv[Any, Any, Any]

_GYMNASIUM_IDS = {"lander": "LunarLanderContinuous-v3"}


@dataclass(frozen=True)
class Game:
    make: Callable[[int, AutoresetMode], AnyVectorEnv]
    cases: CaseSpace | None = None  # a game with cases takes them as `reset(options={"cases": ...})`
    outcomes: OutcomeModel = field(default_factory=OutcomeModel)
    judge: Callable[[], "Game"] | None = None  # the same game, rewarded by an independent model
    write_files: Callable[[Path], None] | None = None  # what the run should keep beside the policy


def find_game(config: GameConfig) -> Game:
    if config.id in ("draft", DRAFT_ID):
        return _draft(config)
    if config.matches is not None:
        raise HardmodeError(f"game.matches is for draft, and '{config.id}' would not use it. Leave it out.")
    if config.id in ("arena", ARENA_ID):
        space = ArenaRules.read(config.settings).space
        return Game(partial(ArenaVectorEnv, **config.settings), space, space.outcomes)
    if config.id in ("dungeon", DUNGEON_ID):
        return Game(partial(DungeonVectorEnv, **config.settings), DungeonRules.read(config.settings).levels)

    def make(count: int, mode: AutoresetMode) -> AnyVectorEnv:
        return SyncVectorEnv([partial(_make_plain, config)] * count, autoreset_mode=mode)

    return Game(make)


def _draft(config: GameConfig) -> Game:
    make = partial(DraftVectorEnv, matches=config.matches, **config.settings)
    models = DraftRules.read({"matches": config.matches, **config.settings}).models
    space = OpponentSpace(models.reward)
    return Game(make, space, judge=lambda: Game(partial(make, judged=True), space), write_files=models.write)


def _make_plain(config: GameConfig) -> gym.Env[Any, Any]:
    name = _GYMNASIUM_IDS.get(config.id, config.id)
    _, colon, attribute = name.partition(":")
    if colon and all(part.isidentifier() for part in attribute.split(".")):
        factory = load_callable(name, "game.id")
    else:
        factory = partial(gym.make, name, disable_env_checker=True)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"pygame|importlib\._bootstrap")  # Box2D's import is noisy
            env = factory(**config.settings)
    except (gym.error.UnregisteredEnv, gym.error.DeprecatedEnv) as error:
        raise HardmodeError(
            f"Unknown game '{config.id}'.{suggest(config.id, [*BUNDLED, *gym.registry])} "
            f"game.id is one of {', '.join(sorted(BUNDLED))}, a Gymnasium id, or module:callable."
        ) from error
    except (gym.error.Error, ImportError, TypeError) as error:
        raise HardmodeError(
            f"Cannot make the game '{config.id}' with game.settings {config.settings}: {error}"
        ) from error
    if not isinstance(env, gym.Env):
        raise HardmodeError(f"game.id '{config.id}' must return a gymnasium.Env, not a {type(env).__name__}.")
    return env
