"""pandas' columns, indexes and frames. NaN in any of them is a null."""

import sys
from typing import Any

import numpy as np
import pandas as pd

from mapkit._base import dtypes
from mapkit._base.dtypes import DType
from mapkit._base.releases import is_supported
from mapkit._base.times import is_time, time_dtype, tzinfo_of, zone_named
from mapkit._inputs.column import Column, Fields, Rows, categorical
from mapkit._inputs.libraries import arrow, arrow_writer, python
from mapkit._inputs.libraries.base import Library
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.times import in_arrow_unit
from mapkit._native.tensor import Tensor

# The values of `inferred_type` for which a categorical is read by its categories.
_PLAIN = ("string", "bytes", "integer", "floating", "boolean", "datetime64", "timedelta64", "date")


class Pandas(Library):
    classes = (pd.Series, pd.Index, pd.DataFrame, pd.api.extensions.ExtensionArray)

    def read(self, value: Any, wanted: DType | None, purpose: Purpose) -> Column:
        if isinstance(value, pd.DataFrame):
            kinds = set(value.dtypes)
            if len(kinds) > 1 or not all(isinstance(kind, np.dtype) for kind in kinds):
                # pandas' own conversion of such a frame would round its integers.
                columns = [self.read(each, wanted, purpose) for _, each in value.items()]
                return python.stacked(columns, wanted, axis=1)
            return _read_array(value.to_numpy(), wanted, purpose)
        column = _read_column(value, wanted, purpose)
        return arrow.with_nan_for_nulls(column, wanted) if purpose is Purpose.OP else column

    def fields(self, value: Any) -> Fields | None:
        if isinstance(value, pd.DataFrame):
            return Fields((each for _, each in value.items()), value.columns, True) or None
        if isinstance(value, pd.MultiIndex):
            names = None if None in value.names else value.names
            return Fields(map(value.get_level_values, range(value.nlevels)), names)
        if isinstance(value.dtype, pd.ArrowDtype):
            return arrow.LIBRARY.fields(_in_arrow(value))
        return python.fields_of_records(np.asarray(value)) if value.dtype == object else None

    def is_lists(self, value: Any, or_fixed: bool = False) -> bool:
        if isinstance(value, pd.DataFrame | pd.MultiIndex):
            return False
        if isinstance(value.dtype, pd.ArrowDtype):
            return arrow.LIBRARY.is_lists(_in_arrow(value), or_fixed)
        if value.dtype != object:
            return False
        first = python.first_known(np.asarray(value))  # the dtype says nothing of the objects
        return isinstance(first, list) or (isinstance(first, np.ndarray) and first.ndim > 0)

    def rows(self, value: Any, purpose: Purpose) -> tuple[Any, Rows]:
        if isinstance(value, pd.DataFrame):
            raise TypeError("it is a frame; pass one column of it")
        if (in_arrow := _in_arrow(value)) is not None:
            items, rows = arrow.LIBRARY.rows(in_arrow, purpose)
        else:
            items, rows = python.LIBRARY.rows(value.tolist(), purpose)
        return items if purpose is Purpose.OP else _items_with_nulls(items, purpose), rows

    def holds_batches(self, value: Any) -> bool:
        is_objects = isinstance(value, pd.Series) and value.dtype == object
        return is_objects and not self.is_lists(value) and python.has_sequences(np.asarray(value))

    def labels(self, value: Any) -> Any:
        return value.index if isinstance(value, pd.Series | pd.DataFrame) else None

    def is_reordered(self, value: Any, other: Any) -> bool:
        first, second = self.labels(value), self.labels(other)
        if first is None or second is None:
            return False
        if len(first) != len(second) or first.nlevels != second.nlevels or first.equals(second):
            return False
        return bool(first.isin(second).all() and second.isin(first).all())

    def as_record(self, value: Any, width: int) -> Fields | None:
        if not isinstance(value, pd.Series) or len(value) != width:
            return None
        return None if isinstance(value.index, pd.RangeIndex) else Fields(value.array, value.index)

    def is_numbered(self, value: Any) -> bool:
        if not isinstance(value, pd.Series):
            return False
        kind = value.dtype.kind
        if value.name == ("proportion" if kind == "f" else "count"):  # as value_counts names them
            return not isinstance(value.index, pd.RangeIndex) or value.index.name is not None
        # A named Series is probably a frame's column, whose index need not hold keys.
        is_by_key = value.index.dtype.kind not in "iu" or value.index.name is not None
        return kind in "iu" and value.name is None and is_by_key

    def has_nulls(self, value: Any) -> bool:
        return True

    def write(self, given: Any, result: Column, rows: Rows | None) -> Any:
        if hasattr(getattr(given, "dtype", None), "pyarrow_dtype"):
            exported = arrow_writer.export(result, rows)
            array = pd.arrays.ArrowExtensionArray(sys.modules["pyarrow"].array(exported))
        elif rows is not None or result.data.ndim > 1:
            objects = python.LIBRARY.write([], result, rows)
            array = np.fromiter(objects, object, len(objects))
        else:
            array = _as_pandas_array(result)
        if isinstance(given, pd.api.extensions.ExtensionArray):
            return pd.array(array, array.dtype, copy=False)
        name = None if isinstance(given, pd.DataFrame) else given.name
        if not isinstance(given, pd.Index):
            return pd.Series(array, given.index, array.dtype, name, copy=False)
        dtype = np.float32 if array.dtype == np.float16 else array.dtype  # an Index has no float16
        return pd.Index(array, dtype=dtype, name=name, copy=False, tupleize_cols=False)


LIBRARY = Pandas()


def _in_arrow(column: Any) -> Any:
    """The pyarrow array of a column that pandas keeps in Arrow; or else None.

    No other column is read through pyarrow, so installing pyarrow changes no result.
    """
    array = getattr(column, "array", column)
    if not isinstance(array, pd.arrays.ArrowExtensionArray):
        return None
    # pandas keeps strings in pyarrow by default. If pyarrow is too old, read them as objects.
    is_readable = is_supported("pyarrow") or not isinstance(array.dtype, pd.StringDtype)
    return array.__arrow_array__() if is_readable else None


def _read_column(column: Any, wanted: DType | None, purpose: Purpose) -> Column:
    if isinstance(column.dtype, np.dtype | pd.SparseDtype):
        return _read_array(np.asarray(column), wanted, purpose)
    if (in_arrow := _in_arrow(column)) is not None:
        return _with_nulls_for_nan(arrow.LIBRARY.read(in_arrow, wanted, purpose), purpose)
    array = getattr(column, "array", column)
    if isinstance(array.dtype, pd.DatetimeTZDtype):
        dtype = time_dtype(f"M8[{array.dtype.unit}]", zone_named(array.dtype.tz))
        return python.time_column(array.to_numpy(dtype.name).view(dtype))
    categories: Any = array.categories if isinstance(array, pd.Categorical) else ()
    if len(categories) and categories.inferred_type in _PLAIN:
        codes = array.codes
        if len(categories) < len(codes):
            return categorical(_read_column(categories, wanted, purpose), codes)
        rows = _read_column(categories.take(np.maximum(codes, 0)), wanted, purpose)
        return rows.with_nulls(codes < 0)
    if array.dtype.kind in "biuf" and hasattr(array.dtype, "numpy_dtype"):  # Int64 and the like
        dtype = array.dtype.numpy_dtype
        numbers = Column(array.to_numpy(dtype, na_value=dtype.type(0)), array.isna())
        return _with_nulls_for_nan(numbers, purpose)
    return _read_array(array.to_numpy(object, na_value=None), wanted, purpose)


def _read_array(array: Any, wanted: DType | None, purpose: Purpose) -> Column:
    if array.dtype == object and isinstance(next(array.flat, None), list | tuple | np.ndarray):
        return _with_nulls_for_nan(python.LIBRARY.read(array.tolist(), wanted, purpose), purpose)
    column = python.read_array(array, wanted)
    if array.dtype == object and purpose is not Purpose.OP and (nans := column.nans()) is not None:
        return python.read_array(python.with_none(array, nans), wanted)  # so that ints stay ints
    return _with_nulls_for_nan(column, purpose)


def _with_nulls_for_nan(column: Column, purpose: Purpose) -> Column:
    return column if purpose is Purpose.OP else column.with_nulls(column.nans())


def _items_with_nulls(items: Any, purpose: Purpose) -> Any:
    """The items of a column of lists, with each NaN as a null."""
    if isinstance(items, np.ndarray) and dtypes.kind_of(items.dtype) in "fc":
        items = python.read_array(items, None)
    if isinstance(items, Column):
        return _with_nulls_for_nan(items, purpose)
    if type(items) is list and any(
        issubclass(k, float | np.floating) for k in set(map(type, items))
    ):
        return [None if isinstance(x, float | np.floating) and x != x else x for x in items]
    return items


def _as_pandas_array(column: Column) -> Any:
    """Convert a result. Given a mask of nulls, even all False, integers and bools are nullable."""
    data, nulls = column.data, column.nulls
    if isinstance(data, Tensor):
        text = pd.Series([""]).dtype  # pandas' own choice, which depends on its version
        is_in_arrow = getattr(text, "storage", None) == "pyarrow"
        if column.is_text and is_in_arrow and is_supported("pyarrow"):
            exported = arrow_writer.export(column, is_large=True)
            return text.__from_arrow__(sys.modules["pyarrow"].array(exported))
        return pd.array(column.to_array(), text) if column.is_text else column.to_array()
    if is_time(data.dtype):
        times = column.replace(data=in_arrow_unit(data, nulls, has_days=False)).to_array()
        series = pd.Series(times.view(times.dtype.name), copy=False)
        zone = tzinfo_of(data.dtype)
        return (series if zone is None else series.dt.tz_localize("UTC").dt.tz_convert(zone)).array
    data = dtypes.widened(data)
    if nulls is None:
        return data
    if data.dtype.kind in "fc":
        return np.where(nulls, np.nan, data)
    masked = pd.arrays.BooleanArray if data.dtype == dtypes.bool else pd.arrays.IntegerArray
    return masked(data, nulls)
