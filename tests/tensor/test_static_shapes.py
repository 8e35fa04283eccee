"""What inference concludes. That it is never wrong is the conformance suite's part."""

import copy
import re
import threading

import numpy as np
import pytest

import mapkit as mk
from mapkit import list_ops as lists
from mapkit import map_ops as maps
from mapkit import raw_ops as ops

F = mk.float32
ANY_TABLE, ANY_LIST = mk.TensorSpec((), mk.resource), mk.TensorSpec((), mk.variant)
STATIC = ops.AnonymousHashTable(mk.int64, F)
STRINGS = ops.AnonymousMutableHashTable(mk.string, mk.int64)
VECTORS = ops.AnonymousMutableHashTableOfTensors(mk.int64, F, [4])
PAIRS = ops.AnonymousMutableDenseHashTable(np.array([-1, -1]), [-2, -2], F, [4])
N = None


def floats(*shape):
    return mk.TensorSpec(shape, F)


def longs(*shape):
    return mk.TensorSpec(shape, mk.int64)


def ints(*shape):
    return mk.TensorSpec(shape, mk.int32)


def rows(*shape, element_shape=None):
    return lists.tensor_list_from_tensor(floats(*shape), element_shape)


def open_list():
    return lists.tensor_list_reserve([N, 3], ints(), F)


def sparse():
    return mk.sparse.SparseTensor(longs(N, 2), floats(N), [10, 20])


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        (lambda: ops.LookupTableFindV2(STATIC, longs(N, 3), 0), floats(N, 3)),
        (lambda: ops.LookupTableFindV2(VECTORS, longs(N, 3), floats(4)), floats(N, 3, 4)),
        (lambda: ops.LookupTableFindV2(STATIC, mk.TensorSpec(N, int), 0), mk.TensorSpec(N, F)),
        (lambda: ops.LookupTableFindV2(PAIRS, longs(N, 2), floats(4)), floats(N, 4)),
        (lambda: ops.LookupTableFindV2(ops.HashTable(int, F), longs(N, 3), 0), floats(N, 3)),
        (lambda: ops.LookupTableFindV2(ANY_TABLE, longs(5), floats(7)), mk.TensorSpec(N, F)),
        (lambda: ops.LookupTableExportV2(STATIC, int, F), (longs(N), floats(N))),
        (lambda: ops.LookupTableExportV2(PAIRS, int, F), (longs(N, 2), floats(N, 4))),
        (lambda: ops.LookupTableExportV2(ANY_TABLE, F, F), (mk.TensorSpec(N, F),) * 2),
        (lambda: ops.LookupTableRemoveV2(VECTORS, longs()), None),
        (lambda: ops.LookupTableImportV2(STATIC, longs(2, 2), floats(2, 2)), None),
        (lambda: lists.tensor_list_get_item(open_list(), ints(), F, [2, N]), floats(2, 3)),
        (lambda: lists.tensor_list_stack(rows(5, 3), F), floats(5, 3)),
        (lambda: lists.tensor_list_get_item(rows(5, 3), ints(), F), floats(3)),
        (lambda: lists.tensor_list_gather(rows(5, 3), ints(4), F), floats(4, 3)),
        (lambda: lists.tensor_list_pop_back(rows(5, 3), F)[1], floats(3)),
        (lambda: lists.tensor_list_concat(rows(5, 3, 2), F), floats(N, 2)),
        (lambda: lists.tensor_list_stack(lists.tensor_list_reserve([3], 2, F), F), floats(2, 3)),
        (lambda: lists.tensor_list_stack(ANY_LIST, F, 2, [ints(), 3]), floats(2, N, 3)),
        (
            lambda: lists.tensor_list_stack(lists.tensor_list_scatter(floats(2, 3), ints(2)), F),
            floats(N, 3),
        ),
        (
            lambda: lists.tensor_list_stack(lists.tensor_list_split(floats(4, 3), N, [2, 2]), F),
            floats(2, 2, 3),
        ),
        (
            lambda: lists.tensor_list_get_item(
                lists.tensor_list_push_back(rows(5, 3, 2), floats(4, 2)), ints(), F
            ),
            floats(N, 2),
        ),
        (
            lambda: maps.tensor_map_size(maps.tensor_map_insert(mk.TensorMap(), ints(), floats())),
            ints(),
        ),
        (
            lambda: ops.SparseSlice(longs(N, 2), floats(N), longs(N), longs(N), longs(N)),
            (longs(N, 2), floats(N), longs(2)),
        ),
        (lambda: ops.SparseSliceGrad(floats(N), longs(7, 2), longs(2), longs(N, 2)), floats(7)),
        (lambda: sparse().to_dense(), floats(10, 20)),
        (lambda: sparse()[2:4][:, 1:].indices, longs(N, 2)),
        (lambda: mk.sparse.gather_rows(sparse(), ints(3)).to_dense(), floats(N, N)),
        (lambda: {"real": [mk.constant([1.0])]}, {"real": [floats(1)]}),
    ],
)
def test_inferred(program, expected):
    assert mk.eval_shape(program) == expected


@pytest.mark.parametrize(
    ("program", "text"),
    [
        (
            lambda: ops.LookupTableFindV2(PAIRS, longs(), floats(4)),
            "Expected keys to have suffix [2] but saw shape: []",
        ),
        (lambda: ops.LookupTableFindV2(PAIRS, longs(5, 3), floats(4)), "saw shape: [5,3]"),
        (
            lambda: ops.LookupTableFindV2(STRINGS, longs(N), floats()),
            "Trying to read value with wrong dtype. Expected string got int64",
        ),
        (lambda: ops.LookupTableFindV2(STRINGS, ["a"], floats()), "Expected int64 got float"),
        (lambda: ops.LookupTableExportV2(STRINGS, int, F), "Expected string got int64"),
        (lambda: ops.LookupTableFindV2(VECTORS, longs(N), floats(3)), "[4] or [?,4] for default"),
        (lambda: ops.LookupTableInsertV2(STRINGS, ["a", "b"], longs(3)), "Expected shape [2]"),
        (lambda: ops.LookupTableImportV2(STATIC, longs(2), floats(3)), "Expected shape [2]"),
        (lambda: ops.InitializeTableV2(STATIC, longs(2), floats(3)), "same size 2 vs 3"),
        (lambda: ops.InitializeTableV2(STATIC, longs(2, 2), floats(N)), "Keys must be a vector"),
        (lambda: ops.MutableDenseHashTable(longs(N, N), F), "must be a scalar or a vector"),
        (lambda: lists.tensor_list_set_item(open_list(), 0, floats(2, 4)), "incompatible shape"),
        (lambda: lists.tensor_list_push_back(open_list(), floats(2, 4)), "incompatible shape"),
        (lambda: lists.tensor_list_push_back(open_list(), longs(2, 3)), "Invalid data types"),
        (lambda: lists.tensor_list_get_item(rows(5), 5, F), "element 5 in a list with 5"),
        (lambda: rows(), "at least a vector"),
        (lambda: lists.tensor_list_scatter(floats(2), ints(4)), "Expected: 4 Actual: 2"),
        (lambda: lists.tensor_list_split(floats(5), N, [1, 1]), "Unused values"),
        (lambda: maps.tensor_map_size(rows(1)), "not a map"),
        (
            lambda: ops.SparseSlice(longs(7, 2), floats(5), longs(3), longs(4), longs(N)),
            "indices (7) and values (5)",
        ),
        (lambda: ops.SparseSliceGrad(floats(N), longs(7, 2), longs(N), longs(N, 3)), "same ndims"),
        (lambda: mk.sparse.SparseTensor(longs(N, 2), floats(N), [3]), "Index rank (2)"),
    ],
)
def test_refused(program, text):
    with pytest.raises(ValueError, match=re.escape(text)):
        mk.eval_shape(program)


def test_no_table_changes_and_other_threads_run_for_real():
    table, sizes = ops.AnonymousMutableHashTable(mk.int64, F), []

    def program():
        ops.LookupTableInsertV2(table, [1], [1.0])
        other = threading.Thread(target=lambda: sizes.append(int(ops.LookupTableSizeV2(table))))
        other.start()
        other.join()
        raise KeyError

    with pytest.raises(KeyError):
        mk.eval_shape(program)
    assert [*sizes, int(ops.LookupTableSizeV2(table))] == [0, 0]


def test_a_handle_keeps_its_facts_from_one_call_to_the_next():
    handle = mk.eval_shape(lists.tensor_list_from_tensor, floats(5, 3), None)
    assert mk.eval_shape(lists.tensor_list_stack, handle, element_dtype=F) == floats(5, 3)
    assert repr(floats(N, 3, 4)) == "TensorSpec((None, 3, 4), float32)"


@pytest.mark.parametrize(
    "function", [lambda x: x + 1, lambda x: mk.constant(1.0) * x, np.tanh, np.sum, lambda x: x[0]]
)
def test_arithmetic_on_a_spec_is_refused(function):
    with pytest.raises(TypeError, match="A TensorSpec has no values"):
        mk.eval_shape(function, floats(2))


def test_a_spec_is_no_tensor_outside_eval_shape():
    with pytest.raises(ValueError, match=r"only inside mk\.eval_shape"):
        ops.LookupTableFindV2(STATIC, longs(2), 0)


def test_known_sizes_beside_specs_are_kept():
    def stacked(batch):
        reserved = mk.list_ops.tensor_list_reserve([batch, 3, None], 2, mk.float32)
        return mk.list_ops.tensor_list_stack(reserved, mk.float32)

    assert mk.eval_shape(stacked, mk.TensorSpec((), mk.int32)).shape == (2, None, 3, None)

    def listed(*parts):
        rows = mk.list_ops.tensor_list_from_tensor(list(parts), None)
        return mk.list_ops.tensor_list_stack(copy.deepcopy(rows), mk.float32)

    assert mk.eval_shape(listed, floats(None), floats(3)).shape == (2, 3)
    assert mk.eval_shape(listed, mk.TensorSpec(None, mk.float32)).shape is None
    for misfit in (floats(4), mk.TensorSpec([3], mk.int64), [1.0]):
        with pytest.raises(mk.errors.InvalidArgumentError, match="Cannot stack"):
            mk.eval_shape(listed, floats(3), misfit)


def test_real_and_joined_lists_tell_their_elements():
    real = mk.list_ops.tensor_list_from_tensor(np.zeros((5, 3), np.float32), None)

    def joined(x):
        rows = mk.list_ops.tensor_list_from_tensor(x, None)
        both = mk.list_ops.tensor_list_concat_lists(real, rows, mk.float32)
        return real[0], mk.list_ops.tensor_list_stack(both, mk.float32)

    assert mk.eval_shape(joined, floats(2, 3)) == (floats(3), floats(7, 3))


def test_a_map_tells_the_shapes_that_went_in():
    def read(key, value):
        m = mk.map_ops.tensor_map_insert(mk.map_ops.empty_tensor_map(), key, value)
        m = mk.map_ops.tensor_map_insert(m, [1.0, 2.0], np.zeros((4, 9), np.float32))
        m, popped = mk.map_ops.tensor_map_pop(m, key, mk.float32)
        return mk.map_ops.tensor_map_stack_keys(m, mk.float32), popped

    assert mk.eval_shape(read, floats(2), floats(4, 5)) == (floats(None, 2), floats(4, None))
    real = mk.map_ops.tensor_map_insert(mk.map_ops.empty_tensor_map(), 1, 2.0)
    found, has_two = mk.eval_shape(lambda: (real[1], 2 in real))
    assert (found.dtype, has_two) == (mk.float32, False)
    with pytest.raises(TypeError, match="use tensor_map_lookup"):
        mk.eval_shape(real.__getitem__, mk.TensorSpec((), mk.int32))


def test_sparse_arguments_are_checked_and_no_unchecked_entries_escape():
    unchecked = mk.eval_shape(lambda: mk.sparse.SparseTensor([[-1, 0]], [1.0], [2, 2]))
    assert unchecked.to_dense() == floats(2, 2)
    parts = mk.TensorSpec((None, 2), mk.int64), floats(None), mk.TensorSpec([None], mk.int64)
    sp = mk.eval_shape(mk.sparse.SparseTensor, *parts)
    assert sp.shape == (None, None)
    for use, error in [
        (lambda: sp[0], TypeError),
        (lambda: sp[::2], ValueError),
        (lambda: sp[:, :, :], IndexError),
        (lambda: mk.sparse.gather_rows(sp, "junk"), ValueError),
        (lambda: mk.sparse.gather_rows(sp, floats(2)), ValueError),
        (sp.to_scipy, TypeError),
    ]:
        with pytest.raises(error):
            mk.eval_shape(use)
