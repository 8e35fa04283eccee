"""EmbeddingCollection, against the same tables read one by one through the ops."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from common import whole_state

import mapkit as mk
from mapkit.errors import InvalidArgumentError
from mapkit.optimizers import SGD, Adagrad, Adam

torch = pytest.importorskip("torch")
mt = pytest.importorskip("mapkit.torch")
unpack_tables = pytest.importorskip("mapkit.torch._packing").unpack_tables
pytestmark = pytest.mark.needs("torch")
each = pytest.mark.parametrize

BATCH = {
    "user": [7, None, 8],
    "item": [1, 2, 1],
    "history": [[1, 2], [], [3, None]],
    "word": ["a", "b", "a"],
}


def collection(**settings):
    settings = {"optimizer": Adagrad(0.5), "init_std": 1, **settings}
    items, words = (
        mk.Embedding(2, seed=1, **settings),
        mk.Embedding(1, str, dtype=mk.float64, seed=2, **settings),
    )
    features = {"user": 3, "item": items, "word": words, "history": items}
    return mt.EmbeddingCollection(features, **settings)


@each("threads", [1, 3])
@each("mode", ["mean", "sum", "sqrtn"])
@each("rule", [SGD(0.1), Adagrad(0.1, rowwise=True, initial_accumulator_value=0.1), Adam(0.1, 0.1)])
@each("examples", [0, 5, 3000])
def test_it_equals_the_ops_bit_for_bit(threads, mode, rule, examples, probe):
    mk.set_num_threads(threads)
    settings = {"optimizer": rule, "min_count": 2, "max_size": 2000, "track_changes": True}
    features = mt.EmbeddingCollection({"one": 3, "bag": 17, "rows": 4}, mode=mode, **settings)
    tables = copy.deepcopy(dict(features.tables))
    optimizer, random = mt.SparseOptimizer(features), np.random.default_rng(0)
    for turn in range(3):
        ids = random.integers(max(examples // 2, 4), size=(examples, 4)) + turn * (examples // 3)
        splits = np.sort(
            np.append(
                random.integers(examples + 1, size=max(examples - 1, 0)),
                [0, examples][: examples + 1],
            )
        )
        batch = {
            "one": torch.tensor(ids[:, 0]),
            "bag": torch.tensor(ids),
            "rows": mk.Ragged(ids[:, 1], splits),
        }
        gradient = random.normal(size=(examples, 24)).astype(np.float32)
        found = features(batch)
        found.backward(torch.from_numpy(gradient))
        optimizer.step()
        with mk.GradientTape() as tape:
            bags = tables["bag"](ids.ravel(), row_splits=np.arange(examples + 1) * 4, mode=mode)
            expected = np.concatenate(
                [tables["one"](ids[:, 0]), bags, tables["rows"](batch["rows"], mode=mode)], 1
            )
            loss = np.sum(expected * gradient)
        for table, sparse in zip(
            tables.values(), tape.gradient(loss, list(tables.values())), strict=True
        ):
            table.apply_gradients(sparse)
        np.testing.assert_array_equal(found.detach(), expected.numpy())
    for name, table in tables.items():
        assert whole_state(features.tables[name]) == whole_state(table)
        assert features.tables[name].stats() == table.stats()


@each("form", [dict, pd.DataFrame, pl.DataFrame, pa.record_batch, pa.table])
def test_a_batch_of_any_library(form):
    features = collection()
    found, tables = features(form(BATCH)), features.tables
    parts = [tables[name].lookup(BATCH[name]) for name in ("user", "item", "word")]
    expected = np.concatenate([*parts, tables["item"].lookup(mk.ragged(BATCH["history"]))], axis=1)
    torch.testing.assert_close(found, torch.from_numpy(expected).float())
    assert [len(table) for table in tables.values()] == [2, 3, 2, 3] and features.embedding_dim == 8


def test_it_is_one_node_and_a_shared_table_gets_the_sum():
    features = collection(optimizer=SGD(1), init_std=0)
    found = features(BATCH)
    assert [node.variable for node, _ in found.grad_fn.next_functions if node] == [features.anchor]
    found.sum().backward()
    mt.SparseOptimizer(features).step()
    assert features.tables["history"][[1, 2, 3]][:, 0].tolist() == [-2.5, -1.5, -1]


def test_a_shared_table_is_stored_once_and_stays_shared():
    features, fresh = collection(), collection()
    features(BATCH).sum().backward()
    mt.SparseOptimizer(features).step()
    state = features.state_dict()
    assert list(unpack_tables(state["_extra_state"].numpy())) == [
        f"tables.{name}" for name in ("user", "item", "word")
    ]
    fresh.load_state_dict(state)
    for twin in (fresh, copy.deepcopy(features), pickle.loads(pickle.dumps(features))):
        assert twin.tables["item"] is twin.tables["history"] is not features.tables["item"]
        torch.testing.assert_close(twin(BATCH), features(BATCH))


def test_a_checkpoint_that_does_not_fit_changes_no_table():
    features, fresh = collection(), collection()
    features(BATCH)
    other = mt.EmbeddingCollection({**features.tables, "word": mk.Embedding(5, str)})
    state = other.state_dict()
    with pytest.raises(RuntimeError, match=r"Cannot load tables\.word"):
        fresh.load_state_dict(state)
    assert not any(map(len, fresh.tables.values()))


def test_names_are_any_text_and_give_the_seeds():
    names = ["a", "a.keys", "a%2Ekeys", ""]
    features, other = (
        mt.EmbeddingCollection(dict.fromkeys(some, 2), seed=3) for some in (names, names[::-1])
    )
    rows = features(dict.fromkeys(names, (7,))).reshape(4, 2)
    assert len(rows.unique(dim=0)) == 4
    torch.testing.assert_close(other(dict.fromkeys(names, (7,))).reshape(4, 2).flip(0), rows)
    assert other.load_state_dict(features.state_dict()) == ([], [])


def test_padding_rates_and_tables_for_serving():
    fast, fixed = (mk.Embedding(1, optimizer=SGD(2), init_std=0) for _ in range(2))
    fixed.assign([1, 2], [[2], [6]])
    tables = {"new": 1, "fast": fast, "fixed": fixed.for_serving(), "word": 1}
    dtypes = {"new": mk.int64, "word": str}
    features = mt.EmbeddingCollection(
        tables, key_dtype=dtypes, padding_idx=0, optimizer=SGD(1), init_std=0
    )
    optimizer, ids = mt.SparseOptimizer(features), torch.tensor([[1, 2, 0, 0]])
    batch = {"new": ids, "fast": ids, "fixed": ids, "word": [""]}
    features(batch).sum().backward()
    optimizer.step()
    assert features(batch).tolist() == [[-0.5, -1, 4, -1]] and 0 not in fast
    assert [group["lr"] for group in optimizer.param_groups] == [1, 2]


@each(
    ("change", "message"),
    [
        ({"word": ["a"]}, "'word' has 1 examples, but those before it 3"),
        ({"word": [1, 2, 3]}, "'word': The keys are int64"),
        ({"history": torch.zeros(3, 1, 1, dtype=int)}, "'history': Expected a vector"),
        ({"history": torch.zeros(3)}, "'history': The keys are float32"),
        ({"history": [[1, 2, 3, 4], [5], [6]]}, "max_size is 5"),
        ({"word": ...}, "no feature 'word'"),
    ],
)
def test_a_bad_batch_changes_no_table(change, message):
    features = collection(max_size=5)
    with pytest.raises(InvalidArgumentError, match=message):
        features({name: each for name, each in (BATCH | change).items() if each is not ...})
    assert not any(map(len, features.tables.values()))


def test_outside_training_nothing_is_admitted():
    features = collection().eval()
    assert not features(BATCH | {"history": [[2**70], [], []]}).any()
    assert not any(map(len, features.tables.values()))


def test_padding_key_is_a_setting_like_the_others():
    features = mt.EmbeddingCollection({"a": 1}, optimizer=SGD(), padding_key=0)
    features.tables["a"].assign([1, 2], [[2], [6]])
    assert features({"a": [[1, 2, 0, 0]]}).tolist() == [[4]] and len(features.tables["a"]) == 2


def test_a_feature_that_the_checkpoint_lacks_is_missing():
    old, new = mt.EmbeddingCollection({"a": 1, "b": 1}), mt.EmbeddingCollection({"a": 1, "c": 1})
    old({"a": [7], "b": [7]})
    assert new.load_state_dict(old.state_dict(), strict=False) == (["tables.c"], ["tables.b"])
    assert [len(table) for table in new.tables.values()] == [1, 0]


def test_a_frozen_table_stays_while_the_others_learn():
    frozen = mt.Embedding(1, init_std=0)
    features = mt.EmbeddingCollection({"new": 1, "frozen": frozen.table}, init_std=0)
    frozen.anchor.requires_grad_(False)
    features({"new": [7], "frozen": [7]}).sum().backward()
    torch.optim.SGD(features.parameters(), 1).step()
    assert features.tables["new"][7] == -1 and len(frozen.table) == 0


def test_a_module_on_one_of_its_tables_does_not_take_the_others():
    features = mt.EmbeddingCollection({"a": 1, "b": 1}, init_std=0)
    view = mt.Embedding.from_table(features.tables["b"])
    (features({"a": [7], "b": [7]}).sum() + view([7]).sum()).backward()
    view.requires_grad_(False)
    torch.optim.SGD([*features.parameters(), *view.parameters()], 1).step()
    assert features({"a": [7, 8], "b": [7, 8]})[0].tolist() == [-1, -2] and 8 in view.table


def test_what_cannot_apply_to_a_given_table_is_refused():
    module = mt.Embedding(1, optimizer=SGD())
    for name, value in {"min_count": 2, "optimizer": Adam(), "seed": 1, "key_dtype": str}.items():
        with pytest.raises(InvalidArgumentError, match=f"nothing takes {name}"):
            mt.EmbeddingCollection({"a": module.table}, **{name: value})
    with pytest.raises(InvalidArgumentError, match="key_dtype names 'b'"):
        mt.EmbeddingCollection({"a": 1}, key_dtype={"a": str, "b": str})
    assert mt.EmbeddingCollection({"a": module.table}, optimizer=SGD()).embedding_dim == 1
    with pytest.raises(InvalidArgumentError, match=r"'a' is a module.*\.table"):
        mt.EmbeddingCollection({"a": module})


MODES = {"item": "sum", "best": "max", "seen": None, "word": "sqrtn", "words": None, "user": None}


def with_modes(modes):
    settings = {"optimizer": SGD(1), "init_std": 1, "padding_key": 0}
    items, words = mk.Embedding(3, **settings), mk.Embedding(2, dtype=mk.float64, **settings)
    tables = {"item": items, "word": words, "best": items, "seen": items, "words": words}
    return mt.EmbeddingCollection(tables | {"user": 1}, mode=modes, dtype=torch.float32, **settings)


def flat(tensor):
    return tensor.values() if tensor.is_nested else tensor


@each("modes", [MODES, {"best": "max", "seen": "sum"}])
@each("form", [torch.tensor, mk.ragged])
def test_modes_by_feature_equal_a_module_for_each(modes, form):
    features, ids = with_modes(modes), np.random.default_rng(0).integers(6, size=(6, 4, 3))
    batch = {name: form(each) for name, each in zip(features.tables, ids, strict=True)}
    batch["user"] = [7, None, 8, 7]
    tables, expected = copy.deepcopy(dict(features.tables)), {}
    modules = torch.nn.ModuleList()
    for name, table in tables.items():
        if (mode := modes.get(name, "mean")) is None or name == "user":
            modules.append(mt.Embedding.from_table(table))
        else:
            modules.append(mt.EmbeddingBag.from_table(table, mode=mode))
        expected[name] = modules[-1](batch[name]).float()
    found = features(batch)
    if modes is not MODES:
        found = dict(zip(tables, found.split([3, 2, 3, 3, 2, 1], 1), strict=True))
    assert list(found) == list(tables)
    for name, rows in found.items():
        assert rows.is_nested == expected[name].is_nested
        torch.testing.assert_close(flat(rows), flat(expected[name]), rtol=0, atol=0)
    for model, results in [(features, found), (modules, expected)]:
        sum(flat(rows).sin().sum() for rows in results.values()).backward()
        mt.SparseOptimizer(model).step()
    for name, table in tables.items():
        np.testing.assert_allclose(features.tables[name][range(9)], table[range(9)], atol=1e-5)


def test_sequences_of_the_same_lengths_go_together_and_can_be_changed_in_place():
    features = mt.EmbeddingCollection({"a": 2, "b": 2}, mode={"a": None, "b": None})
    found = features({"a": [[1, 2], [3]], "b": [[4, 5], [6]]})
    assert (found["a"] + found["b"]).values().shape == (3, 2)
    ids = torch.nested.nested_tensor_from_jagged(torch.arange(3), torch.tensor([0, 2, 3]))
    found = features({"a": ids, "b": [1, 2]})
    assert found["a"].shape[:2] == ids.shape
    found["b"].relu_().sum().backward()
    empty = torch.zeros(2, 0, dtype=int)
    assert features({"a": empty, "b": empty})["a"].shape == (2, 0, 2)


def test_a_dict_of_results_compiles_in_one_graph():
    features = with_modes(MODES)
    twin, batch = copy.deepcopy(features), dict.fromkeys(MODES, torch.tensor([[1, 0], [2, 3]]))
    compiled = torch.compile(features, backend="aot_eager", fullgraph=True)
    for model in (compiled, twin):
        sum(rows.square().sum() for rows in model(batch).values()).backward()
        mt.SparseOptimizer(model).step()
    torch.testing.assert_close(features(batch), twin(batch))


class Jagged:
    """What a collection uses of TorchRec's JaggedTensor."""

    def __init__(self, values, lengths, weights=None):
        self.values, self.lengths = lambda: torch.tensor(values), lambda: torch.tensor(lengths)
        self.weights = None if weights is None else torch.tensor(weights)

    def weights_or_none(self):
        return self.weights


def test_torchrecs_jagged_tensors_and_their_weights():
    table = mk.Embedding(1)
    table.assign([1, 2], [[2], [6]])
    tables = {"a": table, "b": table}
    batch = {"a": Jagged([1, 2], [2, 0], [3.0, 0.5]), "b": Jagged([1, 2, 2], [1, 2])}
    assert mt.EmbeddingCollection(tables, mode="sum")(batch).tolist() == [[9, 2], [0, 12]]
    found = mt.EmbeddingCollection(tables, mode={"b": None})(batch)["b"]
    assert [rows.tolist() for rows in found.unbind()] == [[[2]], [[6], [6]]]
    for mode in ("max", None):
        with pytest.raises(InvalidArgumentError, match=r"'a'.*eights"):
            mt.EmbeddingCollection(tables, mode={"a": mode})(batch)


def test_bad_modes_are_refused():
    for mode, message in [({"b": "sum"}, "mode names 'b'"), ({"a": "min"}, "mode must be")]:
        with pytest.raises(InvalidArgumentError, match=message):
            mt.EmbeddingCollection({"a": 1}, mode=mode)
    bag = mt.EmbeddingBag(1, mode="max")
    with pytest.raises(InvalidArgumentError, match="takes no weights"):
        bag(torch.tensor([[1]]), per_sample_weights=torch.ones(1, 1))
    assert len(bag.table) == 0
