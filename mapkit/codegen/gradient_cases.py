"""Turns an example into a gradient case, by finite differences on the reference.

The loss is a weighted sum of every float output of every step. Where the ops are linear and the
numbers small, the differences are exact, and so is the case. Elsewhere the gradient is estimated,
in float64 if the ops allow it, and the case states a tolerance.
"""

import itertools
from typing import Any

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._spec.model import Op
from mapkit.codegen.bounds import FEW_ROUNDINGS, bounded, largest_magnitude, tolerance_after
from mapkit.codegen.row_gradients import add_row_gradients, reads_rows
from mapkit.codegen.slopes import Loss, estimated_slopes, exact_slopes
from mapkit.harness.reference.interpreter import Interpreter
from mapkit.harness.scope import Scope, flat_arguments
from mapkit.harness.steps import with_dtype_renamed
from mapkit.harness.tensors import Json, decode_tensor, encode_tensor

_MOST_NUDGED = 256  # each element costs several runs of the example
_ESTIMATE_TOLERANCE = 1e-3  # of the largest slope


class NoGradient(Exception):
    """The example has no gradient that finite differences can find. The message says why."""


def with_gradients(
    steps: list[Json], interpreter: Interpreter, scope: Scope, dtype: str = "float32"
) -> list[Json] | None:
    """The steps with their weights and expected gradients, or None if every gradient is zero."""
    ops = interpreter.spec.ops
    steps = list(itertools.takewhile(lambda step: "error" not in step, steps))
    weighted = [{**step, "weights": _weights(step, n, dtype)} for n, step in enumerate(steps)]
    if any(reads_rows(ops[step["op"]]) for step in steps):
        add_row_gradients(weighted, interpreter, scope)
    finder = _GradientFinder(weighted, interpreter, scope)
    gradients = [
        {
            name: finder.gradient(number, name)
            for name, argument in _sources(ops[step["op"]], step).items()
            if _has_dtype(argument, dtype)
        }
        for number, step in enumerate(weighted)
    ]
    weighted = [{**step, "gradients": x} for step, x in zip(weighted, gradients, strict=True)]
    tensors = [tensor for by_name in gradients for tensor in by_name.values()]
    tensors += [step["row_gradients"]["values"] for step in weighted if "row_gradients" in step]
    return weighted if any(map(_differs_from_zero, tensors)) else None


class _GradientFinder:
    def __init__(self, steps: list[Json], interpreter: Interpreter, scope: Scope) -> None:
        self._steps, self._interpreter, self._scope = steps, interpreter, scope
        self._tolerance = tolerance_after(steps, interpreter.spec)
        weights = [weight for step in steps for weight in step["weights"] if weight]
        self._largest_weight = max(map(largest_magnitude, weights), default=0)

    def gradient(self, number: int, name: str) -> Json:
        """The expected gradient for the argument `name` of the step with this number."""
        array = decode_tensor(flat_arguments(self._steps[number])[name]["tensor"])
        if array.size > _MOST_NUDGED:
            limit = f"the limit of {_MOST_NUDGED} elements"
            raise ValueError(f"{name} has a gradient, and is over {limit}")
        with np.errstate(all="ignore"):
            slopes = exact_slopes(self._loss(self._steps, number, name), array)
            if slopes is None:
                return self._estimate(number, name, array)
        if not self._tolerance:
            return encode_tensor(slopes)
        return self._bounded(encode_tensor(slopes), self._tolerance)

    def _estimate(self, number: int, name: str, array: Array) -> Json:
        loss = self._loss(with_dtype_renamed(self._steps, "float32", "float64"), number, name)
        source = array.astype(np.float64)
        if np.isnan(loss(source)).any():  # the ops refuse float64
            loss, source = self._loss(self._steps, number, name), array
        slopes, error = estimated_slopes(loss, source)
        gradient = encode_tensor(slopes.astype(array.dtype))
        gradient = self._bounded(gradient, max(_ESTIMATE_TOLERANCE, self._tolerance))
        if not error <= gradient["tolerance"]["absolute"]:
            raise NoGradient(f"the result is not smooth in {name} at these numbers")
        return gradient

    def _bounded(self, gradient: Json, relative: float) -> Json:
        """A slope near zero may be what is left of terms as large as the weights."""
        absolute = relative * largest_magnitude(gradient) + FEW_ROUNDINGS * self._largest_weight
        return bounded(gradient, relative, absolute)

    def _loss(self, steps: list[Json], number: int, name: str) -> Loss:
        scope, ops = self._scope, self._interpreter.spec.ops
        weights = [[x and np.array(x["data"]) for x in step["weights"]] for step in steps]

        def terms(array: Array) -> Array:
            scope.outputs.clear()
            found: list[Any] = [[]]
            try:
                for position, step in enumerate(steps):
                    arguments = scope.arguments(step, {name: array} if position == number else None)
                    scope.outputs.append(self._interpreter.call(ops[step["op"]], arguments))
                    pairs = zip(scope.outputs[-1], weights[position], strict=True)
                    found += [x.ravel() * weight for x, weight in pairs if weight is not None]
            except Exception:  # the nudge left the op's domain
                return np.array([np.nan])
            return np.concatenate(found)

        return terms


def _sources(op: Op, step: Json) -> Json:
    """The arguments that get an expected gradient, by the names of `flat_arguments`.

    A bag that is divided by its weights has none, since a bag's weights may add up to zero.
    """
    if reads_rows(op) and step["arguments"].get("mode") != {"string": "sum"}:
        return {}
    arguments = {name: step["arguments"][name] for name in op.differentiable}
    return flat_arguments({"arguments": arguments})


def _differs_from_zero(gradient: Json) -> bool:
    return bool(largest_magnitude(gradient) > gradient.get("tolerance", {}).get("absolute", 0))


def _has_dtype(value: Json, dtype: str) -> bool:
    return "tensor" in value and value["tensor"]["dtype"] == dtype


def _weights(step: Json, number: int, dtype: str) -> list[Json | None]:
    """A different weight for each element, so that a gradient in the wrong place shows.

    No weight is 1, so a rule cannot ignore them. Unlike most examples' numbers, they change sign.
    """
    weights: list[Json | None] = []
    for output in step["outputs"]:
        if _has_dtype(output, dtype):
            count = len(output["tensor"]["data"])
            data = [float((-1) ** i * (3 + 10 * number + 2 * i)) for i in range(count)]
            weights.append({**output["tensor"], "data": data})
        else:
            weights.append(None)
    return weights
