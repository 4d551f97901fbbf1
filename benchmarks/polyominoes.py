"""Effective samples per CPU second of the polyomino sampler, beside the thesis's chain in plain Python."""

import random
import resource
import sys
import tempfile
import time
from itertools import islice

import numpy as np
from measuring import last_json_line, note, parser, show, summary

from hardmode.samplers import sample_polyominoes, thesis_chain
from hardmode.samplers.board import new_board
from hardmode.samplers.diagnostics import effective_sample_size, lag_one_correlation
from hardmode.samplers.sweeps import advance, measure, start_chains

SEEDS = range(3)


def squared_radius(shapes):
    return np.var(shapes, axis=-2).sum(axis=-1)


def sweep_rates(size, sweeps, seed):
    """Rates for Rg² and for the perimeter, keeping the shape after every sweep."""
    rng, board = np.random.default_rng(seed), new_board(size)
    chain = start_chains(board, np.array([size]), rng)
    started = time.process_time()
    shapes = advance(board, chain, np.zeros(sweeps, np.int64), 1, rng)
    seconds = time.process_time() - started
    return [effective_sample_size(trace[None]) / seconds for trace in measure(board, shapes).T]


def thinned_rate(size, count, seed):
    started = time.process_time()
    shapes = sample_polyominoes(size, count, seed)
    seconds = time.process_time() - started
    trace = squared_radius(shapes)[None]
    return effective_sample_size(trace) / seconds, count / seconds, lag_one_correlation(trace)


def thesis_rate(size, steps):
    """Four chains that start in equilibrium, so burn-in is free. Measuring is not timed."""
    traces, seconds = [], 0
    for seed, cells in enumerate(sample_polyominoes(size, 4, seed=99)):
        chain, trace = thesis_chain.run(thesis_chain.from_cells(cells), random.Random(seed)), []
        for _ in range(steps // 100):
            started = time.process_time()
            shape = next(islice(chain, 99, None))
            seconds += time.process_time() - started
            trace.append(squared_radius(thesis_chain.to_cells(shape)))
        traces.append(trace)
    effective = effective_sample_size(np.array(traces))
    return {
        "per_cpu_second": round(effective / seconds, 2),
        "effective_samples": round(effective),
        "steps": 4 * steps,
    }


def command_line(size, count):
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        options = ["--size", size, "--count", count, "--out", f"{folder}/shapes.jsonl", "--json"]
        last_json_line("-m", "hardmode", "sample", "polyominoes", *options)
        seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"seconds": round(seconds, 2), "largest_peak_so_far_mb": round(peak / 1e6)}


def main():
    arguments = parser(__doc__).parse_args()
    sample_polyominoes(10)  # compile
    commands = {f"{count} of size {size}": command_line(size, count) for size, count in [(10_000, 100)]}
    sweeps = {}
    for size, count in [(30, 200_000), (100, 200_000), (1000, 20_000)]:
        radius, perimeter = zip(*(sweep_rates(size, count, seed) for seed in SEEDS), strict=True)
        sweeps[size] = {"squared_radius": summary(radius), "perimeter": summary(perimeter)}
    thinned = zip(*(thinned_rate(100, 50_000, seed) for seed in SEEDS), strict=True)
    note("running the thesis's chain")
    thesis = thesis_rate(100, 400_000)
    results = {
        "ratios": {"thesis_chain": round(sweeps[100]["squared_radius"]["median"] / thesis["per_cpu_second"])},
        "effective_samples_per_cpu_second": sweeps,
        "sample_polyominoes_100": dict(zip(["effective", "draws", "lag_one"], map(summary, thinned), strict=True)),
        "thesis_chain_100": thesis,
        "command_line": commands,
    }
    show(results, arguments.json)


if __name__ == "__main__":
    main()
