import threading
from collections.abc import Callable
from typing import Any


class Background:
    """A call on another thread; or on this one where none can start, as when Python is exiting."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._run, args=(function, arguments))
        try:
            self._thread.start()
        except RuntimeError:
            self._run(function, arguments)

    def _run(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        try:
            self._result = function(*arguments)
        except Exception as error:
            self._error = error

    def wait(self) -> None:
        if self._thread.ident is not None:
            self._thread.join()

    def result(self) -> Any:
        self.wait()
        if self._error is not None:
            try:
                raise self._error
            finally:
                self._error = None  # or it and its traceback would keep each other alive
        return self._result
