"""missing="error", expressions, items, equals, update, from_counts and the repr."""

import collections
import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mapkit as mk
from mapkit.errors import InvalidArgumentError
from mapkit.lookup import (
    DenseHashTable,
    KeyValueTensorInitializer,
    MutableHashTable,
    StaticHashTable,
    StaticVocabularyTable,
    Table,
    Vocabulary,
)

cases = pytest.mark.parametrize
IDS = {"ash": 0, "elm": 1, "oak": 2}


def updated(table, entries):
    table.update(entries)
    return table


def mapped_from_a_file(tmp_path):
    StaticHashTable(IDS, -1).save(tmp_path / "table")
    return mk.load(tmp_path / "table", mmap=True)


@pytest.fixture(
    params=[
        lambda _: StaticHashTable(IDS, -1),
        lambda _: StaticVocabularyTable(IDS, 5),
        lambda _: Vocabulary.from_keys(IDS),
        lambda _: updated(MutableHashTable(str, mk.int64, -1), IDS),
        lambda _: updated(DenseHashTable(str, mk.int64, -1, "", "-"), IDS),
        mapped_from_a_file,
    ],
    ids=["static", "buckets", "vocabulary", "mutable", "dense", "mapped"],
)
def table(request, tmp_path):
    return request.param(tmp_path)


def test_a_miss_is_an_error_on_request(table):
    assert table.lookup([["elm"], ["ash"]], missing="error").tolist() == [[1], [0]]
    assert table.lookup(mk.ragged([["oak"], []]), missing="error").to_list() == [[2], []]
    with pytest.raises(KeyError, match=r"^keys\[1, 0\] is 'fir', .* nor are 1 more$") as caught:
        table.lookup([["elm", "ash"], ["fir", "yew"]], missing="error")
    assert type(pickle.loads(pickle.dumps(caught.value))) is mk.errors.MissingKeyError
    with pytest.raises(KeyError, match="keys is None"):
        table.lookup(None, missing="error")
    for options in ({"missing": "raise"}, {"missing": None}, {"missing": "error", "default": 0}):
        for call in (table.lookup, table.map):
            with pytest.raises(InvalidArgumentError, match="missing"):
                call(["ash"], **options)


@cases("make", [list, pd.Series, pl.Series, lambda keys: pd.Series(keys * 3, dtype="category")])
def test_map_refuses_a_miss_but_not_a_null(table, make):
    assert list(pd.isna(list(table.map(make(["elm", None]), missing="error"))))[:2] == [False, True]
    with pytest.raises(KeyError, match=r"keys\[2\] is 'fir'"):
        table.map(make(["elm", None, "fir"]), missing="error")


def test_map_refuses_a_miss_in_an_array(table):
    with pytest.raises(KeyError, match="'fir'"):
        table.map(np.array(["fir"]), missing="error")


@cases(
    ("known", "missed", "shown"),
    [
        (1, 2**70, str(2**70)),
        (1, 2.5, "2.5"),
        (("a", 1), ("a", None), "('a', None)"),
        (("a", 1), ("b", 2**70), f"('b', {2**70})"),
        ((1, 2), (2, 1), "(2, 1)"),
        ("a", b"\xff", "'\\\\xff'"),
        (datetime.date(2020, 1, 1), datetime.date(2021, 2, 3), "datetime.date(2021, 2, 3)"),
    ],
)
def test_the_miss_is_shown_as_given(known, missed, shown):
    with pytest.raises(KeyError) as caught:
        StaticHashTable({known: 1}, 0).lookup([missed], missing="error")
    assert str(caught.value) == f"keys[0] is {shown}, which is not in the table"


def test_expressions(table):
    frame = pl.LazyFrame({"tree": ["oak", None, "fir"], "row": [["elm"], [], None]})
    query = frame.select(table.map(pl.col("tree"), 9), table.map(pl.col("row"), missing="error"))
    assert query.collect_schema() == {"tree": pl.Int64, "row": pl.List(pl.Int64)}
    assert query.collect().rows() == [(2, [1]), (9, []), (9, None)]
    with pytest.raises(KeyError, match="'fir'"):
        frame.select(table.map(pl.col("tree"), missing="error")).collect()
    known = frame.filter(pl.col("tree") != "fir")
    assert known.filter(table.map(pl.col("tree"), missing="error") > 0).collect().height == 1
    for default in ([1, 2, 3], pl.col("other")):
        with pytest.raises(InvalidArgumentError, match="fill_null"):
            table.map(pl.col("tree"), default)
    for call in (table.lookup, table.contains):
        with pytest.raises(InvalidArgumentError, match="it is an expression"):
            call(pl.col("tree"))


def test_an_expression_for_each_column():
    frame = pl.DataFrame({"a": ["elm"], "b": [["oak"]], "c": [1]})
    assert frame.select(StaticHashTable(IDS, 0).map(pl.col("a", "b"))).rows() == [(1, [2])]
    with pytest.raises(InvalidArgumentError, match="The keys are int64"):
        frame.select(StaticHashTable(IDS, 0).map(pl.col("c")))


def test_an_expression_of_several_columns():
    table = StaticHashTable({("ash", 7): 0.5}, 0)
    frame = pl.DataFrame({"tree": ["ash", "ash"], "age": [8, 7]})
    assert frame.select(table.map(pl.struct("tree", "age"))).rows() == [(None,), (0.5,)]


def test_entries(table):
    assert isinstance(table, Table)
    assert table.items() == list(IDS.items())
    assert table.to_dict() == StaticHashTable(table, 0).to_dict() == IDS
    assert repr(table).endswith(") {'ash': 0, 'elm': 1, 'oak': 2}")


@cases(
    "entries",
    [{(1, 2): [0.5, 1.0], (3, 4): [2.0, 3.0]}, {("a", 1): "x"}, {datetime.date(2020, 1, 1): True}],
)
def test_entries_come_back_as_they_went_in(entries):
    table = StaticHashTable(entries, np.ravel(next(iter(entries.values())))[0])
    assert table.to_dict() == entries
    assert repr(table).endswith(f" {entries!r}")
    assert StaticHashTable(table, np.ravel(next(iter(entries.values())))[0]).equals(table)


@cases("size", [0, 4, 5, 100_000])
def test_a_repr_is_short(size):
    keys = np.arange(size) * 7
    shown = ", ".join([f"{7 * n}: {n}" for n in range(min(size, 4))] + ["..."] * (size > 4))
    static = StaticHashTable(KeyValueTensorInitializer(keys, keys // 7), -1)
    for table in (static, Vocabulary.from_keys(keys)):
        assert repr(table).endswith(f"size={size}) {{{shown}}}" if size else "size=0)")
    assert len(repr(StaticHashTable({"k" * 10**6: np.zeros(10**4)}, 0))) < 200


def test_equals(table):
    assert table.equals(table) and table.equals(StaticHashTable(dict(reversed(IDS.items())), 7))
    others = [IDS | {"fir": 3}, IDS | {"oak": 3}, {"ash": 0, "elm": 1, "": 2}]
    others += [{key.encode(): id for key, id in IDS.items()}, {k: float(v) for k, v in IDS.items()}]
    for other in (StaticHashTable(each, -1) for each in others):
        assert not table.equals(other) and not other.equals(table)
    assert not table.equals(IDS)


def test_equals_with_nan_and_repeats():
    assert StaticHashTable({1: np.nan}, 0).equals(StaticHashTable({1: np.nan}, 0))
    repeated = Vocabulary.from_keys(["a", "a"], on_duplicate="keep_ids")
    assert repeated.to_dict() == {"a": 0}
    assert updated(MutableHashTable(str, mk.int64, -1), repeated).to_dict() == {"a": 0}
    assert not repeated.equals(Vocabulary.from_keys(["a", "b"]))
    first, second = (Vocabulary.from_keys(list(x), on_duplicate="keep_ids") for x in ("aba", "abb"))
    assert first.equals(first.copy()) and not first.equals(second)


@cases("make", [dict, pd.Series, lambda entries: StaticHashTable(entries, 0)])
def test_update(make):
    table = updated(MutableHashTable(str, mk.int64, 0), {"elm": 9, "fir": 8})
    assert updated(table, make(IDS)).to_dict() == IDS | {"fir": 8}
    with pytest.raises(InvalidArgumentError):
        table.update(make({"ash": 5, "yew": 0.5}))
    assert updated(updated(table, {}), table).to_dict() == IDS | {"fir": 8}


def test_update_matches_columns_by_name():
    first, second = (MutableHashTable((str, str), mk.int64, 0) for _ in range(2))
    first[pd.DataFrame({"user": ["u"], "item": ["i"]})] = 1
    second[pd.DataFrame({"item": ["j"], "user": ["v"]})] = 2
    assert updated(first, second).to_dict() == {("u", "i"): 1, ("v", "j"): 2}


def test_update_refuses_what_is_no_value_for_each_key():
    table = MutableHashTable(str, mk.int64, [0, 0])
    for entries in ({"a": 1, "b": 2}, [("a", [1, 2])], None):
        with pytest.raises(InvalidArgumentError, match="Expected"):
            table.update(entries)
    with pytest.raises(InvalidArgumentError, match="Expected keys of int64"):
        MutableHashTable(mk.int64, mk.int64, 0).update({(1, 2): [1, 2], (3, 4): [5, 6]})


def test_what_has_no_entries():
    with pytest.raises(TypeError, match="base class"):
        Table()
    with pytest.raises(TypeError, match="under eval_shape"):
        mk.eval_shape(lambda: StaticHashTable(StaticHashTable(IDS, 0), 0))


@cases("make", [list, pd.Series, pl.Series, lambda keys: pd.Series(keys, dtype="category")])
def test_add_skips_nulls(make):
    words = Vocabulary(str, default=-9)
    assert words.add(make(["b", None, "a", "b"] * 2), nulls="skip").tolist() == [0, -9, 1, 0] * 2
    assert words.add(make([None]), nulls="skip").tolist() == [-9]
    assert words.add(mk.ragged([["c", None], []]), nulls="skip").to_list() == [[2, -9], []]
    assert words.keys().tolist() == ["b", "a", "c"]
    with pytest.raises(InvalidArgumentError, match="nulls must be"):
        words.add(["d"], nulls="drop")


def test_add_skips_no_key_that_is_too_large():
    numbers = Vocabulary(mk.int8)
    with pytest.raises(InvalidArgumentError, match=r"keys\[2\] is 300"):
        numbers.add([1, None, 300], nulls="skip")
    assert len(numbers) == 0
    assert Vocabulary(float).add([np.nan, 1.5], nulls="skip").tolist() == [-1, 0]


def counted(corpus):
    (table := MutableHashTable(str, mk.int32, 0)).accumulate(corpus, 1)
    return table


@cases("count", [counted, collections.Counter, lambda x: pd.Series(x).value_counts(sort=False)])
@cases("corpus", [list("abracadabra"), []])
def test_from_counts_is_from_corpus(count, corpus):
    options = {"min_count": 2, "max_size": 3, "specials": ["r"], "default": 0}
    found = Vocabulary.from_counts(count(corpus), **options)
    expected = Vocabulary.from_corpus([corpus], **options)
    assert found.equals(expected) and found.get("?") is None and found["?"] == 0
    assert found.counts.tolist() == expected.counts.tolist()


def test_from_counts_of_other_tables():
    words = Vocabulary.from_corpus([list("abb")])
    assert Vocabulary.from_counts(words, min_count=2).to_dict() == {"b": 0}
    with pytest.raises(InvalidArgumentError, match="no counts"):
        Vocabulary.from_counts(Vocabulary.from_keys(["a"]))
    vectors = StaticHashTable({(1, 2): 3, (4, 5): 6}, 0)
    assert Vocabulary.from_counts(vectors).to_dict() == {(4, 5): 0, (1, 2): 1}


def test_from_counts_with_odd_counts():
    for counts in ({"a": -1}, {"a": 0.5}, {"a": None}, {"a": [1, 2]}, {None: 1, "a": 1}, ["a"]):
        with pytest.raises(InvalidArgumentError):
            Vocabulary.from_counts(counts)
    counts = pd.Series([1, 9, 2**40, 2], ["a", None, "b", "a"])
    assert Vocabulary.from_counts(counts, nulls="skip").counts.tolist() == [2**40, 3]
    pairs = pd.DataFrame({"tree": ["ash", "elm", "elm"], "age": [1, 2, 2]}).value_counts()
    assert Vocabulary.from_counts(pairs).to_dict() == {("elm", 2): 0, ("ash", 1): 1}
