import numpy as np
import pytest
from scipy.signal import lfilter

from hardmode.samplers.diagnostics import effective_sample_size, lag_one_correlation, r_hat


@pytest.mark.parametrize("correlation", [0, 0.5, 0.9])
def test_an_autoregressive_chain_has_its_known_figures(correlation):
    trace = lfilter([1], [1, -correlation], np.random.default_rng(0).standard_normal((4, 50_000)))
    assert effective_sample_size(trace) == pytest.approx(trace.size * (1 - correlation) / (1 + correlation), rel=0.1)
    assert lag_one_correlation(trace) == pytest.approx(correlation, abs=0.01)
    assert r_hat(trace) == pytest.approx(1, abs=0.01)


def test_chains_that_disagree_or_drift_are_exposed():
    noise = np.random.default_rng(0).standard_normal((4, 1000))
    for trace in (noise + np.arange(4)[:, None], noise + np.linspace(0, 4, 1000)):
        assert r_hat(trace) > 1.2
        assert effective_sample_size(trace) < 30


def test_short_or_constant_traces_say_nothing():
    for trace in (np.ones((4, 100)), np.arange(8.0).reshape(4, 2)):
        assert np.isnan([r_hat(trace), effective_sample_size(trace), lag_one_correlation(trace)]).all()
