"""Frames, pandas' own dtypes and Arrow's extensions are read rightly, or refused by name."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from common import entries, run_python
from numpy.dtypes import StringDType

import mapkit as mk
from mapkit.errors import InvalidArgumentError
from mapkit.lookup import KeyValueTensorInitializer, MutableHashTable, StaticHashTable, Vocabulary


def as_values(data):
    """As a class reads it."""
    initializer = KeyValueTensorInitializer(range(len(data)), data)
    default = "" if initializer.value_dtype is mk.string else False
    return StaticHashTable(initializer, default).export()[1].tolist()


def as_tensor(data):
    """As an op reads it."""
    return mk.constant(data).numpy().tolist()


both_readers = pytest.mark.parametrize("read", [as_values, as_tensor])


def test_a_polars_column_of_objects():
    column = pl.Series(["a", "b"], dtype=pl.Object)
    assert as_values(column) == ["a", "b"]
    assert as_tensor(column) == [b"a", b"b"]
    assert as_values(pl.DataFrame({"x": column})) == [["a"], ["b"]]


@both_readers
@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 2, 1, 3), (0, 3, 1, 2), (0, 2, 3, 1)])
def test_fixed_shape_tensors_are_read_in_their_logical_order(read, axes):
    stored = np.arange(3 * 2 * 3 * 4).reshape(3, 2, 3, 4)
    kind = pa.fixed_shape_tensor(pa.int64(), [2, 3, 4], permutation=[a - 1 for a in axes[1:]])
    rows = pa.FixedSizeListArray.from_arrays(stored.ravel(), 24)
    column = pa.ExtensionArray.from_storage(kind, rows)
    assert read(column) == stored.transpose(axes).tolist()
    assert (
        read(pa.chunked_array([column[2:], column[:1]])) == stored.transpose(axes)[[2, 0]].tolist()
    )


def test_other_canonical_extensions():
    flags = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([0, 2, -1], pa.int8()))
    assert mk.constant(flags).dtype == mk.bool and as_values(flags) == [False, True, True]
    # pyarrow 18 has no pa.json_, but knows the type by its name.
    named = {"ARROW:extension:name": "arrow.json", "ARROW:extension:metadata": ""}
    schema = pa.schema([pa.field("text", pa.string(), metadata=named)])
    json_type = pa.ipc.read_schema(schema.serialize()).field("text").type
    assert json_type.extension_name == "arrow.json"
    assert as_values(pa.ExtensionArray.from_storage(json_type, pa.array(["[1]"]))) == ["[1]"]
    assert as_values(pa.array([b"0123456789abcdef"], pa.uuid())) == [b"0123456789abcdef"]


TIMES = {
    "dates": pa.array([datetime.date(2020, 1, 1)]),
    "timestamps": pl.Series([datetime.datetime(2020, 1, 1)]),
    "durations": pa.array([[datetime.timedelta(1)]]),
}
REFUSED = {
    "decimals": pa.array([decimal.Decimal(1)]).dictionary_encode(),
    "128-bit integers": pl.Series([1], dtype=pl.Int128),
    "pandas.period": pa.array(pd.Series(pd.period_range("2020", periods=1))),
    "arrow.opaque": pa.ExtensionArray.from_storage(pa.opaque(pa.int64(), "a", "b"), pa.array([1])),
    "Period": pd.Series(pd.period_range("2020", periods=1)),
    "Interval": pd.cut([1.0], 2),
}


@both_readers
@pytest.mark.parametrize("name", REFUSED)
def test_what_is_not_read_is_refused_in_plain_words(read, name):
    with pytest.raises(InvalidArgumentError, match=name):
        read(REFUSED[name])


@pytest.mark.parametrize("name", TIMES)
def test_a_tensor_holds_no_times(name):
    with pytest.raises(InvalidArgumentError, match=name):
        mk.constant(TIMES[name])


def test_a_stream_that_is_refused_is_not_drained():
    pulled = []
    batch = pa.record_batch({"a": [1]})
    stream = pa.RecordBatchReader.from_batches(
        batch.schema, (pulled.append(n) or batch for n in range(3))
    )
    with pytest.raises(InvalidArgumentError, match="pass one column"):
        Vocabulary(int).add(stream)
    assert pulled == []


@both_readers
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_keep_their_integers(read, frame):
    wide = {"a": np.array([2**53 + 1, 1]), "b": np.array([2, 3], np.uint64)}
    assert read(frame(wide)) == [[2**53 + 1, 2], [1, 3]]
    assert read(frame({"a": [1, 2], "b": [0.5, 1.5]})) == [[1, 0.5], [2, 1.5]]
    with pytest.raises(InvalidArgumentError, match="integers exactly"):
        read(frame({"a": [2**53 + 1], "b": [0.5]}))


def test_a_null_in_a_frame_is_a_null():
    frame = pd.DataFrame({"a": pd.array([2**53 + 1, None], "Int64")})
    assert StaticHashTable({2**53 + 1: 1, 2**53: 2, 0: 3}, -1)[frame].tolist() == [[1], [-1]]
    with pytest.raises(InvalidArgumentError, match=r"values\[1, 0\] is null"):
        as_values(frame)
    with pytest.raises(InvalidArgumentError, match=r"element \[1, 0\] is None"):
        as_tensor(frame)


@pytest.mark.parametrize("form", [pa.array, pl.Series, pd.array, lambda x: pa.table({"a": x})])
def test_an_op_reads_a_null_among_typed_floats_as_nan(form):
    np.testing.assert_array_equal(np.ravel(as_tensor(form([0.5, None]))), [0.5, np.nan])


def test_a_frame_maps_its_index_to_its_rows():
    frame = pd.DataFrame({"x": [1, 2], "y": [3, 4]}, index=["a", "b"])
    assert entries(StaticHashTable(frame, [0, 0])) == [["a", "b"], [[1, 3], [2, 4]]]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_a_frame_as_a_corpus_gives_its_cells(make):
    frame = make({"city": ["Oslo", "Rome", "Rome"]})
    assert Vocabulary.from_corpus(frame[["city"]]).keys().tolist() == ["Rome", "Oslo"]


@pytest.mark.parametrize("setting", ["import pyarrow", "sys.modules['pyarrow'] = None"])
def test_pyarrow_changes_no_result_for_pandas_columns(setting):
    script = f"""
        import sys
        {setting}
        import pandas as pd, mapkit as mk

        for column in (
            pd.Series([1], dtype="UInt64"),
            pd.Series([0.5], dtype="Float32"),
            pd.Series([0.5], dtype="float32").astype("category"),
            pd.Series([True], dtype="boolean"),
        ):
            print(mk.lookup.KeyValueTensorInitializer(column, column).key_dtype)
        floats = mk.lookup.StaticHashTable({{0.5: 1, float("nan"): 2}}, -1)
        print(floats[pd.Series([0.5, None], dtype="category")].tolist())
        try:
            mk.lookup.Vocabulary(int).add(pd.Series(pd.period_range("2020", periods=1)))
        except ValueError as error:
            print("Period" in str(error))
    """
    lines = ["uint64", "float32", "float32", "bool", "[1, -1]", "True"]
    assert run_python(script).splitlines() == lines


def test_a_missing_string_that_is_a_string_is_that_string():
    words = np.array(["a", "n/a"], StringDType(na_object="n/a"))
    assert as_values(words) == ["a", "n/a"]
    assert as_tensor(words) == [b"a", b"n/a"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: MutableHashTable(str, int, 0)[[1]], "keys are int64, but the table holds str"),
        (lambda: KeyValueTensorInitializer([1.5], [1], int), r"keys\[0\] is 1.5, which int64"),
        (lambda: Vocabulary(str).keys([1j]), "ids is complex128, which does not convert to int64"),
        (lambda: mk.eval_shape(Vocabulary(str).add, mk.TensorSpec([], int)), "the table holds str"),
        (lambda: MutableHashTable(int, str, "").accumulate(1, "a"), "accumulate cannot be str"),
        (lambda: MutableHashTable(complex, int, 0), "key_dtype cannot be complex128; use one of"),
        (lambda: Vocabulary(complex), "key_dtype cannot be complex128"),
        (lambda: mk.lookup.StaticVocabularyTable({0.5: 1}, 1), "buckets cannot be float64"),
        (
            lambda: mk.Embedding(1, dtype="float16", optimizer=mk.optimizers.SGD()),
            "dtype cannot be float16; use one of float32, float64$",
        ),
        (lambda: mk.sparse.SparseTensor([[0.5]], [1], [3]), "indices must be int64, not float32"),
    ],
)
def test_classes_name_a_wrong_dtype_in_the_users_words(call, words):
    with pytest.raises(InvalidArgumentError, match=words):
        call()


@pytest.mark.parametrize(
    "form", [pd.array, pl.Series, pa.array, lambda x: pd.DataFrame(pd.array(x))[0]]
)
def test_columns_inside_a_list_keep_their_integers_and_nulls(form):
    rows = [[1, 2], form([2**53 + 1, None])]
    assert StaticHashTable({2**53 + 1: 1, 2**53: 2}, -1)[rows].tolist() == [[-1, -1], [1, -1]]
    for read in (as_values, as_tensor):
        with pytest.raises(InvalidArgumentError, match=r"\[1, 1\] is (null|None)"):
            read(rows)
        assert read([form([2**53 + 1, 1])]) == [[2**53 + 1, 1]]


@pytest.mark.parametrize(
    ("data", "dtype", "expected"),
    [
        (pd.array([1, None]), None, np.array([1, np.nan])),
        (pl.Series([1, None]), mk.float32, np.array([1, np.nan], np.float32)),
        (pd.DataFrame({"a": [1], "b": np.uint64([2])}), None, np.array([[1, 2]])),
        (pl.Series([{"a": 1, "b": 2}]), None, np.array([[1, 2]])),
        (pa.RunEndEncodedArray.from_arrays([1, 3], [7, 8]), None, np.array([7, 8, 8])),
        (pd.Categorical([1, 2], categories=[1, 2, "x"]), mk.int64, np.array([1, 2])),
    ],
)
def test_an_op_takes_what_numpy_would_if_no_integer_changes(data, dtype, expected):
    np.testing.assert_array_equal(mk.constant(data, dtype).numpy(), expected, strict=True)


def test_an_operand_has_numpys_dtype():
    assert (mk.constant(1.0) * [np.float32(0.5), np.int16(2)]).dtype == mk.float32


PAIR = pa.array([[1, 2]], pa.list_(pa.int64(), 2))


@pytest.mark.parametrize(
    ("array", "extension", "cause"),
    [
        (PAIR, {"name": "arrow.fixed_shape_tensor"}, "state its shape"),
        (PAIR, {"name": "arrow.fixed_shape_tensor", "metadata": "{}"}, "state its shape"),
        (pa.array(["a"]), {"name": "arrow.bool8"}, "stored as int8"),
        (pa.array([[{}]], pa.list_(pa.struct([]))), {}, "have no fields"),
    ],
)
def test_an_arrow_type_that_means_nothing_is_refused(array, extension, cause):
    metadata = {f"ARROW:extension:{name}": value for name, value in extension.items()}

    class Exporter:
        def __arrow_c_array__(self, requested_schema=None):
            field = pa.field("x", array.type, metadata=metadata)
            return field.__arrow_c_schema__(), array.__arrow_c_array__()[1]

    with pytest.raises(mk.errors.InvalidArgumentError, match=cause):
        mk.lookup.StaticHashTable({1: 1}, 0)[Exporter()]
