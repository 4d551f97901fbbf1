"""shapiq's strongest estimators of Shapley values."""

import numpy as np
from shapiq.approximator import LeverageSHAP, OddSHAP, RegressionMSR

ESTIMATORS = {
    "oddshap": lambda players, seed: OddSHAP(players, random_state=seed),
    "leverage": lambda players, seed: LeverageSHAP(players, random_state=seed),
    "regression_msr": lambda players, seed: RegressionMSR(players, "SV", random_state=seed),
}


def masking_game(model, row, background):
    def worth(coalitions):
        parts = np.array_split(coalitions.astype(bool), 1 + len(coalitions) // 200)
        mixed = (np.where(part[:, None], row, background).reshape(-1, len(row)) for part in parts)
        return np.concatenate([model(rows).reshape(-1, len(background)).mean(axis=1, dtype=float) for rows in mixed])

    return worth


def shapiq_errors(case, background_size, coalitions):
    players, errors = case.rows.shape[1], {}
    for label, estimator in ESTIMATORS.items():
        values = []
        for seed, row in enumerate(case.rows):
            game = masking_game(case.model, row, case.background[:background_size])
            found = estimator(players, seed).approximate(coalitions, game)
            values.append([found[(player,)] for player in range(players)])
        errors[label] = case.error(np.array(values), background_size)
    return errors
