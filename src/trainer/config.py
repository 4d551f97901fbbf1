"""The settings of a training run. docs/configuration.md lists them for users."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator


def _read_number(value: object) -> object:
    """Refuse true and false, and read 5e6, which YAML leaves as text."""
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return float(value) if isinstance(value, str) else value


Whole = Annotated[int, BeforeValidator(_read_number)]
Real = Annotated[float, BeforeValidator(_read_number)]

DIP_EPISODES = 50


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class GameConfig(Settings):
    id: str = Field(description="A bundled game, a Gymnasium id, or module:callable that returns a Gymnasium env.")
    settings: dict[str, Any] = Field(default={}, description="Keyword arguments of the game.")
    matches: str | None = Field(default=None, description="For `draft`: a match log.")


class CurriculumConfig(Settings):
    kind: Literal["uniform", "learnability", "hardest"] = Field(
        default="uniform", description="What the tilted cases aim at."
    )
    uniform_share: Real = Field(default=0.5, ge=0, le=1, description="Share of cases that stay uniform.")
    strength: Real = Field(default=10, gt=0, le=50, description="Power on the weight of a case.")
    actors: Whole = Field(default=1, ge=1, description="Sampler actors.")


class LeagueConfig(Settings):
    share: Real = Field(default=0, ge=0, le=0.9, description="Share of episodes against past snapshots of the agent.")
    snapshots: Whole = Field(default=8, ge=2, le=100, description="Evenly spaced snapshots in a run.")
    size: Whole = Field(default=4, ge=1, le=32, description="Snapshots that play at a time; the weakest leaves.")


class WarmStartConfig(Settings):
    enabled: bool = Field(default=False, description="Clone the teacher first. On by default when there is one.")
    teacher: str | None = Field(default=None, description="The bot, as module:callable.")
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
    action_masks: bool = Field(default=True, description='Obey `info["action_mask"]` where the game gives it.')

    @model_validator(mode="after")
    def _sizes_fit(self) -> Self:
        if self.batch % self.envs:
            raise ValueError(f"ppo.batch ({self.batch}) must be a multiple of ppo.envs ({self.envs})")
        if self.minibatch > self.batch:
            raise ValueError(f"ppo.minibatch ({self.minibatch}) must not exceed ppo.batch ({self.batch})")
        return self


class EvaluationConfig(Settings):
    episodes: Whole = Field(default=100, ge=100, le=100_000, description="Unseen cases behind the final score.")
    curve_episodes: Whole = Field(
        default=DIP_EPISODES,
        ge=DIP_EPISODES,
        le=100_000,
        description="Cases behind each earlier point of the curve.",
    )
    points: Whole = Field(default=10, ge=1, le=1000, description="Evenly spaced scorings in a run.")
    sample_actions: bool = Field(default=False, description="Score with sampled actions, not greedy ones.")
    max_steps: Whole = Field(default=10_000, ge=1, description="Cuts off a scored episode that does not end.")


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
    experiment: str | None = Field(default=None, min_length=1, description="MLflow experiment; by default the game.")
    name: str | None = Field(default=None, min_length=1, description="MLflow run name.")
    curriculum: CurriculumConfig = CurriculumConfig()
    league: LeagueConfig = LeagueConfig()
    warm_start: WarmStartConfig = WarmStartConfig()
    ppo: PPOConfig = PPOConfig()
    evaluation: EvaluationConfig = EvaluationConfig()
    rllib: RLlibConfig = RLlibConfig()

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.warm_start.enabled and self.warm_start.teacher is None:
            raise ValueError("warm_start.enabled needs a bot: set warm_start.teacher=module:callable")
        if self.algorithm == "stock" and (
            self.warm_start.enabled or self.curriculum.kind != "uniform" or self.league.share
        ):
            raise ValueError("algorithm=stock has no warm start or curriculum or league: leave out those settings")
        if self.runners > self.ppo.envs:
            raise ValueError(f"runners ({self.runners}) must not exceed ppo.envs ({self.ppo.envs}): ask for fewer")
        if self.rllib.num_learners > min(self.ppo.envs, self.ppo.minibatch):
            raise ValueError("rllib.num_learners must not exceed ppo.envs or ppo.minibatch: ask for fewer")
        return self
