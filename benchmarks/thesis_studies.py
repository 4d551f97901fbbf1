"""The two studies of Gheysens's thesis, chapter 3, against a true reference. Each becomes an MLflow run.

A coalition is worth what XGBoost predicts when trained on it alone. Cost is counted in fitted models. The Instagram
reference is exact; the League one is an unbiased estimate from many more fits, with its own error reported.
"""

from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from measuring import DATA, note, parser, show, summary

from hardmode.explain import RetrainingExplainer
from hardmode.explain.coalitions import of_sizes
from hardmode.explain.features import CodedRows
from hardmode.explain.marginals import Draws, correlations
from hardmode.runtime.runs import Run
from hardmode.runtime.session import ray_session
from hardmode.runtime.tables import read_table
from hardmode.samplers import LEnsemble

FITS = (128, 256, 512, 1024)  # a subset of the thesis's takes two
SEEDS, TEST_ROWS = range(3), 100
REFERENCE_DRAWS_PER_SIZE = 100
SETTINGS = {"max_depth": 3, "eta": 0.3, "max_bin": 32}
ROUNDS = 20


@dataclass
class Study:
    name: str
    feature: str
    training: pd.DataFrame
    target: np.ndarray
    rows: pd.DataFrame
    groups: dict


def league():
    table = read_table(DATA / "lol/player_stats_challenger.csv.gz").drop_duplicates().sample(frac=1, random_state=0)
    wins = table.pop("win").to_numpy(float)
    table = table.loc[:, table.nunique() > 1]
    return Study("league", "deaths", table[TEST_ROWS:], wins[TEST_ROWS:], table[:TEST_ROWS], {})


def instagram():
    table = read_table(DATA / "social/instagram_posts.csv.gz").sample(frac=1, random_state=0)
    is_test, likes = table.pop("account") % 10 == 0, np.log1p(table.pop("likes").astype(float))
    groups = {"length": ["caption_chars", "caption_words", "caption_lines"], "date": ["year", "month", "weekday"]}
    return Study(
        "instagram", "n_hashtags", table[~is_test][:3900], likes[~is_test][:3900], table[is_test][:TEST_ROWS], groups
    )


def reference(study, explainer, player):
    """Return the feature's values and their standard errors."""
    players = len(explainer.features.players)
    if players <= 13:
        return explainer.explain(study.rows, method="exact", budget=2**players).values[:, player], np.zeros(1)
    sizes = np.repeat(np.arange(players), REFERENCE_DRAWS_PER_SIZE)
    others = of_sizes(sizes, players - 1, np.random.default_rng(99))
    gains = contributions(
        study, explainer, Draws(player, np.insert(others, player, False, axis=1), np.ones(len(sizes)))
    )
    variances = gains.reshape(players, REFERENCE_DRAWS_PER_SIZE, -1).var(axis=1, ddof=1).mean(axis=0) / len(sizes)
    return gains.mean(axis=0), np.sqrt(variances)


def contributions(study, explainer, draws):
    return draws.contributions(explainer.games(study.rows), np.arange(len(study.rows)))


def as_printed(explainer, player, count, rng):
    """The thesis's L-ensemble estimator: the bare correlation matrix, with no ridge and no mixture."""
    features = explainer.features
    ensemble = LEnsemble(correlations(CodedRows(features.background).numbers(), features.player_of)).given([player])
    others = ensemble.sample(count, rng)
    return Draws.weighed(player, others, ensemble.log_probability(others))


def estimates(study, explainer, player, seed):
    """{method: the feature's values after each number of fits}. The thesis's spend every fit on this one feature."""
    rng, count = np.random.default_rng(seed), FITS[-1] // 2
    draws = {method: explainer.estimator(method).draws(player, count, rng) for method in ("uniform", "l-ensemble")}
    draws["l-ensemble as printed"] = as_printed(explainer, player, count, rng)
    samples = {method: contributions(study, explainer, drawn) for method, drawn in draws.items()}
    found = {method: [each[: fits // 2].mean(axis=0) for fits in FITS] for method, each in samples.items()}
    found["dpp"] = [explainer.explain(study.rows, budget=fits, seed=seed).values[:, player] for fits in FITS]
    return found


def draw(study, truth, last, errors):
    figure, axes = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
    cells = study.rows[study.feature]
    for method, values in last.items():
        axes[0].scatter(cells, values, s=9, alpha=0.6, label=method)
        (line,) = axes[1].loglog(FITS, np.median(errors[method], axis=0), marker="o", label=method)
        axes[1].fill_between(
            FITS, errors[method].min(axis=0), errors[method].max(axis=0), color=line.get_color(), alpha=0.15
        )
    axes[0].scatter(cells, truth, s=30, marker="_", color="black", label="reference")
    axes[0].set(xlabel=study.feature, ylabel="Shapley value", title=f"After {FITS[-1]:,} fits")
    axes[1].set(
        xlabel="fitted models", ylabel="relative error", title="Against the reference; median and range of seeds"
    )
    axes[1].set_xticks(FITS, map(str, FITS))
    axes[1].set_xticks([], minor=True)
    axes[0].legend()
    return figure


def run_study(study, pictures):
    explainer = RetrainingExplainer(study.training, study.target, settings=SETTINGS, rounds=ROUNDS, groups=study.groups)
    player = explainer.features.players.index(study.feature)
    with Run.create("shapley-studies", study.name, SETTINGS | {"rounds": ROUNDS, "feature": study.feature}) as run:
        truth, stderr = reference(study, explainer, player)
        by_seed, size = [estimates(study, explainer, player, seed) for seed in SEEDS], np.linalg.norm(truth)
        errors = {
            method: np.array([np.linalg.norm(found[method] - truth, axis=1) / size for found in by_seed])
            for method in by_seed[0]
        }
        for index, fits in enumerate(FITS):
            run.log_metrics({f"error.{method}": np.median(each[:, index]) for method, each in errors.items()}, fits)
        figure = draw(study, truth, {method: values[-1] for method, values in by_seed[0].items()}, errors)
        run.client.log_figure(run.id, figure, "study.png")
    if pictures:
        figure.savefig(Path(pictures, f"shapley-{study.name}.png"), dpi=90)
    figures = {
        "features": len(explainer.features.players),
        "fits": explainer.fits.count,
        "reference_error": float(np.linalg.norm(stderr) / size),
        "correlation_with_feature": float(np.corrcoef(study.rows[study.feature], truth)[0, 1]),
        "error": {method: {FITS[at]: summary(each[:, at]) for at in (1, -1)} for method, each in errors.items()},
        "size_over_truth": {
            method: summary([np.linalg.norm(found[method][-1]) / size for found in by_seed]) for method in errors
        },
    }
    note(study.name, figures)
    return figures


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--pictures", help="folder for the plots, besides MLflow")
    options = arguments.parse_args()
    with ray_session():
        show({study.name: run_study(study, options.pictures) for study in (league(), instagram())}, options.json)


if __name__ == "__main__":
    main()
