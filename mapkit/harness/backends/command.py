"""Any program as a backend, through lines of JSON. docs/backends.md has the protocol."""

import json
import os
import select
import shlex
import subprocess
from contextlib import suppress
from typing import IO, Any, NamedTuple, cast

import numpy as np

from mapkit._base.limits import parse_json
from mapkit.harness.backends.interface import BackendLost, describe_exit
from mapkit.harness.program import Unsupported
from mapkit.harness.scope import Scope
from mapkit.harness.tensors import Json, decode_tensor, encode_tensor, is_data, parse_integer
from mapkit.harness.validation import check_object, check_tensor, require

PREFIX = "exec:"

_LONGEST_ANSWER = 1 << 26
_SECONDS_TO_EXIT = 2  # less than the harness gives the process that this runs in
_SECONDS_BETWEEN_POLLS = 0.1


class Handle(NamedTuple):
    """Stands for a table, a list or a map, or an array of them, that the program keeps."""

    name: int | str


class CommandBackend:
    def __init__(self, command: str) -> None:
        words = shlex.split(command)
        if not words:
            raise ValueError(f"write a command after {PREFIX}")
        self._process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._requests = cast(IO[bytes], self._process.stdin)
        self._answers = cast(IO[bytes], self._process.stdout)
        self._unread, self._count = bytearray(), 0
        answer = _parsed(self._ask({"request": "hello"}), self._count)
        check_object(answer, "the answer to hello", {"ops": list}, {"version": str})
        ops = answer["ops"]
        require(all(isinstance(op, str) for op in ops), "ops", "a list of names", ops)
        self._ops = set(ops)
        if "version" in answer:
            self.version = answer["version"]

    def supports(self, op: str) -> bool:
        return op in self._ops

    def arguments_of(self, step: Json, scope: Scope) -> Json:
        """The step's arguments as the case has them, with earlier outputs and paths filled in."""
        return {name: _filled_in(each, scope) for name, each in step["arguments"].items()}

    def call(self, op: str, arguments: Json) -> list[Any]:
        """Takes what `arguments_of` gives."""
        line = self._ask({"request": "call", "op": op, "arguments": arguments})
        try:
            result = read_answer(line, self._count)
        except ValueError as error:
            raise BackendLost("invalid", f"the program breaks the protocol: {error}") from None
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        """End the program's input, and give it time to exit."""
        with suppress(BrokenPipeError):
            self._requests.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_TO_EXIT)
        self._process.kill()
        self._process.wait()
        self._answers.close()

    def _ask(self, request: Json) -> bytes:
        self._count += 1
        with suppress(BrokenPipeError):  # the program has ended, as reading shows next
            self._requests.write(json.dumps({"id": self._count, **request}).encode() + b"\n")
            self._requests.flush()
        searched = 0
        while (end := self._unread.find(b"\n", searched)) < 0:
            if (searched := len(self._unread)) >= _LONGEST_ANSWER:
                return bytes(self._unread)
            self._unread += self._read_some()
        line = bytes(self._unread[:end])
        del self._unread[: end + 1]
        return line

    def _read_some(self) -> bytes:
        """The program is polled too, since a process that it started may keep its output open."""
        while True:
            has_ended = self._process.poll() is not None
            if select.select([self._answers], [], [], _SECONDS_BETWEEN_POLLS)[0]:
                if data := os.read(self._answers.fileno(), 1 << 20):
                    return data
                break
            if has_ended:
                break
        try:
            detail = describe_exit(self._process.wait(_SECONDS_TO_EXIT))
        except subprocess.TimeoutExpired:
            detail = "the backend closed its standard output"
        raise BackendLost("aborts", detail)


def _filled_in(argument: Json, scope: Scope) -> Json:
    match argument:
        case {"output": _} | {"file": _}:
            value = scope.resolve(argument)
            return {"tensor": encode_tensor(value)} if is_data(value) else {"handle": value.name}
        case {"element": [handles, position]}:
            return {"element": [_filled_in(handles, scope), position]}
        case {"stack": parts} | {"list": parts}:
            return {next(iter(argument)): [_filled_in(part, scope) for part in parts]}
        case {"string": text}:
            return {"string": scope.expand(text)}
    return argument


def _parsed(line: bytes, number: int) -> Json:
    """The answer to the request with this id, without the id."""
    if len(line) >= _LONGEST_ANSWER:
        raise ValueError(f"an answer is longer than the limit of {_LONGEST_ANSWER >> 20} MiB")
    try:
        answer: Json = parse_json(line, parse_integer)
    except ValueError as error:
        raise ValueError(
            f"it wrote {line[:80].decode(errors='replace')!r}, which is not one line of JSON:"
            f" {error}. Anything but answers must go to standard error"
        ) from None
    require(isinstance(answer, dict), "an answer", "an object", answer)
    given = answer.pop("id", None)
    need = f"{number}, as in the request, which gets just one answer"
    require(given == number, "the answer's id", need, given)
    return answer


def read_answer(line: bytes, number: int) -> list[Any] | Exception:
    """The outputs, or the error to raise. Raises ValueError if the line breaks the protocol."""
    answer = _parsed(line, number)
    kinds: dict[str, type] = {"outputs": list, "error": dict, "unsupported": str}
    check_object(answer, "an answer", {}, kinds)
    require(len(answer) == 1, "an answer", f"an object with one of {', '.join(kinds)}", answer)
    if "unsupported" in answer:
        return Unsupported(answer["unsupported"])
    if "outputs" in answer:
        return [_output(each, f"outputs[{n}]") for n, each in enumerate(answer["outputs"])]
    error = answer["error"]
    check_object(error, "error", {"class": str, "message": str}, {})
    name = error["class"]
    require(name and name.isprintable(), "error.class", "a name", name)
    return cast(Exception, type(name, (Exception,), {})(error["message"]))


def _output(output: Any, field: str) -> np.ndarray[Any, Any] | Handle:
    match output:
        case {"tensor": tensor} if len(output) == 1:
            check_tensor(tensor, f"{field}.tensor")
            return decode_tensor(tensor)
        case {"handle": name} if len(output) == 1 and type(name) in (int, str):
            return Handle(name)
    need = '{"tensor": T}, or {"handle": H} with an integer or a string'
    raise ValueError(f"{field} must be {need}, not {output!r:.60}")
