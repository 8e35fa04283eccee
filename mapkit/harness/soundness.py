"""Checks inference: whatever is hidden of a valid script, it must accept it and agree with it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from mapkit.harness.backends.interface import InferringBackend, Placeholder, as_list
from mapkit.harness.comparison import Failure, in_general
from mapkit.harness.display import show_error, show_origin
from mapkit.harness.program import Unsupported
from mapkit.harness.scope import Scope, flat_arguments, map_arguments
from mapkit.harness.tensors import Json, dtype_of

# For each hidden argument, by its step's number and its name, the shape that is still shown.
_Hidden = dict[tuple[int, str], tuple[int | None, ...] | None]


def check_soundness(
    steps: list[Json], backend: InferringBackend, scope: Scope, announce: Callable[[str], None]
) -> Failure | None:
    """Return None if inference is sound."""
    for hidden in ways_to_hide(steps):
        scope.outputs.clear()
        for number, step in enumerate(steps, 1):
            names = ", ".join(
                f"{name} of step {n} (shape {shape})"
                for (n, name), shape in hidden.items()
                if n <= number
            )
            place = f"step {number}, {step['op']}, with {names or 'nothing'} hidden"
            announce(place)
            failure = _infer_step(number, step, hidden, backend, scope)
            if failure is not None:
                cause = f"{step['op']}: {in_general(failure.cause or failure.text)}"
                return Failure(failure.outcome, f"{place}: {failure.text}", cause)
    return None


def ways_to_hide(steps: list[Json]) -> Iterator[_Hidden]:
    """Hide nothing; then all values, all sizes and all ranks; then one argument at a time."""
    arguments = {
        (number, name): value
        for number, step in enumerate(steps, 1)
        for name, value in flat_arguments(step).items()
    }
    shapes = {at: tuple(x["tensor"]["shape"]) for at, x in arguments.items() if "tensor" in x}
    yield {}
    yield {**shapes}
    yield {at: (None,) * len(shape) for at, shape in shapes.items()}
    yield dict.fromkeys(shapes)
    for at, sizes in shapes.items():
        blanked = [(*sizes[:axis], None, *sizes[axis + 1 :]) for axis in range(len(sizes))]
        yield from ({at: each} for each in (sizes, None, *blanked))
    for at, value in arguments.items():
        if "output" in value:
            yield {at: None}


def hide(arguments: dict[str, Any], number: int, hidden: _Hidden) -> dict[str, Any]:
    """The arguments of the step with this number, with a placeholder for each hidden one."""
    return map_arguments(
        lambda name, value: (
            Placeholder(_dtype_name(value), hidden[number, name])
            if (number, name) in hidden
            else value
        ),
        arguments,
    )


def _dtype_name(value: Any) -> str:
    return dtype_of(value).name if isinstance(value, np.ndarray) else str(value.dtype)


def _infer_step(
    number: int, step: Json, hidden: _Hidden, backend: InferringBackend, scope: Scope
) -> Failure | None:
    if "error" in step:  # a failed step changes nothing, and inference need not foresee it
        scope.outputs.append([])
        return None
    arguments = {name: _resolve(value, scope) for name, value in step["arguments"].items()}
    try:
        returned = backend.infer(step["op"], hide(arguments, number, hidden))
    except Unsupported:
        raise
    except Exception as error:
        cause = scope.abstract(show_error(error))
        return Failure("refuses", cause + show_origin(error), cause)
    outputs = as_list(returned, "infer")
    scope.outputs.append(outputs)
    if len(outputs) != len(step["outputs"]):
        return Failure(
            "other_result", f"inferred {len(outputs)} outputs, not {len(step['outputs'])}"
        )
    for spec, real in zip(outputs, step["outputs"], strict=True):
        shape = real["tensor"]["shape"] if "tensor" in real else step.get("handle_shape", [])
        dtypes = [real["tensor"]["dtype"]] if "tensor" in real else ["resource", "variant"]
        if not (str(spec.dtype) in dtypes and _admits(spec.shape, shape)):
            result = f"{' or '.join(dtypes)} {shape}"
            return Failure(
                "other_result", f"inferred {spec.dtype} {spec.shape}, but it is {result}"
            )
    return None


def _resolve(argument: Json, scope: Scope) -> Any:
    match argument:
        case {"element": [handles, _]}:
            return Placeholder(str(_resolve(handles, scope).dtype), ())
        case {"stack": parts}:
            return Placeholder(str(_resolve(parts[0], scope).dtype), (len(parts),))
        case {"list": items}:
            return [_resolve(item, scope) for item in items]
    return scope.resolve(argument)


def _admits(partial: Sequence[int | None] | None, shape: list[int]) -> bool:
    if partial is None:
        return True
    return len(partial) == len(shape) and all(
        p in (None, s) for p, s in zip(partial, shape, strict=True)
    )
