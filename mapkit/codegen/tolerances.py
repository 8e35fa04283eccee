"""Turns the `tolerance` of an op that rounds into bounds on the tensors that its cases expect."""

import numpy as np

from mapkit._spec.model import Spec
from mapkit.harness.tensors import Json, decode_tensor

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
    magnitudes = abs(decode_tensor({**tensor, "dtype": _widest(tensor)}))
    return float(magnitudes[np.isfinite(magnitudes)].max(initial=0)) if magnitudes.size else 0.0


def _widest(tensor: Json) -> str:
    return "complex128" if tensor["dtype"].startswith("complex") else "float64"


def tolerant(output: Json, tolerance: float) -> Json:
    """An expected output, with bounds if it has floats."""
    tensor = output.get("tensor")
    if not tolerance or not tensor or tensor["dtype"] not in _BY_DTYPE or not tensor["data"]:
        return output
    factor, extra = _BY_DTYPE[tensor["dtype"]]
    relative = tolerance * factor + extra
    # The absolute bound allows for cancellation. It shrinks with a tensor of tiny numbers.
    return {"tensor": bounded(tensor, relative, relative * min(largest_magnitude(tensor) or 1, 1))}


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
