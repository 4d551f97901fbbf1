"""Find a game by its config, and say how to make it and which cases it starts from."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError, suggest
from ...runtime.imports import UsersFunction, blame, load_callable, prepare_for_users_code
from ...samplers.cases import CaseSpace
from ...samplers.opponents import OpponentSpace
from ..config import GameConfig, TrainConfig
from ..config_loading import BUNDLED
from ..outcomes import OutcomeModel, fit_by_case
from ..secret_settings import resolved, without_secrets
from . import ARENA_ID, DRAFT_ID, DUNGEON_ID
from .arena.env import ArenaRules, ArenaVectorEnv
from .arena.sight import GROUPS
from .draft import DraftVectorEnv
from .draft_models import DraftRules
from .dungeon import DungeonRules, DungeonVectorEnv
from .own_cases import hardest, own_space

AnyVectorEnv = VectorEnv[Any, Any, Any]

_GYMNASIUM_IDS = {"lander": "LunarLanderContinuous-v3"}
_LANDER_NEEDS = (
    "lander needs Box2D, which is built with a C++ compiler. Install one, such as g++, and run `make -B setup`. "
    "In an environment of your own, install swig too, and then hardmode's extra `box2d`."
)


@dataclass(frozen=True)
class Game:
    make: Callable[[int, AutoresetMode, str | None], AnyVectorEnv]  # from a count, a mode and a render mode
    cases: CaseSpace | None = None
    outcomes: OutcomeModel = field(default_factory=OutcomeModel)
    judge: Callable[[], Game] | None = None  # the same game, rewarded by an independent model
    write_files: Callable[[Path], None] | None = None  # what the run should keep beside the policy
    groups: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # the default `observations.groups`
    case_settings: Mapping[str, Any] = field(default_factory=dict)  # the `game.settings` that only say which cases
    hardness: UsersFunction | None = None  # apart from `cases`, so that it cannot touch training
    is_compiled: bool = True

    def hard_set(self, count: int, rng: np.random.Generator) -> Array | None:
        if self.cases is not None and self.hardness is not None:
            return hardest(self.cases, self.hardness, count, rng)
        return None if self.cases is None else self.cases.hard_set(count, rng)


def find_game(config: TrainConfig) -> Game:
    game = _bundled(config.game)
    if game is not None and config.cases.sampler is not None:
        raise HardmodeError(f"'{config.game.id}' has cases of its own. Leave out cases.sampler.")
    if game is not None:
        return game

    def make(count: int, mode: AutoresetMode, render_mode: str | None) -> AnyVectorEnv:
        return SyncVectorEnv([partial(_make_plain, config.game, render_mode)] * count, autoreset_mode=mode)

    by_seed = config.cases.sampler == "seeds" and config.cases.features is None
    outcomes = OutcomeModel(fit_by_case) if by_seed else OutcomeModel()
    hardness = UsersFunction(config.cases.hardness, "cases.hardness") if config.cases.hardness else None
    return Game(make, own_space(config.cases), outcomes, hardness=hardness, is_compiled=False)


def _bundled(config: GameConfig) -> Game | None:
    config = config.model_copy(update={"settings": resolved(config.settings, "game.settings")})
    if config.id in ("draft", DRAFT_ID):
        return _draft(config)
    if config.matches is not None:
        raise HardmodeError(f"game.matches is for draft, and '{config.id}' would not use it. Leave it out.")
    if config.id in ("arena", ARENA_ID):
        space = ArenaRules.read(config.settings).space
        return Game(partial(ArenaVectorEnv, **config.settings), space, space.outcomes, groups=GROUPS)
    if config.id in ("dungeon", DUNGEON_ID):
        rules = DungeonRules.read(config.settings)
        sizes = rules.model_dump(include={"min_size", "max_size"})
        return Game(
            partial(DungeonVectorEnv, **config.settings), rules.levels, groups=rules.groups, case_settings=sizes
        )
    return None


def _draft(config: GameConfig) -> Game:
    make = partial(DraftVectorEnv, matches=config.matches, **config.settings)
    models = DraftRules.read({"matches": config.matches, **config.settings}).models
    space = OpponentSpace(models.reward)
    heroes = len(models.reward.roster)
    groups = {
        "ours": (0, heroes),
        "theirs": (heroes, 2 * heroes),
        "turn": (2 * heroes, 2 * heroes + models.reward.size),
    }
    return Game(make, space, OutcomeModel(), lambda: Game(partial(make, judged=True), space), models.write, groups)


def _make_plain(config: GameConfig, render_mode: str | None) -> gym.Env[Any, Any]:
    name = _GYMNASIUM_IDS.get(config.id, config.id)
    _, colon, attribute = name.partition(":")
    if colon and all(part.isidentifier() for part in attribute.split(".")):
        factory = load_callable(name, "game.id")
    else:
        prepare_for_users_code()
        factory = partial(gym.make, name, disable_env_checker=True)
    settings = resolved(config.settings, "game.settings") | ({"render_mode": render_mode} if render_mode else {})
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"pygame|importlib\._bootstrap")  # Box2D's import is noisy
            env = factory(**settings)
    except (gym.error.UnregisteredEnv, gym.error.DeprecatedEnv) as error:
        raise HardmodeError(
            f"Unknown game '{config.id}'.{suggest(config.id, [*BUNDLED, *gym.registry])} "
            f"game.id is one of {', '.join(sorted(BUNDLED))}, a Gymnasium id, or module:callable."
        ) from error
    except Exception as error:
        if config.id == "lander" and isinstance(error, gym.error.DependencyNotInstalled):
            raise HardmodeError(_LANDER_NEEDS) from error
        safe = without_secrets(config.settings, "game.settings")
        raise blame(f"Making the game '{config.id}' with {safe}", error) from error
    if not isinstance(env, gym.Env):
        raise HardmodeError(f"game.id '{config.id}' must return a gymnasium.Env, not a {type(env).__name__}.")
    return env
