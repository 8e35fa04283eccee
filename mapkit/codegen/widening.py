"""Gives a dtype case numbers that need its whole dtype, in place of the example's small ones.

Several maps of the example's numbers are tried. The first one is kept with which the reference
gives another result when every tensor of the dtype is narrowed, as a careless runtime would do.
"""

import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._spec.model import blame
from mapkit.codegen.tolerances import FEW_ROUNDINGS, tolerant, with_tolerances
from mapkit.harness.comparison import compare_outputs, describe_step
from mapkit.harness.reference.interpreter import Interpreter
from mapkit.harness.scope import Scope, flat_arguments
from mapkit.harness.tensors import Json, decode_tensor, encode_tensor

# A tensor of a case: its step's number, and its name among the arguments or its place among the
# outputs.
_Place = tuple[int, str | int]

_ALL_DIGITS = 1.001  # no binary float holds it, so a product with it fills the significand
_BEYOND_FLOAT16 = 2.0**20
_WHOLE_NUMBER = re.compile(r"(?<![\w.])[0-9]{1,9}(?![\w.])")


class _Widening(NamedTuple):
    change: Callable[[Any], Any]  # of one number
    # Integer outputs must grow by a power of this, or they may have wrapped round.
    factor: int | None = None


class Widener:
    def __init__(self, interpreter: Interpreter, directory: Path) -> None:
        self._interpreter, self._directory = interpreter, directory

    def widened(self, steps: list[Json], other: list[Json], dtype: str) -> list[Json] | None:
        """The steps with wide numbers, or None if no such numbers show whether the dtype is kept.

        `other` is the same script in another dtype, which tells the variable's tensors from those
        that only share its dtype, such as indices. For bfloat16, `steps` are in float64.
        """
        before, in_other = _tensors(steps), _tensors(other)
        places = {at for at, x in before.items() if x["dtype"] != in_other.get(at, x)["dtype"]}
        numbers = [x for at in places for x in decode_tensor(before[at]).ravel().tolist()]
        if dtype in ("string", "bool") or not any(numbers):
            return None
        for widening in _widenings(dtype, numbers):
            in_files = {number: widening.change(number) for number in numbers}
            change = _elementwise(widening.change)
            wide = self._replayed(_with_files_changed(steps, in_files), places, change)
            if wide is None or not _has_same_meaning(steps, wide, places, widening.factor):
                continue
            wide = _with_rounding(wide, places)
            if self._needs_dtype(wide, places, dtype):
                return wide
        return None

    def _needs_dtype(self, steps: list[Json], places: set[_Place], dtype: str) -> bool:
        def narrow(array: Array) -> Array:
            with np.errstate(all="ignore"):
                return _narrowed(array, dtype)

        cut = self._replayed(steps, places, narrow)
        for number, step in enumerate(with_tolerances(steps, self._interpreter.spec)):
            if cut is None:
                break
            outputs = [
                decode_tensor(each["tensor"]) if "tensor" in each else None
                for each in cut[number]["outputs"]
            ]
            for position, output in enumerate(outputs):
                if (number, position) in places and output is not None:
                    outputs[position] = narrow(output)
            if compare_outputs(step, outputs):
                return True
        return cut is None

    def _replayed(
        self, steps: list[Json], places: set[_Place], change: Callable[[Array], Array]
    ) -> list[Json] | None:
        """The steps with their literals changed and new outputs, or None if that breaks a call."""
        scope, result = Scope(self._directory), []
        try:
            for number, step in enumerate(steps):
                op = self._interpreter.spec.ops[step["op"]]
                with blame(op.where):  # so that an overflow's warning is an error
                    step = {**step, "arguments": _changed(step, number, places, change)}
                    scope.outputs.append(self._interpreter.call(op, scope.arguments(step)))
                    result.append({**step, **describe_step(scope.outputs[-1])})
        except Exception:
            return None
        return result


def _widenings(dtype: str, numbers: list[Any]) -> Iterator[_Widening]:
    """First those for numbers that the outputs show; last, one for keys, which only collide."""
    if dtype == "bfloat16":  # its point is its range
        yield _Widening(lambda x: x * _BEYOND_FLOAT16)
    elif dtype.startswith("complex"):
        yield _Widening(lambda x: x * complex(_ALL_DIGITS, 0.7) if x else x)
        yield _Widening(lambda x: complex(0, x.real))
    elif dtype.startswith("float"):
        limits = np.finfo(dtype)
        yield _Widening(lambda x: x * _ALL_DIGITS)
        yield _Widening(lambda x: x * _ALL_DIGITS * 2.0 ** (limits.nmant // 2))  # for text
        yield _Widening(lambda x: 1 + x * float(limits.eps))
    else:
        room = int(np.iinfo(dtype).max) // max(map(abs, numbers))
        for limit in (room, math.isqrt(room)):  # the second is for products
            factor = max(limit - 1, 0) | 1  # odd, so that a product needs its lowest bit too
            yield _Widening(factor.__mul__, factor)
        yield _Widening((1 << 4 * np.dtype(dtype).itemsize).__mul__)


def _narrowed(array: Array, dtype: str) -> Array:
    """Without the imaginary parts, the upper half of an integer, or a float's last digits."""
    if dtype.startswith("complex"):
        return array.real.astype(array.dtype)
    if not dtype.startswith(("float", "bfloat")):
        return np.asarray(array & ((1 << 4 * array.itemsize) - 1))
    if dtype == "float16":  # to the digits of bfloat16
        return np.asarray(array.view(np.uint16) & np.uint16(0xFFF8)).view(np.float16)
    return array.astype(np.float32 if dtype == "float64" else np.float16).astype(array.dtype)


def _elementwise(change: Callable[[Any], Any]) -> Callable[[Array], Array]:
    def apply(array: Array) -> Array:
        items = [change(item) for item in array.ravel().tolist()]
        return np.array(items, array.dtype).reshape(array.shape)

    return apply


def _tensors(steps: list[Json]) -> dict[_Place, Json]:
    tensors: dict[_Place, Json] = {}
    for number, step in enumerate(steps):
        parts: list[tuple[str | int, Json]] = [*flat_arguments(step).items()]
        parts += enumerate(step.get("outputs", ()))
        tensors |= {(number, key): part["tensor"] for key, part in parts if "tensor" in part}
    return tensors


def _changed(
    step: Json, number: int, places: set[_Place], change: Callable[[Array], Array]
) -> Json:
    def changed(name: str, argument: Json) -> Json:
        if "list" in argument:
            return {"list": [changed(f"{name}[{i}]", x) for i, x in enumerate(argument["list"])]}
        if (number, name) not in places:
            return argument
        return {"tensor": encode_tensor(change(decode_tensor(argument["tensor"])))}

    return {name: changed(name, argument) for name, argument in step["arguments"].items()}


def _with_files_changed(steps: list[Json], changes: dict[Any, Any]) -> list[Json]:
    """Change these whole numbers in the text files too, so that a file still has the keys."""

    def changed(argument: Json) -> Json:
        if "content" not in argument:
            return argument
        text = _WHOLE_NUMBER.sub(lambda x: str(changes.get(int(x[0]), x[0])), argument["content"])
        return {**argument, "content": text}

    return [
        {**step, "arguments": {name: changed(x) for name, x in step["arguments"].items()}}
        for step in steps
    ]


def _has_same_meaning(
    steps: list[Json], wide: list[Json], places: set[_Place], factor: int | None
) -> bool:
    """Whether the outputs keep their shapes, no key was missed and no integer wrapped round."""
    after = _tensors(wide)
    for place, tensor in _tensors(steps).items():
        if after[place]["shape"] != tensor["shape"]:
            return False
        old, new = (decode_tensor(each).ravel().tolist() for each in (tensor, after[place]))
        if any(x and not y for x, y in zip(old, new, strict=True)):
            return False
        powers = ([x * factor**power for x in old] for power in range(3)) if factor else [new]
        if place in places and new not in powers:
            return False
    return True


def _with_rounding(steps: list[Json], places: set[_Place]) -> list[Json]:
    """Give a tolerance to each output whose numbers were computed, and not only moved."""
    tensors = _tensors(steps)

    def numbers(place: _Place) -> set[Any]:
        return set(decode_tensor(tensors[place]).ravel().tolist())

    given = {0}.union(*(numbers(place) for place in places if isinstance(place[1], str)))
    result = []
    for number, step in enumerate(steps):
        outputs = list(step["outputs"])
        for position, output in enumerate(outputs):
            if (number, position) in places and not numbers((number, position)) <= given:
                outputs[position] = tolerant(output, FEW_ROUNDINGS)
        result.append({**step, "outputs": outputs})
    return result
