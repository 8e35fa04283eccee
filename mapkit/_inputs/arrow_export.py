"""Gives columns to whatever reads Arrow's C data interface, without importing any such library."""

import math
from typing import Any, NamedTuple

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._base.times import is_time, is_zoned
from mapkit._inputs.arrow import NUMBER_FORMATS
from mapkit._inputs.column import Column
from mapkit._inputs.times import rescale
from mapkit._native.arrow_export import capsules
from mapkit._native.tensor import Tensor
from mapkit._native.text.packing import views_of

_FORMATS = {dtype: form for form, dtype in NUMBER_FORMATS.items()}
_LARGEST_INT32 = np.iinfo(np.int32).max


class ArrowArray(NamedTuple):
    """The fields of the interface's struct. The first buffer is that of the rows that are valid."""

    format: str
    length: int
    null_count: int
    buffers: tuple[Array | None, ...]
    child: "ArrowArray | None"


class Exported:
    """Not a tuple itself, since readers would then take it for a sequence of values."""

    def __init__(self, array: ArrowArray) -> None:
        self._array = array

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return capsules(self._array)


def export_column(column: Column, is_large: bool = False) -> Exported:
    """Further axes become lists of a fixed size, which are null where all their elements are."""
    return Exported(_describe(column.decoded(), is_large))


def export_views(column: Column) -> Exported:
    """As `export_column`, but a vector of strings becomes views, which polars takes as they are."""
    data = (column := column.decoded()).data
    if not (isinstance(data, Tensor) and data.dtype is dtypes.string and data.ndim == 1):
        return export_column(column)
    text = data._strings.buffers()[0]
    if len(text) > _LARGEST_INT32:
        return export_column(column)
    buffers = [views_of(data._strings), text, np.array([len(text)], np.int64)]
    return Exported(_array("vu" if column.is_text else "vz", len(data), column.nulls, buffers))


def export_lists(column: Column, splits: Array, null_rows: Array | None) -> Exported:
    form, offsets = _offsets("+l", splits)
    return Exported(
        _array(form, len(splits) - 1, null_rows, [offsets], _describe(column.decoded()))
    )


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
    """The usual type has int32 offsets. Its large form has the format in upper case."""
    is_large = is_large or offsets[-1] > _LARGEST_INT32
    return (form.upper(), offsets) if is_large else (form, offsets.astype(np.int32))


def _times(times: Array, nulls: Array | None) -> tuple[str, Array]:
    """Arrow has fewer units than NumPy, so the others become the next finer one."""
    unit, zone = np.datetime_data(times.dtype)[0], "UTC" * is_zoned(times.dtype)
    if times.dtype.kind == "M" and unit in ("Y", "M", "W", "D") and not zone:
        unit, form = "D", "tdD"
    else:
        unit = unit if unit in ("ms", "us") else "ns" if len(unit) == 2 else "s"
        form = f"ts{unit[0]}:{zone}" if times.dtype.kind == "M" else f"tD{unit[0]}"
    scaled, unfit = rescale(times, np.dtype(f"{times.dtype.kind}8[{unit}]"))
    counts: Any = scaled.view(np.int64).astype(np.int32 if unit == "D" else np.int64, copy=False)
    changed = (counts != scaled.view(np.int64)) | (False if unfit is None else unfit)
    if (changed if nulls is None else changed & ~nulls).any():
        raise ValueError(f"Arrow has no type that holds these values of {times.dtype}")
    return form, counts
