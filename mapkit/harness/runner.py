"""Loads the cases, runs one, and says how it failed."""

import json
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from mapkit.harness.backend import Backend, Call, DifferentiatingBackend, InferringBackend
from mapkit.harness.scope import Scope
from mapkit.harness.soundness import check_soundness
from mapkit.harness.tensors import Json, decode_tensor, encode_tensor, is_data

FORMAT_VERSION = 1


class CaseFileError(Exception):
    pass


def load_cases(directory: Path, pattern: str = "*") -> list[Json]:
    """The cases of the ops whose names match the shell-style pattern.

    Each example comes twice: to be run, and to have its shapes inferred.
    """
    cases = []
    for path in sorted(directory.glob("*.json")):
        try:
            document = json.loads(path.read_bytes())
            if document["format"] != FORMAT_VERSION:
                raise ValueError(f"its format is {document['format']!r}, not {FORMAT_VERSION}")
            cases += [c for c in document["cases"] if fnmatchcase(_op_of(c), pattern)]
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            cause = f"no key {error}" if isinstance(error, KeyError) else error
            raise CaseFileError(f"{path} is not a case file: {cause}") from None
    examples = [
        case
        for case in cases
        if "/example/" in case["name"] and any("outputs" in step for step in case["steps"])
    ]
    return cases + [
        {**case, "name": case["name"].replace("/example/", "/shapes/"), "infer": True}
        for case in examples
    ]


def _op_of(case: Json) -> str:
    if not case["steps"] or not all({"op", "arguments"} <= step.keys() for step in case["steps"]):
        raise ValueError(f"{case['name']} needs steps, each with an op and arguments")
    return str(case["name"]).partition("/")[0]


def is_supported(case: Json, backend: Backend) -> bool:
    if _is_about_gradients(case) and not isinstance(backend, DifferentiatingBackend):
        return False
    if case.get("infer") and not isinstance(backend, InferringBackend):
        return False
    return all(backend.supports(step["op"]) for step in case["steps"])


def _is_about_gradients(case: Json) -> bool:
    return any("gradients" in step for step in case["steps"])


def run_case(case: Json, backend: Backend, checks_messages: bool = True) -> str | None:
    """None if the case passes, or else what went wrong at the first step that failed."""
    with tempfile.TemporaryDirectory(prefix="mapkit-") as directory:
        scope = Scope(Path(directory))
        if _is_about_gradients(case) and isinstance(backend, DifferentiatingBackend):
            return _run_gradients(case["steps"], backend, scope)
        if case.get("infer") and isinstance(backend, InferringBackend):
            return check_soundness(case["steps"], backend, scope)
        for number, step in enumerate(case["steps"], 1):
            failure = _run_step(step, backend, scope, checks_messages)
            if failure is not None:
                rule = f", constraint {step['error'].get('constraint')}" if "error" in step else ""
                return f"step {number}, {step['op']}{rule}: {failure}"
    return None


def _run_step(step: Json, backend: Backend, scope: Scope, checks_messages: bool) -> str | None:
    try:
        arguments = {name: scope.resolve(value) for name, value in step["arguments"].items()}
        expected = step.get("error")
        wanted = f"{expected['class']}: {expected['message']}" if expected else step["outputs"]
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        return f"the step is malformed: {error!r}"
    try:
        outputs = backend.call(step["op"], arguments)
    except Exception as error:
        scope.outputs.append([])
        got = f"{type(error).__name__}: {scope.abstract(str(error))}"
        is_same_class = expected and type(error).__name__ == expected["class"]
        return (
            None
            if got == wanted or (is_same_class and not checks_messages)
            else _mismatch(wanted, got)
        )
    outputs = [np.asarray(each) if isinstance(each, np.generic) else each for each in outputs]
    scope.outputs.append(outputs)
    described = describe_outputs(outputs)
    if not expected and same_outputs(described, step["outputs"], step.get("unordered", False)):
        return None
    return _mismatch(wanted, described)


def _run_gradients(steps: list[Json], backend: DifferentiatingBackend, scope: Scope) -> str | None:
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
            if got != steps[number]["gradients"][name]:
                where = f"step {number + 1}, {steps[number]['op']}, gradient of {name}:"
                return where + _mismatch(steps[number]["gradients"][name], got)
    except Exception as error:
        return f"the gradient failed: {type(error).__name__}: {error}"
    return None


def _mismatch(wanted: object, got: object) -> str:
    return f"\n  expected {wanted}\n  got      {got}"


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
    """Row i of every output, joined, for each i; sorted."""
    columns = []
    for output in outputs:
        count, data = output["tensor"]["shape"][0], output["tensor"]["data"]
        width = len(data) // max(count, 1)
        columns.append([data[row * width : (row + 1) * width] for row in range(count)])
    return sorted(json.dumps(row) for row in zip(*columns, strict=True))
