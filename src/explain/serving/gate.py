"""What every request passes first: the token, the size of the body and the bound on the queue.

The gate runs in Serve's proxy, where a refusal costs least and a replica's death can be seen. It runs in each replica
too, so that a proxy started without it is still safe.
"""

import json
import os
from dataclasses import asdict, dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...runtime.access import ENDPOINT_TOKEN, PROXY_HOOK, digest, is_loopback, require_token, shows_token

QUEUE_PER_REPLICA = 32
_CLUSTER_QUEUE = 1024  # a proxy that Serve started does not know the replicas, which keep their own bound
MAX_BODY_BYTES = 4 << 20
_RULES_VARIABLE = "HARDMODE_GATE"


@dataclass(frozen=True)
class Rules:
    queue: int  # requests for explanations that may be open at once
    token_digest: str | None = None  # Ray shows settings in its logs, so the token itself is not passed on

    @classmethod
    def from_environment(cls, queue: int) -> Rules:
        """For a cluster's own Serve, which always needs the token."""
        return cls(queue, digest(require_token(os.environ.get(ENDPOINT_TOKEN), ENDPOINT_TOKEN)))

    def proxy_variables(self) -> dict[str, str]:
        return PROXY_HOOK | {_RULES_VARIABLE: json.dumps(asdict(self))}


def proxy_middleware() -> list[Middleware]:
    given = os.environ.get(_RULES_VARIABLE)
    rules = Rules(**json.loads(given)) if given else Rules.from_environment(_CLUSTER_QUEUE)
    return [Middleware(Gate, rules, is_proxy=True)]


def _refusal(status: int, detail: str, challenge: str = "Bearer") -> JSONResponse:
    headers = {401: {"WWW-Authenticate": challenge}, 503: {"Retry-After": "1"}}.get(status)
    return JSONResponse({"detail": detail}, status, headers)


class Gate:
    def __init__(self, app: ASGIApp, rules: Rules, is_proxy: bool = False) -> None:
        self._app, self._rules, self._is_proxy = app, rules, is_proxy
        self._open = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        refusal = self._refuse_caller(scope) or await self._admit(scope, receive, send)
        return await refusal(scope, receive, send) if refusal else None

    def _refuse_caller(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        if self._rules.token_digest is None:
            # A web page can reach loopback under a name of its own, or post to it from afar.
            hosts = [f"//{headers.get('host', 'localhost')}", *headers.getlist("origin")]
            try:
                is_local = all(is_loopback(urlsplit(host).hostname or "") for host in hosts)
            except ValueError:
                is_local = False
            return None if is_local else _refusal(403, "Without a token, the Host and Origin must be loopback.")
        # A browser sends a password unasked, from other sites' pages too, so it opens only what can be read.
        is_read = scope["method"] == "GET"
        is_known = shows_token(headers.get("authorization", ""), self._rules.token_digest, or_password=is_read)
        if is_known or (is_read and scope["path"] in ("/health", "/-/healthz")):
            return None
        challenge = 'Basic realm="hardmode"' if scope["path"] == "/docs" else "Bearer"
        return _refusal(401, "Send the header 'Authorization: Bearer TOKEN'.", challenge)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> JSONResponse | None:
        body, has_more = bytearray(), True
        while has_more:
            if (message := await receive())["type"] == "http.disconnect":
                return None
            body += message.get("body", b"")
            has_more = message.get("more_body", False)
            if len(body) > MAX_BODY_BYTES:
                return _refusal(413, f"The body is over the limit of {MAX_BODY_BYTES:,} bytes. Send fewer rows.")
        counts = scope["method"] == "POST"
        if counts and self._open >= self._rules.queue:
            return _refusal(503, "The queue is full. Try again shortly.")
        self._open += counts
        try:
            return await self._forward(scope, bytes(body), receive, send)
        finally:
            self._open -= counts

    async def _forward(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> JSONResponse | None:
        unread: list[Message] = [{"type": "http.request", "body": body}]
        reply: list[Message] = []

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def keep(message: Message) -> None:
            reply.append(message)

        await self._app(scope, replay, keep if self._is_proxy else send)
        # When a replica dies, Serve's proxy ends the request with no reply, or half of one.
        if self._is_proxy and (len(reply) < 2 or reply[-1].get("more_body")):
            return _refusal(503, "A replica stopped. Try again shortly.")
        for message in reply:
            await send(message)
        return None
