"""Turns a script of op calls into the steps of a case, running each on the reference."""

import ast
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import DType, OpaqueDType
from mapkit._spec.model import Attr, Input, Op, Script, blame, by_output
from mapkit.codegen.bounds import tolerance_after, tolerant
from mapkit.codegen.literals import MAKERS, as_bytes, to_array, within_limits
from mapkit.harness.comparison import compare_outputs, describe_outputs, describe_step
from mapkit.harness.reference.interpreter import Interpreter, Refusal, bound_dtype, operand
from mapkit.harness.scope import Scope
from mapkit.harness.tensors import Json, dtype_of, encode_item, encode_tensor
from mapkit.harness.validation import check_argument

_MOST_TURNS = 256


@dataclass(frozen=True)
class _Argument:
    """A value that is already in the form that a step takes."""

    json: Json


class CaseBuilder:
    def __init__(self, interpreter: Interpreter, scope: Scope, bound: Mapping[str, DType]) -> None:
        self.steps: list[Json] = []
        self.renamed: dict[str, str] = {}  # op -> the alias to call in its place
        self.checks_results = True  # off when the script's literals are meant for another dtype
        self._interpreter = interpreter
        self._scope = scope
        self._names: dict[str, Any] = {**dtypes.BY_NAME, "nan": math.nan, "inf": math.inf, **bound}
        self._files = 0

    def run(self, script: Script, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            with blame(script.place_of(statement)):
                self._run(statement)

    def _run(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Assign([ast.Name(name)], value):
                self._names[name] = self._evaluate(value)
            case ast.Assign([ast.Tuple(targets)], value):
                names = [ast.unparse(target) for target in targets]
                self._names.update(zip(names, self._evaluate(value), strict=True))
            case ast.Expr(ast.Compare(ast.Call() as call, [ast.Eq()], [expected])):
                self._expect(call, expected)
            case ast.Expr(ast.Call() as call):
                self._call(call)
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), [count]), body, []):
                self._run_loop(name, self._evaluate(count), body)
            case _:
                raise ValueError("expected an op call, an assignment, `call == result` or a loop")

    def _run_loop(self, counter: str, count: int, body: list[ast.stmt]) -> None:
        if not 2 <= count <= _MOST_TURNS or any(isinstance(each, ast.For) for each in body):
            raise ValueError(f"a loop has 2 to {_MOST_TURNS} turns, and no loop inside it")
        start = len(self.steps)
        for turn in range(count):
            self._names[counter] = turn
            for statement in body:
                self._run(statement)
        if start == len(self.steps):
            raise ValueError("a loop must call an op")
        self.steps[start]["loop"] = {"length": (len(self.steps) - start) // count, "count": count}

    def _expect(self, call: ast.Call, expected: ast.expr) -> None:
        match expected:
            case ast.Call(ast.Name("fails"), [ast.Name(constraint)]):
                self.expect_refusal(call, constraint, [])
                return
        op, outputs = self._call(call), self._scope.outputs[-1]
        literal = self._evaluate(expected)
        literals = literal if isinstance(literal, tuple) else (literal,)
        if len(literals) == len(op.outputs):
            pairs = zip(op.outputs, literals, strict=True)
            literals = tuple(
                x for output, part in pairs for x in (part if output.count else [part])
            )
        if len(literals) != len(outputs):
            raise ValueError(f"{op.name} has {len(outputs)} outputs, not {len(literals)}")
        if self.checks_results:
            stated = [to_array(x, dtype_of(y)) for x, y in zip(literals, outputs, strict=True)]
            tolerance = tolerance_after(self.steps, self._interpreter.spec)
            wanted = [tolerant(each, tolerance) for each in describe_outputs(stated)]
            if compare_outputs({**self.steps[-1], "outputs": wanted}, outputs):
                shown = [each.tolist() if each.size else each for each in outputs]
                raise ValueError(f"the reference gives {shown}")

    def expect_refusal(self, call: ast.Call, name: str, overrides: list[ast.keyword]) -> None:
        op, arguments = self._arguments(call, overrides)
        try:
            self._execute(op, arguments)
        except Refusal as refusal:
            error = refusal.as_json(self._scope)
            if (broken := error["constraint"]) != name:
                raise ValueError(
                    f"this breaks {broken!r}, not {name!r}: {error['message']}"
                ) from None
            self.steps.append({"op": op.name, "arguments": arguments, "error": error})
            self._scope.outputs.append([])
        else:
            raise ValueError(f"this call succeeds, but should break {name!r}")

    def _call(self, call: ast.Call) -> Op:
        op, arguments = self._arguments(call, [])
        outputs = self._execute(op, arguments)
        step: Json = {"op": op.name, "arguments": arguments, **describe_step(outputs)}
        self.steps.append({**step, "unordered": True} if op.is_unordered else step)
        self._scope.outputs.append(outputs)
        return op

    def _execute(self, op: Op, arguments: Json) -> list[Any]:
        values = {name: self._scope.resolve(value) for name, value in arguments.items()}
        return self._interpreter.call(op, values)

    def _arguments(self, call: ast.Call, overrides: list[ast.keyword]) -> tuple[Op, Json]:
        ops, name = self._interpreter.spec.ops, ast.unparse(call.func)
        if name not in ops:
            raise ValueError(f"unknown op {name!r}")
        parameters = ops[name].parameters
        if len(call.args) > len(parameters):
            raise ValueError(f"{name} takes {len(parameters)} arguments")
        given = dict(zip(parameters, call.args, strict=False))
        for keyword in [*call.keywords, *overrides]:
            given[str(keyword.arg)] = _replaced(given.get(str(keyword.arg)), keyword.value)
        op = ops[self.renamed.get(name, name)]
        has_default = {attr.name for attr in op.attrs if not attr.is_required}
        if strays := given.keys() - {each.name for each in op.inputs + op.attrs}:
            raise ValueError(f"{name} has no argument {min(strays)!r}")
        if missing := set(parameters) - given.keys() - has_default:
            raise ValueError(f"{name} needs the argument {min(missing)!r}")
        arguments: Json = {}
        known: dict[str, Any] = {}
        for each in op.inputs:
            if each.name not in op.optional:
                rule = each.convert_to
                dtype = self._interpreter.evaluate(rule, known, op.where) if rule else None
                if overrides and dtype is dtypes.resource:  # a violation's handle has no literals
                    dtype = None
                arguments[each.name] = _input_argument(
                    each, self._evaluate(given[each.name]), dtype
                )
                check_argument(arguments[each.name], each.name, self.steps)
                known[each.name] = operand(self._scope.resolve(arguments[each.name]))
                if each.binds:
                    known[each.binds] = bound_dtype(known[each.name])
        for attr in op.attrs:
            if attr.name in given:
                arguments[attr.name] = _attr_argument(attr, self._evaluate(given[attr.name]))
                check_argument(arguments[attr.name], attr.name, self.steps)
        return op, arguments

    def _evaluate(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.List(items):
                return within_limits([self._evaluate(item) for item in items])
            case ast.Tuple(items):
                return within_limits(tuple(self._evaluate(item) for item in items))
            case ast.UnaryOp(ast.USub(), negated):
                return -self._evaluate(negated)
            case ast.BinOp(ast.Constant(2), ast.Pow(), ast.Constant(int(power))) if power <= 64:
                return 2**power
            case ast.BinOp(left, ast.Sub(), right):
                return self._evaluate(left) - self._evaluate(right)
            case ast.Subscript(handles, ast.Constant(int(position))):
                if isinstance(whole := self._evaluate(handles), list):
                    return whole[position]
                return _Argument({"element": [whole.json, position]})
            case ast.Name(name) if name in self._names:
                return self._names[name]
            case ast.Name(name):
                raise ValueError(f"unknown name {name!r}")
            case ast.Call(ast.Name(name), arguments) if name in MAKERS:
                return MAKERS[name](*map(self._evaluate, arguments))
            case ast.Call(ast.Name("column"), [matrix, ast.Constant(int(position))]):
                return self._scope.resolve(self._evaluate(matrix).json)[:, position].copy()
            case ast.Call(ast.Name("path"), [ast.Constant(str(name))]):
                return _Argument({"file": name})
            case ast.Call(ast.Name("file"), [ast.Constant(content), *times]) if len(times) <= 1:
                self._files += 1
                text = encode_item(as_bytes(content))
                repeat = {"repeat": self._evaluate(times[0])} if times else {}
                return _Argument({"file": f"{self._files}.txt", "content": text, **repeat})
            case ast.Call(ast.Name(name), [literal]) if _is_dtype(self._names.get(name)):
                return to_array(self._evaluate(literal), self._names[name])
            case ast.Call():
                op, step = self._call(node), len(self.steps) - 1
                flat = [
                    _Argument({"output": [step, i]}) for i in range(len(self._scope.outputs[-1]))
                ]
                outputs = by_output(op.outputs, flat)
                return outputs[0] if len(outputs) == 1 else tuple(outputs)
        raise ValueError(f"{ast.unparse(node)!r} is not allowed in an example")


def default_arguments(op: Op) -> Json:
    return {x.name: _attr_argument(x, x.default) for x in op.attrs if not x.is_required}


def _attr_argument(attr: Attr, value: Any) -> Json:
    if attr.type == "ints" and isinstance(value, list):
        value = [encode_item(item) for item in value]
    return {attr.type: value.name if attr.type == "dtype" else encode_item(value)}


def _is_dtype(value: object) -> bool:
    return isinstance(value, np.dtype | OpaqueDType)


def _replaced(old: ast.expr | None, new: ast.expr) -> ast.expr:
    """`new`; or if that is `at(i, x)`, the list `old` with x as its item i."""
    match old, new:
        case ast.List(items), ast.Call(ast.Name("at"), [position, item]):
            items = list(items)
            items[ast.literal_eval(position)] = item
            return ast.List(items)
    return new


def _input_argument(input: Input, value: Any, dtype: DType | None) -> Json:
    if not input.is_list:
        return _tensor_argument(value, dtype)
    if not isinstance(value, list):
        raise ValueError(f"{input.name} must be a list of tensors")
    return {"list": [_tensor_argument(item, dtype) for item in value]}


def _tensor_argument(value: Any, dtype: DType | None) -> Json:
    if isinstance(value, _Argument):
        return value.json
    if isinstance(value, list) and value and all(isinstance(item, _Argument) for item in value):
        return {"stack": [item.json for item in value]}
    return {"tensor": encode_tensor(to_array(value, dtype))}
