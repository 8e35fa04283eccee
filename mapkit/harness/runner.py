"""Runs one case, and says how it failed."""

import json
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mapkit.harness.backend import Backend, Call, DifferentiatingBackend, InferringBackend
from mapkit.harness.scope import Scope
from mapkit.harness.soundness import check_soundness
from mapkit.harness.tensors import Json, decode_tensor, encode_tensor, is_data

_LONGEST_SHOWN = 400


class Failure(NamedTuple):
    outcome: str  # one of cases.OUTCOMES, or "other_message"
    text: str


def is_supported(case: Json, backend: Backend) -> bool:
    if _is_about_gradients(case) and not isinstance(backend, DifferentiatingBackend):
        return False
    if "shapes_of" in case and not isinstance(backend, InferringBackend):
        return False
    return all(backend.supports(step["op"]) for step in case["steps"])


def _is_about_gradients(case: Json) -> bool:
    return any("gradients" in step for step in case["steps"])


def run_case(case: Json, backend: Backend, messages: str = "all") -> Failure | None:
    """None if the case passes, or else what went wrong at the first step that failed.

    `messages` says which to compare: "all", "tensorflow" for those worded as there, or "none".
    """
    with tempfile.TemporaryDirectory(prefix="mapkit-") as directory:
        scope = Scope(Path(directory))
        if _is_about_gradients(case) and isinstance(backend, DifferentiatingBackend):
            return _run_gradients(case["steps"], backend, scope)
        if "shapes_of" in case and isinstance(backend, InferringBackend):
            unsound = check_soundness(case["steps"], backend, scope)
            return Failure(*unsound) if unsound else None
        for number, step in enumerate(case["steps"], 1):
            failure = _run_step(step, backend, scope, messages)
            if failure is not None:
                rule = f", constraint {step['error']['constraint']}" if "error" in step else ""
                return failure._replace(text=f"step {number}, {step['op']}{rule}:{failure.text}")
    return None


def _run_step(step: Json, backend: Backend, scope: Scope, messages: str) -> Failure | None:
    arguments = {name: scope.resolve(value) for name, value in step["arguments"].items()}
    expected = step.get("error")
    wanted = f"{expected['class']}: {expected['message']}" if expected else _show(step["outputs"])
    try:
        outputs = backend.call(step["op"], arguments)
    except Exception as error:
        scope.outputs.append([])
        got = f"{type(error).__name__}: {scope.abstract(str(error))}"
        if not expected or type(error).__name__ != expected["class"]:
            return _mismatch("other_error" if expected else "refuses", wanted, got)
        is_compared = messages == "all" or messages == expected.get("wording")
        return _mismatch("other_message", wanted, got) if is_compared and got != wanted else None
    if not isinstance(outputs, list | tuple):
        raise TypeError(f"call gave a {type(outputs).__name__}, not a list of outputs")
    outputs = [np.asarray(each) if isinstance(each, np.generic) else each for each in outputs]
    scope.outputs.append(outputs)
    described = describe_outputs(outputs)
    if not expected and same_outputs(described, step["outputs"], step.get("unordered", False)):
        return None
    return _mismatch("accepts" if expected else "other_result", wanted, _show(described))


def _run_gradients(
    steps: list[Json], backend: DifferentiatingBackend, scope: Scope
) -> Failure | None:
    places = [(number, name) for number, step in enumerate(steps) for name in step["gradients"]]

    def program(call: Call, watched: list[Any]) -> list[Any]:
        for number, step in enumerate(steps):
            arguments = {name: scope.resolve(value) for name, value in step["arguments"].items()}
            arguments |= {name: watched[places.index((number, name))] for name in step["gradients"]}
            scope.outputs.append(call(step["op"], arguments))
        return [
            output
            for step, outputs in zip(steps, scope.outputs, strict=True)
            for output, weight in zip(outputs, step["weights"], strict=True)
            if weight
        ]

    try:
        sources = [scope.resolve(steps[number]["arguments"][name]) for number, name in places]
        weights = [decode_tensor(weight) for step in steps for weight in step["weights"] if weight]
        gradients = backend.gradient(program, sources, weights)
        for (number, name), source, gradient in zip(places, sources, gradients, strict=True):
            got = encode_tensor(np.zeros_like(source) if gradient is None else gradient)
            wanted = steps[number]["gradients"][name]
            if got != wanted:
                where = f"step {number + 1}, {steps[number]['op']}, gradient of {name}:"
                failure = _mismatch("other_result", _show_tensor(wanted), _show_tensor(got))
                return failure._replace(text=where + failure.text)
    except Exception as error:
        return Failure("refuses", f"the gradient failed: {type(error).__name__}: {error}")
    return None


def _mismatch(outcome: str, wanted: str, got: str) -> Failure:
    return Failure(outcome, f"\n  expected {wanted}\n  got      {got}")


def _show(outputs: list[Json]) -> str:
    shown = [_show_tensor(each["tensor"]) if "tensor" in each else "a handle" for each in outputs]
    return "; ".join(shown) or "no error and no outputs"


def _show_tensor(tensor: Json) -> str:
    data = str(tensor["data"][:_LONGEST_SHOWN])
    shown = data if len(data) <= _LONGEST_SHOWN else f"{data[:_LONGEST_SHOWN]}..."
    return f"{tensor['dtype']} of shape {tensor['shape']}: {shown}"


def describe_outputs(outputs: list[Any]) -> list[Json]:
    return [
        {"tensor": encode_tensor(each)} if is_data(each) else {"handle": True} for each in outputs
    ]


def same_outputs(got: list[Json], wanted: list[Json], is_unordered: bool) -> bool:
    """Exact: these ops only move data. Comparing text tells -0.0 from 0.0."""
    if not is_unordered:
        return json.dumps(got, sort_keys=True) == json.dumps(wanted, sort_keys=True)
    headers = [
        [(each["tensor"]["dtype"], each["tensor"]["shape"]) for each in side if "tensor" in each]
        for side in (got, wanted)
    ]
    return len(got) == len(wanted) and headers[0] == headers[1] and _rows(got) == _rows(wanted)


def _rows(outputs: list[Json]) -> list[str]:
    """Row i of every output but the handles, joined, for each i; sorted."""
    columns = []
    for output in (each for each in outputs if "tensor" in each):
        count, data = output["tensor"]["shape"][0], output["tensor"]["data"]
        width = len(data) // max(count, 1)
        columns.append([data[row * width : (row + 1) * width] for row in range(count)])
    return sorted(json.dumps(row) for row in zip(*columns, strict=True))
