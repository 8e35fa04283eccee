"""A program under construction. Each call runs on mapkit at once, and becomes a step of a case."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from conformance.differential.calls import Call, rehearse
from conformance.differential.faults import spoil
from conformance.differential.known import KnownDifferences
from conformance.differential.random_values import RandomValues, Shape
from mapkit._spec.model import Op, SpecError
from mapkit.errors import OpError
from mapkit.harness.backends.mapkit import MapkitBackend
from mapkit.harness.comparison import describe_step
from mapkit.harness.reference.interpreter import Interpreter
from mapkit.harness.scope import Scope
from mapkit.harness.snippet import snippet
from mapkit.harness.tensors import Json, encode_tensor, is_data

_SHARE_SPOILED = 0.25


class Handle(NamedTuple):
    argument: Json
    model: Any  # the reference's map, list or table


class Program:
    def __init__(
        self, rng: RandomValues, interpreter: Interpreter, known: KnownDifferences, directory: Path
    ) -> None:
        self.rng = rng
        self.steps: list[Json] = []
        self.left_out: list[str] = []  # for each call left out, the difference that it would show
        self._interpreter, self._known = interpreter, known
        self._mapkit = MapkitBackend()
        self._mapkit_scope, self._model_scope = Scope(directory), Scope(directory)
        self._calls: list[Call] = []
        self._handles: list[Handle] = []
        self._spent_names: set[str] = set()  # taken in the reference, by calls that were left out

    def handles(self, *kinds: type) -> list[Handle]:
        return [handle for handle in self._handles if isinstance(handle.model, kinds)]

    def pick(self, *kinds: type) -> Handle | None:
        """Usually pick the newest handle, so that updates pile up, and sometimes an older one."""
        handles = self.handles(*kinds)
        if not handles:
            return None
        return handles[-1] if self.rng.chance(0.6) else self.rng.choice(handles)

    def value(self, dtype: str, shape: Shape) -> Any:
        """A tensor. Variants are earlier maps and lists: one, or a vector of them."""
        if dtype != "variant":
            return self.rng.tensor(dtype, shape)
        variants = [each.argument for each in self._handles if each.model.dtype.name == dtype]
        if not variants:
            return self.rng.tensor("float32", shape)
        if not shape or not shape[0]:
            return self.rng.choice(variants)
        return {"stack": self.rng.choices(variants, k=shape[0])}

    def call(self, name: str, **given: Any) -> None:
        """Adds the call, perhaps spoiled, unless TensorFlow is known to treat it otherwise."""
        op = self._interpreter.spec.ops[name]
        self._try(op, _encode(op, given))

    def call_again(self, step: Json) -> None:
        self._try(self._interpreter.spec.ops[step["op"]], step["arguments"])

    def _try(self, op: Op, arguments: Json) -> None:
        if not self.rng.for_gradients and self.rng.chance(_SHARE_SPOILED):
            arguments = spoil(self.rng, arguments, [each.argument for each in self._handles])
        values = _resolve(arguments, self._model_scope)
        if values.get("shared_name") in self._spent_names:
            return
        try:
            call = rehearse(self._interpreter, op, values, tuple(self._calls))
        except SpecError as error:
            if re.search(r"give \[variant, .* the reference \(string, ", str(error)):
                return  # the reference takes an array of no handles for one of strings
            raise
        if call.broken and self.rng.for_gradients:
            return
        if difference := self._known.shown_by(call, self.rng.for_gradients):
            self.left_out.append(difference)
            if values.get("shared_name") and not call.broken:
                self._spent_names.add(values["shared_name"])
            return
        if call.table and not call.broken:
            self._interpreter.call(op, values)
        self._add_step(op, arguments, call)

    def _add_step(self, op: Op, arguments: Json, call: Call) -> None:
        step: Json = {"op": op.name, "arguments": arguments}
        try:
            outputs = self._mapkit.call(op.name, _resolve(arguments, self._mapkit_scope))
        except OpError as error:
            outputs = []
            step["error"] = {
                "constraint": call.broken,
                "class": type(error).__name__,
                "message": self._mapkit_scope.abstract(str(error)),
            }
        else:
            step |= {**describe_step(outputs), "unordered": op.is_unordered}
        if ("error" in step) != bool(call.broken):  # the predicates would be misled from here on
            calls = snippet({"steps": [*self.steps, step]})
            raise AssertionError(f"mapkit and the reference differ on the last call of\n{calls}")
        if not op.is_unordered:  # or else each side may have another handle in a given place
            for position, model in enumerate(call.outputs):
                self._keep_handles({"output": [len(self.steps), position]}, model)
        self.steps.append(step)
        self._calls.append(call)
        self._mapkit_scope.outputs.append(outputs)
        self._model_scope.outputs.append(call.outputs)

    def _keep_handles(self, argument: Json, model: Any) -> None:
        if not isinstance(model, np.ndarray):
            self._handles.append(Handle(argument, model))
        elif not is_data(model) and model.ndim == 1:
            for position, each in enumerate(model):
                self._handles.append(Handle({"element": [argument, position]}, each))


def _encode(op: Op, given: dict[str, Any]) -> Json:
    attr_types = {attr.name: attr.type for attr in op.attrs}
    arguments: Json = {}
    for name, value in given.items():
        if name in attr_types:
            arguments[name] = {attr_types[name]: value}
        elif isinstance(value, np.ndarray):
            arguments[name] = {"tensor": encode_tensor(value)}
        elif isinstance(value, list):
            arguments[name] = {"list": [{"tensor": encode_tensor(each)} for each in value]}
        else:
            arguments[name] = value.argument if isinstance(value, Handle) else value
    return arguments


def _resolve(arguments: Json, scope: Scope) -> dict[str, Any]:
    return {name: scope.resolve(argument) for name, argument in arguments.items()}
