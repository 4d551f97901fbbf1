"""shapiq's strongest estimators of Shapley values. Runs under Python 3.12, on cases that shapley_accuracy.py saved."""

import json
import sys
import warnings

import numpy as np
from shapiq.approximator import LeverageSHAP, OddSHAP, RegressionMSR
from shapley_cases import Case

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


def main(folder, name, background_size, coalitions):
    case = Case.load(folder, name)
    players, errors = case.rows.shape[1], {}
    for label, estimator in ESTIMATORS.items():
        values = []
        for seed, row in enumerate(case.rows):
            game = masking_game(case.model, row, case.background[:background_size])
            found = estimator(players, seed).approximate(coalitions, game)
            values.append([found[(player,)] for player in range(players)])
        errors[label] = case.error(np.array(values), background_size)
    print(json.dumps(errors))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
