"""The settings of a training run. docs/configuration.md lists them for users."""

from collections.abc import Callable
from functools import reduce
from operator import getitem
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from ..runtime.store_names import require_experiment_name
from .secret_settings import resolved, without_secrets


def _read_number(value: object) -> object:
    """Refuse true and false, and read 5e6, which YAML leaves as text."""
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return float(value) if isinstance(value, str) else value


Whole = Annotated[int, BeforeValidator(_read_number)]
Real = Annotated[float, BeforeValidator(_read_number)]

DIP_EPISODES = 50
USERS_GROUPS = (  # passed to the user's code, so they may hold secrets
    *("game.settings", "cases.settings", "ppo.module_settings"),
    *("evaluation.game_settings", "evaluation.cases.settings"),
)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class GameConfig(Settings):
    id: str = Field(description="A bundled game, a Gymnasium id, or module:callable that returns a Gymnasium env.")
    settings: dict[str, Any] = Field(default={}, description="Keyword arguments of the game.")
    matches: str | None = Field(default=None, description="For `draft`: a match log.")
    success_above: Real | None = Field(default=None, description="An episode with a higher return is a success.")


class ObservationConfig(Settings):
    normalise: bool = Field(default=True, description="Standardise the numbers that can leave -1 to 1.")
    ignore: tuple[str, ...] = Field(default=(), description="Entries of a Dict that the agent does not see.")
    check_bounds: bool = Field(default=True, description="Fail when a number leaves its Box.")
    groups: dict[str, tuple[Whole, Whole]] = Field(
        default={}, description="For `explain`: names of spans [start, stop) of the flat observation."
    )


class CasesConfig(Settings):
    sampler: str | None = Field(
        default=None, description="polyominoes, teams, matchups, seeds, ranges, or module:callable."
    )
    settings: dict[str, Any] = Field(default={}, description="The sampler's settings.")
    option: str | None = Field(default="case", description="Key of the case in `options`; null spreads a dict.")
    features: str | None = Field(default=None, description="module:callable, from a case to numbers.")
    hardness: str | None = Field(default=None, description="module:callable; its top 1% is the hard set.")

    @model_validator(mode="after")
    def _has_sampler(self) -> Self:
        if self.sampler is None and (self.settings or self.features or self.hardness):
            raise ValueError("cases.settings, cases.features and cases.hardness need cases.sampler")
        return self


class CurriculumConfig(Settings):
    kind: Literal["uniform", "learnability", "hardest"] = Field(
        default="uniform", description="What the tilted cases aim at."
    )
    uniform_share: Real = Field(default=0.5, ge=0, le=1, description="Share of cases that stay uniform, over a run.")
    drift: Real = Field(default=0, ge=0, le=1, description="How far that share starts lower and ends higher.")
    strength: Real = Field(default=10, gt=0, le=50, description="Power on the weight of a case.")
    actors: Whole = Field(default=1, ge=1, description="Sampler actors.")


class LeagueConfig(Settings):
    share: Real = Field(default=0, ge=0, le=0.9, description="Share of episodes against past snapshots of the agent.")
    snapshots: Whole = Field(default=8, ge=2, le=100, description="Evenly spaced snapshots in a run.")
    size: Whole = Field(default=4, ge=1, le=32, description="Snapshots that play at a time; the weakest leaves.")


class WarmStartConfig(Settings):
    enabled: bool = Field(default=False, description="Clone the teacher first. On by default when there is one.")
    teacher: str | None = Field(default=None, description="A bot as module:callable, or a run as runs:/ID.")
    demonstrations: str | None = Field(default=None, description="A file of recorded play, in place of a teacher.")
    fade: Real = Field(default=0.5, ge=0, le=1, description="Factor on the teacher's share of the play, each round.")
    share: Real = Field(default=0.2, gt=0, le=0.5, description="Share of `steps` spent on cloning.")
    max_steps: Whole | None = Field(default=None, ge=1, description="Cap on the steps spent on cloning.")
    epochs: Whole = Field(default=40, ge=1, le=200, description="Examples studied per step of cloning.")
    learning_rate: Real = Field(default=2e-3, gt=0, description="Adam's rate while cloning.")
    std: Real = Field(default=0.2, gt=0, description="Noise on continuous actions at the hand-over.")
    pull: Real = Field(default=0.1, ge=0, description="Weight of the cloning loss at the hand-over.")
    handover_updates: Whole = Field(
        default=8, ge=1, description="PPO updates in which the pull fades and the rate rises."
    )
    good_return: Real | None = Field(
        default=None,
        description="Return above which a clone is not loosened; by default the game's `reward_threshold`.",
    )


class PPOConfig(Settings):
    envs: Whole = Field(default=16, ge=1, le=16_384, description="Games played at once, over all runners.")
    batch: Whole = Field(default=2048, ge=2, le=2**20, description="Steps per update; a multiple of `envs`.")
    minibatch: Whole = Field(default=256, ge=2, description="Steps per gradient step, over all learners.")
    epochs: Whole = Field(default=10, ge=1, le=200, description="Passes over each batch.")
    learning_rate: Real = Field(default=5e-4, gt=0, description="Adam's rate.")
    anneal: bool = Field(default=True, description="Lower the rate linearly to 0 at the end of the run.")
    gamma: Real = Field(default=0.99, ge=0, le=1, description="Discount.")
    gae_lambda: Real = Field(default=0.95, ge=0, le=1, description="λ of generalised advantage estimation.")
    clip: Real = Field(default=0.2, gt=0, description="Limit on the change of an action's probability ratio.")
    entropy: Real = Field(default=0, ge=0, description="Weight of the entropy bonus.")
    std: Real = Field(default=0.6, gt=0, description="First noise on continuous actions, which span -1 to 1.")
    hidden: tuple[Annotated[Whole, Field(ge=1, le=8192)], ...] = Field(
        default=(64, 64), max_length=16, description="Layer widths of the actor, and of the critic."
    )
    channels: tuple[Annotated[Whole, Field(ge=1, le=512)], ...] = Field(
        default=(16, 32), max_length=4, description="Channels of the convolutions on images; each halves the sides."
    )
    memory: Whole = Field(default=0, ge=0, le=2048, description="Size of the recurrent state; 0 has no memory.")
    sequence: Whole = Field(default=16, ge=2, le=1024, description="Steps that gradients flow back through memory.")
    module: str | None = Field(default=None, description="Your own RLModule, as module:Class.")
    module_settings: dict[str, Any] = Field(default={}, description="Its `model_config`.")
    action_masks: bool = Field(default=True, description='Obey `info["action_mask"]` where the game gives it.')

    @model_validator(mode="after")
    def _sizes_fit(self) -> Self:
        if self.batch % self.envs:
            raise ValueError(f"ppo.batch ({self.batch}) must be a multiple of ppo.envs ({self.envs})")
        if self.minibatch > self.batch:
            raise ValueError(f"ppo.minibatch ({self.minibatch}) must not exceed ppo.batch ({self.batch})")
        if self.memory and self.module:
            raise ValueError("ppo.memory is for the built-in network: leave out ppo.memory or ppo.module")
        return self

    @property
    def window(self) -> int:
        """Consecutive steps that stay together in a minibatch."""
        return self.sequence if self.memory else 1


class EvaluationConfig(Settings):
    episodes: Whole = Field(default=100, ge=100, le=100_000, description="Unseen cases behind the final score.")
    hard_episodes: Whole = Field(default=100, ge=100, le=10_000, description="Cases in the hard set.")
    curve_episodes: Whole = Field(
        default=DIP_EPISODES,
        ge=DIP_EPISODES,
        le=100_000,
        description="Cases behind each earlier point of the curve.",
    )
    points: Whole = Field(default=10, ge=1, le=1000, description="Evenly spaced scorings in a run.")
    sample_actions: bool = Field(default=False, description="Score with sampled actions, not greedy ones.")
    max_steps: Whole | None = Field(default=None, ge=1, description="A time limit on scored episodes.")
    score: Literal["auto", "success", "return"] = Field(
        default="auto", description="`auto` is `success` if any episode of the run reports `is_success`."
    )
    cases: CasesConfig | None = Field(default=None, description="Score on these, in place of `cases`.")
    game_settings: dict[str, Any] = Field(default={}, description="In scoring, these replace some of `game.settings`.")


class CheckpointConfig(Settings):
    seconds: Real = Field(default=20, ge=0, description="Time between checkpoints; each waits for its update's end.")
    keep: Whole = Field(default=3, ge=2, description="The latest checkpoints to keep.")
    patience: Real = Field(default=600, ge=0, description="Seconds that a finished run waits for a store that is down.")


class RLlibConfig(Settings):
    """Passed to RLlib's `AlgorithmConfig` under the same names."""

    num_learners: Whole = Field(default=0, ge=0, description="Learner actors; 0 learns in the driver.")
    num_cpus_per_learner: Real = Field(default=1, ge=0, description="CPUs reserved per learner actor.")
    num_gpus_per_learner: Real = Field(default=0, ge=0, description="GPUs per learner.")
    num_cpus_per_env_runner: Real = Field(default=1, ge=0.1, description="CPUs reserved per runner actor.")


class TrainConfig(Settings):
    game: GameConfig
    seed: Whole = Field(default=0, ge=0, lt=2**31, description="Fixes the whole run on one machine.")
    steps: Whole = Field(default=200_000, ge=1, description="Game steps, cloning included.")
    runners: Whole = Field(default=0, ge=0, description="Env runner actors; 0 plays in the driver.")
    algorithm: Literal["hardmode", "stock"] = Field(
        default="hardmode", description="`stock` is RLlib's own PPO, without curriculum, warm start or masks."
    )
    precision: Literal["auto", "fp32", "bf16"] = Field(
        default="auto", description="`auto` is bf16 where the CPU has it and minibatches reach 512."
    )
    threads: Whole = Field(default=1, ge=1, le=256, description="Torch threads in the driver.")
    experiment: str | None = Field(
        default=None, min_length=1, max_length=250, description="MLflow experiment; by default the game."
    )
    name: str | None = Field(default=None, min_length=1, description="MLflow run name.")
    registry: bool = Field(default=True, description="Register the policy, under the experiment's name.")
    files: tuple[str, ...] = Field(default=(), description="Further files, folders or patterns that your game reads.")
    observations: ObservationConfig = ObservationConfig()
    cases: CasesConfig = CasesConfig()
    curriculum: CurriculumConfig = CurriculumConfig()
    league: LeagueConfig = LeagueConfig()
    warm_start: WarmStartConfig = WarmStartConfig()
    ppo: PPOConfig = PPOConfig()
    evaluation: EvaluationConfig = EvaluationConfig()
    checkpoints: CheckpointConfig = CheckpointConfig()
    rllib: RLlibConfig = RLlibConfig()

    @property
    def actor_cpus(self) -> float:
        """What the runners and learners reserve."""
        rllib = self.rllib
        return self.runners * rllib.num_cpus_per_env_runner + rllib.num_learners * rllib.num_cpus_per_learner

    @property
    def gpus(self) -> float:
        return max(1, self.rllib.num_learners) * self.rllib.num_gpus_per_learner

    @property
    def experiment_name(self) -> str:
        return self.experiment or self.game.id

    def as_scored(self) -> Self:
        """The config with the game and the cases that it is scored on."""
        game = self.game.model_copy(update={"settings": self.game.settings | self.evaluation.game_settings})
        return self.model_copy(update={"game": game, "cases": self.evaluation.cases or self.cases})

    def as_stored(self) -> dict[str, Any]:
        """The config as runs and checkpoints hold it, which is without secrets."""
        return self._dumped(without_secrets)

    def as_resolved(self) -> Self:
        """The config with the text of the environment variables that it refers to."""
        return self.model_validate(self._dumped(resolved))

    def _dumped(self, change: Callable[[dict[str, Any], str], dict[str, Any]]) -> dict[str, Any]:
        dumped = self.model_dump(mode="json")
        for group in USERS_GROUPS:
            *path, name = group.split(".")
            if (owner := reduce(getitem, path, dumped)) is not None:
                owner[name] = change(owner[name], group)
        return dumped

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        require_experiment_name(self.experiment_name)
        teachers = [self.warm_start.teacher, self.warm_start.demonstrations]
        if self.warm_start.enabled and not any(teachers):
            raise ValueError("warm_start.enabled needs a bot: set warm_start.teacher=module:callable")
        if all(teachers):
            raise ValueError("give warm_start.teacher or warm_start.demonstrations, not both")
        extras: list[object] = [
            self.warm_start.enabled,
            self.curriculum.kind != "uniform",
            self.league.share,
            self.cases.sampler,
        ]
        extras += [self.ppo.memory, self.ppo.module, self.observations.ignore, self.observations.normalise]
        if self.algorithm == "stock" and any(extras):
            raise ValueError(
                "algorithm=stock has no warm start or curriculum, league, cases, memory, own module or treatment of "
                "observations: leave out those settings"
            )
        if self.league.share and self.ppo.memory:
            raise ValueError("a league's snapshots play without memory: leave out league.share or ppo.memory")
        if self.ppo.window * max(1, self.rllib.num_learners) > self.ppo.minibatch and self.ppo.memory:
            raise ValueError("ppo.minibatch must hold a ppo.sequence for each learner")
        if self.runners > self.ppo.envs:
            raise ValueError(f"runners ({self.runners}) must not exceed ppo.envs ({self.ppo.envs}): ask for fewer")
        if self.rllib.num_learners > min(self.ppo.envs, self.ppo.minibatch):
            raise ValueError("rllib.num_learners must not exceed ppo.envs or ppo.minibatch: ask for fewer")
        return self
