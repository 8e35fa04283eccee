"""`mapkit.torch.Lookup` carries a table through a model's checkpoints."""

import copy
import datetime as dt
import io

import pytest

import mapkit as mk
from mapkit.errors import InvalidArgumentError
from mapkit.lookup import MutableHashTable, StaticHashTable, StaticVocabularyTable, Vocabulary

pytestmark = pytest.mark.needs("torch")

DAY = dt.date(2020, 1, 2)
# A table, another of its kind, some keys, and what the first gives for them.
TABLES = {
    "static": (
        StaticHashTable({"a": 0.5}, 2),
        StaticHashTable({"z": 1.0}, 0),
        ["a", "z"],
        [0.5, 2],
    ),
    "buckets": (StaticVocabularyTable({7: 0}, 1), StaticVocabularyTable({8: 0}, 9), [7, 8], [0, 1]),
    "counted": (Vocabulary.from_corpus([["a"]], default=5), Vocabulary(str), ["a", "z"], [0, 5]),
    "pairs": (
        Vocabulary.from_keys([("a", 1)]),
        Vocabulary((str, int)),
        [("a", 1), ("a", 2)],
        [0, -1],
    ),
    "dates": (Vocabulary.from_keys([DAY]), Vocabulary("datetime64[D]"), [DAY, None], [0, -1]),
}


@pytest.fixture
def torch():
    import torch

    return torch


def through_a_file(torch, value, **options):
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), **options)


@pytest.mark.parametrize(("table", "other", "keys", "values"), TABLES.values(), ids=TABLES)
def test_the_table_is_in_the_state_dict(torch, table, other, keys, values):
    model, other = torch.nn.Sequential(mk.torch.Lookup(table)), other.copy()
    fresh = torch.nn.Sequential(mk.torch.Lookup(other))
    fresh.load_state_dict(through_a_file(torch, model.state_dict(), weights_only=True))
    for each in (
        model,
        fresh,
        copy.deepcopy(model),
        through_a_file(torch, model, weights_only=False),
    ):
        assert type(each(keys)) is torch.Tensor and each(keys).tolist() == values
    assert other[keys].tolist() == values


def test_a_checkpoint_of_another_table_changes_nothing(torch):
    module = mk.torch.Lookup(Vocabulary.from_keys(["a"]))
    for table in (Vocabulary(int), MutableHashTable(str, int, 0)):
        with pytest.raises(RuntimeError, match="the checkpoint's"):
            module.load_state_dict(mk.torch.Lookup(table).state_dict())
    with pytest.raises(RuntimeError, match="Missing key"):
        module.load_state_dict({})
    assert module(["a"]).tolist() == [0]


def test_results_follow_the_module(torch):
    module = mk.torch.Lookup(StaticHashTable({7: 1}, 0))
    assert [row.tolist() for row in module(mk.ragged([[7, 8], []])).unbind()] == [[1, 0], []]
    assert module(7).shape == () and module.to("meta")(torch.tensor([7])).is_meta


@pytest.mark.parametrize(
    "table", [{7: 1}, StaticHashTable({7: "a"}, ""), StaticHashTable({7: DAY}, DAY)]
)
def test_what_gives_no_tensor_is_refused(table):
    with pytest.raises(InvalidArgumentError):
        mk.torch.Lookup(table)


@pytest.mark.filterwarnings("ignore:.*trace", "ignore::DeprecationWarning")
@pytest.mark.parametrize("method", ["map", "lookup", "__getitem__"])
def test_a_trace_does_not_keep_a_plain_tables_result(torch, method):
    table = mk.lookup.StaticHashTable({1: 10, 2: 20}, 0)
    with pytest.raises(InvalidArgumentError, match="would record this result as a constant"):
        torch.jit.trace(
            lambda ids: ids + torch.as_tensor(getattr(table, method)(ids)), torch.tensor([1])
        )
    traced = torch.jit.trace(mk.torch.freeze(mk.torch.Lookup(table)), torch.tensor([1]))
    assert traced(torch.tensor([2])).tolist() == [20]
