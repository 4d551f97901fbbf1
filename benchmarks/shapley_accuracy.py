"""Error at equal cost: 16p model rows for each background row, for hardmode, shap and shapiq.

Every method explains the same rows, each row with a seed of its own.
"""

import sys
import time
import warnings
from importlib.util import find_spec
from unittest import mock

import numpy as np
import shap
from measuring import geometric_mean, note, parser, show
from shapiq_peer import shapiq_errors
from shapley_cases import HELD_OUT, TUNED_ON, Case, Trees
from threadpoolctl import threadpool_limits

from hardmode.explain import Explainer, designs

COALITIONS_PER_PLAYER = 16
BACKGROUND_SIZES = (50, 10, 1)
FLOAT32_ROUNDING = 1e-6


def ours(case, size, budget):
    explainer = Explainer(case.model, case.background[:size], budget)
    explainer.explain(case.rows[:1])
    started = time.process_time()
    results = [explainer.explain(row, seed=seed) for seed, row in enumerate(case.rows)]
    seconds = (time.process_time() - started) / len(results)
    values, stderr = (np.concatenate([getattr(one, part) for one in results]) for part in ("values", "stderr"))
    predictions, truth = case.model(case.rows), case.truths[size]
    sampled = stderr > 0  # exact zeros would flatter the coverage
    return {
        "error": case.error(values, size),
        "coverage": float((np.abs(values - truth) <= 1.96 * stderr + FLOAT32_ROUNDING)[sampled].mean()),
        "sum_gap": float(
            np.abs(values.sum(axis=1) + results[0].base_value - predictions).max() / np.abs(predictions).max()
        ),
        "enumerated": any(one.method == "exact" for one in results),
        "seconds": seconds,
    }


def without_selection(case, size, budget):
    """The same estimator on random pairs of the pool."""

    def at_random(prior, pool, aim, pairs, rng):
        return np.append(0, 1 + rng.permutation(len(pool) - 1)[: pairs - 1])

    with mock.patch.object(designs, "select_pairs", at_random):
        return ours(case, size, budget)["error"]


def shaps(case, size, coalitions):
    background, players = case.background[:size], case.rows.shape[1]
    kernel, permutation = [], []
    # shap skips the background rows that a step leaves unchanged; a part of a last permutation is rounded up.
    evaluations = -(-coalitions // (2 * players + 1)) * (2 * players + 1)
    for seed, row in enumerate(case.rows):
        explainer = shap.PermutationExplainer(case.model, background, seed=seed)  # seeds the kernel explainer too
        permutation.append(explainer(row[None], max_evals=evaluations, batch_size=200, silent=True).values[0])
        explainer = shap.KernelExplainer(case.model, background)
        kernel.append(explainer.shap_values(row, nsamples=coalitions, l1_reg=False, silent=True))
    return {"kernel": case.error(np.array(kernel), size), "permutation": case.error(np.array(permutation), size)}


def measure(name, row_count):
    case, figures = Case.build(name, row_count, BACKGROUND_SIZES), {}
    coalitions = COALITIONS_PER_PLAYER * case.rows.shape[1]
    for size in BACKGROUND_SIZES:
        peers = {"shap": shaps(case, size, coalitions), "shapiq": shapiq_errors(case, size, coalitions)}
        figures[size] = ours(case, size, coalitions * size) | peers
    figures[50]["without_selection"] = without_selection(case, 50, coalitions * 50)
    if isinstance(case.model, Trees):
        explainer = shap.TreeExplainer(case.model.booster, case.background, feature_perturbation="interventional")
        started = time.process_time()
        explainer.shap_values(case.rows)
        figures[50]["tree_shap_seconds"] = (time.process_time() - started) / row_count
    note(name, figures)
    return figures


def summarise(cases, size):
    sampled = {name: figures[size] for name, figures in cases.items() if not figures[size]["enumerated"]}
    summary = {"least_coverage": min(one["coverage"] for one in sampled.values())}
    summary["mean_coverage"] = float(np.mean([one["coverage"] for one in sampled.values()]))
    for peer in ("shap", "shapiq", "without_selection"):
        errors = {name: one[peer] for name, one in sampled.items() if peer in one}
        best = {name: min(error.values()) if isinstance(error, dict) else error for name, error in errors.items()}
        if ratios := {name: error / sampled[name]["error"] for name, error in best.items()}:
            worst = min(ratios, key=ratios.__getitem__)
            summary[peer] = {"ratio": geometric_mean(ratios.values()), "worst": [worst, round(ratios[worst], 2)]}
            if held_out := [ratio for name, ratio in ratios.items() if name in HELD_OUT]:
                summary[peer]["held_out"] = geometric_mean(held_out)
    return summary


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--cases", nargs="+", default=TUNED_ON + HELD_OUT)
    arguments.add_argument("--rows", type=int, default=5)
    options = arguments.parse_args()
    if not find_spec("lightgbm"):
        sys.exit("Install lightgbm. Without it shapiq's OddSHAP fits a weaker model, which would flatter hardmode.")
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    cases = {name: measure(name, options.rows) for name in options.cases}
    summaries = {size: summarise(cases, size) for size in BACKGROUND_SIZES}
    ratios = {peer: summaries[50][peer]["ratio"] for peer in ("shap", "shapiq")}
    show({"ratios": ratios, "by_background_rows": summaries, "cases": cases}, options.json)


if __name__ == "__main__":
    main()
