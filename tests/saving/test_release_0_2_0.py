"""What 0.2.0 saved, beside the samples of its newer file formats in saved/v2 and saved/v3."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import mapkit as mk
from mapkit.harness.backends.mapkit import MapkitBackend
from mapkit.harness.cases import format_of, load_cases
from mapkit.harness.runner import run_case

FOLDER = Path(__file__).parents[1] / "saved" / "0.2.0"
# Some keys, and what they give.
TABLES = {
    "static_ids": ([7, 2**40, 8], [0, 1, -1]),
    "static_words": (["ash", "longer than sixteen bytes", "oak"], ["é", "b", "?"]),
    "mutable": (["a", "b"], [[1.5, 2], [0, 0]]),
    "dense": ([3, 4], [30, 0]),
    "buckets": (["a", "b"], [0, 1]),
    "vocabulary": (["y", "z"], [1, -1]),
    "embedding": (["a", "b"], [[-0.5, -0.5], [0, 0]]),
    "bfloat16": ([1, 2], [1.5, 0]),
}

# A later release may rebuild the index, but must then still give these results.
pytestmark = pytest.mark.filterwarnings("ignore:.*private memory")


def unpickled(name):
    return pickle.loads((FOLDER / "objects.pickle").read_bytes())[name]


@pytest.mark.parametrize("route", ["read", "mapped", "pickle"])
@pytest.mark.parametrize("name", TABLES)
def test_tables(name, route):
    path, (keys, values) = FOLDER / f"{name}.safetensors", TABLES[name]
    table = unpickled(name) if route == "pickle" else mk.load(path, mmap=route == "mapped")
    assert table.lookup(keys).tolist() == values


def test_tensors_and_arrays():
    assert (unpickled("sparse")[1:] @ np.array([1, 10])).numpy().tolist() == [20]
    assert unpickled("array").write(2, 3).stack().numpy().tolist() == [1, 2, 3]
    tensor = unpickled("tensor")
    assert (tensor.dtype, tensor.numpy().tolist()) == (mk.bfloat16, [1.5])
    assert [each.numpy().tolist() for each in unpickled("pieces").output_values] == [[1], [2]]


def test_layers():
    assert unpickled("strings")(["b", "z", ""]).tolist() == [3, 1, 0]
    assert unpickled("integers")([9, 5]).tolist() == [2, 0]
    hashing = unpickled("hashing")
    assert hashing(["a"]) == mk.preprocessing.Hashing(100, salt=7)(["a"])


def test_public_functions_and_classes_are_found_again():
    found = pickle.loads((FOLDER / "callables.pickle").read_bytes())
    assert len(found) > 200
    for name, value in found.items():
        module, _, member = name.rpartition(".")
        assert value is getattr(getattr(mk, module) if module else mk, member), name


def test_cases_of_each_format():
    cases = load_cases(FOLDER / "cases")
    assert set(map(format_of, cases)) == {1, 2, 3, 4}
    assert not any(run_case(case, MapkitBackend()) for case in cases)
