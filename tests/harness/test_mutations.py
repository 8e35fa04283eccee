"""The suite can fail: it notices each check switched off, and each result or shape spoiled."""

import ast
import inspect
import json

import numpy as np
import pytest
from loaded import CASES, SPEC

import mapkit as mk
from mapkit.codegen.scripts import default_arguments
from mapkit.harness.backends.mapkit import MapkitBackend
from mapkit.harness.runner import run_case
from mapkit.harness.scope import map_arguments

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


def narrowed(array):
    if array.dtype.kind == "c":
        return array.real.astype(array.dtype)
    narrower = {"float64": "f4", "int64": "i4", "uint64": "u4"}
    with np.errstate(over="ignore"):
        return array.astype(narrower[array.dtype.name]).astype(array.dtype)


# The dtype variables of these ops have no data: a list of zeros, an attr alone, a threshold of 0.
WITHOUT_DATA = {
    *("EmptyTensorList/element_dtype", "TensorListReserve/element_dtype"),
    *("TensorMapErase/value_dtype", "SparseAdd/Treal"),
    *("SparseCross/out_type", "SparseCross/internal_type"),
}


@pytest.mark.parametrize("dtype", ["float64", "int64", "uint64", "complex64", "complex128"])
def test_a_backend_that_narrows_a_dtype_fails_every_case_of_that_dtype(dtype):
    """It rounds float64 to float32, cuts an integer to 32 bits, or drops imaginary parts."""

    def narrow(value):
        return narrowed(value) if isinstance(value, np.ndarray) and value.dtype == dtype else value

    class Narrowing(MapkitBackend):
        def call(self, op, arguments):
            given = map_arguments(lambda _, value: narrow(value), arguments)
            return list(map(narrow, super().call(op, given)))

    names = [
        f"{op.name}/dtype/{variable}={dtype}"
        for op in SPEC.canonical_ops
        for variable, members in op.varied.items()
        if np.dtype(dtype) in SPEC.dtype_sets[members]
        and members not in ("index_type", "shape_size")
        and f"{op.name}/{variable}" not in WITHOUT_DATA
    ]
    assert len(names) > 40
    assert [name for name in names if run_case(CASES[name], Narrowing()) is None] == []


@pytest.mark.parametrize("factor", [-5, 1.01])
@pytest.mark.parametrize(
    "op", [op for op in SPEC.canonical_ops if op.differentiable], ids=lambda op: op.name
)
def test_a_scaled_gradient_is_caught(op, factor):
    class Scaling(MapkitBackend):
        def embedding_gradient(self, program, sources, weights):
            return super().embedding_gradient(program, sources, [x * factor for x in weights])

    assert is_caught(f"{op.name}/gradient/", Scaling())


def test_the_wrappers_have_the_defaults_that_the_cases_state():
    for case in (case for name, case in CASES.items() if "/example/" in name):
        for step in case["steps"]:
            op = SPEC.ops[step["op"]]
            assert {attr.name for attr in op.attrs} <= step["arguments"].keys()
        defaults = [default_arguments(SPEC.ops[step["op"]]) for step in case["steps"]]
        steps = [
            {**step, "arguments": {k: x for k, x in step["arguments"].items() if x != own.get(k)}}
            for step, own in zip(case["steps"], defaults, strict=True)
        ]
        if steps != case["steps"]:
            assert run_case({**case, "steps": steps}, MapkitBackend()) is None, case["name"]


@pytest.mark.parametrize(
    "op", [op for op in SPEC.canonical_ops if op.tolerance], ids=lambda op: op.name
)
def test_mapkit_needs_no_tolerance_for_the_examples(op):
    """The tolerance is for other runtimes. mapkit rounds as the reference does."""

    def exact(part):
        return {key: value for key, value in part.items() if key != "tolerance"}

    cases = [case for name, case in CASES.items() if name.startswith(f"{op.name}/example/")]
    assert "tolerance" in json.dumps(cases)
    for case in json.loads(json.dumps(cases), object_hook=exact):
        assert run_case(case, MapkitBackend()) is None, case["name"]


def test_no_gradient_case_has_a_weight_of_one():
    """With that alone, a rule could ignore the gradient that it is given."""
    steps = [step for case in CASES.values() for step in case["steps"] if "weights" in step]
    weights = {x for step in steps for each in step["weights"] if each for x in each["data"]}
    assert len(weights) > 10 and 1 not in weights
