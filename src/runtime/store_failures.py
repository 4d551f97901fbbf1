"""Which failures of the tracking store pass by themselves, and how to word them."""

import errno
import re
import time
from collections.abc import Callable
from functools import partial
from typing import Any

_FULL_DISK_WORDS = ("No space left", "Disk quota", "File too large", "disk is full")  # of the system, and of SQLite
_PASSING_STATUSES = (408, 425, 429, 499)  # besides the server's own failures, from 500 on
_PASSING_CODES = ("ABORTED", "ENDPOINT_NOT_FOUND")  # a clash of two transactions; a proxy whose server is restarting
_PASSING_ERRNOS = (errno.EAGAIN, errno.EBUSY, errno.EIO, errno.EMFILE, errno.ENFILE, errno.ESTALE, errno.ETIMEDOUT)
# MLflow calls every status that it has no name for a 500, and keeps the true one only in its message.
_STATUS_IN_MESSAGE = re.compile(r"(?:error code|too many) (\d{3}) |(\d{3}) Client Error")
_TOO_MANY_REQUESTS = 429
_BUSY_PAUSES = (1, 2, 4, 8, 15)

FULL_DISK = "The disk is full. Free some space."


def _underlying(error: BaseException) -> BaseException:
    """MLflow calls every failed download a missing file."""
    is_masked = getattr(error, "error_code", None) == "RESOURCE_DOES_NOT_EXIST"
    return error.__cause__ if is_masked and error.__cause__ else error


def is_full_disk(error: BaseException) -> bool:
    """It goes by the words, because shutil and MLflow pass errors on as text."""
    return any(word in str(_underlying(error)) for word in _FULL_DISK_WORDS)


def _http_status(error: BaseException) -> int | None:
    from mlflow import MlflowException

    error = _underlying(error)
    if (response := getattr(error, "response", None)) is not None and hasattr(response, "status_code"):
        return int(response.status_code)
    if not isinstance(error, MlflowException):
        return None
    status = int(error.get_http_status_code())
    found = _STATUS_IN_MESSAGE.search(error.message) if status == 500 else None
    return int(found[1] or found[2]) if found else status


def is_passing(error: Exception) -> bool:
    """Whether a later try may succeed: the server is down, failing or busy, or the disk is full or away."""
    import requests

    if is_full_disk(error) or getattr(error, "error_code", None) in _PASSING_CODES:
        return True
    if (status := _http_status(error)) is not None:
        return status >= 500 or status in _PASSING_STATUSES
    is_cut_off = isinstance(error, requests.RequestException | ConnectionError | TimeoutError)
    return is_cut_off or (isinstance(error, OSError) and error.errno in _PASSING_ERRNOS)


def cause_of(error: BaseException) -> str:
    return FULL_DISK if is_full_disk(error) else str(error).partition("\n[SQL")[0]


def when_not_busy[Result](call: Callable[..., Result], /, *arguments: Any, **options: Any) -> Result:
    """Repeat a call for half a minute while the server limits the rate. It has not acted on such a request."""
    for pause in _BUSY_PAUSES:
        try:
            return call(*arguments, **options)
        except Exception as error:
            if _http_status(error) != _TOO_MANY_REQUESTS:
                raise
        time.sleep(pause)
    return call(*arguments, **options)


class PatientClient:
    """An MLflow client whose calls wait out a rate limit. MLflow's own retries would wait for a dead server too."""

    def __init__(self, client: object) -> None:
        self._client = client

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._client, name)
        return partial(when_not_busy, found) if callable(found) else found
