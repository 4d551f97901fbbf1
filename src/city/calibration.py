"""Error bars that are as wide as the errors made on readings that were hidden on purpose."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri
from sklearn.linear_model import GammaRegressor
from sklearn.model_selection import cross_val_predict
from sklearn.utils import gen_batches

from ..runtime.arrays import Array

COVERAGE = 0.95
HALF_WIDTH = float(ndtri((1 + COVERAGE) / 2))  # of an interval, in standard deviations
TRIALS = 30_000
_LEAST_TRIALS = 20  # fewer have no 95th percentile
_FOLDS = 5
_RIDGE = 10  # in sensors, because one sensor's errors are much alike
_LEAST_RATIO = 1e-3
_CELLS_AT_ONCE = 1_000_000


class Guesses(NamedTuple):
    """Predictions of standardised readings."""

    mean: Array
    variance: Array  # by the model
    discord: Array  # the mean square distance of nearby readings from the prediction in space

    def at(self, cells: Array | slice | tuple[Array, Array]) -> Self:
        return type(self)(*(values[cells] for values in self))

    def signs_of_error(self) -> Array:
        roughness = np.log(self.discord + 0.01 * self.variance)
        return np.column_stack([np.log(self.variance), roughness, self.mean, self.mean**2])


def calibrated_variances(wanted: Guesses, trials: Guesses, truth: Array, sensors: Array) -> Array:
    """Variances for `wanted`, from `trials` that were made in the same way, and are sorted by their `sensors`.

    A regression says where the model's bars are too narrow or too wide. A conformal quantile then sets their scale,
    on sensors that the regression did not see.
    """
    if len(truth) < _LEAST_TRIALS or not len(wanted.mean):
        return wanted.variance
    ratios = np.maximum(abs(truth - trials.mean) / np.sqrt(trials.variance), _LEAST_RATIO)
    signs = trials.signs_of_error()
    centre, spread = signs.mean(axis=0), signs.std(axis=0) + 1e-6
    signs = (signs - centre) / spread
    regression = GammaRegressor(alpha=_RIDGE / len(np.unique(sensors)), solver="newton-cholesky")
    surprises = np.sort(ratios / cross_val_predict(regression, signs, ratios, cv=_FOLDS))
    scale = surprises[round(COVERAGE * (len(surprises) + 1)) - 1] / HALF_WIDTH
    regression.fit(signs, ratios)

    def widened(guesses: Guesses) -> Array:
        # Beyond the range of the trials, only the model's own variance goes on growing.
        own = ((guesses.signs_of_error() - centre) / spread).clip(signs.min(axis=0), signs.max(axis=0))
        return np.asarray(guesses.variance * (scale * regression.predict(own)) ** 2)

    return np.concatenate([widened(wanted.at(part)) for part in gen_batches(len(wanted.mean), _CELLS_AT_ONCE)])
