"""Tensor, constant, the dtypes and the error classes."""

import copy
import operator
import pickle

import numpy as np
import pytest

import mapkit as mk
from mapkit import raw_ops as ops

NUMERIC = [
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
]


def contents(tensor):
    return tensor.dtype, tensor.numpy().tolist()


@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        (True, mk.bool, True),
        (1, mk.int32, 1),
        ([-(2**31), 2**31 - 1], mk.int32, [-(2**31), 2**31 - 1]),
        ([1, 2**31], mk.int64, [1, 2**31]),
        ([1, 2**64 - 1], mk.uint64, [1, 2**64 - 1]),
        (range(2), mk.int32, [0, 1]),
        (0.1, mk.float32, 0.10000000149011612),
        ([(1, 2.5)], mk.float32, [[1, 2.5]]),
        ([1, np.inf], mk.float32, [1, np.inf]),
        ([], mk.float32, []),
        (1j, mk.complex128, 1j),
        (np.float64(0.1), mk.float64, 0.1),
        ([np.int8(1), np.int8(2)], mk.int8, [1, 2]),
        ([np.arange(2), np.arange(2)], mk.int64, [[0, 1], [0, 1]]),
        ([mk.constant(1), mk.constant(2)], mk.int32, [1, 2]),
        ("é\0", mk.string, b"\xc3\xa9\0"),
        ([["a", b"\xff\0"]], mk.string, [[b"a", b"\xff\0"]]),
        ([mk.constant("a\0"), mk.constant("b")], mk.string, [b"a\0", b"b"]),
        (np.array(["é", ""]), mk.string, [b"\xc3\xa9", b""]),
        (np.array([b"a\0b"]), mk.string, [b"a\0b"]),
        (np.array(["a\0"], np.dtypes.StringDType()), mk.string, [b"a\0"]),
        (np.empty(0, object), mk.string, []),
    ],
)
def test_constant_infers_the_dtype(value, dtype, expected):
    assert contents(mk.constant(value)) == (dtype, expected)


@pytest.mark.parametrize("name", NUMERIC)
def test_arrays_keep_their_dtype(name):
    tensor = mk.constant(np.eye(2, 3, dtype=name))
    assert getattr(mk, name) == np.dtype(name) == tensor.dtype == tensor.numpy().dtype
    assert (tensor.shape, tensor.ndim, len(tensor)) == ((2, 3), 2, 2)


@pytest.mark.parametrize("wrap", [np.float32, lambda x: np.float32([x]), mk.constant])
def test_the_dtype_of_a_list_of_float32_does_not_depend_on_its_values(wrap):
    dtypes = [mk.constant([wrap(number)]).dtype for number in (1.0, 1e20, -np.inf)]
    assert dtypes == [mk.float32] * 3


@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        ([-128, 127], mk.int8, [-128, 127]),
        (np.array([255]), mk.uint8, [255]),
        ([0, 1], mk.bool, [False, True]),
        ([2**63 + 1, 1], mk.uint64, [2**63 + 1, 1]),
        (2**24, mk.float32, 2**24),
        (2**70, mk.float64, 2**70),
        (0.1, mk.float64, 0.1),
        (np.array([0.1]), mk.float16, [0.0999755859375]),
        ([1, 2.5], mk.complex64, [1, 2.5]),
        ([[], []], mk.string, [[], []]),
        ([], mk.int8, []),
    ],
)
def test_constant_converts_what_loses_no_integer(value, dtype, expected):
    assert contents(mk.constant(value, dtype)) == (dtype, expected)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (128, mk.int8),
        (-1, mk.uint64),
        (2, mk.bool),
        (np.array([2**63], np.uint64), mk.int64),
        (2**24 + 1, mk.float32),
        (70_000, mk.float16),
        (np.array([2**63 - 1]), mk.float64),
        ([2**53 + 1, 0.5], mk.float64),
        (10**400, mk.float64),
        (1.0, mk.int64),
        (np.array([1.0]), mk.bool),
        (1j, mk.float64),
        ("1", mk.int64),
        (1, mk.string),
        (1, mk.resource),
        (1, mk.variant),
    ],
    ids=lambda value: f"{value!s:.30}",
)
def test_constant_refuses_to_change_a_value(value, dtype):
    with pytest.raises(mk.errors.InvalidArgumentError, match="Cannot make a tensor"):
        mk.constant(value, dtype)


@pytest.mark.parametrize(
    ("value", "dtype"), [([2**24 + 1, 0.5], mk.float32), ([2**53 + 1, 1j], mk.complex128)]
)
def test_an_integer_among_floats_is_not_rounded_either(value, dtype):
    with pytest.raises(mk.errors.InvalidArgumentError, match="Cannot make a tensor"):
        mk.constant(value, dtype)


@pytest.mark.parametrize(
    ("dtype", "spellings"),
    [
        (mk.int64, [np.int64, np.longlong, int, "int64", "i8", ">i8", np.dtype("<i8")]),
        (mk.float32, [np.float32, "float32", "f4", "single"]),
        (mk.string, [object, str, bytes, "string", "O", "U3", np.dtypes.StringDType()]),
    ],
    ids=["int64", "float32", "string"],
)
def test_any_numpy_spelling_names_a_dtype(dtype, spellings):
    assert [mk.constant([], spelling).dtype for spelling in spellings] == [dtype] * len(spellings)


@pytest.mark.parametrize("spelling", ["int65", "datetime64[s]", 3, "i4,("])
def test_constant_refuses_what_names_no_dtype(spelling):
    with pytest.raises(mk.errors.InvalidArgumentError, match="Cannot make a tensor"):
        mk.constant(1, spelling)


@pytest.mark.parametrize("dtype", [mk.string, mk.variant, mk.resource], ids=str)
def test_three_dtypes_equal_only_themselves(dtype):
    others = [mk.string, mk.variant, mk.resource, mk.float64, np.dtype(object), object, str(dtype)]
    assert [other for other in others if other == dtype or dtype == other] == [dtype]
    assert pickle.loads(pickle.dumps(dtype)) is copy.deepcopy(dtype) is dtype


@pytest.mark.parametrize("array", [np.array([1, 2]), np.array([b"a", b"b"], object)], ids=str)
def test_a_tensor_is_immutable(array):
    source = array.copy()
    tensor = mk.constant(source)
    source[0] = source[1]
    assert source.flags.writeable
    for view in [tensor.numpy(), np.asarray(tensor)]:
        assert np.shares_memory(view, tensor.numpy())
        with pytest.raises(ValueError, match="read-only"):
            view[0] = view[1]
        with pytest.raises(ValueError, match="WRITEABLE"):
            view.flags.writeable = True
    np.array(tensor)[0] = array[1]
    for name in ["shape", "dtype"]:
        with pytest.raises(AttributeError):
            setattr(tensor, name, getattr(tensor, name))
    assert tensor.numpy().tolist() == array.tolist()


def test_exported_tensors_are_immutable_too():
    table = ops.AnonymousMutableHashTable(mk.int64, mk.int64)
    ops.LookupTableInsertV2(table, [1], [2])
    for tensor in ops.LookupTableExportV2(table, mk.int64, mk.int64):
        with pytest.raises(ValueError, match="WRITEABLE"):
            tensor.numpy().flags.writeable = True


def test_dlpack_gives_a_copy():
    tensor = mk.constant([1.0, 2.0])
    array = np.from_dlpack(tensor)
    assert array.tolist() == [1, 2]
    assert not np.shares_memory(array, tensor.numpy())
    with pytest.raises(BufferError):
        tensor.__dlpack__(copy=False)


def test_scalars_convert_to_python_numbers():
    assert [bool(mk.constant(value)) for value in (0, 2, 0.0, True)] == [False, True, False, True]
    assert int(mk.constant(2**64 - 1)) == 2**64 - 1
    assert float(mk.constant(1.5)) == 1.5
    assert complex(mk.constant(1j)) == 1j
    assert "abc"[mk.constant(1)] == "b"


@pytest.mark.parametrize(
    ("function", "value", "error"),
    [
        (int, [1, 2], TypeError),
        (float, "1", TypeError),
        (operator.index, 1.0, TypeError),
        (bool, [1, 2], ValueError),
        (len, 1, TypeError),
        (hash, 1, TypeError),
    ],
)
def test_what_a_tensor_does_not_convert_to(function, value, error):
    tensor = mk.constant(value)
    with pytest.raises(error):
        function(tensor)


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ([1, 2], 2, [False, True]),
        ([1.0, np.nan], mk.constant([1.0, np.nan]), [True, False]),
        ([[1], [2]], [1, 3], [[True, False], [False, False]]),
        ([2**63 - 1], mk.constant([2**63]), [False]),
        (["é", "é\0"], "é", [True, False]),
        (["a", "a\0"], [b"a\0", b"a\0"], [False, True]),
        ("a", mk.constant("a"), True),
        (["1"], 1, [False]),
        ([1], None, [False]),
    ],
)
def test_equality_is_elementwise(left, right, expected):
    tensor = mk.constant(left)
    assert contents(tensor == right) == contents(right == tensor) == (mk.bool, expected)
    assert contents(tensor != right) == (mk.bool, np.logical_not(expected).tolist())


@pytest.mark.parametrize("value", [1.5, [[1, 2]], "a\0", ["a", "b"], np.empty((0, 2), object)])
def test_pickle_and_copy(value):
    tensor = mk.constant(value)
    for twin in [pickle.loads(pickle.dumps(tensor)), copy.copy(tensor), copy.deepcopy(tensor)]:
        assert (twin.shape, contents(twin)) == (tensor.shape, contents(tensor))
        assert not twin.numpy().flags.writeable


def test_repr():
    assert repr(mk.constant([1, 2])) == "Tensor([1, 2], shape=(2,), dtype=int32)"
    assert repr(mk.constant("a")) == "Tensor(b'a', shape=(), dtype=string)"


def test_the_class_points_to_constant():
    with pytest.raises(TypeError, match="constant"):
        mk.Tensor([1])


def test_a_table_handle_is_a_scalar_resource_tensor():
    table, other = (ops.AnonymousMutableHashTable(mk.int64, mk.string) for _ in range(2))
    assert isinstance(table, mk.Tensor)
    assert (table.shape, table.dtype) == ((), mk.resource)
    assert table == table and table != other
    both = mk.constant([table, other])
    assert (both.shape, both.dtype) == ((2,), mk.resource)
    assert contents(both == other) == (mk.bool, [False, True])
    assert "int64 -> string, size 0" in repr(table)
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(table)


@pytest.mark.parametrize(
    ("name", "built_in"),
    [
        ("InvalidArgumentError", ValueError),
        ("ResourceExhaustedError", MemoryError),
        ("FailedPreconditionError", RuntimeError),
        ("AbortedError", RuntimeError),
        ("InternalError", RuntimeError),
        ("NotFoundError", FileNotFoundError),
        ("PermissionDeniedError", PermissionError),
        ("DataLossError", OSError),
        ("OutOfRangeError", IndexError),
        ("UnimplementedError", NotImplementedError),
    ],
)
def test_errors_are_also_built_ins_and_cross_processes(name, built_in):
    error = pickle.loads(pickle.dumps(getattr(mk.errors, name)("the cause")))
    assert isinstance(error, mk.errors.OpError) and isinstance(error, built_in)
    assert (type(error).__name__, str(error), error.message) == (name, "the cause", "the cause")
