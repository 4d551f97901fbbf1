"""Who the agent learns from at first: a user's scripted bot, or the policy of an earlier run."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..runtime.errors import HardmodeError
from ..runtime.imports import UsersFunction, shown

if TYPE_CHECKING:
    from ..runtime.arrays import Array
    from .config import TrainConfig
    from .games.batch import GameBatch, Player
    from .policy import Policy


RUN_PREFIX = "runs:/"


def batched[Function: Callable[..., Any]](bot: Function) -> Function:
    """Mark a bot that takes the observations of all games, and optionally their vector env, in one call."""
    bot.batched = True  # type: ignore[attr-defined]
    return bot


def earlier_policy(config: TrainConfig) -> Policy | None:
    """The teacher, if it is a run."""
    if not (reference := config.warm_start.teacher or "").startswith(RUN_PREFIX):
        return None
    from .policy import load_policy

    return load_policy(reference, trust_code=[config.ppo.module] if config.ppo.module else False)


def open_teacher(config: TrainConfig) -> Player | None:
    if (policy := earlier_policy(config)) is not None:
        return policy.player()
    return None if config.warm_start.teacher is None else Bot(config.warm_start.teacher)


def as_player(teacher_policy: dict[str, Any] | None, config: TrainConfig) -> Player:
    """The teacher of a run under way, which keeps a copy of a teacher that is a policy."""
    from .policy import Policy

    return Policy(teacher_policy).player() if teacher_policy else Bot(config.warm_start.teacher or "")


class Bot:
    """Called the way its signature asks."""

    def __init__(self, reference: str) -> None:
        self._bot = UsersFunction(reference, "warm_start.teacher")
        parameters = inspect.signature(self._bot.function, annotation_format=Format.FORWARDREF).parameters.values()
        names = [one.name for one in parameters if one.default is one.empty or one.name == "env"]
        if len(names) not in (1, 2) or names[0] == "env":
            raise HardmodeError(
                f"warm_start.teacher '{reference}' takes ({', '.join(names)}). "
                "It must take (observation) or (observation, env)."
            )
        self._argument_count = len(names)

    def __call__(self, games: GameBatch) -> Array:
        if getattr(self._bot.function, "batched", False):
            chosen = self._ask(games.batched_observations(), games.env)
        else:
            chosen = [self._ask(*pair) for pair in zip(games.each_observation(), games.env.envs, strict=True)]
        if (actions := _converted(games, chosen, games.count)) is None:
            each = chosen if hasattr(chosen, "__len__") and len(chosen) == games.count else []
            culprit = next((one for one in each if _converted(games, [one], 1) is None), chosen)
            raise self._fault(culprit, f"Each game needs one action that lies in {games.actions.space}")
        if games.masks is not None:
            allowed = games.actions.are_allowed(actions, games.masks)  # type: ignore[union-attr]
            if not allowed.all():
                at = allowed.argmin()
                mask = shown(games.masks[at].astype(int))
                raise self._fault(games.actions.to_game(actions)[at], f"The game's action_mask {mask} forbids it")
        return actions

    def _ask(self, *arguments: Any) -> Any:
        return self._bot(*arguments[: self._argument_count])

    def _fault(self, action: object, reason: str) -> HardmodeError:
        return HardmodeError(f"The bot '{self._bot.reference}' returned {shown(action)}. {reason}.")


def _converted(games: GameBatch, chosen: Any, count: int) -> Array | None:
    try:
        return games.actions.from_game(chosen, count)
    except ValueError, TypeError:
        return None
