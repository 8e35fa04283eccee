"""How ops take their arguments: the right result or a clear error, whatever comes in."""

import array
import collections

import numpy as np
import pytest
from common import run_python, unaligned

import mapkit as mk
from mapkit import raw_ops as ops
from mapkit.errors import InvalidArgumentError


def table_of(entries, key_dtype=mk.int64, value_dtype=mk.int64):
    table = ops.AnonymousMutableHashTable(key_dtype, value_dtype)
    ops.LookupTableInsertV2(table, list(entries), list(entries.values()))
    return table


def find(table, keys, default=-1):
    return ops.LookupTableFindV2(table, keys, default).numpy().tolist()


LAYOUTS = {
    "swapped": lambda values: values.astype(values.dtype.newbyteorder()),
    "unaligned": unaligned,
    "reversed": lambda values: values[::-1].copy()[::-1],
    "fortran": np.asfortranarray,
    "read-only": lambda values: np.broadcast_to(values, values.shape),
    "subclass": lambda values: values.view(np.recarray),
    "unmasked": np.ma.array,
    "memoryview": memoryview,
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("dtype", [mk.int16, mk.int64, mk.float64], ids=str)
def test_any_memory_layout_in_a_table(layout, dtype):
    def laid_out(rows):
        return layout(np.array(rows, dtype))

    table = ops.AnonymousMutableDenseHashTable(laid_out([8, 9]), laid_out([9, 8]), dtype, [2])
    ops.LookupTableInsertV2(table, laid_out([[1, 2], [3, 4]]), laid_out([[5, 6], [7, 8]]))
    assert find(table, [[3, 4], [1, 2]], [0, 0]) == [[7, 8], [5, 6]]
    ops.LookupTableRemoveV2(table, laid_out([[3, 4], [0, 0]]))
    assert find(table, laid_out([[1, 2], [3, 4]]), laid_out([[0, 1], [2, 3]])) == [[5, 6], [2, 3]]
    with pytest.raises(InvalidArgumentError, match="empty_key"):
        find(table, [8, 9], [0, 0])


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_memory_layout_in_a_slice(layout):
    indices, values, shape, start = (
        layout(np.array(rows))
        for rows in ([[0, 0], [1, 2], [2, 1]], [1.5, 2.5, 3.5], [3, 4], [1, 0])
    )
    result = ops.SparseSlice(indices, values, shape, start, shape)
    assert [each.numpy().tolist() for each in result] == [[[0, 2], [1, 1]], [2.5, 3.5], [2, 4]]
    assert result.output_values.dtype == mk.float64
    gradient = ops.SparseSliceGrad(values, indices, start, layout(np.array(indices) - [1, 0]))
    assert gradient.numpy().tolist() == [1.5, 2.5, 3.5]


@pytest.mark.parametrize(
    "keys",
    [
        (1, 2),
        range(1, 3),
        array.array("h", [1, 2]),
        np.array([1, 2], np.uint64),
        np.array([1, 2], np.longlong),
        np.array([1, 2], object),
        [np.int8(1), 2],
        [np.uint64(1), 2],
        [mk.constant(1, mk.int64), 2],
    ],
    ids=repr,
)
def test_integers_in_any_container(keys):
    assert find(table_of({1: 10, 2: 20}), keys) == [10, 20]


@pytest.mark.parametrize(
    "keys",
    [
        ("a", "é"),
        [b"a", "é"],
        [np.str_("a"), np.bytes_(b"\xc3\xa9")],
        [mk.constant("a"), "é"],
        ["a", mk.constant("é")],
        np.array(["a", "é"]),
        np.array(["a", "é"], ">U3"),
        np.array([b"a", b"\xc3\xa9"]),
        np.array(["a", "é"], np.dtypes.StringDType()),
        np.array(["é", "skipped", "a"], object)[::-2],
    ],
    ids=repr,
)
def test_strings_in_any_container(keys):
    assert find(table_of({"a": 1, "é": 2}, mk.string), keys) == [1, 2]


def test_python_numbers_go_straight_to_the_dtype_of_the_table():
    table = table_of({2**64 - 1: 0.1, 2**53 + 1: 3, 0: 1e300}, mk.uint64, mk.float64)
    assert find(table, [2**64 - 1, 2**64 - 2, 2**53 + 1, 2**53, 0]) == [0.1, -1, 3, -1, 1e300]


@pytest.mark.parametrize(
    ("keys", "values"),
    [
        (mk.constant([1], mk.int8), [1]),
        ([1], mk.constant([1], mk.float16)),
        (mk.constant([], mk.int64), []),
        ([2**32 + 1], [1]),
        (np.array([2**32 + 1]), [1]),
        ([1.0], [1]),
        (["1"], [1]),
        ([1], [2**24 + 1]),
        ([1], [1j]),
    ],
)
def test_tensors_are_never_cast_and_integers_never_change(keys, values):
    table = table_of({1: 5}, mk.int32, mk.float32)
    with pytest.raises(InvalidArgumentError, match="Signature mismatch"):
        ops.LookupTableInsertV2(table, keys, values)
    assert find(table, [1]) == [5]


def endless_list():
    items = []
    items.append(items)
    return items


NOT_TENSORS = {
    "none": None,
    "none-among-numbers": [1, None],
    "none-among-strings": ["a", None],
    "unfilled": np.empty(2, object),
    "ragged": [[1], [2, 3]],
    "ragged-strings": [["a"], ["b", "c"]],
    "string-then-list": ["a", ["b"]],
    "string-then-number": ["a", 1],
    "number-then-string": [1, "a"],
    "nan-among-strings": np.array(["a", np.nan], object),
    "missing-string": np.array(["a", None], np.dtypes.StringDType(na_object=None)),
    "surrogate": ["\ud800"],
    "too-large": [2**64],
    "no-common-dtype": [2**63 + 1, -1],
    "set": {1},
    "dict": {1: 2},
    "iterator": iter([1]),
    "function": len,
    "dates": np.array(["2020-01-01"], "datetime64[D]"),
    "records": np.zeros(1, "i4,i4"),
    "masked": np.ma.array([1, 2], mask=[False, True]),
    "endless": endless_list(),
}


@pytest.mark.parametrize("value", NOT_TENSORS.values(), ids=NOT_TENSORS)
def test_what_is_not_a_tensor_is_refused_by_name(value):
    with pytest.raises(InvalidArgumentError, match="Cannot make a tensor"):
        mk.constant(value)
    for dtype in [mk.int64, mk.string]:
        table = table_of({}, dtype, dtype)
        good = {"table_handle": table, "keys": [], "values": []}
        for name in good:
            with pytest.raises(InvalidArgumentError, match=f"Cannot convert {name} to a tensor"):
                ops.LookupTableInsertV2(**good | {name: value})
        assert int(ops.LookupTableSizeV2(table)) == 0


@pytest.mark.parametrize("handle", [0, "table", [], np.zeros(2), mk.constant(1.0)], ids=repr)
def test_what_is_not_a_handle_is_refused(handle):
    with pytest.raises(InvalidArgumentError, match=r"to be a resource tensor|must be scalar"):
        ops.LookupTableFindV2(handle, [1], 0)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("value_dtype", [None, 3, "int65", "i4,i4", "(", "datetime64[s]", [mk.int64], dict]),
        ("value_shape", [1.5, "3", [1.5], [-2], [[1]], [2**64]]),
        ("shared_name", [3, ["a"], "\ud800"]),
        ("use_node_name_sharing", [1, "yes"]),
        ("initial_num_buckets", [8.0, "8", 2**64]),
        ("max_load_factor", ["0.5", 1j, 10**400]),
    ],
)
def test_an_attr_of_the_wrong_type_is_refused_by_name(name, values):
    for value in values:
        with pytest.raises(InvalidArgumentError, match=f"for argument '{name}', got"):
            ops.MutableDenseHashTableV2(-1, -2, **{"value_dtype": mk.int64, name: value})


def test_none_means_the_default_and_a_number_is_a_shape_as_in_tensorflow():
    optional = ["container", "shared_name", "use_node_name_sharing", "initial_num_buckets"]
    table = ops.MutableDenseHashTableV2(-1, -2, mk.int64, value_shape=2, **dict.fromkeys(optional))
    assert ops.LookupTableFindV2(table, 1, [7, 8]).numpy().tolist() == [7, 8]


def test_any_sequence_converts_as_a_list_does():
    assert mk.constant(range(2**63 - 1, 2**63 + 1)).numpy().tolist() == [2**63 - 1, 2**63]
    assert mk.constant(collections.deque(["a\0"])).numpy().tolist() == [b"a\0"]
    masked = np.ma.array([1, 2], mask=[0, 1])
    for value in (collections.deque(["a", 1]), collections.deque([2**53 + 1, 0.5]), [masked]):
        with pytest.raises(InvalidArgumentError, match="Cannot make a tensor"):
            mk.constant(value)


def test_a_tensor_in_a_list_is_not_cast_either():
    table = ops.AnonymousMutableHashTable(mk.int64, mk.int64)
    with pytest.raises(InvalidArgumentError, match="Signature mismatch"):
        ops.LookupTableFindV2(table, [mk.constant(1, mk.int8)], 0)


def test_attrs_take_numpy_values_and_name_is_ignored():
    table = ops.MutableDenseHashTableV2(
        empty_key=np.int64(-1),
        deleted_key=-2,
        value_dtype=np.float32,
        container=b"",
        use_node_name_sharing=np.False_,
        value_shape=np.array([2]),
        initial_num_buckets=np.uint8(8),
        max_load_factor=np.float32(0.5),
        name="ignored",
    )
    assert find(table, [2**40], [1, 2]) == [[1, 2]]


@pytest.mark.parametrize("dtype", [mk.int64, mk.string], ids=str)
@pytest.mark.parametrize(
    ("create", "fill"),
    [
        (ops.AnonymousHashTable, ops.InitializeTableV2),
        (ops.AnonymousMutableHashTable, ops.LookupTableInsertV2),
        (ops.AnonymousMutableHashTable, ops.LookupTableImportV2),
    ],
)
def test_changing_an_input_afterwards_changes_no_table_or_result(create, fill, dtype):
    original = np.array([b"a", b"b"], object) if dtype is mk.string else np.array([1, 2])
    keys, values, defaults = original[:1].copy(), original[:1].copy(), original.copy()
    table = create(dtype, dtype)
    fill(table, keys, values)
    found = ops.LookupTableFindV2(table, original, defaults)
    keys[:] = values[:] = defaults[:] = original[0] * 3
    assert found.numpy().tolist() == original.tolist()
    assert find(table, original, original[1]) == original.tolist()


def test_changing_a_reserved_key_afterwards_changes_no_table():
    empty, deleted = np.array([0, 0]), np.array([1, 1])
    table = ops.AnonymousMutableDenseHashTable(empty, deleted, mk.int64)
    empty[:] = deleted[:] = 5
    assert find(table, [5, 5]) == -1
    for key, role in [([0, 0], "empty_key"), ([1, 1], "deleted_key")]:
        with pytest.raises(InvalidArgumentError, match=role):
            find(table, key)


def test_results_are_read_only_and_outlive_changes_to_the_table():
    table = table_of({"a": "x"}, mk.string, mk.string)
    results = [
        ops.LookupTableSizeV2(table),
        ops.LookupTableFindV2(table, "a", ""),
        *ops.LookupTableExportV2(table, mk.string, mk.string),
    ]
    ops.LookupTableRemoveV2(table, "a")
    ops.LookupTableInsertV2(table, ["b", "c"], ["y", "z"])
    del table
    assert [result.numpy().tolist() for result in results] == [1, b"x", [b"a"], [b"x"]]
    assert not any(result.numpy().flags.writeable for result in results)


def test_using_an_op_loads_no_generator_harness_or_optional_package():
    script = """
import sys
import mapkit as mk
table = mk.raw_ops.MutableHashTableV2(mk.string, mk.int64)
mk.raw_ops.LookupTableFindV2(table, mk.constant(["a"]), 0)
mk.raw_ops.SparseSlice([[0]], [1.0], [1], [0], [1])
print(*sys.modules)
"""
    unwanted = {"yaml", "mapkit.codegen", "mapkit.harness", "pandas", "pyarrow", "scipy", "torch"}
    assert not unwanted.intersection(run_python(script).split())
