"""The HTTP routes and their OpenAPI page."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

import orjson
from fastapi import Depends, FastAPI, HTTPException, Path, Request, Response
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from ... import __version__
from ...runtime.errors import HardmodeError, suggest
from .gate import MAX_BODY_BYTES, Gate, Rules
from .messages import MAX_WORK, ExplainReply, ExplainRequest, Problem
from .service import Job, Reply, Service

_PROBLEMS = {
    401: "The token is missing or wrong.",
    403: "Without a token, the Host or Origin is not loopback.",
    404: "No such model.",
    413: f"The body is over {MAX_BODY_BYTES:,} bytes.",
    422: f"A field is wrong, rows × budget is over {MAX_WORK:,}, or the model returned NaN.",
    503: "The queue is full, or a replica stopped. See Retry-After.",
}


def build_app(service: Service, rules: Rules, answer: Callable[[Job], Awaitable[Reply]]) -> FastAPI:
    app = FastAPIOffline(
        title="hardmode", summary="Shapley values with error bars", version=__version__, redoc_url=None
    )
    token_field = [Depends(HTTPBearer(auto_error=False))] if rules.token_digest else []  # the gate checks it
    app.add_middleware(Gate, rules)
    described = [service.describe(name) for name in service.models]
    examples = {model["name"]: {"value": model["example"]} for model in described}
    content = {"application/json": {"schema": ExplainRequest.model_json_schema(), "examples": examples}}
    name_schema = Path(json_schema_extra={"enum": list(service.models)}, examples=list(service.models))

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers while explanations run."""
        return {"status": "ok"}

    @app.get("/models", dependencies=token_field)
    async def models() -> dict[str, list[dict[str, Any]]]:
        """The loaded models, with their features, outputs and an example request."""
        return {"models": described}

    @app.post(
        "/models/{name}/explain",
        dependencies=token_field,
        response_model=ExplainReply,
        responses={status: {"model": Problem, "description": text} for status, text in _PROBLEMS.items()},
        openapi_extra={"requestBody": {"required": True, "content": content}},
    )
    async def explain(name: Annotated[str, name_schema], request: Request) -> Response:
        """Shapley values of each row against the model's background."""
        if name not in service.models:
            raise HTTPException(404, f"name: there is no such model.{suggest(name[:100], service.models)} See /models.")
        try:
            reply = await answer(service.prepare(name, await request.body()))
        except HardmodeError as error:
            reply = error
        if isinstance(reply, HardmodeError):
            raise HTTPException(422, str(reply))
        return Response(orjson.dumps(reply), media_type="application/json")

    return app
