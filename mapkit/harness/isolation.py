"""Runs a backend in a child process, so that an abort or a hang costs one case and no more."""

import multiprocessing
import signal
import tempfile
from typing import Any

from mapkit._base.paths import ProjectPaths
from mapkit.harness.backends.discovery import BackendError
from mapkit.harness.child import Loaded, Result, serve
from mapkit.harness.comparison import Strictness
from mapkit.harness.tensors import Json

__all__ = ["IsolatedBackend", "Result"]

_SPAWN = multiprocessing.get_context("spawn")  # a runtime's threads would not survive fork
_SECONDS_TO_LOAD = 300
_SECONDS_TO_EXIT = 3
_LONGEST_PLACE = 4096


class _Lost(Exception):
    """The child has died or stopped answering. The arguments are an outcome and its detail."""


class IsolatedBackend:
    """Starts the child when a case needs it, and again after it is lost."""

    def __init__(
        self, name: str, timeout: float, strictness: Strictness, project: ProjectPaths | None = None
    ) -> None:
        self._name, self._timeout, self.strictness = name, timeout, strictness
        self._project = project
        self._child: Any = None
        self._place: Any = _SPAWN.RawArray("c", _LONGEST_PLACE)  # readable after an abort
        self.version, self.compiles = self._start()

    def run(self, case: Json) -> Result:
        """Raises BackendError if the child was lost and the backend does not load again."""
        if self._child is None:
            self._start()
        self._place.value = b""
        try:
            result: Result = self._ask(case, self._timeout)
            return result
        except _Lost as loss:
            outcome, detail = loss.args
            place = self._place.value.decode(errors="replace")
            return Result("failed", outcome, f"{place}: {detail}" if place else detail, detail)

    def close(self) -> None:
        if self._child is None:
            return
        child, self._child = self._child, None
        try:
            self._pipe.close()
            child.join(_SECONDS_TO_EXIT)  # lets the backend flush and clean up
        finally:
            child.kill()
            child.join()
            self._folder.cleanup()

    def _start(self) -> Loaded:
        self._pipe, child_pipe = _SPAWN.Pipe()
        # Made here, since a child that aborts cannot remove it.
        self._folder = tempfile.TemporaryDirectory(prefix="mapkit-", ignore_cleanup_errors=True)
        arguments = self._name, self.strictness, child_pipe, self._folder.name, self._place
        child = _SPAWN.Process(target=serve, args=(*arguments, self._project))
        child.start()
        self._child = child
        child_pipe.close()
        try:
            answer: BackendError | Loaded = self._ask(None, _SECONDS_TO_LOAD)
        except _Lost as loss:
            answer = BackendError(loss.args[1])
        if isinstance(answer, BackendError):
            self.close()
            raise answer
        return answer

    def _ask(self, case: Json | None, seconds: float) -> Any:
        try:
            if case is not None:
                self._pipe.send(case)
            if self._pipe.poll(seconds):
                return self._pipe.recv()
            self._child.kill()
            loss = _Lost("hangs", f"the backend gave no answer in {seconds:g} s")
        except (EOFError, ConnectionError):
            self._child.join(seconds)
            code = self._child.exitcode or 0
            cause = signal.strsignal(-code) if code < 0 else f"exit {code}"
            loss = _Lost("aborts", f"the backend died: {cause}")
        except BaseException:
            self.close()
            raise
        self.close()
        raise loss
