"""The child process of an isolated backend: it runs each case that the parent sends."""

import io
import multiprocessing
import os
import shutil
import signal
import sys
import threading
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from typing import Any, Literal, NamedTuple

from mapkit._base.dtypes import has_bfloat16
from mapkit._base.paths import ProjectPaths
from mapkit.harness.backends.command import CommandBackend
from mapkit.harness.backends.discovery import BackendError, load_backend
from mapkit.harness.backends.interface import Backend, BackendLost, compiles
from mapkit.harness.comparison import Strictness, broken_interface
from mapkit.harness.program import Unsupported
from mapkit.harness.runner import CaseRunner, what_is_lacking
from mapkit.harness.tensors import Json, uses_bfloat16


class Result(NamedTuple):
    status: Literal["passed", "failed", "skipped"]
    outcome: str = ""  # how the backend departed from the case
    detail: str = ""
    cause: str = ""  # of a failure, in a few words that others may share


class Loaded(NamedTuple):
    """What the child says of its backend."""

    version: str | None
    compiles: bool


class _Output(io.FileIO):
    """A backend's print must not fail its case because the reader has left, as `head` does."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def serve(
    name: str,
    strictness: Strictness,
    pipe: Connection,
    folder: str,
    place: Any,
    project: ProjectPaths | None = None,
) -> None:
    """`folder` is for the cases' files, and `place` is shared memory for the running step."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends this process
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # or printing could stop the new process group
    os.setpgid(0, 0)  # so that the processes which the backend starts can be ended with it
    threading.Thread(target=_end_with_parent, args=(folder,), daemon=True).start()
    if sys.stdout:  # flush each line, so that output before an abort is not lost
        output = io.BufferedWriter(_Output(sys.stdout.fileno(), "w", closefd=False))
        encoding = sys.stdout.encoding
        sys.stdout = io.TextIOWrapper(output, encoding, "backslashreplace", line_buffering=True)

    def announce(text: str) -> None:
        place.value = text.encode(errors="replace")[: len(place)]

    with closing(pipe), suppress(EOFError, ConnectionError):  # the parent closes the pipe
        try:
            backend = load_backend(name, project)
        except BackendError as error:
            return pipe.send(error)
        version = str(backend.version) if hasattr(backend, "version") else None
        pipe.send(Loaded(version, compiles(backend)))
        runner = CaseRunner(backend, strictness, folder, announce, project)
        try:
            while True:
                pipe.send(_run(pipe.recv(), backend, runner))
        except BackendLost as loss:
            pipe.send(loss)
        finally:
            if isinstance(backend, CommandBackend):
                backend.close()


def _run(case: Json, backend: Backend, runner: CaseRunner) -> Result:
    try:
        if uses_bfloat16(case["steps"]) and not has_bfloat16():
            return Result("skipped", "lacks", "bfloat16 needs the package ml_dtypes")
        if lacking := what_is_lacking(case, backend):
            return Result("skipped", "lacks", f"the backend lacks {lacking}")
        failure = runner.run(case)
    except Unsupported as reason:
        return Result("skipped", "unsupported", str(reason) or "the backend gave no reason")
    except Exception as error:
        failure = broken_interface(error)
    return Result("failed", *failure) if failure else Result("passed")


def _end_with_parent(folder: str) -> None:
    """Exit when the parent dies, in case it was killed before it could end this process."""
    if parent := multiprocessing.parent_process():
        parent.join()
        shutil.rmtree(folder, ignore_errors=True)
        os.killpg(os.getpid(), signal.SIGKILL)
