"""Who may call our servers."""

import base64
import hashlib
import hmac
import ipaddress
import re
from contextlib import suppress

from .errors import HardmodeError

ENDPOINT_TOKEN = "HARDMODE_TOKEN"
TRACKING_TOKEN = "MLFLOW_TRACKING_TOKEN"
PROXY_HOOK = {"RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH": "hardmode.explain.serving.gate.proxy_middleware"}
_LEAST_TOKEN_LENGTH = 16


def digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def require_token(token: str | None, variable: str) -> str:
    if not re.fullmatch(f"[!-~]{{{_LEAST_TOKEN_LENGTH},}}", token or ""):
        raise HardmodeError(f"{variable} must be {_LEAST_TOKEN_LENGTH} or more ASCII characters, without spaces.")
    return str(token)


def shows_token(authorization: str, token_digest: str, or_password: bool = False) -> bool:
    """Whether that header has the token as a bearer's or, for browsers, as a password under any name."""
    scheme, _, token = authorization.partition(" ")
    if or_password and scheme.lower() == "basic":
        with suppress(ValueError):
            scheme, token = "bearer", base64.b64decode(token).decode().partition(":")[2]
    return scheme.lower() == "bearer" and hmac.compare_digest(digest(token.strip()), token_digest)
