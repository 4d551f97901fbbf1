"""A batch of plain Gymnasium games. All that they return is checked, and a fault names the user's function."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError
from ...runtime.imports import blame, shown
from ..actions import DiscreteActions
from ..config import TrainConfig
from .batch import CompiledBatch, GameBatch, Step
from .catalog import Game, find_game

_RESET_RESULT, _STEP_RESULT = "(observation, info)", "(observation, reward, terminated, truncated, info)"


def open_games(config: TrainConfig, count: int, game: Game | None = None, rendered: bool = False) -> GameBatch:
    game = game or find_game(config)
    return (CompiledBatch if game.is_compiled else PlainBatch)(config, count, game, rendered)


class PlainBatch(GameBatch):
    """Steps the games itself: `SyncVectorEnv` gives every game the same options, and costs more than a light game."""

    def __init__(self, config: TrainConfig, count: int, game: Game, rendered: bool) -> None:
        super().__init__(config, count, game, rendered)
        self._envs: list[Any] = self.env.envs
        if len({id(env.unwrapped) for env in self._envs}) < count:
            raise HardmodeError(f"game.id '{self.name}' returned the same game twice. Make a new one in each call.")
        self._raw: list[Any] = [None] * count
        self._class = type(self._envs[0].unwrapped)
        # Gymnasium's own games overstep their Boxes now and then, and users cannot mend those.
        self._check_bounds = config.observations.check_bounds and not self._class.__module__.startswith("gymnasium.")

    @property
    def solved_return(self) -> float | None:
        threshold: float | None = getattr(self._envs[0].spec, "reward_threshold", None)
        return threshold

    @property
    def time_limit(self) -> int | None:
        steps: int | None = getattr(self._envs[0].spec, "max_episode_steps", None)
        return steps

    def each_observation(self) -> Iterable[Any]:
        return self._raw

    def batched_observations(self) -> Any:
        space = self.env.single_observation_space
        return concatenate(space, self._raw, create_empty_array(space, self.count))

    def frame(self, index: int) -> Array | str:
        try:
            frame: Array | str = self._envs[index].render()
        except Exception as error:
            raise blame(self._call("render"), error) from error
        if not isinstance(frame, str) and np.ndim(frame) != 3:
            raise self._fault("render", f"{shown(frame)}. With render_mode='rgb_array' it must return a picture")
        return frame

    def change_luck(self, which: Array, seeds: Array) -> None:
        for index, seed in zip(np.flatnonzero(which), seeds, strict=True):
            self._envs[index].unwrapped.np_random = np.random.default_rng(seed)

    def _call(self, method: str, arguments: str = "") -> str:
        return f"In the game '{self.name}', {self._class.__name__}.{method}{arguments and f'({arguments})'}"

    def _fault(self, method: str, what: str) -> HardmodeError:
        return HardmodeError(f"{self._call(method)} returned {what}.")

    def _restart(self, which: Array, cases: Array | None, seeds: Array | None) -> None:
        indices = np.flatnonzero(which).tolist()
        for order, index in enumerate(indices):
            arguments = {} if seeds is None else {"seed": int(seeds[order])}
            if cases is not None:
                arguments |= self._case_arguments(cases[order])
            try:
                result = self._envs[index].reset(**arguments)
            except Exception as error:
                given = ", ".join(f"{name}={shown(value)}" for name, value in arguments.items())
                raise blame(self._call("reset", given), error) from error
            if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
                raise self._fault("reset", f"{shown(result)}. It must return {_RESET_RESULT}")
            self._raw[index] = result[0]
            self._read_mask(index, result[1], "reset")
        self.observations[which] = self._flattened([self._raw[index] for index in indices], "reset")

    def _case_arguments(self, case: Array) -> dict[str, Any]:
        assert self.game.cases is not None
        settings, given = self._config.cases, self.game.cases.present(case)
        if settings.sampler == "seeds":
            return {"seed": given}
        if settings.option is None and not isinstance(given, dict):
            raise HardmodeError(f"cases.option=null needs cases that are dicts, not {shown(given)}.")
        return {"options": given if settings.option is None else {settings.option: given}}

    def _step(self, actions: Array) -> Step:
        rewards: list[Any] = [0.0] * self.count
        terminated, ended = np.zeros((2, self.count), bool)
        successes = np.full(self.count, np.nan)
        chosen = actions.tolist() if actions.ndim == 1 and actions.dtype.kind == "i" else actions
        for index in (~self.idle).nonzero()[0].tolist():
            try:
                result = self._envs[index].step(chosen[index])
            except Exception as error:
                raise blame(self._call("step", shown(chosen[index])), error) from error
            try:
                self._raw[index], rewards[index], is_terminated, is_truncated, info = result
                if is_terminated or is_truncated:
                    terminated[index], ended[index] = is_terminated, True
                    successes[index] = info.get("is_success", np.nan)
                    continue
                has_mask = self.masks is not None or "action_mask" in info
            except TypeError, ValueError, AttributeError:
                raise self._fault("step", f"{shown(result)}. It must return {_STEP_RESULT}") from None
            if has_mask:
                self._read_mask(index, info, "step")
        self.observations = self._flattened(self._raw, "step")
        return Step(self._checked_rewards(rewards), terminated, ended, successes)

    def _flattened(self, observations: list[Any], method: str) -> Array:
        try:
            return self.layout.flatten(observations, self._check_bounds)
        except ValueError as error:
            raise self._fault(method, f"an observation {error}") from None

    def _checked_rewards(self, rewards: list[Any]) -> Array:
        if (numbers := _finite_numbers(rewards)) is None:
            culprit = next((reward for reward in rewards if _finite_numbers([reward]) is None), rewards)
            raise self._fault("step", f"the reward {shown(culprit)}. It must be one finite number")
        return numbers

    def _read_mask(self, index: int, info: dict[str, Any], method: str) -> None:
        given = info.get("action_mask") if self._obeys_masks else None
        if given is None:
            if self.masks is not None:
                self.masks[index] = True
            return
        assert isinstance(self.actions, DiscreteActions)
        try:  # Gymnasium gives MultiDiscrete a mask for each choice
            mask = (np.hstack(given) if self.actions.shape else np.asarray(given)) != 0
        except TypeError, ValueError:
            mask = np.empty(0)
        if mask.shape != (self.actions.outputs,) or not all(mask[choice].any() for choice in self.actions.choices):
            needs = f"{self.actions.outputs} flags, and must allow some action"
            raise self._fault(method, f"the action_mask {shown(given)}. It needs {needs}")
        if self.masks is None:
            self.masks = np.ones((self.count, len(mask)), bool)
        self.masks[index] = mask


def _finite_numbers(values: list[Any]) -> Array | None:
    try:
        numbers = np.array(values, float).reshape(len(values))
    except TypeError, ValueError:
        return None
    return numbers if np.isfinite(numbers).all() else None
