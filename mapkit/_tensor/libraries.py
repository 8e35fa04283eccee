"""Reads other libraries' containers: torch, pandas, polars and Arrow. None of them is imported."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from mapkit._base.dtypes import Array, DType
from mapkit._native.tensor import Tensor
from mapkit._tensor.arrow import is_arrow, read_arrow
from mapkit._tensor.casting import cast
from mapkit._tensor.column import Column, select
from mapkit._tensor.python_values import read_values, with_none


def is_from(library: str, value: object, *classes: str) -> bool:
    """Whether `value` is of one of these classes. It cannot be if the library is not loaded."""
    module = sys.modules.get(library)
    return module is not None and any(isinstance(value, getattr(module, n)) for n in classes)


def read_any(value: Any, wanted: DType | None, for_op: bool) -> Column:
    """A table takes any iterable. An op takes Arrow's tables, as NumPy does."""
    if type(value) in (list, tuple, str, int, float, np.ndarray):
        return read_values(value, wanted)
    if is_from("torch", value, "Tensor"):
        is_bfloat = value.dtype == sys.modules["torch"].bfloat16  # which NumPy lacks
        return read_values((value.float() if is_bfloat else value).numpy(force=True), wanted)
    columns = _columns_of(value, for_op)
    if columns:
        return _side_by_side([read_any(each, wanted, for_op) for each in columns], wanted)
    column = _read_typed_column(value, wanted)
    if column is not None:
        return _with_nan_for_nulls(column) if for_op else column
    if hasattr(value, "as_py"):  # an Arrow scalar, which NumPy may take for a buffer of bytes
        value = value.as_py()
    elif not for_op and _is_plain_iterable(value):
        value = list(value)
    return read_values(value, wanted)


def _is_plain_iterable(value: object) -> bool:
    is_known = isinstance(value, Sequence | Mapping) or hasattr(value, "__array__")
    return isinstance(value, Iterable) and not is_known


def _columns_of(value: Any, for_op: bool) -> list[Any]:
    """A frame's columns, in order. Converting a whole frame would round its integers."""
    if is_from("pandas", value, "DataFrame"):
        kinds = set(value.dtypes)
        is_one_array = len(kinds) == 1 and isinstance(kinds.pop(), np.dtype)
        return [] if is_one_array else [column for _, column in value.items()]
    if is_from("polars", value, "DataFrame"):
        return list(value)
    return value.columns if for_op and is_from("pyarrow", value, "Table", "RecordBatch") else []


def _read_typed_column(value: Any, wanted: DType | None) -> Column | None:
    """None for what is no column of pandas, polars or Arrow."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(value, pandas.DataFrame):
        return read_values(value.to_numpy(), wanted)
    if pandas and isinstance(
        value, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray
    ):
        return _read_pandas(pandas, value, wanted)
    if is_from("polars", value, "Series") and value.dtype == sys.modules["polars"].Object:
        return read_values(value.to_list(), wanted)
    return read_arrow(value) if is_arrow(value) else None


def _read_pandas(pandas: Any, column: Any, wanted: DType | None) -> Column:
    """Only what pandas itself keeps in Arrow is read through it, so pyarrow changes no result."""
    if isinstance(column.dtype, np.dtype | pandas.SparseDtype):
        values = np.asarray(column)
        has_rows = isinstance(next(values.flat, None), list | tuple | np.ndarray)
        return read_values(values.tolist() if has_rows else values, wanted)
    array = getattr(column, "array", column)
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return read_arrow(array.__arrow_array__())
    if isinstance(array, pandas.Categorical) and len(array.categories):
        return _decoded(_read_pandas(pandas, array.categories, wanted), array.codes)
    if array.dtype.kind in "biuf" and hasattr(array.dtype, "numpy_dtype"):  # Int64 and the like
        dtype = array.dtype.numpy_dtype
        return Column(array.to_numpy(dtype, na_value=dtype.type(0)), array.isna())
    return read_values(array.to_numpy(object, na_value=None), wanted)


def _decoded(categories: Column, codes: Array) -> Column:
    """The category of each code. The code -1 is a null."""
    positions = np.arange(categories.data.size).reshape(categories.data.shape)[codes]
    is_null = (codes < 0).reshape(-1, *[1] * (positions.ndim - 1))
    data = categories.data
    data = select(data, positions) if isinstance(data, Tensor) else data.reshape(-1)[positions]
    return categories._replace(data=data, nulls=np.broadcast_to(is_null, positions.shape))


def _with_nan_for_nulls(column: Column) -> Column:
    """What these libraries give NumPy for a column of floats."""
    data = column.data
    is_typed_float = (
        isinstance(data, np.ndarray) and data.dtype.kind == "f" and not column.is_python
    )
    if column.nulls is None or not is_typed_float:
        return column
    return Column(np.where(column.nulls, np.nan, data))


def _stays_exact(array: Array, common: np.dtype[Any], wanted: DType | None) -> bool:
    """Whether no integer would be rounded, now or later, once it is among floats."""
    if array.dtype.kind not in "iu" or common.kind in "iu":
        return True
    casts = [cast(array, dtype) for dtype in (common, wanted) if isinstance(dtype, np.dtype)]
    is_integer_wanted = isinstance(wanted, np.dtype) and wanted.kind not in "fc"
    return not is_integer_wanted and all(each and each[1] is None for each in casts)


def _side_by_side(columns: list[Column], wanted: DType | None) -> Column:
    nulls = [np.zeros(c.data.shape, bool) if c.nulls is None else c.nulls for c in columns]
    arrays = [c.data._array if isinstance(c.data, Tensor) else c.data for c in columns]
    common = np.result_type(*arrays)
    if common.kind != "O" and all(_stays_exact(array, common, wanted) for array in arrays):
        return Column(np.stack(arrays, 1), np.stack(nulls, 1))
    objects = with_none(np.stack([a.astype(object) for a in arrays], 1), np.stack(nulls, 1))
    is_text = any(column.is_text for column in columns)
    return read_values(objects, wanted)._replace(is_text=is_text, is_python=False)
