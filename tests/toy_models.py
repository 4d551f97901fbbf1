"""Models whose Shapley values are known on paper."""

import numpy as np
import pandas as pd


class Products:
    """A sum of products of up to five features. The last feature is unused."""

    def __init__(self, width, seed=0):
        rng = np.random.default_rng(seed)
        orders = [1] * width + [2, 3] * width + [4, 5] * (width // 4)
        self.terms = [(rng.choice(width - 1, order, replace=False), rng.normal() / order) for order in orders]
        self.calls = 0

    def __call__(self, rows):
        rows = np.asarray(rows, float).T.copy()
        self.calls += rows.shape[1]
        return sum(weight * rows[members].prod(axis=0) for members, weight in self.terms)

    def truth(self, rows, background):
        """In a product, φᵢ = (xᵢ − bᵢ) ∫₀¹ ∏_{j≠i} (bⱼ + t(xⱼ − bⱼ)) dt, which three nodes integrate exactly."""
        nodes, node_weights = np.polynomial.legendre.leggauss(3)
        gaps = rows[:, None] - background
        paths = background + (nodes[:, None, None, None] + 1) / 2 * gaps
        values = np.zeros(rows.shape)
        for members, weight in self.terms:
            for member in members:
                others = paths[..., members[members != member]].prod(axis=-1)
                values[:, member] += weight * (gaps[..., member] * np.tensordot(node_weights / 2, others, 1)).mean(1)
        return values


def toy(width, references=20, count=10):
    rows, background = np.split(np.random.default_rng(1).normal(size=(count + references, width)), [count])
    model = Products(width)
    return model, rows, background, model.truth(rows, background)


def squared_error(values, truth):
    return ((values - truth) ** 2).sum() / (truth**2).sum()


def players_table(count=600):
    """A match log with an id, text, gaps and names that a plot could take for a formula."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(count, 9)).round(3), columns=[f"stat {index}" for index in range(9)])
    table.insert(0, "gameId", 1000 + rng.permutation(count))
    table["role"] = rng.choice(["tank", "mage", "$ca\\rry$"], count)
    table["$gold^$"] = np.where(rng.random(count) < 0.2, np.nan, rng.random(count).round(3))
    strength = table["stat 0"] + 3 * (table.role == "tank") + table["stat 1"] * table["stat 2"] - 1
    return table.assign(result=np.where(strength > 0, "won", "lost"))
