"""What a run shows: scores as it goes, curves, pictures and the checkpoint, all in MLflow."""

import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ..runtime.tracking import MODEL_ARTIFACT, Run
from .checkpoints import checkpoint_path
from .config import DIP_EPISODES, TrainConfig
from .evaluation import Evaluator, handover_dip
from .games.batch import Player
from .model_folder import write_model_folder
from .policy import Policy
from .results import Progress
from .teacher import open_teacher

_CURVE_POINTS = 100
_WATCHED_UPDATES = 5  # each of the first PPO updates is scored, because that is where a hand-over dips
_PICTURED_CASES = 15
_SCORES = ("score", "hard_score", "teacher_score", "teacher_hard_score")


class Report:
    """Follows an algorithm from one iteration to the next."""

    def __init__(self, config: TrainConfig, run: Run, evaluator: Evaluator) -> None:
        self._config, self._run, self._evaluator = config, run, evaluator
        self._game = evaluator.game
        self._unlogged: defaultdict[str, list[float]] = defaultdict(list)
        self._logged_at = (0, time.perf_counter())
        self._steps = 0
        self._handover_step: int | None = None
        self._updates_since_handover = 0
        self._dip_scores: list[float] = []  # the clone's first
        self._history: list[tuple[int, float, float | None]] = []
        self.score: float | None = None
        self.hard_score: float | None = None
        self.teacher_score: float | None = None
        self.teacher_hard_score: float | None = None
        self.judged: dict[str, float] | None = None
        run.client.log_text(run.id, yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False), "config.yaml")
        if self._game.write_files is not None:
            with tempfile.TemporaryDirectory() as folder:
                self._game.write_files(Path(folder))
                run.client.log_artifacts(run.id, folder, "game")
        self._teacher = open_teacher(config)
        if self._teacher:
            self.teacher_score, self.teacher_hard_score = evaluator.both_scores(self._teacher)

    def follow(self, algorithm: Any, was_cloning: bool) -> Progress:
        before, self._steps = self._steps, algorithm.steps

        def passed(parts: int) -> bool:
            return self._steps * parts // self._config.steps > before * parts // self._config.steps

        handing_over = was_cloning and not algorithm.is_cloning
        if handing_over:
            self._handover_step = self._steps
            self._run.client.set_tag(self._run.id, "handover_step", self._steps)
        elif self._handover_step is not None:
            self._updates_since_handover += 1
        watched = self._handover_step is not None and self._updates_since_handover <= _WATCHED_UPDATES

        for name, value in algorithm.curves.items():
            self._unlogged[name].append(value)
        if handing_over or passed(_CURVE_POINTS):
            self._log_curves()
        if watched or passed(self._config.evaluation.points):
            self._log_scores(algorithm.current_policy())
        if passed(10) and self._game.cases is not None and algorithm.served is not None:
            for kind, rows in (("tilted", algorithm.served.tilted), ("uniform", ~algorithm.served.tilted)):
                cases = algorithm.served.cases[rows][:_PICTURED_CASES]
                if len(cases) and (picture := self._game.cases.picture(cases)) is not None:
                    self._run.client.log_image(
                        self._run.id, picture, key=f"{kind}_cases", step=self._steps, synchronous=True
                    )
        return Progress("cloning" if algorithm.is_cloning else "PPO", self._steps, self.score, self.hard_score)

    def _log_curves(self) -> None:
        (steps, then), now = self._logged_at, time.perf_counter()
        means = {name: float(np.mean(values)) for name, values in self._unlogged.items()}
        self._run.log_metrics(means | {"train/steps_per_second": (self._steps - steps) / (now - then)}, self._steps)
        self._unlogged.clear()
        self._logged_at = (self._steps, now)

    def _log_scores(self, policy: Policy) -> None:
        evaluator, settings = self._evaluator, self._config.evaluation
        count = settings.episodes if self._steps >= self._config.steps else settings.curve_episodes
        outcomes = evaluator.play(evaluator.player(policy), evaluator.test_cases[:count])
        self.score = outcomes.score()
        if evaluator.hard_cases is not None:
            self.hard_score = evaluator.play(evaluator.player(policy), evaluator.hard_cases).score()
        if self._handover_step is not None:
            self._dip_scores.append(outcomes.score(DIP_EPISODES))
        self._history.append((self._steps, self.score, self.hard_score))
        # The UI sorts groups of charts by prefix, so this one comes first.
        self._run.log_metrics({f"eval/{name}": value for name, value in self._scores().items()}, self._steps)

    def _scores(self) -> dict[str, float | None]:
        return {name: getattr(self, name) for name in _SCORES}

    def save_checkpoint(self, algorithm: Any) -> None:
        with tempfile.TemporaryDirectory() as folder:
            algorithm.save_checkpoint(folder)
            self._run.client.log_artifacts(self._run.id, folder, checkpoint_path(algorithm.steps))

    def finish(self, policy: Policy) -> float | None:
        """Log the closing figures, and return the hand-over dip."""
        dip = None
        if self._dip_scores:
            dip = handover_dip(self._evaluator.random_score(), self._dip_scores[0], self._dip_scores[1:])
        if self._game.judge is not None:
            judge = self._game.judge()
            players: list[Player] = [self._evaluator.player(policy), *([self._teacher] if self._teacher else [])]
            scores = [score for player in players for score in self._evaluator.both_scores(player, judge)]
            self.judged = {name: score for name, score in zip(_SCORES, scores, strict=False) if score is not None}
            self._run.log_metrics({f"judged/{name}": score for name, score in self.judged.items()}, self._steps)
        self._run.log_metrics(self._scores() | {"handover_dip": dip}, self._steps)
        self._run.client.log_figure(self._run.id, self._score_figure(), "scores.png")
        with tempfile.TemporaryDirectory() as scratch:
            write_model_folder(folder := Path(scratch, MODEL_ARTIFACT), policy, self._config, self._evaluator)
            self._run.client.log_artifacts(self._run.id, str(folder), MODEL_ARTIFACT)
        if self._config.registry:
            self._run.register(self._config.experiment_name)
        return dip

    def _score_figure(self) -> Any:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(7, 3.6), dpi=120, layout="constrained")
        axes = figure.subplots()
        steps, scores, hard_scores = zip(*self._history, strict=True)
        axes.plot(steps, scores, marker=".", label="unseen cases")
        if self.hard_score is not None:
            axes.plot(steps, hard_scores, marker=".", label="hard cases")
        if self.teacher_score is not None:
            axes.axhline(self.teacher_score, color="grey", linestyle=":", label="bot")
        if self._handover_step is not None:
            axes.axvline(self._handover_step, color="black", linestyle="--", linewidth=1, label="hand-over to PPO")
        axes.set(xlabel="game steps", ylabel="score", xlim=(0, None))
        axes.legend(loc="lower right")
        return figure
