"""No public call lets a raw MemoryError out."""

import importlib
import inspect
import itertools

import numpy as np
import pytest

import mapkit as mk
from mapkit._base.memory_errors import translates
from mapkit._native.support.memory import fail_allocation

# These allocate no array of their own, apart from what the ops that they call do.
EXEMPT = {"eval_shape", "custom_gradient", "stop_gradient", "TensorSpec", "TextFileIndex"}
EXEMPT |= {"UnconnectedGradients"}


@pytest.mark.parametrize(
    "name",
    [
        *("", ".lookup", ".preprocessing", ".sparse", ".strings"),
        pytest.param(".ray", marks=pytest.mark.needs("ray")),
    ],
)
def test_every_public_function_and_method_translates(name):
    module, functions = importlib.import_module(f"mapkit{name}"), {}
    for member in set(module.__all__) - EXEMPT:
        functions[member] = value = getattr(module, member)
        for method in dir(value) if inspect.isclass(value) else ():
            if not method.startswith("_") or method in ("__init__", "__call__"):
                found = getattr(value, method)
                functions[f"{member}.{method}"] = getattr(found, "__func__", found)
    in_python = {name: each for name, each in functions.items() if inspect.isfunction(each)}
    assert len(in_python) >= 3
    assert [name for name, each in in_python.items() if not translates(each)] == []


INDICES, VALUES = np.arange(40).reshape(20, 2) % 7, np.ones(20)
SP, ROWS = mk.SparseTensor(INDICES, VALUES, [7, 7]), mk.ragged([["a", "b"], [], ["c", None]])
MATRIX, DENSE = SP.to_scipy(), np.eye(7)
CALLS = {
    "gather": lambda: mk.sparse.gather(SP, [0, 0, 3]),
    "SparseTensor": lambda: mk.SparseTensor(INDICES, VALUES, [7, 7]),
    "from_scipy": lambda: mk.SparseTensor.from_scipy(MATRIX),
    "from_dense": lambda: mk.sparse.from_dense(DENSE),
    "to_dense": SP.to_dense,
    "slicing": lambda: SP[1:, 2:],
    "product": lambda: SP @ DENSE,
    "sum": lambda: SP + SP,
    "scaled repeats": lambda: mk.SparseTensor([[1], [0], [1]], [True] * 3, [2]) * 2,
    "promoted repeats": lambda: mk.SparseTensor([[0, 1], [0, 1]], [True] * 2, [1, 7]) @ DENSE,
    "sparse rows": lambda: mk.ragged(SP),
    "to_list": ROWS.to_list,
    "padded": ROWS.padded,
    "values": lambda: mk.ragged([["a"], ["b", "c"]]).values,
    "ragged": lambda: mk.ragged([[1], [2, 3]]),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_each_allocation_of_a_sparse_or_ragged_call_fails_in_turn(call):
    call()
    for after in itertools.count():
        fail_allocation(after, arrays=True)
        try:
            call()
        except mk.errors.ResourceExhaustedError:
            continue
        finally:
            has_failed = fail_allocation(None)
        if not has_failed:
            break
    assert after > 0
