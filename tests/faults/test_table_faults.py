"""Running out of memory changes nothing and leaks nothing."""

import gc
import itertools
import sys

import numpy as np
import pytest

import mapkit as mk
from mapkit import raw_ops as ops
from mapkit._native.support.memory import allocated_bytes, fail_allocation
from mapkit._native.table.keyset import keep_hash_bits

every_pair_of_dtypes = pytest.mark.parametrize(
    "dtypes",
    list(itertools.product([mk.int64, mk.string], repeat=2)),
    ids=lambda dtypes: "{}-{}".format(*dtypes),
)


@pytest.fixture(autouse=True)
def no_native_memory_is_left():
    gc.collect()
    before = allocated_bytes()
    yield
    if allocated_bytes() != before:
        gc.collect()
    assert allocated_bytes() == before


@pytest.fixture(params=[False, True], ids=["once", "lasting"])
def sweep(request):
    """Fails each allocation of a call in turn, checking after each, and returns its result."""

    def run(call, check=lambda: None):
        for after in itertools.count():
            fail_allocation(after, request.param)
            try:
                result = call()
            except mk.errors.ResourceExhaustedError:
                fail_allocation(None)
                check()
            else:
                assert after > 0, "the call allocated nothing"
                return result
            finally:
                fail_allocation(None)

    return run


def column(dtype, numbers):
    return [b"number %d" % n if dtype is mk.string else n for n in numbers]


def columns(dtypes, numbers, shift=0):
    return column(dtypes[0], numbers), column(dtypes[1], [n + shift for n in numbers])


def filled(dtypes, numbers):
    table = ops.AnonymousMutableHashTable(*dtypes)
    ops.LookupTableInsertV2(table, *columns(dtypes, numbers))
    return table


def assert_holds(table, dtypes, keys, values):
    """Check the rows, in order, and then the index, which must know no other key."""
    exported = ops.LookupTableExportV2(table, *dtypes)
    assert [tensor.numpy().tolist() for tensor in exported] == [keys, values]
    model = dict(zip(keys, values, strict=True))
    queries, [default] = column(dtypes[0], range(5000)), column(dtypes[1], [-1])
    found = ops.LookupTableFindV2(table, queries, default)
    assert found.numpy().tolist() == [model.get(key, default) for key in queries]


@pytest.mark.parametrize(
    "create",
    [
        lambda: ops.AnonymousMutableHashTable(mk.int64, mk.float32),
        lambda: ops.MutableHashTableOfTensorsV2(mk.string, mk.string, value_shape=[2]),
        lambda: ops.AnonymousMutableDenseHashTable("", "-", mk.int64),
        lambda: ops.MutableDenseHashTableV2(["", ""], ["-", "-"], mk.int64),
    ],
    ids=["mutable", "of-tensors", "dense", "dense-vectors"],
)
def test_create(sweep, create):
    assert int(ops.LookupTableSizeV2(sweep(create))) == 0


def test_a_failed_creation_does_not_claim_the_name():
    fail_allocation(0)
    with pytest.raises(mk.errors.ResourceExhaustedError, match="running MutableHashTableV2"):
        ops.MutableHashTableV2(mk.int64, mk.int64, shared_name="never made")
    ops.HashTableV2(mk.int32, mk.int32, shared_name="never made")


@every_pair_of_dtypes
@pytest.mark.parametrize("hash_bits", [64, 6])
def test_insert_that_overwrites_and_grows(sweep, dtypes, hash_bits):
    keep_hash_bits(hash_bits)
    old, batch = columns(dtypes, range(100)), columns(dtypes, range(50, 4500), shift=7)
    # A failed call keeps the room that it made, so each attempt needs a table of its own for the
    # sweep to reach every allocation.
    tables = [filled(dtypes, range(100))]

    def check():
        assert_holds(tables[0], dtypes, *old)
        ops.LookupTableInsertV2(tables[0], *batch)
        assert_holds(tables[0], dtypes, old[0][:50] + batch[0], old[1][:50] + batch[1])
        tables[0] = filled(dtypes, range(100))

    sweep(lambda: ops.LookupTableInsertV2(tables[0], *batch), check)
    assert_holds(tables[0], dtypes, old[0][:50] + batch[0], old[1][:50] + batch[1])


def test_insert_that_grows_mapped_blocks(sweep):
    keys, dtypes = np.arange(400_000), (mk.int64, mk.int64)
    table = filled(dtypes, range(100))
    sweep(
        lambda: ops.LookupTableInsertV2(table, keys, -keys),
        lambda: assert_holds(table, dtypes, *columns(dtypes, range(100))),
    )
    np.testing.assert_array_equal(ops.LookupTableFindV2(table, keys, 1).numpy(), -keys)


def test_remove_succeeds_without_the_memory_to_compact(sweep):
    dtypes = mk.string, mk.string
    table = filled(dtypes, range(2000))
    gone = mk.constant(column(mk.string, range(1999, 9, -1)))
    sweep(
        lambda: ops.LookupTableRemoveV2(table, gone),
        lambda: assert_holds(table, dtypes, *columns(dtypes, range(2000))),
    )
    assert_holds(table, dtypes, *columns(dtypes, range(10)))


@every_pair_of_dtypes
def test_import(sweep, dtypes):
    table, new = filled(dtypes, range(100)), columns(dtypes, range(50, 2500), shift=7)
    sweep(
        lambda: ops.LookupTableImportV2(table, *new),
        lambda: assert_holds(table, dtypes, *columns(dtypes, range(100))),
    )
    assert_holds(table, dtypes, *new)


def test_dense_import_and_insert_of_string_vectors(sweep):
    table = ops.AnonymousMutableDenseHashTable(["", ""], ["-", "-"], mk.string)

    def finds(*expected):
        found = ops.LookupTableFindV2(table, [["a", "b"], ["c", "d"]], "")
        assert found.numpy().tolist() == list(expected)

    sweep(lambda: ops.LookupTableInsertV2(table, [["a", "b"]], ["x"]), lambda: finds(b"", b""))
    dump = [["", ""], ["c", "d"], ["-", "-"]], [["0"], ["y"], ["0"]]
    sweep(lambda: ops.LookupTableImportV2(table, *dump), lambda: finds(b"x", b""))
    finds(b"", b"y")


def assert_uninitialized(table):
    with pytest.raises(mk.errors.FailedPreconditionError, match="Table not initialized"):
        ops.LookupTableFindV2(table, [], [])


@every_pair_of_dtypes
def test_initialize_and_initialize_again(sweep, dtypes):
    table, entries = ops.AnonymousHashTable(*dtypes), columns(dtypes, range(2500))
    sweep(lambda: ops.InitializeTableV2(table, *entries), lambda: assert_uninitialized(table))
    sweep(
        lambda: ops.InitializeTableV2(table, *entries),
        lambda: assert_holds(table, dtypes, *entries),
    )
    assert_holds(table, dtypes, *entries)


def test_initialize_from_a_file(sweep, tmp_path):
    path, dtypes = tmp_path / "numbers.txt", (mk.string, mk.int64)
    path.write_text("".join(f"number {n}\t{n}\n" for n in range(300)))
    table = ops.AnonymousHashTable(*dtypes)
    sweep(
        lambda: ops.InitializeTableFromTextFileV2(table, path, 0, 1),
        lambda: assert_uninitialized(table),
    )
    assert_holds(table, dtypes, *columns(dtypes, range(300)))


@pytest.mark.parametrize("value_dtype", [mk.int64, mk.string], ids=str)
def test_export_and_find_release_the_lock(sweep, value_dtype):
    dtypes = mk.string, value_dtype
    table, (keys, values) = filled(dtypes, range(100)), columns(dtypes, range(100))

    def write():
        ops.LookupTableRemoveV2(table, "absent")

    exported = sweep(lambda: ops.LookupTableExportV2(table, *dtypes), write)
    assert [tensor.numpy().tolist() for tensor in exported] == [keys, values]
    found = sweep(lambda: ops.LookupTableFindV2(table, keys, values[0]), write)
    assert found.numpy().tolist() == values


@pytest.mark.parametrize("values", [[1, 2], [b"a", b"b"]])
def test_sparse_slice(sweep, values):
    result = sweep(lambda: ops.SparseSlice([[0], [2]], values, [3], [1], [2]))
    assert [tensor.numpy().tolist() for tensor in result] == [[[1]], values[1:], [2]]


def test_constant(sweep):
    assert sweep(lambda: mk.constant(["a" * 100])).numpy().tolist() == [b"a" * 100]


def test_a_batch_beyond_any_memory_is_refused():
    table = filled((mk.int64, mk.int64), range(3))
    huge = np.broadcast_to(np.int64(7), 2**57)
    with pytest.raises(mk.errors.ResourceExhaustedError):
        ops.LookupTableInsertV2(table, huge, huge)
    with pytest.raises(mk.errors.ResourceExhaustedError):
        ops.LookupTableFindV2(table, huge, 0)
    assert int(ops.LookupTableSizeV2(table)) == 3


def test_churn_with_string_keys_keeps_memory_bounded():
    before = allocated_bytes()
    table = filled((mk.string, mk.int64), range(100))
    for turn in range(500):  # 5 MB of keys pass through
        keys = [b"%050d%050d" % (turn, n) for n in range(100)]
        ops.LookupTableInsertV2(table, keys, np.arange(100))
        ops.LookupTableRemoveV2(table, keys)
        assert allocated_bytes() - before < 100_000
    assert_holds(table, (mk.string, mk.int64), *columns((mk.string, mk.int64), range(100)))


class Counted:
    """A vector of one string, which says how many references to the string have been added."""

    def __init__(self):
        self.tensor = mk.constant(["a value of its own"])
        self.item = self.tensor.numpy()[0]
        self.start = sys.getrefcount(self.item)

    def references(self):
        return sys.getrefcount(self.item) - self.start


def test_string_values_are_held_once_for_each_entry():
    value = Counted()
    table = ops.AnonymousMutableHashTableOfTensors(mk.int64, mk.string, [1])
    for key in [1, 2, 3, 4, 4]:
        ops.LookupTableInsertV2(table, key, value.tensor)
    assert value.references() == 4
    found = ops.LookupTableFindV2(table, [1, 1, 99], value.tensor)
    exported = ops.LookupTableExportV2(table, mk.int64, mk.string)
    assert value.references() == 4 + 3 + 4
    ops.LookupTableInsertV2(table, [5, 5, 5], found)
    del found, exported
    assert value.references() == 5
    ops.LookupTableInsertV2(table, 1, ["another"])
    ops.LookupTableRemoveV2(table, [2, 2, 99])
    assert value.references() == 3
    ops.LookupTableImportV2(table, 7, value.tensor)
    assert value.references() == 1
    del table
    assert value.references() == 0


def test_a_failed_insert_drops_its_string_values(sweep):
    value, keys = Counted(), np.arange(3000)
    table = ops.AnonymousMutableHashTableOfTensors(mk.int64, mk.string, [1])
    values = ops.LookupTableFindV2(table, keys, value.tensor)

    def check():
        assert value.references() == 3000

    sweep(lambda: ops.LookupTableInsertV2(table, keys, values), check)
    assert value.references() == 6000


@pytest.mark.parametrize("fill", [ops.InitializeTableV2, ops.LookupTableImportV2])
def test_duplicates_leave_no_unused_room(fill):
    before = allocated_bytes()
    table, keys = ops.AnonymousHashTable(mk.int64, mk.int64), np.arange(10**6) % 10
    fill(table, keys, keys * 2)
    assert allocated_bytes() - before < 10_000
    assert ops.LookupTableFindV2(table, [9, 10], -1).numpy().tolist() == [18, -1]
