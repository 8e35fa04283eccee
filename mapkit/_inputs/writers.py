"""Makes a column of the same library as one that was given. None of the libraries is imported."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._base.releases import is_supported
from mapkit._base.times import is_time, is_zoned
from mapkit._inputs.arrow import is_arrow
from mapkit._inputs.arrow_export import export_column, export_views
from mapkit._inputs.column import Column
from mapkit._inputs.libraries import is_from
from mapkit._inputs.ragged import Ragged
from mapkit._native.tensor import Tensor
from mapkit.errors import InvalidArgumentError, OpError


def has_nulls(given: object) -> bool:
    """Whether a column of this kind can hold a null."""
    if isinstance(given, Ragged):
        return False
    is_pandas = is_from("pandas", given, "Series", "Index", "DataFrame", "Categorical")
    return is_pandas or isinstance(given, list) or is_arrow(given)


@contextmanager
def explaining_refusals() -> Iterator[None]:
    try:
        yield
    except OpError:
        raise
    except (TypeError, ValueError) as error:
        raise InvalidArgumentError(f"That kind of column cannot hold the values: {error}") from None


def write_like(given: Any, result: Column | Ragged) -> Any:
    """`given` is of a kind that has nulls."""
    if isinstance(given, list):
        return _as_lists(result) if isinstance(result, Ragged) else _as_rows(result).tolist()
    if is_from("pandas", given, "Series", "Index", "DataFrame", "Categorical"):
        return _write_pandas(sys.modules["pandas"], given, result)
    is_polars = is_from("polars", given, "Series", "DataFrame")
    export = export_views if is_polars else export_column
    exported = result if isinstance(result, Ragged) else export(result)
    if is_polars:
        name = given.name if is_from("polars", given, "Series") else ""
        return sys.modules["polars"].Series(exported).alias(name)
    if is_from("pyarrow", given, "Array", "RecordBatch", "ChunkedArray", "Table"):
        pyarrow = sys.modules["pyarrow"]
        array = pyarrow.array(exported)
        is_chunked = is_from("pyarrow", given, "ChunkedArray", "Table")
        return pyarrow.chunked_array([array]) if is_chunked else array
    return exported


def as_torch(result: Array | Ragged, device: Any) -> Any:
    """A tensor on `device`; for ragged rows, a jagged one."""
    torch = sys.modules["torch"]
    if not isinstance(result, Ragged):
        if dtypes.is_bfloat16(result.dtype):  # torch does not know ml_dtypes
            return torch.from_numpy(result.view(np.int16)).view(torch.bfloat16).to(device)
        return torch.from_numpy(result).to(device)
    values, offsets = as_torch(result.values, device), as_torch(result.row_splits.copy(), device)
    return torch.nested.nested_tensor_from_jagged(values, offsets)


def _write_pandas(pandas: Any, given: Any, result: Column | Ragged) -> Any:
    if hasattr(getattr(given, "dtype", None), "pyarrow_dtype"):
        exported = result if isinstance(result, Ragged) else export_column(result)
        array = pandas.arrays.ArrowExtensionArray(sys.modules["pyarrow"].array(exported))
    elif isinstance(result, Ragged):
        array = np.fromiter(_as_lists(result), object, len(result))
    else:
        array = _pandas_array(pandas, result)
    if isinstance(given, pandas.Categorical):
        return pandas.array(array, array.dtype, copy=False)
    name = None if isinstance(given, pandas.DataFrame) else given.name
    if isinstance(given, pandas.Index):
        return pandas.Index(array, dtype=array.dtype, name=name, copy=False)
    return pandas.Series(array, given.index, array.dtype, name, copy=False)


def _pandas_array(pandas: Any, column: Column) -> Any:
    """With a mask of nulls, even an empty one, integers and bools get the nullable dtypes."""
    data, nulls = column.data, column.nulls
    if data.ndim > 1:
        return _as_rows(column)
    if isinstance(data, Tensor):
        text = pandas.Series([""]).dtype  # pandas' own choice, which depends on its version
        is_in_arrow = getattr(text, "storage", None) == "pyarrow"
        if column.is_text and is_in_arrow and is_supported("pyarrow"):
            pyarrow = sys.modules["pyarrow"]
            return text.__from_arrow__(pyarrow.array(export_column(column, is_large=True)))
        return pandas.array(column.to_array(), text) if column.is_text else column.to_array()
    if is_time(data.dtype):
        times = pandas.Series(column.to_array().view(data.dtype.name), copy=False)
        return (times.dt.tz_localize("UTC") if is_zoned(data.dtype) else times).array
    data = dtypes.widened(data)
    if nulls is None:
        return data
    if data.dtype.kind in "fc":
        return np.where(nulls, np.nan, data)
    masked = pandas.arrays.BooleanArray if data.dtype == dtypes.bool else pandas.arrays.IntegerArray
    return masked(data, nulls)


def _as_lists(rows: Ragged) -> list[Any]:
    return rows._with_values(_as_rows(rows._flat)).to_list()


def _as_rows(column: Column) -> Array:
    """A vector of Python's values, with lists for any further axes, and None for a null."""
    objects = column.to_objects()
    if objects.ndim == 1:
        return objects
    rows = np.fromiter(objects.tolist(), object, len(objects))
    if column.nulls is not None:
        rows[column.nulls.all(axis=tuple(range(1, objects.ndim)))] = None
    return rows
