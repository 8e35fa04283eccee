"""Reads other libraries' containers: torch, pandas, polars and Arrow. None of them is imported."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType
from mapkit._base.releases import is_supported, require_release_of
from mapkit._base.times import is_time, name_of, time_dtype
from mapkit._inputs.arrow import is_arrow, read_arrow
from mapkit._inputs.casting import cast
from mapkit._inputs.column import Column, Fields, categorical
from mapkit._inputs.python_values import UNEVEN, HoldsColumns, read_values, time_column, with_none
from mapkit._native.tensor import Tensor

# pandas' names for kinds of value.
_PLAIN = ("string", "bytes", "integer", "floating", "boolean", "datetime64", "timedelta64", "date")


def is_from(library: str, value: object, *classes: str) -> bool:
    """Whether `value` is of one of these classes. It cannot be if the library is not loaded.

    Raises FailedPreconditionError if `value` belongs to a library that is too old.
    """
    module = sys.modules.get(library)
    if module is None:
        return False
    require_release_of(type(value))
    for name in classes:  # noqa: SIM110 (a generator costs more than the rest of this function)
        if isinstance(value, getattr(module, name)):
            return True
    return False


def read_any(value: Any, wanted: DType | None, for_op: bool) -> Column:
    """A table takes any iterable. An op takes whatever these libraries would give NumPy."""
    return read_by_category(value, wanted, for_op).decoded()


def read_by_category(value: Any, wanted: DType | None, for_op: bool = False) -> Column:
    """As `read_any`, but a categorical with fewer categories than rows keeps its codes."""
    try:
        return _read(value, wanted, for_op)
    except HoldsColumns as nest:
        return _joined([read_any(part, wanted, for_op) for part in nest.args[0]], wanted, axis=0)


def _read(value: Any, wanted: DType | None, for_op: bool) -> Column:
    if type(value) in (list, tuple, str, int, float, np.ndarray):
        return read_values(value, wanted)
    if type(value) is Column:
        return value
    if type(value) is Fields:
        return _joined([read_any(each, wanted, for_op) for each in value], wanted, axis=-1)
    require_release_of(type(value))
    if is_from("torch", value, "Tensor"):
        if value.is_nested:
            raise ValueError(UNEVEN)
        is_bfloat = value.dtype == sys.modules["torch"].bfloat16  # float32 needs no ml_dtypes
        return read_values((value.float() if is_bfloat else value).numpy(force=True), wanted)
    columns = columns_of(value, takes_structs=for_op)
    if columns:
        return _joined([read_any(each, wanted, for_op) for each in columns], wanted, axis=1)
    if for_op and is_from("pyarrow", value, "RunEndEncodedArray"):
        return read_values(np.asarray(value), wanted)
    column = _read_typed_column(value, wanted)
    if column is not None:
        return _with_nan_for_nulls(column.decoded(), wanted) if for_op else column
    if hasattr(value, "as_py"):  # an Arrow scalar, which NumPy may take for a buffer of bytes
        value = value.as_py()
    elif not for_op and is_plain_iterable(value):
        value = list(value)
    return read_values(value, wanted)


def from_torch(tensor: Any) -> Array:
    """A torch tensor's array. Unlike the converter, this keeps bfloat16 as it is."""
    torch = sys.modules["torch"]
    is_bfloat = tensor.dtype == torch.bfloat16
    array: Array = (tensor.view(torch.int16) if is_bfloat else tensor).numpy(force=True)
    return array.view(dtypes.load_bfloat16()) if is_bfloat else array


def is_plain_iterable(value: object) -> bool:
    is_known = isinstance(value, Sequence | Mapping) or hasattr(value, "__array__")
    return isinstance(value, Iterable) and not is_known and not is_arrow(value)


def columns_of(value: Any, takes_structs: bool) -> list[Any]:
    """A frame's columns, in order. Converting a whole frame would round its integers."""
    if is_from("pandas", value, "DataFrame"):
        kinds = set(value.dtypes)
        is_one_array = len(kinds) == 1 and isinstance(kinds.pop(), np.dtype)
        return [] if is_one_array else [column for _, column in value.items()]
    if is_from("polars", value, "DataFrame"):
        return list(value)
    if takes_structs and is_from("polars", value, "Series") and hasattr(value.dtype, "fields"):
        return list(value.struct.unnest())
    is_table = takes_structs and is_from("pyarrow", value, "Table", "RecordBatch")
    return value.columns if is_table else []


def _read_typed_column(value: Any, wanted: DType | None) -> Column | None:
    """None for what is no column of pandas, polars or Arrow."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(value, pandas.DataFrame):
        return read_values(value.to_numpy(), wanted)
    if pandas and isinstance(
        value, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray
    ):
        return _read_pandas(pandas, value, wanted)
    if is_from("polars", value, "Series"):
        polars, dtype = sys.modules["polars"], value.dtype
        if dtype == polars.Object:
            return read_values(value.to_list(), wanted)
        if isinstance(dtype, polars.Enum) and len(dtype.categories) >= len(value):
            value = value.cast(polars.String)  # or polars would export every category
    return read_arrow(value) if is_arrow(value) else None


def _read_pandas(pandas: Any, column: Any, wanted: DType | None) -> Column:
    """Only what pandas itself keeps in Arrow is read through it, so pyarrow changes no result."""
    if isinstance(column.dtype, np.dtype | pandas.SparseDtype):
        values = np.asarray(column)
        has_rows = isinstance(next(values.flat, None), list | tuple | np.ndarray)
        return read_values(values.tolist() if has_rows else values, wanted)
    array = getattr(column, "array", column)
    # pandas puts plain strings in pyarrow unasked. If that is too old, they are read as objects.
    if isinstance(array, pandas.arrays.ArrowExtensionArray) and (
        is_supported("pyarrow") or not isinstance(array.dtype, pandas.StringDtype)
    ):
        return read_arrow(array.__arrow_array__())
    if isinstance(array.dtype, pandas.DatetimeTZDtype):
        dtype = time_dtype(f"M8[{array.dtype.unit}]", zoned=True)
        return time_column(array.to_numpy(dtype.name).view(dtype))
    categories: Any = array.categories if isinstance(array, pandas.Categorical) else ()
    if len(categories) and categories.inferred_type in _PLAIN:
        codes = array.codes
        if len(categories) < len(codes):
            return categorical(_read_pandas(pandas, categories, wanted), codes)
        rows = _read_pandas(pandas, categories.take(np.maximum(codes, 0)), wanted)
        return rows.with_nulls(codes < 0)
    if array.dtype.kind in "biuf" and hasattr(array.dtype, "numpy_dtype"):  # Int64 and the like
        dtype = array.dtype.numpy_dtype
        return Column(array.to_numpy(dtype, na_value=dtype.type(0)), array.isna())
    return _read_pandas(
        pandas, pandas.Series(array.to_numpy(object, na_value=None), dtype=object), wanted
    )


def _with_nan_for_nulls(column: Column, wanted: DType | None) -> Column:
    """What these libraries give NumPy for numbers with nulls, unless that rounds an integer."""
    data, nulls, is_python = column.data, column.nulls, column.is_python
    if nulls is None or is_python or isinstance(data, Tensor) or data.dtype.kind not in "iuf":
        return column
    if not nulls.any() or not _stays_exact(np.where(nulls, 0, data), dtypes.float64, wanted):
        return column
    return Column(np.where(nulls, np.nan, data))


def _stays_exact(array: Array, common: np.dtype[Any], wanted: DType | None) -> bool:
    """Whether no integer would be rounded, now or later, once it is among floats."""
    if array.dtype.kind not in "iu" or common.kind in "iu":
        return True
    casts = [cast(array, dtype) for dtype in (common, wanted) if isinstance(dtype, np.dtype)]
    is_integer_wanted = isinstance(wanted, np.dtype) and dtypes.kind_of(wanted) not in "fc"
    return not is_integer_wanted and all(each and each[1] is None for each in casts)


def _joined(columns: list[Column], wanted: DType | None, axis: int) -> Column:
    """The columns, stacked along a new axis."""
    if len({column.data.shape for column in columns}) > 1:
        raise ValueError(UNEVEN)
    masks = [np.zeros(c.data.shape, bool) if c.nulls is None else c.nulls for c in columns]
    nulls, arrays = np.stack(masks, axis), list(map(_as_array, columns))
    if any(is_time(array.dtype) for array in arrays):
        return _joined_times(columns, axis).with_nulls(nulls)
    common = np.result_type(*arrays)
    # NumPy's common dtype for int64 and uint64 is a float.
    keeps_kind = common.kind != "O" and any(array.dtype.kind == common.kind for array in arrays)
    if keeps_kind and all(_stays_exact(array, common, wanted) for array in arrays):
        return Column(np.stack(arrays, axis), nulls)
    objects = with_none(np.stack([array.astype(object) for array in arrays], axis), nulls)
    return read_values(objects, wanted)._replace(is_python=False)


def _joined_times(columns: list[Column], axis: int) -> Column:
    known: list[Any] = [c.data for c in columns if c.nulls is None or not c.nulls.all()]
    dtype = next(each.dtype for each in known + [c.data for c in columns] if is_time(each.dtype))
    names = dict.fromkeys(name_of(each.dtype) for each in known)
    if len(names) > 1:
        raise TypeError(f"it mixes {' and '.join(names)}; give its parts one dtype")
    parts = [c.data if c.data.dtype == dtype else np.zeros(c.data.shape, dtype) for c in columns]
    return Column(np.stack(parts, axis).view(dtype))


def _as_array(column: Column) -> Array:
    data = column.data
    return data._strings.to_array(data.shape, column.is_text) if isinstance(data, Tensor) else data
