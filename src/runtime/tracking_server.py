"""MLflow's server behind one token: `mlflow server --app-name hardmode`, with MLFLOW_TRACKING_TOKEN set."""

import os

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from .access import TRACKING_TOKEN, digest, require_token, shows_token


def create_app() -> ASGIApp:
    from mlflow.server.fastapi_app import create_fastapi_app

    app, token_digest = create_fastapi_app(), digest(require_token(os.environ.get(TRACKING_TOKEN), TRACKING_TOKEN))

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        answer: ASGIApp = app
        if scope["type"] != "lifespan" and scope["path"] != "/health":
            if not shows_token(Headers(scope=scope).get("authorization", ""), token_digest, or_password=True):
                challenge = {"WWW-Authenticate": 'Basic realm="MLflow"'}
                answer = PlainTextResponse(f"Give {TRACKING_TOKEN} as a bearer token or a password.", 401, challenge)
            elif "/mlflow/assistant" in scope["path"]:  # it runs shell commands for any caller that looks local
                answer = PlainTextResponse("The assistant is off.", 403)
        await answer(scope, receive, send)

    return guarded
