"""MLflow's server without its assistant, which runs shell commands for any caller that looks local.

`mlflow server --app-name hardmode` also asks for MLFLOW_TRACKING_TOKEN; `hardmode-local`, for loopback, does not.
"""

import os

import flask
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from .access import TRACKING_TOKEN, digest, require_token, shows_token

# The UI keeps these in the browser. Without them it opens each experiment on LLM traces, beside the assistant's panel.
_FIRST_VISIT = b"""<script>
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] ??= "true";
</script>"""


def _open_on_runs(response: flask.Response) -> flask.Response:
    if flask.request.path == "/" and response.status_code == 200:
        response.direct_passthrough = False
        response.set_data(response.get_data().replace(b"</head>", _FIRST_VISIT + b"</head>"))
    return response


def create_local_app() -> ASGIApp:
    from mlflow.server import app as pages
    from mlflow.server.fastapi_app import app

    pages.after_request(_open_on_runs)

    async def without_assistant(scope: Scope, receive: Receive, send: Send) -> None:
        is_assistant = "/mlflow/assistant" in scope.get("path", "")
        await (PlainTextResponse("The assistant is off.", 403) if is_assistant else app)(scope, receive, send)

    return without_assistant


def create_app() -> ASGIApp:
    app, token_digest = create_local_app(), digest(require_token(os.environ.get(TRACKING_TOKEN), TRACKING_TOKEN))
    challenge = {"WWW-Authenticate": 'Basic realm="MLflow"'}
    refusal = PlainTextResponse(f"Give {TRACKING_TOKEN} as a bearer token or a password.", 401, challenge)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        is_open = scope["type"] == "lifespan" or scope["path"] == "/health"
        is_let_in = is_open or shows_token(
            Headers(scope=scope).get("authorization", ""), token_digest, or_password=True
        )
        await (app if is_let_in else refusal)(scope, receive, send)

    return guarded
