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
from .evaluation import Evaluator
from .games.batch import Player
from .games.catalog import find_game
from .games.draft_models import GAME_ARTIFACT
from .model_folder import write_model_folder
from .policy import Policy
from .results import Progress
from .resuming import CONFIG_ARTIFACT, StoredRun
from .scores import KIND_TAG, SCORE_NAMES, handover_dip, restate_as_successes
from .teacher import open_teacher

_CURVE_POINTS = 100
_WATCHED_UPDATES = 5  # each of the first PPO updates is scored, because that is where a hand-over dips
_PICTURED_CASES = 15
_CHECKPOINTED = ("scores", "_handover_step", "_updates_since_handover", "_dip_scores", "_history", "_returns_since")


def _written(write: Callable[[Path], None]) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as scratch:
        write(folder := Path(scratch, "files"))
        return read_files(folder)


class Report:
    """Follows an algorithm from one iteration to the next."""

    def __init__(self, config: TrainConfig, run: Run, evaluator: Evaluator, resumed: StoredRun | None) -> None:
        self._config, self._run, self._evaluator = config, run, evaluator
        self._game = evaluator.game if config.as_scored() == config else find_game(config)
        self._unlogged: defaultdict[str, list[float]] = defaultdict(list)
        self._steps = resumed.steps if resumed else 0
        self._logged_at, self._saved_at = (self._steps, time.perf_counter()), time.monotonic()
        self._handover_step: int | None = None
        self._updates_since_handover = 0
        self._dip_scores: list[float] = []  # the clone's first
        self._history: list[tuple[int, float, float | None]] = []
        self.scores: dict[str, float | None] = dict.fromkeys(SCORE_NAMES)
        self._returns_since: int | None = None  # the step from which scores have been logged as returns
        self._scored_at: int | None = None
        self.cut_episodes = 0
        self.judged: dict[str, float] | None = None
        run.log_files("", {CONFIG_ARTIFACT: yaml.safe_dump(config.as_stored(), sort_keys=False).encode()})
        if self._game.write_files is not None and not str(config.game.matches).startswith(f"runs:/{run.id}"):
            run.log_files(GAME_ARTIFACT, _written(self._game.write_files))
        self._teacher = open_teacher(config)
        if resumed is not None:
            run.skip_stored_steps(before=config.steps)
            self._log_event(resumed.event)
            if resumed.parent is not None:
                warnings.warn(resumed.event, stacklevel=1)
        if resumed is not None and resumed.checkpoint is not None:
            evaluator.meaning.recall(resumed.checkpoint)
            stored = resumed.checkpoint.get("report", {})
            vars(self).update({name: stored[name] for name in _CHECKPOINTED if name in stored})
        if self._teacher:  # anew in a resumed run, whose test sets may have grown
            played = evaluator.play_sets(self._teacher)
            self._settle_meaning()
            self.scores |= {f"teacher_{name}": outcomes.score() for name, outcomes in played.items()}

    def _settle_meaning(self) -> None:
        """Call it before taking scores. With a run's first success, all earlier scores become rates of 0."""
        if not self._evaluator.meaning.counts_successes:
            self._returns_since = self._steps if self._returns_since is None else self._returns_since
        elif (since := self._returns_since) is not None:
            self._returns_since, self._dip_scores = None, [0.0] * len(self._dip_scores)
            self.scores = {name: score and 0.0 for name, score in self.scores.items()}
            self._history = [(at, 0, hard and 0) if at >= since else (at, one, hard) for at, one, hard in self._history]
            self._run.flush()
            self._run.send(partial(restate_as_successes, self._run.client, self._run.id, since))
            self._log_event("The game reported its first success. Earlier scores were returns, and are restated as 0.")

    def _log_event(self, text: str) -> None:
        self._run.set_tag(f"event.{time.time_ns() // 1000}", f"Step {self._steps:,}: {text}")

    def follow(self, algorithm: Any, was_cloning: bool) -> Progress:
        before, self._steps = self._steps, algorithm.steps

        def passed(parts: int) -> bool:
            return self._steps * parts // self._config.steps > before * parts // self._config.steps

        self._evaluator.meaning.hear(algorithm.has_seen_success)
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
                    self._run.send(partial(self._run.client.log_image, self._run.id, picture, **options))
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
        if is_last := self._steps >= self._config.steps:
            evaluator.limit.renew()
        played = evaluator.play_sets(evaluator.player(policy), None if is_last else settings.curve_episodes)
        self._settle_meaning()
        self._scored_at = self._steps
        self.scores |= {name: outcomes.score() for name, outcomes in played.items()}
        if self._handover_step is not None:
            self._dip_scores.append(played["score"].score(DIP_EPISODES))
        self._history.append((self._steps, played["score"].score(), self.scores["hard_score"]))
        cut_before, self.cut_episodes = self.cut_episodes, sum(int(one.cut.sum()) for one in played.values())
        if cut_before or self.cut_episodes:
            self._run.log_metrics({"eval/cut_episodes": self.cut_episodes}, self._steps)
        self._run.set_tag(KIND_TAG, evaluator.meaning.kind)
        # The UI sorts groups of charts by prefix, so this one comes first.
        self._run.log_metrics({f"eval/{name}": value for name, value in self.scores.items()}, self._steps)

    def save_checkpoint(self, algorithm: Any) -> None:
        self._saved_at = time.monotonic()
        notes = {"run_id": self._run.id, "report": {name: getattr(self, name) for name in _CHECKPOINTED}}
        self._checkpoint = algorithm.checkpoint_files(notes | {KIND_TAG: self._evaluator.meaning.kind})
        store_checkpoint(self._run, algorithm.steps, self._checkpoint, self._config.checkpoints.keep)

    def finish(self, policy: Policy) -> float | None:
        """Log the closing figures and the model, and return the hand-over dip."""
        if self._scored_at != self._steps:  # it resumed with no steps left
            self._history = [point for point in self._history if point[0] < self._steps]
            self._log_scores(policy)
        dip = None
        if self._dip_scores:
            at_random = self._evaluator.play_at_random()
            self._settle_meaning()
            dip = handover_dip(at_random.score(), self._dip_scores[0], self._dip_scores[1:])
        if self._game.judge is not None:
            judge = self._game.judge()
            players: list[Player] = [self._evaluator.player(policy), *([self._teacher] if self._teacher else [])]
            self.judged = {
                prefix + name: outcomes.score()
                for prefix, player in zip(("", "teacher_"), players, strict=False)
                for name, outcomes in self._evaluator.play_sets(player, game=judge).items()
            }
            self._run.log_metrics({f"judged/{name}": score for name, score in self.judged.items()}, self._steps)
        self._run.log_metrics(self.scores | {"handover_dip": dip, "cut_episodes": self.cut_episodes}, self._steps)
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
        axes.set(xlabel="game steps", ylabel=f"score ({self._evaluator.meaning.kind})", xlim=(0, None))
        axes.legend(loc="lower right")
        figure.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue()
