"""What a run shows: scores as it goes, curves, pictures, events and checkpoints, all in MLflow."""

import io
import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ..runtime.files import read_files
from ..runtime.runs import Run
from ..runtime.tracking import MODEL_ARTIFACT
from .checkpoints import MODELS_CHECKPOINT, store_checkpoint
from .config import DIP_EPISODES, TrainConfig
from .evaluation import Evaluator, handover_dip
from .games.batch import Player
from .games.draft_models import GAME_ARTIFACT
from .model_folder import write_model_folder
from .policy import Policy
from .results import Progress
from .resuming import CONFIG_ARTIFACT, StoredRun
from .teacher import open_teacher

_CURVE_POINTS = 100
_WATCHED_UPDATES = 5  # each of the first PPO updates is scored, because that is where a hand-over dips
_PICTURED_CASES = 15
_SCORES = ("score", "hard_score", "teacher_score", "teacher_hard_score")
_CHECKPOINTED = ("scores", "_handover_step", "_updates_since_handover", "_dip_scores", "_history")


def _written(write: Callable[[Path], None]) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as scratch:
        write(folder := Path(scratch, "files"))
        return read_files(folder)


class Report:
    """Follows an algorithm from one iteration to the next."""

    def __init__(self, config: TrainConfig, run: Run, evaluator: Evaluator, resumed: StoredRun | None) -> None:
        self._config, self._run, self._evaluator, self._game = config, run, evaluator, evaluator.game
        self._unlogged: defaultdict[str, list[float]] = defaultdict(list)
        self._steps = resumed.steps if resumed else 0
        self._logged_at, self._saved_at = (self._steps, time.perf_counter()), time.monotonic()
        self._handover_step: int | None = None
        self._updates_since_handover = 0
        self._dip_scores: list[float] = []  # the clone's first
        self._history: list[tuple[int, float, float | None]] = []
        self.scores: dict[str, float | None] = dict.fromkeys(_SCORES)
        self.judged: dict[str, float] | None = None
        run.log_files("", {CONFIG_ARTIFACT: yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False).encode()})
        if self._game.write_files is not None and not str(config.game.matches).startswith(f"runs:/{run.id}"):
            run.log_files(GAME_ARTIFACT, _written(self._game.write_files))
        self._teacher = open_teacher(config)
        if resumed is not None:
            run.skip_stored_steps(before=config.steps)
            self._log_event("The run resumed.")
        if resumed is not None and resumed.checkpoint is not None and "report" in resumed.checkpoint:
            vars(self).update({name: resumed.checkpoint["report"][name] for name in _CHECKPOINTED})
        elif self._teacher:
            self.scores["teacher_score"], self.scores["teacher_hard_score"] = evaluator.both_scores(self._teacher)

    def _log_event(self, text: str) -> None:
        self._run.set_tag(f"event.{time.time_ns() // 1000}", f"Step {self._steps:,}: {text}")

    def follow(self, algorithm: Any, was_cloning: bool) -> Progress:
        before, self._steps = self._steps, algorithm.steps

        def passed(parts: int) -> bool:
            return self._steps * parts // self._config.steps > before * parts // self._config.steps

        for event in algorithm.take_events():
            warnings.warn(f"Step {self._steps:,}: {event}", stacklevel=1)
            self._log_event(event)
        handing_over = was_cloning and not algorithm.is_cloning
        if handing_over:
            self._handover_step = self._steps
            self._run.set_tag("handover_step", self._steps)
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
                    options = {"key": f"{kind}_cases", "step": self._steps, "synchronous": True}
                    self._run.courier.send(partial(self._run.client.log_image, self._run.id, picture, **options))
        if time.monotonic() - self._saved_at >= self._config.checkpoints.seconds and self._steps < self._config.steps:
            self.save_checkpoint(algorithm)
        phase = "cloning" if algorithm.is_cloning else "PPO"
        return Progress(phase, self._steps, self._config.steps, self.scores["score"], self.scores["hard_score"])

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
        self.scores["score"] = outcomes.score()
        if evaluator.hard_cases is not None:
            self.scores["hard_score"] = evaluator.play(evaluator.player(policy), evaluator.hard_cases).score()
        if self._handover_step is not None:
            self._dip_scores.append(outcomes.score(DIP_EPISODES))
        self._history.append((self._steps, outcomes.score(), self.scores["hard_score"]))
        # The UI sorts groups of charts by prefix, so this one comes first.
        self._run.log_metrics({f"eval/{name}": value for name, value in self.scores.items()}, self._steps)

    def save_checkpoint(self, algorithm: Any) -> None:
        self._saved_at = time.monotonic()
        notes = {"run_id": self._run.id, "report": {name: getattr(self, name) for name in _CHECKPOINTED}}
        self._checkpoint = algorithm.checkpoint_files(notes)
        store_checkpoint(self._run, algorithm.steps, self._checkpoint, self._config.checkpoints.keep)

    def finish(self, policy: Policy) -> float | None:
        """Log the closing figures and the model, and return the hand-over dip."""
        if not self._history or self._history[-1][0] != self._steps:  # it resumed with no steps left
            self._log_scores(policy)
        dip = None
        if self._dip_scores:
            dip = handover_dip(self._evaluator.random_score(), self._dip_scores[0], self._dip_scores[1:])
        if self._game.judge is not None:
            judge = self._game.judge()
            players: list[Player] = [self._evaluator.player(policy), *([self._teacher] if self._teacher else [])]
            scores = [score for player in players for score in self._evaluator.both_scores(player, judge)]
            self.judged = {name: score for name, score in zip(_SCORES, scores, strict=False) if score is not None}
            self._run.log_metrics({f"judged/{name}": score for name, score in self.judged.items()}, self._steps)
        self._run.log_metrics(self.scores | {"handover_dip": dip}, self._steps)
        self._run.log_files("", {"scores.png": self._score_picture()})
        model = _written(lambda folder: write_model_folder(folder, policy, self._config, self._evaluator))
        self._run.log_files(MODEL_ARTIFACT, model)
        if self._config.registry:  # a copy, which stays as it is if the run resumes
            self._run.log_files(path := f"registered/step_{self._steps}", model)
            self._run.log_files(f"{path}/{MODELS_CHECKPOINT}", self._checkpoint)
            self._run.register(self._config.experiment_name, path)
        return dip

    def _score_picture(self) -> bytes:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(7, 3.6), dpi=120, layout="constrained")
        axes = figure.subplots()
        steps, scores, hard_scores = zip(*self._history, strict=True)
        axes.plot(steps, scores, marker=".", label="unseen cases")
        if self.scores["hard_score"] is not None:
            axes.plot(steps, hard_scores, marker=".", label="hard cases")
        if (teacher_score := self.scores["teacher_score"]) is not None:
            axes.axhline(teacher_score, color="grey", linestyle=":", label="bot")
        if self._handover_step is not None:
            axes.axvline(self._handover_step, color="black", linestyle="--", linewidth=1, label="hand-over to PPO")
        axes.set(xlabel="game steps", ylabel="score", xlim=(0, None))
        axes.legend(loc="lower right")
        figure.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue()
