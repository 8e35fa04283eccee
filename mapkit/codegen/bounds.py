"""Turns the `tolerance` of an op that rounds into bounds on the tensors that its cases expect."""

import numpy as np

from mapkit._spec.model import Spec
from mapkit.harness.tensors import Json
from mapkit.harness.tolerance import as_numbers

# What a float32 result of a few roundings stays within.
FEW_ROUNDINGS = 1e-6

# A spec's tolerance is for float32. Each dtype has a factor for it, and an amount to add. A 16-bit
# float may be computed in float32 or in itself, so it is allowed a few roundings of its own.
_BY_DTYPE = {
    "float32": (1.0, 0.0),
    "complex64": (1.0, 0.0),
    "float64": (2.0**-29, 0.0),
    "complex128": (2.0**-29, 0.0),
    "float16": (1.0, 2.0**-8),
    "bfloat16": (1.0, 2.0**-5),
}


def bounded(tensor: Json, relative: float, absolute: float) -> Json:
    bounds = {"absolute": float(f"{absolute:.2g}"), "relative": float(f"{relative:.2g}")}
    return {**tensor, "tolerance": bounds}


def largest_magnitude(tensor: Json) -> float:
    """The largest magnitude among the finite elements, or 0 if there are none."""
    magnitudes = abs(as_numbers(tensor))
    return float(magnitudes[np.isfinite(magnitudes)].max(initial=0))


def tolerant(output: Json, tolerance: float, terms: float = 0, dtype: str | None = None) -> Json:
    """An expected output, with bounds if it has floats and no bounds yet.

    `terms` is the size of the terms that it was summed from, if that is known. `dtype` is the one
    that the tensor's own stands in for.
    """
    tensor = output.get("tensor", {})
    if not tolerance or not tensor.get("data") or "tolerance" in tensor:
        return output
    if tensor["dtype"] not in _BY_DTYPE:
        return output
    factor, extra = _BY_DTYPE[dtype or tensor["dtype"]]
    relative = tolerance * factor + extra
    # The absolute bound allows for cancellation. It shrinks with a tensor of tiny numbers.
    size = max(terms, min(largest_magnitude(tensor) or 1, 1))
    return {"tensor": bounded(tensor, relative, relative * size)}


def tolerance_after(steps: list[Json], spec: Spec) -> float:
    """The tolerance of what follows these steps, since a table keeps a rounded value."""
    return max((spec.ops[step["op"]].tolerance for step in steps if "outputs" in step), default=0)


def with_tolerances(steps: list[Json], spec: Spec) -> list[Json]:
    result = []
    for number, step in enumerate(steps):
        tolerance = tolerance_after(steps[: number + 1], spec)
        if tolerance and "outputs" in step:
            step = {**step, "outputs": [tolerant(each, tolerance) for each in step["outputs"]]}
        result.append(step)
    return result
