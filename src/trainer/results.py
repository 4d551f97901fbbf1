"""What `train` tells its caller."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    phase: str
    steps: int
    total_steps: int
    score: float | None  # the latest
    hard_score: float | None


@dataclass(frozen=True)
class TrainResult:
    """A field is None where it has no meaning, such as `teacher_score` without a bot."""

    run_id: str
    experiment_id: str
    steps: int
    seconds: float
    score: float | None
    hard_score: float | None
    teacher_score: float | None
    teacher_hard_score: float | None
    score_kind: str  # "success" or "return"
    cut_episodes: int  # behind `score` and `hard_score`, and given up before their end
    handover_dip: float | None
    judged: dict[str, float] | None  # the four scores again, under a game's second opinion
    resumed_from: int | None = None  # steps
    parent_run_id: str | None = None  # if this is a new run that went on from another
