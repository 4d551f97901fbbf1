"""What `score` means in a run, and the scores of a set of episodes."""

from typing import Any, Literal, NamedTuple

import numpy as np

from ..runtime.arrays import Array
from .config import TrainConfig

type ScoreKind = Literal["success", "return"]

SCORE_NAMES = ("score", "hard_score", "teacher_score", "teacher_hard_score")
KIND_TAG = "score_kind"


class ScoreMeaning:
    """One meaning for all of a run's scores. Many games report `is_success` only with a win, so a set without any
    report says nothing: a single report, anywhere in the run, makes every score a success rate.
    """

    def __init__(self, config: TrainConfig) -> None:
        setting = config.evaluation.score
        self._is_automatic = setting == "auto"
        self.counts_successes = setting == "success" or (self._is_automatic and config.game.success_above is not None)

    @property
    def kind(self) -> ScoreKind:
        return "success" if self.counts_successes else "return"

    def observe(self, successes: Array) -> None:
        self.hear(not np.isnan(successes).all())

    def hear(self, game_reports_success: bool) -> None:
        self.counts_successes |= self._is_automatic and game_reports_success

    def recall(self, checkpoint: dict[str, Any]) -> None:
        self.hear(checkpoint.get(KIND_TAG) == "success")


class Outcomes(NamedTuple):
    """Take scores after all sets are played, since a later one may settle their meaning."""

    returns: Array
    successes: Array  # NaN where the game does not say
    cut: Array  # given up before their end
    meaning: ScoreMeaning

    @property
    def scores(self) -> Array:
        return np.nan_to_num(self.successes) if self.meaning.counts_successes else self.returns

    def score(self, first: int | None = None) -> float:
        return float(self.scores[:first].mean())


def restate_as_successes(client: Any, run_id: str, first_step: int = 0) -> None:
    """Scores that were logged as returns, for want of any success, become the success rate of 0 that they had."""
    from mlflow.entities import Metric

    names = [prefix + name for name in SCORE_NAMES for prefix in ("", "eval/")]
    points = [point for name in names for point in client.get_metric_history(run_id, name)]
    # MLflow deletes no metric, but of two at one step the later counts.
    zeros = [Metric(one.key, 0, one.timestamp + 1, one.step) for one in points if one.step >= first_step]
    client.log_batch(run_id, metrics=zeros)
    client.set_tag(run_id, KIND_TAG, "success")


def handover_dip(random_score: float, clone_score: float, later_scores: list[float]) -> float | None:
    """The largest fall below the clone's score, as a share of its gain over random play; None if it gained nothing."""
    gain = clone_score - random_score
    return max(0.0, clone_score - min(later_scores)) / gain if gain > 0 and later_scores else None
