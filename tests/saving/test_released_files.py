"""Every release opens the files and pickles in saved/. Add to them, and never write them again."""

import pickle
import pkgutil
from pathlib import Path

import numpy as np
import pytest

import mapkit as mk
from mapkit._cli import main

FOLDER = Path(__file__).parents[1] / "saved" / "v1"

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


@pytest.mark.needs("torch")
@pytest.mark.parametrize("whole", [True, False], ids=["objects", "state dicts"])
def test_training_resumes(whole):
    import torch

    saved = torch.load(FOLDER / "training.pt", weights_only=False)
    module, optimizer = saved["module"], saved["optimizer"]
    if not whole:
        module = mk.torch.Embedding(2, optimizer=mk.optimizers.Adagrad(9.0), min_count=2)
        optimizer = mk.torch.SparseOptimizer(module)
        module.load_state_dict(saved["module state"])
        optimizer.load_state_dict(saved["optimizer state"])
    module(torch.tensor([7, 8])).sum().backward()  # key 8 was seen once, and is admitted now
    optimizer.step()
    assert module.table[[7, 8]][:, 0].tolist() == pytest.approx([-0.5 - 0.5 / 5**0.5, -0.5])
    assert saved["functions"] == [mk.torch.gather_rows, mk.torch.sparse_slice]


@pytest.fixture
def objects():
    return opened("objects", "pickle")


@pytest.mark.parametrize(
    ("name", "key_dtype", "keys"), [("ids", mk.int64, [7, 8]), ("text", str, ["a", "é"])]
)
def test_gradients_from_a_tape(objects, name, key_dtype, keys):
    gradient = objects[f"tape gradient of {name}"]
    embedding = mk.Embedding(1, key_dtype, optimizer=mk.optimizers.SGD(1), init_std=0)
    embedding(keys)
    embedding.apply_gradients(gradient)
    assert embedding[keys].tolist() == [[-2], [-1]]
    assert gradient.keys.tolist() == keys


def test_initializers(objects, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("words.txt").write_text("a\né\n", "utf-8")
    Path("prices.csv").write_text('item;price\n"é;";1\n"é;";2.5\nbeyond;3\n', "cp1252")
    tables = [mk.lookup.StaticHashTable(objects[name], 0) for name in ("pairs", "lines", "columns")]
    assert [[array.tolist() for array in table.export()] for table in tables] == [
        [["a", "b"], [[1, 2], [3, 4]]],
        [["a", "é"], [0, 1]],
        [["é;".encode()], [2.5]],
    ]
    assert objects["index"] is mk.lookup.TextFileIndex.LINE_NUMBER


def test_inferred_specs(objects):
    stacked = mk.eval_shape(mk.list_ops.tensor_list_stack, objects["inferred list"], mk.float32)
    assert stacked == mk.TensorSpec([None, 3], mk.float32)
    with pytest.raises(mk.errors.InvalidArgumentError, match="Expected string got float"):
        mk.eval_shape(mk.raw_ops.LookupTableFindV2, objects["inferred table"], 1.5, 0)
    assert objects["inferred sparse"].shape == (2, 2)


def test_other_objects(objects):
    assert mk.sparse.gather_rows(objects["unsorted sparse"], [0]).values.numpy().tolist() == [2.5]
    assert objects["optimizers"] == [
        mk.optimizers.SGD(0.5),
        mk.optimizers.Adagrad(0.25, eps=0.125),
        mk.optimizers.Adam(0.5, 0.25, betas=(0.5, 0.75), eps=0.125),
    ]
    assert objects["dtypes"] == [mk.string, mk.variant, mk.resource, mk.float16]
    assert [row.numpy().tolist() for row in objects["unset list"]] == [[0, 0], [5, 6]]
    assert [float(each[1]) for each in objects["array of maps"]] == [2.5, 2.5]
    assert objects["outputs"].output_indices.numpy().tolist() == [[0, 0]]


def test_errors(objects):
    assert len(objects["errors"]) == 17
    for error in objects["errors"]:
        assert (type(error), error.message) == (getattr(mk.errors, type(error).__name__), "why")
    for name, built_in in (("missing key", KeyError), ("bad index", IndexError)):
        assert isinstance(objects[name], built_in)
        assert isinstance(objects[name], mk.errors.InvalidArgumentError)


def test_functions_and_classes():
    """A pickle names those that a user's object holds, as a `functools.partial` does."""
    for name, value in opened("callables", "pickle").items():
        assert value is pkgutil.resolve_name(name)
