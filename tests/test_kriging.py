"""Kriging, and the spectra that its kernels stand on."""

import runpy
import sys
from math import comb
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from processes import hardmode
from scipy.stats import multivariate_normal

from hardmode.city import krige
from hardmode.city.gaps import Fit
from hardmode.city.kernels import Kernel, Spectrum, laplacian
from hardmode.city.kriging import hidden_scores
from hardmode.city.sensor_files import read_adjacency, read_places, read_readings
from hardmode.runtime.errors import HardmodeError
from hardmode.samplers.adjacency import as_adjacency

GRID = nx.to_numpy_array(nx.grid_2d_graph(8, 8))
TRUE = Kernel("heat", variance=1, common=0.3, nugget=0.1, reach=4)


def field_on(adjacency, times, kernel=TRUE, missing=0.3):
    rng = np.random.default_rng(0)
    root = np.linalg.cholesky(kernel.covariance(Spectrum.of(as_adjacency(adjacency), 1)))
    truth = 5 + rng.standard_normal((times, len(root))) @ root.T
    return truth, np.where(rng.random(truth.shape) < missing, np.nan, truth)


def los_angeles(data):
    adjacency, names = read_adjacency(data / "traffic" / "los_adj.csv")
    return adjacency, read_readings(data / "traffic" / "los_speed.csv.gz", 207, names, None).to_numpy()


def ngsim(data):
    speeds = np.loadtxt(data / "traffic" / "ngsim_speed_field.csv.gz", delimiter=",")
    return nx.to_numpy_array(nx.path_graph(len(speeds))), speeds.T


@pytest.mark.parametrize(
    ("graph", "values"),
    [
        (nx.complete_graph(7), [0] + [7 / 6] * 6),
        (nx.star_graph(6), [0, *[1] * 5, 2]),
        (nx.path_graph(7), 1 - np.cos(np.pi * np.arange(7) / 6)),
        (nx.cycle_graph(7), 1 - np.cos(2 * np.pi * np.arange(7) / 7)),
        (nx.hypercube_graph(4), np.repeat(np.arange(5) / 2, [comb(4, k) for k in range(5)])),
    ],
)
def test_the_spectra_of_classic_graphs(graph, values):
    assert np.linalg.eigvalsh(laplacian(nx.to_numpy_array(graph))) == pytest.approx(np.sort(values), abs=1e-9)


def test_the_likelihood_with_gaps_is_scipys():
    spectrum, (_, readings), fit = Spectrum.of(as_adjacency(GRID), 1), field_on(GRID, 5), Fit(TRUE, 5.0)
    covariance, total = TRUE.covariance(spectrum), 0
    for row, seen in zip(readings, ~np.isnan(readings), strict=True):
        total += multivariate_normal(cov=covariance[np.ix_(seen, seen)]).logpdf(row[seen] - 5)
    fit.improve([(spectrum, readings)], 1)
    assert fit.log_likelihoods[0] == pytest.approx(total / np.isfinite(readings).sum())


@pytest.mark.parametrize("method", ["em", "saem"])
def test_em_recovers_the_kernel_with_three_tenths_missing(method):
    truth, readings = field_on(GRID, 500)
    field = krige(GRID, readings, kernel="heat", method=method)
    found = field.kernel
    assert (found.variance, found.nugget, found.reach, field.level) == pytest.approx((1, 0.1, 4, 5), rel=0.08)
    assert hidden_scores(field, GRID, readings, truth)["coverage"] == pytest.approx(0.95, abs=0.015)
    assert method == "saem" or (len(field.log_likelihoods) > 2 and (np.diff(field.log_likelihoods) >= 0).all())


def test_cross_validation_finds_a_rough_field_to_be_matern():
    rough = Kernel("matern", variance=1, common=0.01, nugget=0.001, reach=30, smoothness=1)
    assert krige(GRID, field_on(GRID, 300, rough, missing=0)[1]).kernel.kind == "matern"


def test_a_large_graph_is_kriged_ball_by_ball_and_a_piece_without_sensors_gets_wide_bars():
    adjacency = nx.to_scipy_sparse_array(nx.disjoint_union(nx.grid_2d_graph(34, 34), nx.path_graph(3)))
    truth, readings = field_on(adjacency, 20, missing=0)
    readings[:, np.random.default_rng(1).random(truth.shape[1]) < 0.6] = readings[:, -3:] = np.nan
    field = krige(adjacency, readings)
    scores = hidden_scores(field, adjacency, readings, truth)
    assert scores["rmse"] < 0.85 * scores["neighbours_rmse"]
    assert scores["coverage"] == pytest.approx(0.95, abs=0.02)
    assert field.std[:, -3:].min() > 1.5 * np.median(field.std)


def test_hidden_sensors_in_los_angeles(data):
    adjacency, truth = los_angeles(data)
    assert truth.shape == (2016, 207)
    readings = truth.copy()
    readings[:, np.random.RandomState(0).choice(207, 50, replace=False)] = np.nan
    scores = hidden_scores(krige(adjacency, readings), adjacency, readings, truth)
    assert scores["rmse"] < 0.95 * scores["neighbours_rmse"]


@pytest.mark.parametrize("hidden", [50, 150])
@pytest.mark.parametrize("name", ["los_angeles", "ngsim"])
def test_intervals_cover_hidden_sensors_in_slow_traffic_too(name, hidden, data):
    """One split's coverage varies by 1 to 2 points with the sensors that it hides, so eight are pooled."""
    adjacency, truth = {"los_angeles": los_angeles, "ngsim": ngsim}[name](data)
    covered, expected = [], []
    for seed in range(8):
        readings = truth.copy()
        readings[:, np.random.default_rng(seed).permutation(truth.shape[1])[:hidden]] = np.nan
        field, tested = krige(adjacency, readings), np.isnan(readings) & ~np.isnan(truth)
        covered += list((abs(field.mean - truth) <= 1.96 * field.std)[tested])
        expected += list(field.mean[tested])
    assert 0.93 <= np.mean(covered) <= 0.97
    assert np.mean(covered, where=expected < np.quantile(expected, 0.2)) > 0.9


@pytest.mark.parametrize("length", [1, 24])
def test_intervals_cover_gaps_and_outages(length, data):
    adjacency, truth = los_angeles(data)
    is_gap = (np.random.default_rng(0).random((480 // length, 207)) < 0.25).repeat(length, axis=0)
    readings = np.where(is_gap, np.nan, truth[:480])
    assert 0.93 <= hidden_scores(krige(adjacency, readings), adjacency, readings, truth[:480])["coverage"] <= 0.97


def test_intervals_hold_where_errors_are_not_gaussian():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(400, 1)) + rng.uniform(-1, 1, (400, 64))  # Gaussian bars would cover all of it
    readings = np.where(np.arange(64) % 4 == 0, np.nan, truth)
    assert hidden_scores(krige(GRID, readings), GRID, readings, truth)["coverage"] == pytest.approx(0.95, abs=0.015)


def test_short_gaps_use_the_sensors_own_record(data):
    adjacency, truth = los_angeles(data)
    readings = np.where(np.random.default_rng(0).random((400, 207)) < 0.3, np.nan, truth[:400])
    scores = hidden_scores(krige(adjacency, readings), adjacency, readings, truth[:400])
    assert scores["rmse"] < 0.5 * scores["neighbours_rmse"]


@pytest.mark.parametrize("readings", [[[3.0, 3, np.nan]], [[1, np.nan, 2], [np.nan] * 3]])
def test_next_to_no_data_still_gives_numbers(readings):
    field = krige(np.ones((3, 3)), readings)
    assert np.isfinite([field.mean, field.std]).all()


@pytest.mark.parametrize(
    ("readings", "message"),
    [
        (np.ones((4, 63)), r"asks for \(times, 64\)"),
        (np.full(64, np.nan), "fewer than two"),
        ([np.inf] * 64, "infinite"),
    ],
)
def test_bad_readings_are_named(readings, message):
    with pytest.raises(HardmodeError, match=message):
        krige(GRID, readings)


def test_sensors_are_matched_by_name_and_numeric_ids_are_not_read_as_speeds(folder):
    (folder / "weights.csv").write_text(",701,702,703\n702,1,0,1\n701,0,1,0\n703,0,1,0\n")
    (folder / "speeds.csv").write_text("703;701\n50,5;\n40;30\n")
    adjacency, names = read_adjacency(folder / "weights.csv")
    assert (adjacency[0].tolist(), names) == ([0, 1, 0], ["701", "702", "703"])
    table = read_readings(folder / "speeds.csv", 3, names, None)
    np.testing.assert_equal(table.to_numpy(), [[np.nan, np.nan, 50.5], [30, np.nan, 40]])
    (folder / "counts.csv").write_text("1,2,3\n4,4,2\n")
    with pytest.raises(HardmodeError, match="--header or --no-header"):
        read_readings(folder / "counts.csv", 3, None, None)


@pytest.mark.parametrize("names", [None, ["a", "b", "c"]])
@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("a,weather,b,c\n1.5,rain,2.5,\n4.5,sun,,6.5\n", ["weather"]),
        ("time,a,b,c,note\n0,1.5,2.5,,lane 2 shut\n5,4.5,,6.5,\n", ["time", "note"]),
        ("note,a,b,c\n,1.5,2.5,\nfog,4.5,,6.5\n", ["note"]),
        ("a,b,c,note\n1.5,2.5,,\n4.5,,6.5,\n", ["note"]),
        (
            "date,hour,a,b,c,holiday\n2024-03-01,08:00,1.5,2.5,,true\n2024-03-01,08:05,4.5,,6.5,false\n",
            ["date", "hour", "holiday"],
        ),
        ("1.5,rain,2.5,\n4.5,rain,,6.5\n", ["label_1"]),
    ],
)
def test_text_columns_label_the_rows(text, labels, names, folder):
    (folder / "speeds.csv").write_text(text)
    table = read_readings(folder / "speeds.csv", 3, names, None)
    np.testing.assert_equal(table.to_numpy(), [[1.5, 2.5, np.nan], [4.5, np.nan, 6.5]])
    assert table.index.names == labels


@pytest.mark.parametrize("names", [None, ["a", "b"]])
def test_a_sensor_with_only_words_is_silent_and_a_word_among_numbers_is_named(names, folder):
    (file := folder / "speeds.csv").write_text("a,b\n1.5,offline\n2.5,offline\n")
    np.testing.assert_equal(read_readings(file, 2, names, None).to_numpy(), [[1.5, np.nan], [2.5, np.nan]])
    file.write_text("a,b\n1.5,3\n2.5,fast\n3.5,4\n")
    with pytest.raises(HardmodeError, match="row 2 has 'fast' in column 'b'"):
        read_readings(file, 2, names, None)


@pytest.mark.parametrize("header", ["a,day,b,c", "time,a,b,day,c"])
def test_text_columns_are_written_beside_the_field(header, folder):
    (folder / "weights.csv").write_text("a,b,c\n0,1,0\n1,0,1\n0,1,0\n")
    given = pd.DataFrame(
        {"time": [0, 5, 10], "day": ["Mon", "Mon", "Tue"], "a": [1.5, 2, 3], "b": None, "c": [2, 3, 5.5]}
    )
    given[header.split(",")].to_csv("speeds.csv", index=False)
    result = hardmode("city", "krige", "weights.csv", "speeds.csv", "--out", "field")
    assert result.returncode == 0, result.stderr
    mean = pd.read_csv("field/mean.csv")
    assert mean[["day", "a", "c"]].equals(given[["day", "a", "c"]])
    assert mean["b"].between(1, 6).all()


@pytest.mark.parametrize(("cells", "nodes"), [(["#DIV/0!", 49.5, 47.5], 3), (["rain", "sun", "fog"], 2)])
def test_a_first_row_with_one_word_is_not_lost_as_names(cells, nodes, folder):
    (file := folder / "speeds.csv").write_text("{},42,60\n{},41,58\n{},40,57\n".format(*cells))
    with pytest.raises(HardmodeError, match=f"'{cells[0]}' among numbers"):
        read_readings(file, nodes, None, None)


def test_numbers_may_name_sensors_beside_text(folder):
    (file := folder / "speeds.csv").write_text("701,702,weather\n61.5,60,rain\n58.5,57,sun\n")
    assert read_readings(file, 2, None, None).to_numpy().tolist() == [[61.5, 60], [58.5, 57]]
    file.write_text("time,288.54,288.84\n08:00,61.5,60\n08:05,58.5,57\n")  # sensors named by their mileposts
    assert read_readings(file, 2, None, None).to_numpy().tolist() == [[61.5, 60], [58.5, 57]]


def test_weights_may_carry_notes(folder):
    (file := folder / "weights.csv").write_text("road,sensor,a,b\nA1,b,2,0\nA25,a,0,2\n")
    assert read_adjacency(file)[0].tolist() == [[0, 2], [2, 0]]


def test_one_misspelt_place_does_not_shuffle_the_others(folder):
    (file := folder / "places.csv").write_text("sensor,x,y\nc,5,6\nbb,3,4\na,1,2\n")
    with pytest.raises(HardmodeError, match="the row for 'b'"):
        read_places(file, ["a", "b", "c"])


def test_a_first_sensor_that_was_offline_is_predicted_and_written(folder):
    (folder / "weights.csv").write_text("a,b,c\n0,1,0\n1,0,1\n0,1,0\n")
    (folder / "speeds.csv").write_text("a,b,c\noffline,1.5,2\noffline,2,3\noffline,3,5.5\n")
    result = hardmode("city", "krige", "weights.csv", "speeds.csv", "--out", "field")
    assert result.returncode == 0, result.stderr
    assert pd.read_csv("field/mean.csv")["a"].between(1, 6).all()


def test_the_congestion_example_runs(data, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["congestion.py", str(data / "cities" / "lille_iris.geojson")])
    scores = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "congestion.py"))["scores"]
    assert scores["rmse"] < scores["neighbours_rmse"]


def test_trailing_separators_and_places_in_another_order(folder):
    (folder / "weights.csv").write_text("0,1.5,\n1.5,0,\n")
    (folder / "speeds.csv").write_text("50.5,,\n51.5,,\n")
    (folder / "places.csv").write_text("sensor,x,y\nb,3,4\na,1,2\n")
    assert read_adjacency(folder / "weights.csv")[0].shape == (2, 2)
    assert read_readings(folder / "speeds.csv", 2, None, None).shape == (2, 2)
    assert read_places(folder / "places.csv", ["A", "B"]).tolist() == [[1, 2], [3, 4]]
