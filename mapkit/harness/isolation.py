"""Runs a backend in a child process, so that an abort or a hang costs one case and no more."""

import multiprocessing
import signal
from collections.abc import Iterator
from contextlib import closing
from multiprocessing.connection import Connection
from typing import Literal, NamedTuple

from mapkit.harness.discovery import BackendError, load_backend
from mapkit.harness.runner import is_supported, run_case
from mapkit.harness.tensors import Json

_SECONDS_TO_LOAD = 300


class Result(NamedTuple):
    name: str
    status: Literal["passed", "failed", "skipped"]
    detail: str = ""


def run_cases(
    backend: str, cases: list[Json], timeout: float, checks_messages: bool
) -> Iterator[Result]:
    remaining = cases
    while remaining:
        for result in _run_until_lost(backend, remaining, timeout, checks_messages):
            remaining = remaining[1:]
            yield result


def _run_until_lost(
    backend: str, cases: list[Json], timeout: float, checks_messages: bool
) -> Iterator[Result]:
    context = multiprocessing.get_context("spawn")  # a runtime's threads would not survive a fork
    pipe, child_pipe = context.Pipe()
    child = context.Process(target=_serve, args=(backend, checks_messages, child_pipe))
    child.start()
    child_pipe.close()

    def ask(case: Json | None, seconds: float) -> Result | str | None:
        """The child's answer, or else how it was lost."""
        try:
            if case is not None:
                pipe.send(case)
            if not pipe.poll(seconds):
                return f"the backend gave no answer in {seconds:g} s"
            answer: Result | str | None = pipe.recv()
            return answer
        except (EOFError, ConnectionError):
            child.join(seconds)
            code = child.exitcode or 0
            return f"the backend died: {signal.strsignal(-code) if code < 0 else f'exit {code}'}"

    try:
        problem = ask(None, _SECONDS_TO_LOAD)
        if problem is not None:
            raise BackendError(problem)
        for case in cases:
            answer = ask(case, timeout)
            if not isinstance(answer, Result):
                yield Result(case["name"], "failed", str(answer))
                return
            yield answer
    finally:
        pipe.close()
        child.kill()
        child.join()


def _serve(name: str, checks_messages: bool, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends this process
    with closing(pipe):
        try:
            backend = load_backend(name)
        except BackendError as error:
            return pipe.send(str(error))
        pipe.send(None)
        while True:
            try:
                case = pipe.recv()
            except EOFError:
                return None
            try:
                if not is_supported(case, backend):
                    pipe.send(Result(case["name"], "skipped", "the backend lacks what it needs"))
                    continue
                failure = run_case(case, backend, checks_messages)
            except Exception as error:
                failure = f"the backend breaks the interface: {type(error).__name__}: {error}"
            pipe.send(Result(case["name"], "failed" if failure else "passed", failure or ""))
