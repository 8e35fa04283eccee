"""Checks inference: whatever is hidden of a valid script, it must accept it and agree with it."""

from collections.abc import Iterator, Sequence
from typing import Any

from mapkit.harness.backend import InferringBackend, Placeholder
from mapkit.harness.scope import Scope
from mapkit.harness.tensors import Json

_Blanks = dict[tuple[int, str], Placeholder]  # by step and argument


def check_soundness(
    steps: list[Json], backend: InferringBackend, scope: Scope
) -> tuple[str, str] | None:
    """None, or else the outcome and what went wrong."""
    for blanks in _ways_to_hide(steps):
        scope.outputs.clear()
        for number, step in enumerate(steps):
            failure = _infer_step(number, step, blanks, backend, scope)
            if failure is not None:
                hidden = ", ".join(
                    f"{name} of step {n + 1} (shape {blank.shape})"
                    for (n, name), blank in blanks.items()
                    if n <= number
                )
                where = f"step {number + 1}, {step['op']}, with {hidden or 'nothing'} hidden"
                return failure[0], f"{where}: {failure[1]}"
    return None


def _ways_to_hide(steps: list[Json]) -> Iterator[_Blanks]:
    """Nothing; all values, all sizes or all ranks; then each of one argument's, or one handle."""
    tensors = {
        (number, name): Placeholder(value["tensor"]["dtype"], tuple(value["tensor"]["shape"]))
        for number, step in enumerate(steps)
        for name, value in step["arguments"].items()
        if "tensor" in value
    }
    yield {}
    yield tensors
    yield {at: Placeholder(p.dtype, (None,) * len(p.shape or ())) for at, p in tensors.items()}
    yield {at: Placeholder(p.dtype, None) for at, p in tensors.items()}
    for at, (dtype, shape) in tensors.items():
        sizes = shape or ()
        blanked = [(*sizes[:axis], None, *sizes[axis + 1 :]) for axis in range(len(sizes))]
        yield from ({at: Placeholder(dtype, each)} for each in (sizes, None, *blanked))
    for number, step in enumerate(steps):
        for name, value in step["arguments"].items():
            if "output" in value:
                yield {(number, name): Placeholder("", None)}


def _infer_step(
    number: int, step: Json, blanks: _Blanks, backend: InferringBackend, scope: Scope
) -> tuple[str, str] | None:
    if "error" in step:  # a failed step changes nothing, and inference need not foresee it
        scope.outputs.append([])
        return None
    try:
        arguments = {
            name: _resolve(value, blanks.get((number, name)), scope)
            for name, value in step["arguments"].items()
        }
        outputs = backend.infer(step["op"], arguments)
        scope.outputs.append(outputs)
        for spec, real in zip(outputs, step["outputs"], strict=True):
            shape = real["tensor"]["shape"] if "tensor" in real else step.get("handle_shape", [])
            dtypes = [real["tensor"]["dtype"]] if "tensor" in real else ["resource", "variant"]
            if not (str(spec.dtype) in dtypes and _admits(spec.shape, shape)):
                result = f"{' or '.join(dtypes)} {shape}"
                return "other_result", f"inferred {spec.dtype} {spec.shape}, but it is {result}"
    except Exception as error:
        return "refuses", f"{type(error).__name__}: {error}"
    return None


def _resolve(argument: Json, blank: Placeholder | None, scope: Scope) -> Any:
    match argument:
        case {"output": _} if blank:
            return blank._replace(dtype=str(scope.resolve(argument).dtype))
        case {"element": [handles, _]}:
            return Placeholder(str(scope.resolve(handles).dtype), ())
        case {"stack": parts}:
            return Placeholder(str(_resolve(parts[0], None, scope).dtype), (len(parts),))
    return blank or scope.resolve(argument)


def _admits(partial: Sequence[int | None] | None, shape: list[int]) -> bool:
    if partial is None:
        return True
    return len(partial) == len(shape) and all(
        p in (None, s) for p, s in zip(partial, shape, strict=True)
    )
