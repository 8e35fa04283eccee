"""Runs a backend in a child process, so that an abort or a hang costs one case and no more."""

import multiprocessing
import os
import signal
import tempfile
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any

from mapkit._base.paths import ProjectPaths
from mapkit.harness.backends import command
from mapkit.harness.backends.discovery import BackendError
from mapkit.harness.backends.interface import BackendLost, describe_exit
from mapkit.harness.child import Loaded, Result, serve
from mapkit.harness.comparison import Strictness
from mapkit.harness.tensors import Json

__all__ = ["IsolatedBackend", "Result"]

_SPAWN = multiprocessing.get_context("spawn")  # a runtime's threads would not survive fork
_SECONDS_TO_LOAD = 300
_SECONDS_TO_GREET = 20  # for a command, unless a case may take longer
_SECONDS_TO_EXIT = 3
_LONGEST_PLACE = 4096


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
        except BackendLost as loss:
            outcome, detail = loss.args
            place = self._place.value.decode(errors="replace")
            return Result("failed", outcome, f"{place}: {detail}" if place else detail, detail)

    def close(self, seconds: float = _SECONDS_TO_EXIT) -> None:
        """Give the backend this long to flush and clean up, then end all of its processes."""
        if self._child is None:
            return
        child, self._child = self._child, None
        try:
            self._pipe.close()
            wait([child.sentinel], seconds)
        finally:
            # Before the join, while no other process can have the group's number.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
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
        is_command = self._name.startswith(command.PREFIX)
        seconds = max(self._timeout, _SECONDS_TO_GREET) if is_command else _SECONDS_TO_LOAD
        try:
            answer: BackendError | Loaded = self._ask(None, seconds)
        except BackendLost as loss:
            outcome, detail = loss.args
            if is_command and outcome == "hangs":
                detail += ". Each answer must end in a newline, and be flushed"
            answer = BackendError(detail)
        if isinstance(answer, BackendError):
            self.close()
            raise answer
        return answer

    def _ask(self, case: Json | None, seconds: float) -> Any:
        child = self._child
        try:
            if case is not None:
                self._pipe.send(case)
            if not self._pipe.poll(seconds):
                self.close(0)
                raise BackendLost("hangs", f"the backend gave no answer in {seconds:g} s")
            answer = self._pipe.recv()
            if isinstance(answer, BackendLost):
                raise answer
            return answer
        except (EOFError, ConnectionError):
            self.close(seconds)
            raise BackendLost("aborts", describe_exit(child.exitcode)) from None
        except BaseException:
            self.close()
            raise
