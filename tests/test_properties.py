"""What must hold for any input. Hypothesis draws the same examples in every run."""

from itertools import permutations

import numpy as np
import pandas as pd
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.sparse import csgraph

from hardmode.city import krige
from hardmode.explain import Explainer
from hardmode.runtime.tables import read_table, write_table
from hardmode.samplers import LEnsemble, sample_matchups, sample_polyominoes, sample_regions

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)
seeds = st.integers(0, 2**32 - 1)


def random_graph(nodes, rng):
    upper = np.triu(rng.random((nodes, nodes)) * (rng.random((nodes, nodes)) < 2.5 / nodes), 1)
    return upper + upper.T


def random_model(features, rng):
    """It ignores the last feature."""
    first, second = rng.normal(size=(features - 1, 6)), rng.normal(size=6)
    return lambda rows: np.tanh(rows[:, :-1] @ first / np.sqrt(features)) @ second


@seeded
@given(st.integers(1, 200), st.integers(1, 9), seeds)
def test_polyominoes_are_whole_shifted_and_repeatable(size, count, seed):
    shapes = sample_polyominoes(size, count, seed)
    assert np.array_equal(shapes, sample_polyominoes(size, count, seed))
    assert len(shapes) == count
    assert not shapes.min(axis=1).any()
    for cells in shapes:
        grid = np.zeros(cells.max(axis=0) + 1, bool)
        grid[*cells.T] = True
        assert (grid.sum(), ndimage.label(grid)[1]) == (size, 1)


@seeded
@given(st.integers(1, 25), st.integers(1, 6), seeds)
def test_regions_are_connected_on_any_graph(nodes, size, seed):
    graph = random_graph(nodes, np.random.default_rng(seed))
    assume(np.bincount(csgraph.connected_components(graph)[1]).max() >= size)
    for region in sample_regions(graph, size, 10, seed):
        assert len(set(region)) == size
        assert csgraph.connected_components(graph[np.ix_(region, region)])[0] == 1


@seeded
@given(st.integers(1, 5), st.integers(0, 30), st.integers(0, 3), st.floats(-20, 20), seeds, st.data())
def test_matchups_keep_their_locks_and_bans(size, spare, banned, beta, seed, data):
    heroes = 2 * size + spare + banned
    order, strengths = data.draw(st.permutations(range(heroes))), np.random.default_rng(seed).random(heroes)
    locks, bans = order[: data.draw(st.integers(0, size))], order[heroes - banned :]

    def score(ours, theirs):
        return np.exp(strengths[ours].mean(axis=1) - strengths[theirs].mean(axis=1))

    for ours, theirs in sample_matchups(score, heroes, size, 20, beta, seed, locks_a=locks, bans=bans).tolist():
        assert len(set(ours + theirs) - set(bans)) == 2 * size
        assert set(locks) <= set(ours) <= set(range(heroes))


@seeded
@given(st.integers(1, 7), st.integers(1, 7), seeds)
def test_an_ensembles_chances_are_its_determinants(items, rank, seed):
    factor = np.random.default_rng(seed).normal(size=(items, rank))
    matrix, subsets = factor @ factor.T, np.arange(2**items)[:, None] >> np.arange(items) & 1 == 1
    expected = [np.linalg.det(matrix[np.ix_(one, one)]) / np.linalg.det(matrix + np.eye(items)) for one in subsets]
    np.testing.assert_allclose(np.exp(LEnsemble(matrix).log_probability(subsets)), expected, atol=1e-9)


@seeded
@given(st.integers(2, 5), st.integers(1, 4), seeds)
def test_enumeration_is_the_mean_over_all_orders(features, references, seed):
    rng = np.random.default_rng(seed)
    model, (row, *background) = random_model(features, rng), rng.integers(3, size=(1 + references, features)) * 1.0
    gains = []
    for order in permutations(range(features)):
        places = np.argsort(order)
        worth = [model(np.where(places < count, row, background)).mean() for count in range(features + 1)]
        gains.append(np.diff(worth)[places])
    found = Explainer(model, background, method="exact").explain(row)
    np.testing.assert_allclose(found.values[0], np.mean(gains, axis=0), atol=1e-9)


@settings(seeded, max_examples=20)
@given(st.integers(13, 24), st.integers(1, 8), st.sampled_from(["dpp", "l-ensemble"]), st.integers(-6, 6), seeds)
def test_estimates_add_up_within_budget_whatever_rows_come_along(features, references, method, exponent, seed):
    rng = np.random.default_rng(seed)
    model, rows, unit = random_model(features, rng), rng.normal(size=(2, features)), 10.0**exponent
    explainer = Explainer(lambda x: unit * model(x), rng.normal(size=(references, features)), 4000, seed, method=method)
    found = explainer.explain(rows)
    np.testing.assert_allclose((found.base_value + found.values.sum(axis=1)) / unit, model(rows), atol=1e-9)
    np.testing.assert_allclose(explainer.explain(rows[1]).values[0] / unit, found.values[1] / unit, atol=1e-6)
    assert found.evaluations.max() <= 4000
    assert (abs(found.values[:, -1]) <= 4 * found.stderr[:, -1] + 1e-9 * unit).all()


@settings(seeded, max_examples=20)
@given(st.integers(2, 15), st.integers(2, 30), st.sampled_from([1e-4, 1, 1e6]), seeds)
def test_kriging_keeps_readings_and_ignores_their_unit(nodes, times, unit, seed):
    rng = np.random.default_rng(seed)
    graph, readings = random_graph(nodes, rng), rng.normal(size=(times, nodes)) + rng.normal(size=(times, 1))
    readings[1:][rng.random((times - 1, nodes)) < 0.3] = np.nan
    field, scaled, seen = krige(graph, readings), krige(graph, unit * (readings + 3)), ~np.isnan(readings)
    assert np.array_equal(field.mean[seen], readings[seen])
    assert (field.std > 0).all()
    np.testing.assert_allclose(scaled.mean / unit - 3, field.mean, atol=0.01)


names = st.from_regex(r"[=+@-]?[a-zé]{2}[ ,;\t\"|$]?[xyz]{2}", fullmatch=True)


@seeded
@given(st.lists(names, min_size=1, max_size=5, unique=True), st.integers(1, 30), seeds)
def test_a_written_table_has_no_formula_and_reads_back(tmp_path_factory, columns, rows, seed):
    file = tmp_path_factory.mktemp("written") / "table.csv"
    write_table(
        table := pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, len(columns))), None, columns), file
    )
    assert not any(name.startswith(tuple("=+@-")) for name in pd.read_csv(file).columns)
    pd.testing.assert_frame_equal(read_table(file), table)
