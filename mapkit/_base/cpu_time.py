"""Interrupts Python code that has used too much processor time."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

_SIGNALS = {signal.ITIMER_VIRTUAL: signal.SIGVTALRM, signal.ITIMER_PROF: signal.SIGPROF}


@contextmanager
def cpu_time_limit(seconds: float, error: BaseException, timer: int) -> Iterator[None]:
    """Raise `error` after this long. Only the main thread can be interrupted.

    `timer` is `signal.ITIMER_VIRTUAL` or `ITIMER_PROF`. A limit inside another needs the other one.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def give_up(number: int, frame: object) -> NoReturn:
        raise error

    previous = signal.signal(_SIGNALS[timer], give_up)
    signal.setitimer(timer, seconds)
    try:
        yield
    finally:
        signal.setitimer(timer, 0)
        signal.signal(_SIGNALS[timer], previous)
