"""The endpoint on the League model: requests per second beside shap behind the same deployment, then overload.

Each request has one row. The client shares the machine with the server. shap is `shap.Explainer(predict, background)`.
"""

import asyncio
import os
import socket
import sys
import tempfile
import time
import warnings
from collections import Counter
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import aiohttp
import numpy as np
import orjson
import psutil
from measuring import DATA, note, parser, show, summary

from hardmode.explain import Explainer, fit_table, load_model
from hardmode.explain.models.model import Model
from hardmode.explain.serving.server import Listener, serving
from hardmode.runtime.tables import read_table

ROWS, CLIENTS, SECONDS, ROUNDS = 100, 16, 8, 3
OVERLOAD, OVERLOAD_SECONDS = 10, 60


class ShapExplainer(Explainer):
    """Answers with shap's values in hardmode's reply. Only the estimate differs."""

    peer = None

    def _solve(self, rows, effort):
        import shap

        from hardmode.explain.estimation import Solved

        self.peer = self.peer or shap.Explainer(self._predict._predict, self.features.background)
        found = self.peer(rows, silent=True)
        solved = Solved(found.values, np.zeros_like(found.values), np.zeros(len(rows), int), False)
        return solved, self.base_value, found.base_values + found.values.sum(axis=1)


@dataclass(frozen=True)
class ShapModel(Model):
    def explainer(self, output=None, groups=None, **options):
        return ShapExplainer(
            self.predictor, self.background, feature_names=self.schema.names, trees=self.predictor.trees
        )


class Load:
    def __init__(self, session, url, records):
        self.session, self.url, self.records = session, url, records

    def bodies(self, **options):
        return [orjson.dumps({"rows": [record], **options}) for record in self.records]

    async def post(self, model, body):
        """Return the outcome, the seconds taken and the reply."""
        started = time.perf_counter()
        try:
            async with self.session.post(f"{self.url}/models/{model}/explain", data=body) as reply:
                content, outcome = await reply.read(), str(reply.status)
                if reply.status == 503 and "Retry-After" not in reply.headers:
                    outcome = "503 without Retry-After"
        except (aiohttp.ClientError, TimeoutError) as error:
            content, outcome = b"", type(error).__name__
        return outcome, time.perf_counter() - started, content

    async def error(self, model, truth, **options):
        """The mean over seeds."""
        bodies = [body for seed in range(ROUNDS) for body in self.bodies(seed=seed, **options)]
        values = [orjson.loads((await self.post(model, body))[2])["values"][0] for body in bodies]
        return float(((np.reshape(values, (ROUNDS, *truth.shape)) - truth) ** 2).sum() / (truth**2).sum() / ROUNDS)

    async def closed_loop(self, model, clients, seconds, **options):
        bodies, latencies, started = cycle(self.bodies(**options)), [], time.perf_counter()

        async def client():
            while time.perf_counter() - started < seconds:
                outcome, latency, _ = await self.post(model, next(bodies))
                assert outcome == "200", outcome
                latencies.append(1000 * latency)

        await asyncio.gather(*(client() for _ in range(clients)))
        rate = len(latencies) / (time.perf_counter() - started)
        return {"rate": rate, "median_ms": np.median(latencies), "p99_ms": np.percentile(latencies, 99)}

    async def overload(self, rate, **options):
        """Send at a fixed rate whatever the replies, and kill a replica half way."""
        bodies, sent, started, killed = cycle(self.bodies(**options)), [], time.perf_counter(), False
        while (elapsed := time.perf_counter() - started) < OVERLOAD_SECONDS:
            due = min(int(elapsed * rate) - len(sent), 100)
            sent += [asyncio.create_task(self.post("league", next(bodies))) for _ in range(due)]
            if elapsed > OVERLOAD_SECONDS / 2 and not killed:
                killed = not replicas()[0].kill()
            await asyncio.sleep(0.005)
        outcomes = [outcome for outcome, _, _ in await asyncio.gather(*sent)]
        return {"sent_per_second": round(len(sent) / OVERLOAD_SECONDS), "outcomes": dict(Counter(outcomes))}


def replicas():
    return [one for one in psutil.Process().children(recursive=True) if "ServeReplica" in "".join(one.cmdline())]


def summarised(rounds):
    return {name: summary([one[name] for one in rounds]) for name in rounds[0]}


async def measure(url, records, truth, least_budget):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=500)) as session:
        load = Load(session, url, records)
        errors = {"shap": await load.error("shap", truth), "default": await load.error("league", truth)}
        budget = least_budget
        while (error := await load.error("league", truth, budget=budget)) > errors["shap"]:
            budget = round(1.1 * budget)
        errors["equal_error"] = error
        contenders = {"shap": ("shap", {}), "default": ("league", {}), "equal_error": ("league", {"budget": budget})}
        rounds = {name: [] for name in contenders}
        for _ in range(ROUNDS):
            for name, (model, options) in contenders.items():
                rounds[name].append(await load.closed_loop(model, CLIENTS, SECONDS, **options))
        figures = {
            name: summarised(rounds[name])
            | {
                "error": errors[name],
                "one_client": await load.closed_loop(model, 1, 3, **options),
            }
            | options
            for name, (model, options) in contenders.items()
        }
        note(figures)
        figures["replica_megabytes"] = [replica.memory_info().rss >> 20 for replica in replicas()]
        figures["overload"] = await load.overload(OVERLOAD * figures["default"]["rate"]["median"])
        await asyncio.sleep(10)
        figures["afterwards"] = await load.closed_loop("league", CLIENTS, SECONDS) | {"replicas": len(replicas())}
    return figures


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--replicas", type=int, default=2)
    options = arguments.parse_args()
    warnings.simplefilter("ignore")
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parent)  # replicas unpickle the peer
    with tempfile.TemporaryDirectory() as folder, chdir(folder), redirect_stdout(sys.stderr):
        table = read_table(DATA / "lol/high_diamond_ranked_10min.csv.gz")
        fit_table(table, "blueWins", "league")
        model = load_model("league")
        rows = table[model.schema.names][:ROWS]
        truth = model.explain(rows, method="tree").values
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        listener, models = Listener(port=port), {"league": model, "shap": ShapModel(**vars(model))}
        with serving(models, listener, options.replicas):
            least = model.explainer().default_budget // 3
            figures = asyncio.run(measure(listener.url, rows.to_dict("records"), truth, least))
    rates = {name: figures[name]["rate"]["median"] for name in ("shap", "default", "equal_error")}
    ratios = {
        "endpoint": round(rates["equal_error"] / rates["shap"], 2),
        "endpoint_default_budget": round(rates["default"] / rates["shap"], 2),
    }
    show({"ratios": ratios, "endpoint": figures}, options.json)


if __name__ == "__main__":
    main()
