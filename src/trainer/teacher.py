"""A user's scripted bot, called the way its signature asks."""

import inspect
import reprlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from gymnasium.vector.utils import iterate

from ..runtime.errors import HardmodeError
from ..runtime.imports import load_callable

if TYPE_CHECKING:
    from ..runtime.arrays import Array
    from .games.batch import GameBatch

Bot = TypeVar("Bot", bound=Callable[..., Any])


def batched(bot: Bot) -> Bot:
    """Mark a bot that takes the observations of all games, and optionally their vector env, in one call."""
    bot.batched = True  # type: ignore[attr-defined]
    return bot


class Teacher:
    def __init__(self, reference: str) -> None:
        self._reference = reference
        self._bot = load_callable(reference, "warm_start.teacher")
        parameters = inspect.signature(self._bot).parameters.values()
        names = [one.name for one in parameters if one.default is one.empty or one.name == "env"]
        if len(names) not in (1, 2) or names[0] == "env":
            raise HardmodeError(
                f"warm_start.teacher '{reference}' takes ({', '.join(names)}). "
                "It must take (observation) or (observation, env)."
            )
        self._argument_count = len(names)

    def __call__(self, games: "GameBatch") -> "Array":
        """The bot's action in each game, in the network's units."""
        env: Any = games.env
        if getattr(self._bot, "batched", False):
            chosen = self._ask(games.raw_observations, env)
        else:
            observations = iterate(env.observation_space, games.raw_observations)
            chosen = [self._ask(observation, one) for observation, one in zip(observations, env.envs, strict=True)]
        try:
            return games.actions.from_game(chosen, games.count)
        except (ValueError, TypeError):
            raise HardmodeError(
                f"The bot '{self._reference}' returned {reprlib.repr(chosen)} for {games.count} games. "
                f"Each action must lie in {games.actions.space}."
            ) from None

    def _ask(self, *arguments: Any) -> Any:
        return self._bot(*arguments[: self._argument_count])
