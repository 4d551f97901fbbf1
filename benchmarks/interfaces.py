"""Seconds and peak memory of every command, its Python call and every route, on a small input and a large one.

A cold command has no compiled kernels and no MLflow store. A call is timed first with its imports, then again.
"""

import json
import os
import secrets
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from interface_jobs import JOBS, POLICY
from measuring import last_json_line, note, parser, show, tree_memory

COMMAND = str(Path(sys.executable).with_name("hardmode"))
PARTS = ("commands", "calls", "servers")


@contextmanager
def started(arguments, variables=None):
    """Yield the process and its figures. Memory is the most that its tree held (PSS), or its own peak if larger."""
    figures, began = {"megabytes": 0}, time.perf_counter()
    command, environment = [COMMAND, *shlex.split(arguments)], os.environ | (variables or {})
    process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    ended = threading.Event()

    def watch():
        while not ended.wait(1):
            with suppress(psutil.Error, TypeError):
                figures["megabytes"] = max(figures["megabytes"], int(tree_memory(process.pid)[1] >> 20))

    threading.Thread(target=watch).start()
    try:
        yield process, figures, lambda: round(time.perf_counter() - began, 2)
    finally:
        ended.set()
        figures["megabytes"] = max(figures["megabytes"], os.wait4(process.pid, 0)[2].ru_maxrss >> 10)


def timed(arguments, variables=None):
    with started(arguments, variables) as (process, figures, seconds):
        lines = list(process.stdout)
        figures["seconds"] = seconds()
    if failures := [line for line in lines if line.startswith(("Error", "Traceback"))]:
        sys.exit(f"hardmode {arguments}: {failures}")
    return figures


def time_command(job):
    def run(size, variables=None):
        return timed(job.command.format(n=size, new=secrets.token_hex(4)), variables)

    small, large = job.sizes or (0, 0)
    with tempfile.TemporaryDirectory() as empty:
        new_store = {} if POLICY in job.command else {"MLFLOW_TRACKING_URI": f"sqlite:///{empty}/mlflow.db"}
        figures = {"cold": run(small, {"NUMBA_CACHE_DIR": empty} | new_store)}
    run(small)
    return figures | {"warm": run(small)} | ({"large": run(large)} if large else {})


def time_call(job):
    small, large = job.sizes or (0, 0)
    seconds = {}
    for name, size in {"first": small, "again": small, **({"large": large} if large else {})}.items():
        began = time.perf_counter()
        job.call(size)
        seconds[name] = round(time.perf_counter() - began, 3)
    return seconds


def first_step(game):
    """From the command to the end of the first update, which is when the first score's line is printed."""
    with started(f"train {game} steps=500000 evaluation.points=1000") as (process, _, seconds):
        found = next(seconds() for line in process.stdout if " steps " in line)
        process.terminate()
        process.stdout.read()
    return found


def time_routes(url):
    import requests

    session = requests.Session()
    (row,) = session.get(f"{url}/models").json()["models"][0]["example"]["rows"]
    bodies = dict.fromkeys(["health", "models", "openapi.json"])
    bodies |= {f"explain, {count} rows": {"rows": [row] * count} for count in (1, 1000)}
    figures = {}
    for name, body in bodies.items():
        milliseconds = []
        for _ in range(2 if "1000" in name else 21):
            began = time.perf_counter()
            path = "models/games2000/explain" if body else name
            session.request("POST" if body else "GET", f"{url}/{path}", json=body).raise_for_status()
            milliseconds.append(round(1000 * (time.perf_counter() - began), 1))
        figures[name] = {"first_ms": milliseconds[0], "later_ms": sorted(milliseconds[1:])[len(milliseconds) // 2 - 1]}
    return figures


def time_servers():
    results = {}
    for name in ("serve games2000 --port 8391", "ui --port 8392"):
        with started(f"{name} --json") as (process, figures, seconds):
            url = next(json.loads(line)["url"] for line in process.stdout if line.startswith("{"))
            figures["seconds"] = seconds()
            results |= {name.split()[0]: figures} | (time_routes(url) if "serve" in name else {})
            process.terminate()
            process.stdout.read()
    home = {"HARDMODE_HOME": str(Path("cluster").resolve())}
    try:
        results["cluster up"] = timed("cluster up --port 8393 --dashboard-port 8394 --mlflow-port 8395", home)
        for name in ("cluster status", "submit CartPole-v1 steps=4096", "jobs list"):
            results[name] = timed(name, home)
        listed = subprocess.check_output([COMMAND, "jobs", "list"], env=os.environ | home, text=True)
        results |= {name: timed(f"{name} {listed.split()[0]}", home) for name in ("jobs logs", "jobs stop")}
    finally:
        results["cluster down"] = timed("cluster down", home)
    return results


def measure(parts, names):
    results = {part: {} for part in parts}
    if "commands" in parts:
        results["commands"]["--help"] = min((timed("--help") for _ in range(3)), key=lambda one: one["seconds"])
        for name in names:
            results["commands"][name] = time_command(JOBS[name])
            note(name, results["commands"][name])
        results["first_step"] = {game: first_step(game) for game in ("CartPole-v1", "dungeon")}
    for name in names if "calls" in parts else ():
        if JOBS[name].call:
            results["calls"][name] = last_json_line(Path(__file__).resolve(), "--call", name)
            note(name, results["calls"][name])
    return results | ({"servers": time_servers()} if "servers" in parts else {})


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="the others need `commands`")
    arguments.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS), metavar="JOB")
    arguments.add_argument("--folder", type=Path, help="keep the inputs and outputs here")
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument("--call", choices=JOBS, metavar="JOB", help="time one call, in the current folder")
    options = arguments.parse_args()
    if options.call:
        print(json.dumps(time_call(JOBS[options.call])))
        return
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(options.folder or scratch)
        if not Path("readings2000.csv").exists():
            # In a process of its own: a child's peak memory starts at its parent's.
            subprocess.run([sys.executable, Path(__file__).with_name("made_up.py"), str(options.seed)], check=True)
        show(measure(options.parts, options.jobs), options.json)


if __name__ == "__main__":
    main()
