"""Every form of input that the table classes take, with nulls and integers that fit no key."""

import array
import collections

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from common import entries, run_python, unaligned
from numpy.dtypes import StringDType

import mapkit as mk
from mapkit.errors import InvalidArgumentError
from mapkit.lookup import (
    DenseHashTable,
    KeyValueTensorInitializer,
    MutableHashTable,
    StaticHashTable,
    StaticVocabularyTable,
    Vocabulary,
)

# "" and 0 are what a null's slot usually holds, so a null that is read as a key finds them.
WORDS = ["", "a", "naïve", "twelve bytes", "thirteen byte", "日本語🙂", "n\0l", "x" * 70, "None"]
NUMBERS = [0, 1, -1, 7, 2**53, 2**53 + 1, 2**63 - 1, -(2**63), 255]


def encoded(words):
    return [None if word is None else word.encode() for word in words]


def blanked(items):
    blank = type(next(item for item in items if item is not None))()
    return [blank if item is None else item for item in items]


def masked(items):
    return np.ma.array(blanked(items), mask=[item is None for item in items])


def sliced(make):
    return lambda items: make(items[::-1] + items + items[:2])[len(items) : 2 * len(items)]


def chunked(make):
    def form(items):
        whole = make(items)
        return pa.chunked_array([whole[:0], whole[:1], whole[1:1], whole[1:4], whole[4:]])

    return form


def with_own_dictionaries(items):
    kind = pa.array(items).type
    return pa.chunked_array([pa.array(p, kind).dictionary_encode() for p in (items[:3], items[3:])])


def arrow_forms(**makers):
    wrappers = {"": lambda make: make, "-sliced": sliced, "-chunked": chunked}
    return {
        f"arrow-{name}{suffix}": wrap(make)
        for name, make in makers.items()
        for suffix, wrap in wrappers.items()
    }


NULLABLE = {
    "list": list,
    "tuple": tuple,
    "iterator": iter,
    "deque": collections.deque,
    "dict-values": lambda x: dict(enumerate(x)).values(),
    "list-with-NA": lambda x: [pd.NA if item is None else item for item in x],
    "objects": lambda x: np.array(x, object),
    "objects-reversed": lambda x: np.array(x[::-1], object)[::-1],
    "masked": masked,
    "pandas-objects": lambda x: pd.Series(x, dtype=object, index=range(len(x), 0, -1)),
    "pandas-array": pd.array,
    "pandas-index": lambda x: pd.Index(pd.array(x)),
    "pandas-categorical": lambda x: pd.Categorical(pd.array(x)),
    "pandas-arrow": lambda x: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(x))),
    "polars": pl.Series,
    "polars-sliced": sliced(pl.Series),
    "polars-chunked": lambda x: pl.concat([pl.Series(x)[:3], pl.Series(x)[3:]], rechunk=False),
    "arrow-own-dictionaries": with_own_dictionaries,
    **arrow_forms(
        plain=pa.array,
        dictionary=lambda x: pa.array(x).dictionary_encode(),
        null_in_dictionary=lambda x: pa.array(x).dictionary_encode("encode"),
    ),
}
NULLABLE_WORDS = NULLABLE | {
    "list-with-NaN": lambda x: [np.nan if item is None else item for item in x],
    "StringDType-None": lambda x: np.array(x, StringDType(na_object=None)),
    "pandas-inferred": pd.Series,
    "pandas-python": lambda x: pd.Series(x, dtype="string[python]"),
    "polars-categorical": lambda x: pl.Series(x, dtype=pl.Categorical),
    "polars-enum": lambda x: pl.Series(x, dtype=pl.Enum(sorted(WORDS))),
    "polars-binary": lambda x: pl.Series(encoded(x)),
    **arrow_forms(
        **{
            kind: lambda x, kind=kind: pa.array(x, getattr(pa, kind)())
            for kind in ("large_string", "string_view", "binary", "large_binary", "binary_view")
        }
    ),
}
DENSE = {
    "array": np.array,
    "strided": lambda x: np.repeat(np.array(x), 3)[::3],
    "reversed": lambda x: np.array(x[::-1])[::-1],
    "swapped": lambda x: np.array(x, np.array(x).dtype.newbyteorder()),
    "numpy-scalars": lambda x: list(np.array(x)),
    "tensor": mk.constant,
}
DENSE_WORDS = DENSE | {
    "bytes": encoded,
    "S": lambda x: np.array(encoded(x)),
    "StringDType": lambda x: np.array(x, StringDType()),
    "StringDType-strided": lambda x: np.array([y for y in x for _ in "ab"], StringDType())[::2],
}
DENSE_NUMBERS = DENSE | {
    "unaligned": unaligned,
    "array.array": lambda x: array.array("q", x),
    "pandas": pd.Series,
}


def cases(word_forms, number_forms):
    groups = (str, WORDS, word_forms), (int, NUMBERS, number_forms)
    return pytest.mark.parametrize(
        ("dtype", "items", "form"),
        [
            pytest.param(dtype, items, form, id=f"{dtype.__name__}-{name}")
            for dtype, items, forms in groups
            for name, form in forms.items()
        ],
    )


def numbered(dtype, keys, **options):
    table = MutableHashTable(dtype, mk.int64, -1, **options)
    table.insert(keys, range(len(keys)))
    return table


@cases(NULLABLE_WORDS | DENSE_WORDS, NULLABLE | DENSE_NUMBERS)
def test_forms(dtype, items, form):
    ids = list(range(len(items)))
    table = numbered(dtype, items[:-1])
    assert table[form(items)].tolist() == [*ids[:-1], -1]
    assert table.contains(form(items)).tolist() == [True] * (len(ids) - 1) + [False]
    table.insert(form(items), ids[::-1])
    table.accumulate(form(items), 1)
    assert entries(table) == [items, [i + 1 for i in ids[::-1]]]
    table.remove(form(items[1:]))
    assert entries(table) == [items[:1], [len(ids)]]
    assert Vocabulary(dtype).add(form(items)).tolist() == ids

    holder = MutableHashTable(mk.int64, dtype, dtype())
    assert holder.lookup(ids, form(items)).tolist() == items
    holder.insert(ids, form(items))
    assert holder[ids].tolist() == items
    inferred = StaticHashTable(KeyValueTensorInitializer(form(items), form(items)), dtype())
    assert inferred[items].tolist() in (items, dtype is str and encoded(items))


@cases(NULLABLE_WORDS, NULLABLE)
def test_nulls(dtype, items, form):
    holed = [items[1], None, *items[2:], None]
    ids = [1, -1, *range(2, len(items)), -1]
    table, vocabulary = numbered(dtype, items), Vocabulary(dtype)
    holder, positions = MutableHashTable(mk.int64, dtype, dtype()), range(len(holed))
    assert table[form(holed)].tolist() == ids
    assert table.contains(form(holed)).tolist() == [i >= 0 for i in ids]
    defaults = [100 + i for i in positions]
    assert table.lookup(form(holed), defaults).tolist() == [1, 101, *ids[2:-1], defaults[-1]]
    for store in (
        lambda: table.insert(form(holed), defaults),
        lambda: table.accumulate(form(holed), 1),
        lambda: vocabulary.add(form(holed)),
        lambda: holder.insert(positions, form(holed)),
        lambda: KeyValueTensorInitializer(form(holed), positions),
    ):
        with pytest.raises(InvalidArgumentError, match=r"\[1\] is null"):
            store()
    assert entries(table) == entries(numbered(dtype, items))
    assert len(vocabulary) == len(holder) == 0
    table.remove(form(holed))
    assert entries(table) == [items[:1], [0]]


@pytest.mark.parametrize("dtype", [str, int, float, bool])
@pytest.mark.parametrize(
    "nulls",
    [
        pytest.param([None, pd.NA], id="list"),
        pytest.param(pa.nulls(2), id="arrow"),
        pytest.param(pa.nulls(2).dictionary_encode(), id="arrow-dictionary"),
        pytest.param(pl.Series([None, None]), id="polars"),
        pytest.param(pd.Series([None, None]), id="pandas"),
    ],
)
def test_nothing_but_nulls(dtype, nulls):
    table = numbered(dtype, [dtype()])
    assert table[nulls].tolist() == [-1, -1]
    table.remove(nulls)
    assert table[None] == -1 and None not in table and len(table) == 1


@pytest.mark.parametrize(
    "nulls",
    [[np.nan], pd.Series(["a", None]).tolist()[1], pd.Series([np.nan]), pd.Categorical([None])],
    ids=["list", "scalar", "pandas", "categorical"],
)
def test_a_null_string_misses_with_no_string_beside_it(nulls):
    """pandas gives floats for a column of text, or a chunk of one, that is wholly empty."""
    assert (numbered(str, ["", "nan"])[nulls] == -1).all()


def test_nan_is_a_key_among_floats_and_a_null_is_not():
    table = numbered(float, [0.0, np.nan])
    for form in (list, pa.array, pl.Series):
        assert table[form([np.nan, None, -0.0])].tolist() == [1, -1, 0]


def test_nulls_are_not_reserved_keys():
    table = DenseHashTable(mk.int64, mk.int64, -1, empty_key=0, deleted_key=-1)
    table[5] = 6
    assert table[[None, 2**64, 5]].tolist() == [-1, -1, 6]
    table.remove([None, 2**64, 5])
    assert len(table) == 0


def test_nulls_get_the_bucket_of_the_empty_string():
    bucket = int(StaticVocabularyTable(None, 1000)[""])
    assert StaticVocabularyTable({"": 0}, 1000)[[None, ""]].tolist() == [1 + bucket, 0]
    table = StaticVocabularyTable({0: 0}, 1000)
    wide = int(StaticVocabularyTable(None, 1000)[str(2**64)])
    assert table[[None, 2**64, 0]].tolist() == [1 + bucket, 1 + wide, 0]
    assert table[[0.5, 0.0]].tolist() == [1 + bucket, 0] and table[10**5000] > 0
    assert table.lookup([None, 0], default=-5).tolist() == [-5, 0]


def test_nulls_without_pyarrow():
    script = """
        import sys

        class NoPyarrow:  # pandas 2.2 would take a None in sys.modules for the module
            def find_spec(name, path=None, target=None):
                if name == "pyarrow":
                    raise ModuleNotFoundError(name)

        sys.meta_path.insert(0, NoPyarrow)
        import pandas as pd, polars as pl, mapkit as mk
        words = mk.lookup.StaticHashTable({"": 0, "a": 1, "nan": 2, "<NA>": 3}, -1)
        numbers = mk.lookup.StaticHashTable({0: 0, 2**53 + 1: 1, 2**53: 2}, -1)
        for table, key, kinds in [
            (words, "a", [None, object, "string", "category"]),
            (numbers, 2**53 + 1, [object, "Int64", "UInt64", "category"]),
        ]:
            columns = [pd.Series([key, None], dtype=kind) for kind in kinds]
            for column in [*columns, pl.Series([key, None])]:
                assert table[column].tolist() == [1, -1], column
        assert "pyarrow" not in sys.modules
    """
    run_python(script)


@pytest.mark.parametrize("form", [list, lambda x: np.array(x, object), iter])
@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"])
def test_integers_just_out_of_range(dtype, form):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    table = numbered(dtype, [low, high, 1])
    for unfit in (low - 1, high + 1, 2**64 + 1, -(10**400)):
        assert table[form([high, unfit, low])].tolist() == [1, -1, 0]
        assert table.contains(form([unfit, None, 1])).tolist() == [False, False, True]
        assert unfit not in table
        with pytest.raises(InvalidArgumentError, match=r"keys\[1\] .* cannot hold"):
            table.insert(form([2, unfit]), [5, 5])
        with pytest.raises(InvalidArgumentError, match=r"values\[1\] .* cannot hold"):
            MutableHashTable(int, dtype, 0).insert([1, 2], form([2, unfit]))
        table.remove(form([unfit]))
    assert entries(table) == [[low, high, 1], [0, 1, 2]]


@pytest.mark.parametrize("form", [np.array, masked, pa.array, pl.Series, pd.Series, pd.array])
@pytest.mark.parametrize(
    ("dtype", "given", "unfit", "lookalike"),
    [
        ("i8", "u8", 2**64 - 1, -1),
        ("u8", "i8", -1, 2**64 - 1),
        ("i1", "i8", 263, 7),
        ("?", "i8", 2, False),
        ("f4", "i8", 2**24 + 1, 2**24),
        ("f8", "i8", 2**53 + 1, 2**53),
        ("f8", "u8", 2**64 - 1, 2.0**64),
    ],
)
def test_typed_integers_neither_wrap_nor_round(dtype, given, unfit, lookalike, form):
    table, keys = numbered(dtype, [lookalike, 1]), form(np.array([unfit, 1], given))
    assert table[keys].tolist() == [-1, 1]
    with pytest.raises(InvalidArgumentError, match=rf"keys\[0\] is {unfit}"):
        table.insert(keys, [5, 5])
    table.remove(keys)
    assert entries(table) == [[lookalike], [0]]


def test_an_integer_misses_a_float_key_whatever_stands_beside_it():
    table = numbered(mk.float32, [2**24, 0.5])
    assert table[[2**24 + 1]].tolist() == [-1]
    assert table[[2**24 + 1, 0.5]].tolist() == [-1, 1]


def test_large_integers_stay_exact():
    keys = [2**63 + 5, 7]
    table = StaticHashTable(KeyValueTensorInitializer(keys, keys), 0)
    assert entries(table) == [keys, keys]
    assert table[[[2**63 + 4, 2**63 + 5], [-7, 7]]].tolist() == [[0, 2**63 + 5], [0, 7]]
    assert table[[np.uint64(2**63 + 5), np.int64(7)]].tolist() == keys


@pytest.mark.parametrize("form", [list, np.array, pa.array, pd.Series])
@pytest.mark.parametrize(("dtype", "keys"), [(str, [1.0]), (int, ["1"]), (str, [1])])
def test_keys_of_another_kind_are_refused(dtype, keys, form):
    table = numbered(dtype, [dtype(1)])
    for method in (table.lookup, table.contains, table.remove, lambda k: table.insert(k, [5])):
        with pytest.raises(InvalidArgumentError):
            method(form(keys))
    assert entries(table) == [[dtype(1)], [0]]


@pytest.mark.parametrize("form", [list, np.array, pa.array, pd.Series])
def test_a_whole_float_is_found_and_stored(form):
    table = numbered(int, [1])
    with pytest.raises(InvalidArgumentError):
        table.insert(form([1.0, 1.5]), [5, 5])
    table.insert(form([2.0]), [5])
    assert table[form([1.0, 1.5, 2.0])].tolist() == [0, -1, 5]


def test_a_tensor_is_never_cast():
    with pytest.raises(InvalidArgumentError, match="int32"):
        numbered(int, [1])[mk.constant([1], mk.int32)]


@pytest.mark.parametrize(("dtype", "items"), [(str, WORDS[:6]), (int, NUMBERS[:6])])
@pytest.mark.parametrize(
    "form",
    [
        pytest.param(list, id="lists"),
        pytest.param(lambda x: [tuple(row) for row in x], id="tuples"),
        pytest.param(lambda x: [np.array(row) for row in x], id="arrays"),
        pytest.param(np.asfortranarray, id="fortran"),
        pytest.param(pd.DataFrame, id="frame"),
        pytest.param(pa.array, id="arrow"),
        pytest.param(sliced(pa.array), id="arrow-sliced"),
        pytest.param(chunked(pa.array), id="arrow-chunked"),
        pytest.param(
            sliced(lambda x: pa.FixedSizeListArray.from_arrays(pa.array(x).flatten(), 2)),
            id="arrow-fixed",
        ),
        pytest.param(pl.Series, id="polars"),
        pytest.param(pd.Series, id="pandas"),
    ],
)
def test_rows(dtype, items, form):
    rows = [items[:2], items[2:4], items[4:]]
    given = form(rows)
    found = numbered(dtype, items)[given]
    is_lists = isinstance(given, pd.Series | pl.Series | pa.ListArray | pa.ChunkedArray)
    assert (found.to_list() if is_lists else found.tolist()) == [[0, 1], [2, 3], [4, 5]]
    assert numbered(dtype, rows, key_shape=[2])[form(rows)].tolist() == [0, 1, 2]
    holder = MutableHashTable(int, dtype, items[:2])
    holder.insert([0, 1, 2], form(rows))
    assert holder[[0, 1, 2]].tolist() == rows


@pytest.mark.parametrize(
    "keys",
    [
        [[1, 2], [0, None], [None, None]],
        [[1, 2], [2**64, 0], [0, -(2**64)]],
        pa.array([[1, 2], [0, None], None], pa.list_(pa.int64(), 2)),
        pl.Series([[1, 2], [0, None], None], dtype=pl.Array(pl.Int64, 2)),
        pd.DataFrame([[1, 2], [0, None], [None, None]], dtype="Int64"),
    ],
)
def test_a_vector_key_with_an_absent_part_misses(keys):
    table = numbered(int, [[0, 0], [1, 2]], key_shape=[2])
    assert table[keys].tolist() == [1, -1, -1]
    assert table.contains(keys).tolist() == [True, False, False]
    table.remove(keys)
    assert entries(table) == [[[0, 0]], [0]]


@pytest.mark.parametrize("form", [list, pa.array, pl.Series])
@pytest.mark.parametrize("rows", [[[1], [2, 3]], [["a", None], ["b"]], [[1, 2], [3], [4, 5, 6]]])
def test_ragged_rows_are_refused_unless_they_are_a_list_column(rows, form):
    table = Vocabulary(type(rows[0][0]))
    with pytest.raises(InvalidArgumentError):
        mk.raw_ops.LookupTableContains(table.resource_handle, form(rows))
    if form is list:
        with pytest.raises(InvalidArgumentError):
            table[rows]
    else:
        assert table[form(rows)].to_list() == [[-1] * len(row) for row in rows]


@pytest.mark.parametrize("rows", [[["a"], ["b", "c"]], ["a", ["b"]], [["a", None], ["b"]]])
def test_ragged_strings_are_called_so(rows):
    with pytest.raises(InvalidArgumentError, match="its rows differ in length"):
        Vocabulary(str)[rows]


@pytest.mark.parametrize(
    ("dtype", "keys"),
    [
        *((str, keys) for keys in ([], (), set(), np.array([]), pd.Series([]), pl.Series([]))),
        *((int, keys) for keys in ([], range(0), np.array([]), pa.array([]))),
        *((str, pa.chunked_array([], kind)) for kind in (pa.string(), pa.string_view())),
        (int, pa.chunked_array([], pa.int64())),
    ],
)
def test_empty_batches(dtype, keys):
    table = numbered(dtype, [dtype()])
    table.insert(keys, [])
    table.remove(keys)
    assert table[keys].shape == table.contains(keys).shape == (0,) and len(table) == 1


@pytest.mark.parametrize("options", [{"default_value": [0, 0]}, {"key_shape": [2]}], ids=str)
def test_empty_lists_serve_for_vectors(options):
    table = MutableHashTable(int, int, **{"default_value": 0} | options)
    table.insert([], [])
    table.remove([])
    assert len(table[[]]) == len(table) == 0


@pytest.mark.parametrize("key", ["a", b"a", np.str_("a"), np.array("a"), 7, np.uint8(7)], ids=repr)
def test_scalars(key):
    table = MutableHashTable(int if key == 7 else str, int, -1)
    table[key] = 3
    assert key in table and table[key].shape == () and table[key] == 3
    table.remove(key)
    assert key not in table


def test_an_arrow_string_scalar_is_not_a_vector_of_bytes():
    with pytest.raises(InvalidArgumentError):
        Vocabulary(int).add(pa.scalar("ab"))


def test_arrow_bits_at_every_offset():
    flags = np.random.default_rng(0).choice(np.array([False, True, None]), 40).tolist()
    table, column = numbered(bool, [False, True]), pa.array(flags)
    for start in range(18):
        for stop in (start, start + 1, start + 9, 40):
            expected = [-1 if flag is None else flag for flag in flags[start:stop]]
            assert table[column[start:stop]].tolist() == expected


@pytest.mark.parametrize(
    "dtype", ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
)
def test_arrow_numbers_keep_their_dtype(dtype):
    column = pa.array(np.array([9, 1, 127], dtype))[1:]
    table = StaticHashTable(KeyValueTensorInitializer(column, column), 0)
    assert table.key_dtype == table.value_dtype == dtype
    assert entries(table) == [[1, 127], [1, 127]]


def test_arrow_binary_of_fixed_size():
    column = pa.array([b"zz", b"a\0", None, b"\0\0"], pa.binary(2))[1:]
    assert numbered(bytes, [b"a", b"a\0", b"\0\0"])[column].tolist() == [1, -1, 2]


@pytest.mark.parametrize(
    "keys",
    [pa.table({"a": [1]}), pa.array([1], pa.date32()), np.array([1], "M8[s]"), {1: 1}, object()],
    ids=lambda keys: type(keys).__name__,
)
def test_other_types_are_refused(keys):
    with pytest.raises(InvalidArgumentError, match="keys"):
        numbered(int, [1])[keys]


@pytest.mark.needs("torch")
def test_torch():
    import torch

    table = MutableHashTable(mk.int16, mk.float32, [0, 0])
    keys = torch.arange(6).reshape(2, 3).T
    values = torch.arange(12.0, requires_grad=True).reshape(3, 2, 2)
    for given in (values, values.double(), values.half(), values.bfloat16()):
        table.clear()
        table.insert(keys, given)
        assert table[keys.int()].tolist() == values.tolist()
    assert table.contains(torch.tensor([1, 2**16 + 1])).tolist() == [True, False]
    assert table[list(keys[0])].tolist() == values[0].tolist()
    table.remove(torch.tensor(1).expand(4))
    assert torch.tensor(1) not in table and len(table) == 5
