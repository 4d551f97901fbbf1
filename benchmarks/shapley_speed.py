"""CPU time at equal error, beside `shap.Explainer(predict, background)` with its defaults, on one thread.

hardmode's budget is the first on a ladder whose error over the same rows is no more than shap's.
"""

import time
import warnings

import numpy as np
import shap
from measuring import geometric_mean, note, parser, show
from shapley_cases import HELD_OUT, TUNED_ON, Case
from threadpoolctl import threadpool_limits

from hardmode.explain import Explainer

TABLES = ("instagram", "league", "players", "news", "dota", "crime", "synthetic200")  # 15 ≤ p ≤ 200
BACKGROUND, ROWS, SEEDS = 50, 10, range(3)
LADDER_STEP = 1.04


def timed(work):
    started = time.process_time()
    result = work()
    return result, time.process_time() - started


def measure(name):
    case = Case.build(name, ROWS, [BACKGROUND])

    def error_and_seconds(explain):
        runs = [timed(lambda seed=seed: explain(seed).values) for seed in SEEDS]
        errors = [case.error(values, BACKGROUND) for values, _ in runs]
        return float(np.mean(errors)), float(np.median([seconds for _, seconds in runs])) / ROWS

    peers = [shap.Explainer(case.model, case.background, seed=seed) for seed in SEEDS]
    peers[0](case.rows[:1], silent=True)
    shap_error, shap_seconds = error_and_seconds(lambda seed: peers[seed](case.rows, silent=True))

    explainer = Explainer(case.model, case.background)
    budget, pilot_seconds = timed(lambda: explainer.estimator("dpp").least_budget)
    while True:
        design_seconds = timed(lambda budget=budget: explainer.explain(case.rows[:1], budget=budget))[1]
        error, seconds = error_and_seconds(
            lambda seed, budget=budget: explainer.explain(case.rows, budget=budget, seed=seed)
        )
        if error <= shap_error:
            break
        budget = max(budget + 2 * BACKGROUND, round(budget * LADDER_STEP))
    setup = pilot_seconds + design_seconds
    figures = {
        "features": case.rows.shape[1],
        "shap": {"error": shap_error, "seconds": shap_seconds},
        "hardmode": {"error": error, "seconds": seconds, "budget": budget, "setup_seconds": setup},
        "ratio": shap_seconds / seconds,
        "rows_to_pay_off": int(np.ceil(setup / (shap_seconds - seconds))),
    }
    note(name, figures)
    return figures


def main():
    options = parser(__doc__).parse_args()
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    cases = {name: measure(name) for name in TUNED_ON + HELD_OUT if name.split("-")[0] in TABLES}
    ratios = {
        "shap_cpu": geometric_mean(case["ratio"] for case in cases.values()),
        "shap_cpu_held_out": geometric_mean(case["ratio"] for name, case in cases.items() if name in HELD_OUT),
    }
    show({"ratios": ratios, "cases": cases}, options.json)


if __name__ == "__main__":
    main()
