"""What the benchmarks share: CPU accounting over a process tree, summaries and output."""

import argparse
import json
import platform
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def parser(description):
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--json", action="store_true", help="print one JSON object")
    return arguments


def _over_tree(pid, reading):
    root, total = psutil.Process(pid), 0
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += reading(process)
    return total


def tree_cpu_seconds():
    """CPU time of this process and its living descendants, Ray's own services included."""
    return _over_tree(None, lambda process: sum(process.cpu_times()[:2]))


def tree_memory(pid):
    """(RSS, PSS) in bytes. RSS counts a shared library once for every process; PSS counts it once."""
    return _over_tree(pid, lambda process: np.array([(memory := process.memory_full_info()).rss, memory.pss]))


def last_json_line(*command, **options):
    """Run a Python command in a fresh process, and return the JSON that it prints last."""
    finished = subprocess.run([sys.executable, *map(str, command)], capture_output=True, text=True, **options)
    if finished.returncode:
        sys.exit(f"{command} failed:\n{finished.stderr}")
    return json.loads(finished.stdout.splitlines()[-1])


def summary(values):
    """Median and range; None stands for a run that never got there, and counts as the largest."""
    numbers = np.array([np.inf if value is None else value for value in values], float)
    figures = {"median": np.median(numbers), "min": numbers.min(), "max": numbers.max()}
    return {name: float(f"{value:.4g}") if np.isfinite(value) else None for name, value in figures.items()}


def geometric_mean(values):
    return float(f"{np.exp(np.log(list(values)).mean()):.3g}")


def note(*words):
    print(*words, file=sys.stderr, flush=True)


def show(results, as_json):
    results = results | {"machine": {"processor": platform.machine(), "cores": psutil.cpu_count()}}
    if as_json:
        print(json.dumps(results))
        return
    for topic, figures in results.items():
        print(topic)
        for name, value in figures.items():
            print(f"  {name}: {value}")
