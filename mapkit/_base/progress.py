"""Lets long work say how far it is, to whoever asked further up the stack."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

_Listener: TypeAlias = Callable[[int, int | None], object]
Progress: TypeAlias = bool | _Listener | None

_WIDTH = 30
_listener: ContextVar[_Listener | None] = ContextVar("listener", default=None)


def report(done: int, total: int | None) -> None:
    listener = _listener.get()
    if listener is not None:
        listener(done, total)


def is_from_listener(error: BaseException) -> bool:
    """A user's function may raise anything, to stop the work; that is no fault of the input."""
    trace = error.__traceback__
    while trace and trace.tb_frame.f_code is not report.__code__:
        trace = trace.tb_next
    return trace is not None


@contextmanager
def reporting(progress: Progress, label: str) -> Iterator[None]:
    """True draws a bar on standard error; a function is called with what is done and the total."""
    bar = _Bar(label) if progress and not callable(progress) else None
    token = _listener.set(progress if callable(progress) else bar)
    try:
        yield
    finally:
        _listener.reset(token)
        if bar:
            bar.close()


class _Bar:
    def __init__(self, label: str) -> None:
        self._label, self._text, self._drawn, self._due = label, "", "", 0.0
        self._is_terminal = sys.stderr.isatty()

    def __call__(self, done: int, total: int | None) -> None:
        share = min(done / total, 1) if total else None
        shown = (
            f"{done:,}" if share is None else f"[{'#' * int(share * _WIDTH):{_WIDTH}}] {share:4.0%}"
        )
        self._text = f"{self._label} {shown}"
        if time.monotonic() >= self._due:  # a log gets a line now and then
            self._due = time.monotonic() + (0.1 if self._is_terminal else 10)
            self._draw("" if self._is_terminal else "\n")

    def close(self) -> None:
        if self._text != self._drawn or (self._text and self._is_terminal):
            self._draw("\n")

    def _draw(self, end: str) -> None:
        self._drawn = self._text
        print("\r" * self._is_terminal + self._text, end=end, file=sys.stderr, flush=True)
