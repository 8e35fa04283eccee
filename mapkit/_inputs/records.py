"""Reads keys and values that have several parts: vectors, and keys of several columns."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._base.releases import require_release_of
from mapkit._inputs.column import Column, Fields, Rows
from mapkit._inputs.convert import read_uncast
from mapkit._inputs.libraries import python
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.reading import fields_of, is_lists, opened, read_rows, require_aligned
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import TensorSpec

_OBJECT = np.dtype(object)
_PLAIN = frozenset((int, float, str, bytes))


def key_fields(keys: Any) -> Fields | None:
    """The columns of a frame, of records, or of a tuple of arrays; or else None."""
    fields = fields_of(keys)
    if fields is None and isinstance(keys, tuple) and not all(map(is_scalar, keys)):
        fields = Fields(keys)
    if fields is not None and not fields.is_frame:
        require_aligned(fields)
    return fields


def is_one_key(keys: Any) -> bool:
    """Whether `keys` is a short tuple of plain scalars, and so surely one key."""
    return type(keys) is tuple and 0 < len(keys) < 9 and _PLAIN.issuperset(map(type, keys))


def is_scalar(value: Any) -> bool:
    if isinstance(value, str | bytes | int | float):
        return True
    if isinstance(value, TensorSpec):
        return value.shape == ()
    return not hasattr(value, "__len__") or getattr(value, "ndim", None) == 0


def are_rows(items: Iterable[Any]) -> bool:
    """Whether every item is a sequence or a null."""
    return all(python.is_null(item) or not is_scalar(item) for item in items)


def holds_records(items: Any, rows: Rows, width: int) -> bool:
    """Whether each item of a list column is a whole key, and not one of its `width` parts."""
    if isinstance(items, Fields):
        return True
    if isinstance(items, list) or getattr(items, "dtype", None) is _OBJECT:
        if (first := python.first_known(items)) is not None:
            return not is_scalar(first)
        # With only nulls to go by, a row is one key if it has a key's length.
        return bool((rows.known_lengths() != width).any())
    return len((items.data if isinstance(items, Column) else items).shape) > 1


def as_vectors(value: Any, width: int, purpose: Purpose) -> Any:
    """A list column, or a list of vectors and nulls, as a matrix. Anything else is left alone."""
    if type(value) in (tuple, np.ndarray):
        return value
    if type(value) is list:
        kinds = set(map(type, value))
        if kinds.isdisjoint((list, tuple, np.ndarray)) or kinds.isdisjoint(
            python.null_classes(kinds)
        ):
            return value
        if not are_rows(value):
            return value
    elif not is_lists(value):
        return value
    return as_matrix(*read_rows(value, purpose), width, purpose)


def as_matrix(items: Any, rows: Rows, width: int, purpose: Purpose) -> Column | Array:
    """Make a matrix of rows that have one length or are null. If all are null, it is `width`."""
    if type(items) is not list:
        return read_uncast(items, None, purpose).as_matrix(rows, width)
    # Each column of Python's values may be of its own kind.
    objects = np.asarray(python.checked_snapshot(items, purpose), object)
    width = rows.common_length(width)
    matrix = np.full((len(rows.splits) - 1, width, *objects.shape[1:]), None)
    is_known = np.ones(len(matrix), bool) if rows.nulls is None else ~rows.nulls
    matrix[is_known] = objects.reshape(is_known.sum(), *matrix.shape[1:])
    return matrix


def split_fields(value: Any, count: int) -> Fields:
    """Split keys of `count` columns into those columns, in whatever form the keys come.

    A tuple is one key, or has a whole column in each place. Otherwise columns are the last axis.
    """
    if is_one_key(value):
        return Fields(value)
    value = as_vectors(opened(value), count, Purpose.KEYS)
    if (fields := key_fields(value)) is not None:
        return fields
    if isinstance(value, tuple) and value:
        return Fields(value)
    if isinstance(value, TensorSpec):
        shape = value.shape or (None,)
        return Fields([TensorSpec(value.shape and shape[:-1], value.dtype)] * (shape[-1] or count))
    if isinstance(value, list | tuple) or getattr(value, "dtype", None) is _OBJECT:
        if isinstance(value, list):
            for kind in set(map(type, value)):
                require_release_of(kind)  # NumPy lets a row such as a Series convert itself
        objects = np.asarray(python.checked_snapshot(value, Purpose.KEYS), object)
        if objects.ndim and (fields := fields_of(objects)) is not None:
            return fields
        if objects.ndim < 2 and all(map(python.is_null, objects.flat)):
            return Fields([objects] * count)
        _require_count(objects.shape[-1] if objects.ndim else 1, count)
        return Fields(objects[..., n].copy() if objects.ndim else objects for n in range(count))
    is_tensor = isinstance(value, Tensor)  # a Tensor is never cast
    column = Column(value) if is_tensor else read_uncast(value, None, Purpose.KEYS).decoded()
    if column.data.ndim < 2 and column.is_blank:
        return Fields([column] * count)
    _require_count(column.data.shape[-1] if column.data.ndim else 1, count)
    if column.data.ndim == 0:
        return Fields([column])
    positions, flat = np.arange(column.data.size).reshape(column.data.shape), column.flatten()
    return Fields(flat.at(positions[..., n]) for n in range(count))


class WrongColumnCount(Exception):
    """Raised with the number of columns that were given, before any of them is read."""


def _require_count(found: int, count: int) -> None:
    if found != count:
        raise WrongColumnCount(found)


def as_records(columns: list[Array], names: tuple[str, ...] | None = None) -> Array:
    """A structured array. Its fields are f0, f1..., unless there are names that NumPy can take."""
    if not (names and all(names) and len(set(names)) == len(names)):
        names = tuple(f"f{number}" for number in range(len(columns)))
    by_name = dict(zip(names, columns, strict=True))
    records = np.empty(columns[0].shape, [(name, each.dtype) for name, each in by_name.items()])
    for name, column in by_name.items():
        records[name] = column
    return records
