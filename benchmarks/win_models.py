"""`hardmode fit matches` on the UCI split, and on three million matches simulated from the model that gives."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from measuring import DATA, note, parser, show
from pyarrow import csv
from scipy.special import expit

from hardmode.samplers import load_win_model, sample_matchups

SIMULATED = 3_000_000
# A small parent reports the peak, because a child's own figure starts at its parent's.
MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)
"""


def fit(folder, *arguments):
    command = [sys.executable, "-c", MEASURED, sys.executable, "-m", "hardmode", "fit", "matches", *arguments, "--json"]
    started = time.perf_counter()
    summary, peak = subprocess.check_output(command, cwd=folder, text=True).splitlines()
    figures = {key: json.loads(summary)[key] for key in ("matches", "settings", "scores")}
    figures |= {"seconds": round(time.perf_counter() - started, 1), "peak_megabytes": int(peak)}
    note(*arguments, figures)
    return figures


def simulate(model, file):
    """In the UCI layout, which is the largest. Return the log loss of the model that made them."""
    matchups = sample_matchups(model, count=SIMULATED, beta=0)
    log_odds = model.log_odds(matchups.astype(np.int16)) + model.side
    signs = np.zeros((SIMULATED, 1 + len(model.roster)), np.int8)
    signs[np.arange(SIMULATED)[:, None, None], 1 + matchups] = [[1], [-1]]
    signs[:, 0] = np.where(np.random.default_rng(0).random(SIMULATED) < expit(log_odds), 1, -1)
    csv.write_csv(pa.table(pd.DataFrame(signs)), file, csv.WriteOptions(include_header=False))
    return float(np.logaddexp(0, -signs[:, 0] * log_odds).mean())


def main():
    options = parser(__doc__).parse_args()
    uci = [DATA / "dota2/dota2Train.csv.gz", "--test", DATA / "dota2/dota2Test.csv.gz"]
    with tempfile.TemporaryDirectory() as folder:
        figures = {kind: fit(folder, *uci, "--model", kind, "--out", kind) for kind in ("pairs", "network")}
        true_loss = simulate(load_win_model(Path(folder, "pairs")), Path(folder, "large.csv"))
        figures["simulated"] = fit(folder, "large.csv", "--out", "large") | {"true_log_loss": true_loss}
    show({"fits": figures}, options.json)


if __name__ == "__main__":
    main()
