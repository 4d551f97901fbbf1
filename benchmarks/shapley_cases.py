"""The models that explanations are measured on, and their true Shapley values."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shap
import xgboost
from measuring import DATA
from sklearn.neural_network import MLPClassifier, MLPRegressor

TUNED_ON = ["adult-trees", "adult-network", "league-trees", "league-network", "crime-trees", "crime-network"]
HELD_OUT = [
    f"{table}-{kind}"
    for table in ("housing", "instagram", "players", "news", "dota", "synthetic200", "synthetic500")
    for kind in ("trees", "network")
]
_TABLES: dict[str, tuple[str, str, list[str] | slice]] = {  # file, target, columns that are not features
    "adult": ("tables/adult_census", "class", []),
    "league": ("lol/high_diamond_ranked_10min", "blueWins", ["gameId"]),
    "crime": ("tables/communities_crime", "ViolentCrimesPerPop", slice(5)),
    "housing": ("tables/california_housing", "MedHouseVal", []),
    "instagram": ("social/instagram_posts", "likes", ["account"]),
    "players": ("lol/player_stats_challenger", "win", []),
    "news": ("social/online_news_popularity_part", "shares", slice(2)),
}
_REFERENCE_PERMUTATIONS = 400  # each also in reverse, afresh for each background row


def load_table(name):
    """Return standardised features, the target, and whether it is binary."""
    if name.startswith("synthetic"):
        return _synthetic(int(name.removeprefix("synthetic")))
    if name == "dota":
        frame = pd.read_csv(DATA / "dota2/dota2Train.csv.gz", header=None, nrows=30_000)
        features, target = frame.iloc[:, 4:], frame[0]
    else:
        file, target_name, others = _TABLES[name]
        frame = pd.read_csv(DATA / f"{file}.csv.gz", na_values="?", skipinitialspace=True).drop_duplicates()
        others = list(frame.columns[others]) if isinstance(others, slice) else others
        features, target = frame.drop(columns=[target_name, *others]), frame[target_name]
    features = features.apply(lambda column: column if column.dtype.kind in "biuf" else pd.factorize(column)[0])
    features = features.astype(float)
    features = ((features - features.mean()) / (features.std() + 1e-9)).fillna(0).to_numpy(np.float32)
    is_binary = target.nunique() == 2
    target = pd.factorize(target, sort=True)[0] if is_binary else np.log1p(target.to_numpy(float))
    return features, target, is_binary


def _synthetic(width):
    """Correlated features whose importance decays, with interactions of two and three."""
    rng = np.random.default_rng(width)
    features = rng.normal(size=(8000, width)) + 0.3 * rng.normal(size=(8000, 10)) @ rng.normal(size=(10, width))
    target = np.tanh(features) @ (rng.normal(size=width) / np.sqrt(1 + np.arange(width)))
    for order in [2, 3] * 10:
        target += 0.5 * np.tanh(features[:, rng.choice(width // 5, order, replace=False)]).prod(axis=1)
    return features.astype(np.float32), target, False


class Trees:
    def __init__(self, booster):
        self.booster = booster
        booster.set_param("nthread", 1)

    @classmethod
    def fit(cls, features, target, is_binary):
        settings = {"objective": "binary:logistic" if is_binary else "reg:squarederror", "max_depth": 6, "eta": 0.05}
        return cls(xgboost.train(settings, xgboost.DMatrix(features, target), 200))

    def __call__(self, rows):
        return self.booster.inplace_predict(rows, predict_type="margin")

    def truth(self, rows, background):
        return shap.TreeExplainer(self.booster, background, feature_perturbation="interventional").shap_values(rows)


class Network:
    """Two hidden layers of ReLUs, 64 and 32 wide."""

    def __init__(self, layers):
        self.layers = layers

    @classmethod
    def fit(cls, features, target, is_binary):
        fitted = (MLPClassifier if is_binary else MLPRegressor)(
            hidden_layer_sizes=(64, 32), max_iter=30, random_state=0
        )
        fitted.fit(features, target)
        return cls([array for layer in zip(fitted.coefs_, fitted.intercepts_, strict=True) for array in layer])

    def __call__(self, rows):
        return self._rest(np.asarray(rows, np.float32) @ self.layers[0] + self.layers[1])

    def _rest(self, first):
        _, _, weights, bias, last_weights, last_bias = self.layers
        return (np.maximum(np.maximum(first, 0) @ weights + bias, 0) @ last_weights + last_bias)[..., 0]

    def truth(self, rows, background):
        """By enumeration up to 17 features. Beyond, by permutations at 50 times the budget of any method."""
        if rows.shape[1] <= 17:
            return shap.ExactExplainer(self, background)(rows, max_evals=1 << 17, batch_size=2048, silent=True).values
        rng = np.random.default_rng(0)
        return np.array([np.mean([self._permuted(row, other, rng) for other in background], axis=0) for row in rows])

    def _permuted(self, row, other, rng):
        orders = rng.permuted(np.tile(np.arange(len(row)), (_REFERENCE_PERMUTATIONS, 1)), axis=1)
        orders = np.concatenate([orders, orders[:, ::-1]]).T
        changes = (row - other)[:, None] * self.layers[0]
        first = np.tile(other @ self.layers[0] + self.layers[1], (orders.shape[1], 1))
        totals, before = np.zeros(len(row)), self._rest(first)
        for joining in orders:
            first += changes[joining]
            after = self._rest(first)
            totals += np.bincount(joining, after - before, len(row))
            before = after
        return totals / orders.shape[1]


@dataclass
class Case:
    name: str
    model: Trees | Network
    rows: np.ndarray
    background: np.ndarray
    truths: dict  # by the number of background rows

    @classmethod
    def build(cls, name, row_count, background_sizes):
        table, kind = name.split("-")
        features, target, is_binary = load_table(table)
        order = np.random.default_rng(0).permutation(len(features))[:20_000]
        rows, training = features[order[:row_count]], order[100:]
        model = (Trees if kind == "trees" else Network).fit(features[training], target[training], is_binary)
        background = features[training[: max(background_sizes)]]
        truths = {size: model.truth(rows, background[:size]) for size in background_sizes}
        return cls(name, model, rows, background, truths)

    def error(self, values, background_size):
        """‖estimate − truth‖² / ‖truth‖², over the rows estimated."""
        truth = self.truths[background_size][: len(values)]
        return float(((values - truth) ** 2).sum() / (truth**2).sum())
