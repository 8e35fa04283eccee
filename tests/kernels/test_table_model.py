"""Tables against a dict: state machines for small batches, seeded runs for large ones."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import mapkit as mk
from mapkit import raw_ops as ops
from mapkit._native.table.keyset import keep_hash_bits


def integers(dtype):
    limits = np.iinfo(dtype)
    top_bits = [n << (limits.bits - 7) for n in range(1, 20)]
    return [*range(30), *top_bits, limits.max, *([-1, limits.min] if limits.min else [])]


FLOATS = [0.0, -0.0, math.nan, -math.nan, math.inf, -math.inf, *(n / 4 for n in range(-20, 20))]
# Either side of 8 and 16 bytes, where keys are hashed differently, and long enough to be compacted.
STRINGS = [
    *(b"\0" * n for n in range(18)),
    *(b"a" * n + end for n in (0, 6, 7, 8, 15, 16, 31, 32) for end in (b"a", b"b", b"\xff")),
    *(b"x" * 300 + bytes([n]) + b"x" * 300 for n in range(12)),
]
PIECES = [b"", b"\0", b"a", b"aa", b"a\0", b"a longer piece"]

# Each is a dtype and a pool, small enough that the same keys come up again and again.
KEYS = {
    **{name: (name, integers(name)) for name in ("int8", "uint16", "int32", "int64", "uint64")},
    **{name: (name, FLOATS) for name in ("float16", "float32", "float64")},
    "string": ("string", STRINGS),
    "int8[3]": ("int8", [[a, 0, b] for a in range(-3, 4) for b in range(-3, 4)]),
    "int32[2]": ("int32", [[a, b] for a in range(-3, 4) for b in range(-3, 4)]),
    "int64[3]": ("int64", [[a, 2**40, b] for a in range(-3, 4) for b in range(-3, 4)]),
    "float64[2]": ("float64", [[a, b] for a in FLOATS[:7] for b in FLOATS[:7]]),
    "string[1]": ("string", [[text] for text in STRINGS]),
    "string[2]": ("string", [[a, b] for a in PIECES for b in PIECES]),
}
# Each is a dtype and a function that makes the nth value.
VALUES = {
    "bool": ("bool", lambda n: n % 3 == 0),
    "int16": ("int16", lambda n: n),
    "int64": ("int64", lambda n: n << 40),
    "float32": ("float32", lambda n: n / 2),
    "complex128": ("complex128", lambda n: complex(n, -n)),
    "string": ("string", lambda n: b"%d\0" % n),
    "int8[0]": ("int8", lambda n: []),
    "float32[3]": ("float32", lambda n: [n, n + 0.5, -n]),
    "string[2]": ("string", lambda n: [b"%d" % n, b"-" * (n % 9)]),
}
TABLES = [
    ("mutable", "int8", "bool"),
    ("mutable", "int32", "complex128"),
    ("mutable", "int64", "int64"),
    ("mutable", "float16", "int16"),
    ("mutable", "float64", "string"),
    ("mutable", "string", "string"),
    ("of-tensors", "uint16", "string[2]"),
    ("of-tensors", "uint64", "int8[0]"),
    ("of-tensors", "string", "float32[3]"),
    ("dense", "int64", "float32"),
    ("dense", "float32", "float32[3]"),
    ("dense", "string", "int64"),
    ("dense", "int8[3]", "int16"),
    ("dense", "int32[2]", "string"),
    ("dense", "int64[3]", "float32[3]"),
    ("dense", "float64[2]", "int64"),
    ("dense", "string[1]", "float32"),
    ("dense", "string[2]", "string[2]"),
]


def identity(key):
    """The key as a dict should see it: hashable, and with NaN equal to NaN."""
    if isinstance(key, list):
        return tuple(map(identity, key))
    return "nan" if key != key else key


def array(rows, dtype, shape):
    return np.array(rows, object if dtype == "string" else dtype).reshape(len(rows), *shape)


def rows_of(tensor, shape):
    return tensor.numpy().reshape(len(tensor), *shape).tolist()


batches = st.lists(st.integers(0, 63), max_size=8) | st.builds(
    lambda start, count: list(range(start, start + count)), st.integers(0, 63), st.integers(0, 64)
)


class TableMachine(RuleBasedStateMachine):
    def __init__(self, kind, keys, values):
        super().__init__()
        self.key_dtype, self.pool = KEYS[keys]
        self.value_dtype, self.nth_value = VALUES[values]
        self.key_shape = np.shape(np.array(self.pool[0], object))
        self.value_shape = np.shape(np.array(self.nth_value(0), object))
        self.table = self.new_table(kind)
        self.model = {}
        self.is_ordered = True
        self.values_made = 0

    def new_table(self, kind):
        dtypes = self.key_dtype, self.value_dtype
        if kind == "mutable":
            return ops.AnonymousMutableHashTable(*dtypes)
        if kind == "of-tensors":
            return ops.AnonymousMutableHashTableOfTensors(*dtypes, self.value_shape)
        markers = (b"empty", b"gone") if self.key_dtype == "string" else (101, 102)
        empty, deleted = (
            mk.constant(np.full(self.key_shape, marker, object), self.key_dtype)
            for marker in markers
        )
        return ops.AnonymousMutableDenseHashTable(
            empty, deleted, self.value_dtype, self.value_shape, initial_num_buckets=4
        )

    def keys(self, picks):
        keys = [self.pool[pick % len(self.pool)] for pick in picks]
        return list(map(identity, keys)), array(keys, self.key_dtype, self.key_shape)

    def new_values(self, count):
        values = [self.nth_value(self.values_made + n) for n in range(count)]
        self.values_made += count
        return values, array(values, self.value_dtype, self.value_shape)

    @rule(picks=batches)
    def insert(self, picks):
        (keys, key_array), (values, value_array) = self.keys(picks), self.new_values(len(picks))
        ops.LookupTableInsertV2(self.table, key_array, value_array)
        self.model.update(zip(keys, values, strict=True))

    @rule(picks=batches)
    def remove(self, picks):
        keys, key_array = self.keys(picks)
        ops.LookupTableRemoveV2(self.table, key_array)
        for key in self.model.keys() & keys:
            del self.model[key]
            self.is_ordered = False

    @rule(first=batches, gone=batches, second=batches)
    def churn(self, first, gone, second):
        self.insert(first)
        self.remove(gone)
        self.insert(second)

    @rule(picks=batches)
    def import_entries(self, picks):
        (keys, key_array), (values, value_array) = self.keys(picks), self.new_values(len(picks))
        ops.LookupTableImportV2(self.table, key_array, value_array)
        self.model = dict(zip(keys, values, strict=True))
        self.is_ordered = True

    @rule()
    def import_own_export(self):
        exported = ops.LookupTableExportV2(self.table, self.key_dtype, self.value_dtype)
        ops.LookupTableImportV2(self.table, *exported)

    @rule(picks=batches)
    def find_with_a_default_for_each_key(self, picks):
        (keys, key_array), (defaults, default_array) = self.keys(picks), self.new_values(len(picks))
        found = ops.LookupTableFindV2(self.table, key_array, default_array)
        assert found.numpy().tolist() == list(map(self.model.get, keys, defaults))

    @invariant()
    def finds_what_the_dict_holds(self):
        keys, key_array = self.keys(range(len(self.pool)))
        default = self.nth_value(-1)
        found = ops.LookupTableFindV2(self.table, key_array, default)
        assert found.numpy().tolist() == [self.model.get(key, default) for key in keys]
        assert int(ops.LookupTableSizeV2(self.table)) == len(self.model)

    @invariant()
    def exports_what_the_dict_holds(self):
        keys, values = ops.LookupTableExportV2(self.table, self.key_dtype, self.value_dtype)
        keys = list(map(identity, rows_of(keys, self.key_shape)))
        assert len(keys) == len(self.model)
        assert dict(zip(keys, rows_of(values, self.value_shape), strict=True)) == self.model
        if self.is_ordered:
            assert keys == list(self.model)


# Each table meets both probe loops and both numbers of hash bits, in pairings that alternate.
PAIRINGS = [[("vector", 64), ("portable", 2)], [("vector", 2), ("portable", 64)]]


@pytest.mark.usefixtures("probe")
@pytest.mark.parametrize(
    ("kind", "keys", "values", "probe", "hash_bits"),
    [(*table, *pair) for n, table in enumerate(TABLES) for pair in PAIRINGS[n % 2]],
    indirect=["probe"],
)
def test_mutable_tables_act_as_dicts(kind, keys, values, hash_bits):
    keep_hash_bits(hash_bits)
    run_state_machine_as_test(
        lambda: TableMachine(kind, keys, values),
        settings=settings(max_examples=6, stateful_step_count=20),
    )


@pytest.mark.usefixtures("probe")
@pytest.mark.parametrize("hash_bits", [64, 0])
@settings(max_examples=40)
@given(entries=st.dictionaries(st.binary(), st.integers(0, 99)), queries=st.lists(st.binary()))
def test_static_tables_act_as_dicts(hash_bits, entries, queries):
    keep_hash_bits(hash_bits)
    table = ops.AnonymousHashTable(mk.string, mk.int32)
    ops.InitializeTableV2(table, list(entries) * 2, list(entries.values()) * 2)
    queries = [*queries, *entries, *(key + b"\0" for key in entries)]
    found = ops.LookupTableFindV2(table, queries, -1)
    assert found.numpy().tolist() == [entries.get(key, -1) for key in queries]
    assert exported(table, mk.string, mk.int32) == list(entries.items())


def exported(table, key_dtype, value_dtype=mk.int64):
    keys, values = ops.LookupTableExportV2(table, key_dtype, value_dtype)
    return list(zip(keys.numpy().tolist(), values.numpy().tolist(), strict=True))


def random_keys(rng, dtype, count, span):
    numbers = rng.integers(span, size=count)
    if dtype is mk.string:
        return np.array([b"%d" % n + b"." * (n % 20) for n in numbers.tolist()], object)
    return (numbers << 32 if dtype == mk.int64 else numbers).astype(dtype)


@pytest.mark.usefixtures("probe")
@pytest.mark.parametrize("hash_bits", [64, 5])
@pytest.mark.parametrize("dtype", [mk.int16, mk.int64, mk.float32, mk.string], ids=str)
def test_churn_in_batches_around_the_block_size(dtype, hash_bits):
    keep_hash_bits(hash_bits)
    rng = np.random.default_rng(0)
    table, model = ops.AnonymousMutableHashTable(dtype, mk.int64), {}
    for count in [1023, 1024, 1025, 5000, 1, 2048, 3073]:
        keys, gone, queries = (random_keys(rng, dtype, count, 6000) for _ in range(3))
        values = rng.integers(2**62, size=count)
        ops.LookupTableInsertV2(table, keys, values)
        ops.LookupTableRemoveV2(table, gone)
        model.update(zip(keys.tolist(), values.tolist(), strict=True))
        for key in gone.tolist():
            model.pop(key, None)
        found = ops.LookupTableFindV2(table, queries, -1)
        assert found.numpy().tolist() == [model.get(key, -1) for key in queries.tolist()]
        assert sorted(exported(table, dtype)) == sorted(model.items())


@pytest.mark.usefixtures("probe")
@pytest.mark.parametrize("dtype", [mk.int32, mk.int64, mk.string], ids=str)
def test_large_batches_give_the_same_results_on_any_number_of_threads(dtype):
    rng = np.random.default_rng(1)
    count = 270_001  # enough for 8 threads, and for blocks that are mapped and then grow
    keys, queries = (random_keys(rng, dtype, count, 2 * count) for _ in range(2))
    table = ops.AnonymousMutableHashTable(dtype, mk.int64)
    ops.LookupTableInsertV2(table, keys, np.arange(count))
    model = {key: n for n, key in enumerate(keys.tolist())}
    assert exported(table, dtype) == list(model.items())
    expected = np.array([model.get(key, -n) for n, key in enumerate(queries.tolist())])
    for threads in [1, 2, 3, 8]:
        mk.set_num_threads(threads)
        found = ops.LookupTableFindV2(table, queries, -np.arange(count))
        np.testing.assert_array_equal(found.numpy(), expected)


def test_wide_rows_survive_growth_past_a_huge_page():
    table = ops.AnonymousMutableHashTableOfTensors(mk.int64, mk.int32, [250])
    rows = np.arange(8000 * 250, dtype=np.int32).reshape(8000, 250)
    for keys in np.split(np.arange(8000), 16):
        ops.LookupTableInsertV2(table, keys, rows[keys])
    found = ops.LookupTableFindV2(table, np.arange(8000), [0] * 250)
    np.testing.assert_array_equal(found.numpy(), rows)


@pytest.mark.parametrize("dtype", [mk.int64, mk.string], ids=str)
def test_export_order_does_not_depend_on_the_hash(dtype):
    keys = random_keys(np.random.default_rng(2), dtype, 3000, 3000)
    exports = []
    for hash_bits in [64, 64, 3]:  # every table has a seed of its own
        keep_hash_bits(hash_bits)
        table = ops.AnonymousMutableHashTable(dtype, mk.int64)
        ops.LookupTableInsertV2(table, keys, np.arange(3000))
        ops.LookupTableRemoveV2(table, keys[::3])
        exports.append(exported(table, dtype))
    assert exports[0] == exports[1] == exports[2]


def test_any_byte_but_zero_is_the_key_true():
    table = ops.AnonymousMutableHashTable(mk.bool, mk.int64)
    ops.LookupTableInsertV2(table, np.array([1, 0, 2, 255], np.uint8).view(bool), [1, 2, 3, 4])
    assert exported(table, mk.bool) == [(True, 4), (False, 2)]


def test_the_v1_dense_table_reserves_only_its_empty_key():
    table = ops.MutableDenseHashTable(empty_key=np.int64(-1), value_dtype=mk.int64)
    ops.LookupTableInsert(table, [-2, 0, 5], [1, 2, 3])
    ops.LookupTableRemoveV2(table, [5])
    with pytest.raises(mk.errors.InvalidArgumentError, match="Using the empty_key"):
        ops.LookupTableInsert(table, [7, -1], [1, 2])
    assert ops.LookupTableFind(table, [-2, 0, 5, 7], 9).numpy().tolist() == [1, 2, 9, 9]
    ops.LookupTableImport(table, [[-1], [-2]], [[0], [4]])
    assert exported(table, mk.int64) == [([-2], [4])]


def test_the_v1_dense_table_is_shared_and_checked_like_the_v2():
    arguments = {"empty_key": ["", ""], "value_dtype": mk.int64, "shared_name": "dense v1"}
    ops.LookupTableInsert(ops.MutableDenseHashTable(**arguments), [["", "a"]], [1])
    assert int(ops.LookupTableSize(ops.MutableDenseHashTable(**arguments))) == 1
    with pytest.raises(mk.errors.InvalidArgumentError, match="Conflicting empty_key or deleted"):
        ops.MutableDenseHashTableV2(deleted_key=["-", "-"], **arguments)
    with pytest.raises(mk.errors.InvalidArgumentError, match="a power of 2, got: 6"):
        ops.MutableDenseHashTable(initial_num_buckets=6, **arguments)
