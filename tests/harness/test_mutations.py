"""The suite can fail: it notices each check switched off, and each result or shape spoiled."""

import ast
import inspect

import numpy as np
import pytest
from loaded import CASES, SPEC

import mapkit as mk
from mapkit.harness.backends.mapkit import MapkitBackend
from mapkit.harness.runner import run_case

each_op = pytest.mark.parametrize("op", SPEC.canonical_ops, ids=lambda op: op.name)


def is_caught(prefix, backend):
    return any(run_case(case, backend) for name, case in CASES.items() if name.startswith(prefix))


def is_check(statement):
    if isinstance(statement, ast.For):  # over the positions of a list
        [statement] = statement.body
    return isinstance(statement, ast.If) and isinstance(statement.body[-1], ast.Raise)


@each_op
def test_each_check_is_needed(op, monkeypatch):
    wrapper = getattr(mk.raw_ops, op.name)
    checks = [constraint for constraint in op.all_constraints if constraint.require]
    module = ast.parse(inspect.getsource(wrapper))
    [work] = [statement for statement in module.body[0].body if isinstance(statement, ast.Try)]
    body = work.body
    raising = list(filter(is_check, body))
    for constraint, check in zip(checks, raising, strict=True):
        work.body = [statement for statement in body if statement is not check]
        names = dict(wrapper.__globals__)
        exec(compile(module, op.name, "exec"), names)
        monkeypatch.setattr(mk.raw_ops, op.name, names[op.name])
        assert is_caught(f"{op.name}/violation/{constraint.name}", MapkitBackend()), constraint.name


def spoiled(value):
    if isinstance(value, mk.TensorMap):
        return mk.map_ops.tensor_map_insert(value, "stray", 0)
    if isinstance(value, mk.TensorList):
        return mk.list_ops.tensor_list_resize(value, len(value) + 1)
    if isinstance(value, np.ndarray):
        return np.asarray(~value if value.dtype == bool else value + 1, value.dtype)
    if value.shape:
        return value[::-1]
    return mk.raw_ops.AnonymousHashTable(mk.bool, mk.bool)


@each_op
def test_each_result_is_checked(op):
    class Spoiling(MapkitBackend):
        def call(self, name, arguments):
            if name == op.name and not op.outputs:
                return []  # the op does nothing
            outputs = super().call(name, arguments)
            if name == op.name:
                outputs[position] = spoiled(outputs[position])
            return outputs

    for position in range(max(len(op.outputs), 1)):
        assert is_caught(f"{op.name}/example/", Spoiling()), position


@each_op
def test_a_wrong_inference_is_caught(op):
    class Guessing(MapkitBackend):
        def infer(self, name, arguments):
            outputs = super().infer(name, arguments)
            if name == op.name and not outputs:
                raise ValueError("refused")
            return [mk.TensorSpec([9, 9], x.dtype) if name == op.name else x for x in outputs]

    assert is_caught(f"{op.name}/shapes/", Guessing())
