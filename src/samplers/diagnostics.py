"""Convergence diagnostics of a statistic traced along chains, as arrays of shape (chains, draws).

Each is NaN when it cannot be told: under `MIN_DRAWS` draws per chain, or a statistic that never varies.
"""

import numpy as np

from ..runtime.arrays import Array

MIN_DRAWS = 8


def _halves(trace: Array) -> Array:
    """Split each chain in two, so that a drift within a chain shows as a gap between chains."""
    half = trace.shape[1] // 2
    return np.concatenate([trace[:, :half], trace[:, half : 2 * half]]).astype(float)


def _is_uninformative(trace: Array) -> bool:
    return trace.shape[1] < MIN_DRAWS or bool(np.allclose(trace, trace.flat[0], rtol=1e-12, atol=0))


def _variances(chains: Array) -> tuple[float, float]:
    """The mean variance within a chain, and the estimate that adds the spread between chains."""
    draws = chains.shape[1]
    within = chains.var(axis=1, ddof=1).mean()
    return within, within * (draws - 1) / draws + chains.mean(axis=1).var(ddof=1)


def r_hat(trace: Array) -> float:
    """Split R-hat, √(pooled variance / variance within a chain). Near 1 when chains agree, ∞ when all are stuck."""
    if _is_uninformative(trace):
        return float("nan")
    within, pooled = _variances(_halves(trace))
    return float(np.sqrt(pooled / within)) if within else float("inf")


def effective_sample_size(trace: Array) -> float:
    """Draws / (1 + 2 Σ autocorrelations), summed over Geyer's initial monotone sequence.

    Disagreement between chains counts as correlation, so stuck chains give about one draw each.
    """
    if _is_uninformative(trace):
        return float("nan")
    correlation = autocorrelations(trace)
    pairs = correlation[: len(correlation) // 2 * 2].reshape(-1, 2).sum(axis=1)
    time = 2 * np.minimum.accumulate(pairs).clip(min=0).sum() - 1
    return float(2 * len(trace) * len(correlation) / max(time, 1))


def autocorrelations(trace: Array) -> Array:
    """At each lag up to half the chains' length."""
    chains = _halves(trace)
    draws = chains.shape[1]
    spectrum = np.fft.rfft(chains - chains.mean(axis=1, keepdims=True), 2 * draws)
    covariance = np.fft.irfft(np.abs(spectrum) ** 2)[:, :draws].mean(axis=0) / draws
    within, pooled = _variances(chains)
    return np.append(1, 1 - (within - covariance[1:]) / pooled)


def lag_one_correlation(trace: Array) -> float:
    """The correlation between successive draws of a chain."""
    if _is_uninformative(trace):
        return float("nan")
    centred = trace - trace.mean()
    return float((centred[:, 1:] * centred[:, :-1]).mean() / centred.var())


def diagnose(statistics: list[Array], names: tuple[str, ...]) -> dict[str, dict[str, float]]:
    """Summarise several chains, each with a column for every name."""
    draws = min(len(chain) for chain in statistics)
    traces = np.stack([chain[:draws] for chain in statistics])
    means = np.concatenate(statistics).mean(axis=0)
    return {
        name: {
            "mean": float(means[column]),
            "ess": effective_sample_size(traces[..., column]),
            "r_hat": r_hat(traces[..., column]),
            "lag_one": lag_one_correlation(traces[..., column]),
        }
        for column, name in enumerate(names)
    }
