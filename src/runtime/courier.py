"""Writes to the tracking store, on a thread of their own, so that a slow or dead store never stops a job."""

import errno
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress

_RETRY_SECONDS = 2

Write = Callable[[], object]


def is_passing(error: Exception) -> bool:
    """Whether a later try may succeed: the server is down or failing, the database is busy, or the disk is full."""
    import requests
    from mlflow import MlflowException

    if isinstance(error, MlflowException):
        return error.get_http_status_code() >= 500 or "disk is full" in error.message
    if isinstance(error, requests.RequestException):
        return error.response is None or error.response.status_code >= 500
    words = ("No space left", "Disk quota")  # shutil gathers its errors as text
    return isinstance(error, OSError) and (
        error.errno in (errno.ENOSPC, errno.EDQUOT) or any(word in str(error) for word in words)
    )


class Courier:
    """Makes writes in order, and repeats one until the store takes it."""

    def __init__(self) -> None:
        self._waiting: dict[object, Write] = {}
        self._changed = threading.Condition()
        self._is_closed = False
        self._refusal: Exception | None = None
        self.trouble: Exception | None = None  # why the first write is still waiting
        self._thread = threading.Thread(target=self._work, name="tracking", daemon=True)
        self._thread.start()

    def send(self, write: Write, name: str | None = None) -> None:
        """A write with a `name` takes the place of a waiting one of that name, at the end of the line."""
        with self._changed:
            self._waiting.pop(name, None)
            self._waiting[name or object()] = write
            self._changed.notify_all()

    def raise_refusal(self) -> None:
        """Raise, once, what the store has refused for good."""
        refusal, self._refusal = self._refusal, None
        if refusal is not None:
            raise refusal

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._is_closed)
                if self._is_closed:
                    return
                name, write = next(iter(self._waiting.items()))
            if not self._attempt(write):
                time.sleep(_RETRY_SECONDS)
                continue
            with self._changed:
                if self._waiting.get(name) is write:
                    del self._waiting[name]
                self._changed.notify_all()

    def _attempt(self, write: Write) -> bool:
        try:
            write()
        except Exception as error:
            if is_passing(error):
                if self.trouble is None:
                    cause = str(error)[:200]
                    warnings.warn(f"The tracking store takes no writes, so they wait in memory: {cause}", stacklevel=1)
                self.trouble = error
                return False
            self._refusal = self._refusal or error
        self.trouble = None
        return True

    def wait(self, seconds: float) -> bool:
        """Return whether all writes were made within that time, not counting time in which the store took them."""
        with self._changed:
            while not self._changed.wait_for(lambda: not self._waiting, seconds):
                if self.trouble is not None:
                    return False
        return True

    def close(self) -> None:
        """Give the writes behind a stuck one a last try, up to the next that fails."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        with suppress(Exception):
            for write in list(self._waiting.values())[1:]:
                write()
