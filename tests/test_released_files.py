"""Every release opens the files and pickles in saved/. Add to them, and never write them again."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import mapkit as mk
from mapkit._cli import main

FOLDER = Path(__file__).parent / "saved" / "v1"

# The class; the dtypes; the keys; the values; keys that miss; what those give.
TABLES = {
    "static": (
        "StaticHashTable",
        (mk.string, mk.string),
        ["red", "a longer key", "é\0"],
        ["rouge", "", "ü"],
        ["é"],
        ["?"],
    ),
    "buckets": (
        "StaticVocabularyTable",
        (mk.string, mk.int64),
        [b"red", b"green", b"blue"],
        [0, 1, 2],
        ["teal", "plum", "ocre"],
        [6, 3, 7],
    ),
    "inline": ("StaticHashTable", (mk.int64, mk.int64), [7, 2**40, -3], [102, -5, 101], [8], [-1]),
    "mutable": (
        "MutableHashTable",
        (mk.float32, mk.complex128),
        [0.5, np.inf, 0.0],
        [[[1 + 2j, 3]], [[4, 5j]], [[-1, -1j]]],
        [np.nan],
        [[[0, 1j]]],
    ),
    "dense": (
        "DenseHashTable",
        (mk.int16, mk.float16),
        [[1, 2, 3], [-32768, 0, 32767]],
        [[1, 2], [0.25, 65504]],
        [[-1, -1, -2]],
        [[0.5, -1]],
    ),
    "vocabulary": (
        "Vocabulary",
        (mk.uint64, mk.int64),
        [2**64 - 1, 0, 2**63 + 5],
        [0, 1, 2],
        [2**63 + 4],
        [-1],
    ),
    "string_vectors": (
        "MutableHashTable",
        (mk.string, mk.bool),
        [[b"\xff", b""], [b"a", b"bc"]],
        [True, False],
        [[b"ab", b"c"]],
        [False],
    ),
}

# A later release may rebuild the index, but must then still give these results.
pytestmark = pytest.mark.filterwarnings("ignore:.*private memory")
every_route = pytest.mark.parametrize("route", ["read", "mapped", "pickle"])


def opened(name, route):
    if route == "pickle":
        return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())
    return mk.load(FOLDER / f"{name}.safetensors", mmap=route == "mapped")


@every_route
@pytest.mark.parametrize("name", TABLES)
def test_version_1(name, route, probe):
    cls, dtypes, keys, values, absent, defaults = TABLES[name]
    table = opened(name, route)
    assert type(table) is getattr(mk.lookup, cls)
    assert (table.key_dtype, table.value_dtype) == dtypes
    assert [array.tolist() for array in table.export()] == [keys, values]
    assert table[keys + absent].tolist() == values + defaults
    assert table.contains(keys + absent).tolist() == [True] * len(keys) + [False] * len(absent)


@every_route
@pytest.mark.parametrize(("key", "name"), [(-1, "empty_key"), (-2, "deleted_key")])
def test_reserved_keys(route, key, name):
    with pytest.raises(mk.errors.InvalidArgumentError, match=name):
        opened("dense", route).lookup([key] * 3)


@pytest.mark.parametrize("name", TABLES)
def test_inspect(name):
    assert main(["inspect", str(FOLDER / f"{name}.safetensors")]) == 0


def test_pickled_values():
    values = opened("values", "pickle")
    assert values["tensor"].dtype == mk.int16 and values["tensor"].numpy().tolist() == [[1, 2]]
    assert values["map"][7].numpy().tolist() == [b"a", b"\xff"]
    assert [row.numpy().tolist() for row in values["map"]["rows"]] == [[1, 2], [3, 4], [5, 6]]
    assert values["sparse"][:, 1:].to_dense().numpy().tolist() == [[1.5], [0]]
    assert values["spec"] == mk.TensorSpec([None, 3], mk.string)
    assert values["optimizer"] == mk.optimizers.Adam(0.25)
    gradient = values["gradient"]
    assert (gradient.keys.tolist(), gradient.values.tolist()) == ([7], [[0.5]])


@pytest.mark.needs("torch")
@pytest.mark.parametrize("whole", [True, False], ids=["module", "state dict"])
def test_torch_checkpoints(whole):
    import torch

    if whole:
        bag = torch.load(FOLDER / "bag.module.pt", weights_only=False)
    else:
        bag = mk.torch.EmbeddingBag(2, str, mode="sum", optimizer=mk.optimizers.SGD(0.5))
        bag.load_state_dict(torch.load(FOLDER / "bag.state.pt"))
    bag([["a", "b"]]).sum().backward()
    mk.torch.SparseOptimizer(bag).step()
    assert bag([["a", "b"], ["b"]]).tolist() == [[3, 5], [2.5, 3.5]]
