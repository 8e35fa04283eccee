"""Splits keys of several columns into those columns, and puts columns together as records."""

from typing import Any

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._base.releases import require_release_of
from mapkit._base.times import is_time
from mapkit._inputs.column import Column, Fields
from mapkit._inputs.libraries import columns_of, is_from, is_plain_iterable, read_any
from mapkit._inputs.python_values import is_null
from mapkit._inputs.times import as_objects
from mapkit._native.sequences import snapshot
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import TensorSpec

_OBJECT = np.dtype(object)


def is_tuple(value: object) -> bool:
    """Whether it is a user's tuple. Our own Column is a named tuple too."""
    return isinstance(value, tuple) and type(value) is not Column


def named_fields(value: Any) -> Fields | None:
    """The columns of a frame, a struct, a MultiIndex or a structured array; or else None."""
    if type(value) is Fields:
        return value
    if isinstance(value, np.ndarray | np.void) and value.dtype.names:
        return Fields(np.asanyarray(value)[name] for name in value.dtype.names)
    if is_from("pandas", value, "MultiIndex"):
        return Fields(map(value.get_level_values, range(value.nlevels)))
    if is_from("pandas", value, "DataFrame"):
        return Fields(column for _, column in value.items())
    if is_from("pandas", value, "Series", "Index") and hasattr(value.dtype, "pyarrow_dtype"):
        value = value.array.__arrow_array__()
    if is_from("pyarrow", value, "Array", "ChunkedArray") and hasattr(value.type, "fields"):
        return Fields(value.flatten())  # a null struct is then null in every column
    return Fields(columns_of(value, takes_structs=True)) or None


def record_fields(value: Any) -> Fields | None:
    """As `named_fields`, and also for a vector of tuples."""
    if (fields := named_fields(value)) is not None:
        return fields
    if getattr(value, "dtype", None) == _OBJECT and getattr(value, "ndim", 0) == 1:
        value = np.asarray(value)
    elif not (isinstance(value, list) or is_tuple(value)):
        return None
    first = next((row for row in value if not is_null(row)), None)
    if not isinstance(first, tuple):
        return None
    rows = tuple(value)
    if not all(issubclass(kind, tuple | list) for kind in set(map(type, rows))):
        rows = tuple((None,) * len(first) if is_null(row) else row for row in rows)
    if not all(isinstance(row, tuple | list) for row in rows) or len(set(map(len, rows))) > 1:
        raise ValueError("its rows differ in length")
    return Fields(zip(*rows, strict=True))


def split_fields(value: Any, count: int) -> Fields:
    """The columns of anything that is given as keys of `count` columns.

    A tuple is one key, or has a whole column in each place. Otherwise columns are the last axis.
    """
    if (fields := record_fields(value)) is not None:
        return fields
    if is_tuple(value) and value:
        return Fields(value)
    if is_plain_iterable(value):
        return split_fields(list(value), count)
    if isinstance(value, TensorSpec):
        shape = value.shape or (None,)
        return Fields([TensorSpec(value.shape and shape[:-1], value.dtype)] * (shape[-1] or count))
    if isinstance(value, list) or is_tuple(value) or getattr(value, "dtype", None) == _OBJECT:
        for kind in set(map(type, value)) if isinstance(value, list) else ():
            require_release_of(kind)  # rows that are columns convert themselves for NumPy
        objects = np.asarray(snapshot(value), object)
        if objects.ndim and isinstance(next(objects.flat, None), tuple):
            flat = split_fields(objects.ravel(), count)
            return Fields(np.fromiter(each, object).reshape(objects.shape) for each in flat)
        if objects.ndim < 2 and all(map(is_null, objects.flat)):
            return Fields([objects] * count)
        return Fields(
            objects[..., n].copy() for n in range(objects.shape[-1] if objects.ndim else 0)
        )
    column = Column(value) if isinstance(value, Tensor) else read_any(value, None, False)
    if column.data.ndim == 0:
        return Fields([column] * (1 if column.nulls is None else count))
    positions = np.arange(column.data.size).reshape(column.data.shape)
    flat_column = column.reshape((column.data.size,))
    return Fields(flat_column.at(positions[..., n]) for n in range(positions.shape[-1]))


def as_records(columns: list[Array]) -> Array:
    """A structured array, with the fields f0, f1..."""
    records = np.empty(columns[0].shape, [(f"f{n}", c.dtype) for n, c in enumerate(columns)])
    for number, column in enumerate(columns):
        records[f"f{number}"] = column
    return records


def to_python(array: Array) -> Any:
    """As `array.tolist()`, which would turn some times into ints, and forget their zone."""
    if array.dtype.names:
        columns = [array[name] for name in array.dtype.names]
        return as_records([as_objects(c) if is_time(c.dtype) else c for c in columns]).tolist()
    return (as_objects(array) if is_time(array.dtype) else array).tolist()
