"""What 0.2.0 saved, beside the samples of its newer file formats in saved/v2 and saved/v3."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import mapkit as mk
from mapkit.harness.backends.mapkit import MapkitBackend
from mapkit.harness.cases import load_cases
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
    files = [json.loads(path.read_bytes()) for path in (FOLDER / "cases").glob("*.json")]
    assert {file["format"] for file in files} == {1, 2, 3, 4}
    assert len(cases) == sum(len(file["cases"]) for file in files)
    assert not any(run_case(case, MapkitBackend()) for case in cases)


@pytest.mark.parametrize(("release", "count"), [("v1", 42), ("0.2.0", 95)])
def test_cases_of_adagrad_under_both_names(release, count):
    cases = load_cases(FOLDER.parent / release / "adagrad_cases")
    assert len(cases) == count
    assert not any(run_case(case, MapkitBackend(), "none") for case in cases)
    reworded = {case["name"] for case in cases if run_case(case, MapkitBackend())}
    # Under an alias, this message names the op itself.
    assert reworded <= {"EmbeddingApplyAdagradV2/violation/table_handle_dtype"}


@pytest.mark.parametrize("name", ["EmbeddingApplyAdagrad", "EmbeddingApplyAdagradV2"])
@pytest.mark.parametrize(
    ("attrs", "row"),
    [
        ({"lr": 2.0}, [-2, -2]),
        ({"lr": 8.0, "eps": 1.0}, [-4, -7]),
        ({"lr": 8.0, "eps": 0.0, "initial_accumulator_value": 15.0}, [-2, -7]),
        ({"lr": 12.0, "eps": 1.0, "initial_accumulator_value": 0.0, "rowwise": True}, [-2, -14]),
    ],
)
def test_adagrad_by_position_and_by_keyword(name, attrs, row):
    ops, op = mk.raw_ops, getattr(mk.raw_ops, name)
    assert pickle.loads(f"cmapkit.generated.trainable\n{name}\n.".encode()) is op
    optimizer = "rowwise_adagrad" if "rowwise" in attrs else "adagrad"
    tables = [ops.AnonymousEmbedding(mk.int64, mk.float32, 2, optimizer) for _ in range(2)]
    for table in tables:
        ops.LookupTableInsertV2(table, [1], [[0, 0]])
    op(tables[0], [1], [[1, 7]], *attrs.values(), name="step")
    op(table_handle=tables[1], keys=[1], gradients=[[1, 7]], **attrs, name="step")
    for table in tables:
        assert ops.LookupTableFindV2(table, 1, [0, 0]).numpy().tolist() == row
