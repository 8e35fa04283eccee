"""Lets long work report its progress to a listener that a caller has installed."""

import functools
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias

_Listener: TypeAlias = Callable[[int, int | None], object]
Progress: TypeAlias = bool | _Listener | None

_listener: ContextVar[_Listener | None] = ContextVar("listener", default=None)


def report(done: int, total: int | None) -> None:
    listener = _listener.get()
    if listener is not None:
        listener(done, total)


def is_from_listener(error: BaseException) -> bool:
    """Whether the user's progress callback raised `error`, which then says nothing of the input."""
    trace = error.__traceback__
    while trace and trace.tb_frame.f_code is not report.__code__:
        trace = trace.tb_next
    return trace is not None


@contextmanager
def reporting(progress: Progress, label: str) -> Iterator[None]:
    """Send the progress of the work in this block to `progress`.

    True draws a bar on standard error. A function is called with the amount done and the total.
    """
    with ExitStack() as stack:
        listener = progress if callable(progress) else None
        if progress and listener is None:
            # The first report creates the bar, so work that reports nothing draws nothing.
            bar = functools.cache(
                lambda: stack.enter_context(progress_bar(desc=label, unit="", unit_scale=True))
            )
            listener = functools.partial(_advance, bar)
        stack.callback(_listener.reset, _listener.set(listener))
        yield


def progress_bar(*arguments: Any, **options: Any) -> Any:
    """A tqdm bar on standard error. Unless that is a terminal, it is redrawn only every 10 s."""
    interval = 0.1 if sys.stderr.isatty() else 10
    return _bar_class()(*arguments, mininterval=interval, miniters=1, **options)


def _advance(get_bar: Callable[[], Any], done: int, total: int | None) -> None:
    bar = get_bar()
    bar.total = total
    bar.update(done - bar.n)


@functools.cache
def _bar_class() -> Any:
    from tqdm import tqdm  # noqa: PLC0415  (slow)

    # By default tqdm starts a thread that outlives the bar, and makes a multiprocessing lock,
    # which fixes the program's start method. A subclass avoids both, and spares the user's bars.
    return type("Bar", (tqdm,), {"monitor_interval": 0, "_lock": threading.RLock()})
