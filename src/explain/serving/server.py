"""Starts and stops the endpoint."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ...runtime.access import ENDPOINT_TOKEN, digest, is_loopback, require_token
from ...runtime.errors import HardmodeError
from ...runtime.runs import Run
from ...runtime.session import cluster_address, ray_session, require_capacity, require_free_port
from ..explanation import CHECKED_ROWS, Check
from ..models.model import Model
from .gate import QUEUE_PER_REPLICA, Rules

_APPLICATION = "hardmode"
_SERVE_SETTINGS = {  # the parts of Serve's throughput mode that open no port
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
    "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0",
    "RAY_SERVE_LOG_TO_STDERR": "0",
    "RAY_SERVE_PROXY_USE_GRPC": "1",
    "RAY_SERVE_FREEZE_GC_ON_STARTUP": "1",
    "RAY_SERVE_METRICS_EXPORT_INTERVAL_MS": "2000",
}


@dataclass(frozen=True)
class Listener:
    host: str = "127.0.0.1"
    port: int = 8000
    token: str | None = None

    def __post_init__(self) -> None:
        if self.token is None and not is_loopback(self.host):
            raise HardmodeError(
                f"Listening on {self.host} needs a bearer token. Set {ENDPOINT_TOKEN} to a long secret."
            )
        if self.token is not None:
            require_token(self.token, ENDPOINT_TOKEN)
        require_free_port(self.host, self.port)

    @property
    def url(self) -> str:
        return f"http://[{self.host}]:{self.port}" if ":" in self.host else f"http://{self.host}:{self.port}"


def model_names(sources: Sequence[str]) -> dict[str, str]:
    """Name each source after its folder, file or registered model, unless it is written NAME=SOURCE."""
    named: dict[str, str] = {}
    for source in sources:
        if not Path(source).exists() and (given := re.fullmatch(r"([\w.-]+)=(.+)", source)):
            name, source = given.groups()
        elif uri := re.match(r"(?:runs|models):/+([^/@]+)", source):
            name = uri[1]
        else:
            path = Path(source).absolute()
            name = path.resolve().name if path.name in ("", "..") else path.name if path.is_dir() else path.stem
        if name in named:
            raise HardmodeError(f"Two models are named '{name}'. Write NAME={source} to name one.")
        named[name] = source
    return named


def check_models(models: Mapping[str, Model]) -> dict[str, Check]:
    """Check each model against shap on rows of its background, and log the outcome to MLflow."""
    checks = {}
    for name, model in models.items():
        explainer = model.explainer()
        checks[name] = check = explainer.check(explainer.explain(model.trial_rows(CHECKED_ROWS)))
        settings = {"baseline": check.baseline, "output": explainer.output, "budget": explainer.default_budget}
        with Run.create("serving", name, settings) as run:
            run.log_metrics({"check.relative_error": check.relative_error, "check.agrees": check.agrees}, 0)
    return checks


@contextmanager
def serving(
    models: Mapping[str, Model],
    listener: Listener,
    replicas: int = 1,
    queue: int | None = None,
    address: str | None = None,
) -> Iterator[dict[str, Check]]:
    """Yield the start-up checks once the endpoint answers."""
    import ray

    require_capacity("CPU", replicas, f"--replicas {replicas}", address)
    is_embedded = not ray.is_initialized() and cluster_address(address) is None
    rules = Rules(queue or QUEUE_PER_REPLICA * replicas, listener.token and digest(listener.token))
    with ray_session(address, _SERVE_SETTINGS | rules.proxy_variables()):
        from ray import serve

        from .deployment import application

        require_capacity("CPU", replicas, f"--replicas {replicas}", address)
        logging.getLogger("ray.serve").setLevel(logging.ERROR)
        if serve.status().proxies:
            raise HardmodeError("Serve already runs on this cluster, on a port of its own. Stop it, or use another.")
        quiet = {"log_level": "WARNING", "enable_access_log": False}
        try:
            with ThreadPoolExecutor(1) as background:
                checks = background.submit(check_models, models)
                serve.start("HeadOnly", {"host": listener.host, "port": listener.port}, logging_config=quiet)
                serve.run(application(models, rules, replicas), name=_APPLICATION, logging_config=quiet)
            yield checks.result()
        finally:
            # An embedded Ray is about to end, and shutting Serve down would only add a spurious error message.
            serve.delete(_APPLICATION) if is_embedded else serve.shutdown()
