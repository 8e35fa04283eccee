"""Runs one case, and says how it failed."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mapkit.harness.backends.interface import (
    Backend,
    Call,
    DifferentiatingBackend,
    EmbeddingBackend,
    InferringBackend,
    as_list,
)
from mapkit.harness.display import (
    show_difference,
    show_error,
    show_origin,
    show_outputs,
    show_tensor,
    show_type,
)
from mapkit.harness.scope import Scope, flat_arguments
from mapkit.harness.soundness import check_soundness
from mapkit.harness.tensors import (
    MOST_ELEMENTS,
    Json,
    decode_tensor,
    encode_tensor,
    is_data,
    normalised,
)

_BACKWARD = "the gradient"


class Failure(NamedTuple):
    outcome: str  # one of cases.OUTCOMES, or "other_message"
    text: str


def is_supported(case: Json, backend: Backend) -> bool:
    has_embeddings = isinstance(backend, EmbeddingBackend)
    if is_about_gradients(case) and not isinstance(backend, DifferentiatingBackend):
        return False
    if is_about_gradients(case) and with_rows(case["steps"]) and not has_embeddings:
        return False
    if "shapes_of" in case and not isinstance(backend, InferringBackend):
        return False
    return all(backend.supports(step["op"]) for step in case["steps"])


def is_about_gradients(case: Json) -> bool:
    return "shapes_of" not in case and any("gradients" in step for step in case["steps"])


def with_rows(steps: list[Json]) -> list[int]:
    """The positions of the steps that state the gradient of an embedding's rows."""
    return [number for number, step in enumerate(steps) if "row_gradients" in step]


def run_case(case: Json, backend: Backend, messages: str = "all") -> Failure | None:
    """None if the case passes, or else what went wrong at the first step that failed.

    `messages` says which to compare: "all", "tensorflow" for those worded as there, or "none".
    """
    return CaseRunner(backend, messages).run(case)


@dataclass
class CaseRunner:
    backend: Backend
    messages: str
    folder: str | None = None  # each case gets a temporary folder inside this one
    announce: Callable[[str], None] = lambda place: None  # called before each step runs
    _place: str = ""

    def run(self, case: Json) -> Failure | None:
        steps, backend = case["steps"], self.backend
        with tempfile.TemporaryDirectory(prefix="mapkit-", dir=self.folder) as name:
            directory = Path(name)
            try:
                if "shapes_of" in case and isinstance(backend, InferringBackend):
                    unsound = check_soundness(steps, backend, Scope(directory), self._enter)
                    return Failure(*unsound) if unsound else None
                failure = None
                if is_about_gradients(case) and isinstance(backend, DifferentiatingBackend):
                    # Gradients come first, since the case's mark states how they fail.
                    failure = self._run_gradients(steps, backend, Scope(directory))
                return failure or self._run_steps(steps, Scope(directory))
            except Exception as error:  # raised while reading what the backend returned
                cause = f"the backend breaks the interface: {show_error(error)}{show_origin(error)}"
                return Failure("other_result", f"{self._place}: {cause}")

    def _enter(self, place: str) -> None:
        self._place = place
        self.announce(place)

    def _run_steps(self, steps: list[Json], scope: Scope) -> Failure | None:
        for number, step in enumerate(steps, 1):
            self._enter(f"step {number}, {step['op']}")
            failure = _run_step(step, self.backend, scope, self.messages)
            if failure is not None:
                rule = f", constraint {step['error']['constraint']}" if "error" in step else ""
                return failure._replace(text=f"{self._place}{rule}:{failure.text}")
        return None

    def _run_gradients(
        self, steps: list[Json], backend: DifferentiatingBackend, scope: Scope
    ) -> Failure | None:
        places = [(number, name) for number, step in enumerate(steps) for name in step["gradients"]]

        def program(call: Call, watched: list[Any], watch: Any = None) -> list[Any]:
            scope.outputs.clear()
            by_place = dict(zip(places, watched, strict=True))
            for number, step in enumerate(steps):
                self._enter(f"step {number + 1}, {step['op']}, run for the gradient")
                replaced = {name: by_place[number, name] for name in step["gradients"]}
                outputs = call(step["op"], scope.arguments(step, replaced))
                if len(outputs) != len(step["outputs"]):
                    raise ValueError(f"it gave {len(outputs)} outputs, not {len(step['outputs'])}")
                if "row_gradients" in step:
                    watch(outputs[0])
                scope.outputs.append(outputs)
            self._enter(_BACKWARD)
            return [
                output
                for step, outputs in zip(steps, scope.outputs, strict=True)
                for output, weight in zip(outputs, step["weights"], strict=True)
                if weight
            ]

        sources = [scope.resolve(flat_arguments(steps[number])[name]) for number, name in places]
        weights = [decode_tensor(weight) for step in steps for weight in step["weights"] if weight]
        self._enter(_BACKWARD)
        tables = with_rows(steps)
        try:
            if tables and isinstance(backend, EmbeddingBackend):
                returned = backend.embedding_gradient(program, sources, weights)
            else:
                returned = backend.gradient(program, sources, weights)
        except Exception as error:
            cause = scope.abstract(show_error(error)) + show_origin(error)
            where = f"{_BACKWARD} failed" if self._place == _BACKWARD else self._place
            return Failure("refuses", f"{where}: {cause}")
        gradients = as_list(returned, "gradient")
        if len(gradients) != (count := len(sources) + len(tables)):
            raise ValueError(f"gradient gave {len(gradients)} results for {count} sources")
        for number, pair in zip(tables, gradients[len(sources) :], strict=True):
            if failure := _compare_rows(steps[number]["row_gradients"], pair):
                where = f"step {number + 1}, {steps[number]['op']}, gradient of the rows:"
                return failure._replace(text=where + failure.text)
        for (number, name), source, gradient in zip(places, sources, gradients, strict=False):
            got = np.zeros_like(source) if gradient is None else gradient
            if failure := _compare_gradient(normalised(steps[number]["gradients"][name]), got):
                where = f"step {number + 1}, {steps[number]['op']}, gradient of {name}:"
                return failure._replace(text=where + failure.text)
        return None


def _run_step(step: Json, backend: Backend, scope: Scope, messages: str) -> Failure | None:
    arguments = scope.arguments(step)
    expected = step.get("error")
    stated = [
        {"tensor": normalised(each["tensor"])} if "tensor" in each else each
        for each in step.get("outputs", ())
    ]
    wanted = f"{expected['class']}: {expected['message']}" if expected else show_outputs(stated)
    try:
        returned = backend.call(step["op"], arguments)
    except Exception as error:
        scope.outputs.append([])
        got = scope.abstract(show_error(error))
        if not expected or type(error).__name__ != expected["class"]:
            outcome = "other_error" if expected else "refuses"
            return _mismatch(outcome, wanted, got + show_origin(error))
        is_compared = messages == "all" or messages == expected.get("wording")
        return _mismatch("other_message", wanted, got) if is_compared and got != wanted else None
    outputs = as_list(returned, "call")
    scope.outputs.append(outputs)
    for each in (each for each in outputs if is_data(each) and each.size > MOST_ELEMENTS):
        got = f"a tensor of shape {list(each.shape)}, which is more than a case can hold"
        return _mismatch("accepts" if expected else "other_result", wanted, got)
    described, is_unordered = describe_outputs(outputs), step.get("unordered", False)
    if not expected and same_outputs(described, stated, is_unordered):
        return None
    got = show_outputs(described, outputs) + _first_difference(stated, described, is_unordered)
    return _mismatch("accepts" if expected else "other_result", wanted, got)


def _compare_gradient(wanted: Json, gradient: Any) -> Failure | None:
    """Compare by value, since a gradient of zero may have either sign."""
    if not is_data(gradient):
        return _mismatch("other_result", show_tensor(wanted), f"a {show_type(gradient)}")
    got = encode_tensor(gradient)
    if got == wanted:
        return None
    difference = show_difference("it", wanted, got, lambda item: item)
    return _mismatch("other_result", show_tensor(wanted), show_tensor(got) + difference)


def _compare_rows(wanted: Json, pair: Any) -> Failure | None:
    """Compare by key, in any order. A row of zeros counts as no row."""

    def listed(keys: Any, values: Any) -> tuple[str, list[Any]]:
        rows = zip(encode_tensor(keys)["data"], values.tolist(), strict=True)
        return values.dtype.name, sorted(((key, row) for key, row in rows if any(row)), key=repr)

    expected = listed(decode_tensor(wanted["keys"]), decode_tensor(wanted["values"]))
    got = (expected[0], []) if pair is None else listed(*pair)
    if got == expected:
        return None
    return _mismatch("other_result", f"{expected[0]} {expected[1]}", f"{got[0]} {got[1]}")


def _mismatch(outcome: str, wanted: str, got: str) -> Failure:
    return Failure(outcome, f"\n  expected {wanted}\n  got      {got}")


def _first_difference(wanted: list[Json], got: list[Json], is_unordered: bool) -> str:
    if is_unordered:
        if _headers(wanted) != _headers(got):
            return ""
        unused = Counter(_rows(got))
        for index, row in enumerate(_rows(wanted)):
            unused[row] -= 1
            if unused[row] < 0:
                return f"\n  nothing matches the expected row {index}: {row}"
    return "".join(
        show_difference(f"output {position}", one["tensor"], other["tensor"], json.dumps)
        for position, (one, other) in enumerate(zip(wanted, got, strict=False))
        if "tensor" in one and "tensor" in other
    )


def describe_outputs(outputs: list[Any]) -> list[Json]:
    return [
        {"tensor": encode_tensor(each)} if is_data(each) else {"handle": True} for each in outputs
    ]


def describe_step(outputs: list[Any]) -> Json:
    """The keys of a step that give these outputs."""
    shapes = [getattr(each, "shape", ()) for each in outputs if not is_data(each)]
    step: Json = {"outputs": describe_outputs(outputs)}
    for shape in filter(None, shapes):
        step["handle_shape"] = list(shape)
    return step


def same_outputs(got: list[Json], wanted: list[Json], is_unordered: bool) -> bool:
    """Compare exactly. The comparison is of JSON text, which tells -0.0 from 0.0."""
    if not is_unordered:
        return json.dumps(got, sort_keys=True) == json.dumps(wanted, sort_keys=True)
    return _headers(got) == _headers(wanted) and sorted(_rows(got)) == sorted(_rows(wanted))


def _headers(outputs: list[Json]) -> list[tuple[str, list[int]] | None]:
    tensors = [each.get("tensor") for each in outputs]
    return [(tensor["dtype"], tensor["shape"]) if tensor else None for tensor in tensors]


def _rows(outputs: list[Json]) -> list[str]:
    """Row i of every output but the handles, joined, for each i."""
    columns = []
    for output in (each for each in outputs if "tensor" in each):
        count, data = output["tensor"]["shape"][0], output["tensor"]["data"]
        width = len(data) // max(count, 1)
        columns.append([data[row * width : (row + 1) * width] for row in range(count)])
    return [json.dumps(row) for row in zip(*columns, strict=True)]
