"""Names of columns, indexes and time zones are kept, and decide what goes with what."""

import collections
import copy
import datetime as dt
import pickle
import zoneinfo

import dateutil.tz
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import mapkit as mk
from mapkit.errors import InvalidArgumentError
from mapkit.lookup import KeyValueTensorInitializer, MutableHashTable, StaticHashTable, Vocabulary

LOG = pd.DataFrame({"user": [1, 2], "item": [2, 1], "stars": [5, 3]})
PAIRS, SWAPPED = LOG[["user", "item"]], LOG[["item", "user"]]
Swapped = collections.namedtuple("Swapped", "item user")
NAMED = {
    "pandas": SWAPPED,
    "index": pd.MultiIndex.from_frame(SWAPPED),
    "records": SWAPPED.to_records(index=False),
    "polars": pl.DataFrame(SWAPPED),
    "struct": pl.DataFrame(SWAPPED).to_struct(),
    "arrow": pa.table(SWAPPED),
    "dicts": SWAPPED.to_dict("records"),
    "dict": SWAPPED.to_dict("list"),
    "named tuples": [Swapped(2, 1), Swapped(1, 2)],
}


def written(table, method="insert"):
    getattr(table, method)(PAIRS, LOG["stars"])
    return table


def embedding():
    emb = mk.Embedding(1, (mk.int64, mk.int64))
    emb.assign(PAIRS, [[5], [3]])
    return emb


def vocabulary():
    words = Vocabulary((mk.int64, mk.int64))
    words.add([(9, n) for n in range(3)] + [(2, 1), (9, 9)])
    words.add(PAIRS)
    return words


TABLES = {
    "static": lambda: StaticHashTable(LOG.set_index(["user", "item"])["stars"], 0),
    "columns": lambda: written(MutableHashTable((mk.int64, mk.int64), mk.int64, 0)),
    "vectors": lambda: written(MutableHashTable(int, int, 0, key_shape=[2]), "accumulate"),
    "vocabulary": vocabulary,
    "embedding": embedding,
    "serving": lambda: embedding().for_serving(),
}


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_key_columns_are_matched_by_name(make, tmp_path):
    (table := make()).save(tmp_path / "table")
    twins = mk.load(tmp_path / "table"), mk.load(tmp_path / "table", mmap=True)
    for each in (table, *twins, pickle.loads(pickle.dumps(table)), copy.deepcopy(table)):
        for keys in NAMED.values():
            assert each[keys].ravel().tolist() == [5, 3]
        assert each[pa.table(SWAPPED).to_reader()].ravel().tolist() == [5, 3]

        assert each[SWAPPED.iloc[0]].item() == each[Swapped(2, 1)].item() == 5


def test_lists_of_structs_are_matched_by_name():
    table = TABLES["columns"]()
    for make in (pa.array, pl.Series, pd.Series, mk.ragged):
        assert table[make([NAMED["dicts"], [], None])].to_list() == [[5, 3], [], None]


def test_other_names_and_tuples_go_by_position():
    table = TABLES["static"]()
    assert table[SWAPPED.set_axis(["a", "b"], axis=1)].tolist() == [3, 5]
    assert table[LOG["item"], LOG["user"]].tolist() == [3, 5]
    assert table[PAIRS.rename(columns={"item": "film"})].tolist() == [5, 3]
    with pytest.raises(InvalidArgumentError, match="'item' is given in the place of 'user'"):
        table[SWAPPED.rename(columns={"user": "who"})]


def test_a_vocabulary_keeps_the_names_that_it_was_made_with():
    for words in (Vocabulary.from_keys(PAIRS), Vocabulary.from_corpus(PAIRS, key_dtype=(int, int))):
        assert words[SWAPPED].tolist() == [0, 1]
    mixed = [pd.DataFrame({"n": [1], "s": ["a"]}), pd.DataFrame({"s": ["a"], "n": [1]})]
    assert Vocabulary.from_corpus(mixed).counts.tolist() == [2]


def test_value_columns_are_matched_by_name():
    frame = pd.DataFrame({"clicks": [1, 2], "views": [10, 20]})
    totals = MutableHashTable(str, mk.int64, [0, 0])
    totals.accumulate(["a", "b"], frame)
    totals = pickle.loads(pickle.dumps(totals))
    totals.accumulate(["a", "b"], pl.DataFrame(frame[["views", "clicks"]]))
    totals.accumulate("a", frame[["views", "clicks"]].iloc[0])
    assert totals[["a", "b"]].tolist() == [[3, 30], [4, 40]]
    assert totals.lookup(["y", "z"], frame[["views", "clicks"]]).tolist() == [[1, 10], [2, 20]]
    static = StaticHashTable(frame, pd.Series({"views": 7, "clicks": 0}))
    assert static[9].tolist() == [0, 7]


def test_values_are_named_by_records_and_by_a_default():
    static = StaticHashTable({"a": Swapped(1, 2)}, {"user": 7, "item": 0})
    assert static[["a", "z"]].tolist() == [[1, 2], [0, 7]]
    for default in (pd.Series({"item": 0, "user": 7}), Swapped(0, 7)):
        (table := MutableHashTable(str, mk.int64, default)).accumulate(["a", "b"], PAIRS)
        assert table[["a", "z"]].tolist() == [[2, 8], [0, 7]]


def test_names_come_only_with_entries():
    table = MutableHashTable((mk.int64, mk.int64), mk.int64, 0)
    table.lookup(SWAPPED)
    with pytest.raises(InvalidArgumentError):
        table.insert(SWAPPED, ["a", "b"])
    table.insert(Vocabulary.from_keys([(7, 8)]).keys(), 0)  # whose fields are only numbered
    assert written(table)[[(1, 2)]].tolist() == [5]
    assert table[SWAPPED].tolist() == [5, 3]


def test_a_delta_brings_the_names(tmp_path):
    trainer = mk.Embedding(1, (mk.int64, mk.int64), track_changes=True)
    trainer.save(tmp_path / "base")
    rows = trainer(PAIRS).numpy()
    trainer.save_delta(tmp_path / "delta")
    (replica := mk.load(tmp_path / "base")).apply_delta(tmp_path / "delta")
    assert replica[SWAPPED].tolist() == rows.tolist()


@pytest.mark.needs("torch")
def test_a_state_dict_brings_the_names():
    first, second = (mk.torch.Embedding(2, (mk.int64, mk.int64)) for _ in range(2))
    rows = first(PAIRS)
    second.load_state_dict(first.state_dict())
    assert second.eval()(SWAPPED).tolist() == rows.tolist()


KEYS, REORDERED = pd.Series(["a", "b"]), pd.Series([2, 1]).sort_values()
PAIRINGS = {
    "insert": lambda values: MutableHashTable(str, int, 0).insert(KEYS, values),
    "accumulate": lambda values: MutableHashTable(str, int, 0).accumulate(KEYS, values),
    "initializer": lambda values: KeyValueTensorInitializer(KEYS, values),
    "default": lambda values: StaticHashTable({"a": 1}, 0).lookup(KEYS, values),
    "map": lambda values: StaticHashTable({"a": 1}, 0).map(KEYS, values),
    "columns": lambda values: StaticHashTable({("a", 1): 1}, 0)[KEYS, values],
    "weights": lambda x: mk.Embedding(1, str).lookup(KEYS, row_splits=[0, 2], weights=x),
}


@pytest.mark.parametrize("pair", PAIRINGS.values(), ids=PAIRINGS)
def test_an_index_in_another_order_is_refused(pair):
    with pytest.raises(InvalidArgumentError, match="same index in different orders"):
        pair(REORDERED)
    for values in (REORDERED.reindex(KEYS.index), REORDERED.array, REORDERED.set_axis([5, 6])):
        pair(values)


TOKYO = zoneinfo.ZoneInfo("Asia/Tokyo")
OPENS = dt.datetime(2026, 1, 1, 1, tzinfo=TOKYO)


@pytest.mark.parametrize("make", [list, pd.Series, pl.Series, pa.array])
def test_times_come_back_in_their_zone(make, tmp_path):
    StaticHashTable(KeyValueTensorInitializer(["a"], make([OPENS])), None).save(tmp_path / "t")
    table = mk.load(tmp_path / "t")
    assert "Asia/Tokyo" in repr(table)
    found = [table.map(each(["a"]))[0] for each in (list, pd.Series, pl.Series, pa.array)]
    for time in (table.get("a"), *found[:3], found[3].as_py()):
        assert (time, time.date(), str(time.tzinfo)) == (OPENS, OPENS.date(), "Asia/Tokyo")


@pytest.mark.parametrize(
    "zone", [dt.timezone(dt.timedelta(hours=9)), dateutil.tz.gettz("Asia/Tokyo")], ids=repr
)
def test_other_kinds_of_zone(zone):
    for values in ([OPENS.astimezone(zone)], pd.Series([OPENS]).dt.tz_convert(zone)):
        table = StaticHashTable(KeyValueTensorInitializer(["a"], values), None)
        assert table.get("a").isoformat() == OPENS.isoformat()
        assert table.map(pd.Series(["a"]))[0].isoformat() == OPENS.isoformat()


def test_a_table_gives_every_time_in_its_own_zone():
    table = MutableHashTable(str, "datetime64[s, Asia/Tokyo]", None)
    table["a"] = OPENS.astimezone(dt.UTC)
    assert table.get("a").isoformat() == OPENS.isoformat()
    unknown = MutableHashTable(str, "datetime64[s, Nowhere]", None)
    unknown["a"] = OPENS
    with pytest.raises(InvalidArgumentError, match="no time zone named 'Nowhere'"):
        unknown.get("a")


@pytest.mark.parametrize(
    ("make", "time"),
    [
        (pd.Series, np.datetime64(1500, "ps")),
        (pd.Series, np.timedelta64(2**62, "W")),
        (pl.Series, np.datetime64(2**62, "s")),
        (pl.Series, np.timedelta64(2**62, "s")),
        (pa.array, np.datetime64(1500, "ps")),
    ],
)
def test_map_never_changes_a_time(make, time):
    table = StaticHashTable({1: time}, time)
    with pytest.raises(InvalidArgumentError, match="would change"):
        table.map(make([1]))
    assert len(table.map(make([2]))) == 1  # a miss is null, whatever the default


@pytest.mark.parametrize(
    ("keys", "values"),
    [
        (dict(PAIRS), PAIRS[::-1]),
        (PAIRS[::-1], dict(PAIRS)),
        ([(1, 2), (2, 1)], {"a": LOG["user"], "b": LOG["item"][::-1]}),
    ],
)
def test_the_indexes_in_a_dict_of_series_are_compared(keys, values):
    table = MutableHashTable((int, int), int, [0, 0])
    for call in (table.insert, table.accumulate, table.lookup, KeyValueTensorInitializer):
        with pytest.raises(InvalidArgumentError, match="same index in different orders"):
            call(keys, values)
    table.insert(dict(PAIRS), dict(PAIRS))
    assert table[1, 2].tolist() == [1, 2]


@pytest.mark.parametrize("kind", ["static", "columns"])
def test_the_items_of_a_list_are_matched_by_name(kind):
    table = TABLES[kind]()
    assert table[[row for _, row in SWAPPED.iterrows()]].tolist() == [5, 3]
    assert table[[SWAPPED.iloc[0], PAIRS.iloc[1]]].tolist() == [5, 3]
    assert table[list(NAMED["records"])].tolist() == [5, 3]
    for form in ("pandas", "polars", "arrow", "dicts", "named tuples"):
        assert table[[NAMED[form], PAIRS]].tolist() == [[5, 3], [5, 3]]


def test_a_list_of_rows_of_values_is_matched_by_name():
    totals = MutableHashTable(str, mk.int64, [0, 0])
    totals.accumulate(["a", "b"], PAIRS)
    totals.accumulate(["a", "b"], [row for _, row in SWAPPED.iterrows()])
    assert totals[["a", "b"]].tolist() == [[2, 4], [4, 2]]


@pytest.mark.parametrize("kind", ["static", "columns"])
def test_ragged_rows_keep_their_names(kind):
    table = TABLES[kind]()
    records, frames = mk.ragged([NAMED["dicts"], []]), mk.ragged([SWAPPED, SWAPPED[:0]])
    for rows in (records, frames, mk.Ragged(SWAPPED, [0, 2, 2])):
        for each in (rows, pickle.loads(pickle.dumps(rows)), copy.deepcopy(rows)):
            assert table[each].to_list() == [[5, 3], []]
    assert table[records.values].tolist() == table[records.padded()][0].tolist() == [5, 3]
    assert frames.values.tolist() == [[2, 1], [1, 2]]
    with pytest.raises(InvalidArgumentError, match="frames differ in their columns"):
        mk.ragged([SWAPPED, PAIRS])
    with pytest.raises(InvalidArgumentError, match="columns differ in length"):
        mk.Ragged({"user": [1, 2], "item": [1]}, [0, 2])
