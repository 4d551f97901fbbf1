"""Ctrl-C and SIGTERM, held back until the work can stop cleanly."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def held_interrupts() -> Iterator[Callable[[], None]]:
    """Yield a function that raises KeyboardInterrupt if a signal has come. A second signal raises it at once."""
    received: list[int] = []

    def stop_if_asked() -> None:
        if received:
            raise KeyboardInterrupt

    def hold(number: int, _frame: object) -> None:
        stop_if_asked()
        received.append(number)
        os.write(2, b"\nStopping after this update. Interrupt again to stop at once.\n")  # print may be mid-call

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if (before := signal.getsignal(number)) != signal.SIG_IGN:
                    signal.signal(number, hold)
                    stack.callback(signal.signal, number, before or signal.SIG_DFL)  # None is a native handler
        yield stop_if_asked
