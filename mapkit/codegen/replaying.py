"""Runs a case's steps on the reference again, with other numbers in some of its tensors."""

import re
import signal
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from mapkit._base.cpu_time import cpu_time_limit
from mapkit._base.dtypes import Array
from mapkit._spec.model import blame
from mapkit.harness.comparison import describe_step
from mapkit.harness.reference.interpreter import Interpreter
from mapkit.harness.scope import Scope, flat_arguments
from mapkit.harness.tensors import Json, decode_tensor, encode_tensor

# A tensor of a case: its step's number, and its name among the arguments or its position among the
# outputs.
Place: TypeAlias = tuple[int, str | int]
Change: TypeAlias = Callable[[Any], Any]  # of one number

_WHOLE_NUMBER = re.compile(r"(?<![\w.])[0-9]{1,9}(?![\w.])")
_MOST_CPU_SECONDS = 2.0  # a replay takes a millisecond, unless a loop counts up to a wide number


def tensors_of(steps: list[Json]) -> dict[Place, Json]:
    tensors: dict[Place, Json] = {}
    for number, step in enumerate(steps):
        parts: list[tuple[str | int, Json]] = [*flat_arguments(step).items()]
        parts += enumerate(step.get("outputs", ()))
        tensors |= {(number, key): part["tensor"] for key, part in parts if "tensor" in part}
    return tensors


def numbers_at(steps: list[Json], places: Iterable[Place]) -> list[Any]:
    tensors = tensors_of(steps)
    return [x for place in places for x in decode_tensor(tensors[place]).ravel().tolist()]


class Replayer:
    """Each method gives the steps with their new outputs, or None if a call now fails."""

    def __init__(self, interpreter: Interpreter, directory: Path) -> None:
        self.spec, self._interpreter, self._directory = interpreter.spec, interpreter, directory

    def with_numbers_changed(
        self, steps: list[Json], places: Collection[Place], change: Change
    ) -> list[Json] | None:
        """Whole numbers change in the text files too, so that a file still has the keys."""
        numbers = set(numbers_at(steps, places))

        def in_text(found: re.Match[str]) -> str:
            return str(change(int(found[0]))) if int(found[0]) in numbers else found[0]

        def in_file(argument: Json) -> Json:
            if "content" not in argument:
                return argument
            return {**argument, "content": _WHOLE_NUMBER.sub(in_text, argument["content"])}

        def in_array(array: Array) -> Array:
            items = [change(item) for item in array.ravel().tolist()]
            return np.array(items, array.dtype).reshape(array.shape)

        steps = [
            {**step, "arguments": {name: in_file(x) for name, x in step["arguments"].items()}}
            for step in steps
        ]
        return self.with_tensors_changed(steps, places, in_array)

    def with_tensors_changed(
        self, steps: list[Json], places: Collection[Place], change: Callable[[Array], Array]
    ) -> list[Json] | None:
        def changed(number: int, name: str, argument: Json) -> Json:
            if "list" in argument:
                items = enumerate(argument["list"])
                return {"list": [changed(number, f"{name}[{i}]", item) for i, item in items]}
            if (number, name) not in places:
                return argument
            return {"tensor": encode_tensor(change(decode_tensor(argument["tensor"])))}

        scope, result = Scope(self._directory), []
        try:
            with cpu_time_limit(_MOST_CPU_SECONDS, TimeoutError(), signal.ITIMER_VIRTUAL):
                for number, step in enumerate(steps):
                    op, given = self.spec.ops[step["op"]], step["arguments"].items()
                    with blame(op.where):  # so that an overflow's warning is an error
                        step = {**step, "arguments": {k: changed(number, k, x) for k, x in given}}
                        scope.outputs.append(self._interpreter.call(op, scope.arguments(step)))
                        result.append({**step, **describe_step(scope.outputs[-1])})
        except Exception:
            return None
        return result
