"""What a comparison shows: figures, sentences and curves."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..runtime.arrays import Array
from .statistics import Estimate, difference, interquartile_mean, seeds_needed

METRICS = {"score": "unseen cases", "hard_score": "hard cases"}


class Curves(NamedTuple):
    run_id: str
    scores: dict[str, Array]  # for each metric that the run has, rows of (steps, value)


def read_curves(client: Any, run_id: str) -> Curves:
    histories = {name: client.get_metric_history(run_id, f"eval/{name}") for name in METRICS}
    # A resumed run plays some steps twice, and its later figures count.
    points = {
        name: {one.step: one.value for one in sorted(found, key=lambda one: one.timestamp)}
        for name, found in histories.items()
    }
    return Curves(run_id, {name: np.array(sorted(found.items())) for name, found in points.items() if found})


def _verdict(metric: str, variant: str, baseline: str, gap: Estimate, comparisons: int) -> tuple[bool, str]:
    claim = f"{metric}: {variant} is {abs(gap.value):.3g} {'below' if gap.value < 0 else 'above'} {baseline}"
    if gap.interval is None:
        return False, f"{claim}. These are too few seeds to tell that from noise; it takes {seeds_needed(comparisons)}."
    low, high = gap.interval
    is_clear = low > 0 or high < 0
    return is_clear, f"{claim} ({low:+.3g} to {high:+.3g}). That is {'beyond' if is_clear else 'within'} noise."


def summarise(curves: Mapping[str, list[Curves]], kinds: Collection[str]) -> dict[str, Any]:
    """`kinds` are the meanings of the runs' scores. Where they differ, there is no verdict."""
    baseline, kind = next(iter(curves)), next(iter(kinds)) if len(kinds) == 1 else None
    variants: dict[str, dict[str, Any]] = {
        name: {"runs": [run.run_id for run in runs]} for name, runs in curves.items()
    }
    verdicts = [] if kind else ["Some variants are scored by success and others by return. Set evaluation.score."]
    for metric in METRICS:
        finals = {
            name: [float(run.scores[metric][-1, 1]) for run in runs]
            for name, runs in curves.items()
            if metric in runs[0].scores
        }
        for name, figures in variants.items():
            figures |= dict.fromkeys([metric, f"{metric}_interval"])
            if name in finals:
                figures |= interquartile_mean(finals[name], is_rate=kind == "success").named(metric)
                figures[f"{metric}_by_seed"] = finals[name]
            if kind and name != baseline and name in finals and baseline in finals:
                gap = difference(finals[name], finals[baseline], comparisons=len(curves) - 1)
                is_clear, sentence = _verdict(metric, name, baseline, gap, len(curves) - 1)
                figures |= gap.named(f"{metric}_difference") | {f"{metric}_beyond_noise": is_clear}
                verdicts.append(sentence)
    return {"baseline": baseline, "score_kind": kind, "variants": variants, "verdicts": verdicts}


def curves_figure(curves: Mapping[str, list[Curves]], title: str) -> Any:
    """Interquartile means, in a band from the lowest seed to the highest."""
    from matplotlib.figure import Figure
    from scipy.stats import trim_mean

    metrics = [metric for metric in METRICS if any(metric in runs[0].scores for runs in curves.values())]
    figure = Figure(figsize=(1 + 5 * len(metrics), 3.8), dpi=110, layout="constrained")
    for metric, axes in zip(metrics, figure.subplots(1, len(metrics), squeeze=False)[0], strict=True):
        for index, (name, runs) in enumerate(curves.items()):
            if metric in runs[0].scores:
                steps = runs[0].scores[metric][:, 0]
                values = np.array([np.interp(steps, *run.scores[metric].T) for run in runs])
                axes.plot(steps, trim_mean(values, 0.25), color=f"C{index}", label=f" {_literal(name)}")
                axes.fill_between(steps, values.min(axis=0), values.max(axis=0), color=f"C{index}", alpha=0.2, lw=0)
        axes.set(xlabel="game steps", ylabel=f"score on {METRICS[metric]}", xlim=(0, None))
        axes.grid(alpha=0.3)
    figure.axes[0].legend(title=_literal(title), loc="lower right")
    return figure


def _literal(text: str) -> str:
    return text.replace("$", r"\$")  # matplotlib reads what lies between two as a formula
