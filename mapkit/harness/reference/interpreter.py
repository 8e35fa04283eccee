"""Calls a reference function, checking the spec's rules before it and its output rules after."""

import ast
import functools
import importlib
from dataclasses import dataclass
from types import CodeType, SimpleNamespace
from typing import Any

import numpy as np

from mapkit import _shapes
from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array, DType
from mapkit._base.messages import message
from mapkit._base.violations import Violation
from mapkit._spec.model import Constraint, Location, Op, Spec, SpecError
from mapkit._spec.rules import names_in, to_python
from mapkit.harness.scope import Scope
from mapkit.harness.tensors import Json, dtype_of, flat_outputs


class Refusal(Exception):
    def __init__(self, constraint: Constraint, text: str) -> None:
        super().__init__(text)
        self.constraint = constraint

    def as_json(self, scope: Scope) -> Json:
        """The `error` of a step."""
        constraint, text = self.constraint, scope.abstract(str(self))
        return {"constraint": constraint.name, "class": constraint.raises, "message": text}


@dataclass(frozen=True)
class _Operand:
    shape: tuple[int, ...]
    dtype: DType
    array: Array

    def numpy(self) -> Array:
        return self.array

    def item(self) -> Any:
        return self.array.item()


def operand(value: Any) -> Any:
    """An array or a handle, or a list of them, as the rules' helpers expect it."""
    if isinstance(value, list):
        return list(map(operand, value))
    return _Operand(value.shape, dtype_of(value), value) if isinstance(value, np.ndarray) else value


def bound_dtype(operand: Any) -> Any:
    """The dtype that an input gives to its dtype attr."""
    return (operand[0] if isinstance(operand, list) else operand).dtype


@functools.cache
def _compiled(rule: ast.expr, dtype_sets: tuple[str, ...]) -> CodeType:
    return compile(to_python(rule, dtype_sets), "<rule>", "eval")


class Interpreter:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        sets = SimpleNamespace(**{name: set(members) for name, members in spec.dtype_sets.items()})
        self._modules = {"_shapes": _shapes, "dtypes": dtypes, "dtype_sets": sets}

    def evaluate(self, rule: ast.expr, names: dict[str, Any], where: Location) -> Any:
        try:
            return eval(_compiled(rule, tuple(self.spec.dtype_sets)), dict(self._modules), names)
        except Exception as error:
            raise SpecError(where, f"{ast.unparse(rule)!r} fails: {error}") from None

    def call(self, op: Op, arguments: dict[str, Any]) -> list[Any]:
        """The op's outputs. Raises Refusal for the first constraint that is broken."""
        values = {each.name: arguments.get(each.name) for each in op.inputs}
        for attr in op.attrs:
            read = getattr(attrs, f"read_{attr.type}")
            values[attr.name] = read(arguments.get(attr.name, attr.default), attr.name)
        names = {name: operand(value) for name, value in values.items()}
        names |= {each.binds: bound_dtype(names[each.name]) for each in op.inputs if each.binds}
        absent = set(op.optional) - set(arguments)
        for constraint in op.all_constraints:
            rule = constraint.require
            if rule is None or (absent and absent & names_in(rule)):
                continue
            for position in range(len(names[constraint.each]) if constraint.each else 1):
                names |= {"position": position} if constraint.each else {}
                if not self.evaluate(rule, names, constraint.where):
                    raise self._refusal(constraint, names)
        module = importlib.import_module(f"{self.spec.modules.reference}.{op.family}")
        try:
            result = getattr(module, op.kernel)(*(values[name] for name in op.kernel_arguments))
        except Violation as violation:
            name, *found = violation.args
            for constraint in op.constraints:
                if constraint.name == name and len(constraint.kernel_values) == len(found):
                    names.update(zip(constraint.kernel_values, found, strict=True))
                    raise self._refusal(constraint, names) from None
            cause = f"{op.name} needs a kernel constraint {name!r} with {len(found)} values"
            raise SpecError(op.where, cause) from None
        outputs = () if result is None else result if isinstance(result, tuple) else (result,)
        outputs = tuple(np.asarray(x) if isinstance(x, np.generic) else x for x in outputs)
        self._check_outputs(op, outputs, names)
        return flat_outputs(outputs)

    def _refusal(self, constraint: Constraint, names: dict[str, Any]) -> Refusal:
        fields = [
            self.evaluate(field, names, constraint.where) for field in constraint.message.fields
        ]
        return Refusal(constraint, message(constraint.message.template, *fields))

    def _check_outputs(self, op: Op, outputs: tuple[Any, ...], names: dict[str, Any]) -> None:
        if len(outputs) != len(op.outputs):
            raise SpecError(op.where, f"the reference gives {op.name} {len(outputs)} outputs")
        for output, value in zip(op.outputs, outputs, strict=True):
            if not all(hasattr(x, "dtype") for x in (value if output.count else [value])):
                raise SpecError(output.where, f"the reference must give {output.name} as an array")
            if output.count and len(value) != self.evaluate(output.count, names, output.where):
                raise SpecError(output.where, f"the reference gives {len(value)} of {output.name}")
            stated = [
                self.evaluate(rule, names, output.where) for rule in (output.dtype, output.shape)
            ]
            for actual in ((dtype_of(x), x.shape) for x in (value if output.count else [value])):
                if not (stated[0] == actual[0] and stated[1] == actual[1]):
                    cause = f"the rules for {output.name} give {stated}, but the reference {actual}"
                    raise SpecError(output.where, cause)
