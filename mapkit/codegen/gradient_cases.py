"""Turns an example into a gradient case, by finite differences on the reference.

The loss is a weighted sum of every float output of every step. The ops are linear and the numbers
are small integers, so a central difference with a step of one is exact. The exception is a bag that
is divided by its weights, whose weights therefore get no expected gradient. A project's ops may be
anything, so their slopes are kept only where two small steps agree exactly. A softmax is curved, so
its slopes are kept only where a small step comes close to a short binary fraction, as at a tie.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._spec.model import Op
from mapkit.codegen.row_gradients import FINEST_SLOPE, add_row_gradients, reads_rows
from mapkit.harness.reference.interpreter import Interpreter
from mapkit.harness.scope import Scope, flat_arguments
from mapkit.harness.tensors import Json, decode_tensor, encode_tensor

_MOST_NUDGED = 256  # each element costs two runs of the example
_SMALL_STEPS = 2.0**-3, 2.0**-4
_CURVED_OPS = {"SparseSoftmax"}
_CURVED_GRID, _CURVED_ERROR = 2.0**-4, 2.0**-9


class InexactGradient(Exception):
    """Cases are compared exactly, so a rounded slope cannot be stated."""


def with_gradients(steps: list[Json], interpreter: Interpreter, scope: Scope) -> list[Json] | None:
    """The steps with their weights and expected gradients, or None if every gradient is zero."""
    ops = interpreter.spec.ops
    steps = list(itertools.takewhile(lambda step: "error" not in step, steps))
    weighted = [{**step, "weights": _weights(step, number)} for number, step in enumerate(steps)]
    if any(reads_rows(ops[step["op"]]) for step in steps):
        add_row_gradients(weighted, interpreter, scope)

    def loss(number: int, name: str, array: Any) -> float:
        scope.outputs.clear()
        total = 0.0
        for position, step in enumerate(weighted):
            arguments = scope.arguments(step, {name: array} if position == number else None)
            scope.outputs.append(interpreter.call(ops[step["op"]], arguments))
            for output, weight in zip(scope.outputs[-1], step["weights"], strict=True):
                total += 0 if weight is None else float((output * decode_tensor(weight)).sum())
        return total

    for number, step in enumerate(weighted):
        step["gradients"] = {}
        for name, argument in _linear_inputs(ops[step["op"]], step):
            if _is_float(argument):
                array = decode_tensor(argument["tensor"])
                if array.size > _MOST_NUDGED:
                    limit = f"the limit of {_MOST_NUDGED} elements"
                    raise ValueError(f"{name} has a gradient, and is over {limit}")
                slopes = functools.partial(_slopes, functools.partial(loss, number, name), array)
                if step["op"] in _CURVED_OPS:
                    gradient = _rounded(slopes(_SMALL_STEPS[-1]), name)
                elif interpreter.spec.modules.are_mapkits:
                    gradient = slopes(1.0)
                else:
                    gradient, finer = map(slopes, _SMALL_STEPS)
                    if (gradient != finer).any() or (gradient % FINEST_SLOPE).any():
                        raise InexactGradient(f"finite differences in {name} are not exact")
                step["gradients"][name] = encode_tensor(gradient)
    gradients = [each for step in weighted for each in step["gradients"].values()]
    gradients += [step["row_gradients"]["values"] for step in weighted if "row_gradients" in step]
    return weighted if any(any(each["data"]) for each in gradients) else None


def _slopes(loss: Callable[[Array], float], array: Array, step: float) -> Array:
    nudges = step * np.eye(array.size, dtype=array.dtype).reshape(array.size, *array.shape)
    rises = [loss(np.asarray(array + each)) - loss(np.asarray(array - each)) for each in nudges]
    return np.array([rise / (2 * step) for rise in rises], array.dtype).reshape(array.shape)


def _rounded(slopes: Array, name: str) -> Array:
    rounded: Array = np.round(slopes / _CURVED_GRID) * _CURVED_GRID
    if not (abs(rounded - slopes) <= _CURVED_ERROR).all():
        raise InexactGradient(f"the slopes in {name} are not short binary fractions")
    return rounded


def _linear_inputs(op: Op, step: Json) -> list[tuple[str, Json]]:
    is_divided = reads_rows(op) and step["arguments"].get("mode") != {"string": "sum"}
    linear = {name: step["arguments"][name] for name in op.differentiable if not is_divided}
    return list(flat_arguments({"arguments": linear}).items())


def _is_float(value: Json) -> bool:
    return "tensor" in value and value["tensor"]["dtype"] == "float32"


def _weights(step: Json, number: int) -> list[Json | None]:
    """A different weight for each element, so that a gradient in the wrong place shows."""
    weights: list[Json | None] = []
    for output in step["outputs"]:
        if _is_float(output):
            data = [float(1 + 10 * number + i) for i in range(len(output["tensor"]["data"]))]
            weights.append({**output["tensor"], "data": data})
        else:
            weights.append(None)
    return weights
