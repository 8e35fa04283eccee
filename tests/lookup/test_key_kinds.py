"""Keys that are times or have several columns, in every class and by every route."""

import copy
import datetime as dt
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mapkit as mk
from mapkit._cli import main
from mapkit.errors import InvalidArgumentError
from mapkit.lookup import (
    DenseHashTable,
    KeyValueTensorInitializer,
    MutableHashTable,
    StaticHashTable,
    StaticVocabularyTable,
    Vocabulary,
)

DAY, NOON = dt.date(2020, 1, 2), dt.datetime(2020, 1, 2, 12)
OSLO = dt.timezone(dt.timedelta(hours=1))
# A dtype, and five keys of it.
KINDS = {
    "days": ("datetime64[D]", [DAY + dt.timedelta(n) for n in range(5)]),
    "naive": ("datetime64[ns]", [NOON.replace(microsecond=n) for n in range(5)]),
    "zoned": ("datetime64[s, UTC]", [NOON.replace(second=n, tzinfo=dt.UTC) for n in range(5)]),
    "durations": ("timedelta64[ms]", [dt.timedelta(seconds=-n) for n in range(5)]),
    "pairs": ((str, mk.int64), [("ash", 1), ("elm", 2), ("elm", 1), ("", 0), ("é", -1)]),
    "strings": (
        (bytes, bytes),
        [(b"a", b"b"), (b"ab", b""), (b"", b"ab"), (b"", b""), (b"s", b"")],
    ),
    "triples": (
        ("datetime64[D]", mk.float32, mk.bool),
        [(DAY, n / 2, n % 2 == 0) for n in range(5)],
    ),
}


def static(dtype, keys):
    return StaticHashTable(KeyValueTensorInitializer(keys[:2], [0, 1], dtype), -1)


def buckets(dtype, keys):
    return StaticVocabularyTable(KeyValueTensorInitializer(keys[:2], [0, 1], dtype), 1)


def mutable(dtype, keys):
    table = MutableHashTable(dtype, mk.int64, -1)
    table.insert(keys[:3], [0, 1, 2])
    del table[keys[2]]
    return table


def dense(dtype, keys):
    table = DenseHashTable(dtype, mk.int64, -1, *keys[3:])
    table.accumulate(keys[:2], [1, 2])
    return table


def vocabulary(dtype, keys):
    return Vocabulary.from_corpus([keys[:2], keys[:1]], key_dtype=dtype)


def embedding(dtype, keys):
    table = mk.Embedding(1, dtype, optimizer=mk.optimizers.SGD(1), init_std=0)
    with mk.GradientTape() as tape:
        loss = np.sum(table(keys[:2]) * [[0], [-1]])
    table.apply_gradients(pickle.loads(pickle.dumps(tape.gradient(loss, table))))
    return table


def saved(table, path, **options):
    table.save(path)
    assert main(["inspect", str(path)]) == 0
    return mk.load(path, **options)


ROUTES = {
    "made": lambda table, path: table,
    "read": saved,
    "mapped": lambda table, path: saved(table, path, mmap=True),
    "pickled": lambda table, path: pickle.loads(pickle.dumps(table)),
    "copied": lambda table, path: copy.deepcopy(table),
}
MISSES = {static: -1, buckets: 2, mutable: -1, dense: -1, vocabulary: -1, embedding: 0}
every_kind = pytest.mark.parametrize(("dtype", "keys"), KINDS.values(), ids=KINDS)
every_class = pytest.mark.parametrize("make", MISSES)


@every_kind
@every_class
@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_every_class_by_every_route(dtype, keys, make, route, tmp_path):
    table = route(make(dtype, keys), tmp_path / "table")
    assert table[keys[:3]].ravel().tolist() == [0, 1, MISSES[make]]
    assert table[table.export()[0]].ravel().tolist() == [0, 1]
    assert table.contains([keys[1], None, keys[2]]).tolist() == [True, False, False]
    assert (keys[1] in table, keys[2] in table, table.get(keys[2], "?")) == (True, False, "?")
    assert np.ravel(table.get(keys[1])) == 1
    assert MutableHashTable(table.key_dtype, mk.int64, 0).key_dtype == table.key_dtype


@every_kind
@every_class
def test_shapes(dtype, keys, make):
    table = make(dtype, keys)
    columns = table.key_dtype if isinstance(dtype, tuple) else [table.key_dtype]
    specs = [mk.TensorSpec([None, 4], each) for each in columns]
    found = mk.eval_shape(lambda *parts: table[parts if len(parts) > 1 else parts[0]], *specs)
    assert found.shape[:2] == (None, 4)
    assert mk.eval_shape(lambda: table[keys[:3]]).shape[0] == 3


@every_kind
def test_the_dtype_follows_from_the_keys(dtype, keys):
    table, words = (
        StaticHashTable(dict(zip(keys, range(5), strict=True)), -1),
        Vocabulary.from_keys(keys),
    )
    assert table[keys].tolist() == words[keys].tolist() == [0, 1, 2, 3, 4]
    assert words.keys([4, 9], default=None).tolist() == [keys[4], None]


@every_kind
def test_a_null_is_never_stored(dtype, keys):
    table = MutableHashTable(dtype, mk.int64, 0)
    with pytest.raises(InvalidArgumentError, match=r"\[1\] is null"):
        table.insert([keys[0], None], 1)
    table.accumulate([keys[0], None], 1, nulls="skip")
    assert len(table) == 1


# Times


@pytest.mark.parametrize(
    "make",
    [
        lambda days: np.array(days, "M8[D]"),
        lambda days: np.array(days, ">M8[h]"),
        lambda days: [np.datetime64(day) for day in days],
        lambda days: list(pd.to_datetime(days)),
        pd.to_datetime,
        lambda days: pd.Series(days, dtype="datetime64[ns]"),
        lambda days: pd.Series(days * 2, dtype="category")[:3],
        pd.Series,
        pl.Series,
        lambda days: pl.Series(days).cast(pl.Datetime("ms")),
        pa.array,
        lambda days: pa.array(days, pa.date64()),
    ],
)
def test_dates_of_any_library(make):
    table = StaticHashTable({DAY: 1}, 0)
    assert table[make([DAY, None, dt.date(1970, 1, 1)])].tolist() == [1, 0, 0]
    assert Vocabulary.from_keys(make([DAY, dt.date(1970, 1, 1)])[:2])[DAY] == 0


UNITS = {"W": 604_800, "D": 86_400, "h": 3600, "s": 1}
UNITS |= {"ms": Fraction(1, 10**3), "ns": Fraction(1, 10**9), "as": Fraction(1, 10**18)}
counts = st.integers(1 - 2**63, 2**63 - 1) | st.sampled_from([0, 1, 7, -24, 168, 1000, 86_400_000])


@given(
    st.sampled_from(list(UNITS)), st.sampled_from(list(UNITS)), st.lists(counts), st.lists(counts)
)
def test_instants_compare_exactly_across_units(held, asked, stored, queries):
    table = MutableHashTable(f"datetime64[{held}]", mk.bool, False)
    table[np.array(stored, np.int64).view(f"M8[{held}]")] = True
    instants = {count * UNITS[held] for count in stored}
    found = table[np.array(queries, np.int64).view(f"M8[{asked}]")]
    assert found.tolist() == [count * UNITS[asked] in instants for count in queries]


def test_months_are_their_first_days():
    table = StaticHashTable(KeyValueTensorInitializer(np.array(["2020-03"], "M8[M]"), [1]), 0)
    assert table[[dt.date(2020, 3, 1), dt.date(2020, 3, 2)]].tolist() == [1, 0]


@pytest.mark.parametrize("key", [NOON, np.datetime64(2**62, "W")])
def test_an_insert_refuses_what_its_unit_cannot_hold(key):
    table = MutableHashTable("datetime64[D]", mk.int64, 0)
    with pytest.raises(InvalidArgumentError, match="cannot hold"):
        table[key] = 1
    assert len(table) == 0


def test_zoned_times_are_instants():
    table = StaticHashTable({NOON.replace(tzinfo=dt.UTC): 1}, 0)
    keys = [NOON.replace(hour=13, tzinfo=OSLO), NOON.replace(tzinfo=OSLO)]
    for each in (keys, pd.Series(keys), pa.array(keys), pl.Series(keys)):
        assert table[each].tolist() == [1, 0]


@pytest.mark.parametrize("make", [list, pd.Series, pa.array, pl.Series])
def test_naive_and_zoned_times_never_mix(make):
    zoned = NOON.replace(tzinfo=dt.UTC)
    for held, asked in [(NOON, zoned), (zoned, NOON)]:
        with pytest.raises(InvalidArgumentError, match="Naive and zoned"):
            StaticHashTable({held: 1}, 0)[make([asked])]
    with pytest.raises(InvalidArgumentError, match="naive and zoned"):
        Vocabulary.from_keys([NOON, zoned])


@pytest.mark.parametrize(
    "asked", [[18263], ["2020-01-02"], [dt.timedelta(18263)], np.array([18263])]
)
def test_a_date_is_not_its_count(asked):
    with pytest.raises(InvalidArgumentError, match=r"holds datetime64\[D\] keys"):
        StaticHashTable({DAY: 1}, 0)[asked]
    with pytest.raises(InvalidArgumentError, match="holds int64 keys"):
        StaticHashTable({18263: 1}, 0)[[DAY]]


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_times_are_values_too(route, tmp_path):
    seen = MutableHashTable(str, "datetime64[s]", None)
    seen.accumulate(["a", "a", "b"], [NOON, NOON.replace(hour=9), NOON], op="min")
    seen = route(seen, tmp_path / "table")
    assert seen[["a", "b", "c"]].tolist() == [NOON.replace(hour=9), NOON, None]
    assert (seen.get("b"), seen.value_dtype) == (NOON, "datetime64[s]")


def test_durations_add_up_and_dates_do_not():
    spent = MutableHashTable(str, "timedelta64[m]", np.timedelta64(0, "m"))
    spent.accumulate(["a", "a"], [dt.timedelta(hours=1), dt.timedelta(minutes=5)])
    assert spent.get("a") == dt.timedelta(minutes=65)
    with pytest.raises(InvalidArgumentError, match="cannot be datetime64"):
        MutableHashTable(str, "datetime64[D]", None).accumulate("a", DAY)


# Several columns

TREES = {"tree": ["elm", "elm", None, "ash"], "age": [2, 1, 2, None]}


@pytest.mark.parametrize(
    "keys",
    [
        list(zip(*TREES.values(), strict=True)),
        [list(key) for key in zip(*TREES.values(), strict=True)],
        tuple(TREES.values()),
        pd.DataFrame(TREES),
        pd.DataFrame(TREES).astype("category"),
        pd.DataFrame(TREES).to_records(index=False),
        pd.MultiIndex.from_arrays(list(TREES.values())),
        pd.Series(list(zip(*TREES.values(), strict=True))),
        pl.DataFrame(TREES),
        pl.DataFrame(TREES).to_struct(),
        pa.table(TREES),
        pa.record_batch(TREES),
        pa.record_batch(TREES).to_struct_array(),
    ],
    ids=lambda keys: type(keys).__name__,
)
def test_columns_of_any_library(keys):
    table = StaticHashTable({("ash", 1): 0, ("elm", 2): 1, ("ash", 0): 2, ("", 2): 3}, -1)
    assert table[keys].tolist() == [1, -1, -1, -1]


def test_a_series_maps_its_multi_index():
    sums = pd.DataFrame(TREES | {"n": [1, 2, 3, 4]}).groupby(["tree", "age"])["n"].sum()
    assert StaticHashTable(sums, 0)[[("elm", 2), ("elm", 3)]].tolist() == [1, 0]


def test_tuples_of_one_kind_are_still_vectors():
    assert StaticHashTable({(1, 2): 7}, 0)[np.array([[1, 2], [2, 1]])].tolist() == [7, 0]
    words = StaticHashTable({("a", "bc"): 7}, 0)
    assert words.key_dtype == mk.string and words[[["a", "bc"], ["ab", "c"]]].tolist() == [7, 0]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ([("elm", 2, 3)], "have 3 columns, but the table's keys have 2"),
        (["elm"], "have 1 column,"),
        ([(2, "elm")], "keys in column 0 are int64"),
        ([("elm", 2), ("elm",)], "differ in length"),
        ((["elm", "ash"], [1, 2, 3]), "differ in shape"),
    ],
)
def test_wrong_columns_are_named(keys, message):
    with pytest.raises(InvalidArgumentError, match=message):
        StaticHashTable({("elm", 2): 1}, 0)[keys]


@pytest.mark.parametrize("dtype", [(str, (str, str)), (str, mk.variant), (), "datetime64", "m8[M]"])
def test_bad_dtypes(dtype):
    with pytest.raises(InvalidArgumentError):
        MutableHashTable(dtype, mk.int64, 0)


rows = st.lists(
    st.tuples(st.text("as\0", max_size=2), st.integers(-1, 1), st.dates(DAY, dt.date(2020, 1, 3))),
    min_size=1,
)


@given(rows, rows)
def test_columns_agree_with_a_multi_index(stored, asked):
    index, frame = pd.MultiIndex.from_tuples(sorted(set(stored))), pd.DataFrame(asked)
    expected = [{key: n for n, key in enumerate(sorted(set(stored)))}.get(key, -1) for key in asked]
    assert Vocabulary.from_keys(sorted(set(stored)))[frame].tolist() == expected
    if not any("\0" in key[0] for key in stored + asked):  # pandas ends some strings at a NUL
        found = index.get_indexer(pd.MultiIndex.from_frame(frame))
        assert Vocabulary.from_keys(index)[frame].tolist() == found.tolist()


@pytest.mark.parametrize("make", [list, pd.Series, pa.array])
@pytest.mark.parametrize("key", [("a", "b"), (2**60 + 1, 2)])
def test_a_null_among_vector_keys_is_a_miss(make, key):
    table = MutableHashTable(type(key[0]), mk.int64, -1, key_shape=(2,))
    table[key] = 7
    keys = make([None, key, key[::-1], None])
    assert table[keys].tolist() == [-1, 7, -1, -1]
    with pytest.raises(InvalidArgumentError, match="is null"):
        table.insert(keys, 0)
    with pytest.raises(InvalidArgumentError, match="differ in length"):
        table[make([None, key, key[:1]])]


def test_columns_never_pass_for_vector_keys():
    table, frame = StaticHashTable({(1, 2): 7}, 0), pd.DataFrame({"u": [1, 3], "i": [2, 4]})
    assert table[(frame["u"], frame["i"])].tolist() == table[frame].tolist() == [7, 0]
