"""Runs one case, and says how it failed."""

import functools
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mapkit._base.paths import ProjectPaths
from mapkit._spec.loader import load_spec
from mapkit._spec.model import Spec
from mapkit.harness.backends.command import CommandBackend
from mapkit.harness.backends.interface import (
    Backend,
    Call,
    CompilingBackend,
    DifferentiatingBackend,
    EmbeddingBackend,
    InferringBackend,
    as_list,
    compiles,
)
from mapkit.harness.cases import kind_of
from mapkit.harness.comparison import (
    Failure,
    Strictness,
    broken_interface,
    compare_error,
    compare_gradient,
    compare_outputs,
    compare_rows,
    in_general,
)
from mapkit.harness.display import show_error, show_origin
from mapkit.harness.lowering import lower, scripts_of
from mapkit.harness.program import Output, Unsupported
from mapkit.harness.scope import Scope, flat_arguments
from mapkit.harness.soundness import check_soundness
from mapkit.harness.tensors import Json, decode_tensor, normalised

_BACKWARD = "the gradient"
# In words, since the reports take the numbers out of a reason.
_ORDINALS = dict(enumerate(["first", "second", "third", "fourth"]))


def what_is_lacking(case: Json, backend: Backend) -> str | None:
    """What keeps the backend from running the case, if anything does."""
    for step in case["steps"]:
        if not backend.supports(step["op"]):
            return f"the op {step['op']}"
    if "shapes_of" in case:
        return None if isinstance(backend, InferringBackend) else "shape inference"
    if not is_about_gradients(case):
        return None
    if not isinstance(backend, DifferentiatingBackend):
        return "gradients"
    if with_rows(case["steps"]) and not isinstance(backend, EmbeddingBackend):
        return "the gradients of embeddings"
    return None


def is_about_gradients(case: Json) -> bool:
    return "shapes_of" not in case and any("gradients" in step for step in case["steps"])


def with_rows(steps: list[Json]) -> list[int]:
    """The positions of the steps that state the gradient of an embedding's rows."""
    return [number for number, step in enumerate(steps) if "row_gradients" in step]


def run_case(case: Json, backend: Backend, messages: str = "all") -> Failure | None:
    """None if the case passes, or else what went wrong at the first step that failed.

    `messages` is as in Strictness. A backend's Unsupported is passed on.
    """
    return CaseRunner(backend, Strictness(messages)).run(case)


@dataclass
class CaseRunner:
    backend: Backend
    strictness: Strictness
    folder: str | None = None  # each case gets a temporary folder inside this one
    announce: Callable[[str], None] = lambda place: None  # called before each step runs
    project: ProjectPaths | None = None  # by default, the one around the current folder
    _place: str = ""

    def run(self, case: Json) -> Failure | None:
        steps, backend = case["steps"], self.backend
        with tempfile.TemporaryDirectory(prefix="mapkit-", dir=self.folder) as name:
            directory = Path(name)
            try:
                if "shapes_of" in case and isinstance(backend, InferringBackend):
                    return check_soundness(steps, backend, Scope(directory), self._enter)
                if compiles(backend):
                    return self._run_programs(case, backend, directory)
                failure = None
                if is_about_gradients(case) and isinstance(backend, DifferentiatingBackend):
                    # Gradients come first, since the case's mark states how they fail.
                    failure = self._run_gradients(steps, backend, Scope(directory))
                return failure or self._run_steps(steps, Scope(directory))
            except Unsupported:
                raise
            except Exception as error:
                failure = broken_interface(error)
                return failure._replace(text=f"{self._place}: {failure.text}")

    def _enter(self, place: str) -> None:
        self._place = place
        self.announce(place)

    def _run_steps(self, steps: list[Json], scope: Scope) -> Failure | None:
        for number, step in enumerate(steps):
            self._enter(f"step {number + 1}, {step['op']}")
            if isinstance(self.backend, CommandBackend):
                arguments = self.backend.arguments_of(step, scope)
            else:
                arguments = scope.arguments(step)
            try:
                returned = self.backend.call(step["op"], arguments)
            except Unsupported:
                raise
            except Exception as error:
                scope.outputs.append([])
                failure = compare_error(step, error, scope, self.strictness)
            else:
                scope.outputs.append(as_list(returned, "call"))
                failure = compare_outputs(step, scope.outputs[-1])
            if failure is not None:
                return _at(number, step, failure)
        return None

    @functools.cached_property
    def _spec(self) -> Spec:
        project = self.project or ProjectPaths.around(Path.cwd())
        return load_spec(project.spec, project.modules)

    def _run_programs(
        self, case: Json, backend: CompilingBackend, directory: Path
    ) -> Failure | None:
        lacking: list[str] = []
        for numbers, script in scripts_of(case["steps"]):
            scope, last = Scope(directory), script[-1]
            self._enter(f"the program up to step {numbers[-1] + 1}, {last['op']}")
            program = lower(script, self._spec, scope, is_model=kind_of(case) == "model")
            try:
                returned = backend.run(program)
            except Unsupported:
                raise
            except Exception as error:
                failure = compare_error(last, error, scope, self.strictness)
                if failure is None:
                    continue
                if "error" in last:
                    return _at(numbers[-1], last, failure)
                return failure._replace(text=f"{self._place}:{failure.text}")
            if len(values := as_list(returned, "run")) != len(program.outputs):
                raise ValueError(f"it gave {len(values)} outputs, not {len(program.outputs)}")
            found = dict(zip(program.outputs, values, strict=True))
            for place, step in enumerate(script):
                if failure := _compare_step(step, place, found):
                    return _at(numbers[place], step, failure)
            lacking += _lacking_outputs(script, found)
        if lacking:  # the others were right, but the case has not passed
            raise Unsupported(f"the backend lacks {lacking[0]}")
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
        except Unsupported:
            raise
        except Exception as error:
            cause = scope.abstract(show_error(error))
            where = f"{_BACKWARD} failed" if self._place == _BACKWARD else self._place
            return Failure("refuses", f"{where}: {cause}{show_origin(error)}", in_general(cause))
        gradients = as_list(returned, "gradient")
        if len(gradients) != (count := len(sources) + len(tables)):
            raise ValueError(f"gradient gave {len(gradients)} results for {count} sources")
        for number, pair in zip(tables, gradients[len(sources) :], strict=True):
            if failure := compare_rows(steps[number]["row_gradients"], pair):
                where = f"step {number + 1}, {steps[number]['op']}, gradient of the rows:"
                return failure._replace(text=where + failure.text)
        for (number, name), source, gradient in zip(places, sources, gradients, strict=False):
            got = np.zeros_like(source) if gradient is None else gradient
            if failure := compare_gradient(normalised(steps[number]["gradients"][name]), got):
                where = f"step {number + 1}, {steps[number]['op']}, gradient of {name}:"
                return failure._replace(text=where + failure.text)
        return None


def _at(number: int, step: Json, failure: Failure) -> Failure:
    rule = f", constraint {step['error']['constraint']}" if "error" in step else ""
    return failure._replace(text=f"step {number + 1}, {step['op']}{rule}:{failure.text}")


def _compare_step(step: Json, number: int, found: dict[Output, Any]) -> Failure | None:
    """Compare the tensors that a program gave for one of its steps, which may be none."""
    given = {at.position: x for at, x in found.items() if at.step == number and x is not None}
    if "error" in step:
        return compare_outputs(step, list(given.values()))
    compared = [n for n, output in enumerate(step["outputs"]) if "tensor" in output and n in given]
    if not compared:
        return None
    # Handles stand in for the other outputs, so that a report gives each tensor its own number.
    places = range(len(step["outputs"]))
    outputs = [step["outputs"][n] if n in compared else {"handle": True} for n in places]
    values = [given[n] if n in compared else None for n in places]
    return compare_outputs({**step, "outputs": outputs}, values)


def _lacking_outputs(steps: list[Json], found: dict[Output, Any]) -> Iterator[str]:
    """The stated tensors for which a program gave None."""
    for number, step in enumerate(steps):
        for position, output in enumerate(step.get("outputs", ())):
            if "tensor" in output and found.get(Output(number, position), output) is None:
                yield f"the {_ORDINALS.get(position, 'later')} output of {step['op']}"
