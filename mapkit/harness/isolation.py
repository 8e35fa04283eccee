"""Runs a backend in a child process, so that an abort or a hang costs one case and no more."""

import multiprocessing
import signal
from contextlib import closing
from multiprocessing.connection import Connection
from typing import Any, Literal, NamedTuple

from mapkit.harness.discovery import BackendError, load_backend
from mapkit.harness.runner import is_supported, run_case
from mapkit.harness.tensors import Json

_SECONDS_TO_LOAD = 300


class Result(NamedTuple):
    status: Literal["passed", "failed", "skipped"]
    outcome: str = ""  # how the backend departed from the case
    detail: str = ""


class _Lost(Exception):
    """The child is dead, or as good as; the arguments are an outcome and its detail."""


class IsolatedBackend:
    """Starts the child when a case needs it, and again after it is lost."""

    def __init__(self, name: str, timeout: float, messages: str) -> None:
        self._name, self._timeout, self._messages = name, timeout, messages
        self._child: Any = None
        self.version = self._start()

    def run(self, case: Json) -> Result:
        if self._child is None:
            self._start()
        try:
            result: Result = self._ask(case, self._timeout)
            return result
        except _Lost as loss:
            return Result("failed", *loss.args)

    def close(self) -> None:
        if self._child is not None:
            self._pipe.close()
            self._child.kill()
            self._child.join()
            self._child = None

    def _start(self) -> str | None:
        context = multiprocessing.get_context("spawn")  # a runtime's threads would not survive fork
        self._pipe, child_pipe = context.Pipe()
        child = context.Process(target=_serve, args=(self._name, self._messages, child_pipe))
        child.start()
        self._child = child
        child_pipe.close()
        try:
            answer: BackendError | str | None = self._ask(None, _SECONDS_TO_LOAD)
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


def _serve(name: str, messages: str, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends this process
    with closing(pipe):
        try:
            backend = load_backend(name)
        except BackendError as error:
            return pipe.send(error)
        pipe.send(str(backend.version) if hasattr(backend, "version") else None)
        while True:
            try:
                case = pipe.recv()
            except EOFError:
                return None
            try:
                if not is_supported(case, backend):
                    pipe.send(Result("skipped", "lacks", "the backend lacks what it needs"))
                    continue
                failure = run_case(case, backend, messages)
                pipe.send(Result("failed", *failure) if failure else Result("passed"))
            except Exception as error:
                cause = f"the backend breaks the interface: {type(error).__name__}: {error}"
                pipe.send(Result("failed", "other_result", cause))
