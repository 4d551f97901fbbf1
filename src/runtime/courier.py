"""Writes to the tracking store, on a thread of their own, so that a slow or dead store never stops a job."""

import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress

from .store_failures import cause_of, is_full_disk, is_passing

_RETRY_SECONDS = 2

Write = Callable[[], object]


class Courier:
    """Makes writes in order, and repeats one until the store takes it."""

    def __init__(self) -> None:
        self._waiting: dict[object, Write] = {}
        self._changed = threading.Condition()
        self._is_closed = False
        self._refusal: Exception | None = None
        self.trouble: Exception | None = None  # why the first write is still waiting
        self._has_said_full = False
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
                self._warn(error)
                self.trouble = error
                return False
            self._refusal = self._refusal or error
        self.trouble = None
        return True

    def _warn(self, error: Exception) -> None:
        """Once for each outage, and once in all for a full disk, which may take small writes between large ones."""
        if self._has_said_full if is_full_disk(error) else self.trouble is not None:
            return
        self._has_said_full |= is_full_disk(error)
        cause = cause_of(error)[:200]
        warnings.warn(f"The tracking store takes no writes, so they wait in memory: {cause}", stacklevel=1)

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
