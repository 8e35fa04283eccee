"""Reads Python's own values, nests of them, and NumPy arrays."""

import os
from array import array as TypedArray
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType, is_bfloat16_class
from mapkit._base.releases import require_release_of
from mapkit._base.times import is_time, is_zoned, time_dtype
from mapkit._inputs.column import Column
from mapkit._inputs.times import TIME_CLASSES, find_nat, read_times
from mapkit._native.sequences import read_flat, snapshot
from mapkit._native.tensor import Tensor, from_strings
from mapkit._native.text.packing import pack
from mapkit._native.text.strings import Strings

_FLAT_SEQUENCES = (str, bytes, bytearray, memoryview, TypedArray)  # text, or typed buffers
_NUMBERS = (int, float, complex, np.number, np.bool)
_PYTHON_NUMBERS = {int, float, bool, complex}
_NULLS = ("NoneType", "NAType", "NaTType", "MaskedConstant")  # by name, so pandas is not imported
UNEVEN = "its rows differ in length; mk.ragged(rows) takes such rows"


class HoldsTensors(Exception):
    """Raised as `HoldsTensors(nest, dtype)`: the nest must be stacked, so that a tape follows."""


class HoldsColumns(Exception):
    """Raised as `HoldsColumns(nest)`: its parts are read apart, since NumPy loses their nulls."""


def read_values(value: Any, wanted: DType | None) -> Column:
    """`wanted` only says whether NaN is a number or a null."""
    if (column := _read_plain(value)) is not None:
        return column
    if isinstance(value, os.PathLike):
        value = os.fsencode(value)
    if is_sequence(type(value)):
        return _read_sequence(snapshot(value), wanted)
    array = np.asarray(snapshot(value), object if isinstance(value, str | bytes) else None)
    if not _is_masked(value):
        return _read_array(array, wanted, _is_python_number(value))
    mask = np.ma.getmaskarray(value)
    column = _read_array(with_none(array, mask) if array.dtype == object else array, wanted)
    return column.with_nulls(mask)


def _read_plain(values: Any) -> Column | None:
    """The compiled path, for a flat list or an array of objects that are all of one kind."""
    shape = values.shape if type(values) is np.ndarray else None
    if (flat := read_flat(values)) is None:
        return None
    data, nulls, sample = flat
    # As in `_read_sequence`, NumPy's scalars keep their width only in a list with no nulls.
    is_python = shape is not None or nulls is not None or _is_python_number(sample)
    if isinstance(data, Strings):
        column = Column(from_strings(data, (len(data),)), nulls, is_text=isinstance(sample, str))
    else:
        column = Column(data, nulls, is_python=is_python)
    return column if shape is None else column.reshape(shape)


def is_sequence(kind: type) -> bool:
    return issubclass(kind, Sequence) and not issubclass(kind, _FLAT_SEQUENCES)


def is_null(item: object) -> bool:
    """Whether it is one of the values that stand for a missing string or row."""
    return type(item).__name__ in _NULLS or (isinstance(item, float) and item != item)


def time_column(times: Array) -> Column:
    native = times.astype(time_dtype(times.dtype, is_zoned(times.dtype)), copy=False)
    return Column(native, find_nat(native))


def with_none(objects: Array, nulls: Array) -> Array:
    return np.where(nulls, np.array(None), objects)


def _is_python_number(value: object) -> bool:
    return isinstance(value, int | float | complex) and not isinstance(value, np.generic)


def _is_masked(value: Any) -> bool:
    return hasattr(value, "_mask") and np.ma.is_masked(value)  # np.ma is slow to import


def _is_column(value: object) -> bool:
    library = type(value).__module__.partition(".")[0]
    return library in ("pandas", "polars", "pyarrow") and hasattr(value, "__array__")


def _read_array(array: Array, wanted: DType | None, is_python: bool = False) -> Column:
    if array.dtype.kind in "OSUT":
        return _read_objects(array, wanted)
    if is_time(array.dtype):
        return time_column(array)
    if array.size == 0 and wanted is not None:  # whatever its dtype, it has nothing to convert
        return Column(np.empty(array.shape))
    native = dtypes.storage_dtype(dtypes.as_dtype(array.dtype))
    return Column(array.astype(native, copy=False), is_python=is_python)


def _read_sequence(nested: Sequence[Any], wanted: DType | None) -> Column:
    first: Any = nested
    while is_sequence(type(first)) and first:
        first = first[0]
    if isinstance(first, Tensor):
        raise HoldsTensors(nested, first.dtype)
    if isinstance(first, str | bytes):  # by way of objects: fixed-width strings drop trailing NULs
        return _read_objects(np.asarray(nested, object), wanted)
    if isinstance(first, TIME_CLASSES):  # NumPy would round some, and turn others into ints
        return _read_objects(np.asarray(nested, object), wanted)
    array = _as_even_array(nested)
    leaves, kinds = _leaves(nested)
    is_inexact, has_integers = dtypes.kind_of(array.dtype) in "fc", int in kinds
    if not kinds <= _PYTHON_NUMBERS:
        for kind in kinds:
            require_release_of(kind)
        for tensor in (leaf for leaf in leaves if isinstance(leaf, Tensor)):
            raise HoldsTensors(nested, tensor.dtype)
        if is_time(array.dtype) or any(_is_masked(leaf) or _is_column(leaf) for leaf in leaves):
            raise HoldsColumns(nested)
        has_integers = is_inexact and any(np.asarray(leaf).dtype.kind in "iu" for leaf in leaves)
    is_python = _is_python_number(first) or not leaves
    if array.dtype.kind in "SUT":  # NumPy turned any numbers among them into text
        return _read_objects(np.asarray(nested, object), wanted)
    if is_inexact and has_integers:  # NumPy may have rounded an integer
        return Column(_exact_numbers(np.asarray(nested, object), wanted), is_python=is_python)
    return _read_array(array, wanted, is_python)


def _as_even_array(nested: Sequence[Any]) -> Array:
    try:
        return np.asarray(nested)
    except ValueError as error:
        raise ValueError(UNEVEN if "inhomogeneous" in str(error) else error) from None


def _leaves(level: Sequence[Any]) -> tuple[Sequence[Any], set[type]]:
    """The innermost items of a nest that NumPy has accepted, and their types."""
    while True:
        kinds = set(map(type, level))
        nests = set(filter(is_sequence, kinds))
        if not nests:
            return level, kinds
        level = [leaf for item in level for leaf in (item if type(item) in nests else (item,))]


def _read_objects(objects: Array, wanted: DType | None) -> Column:
    strings = pack(objects)
    if strings is not None:
        is_text = isinstance(next(objects.flat, None), str)
        return Column(from_strings(strings, objects.shape), is_text=is_text)
    items = objects.ravel().tolist()
    kinds = set(map(type, items))
    if any(issubclass(kind, Tensor) for kind in kinds):
        tensor = next(item for item in items if isinstance(item, Tensor))
        raise HoldsTensors(objects.tolist(), tensor.dtype)
    has_times = any(issubclass(kind, TIME_CLASSES) for kind in kinds)
    if not has_times and all(issubclass(k, _NUMBERS) or is_bfloat16_class(k) for k in kinds):
        return Column(_exact_numbers(objects, wanted), is_python=True)
    nulls = _find_nulls(items, kinds, wanted)
    if nulls.any():
        filled = objects.astype(object).reshape(-1)
        other = items[nulls.argmin()]
        if has_times and not nulls.all():
            filled[nulls] = np.fromiter([other], object)
        else:
            filled[nulls] = other[:0] if isinstance(other, str | bytes) else False
        column = _read_objects(filled.reshape(objects.shape), wanted)
        return column.with_nulls(nulls.reshape(objects.shape))
    if len({len(item) if isinstance(item, list | tuple) else None for item in items}) > 1:
        raise ValueError(UNEVEN)
    if has_times:
        return time_column(read_times(items).reshape(objects.shape))
    found = " and ".join(sorted(kind.__name__ for kind in kinds))
    raise TypeError(f"got {found}; expected tensors, numbers or strings, of one kind and shape")


def _find_nulls(items: list[Any], kinds: set[type], wanted: DType | None) -> Array:
    null_kinds = {kind for kind in kinds if kind.__name__ in _NULLS}
    nulls = np.array([type(item) in null_kinds for item in items], bool)
    keeps_nan = isinstance(wanted, np.dtype) and dtypes.kind_of(wanted) in "fc"
    if not keeps_nan and any(issubclass(kind, float) for kind in kinds):  # pandas' null for text
        nulls |= [isinstance(item, float) and item != item for item in items]
    return nulls


def _exact_numbers(objects: Array, wanted: DType | None) -> Array:
    """The numbers in the widest dtype of their kind, or as objects if an integer might change."""
    numbers = [x if type(x) in (int, float) else np.asarray(x).item() for x in objects.flat]
    kinds = set(map(type, numbers))
    candidates: list[Any] = [dtypes.int64, dtypes.uint64] if kinds <= {int, bool} else []
    if int not in kinds or (not candidates and _suit_every_float(numbers, wanted)):
        candidates = [complex if complex in kinds else bool if kinds == {bool} else float]
    for dtype in candidates:
        with suppress(OverflowError):
            return np.array(numbers, dtype).reshape(objects.shape)
    return np.array(numbers, object).reshape(objects.shape)


def _suit_every_float(numbers: list[Any], wanted: DType | None) -> bool:
    limit = 256 if dtypes.is_bfloat16(wanted) else 2048  # it, or float16, has gaps beyond that
    return all(type(number) is not int or abs(number) <= limit for number in numbers)
