"""Gives columns to whatever reads Arrow's C data interface, without importing any such library."""

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._base.times import is_time, zone_of
from mapkit._inputs.column import Column, Rows
from mapkit._inputs.libraries.arrow_reader import NUMBER_FORMATS
from mapkit._inputs.times import in_arrow_unit
from mapkit._native.arrow_export import capsules
from mapkit._native.tensor import Tensor
from mapkit._native.text.packing import views_of

_FORMATS = {dtype: form for form, dtype in NUMBER_FORMATS.items()}
_LARGEST_INT32 = np.iinfo(np.int32).max


class ArrowArray(NamedTuple):
    """The fields of the C interface's ArrowArray. The first buffer is the validity bitmap."""

    format: str
    length: int
    null_count: int
    buffers: tuple[Array | None, ...]
    child: "ArrowArray | None"


class Exported:
    """Offers an ArrowArray to readers, which would take the bare tuple for a list of values."""

    def __init__(self, array: ArrowArray) -> None:
        self._array = array

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return capsules(self._array)


def export(
    column: Column, rows: Rows | None = None, *, as_views: bool = False, is_large: bool = False
) -> Exported:
    """Export a column as an Arrow array, or as a list array if `rows` is given.

    Further axes become lists of a fixed size, which are null where all their elements are.
    With `as_views`, a vector of strings becomes views, which polars takes as they are.
    """
    data = (column := column.decoded()).data
    if rows is not None:
        form, offsets = _offsets("+l", rows.splits)
        return Exported(_array(form, len(offsets) - 1, rows.nulls, [offsets], _describe(column)))
    is_strings = isinstance(data, Tensor) and data.dtype is dtypes.string and data.ndim == 1
    if not (as_views and is_strings) or len(text := data._strings.buffers()[0]) > _LARGEST_INT32:
        return Exported(_describe(column, is_large))
    buffers = [views_of(data._strings), text, np.array([len(text)], np.int64)]
    return Exported(_array("vu" if column.is_text else "vz", len(data), column.nulls, buffers))


def as_pyarrow(exported: Exported, kind: Any) -> Any:
    """Import into pyarrow and then cast: `pyarrow.array(exported, kind)` fails to cast."""
    array = sys.modules["pyarrow"].array(exported)
    return array if kind is None else array.cast(kind)


def _describe(column: Column, is_large: bool = False) -> ArrowArray:
    data, nulls = column.data, column.nulls
    length = len(data)
    if data.ndim > 1:
        _, width, *rest = data.shape
        child = _describe(column.reshape((length * width, *rest)))
        if nulls is not None:
            nulls = np.asarray(nulls.reshape(length, math.prod(data.shape[1:])).all(axis=1))
        return _array(f"+w:{width}", length, nulls, [], child)
    if isinstance(data, Tensor) and data.dtype is dtypes.string:
        text, ends = data._strings.buffers()
        form, offsets = _offsets("u" if column.is_text else "z", ends, is_large)
        return _array(form, length, nulls, [offsets, text])
    numbers = dtypes.widened(data._array if isinstance(data, Tensor) else data)
    if is_time(numbers.dtype):
        form, numbers = _times(numbers, nulls)
    elif numbers.dtype == dtypes.bool:
        form, numbers = "b", np.packbits(numbers, bitorder="little")
    elif numbers.dtype in _FORMATS:
        form = _FORMATS[numbers.dtype]
    else:
        raise TypeError(f"Arrow has no type for values of {data.dtype}")
    return _array(form, length, nulls, [numbers])


def _array(
    form: str,
    length: int,
    nulls: Array | None,
    buffers: list[Array],
    child: ArrowArray | None = None,
) -> ArrowArray:
    count = 0 if nulls is None else int(np.count_nonzero(nulls))
    valid = np.packbits(~nulls, bitorder="little") if nulls is not None and count else None
    return ArrowArray(form, length, count, (valid, *buffers), child)


def _offsets(form: str, offsets: Array, is_large: bool = False) -> tuple[str, Array]:
    """The format and offsets to export: int32, or int64 under Arrow's large, upper-case format."""
    is_large = is_large or offsets[-1] > _LARGEST_INT32
    return (form.upper(), offsets) if is_large else (form, offsets.astype(np.int32))


def _times(times: Array, nulls: Array | None) -> tuple[str, Array]:
    times = in_arrow_unit(times, nulls)
    unit, counts = np.datetime_data(times.dtype)[0], times.view(np.int64)
    if unit != "D":
        is_duration = times.dtype.kind == "m"
        return (
            f"tD{unit[0]}" if is_duration else f"ts{unit[0]}:{zone_of(times.dtype) or ''}",
            counts,
        )
    days = counts.astype(np.int32)
    if ((days != counts) if nulls is None else (days != counts) & ~nulls).any():
        raise ValueError(f"Arrow has no type that holds these values of {times.dtype}")
    return "tdD", days
