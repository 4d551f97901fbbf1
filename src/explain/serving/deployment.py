"""The Serve deployment. Explanations run in threads, so that a replica still answers and refuses at once."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

import ray
from fastapi import FastAPI
from ray import serve

from ..models.model import Model
from .gate import Rules
from .routes import build_app
from .service import Job, Reply, Service

_BATCH = 8
_SPARE_REQUESTS = 100  # for /health and /models, beyond the queue


class Explanations:
    def __init__(self, models: Mapping[str, Model], rules: Rules) -> None:
        _keep_grpc_on_node_address()
        for model in models.values():
            model.predictor.limit_threads(1)
        self._service, self._rules = Service(models), rules
        self._short_lane, self._long_lane = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    def __serve_build_asgi_app__(self) -> FastAPI:
        return build_app(self._service, self._rules, self._answer)

    async def _answer(self, job: Job) -> Reply:
        if job.is_short:
            reply: Reply = await self._answer_batch(job)
            return reply
        return (await asyncio.wrap_future(self._long_lane.submit(self._service.answer, [job])))[0]

    @serve.batch(max_batch_size=_BATCH, batch_wait_timeout_s=0)
    async def _answer_batch(self, jobs: list[Job]) -> list[Reply]:
        return await asyncio.wrap_future(self._short_lane.submit(self._service.answer, jobs))


def _keep_grpc_on_node_address() -> None:
    """A replica opens its gRPC port on all interfaces, with no setting for it. An embedded node is loopback."""
    replica: Any = import_module("ray.serve._private.replica")
    add_port = replica.add_port_to_grpc_server
    replica.add_port_to_grpc_server = lambda server, _: add_port(server, f"{ray.util.get_node_ip_address()}:0")


def application(models: Mapping[str, Model], rules: Rules, replicas: int) -> Any:
    deployment = serve.deployment(
        num_replicas=replicas,
        max_ongoing_requests=rules.queue + _SPARE_REQUESTS,
        max_queued_requests=rules.queue + _SPARE_REQUESTS,
        backpressure_config={"retry_after_s": 1},
        ray_actor_options={"num_cpus": 1},
        health_check_period_s=1,
        graceful_shutdown_wait_loop_s=0.2,
        graceful_shutdown_timeout_s=5,
    )
    return deployment(serve.ingress()(Explanations)).bind(models, rules)
