"""Python's scalars and nested lists, which are also what other libraries' object arrays hold."""

import itertools
import os
import re
from array import array as TypedArray
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType, is_bfloat16_class
from mapkit._base.releases import require_release_of
from mapkit._base.times import is_time, name_of, time_dtype, zone_of
from mapkit._inputs.casting import stays_exact
from mapkit._inputs.column import Column, Fields, Rows, UnevenRows, if_any
from mapkit._inputs.libraries import library_of
from mapkit._inputs.libraries.base import Library
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.times import TIME_CLASSES, find_nat, read_times, to_python
from mapkit._native.sequences import flatten_rows, read_flat, snapshot
from mapkit._native.tensor import Tensor, from_strings
from mapkit._native.text.packing import pack
from mapkit._native.text.strings import Strings

_FLAT_SEQUENCES = (str, bytes, bytearray, memoryview, TypedArray)  # text, or typed buffers
_NUMBERS = (int, float, complex, np.number, np.bool)
_PYTHON_NUMBERS = {int, float, bool, complex}
_NULLS = ("NoneType", "NAType", "NaTType", "MaskedConstant")  # by name, so pandas is not imported
# In a list, these libraries' arrays are read one by one: NumPy would lose their nulls, or fail.
_READ_APART = ("pandas", "polars", "pyarrow", "tensorflow", "torch")


class HoldsTensors(Exception):
    """Raised as `HoldsTensors(nest, dtype)`: the lists must be stacked, to keep gradients."""


class HoldsColumns(Exception):
    """Raised as `HoldsColumns(nest)`: each item of the list must be read by its own library."""


class Python(Library):
    def opened(self, value: Any) -> Any:
        return list(value) if _is_plain_iterable(value) else value

    def read(self, value: Any, wanted: DType | None, purpose: Purpose) -> Column:
        """Read without a cast. `wanted` mainly decides whether NaN is a number or a null."""
        if hasattr(value, "as_py"):  # an Arrow scalar, which NumPy may take for a buffer of bytes
            value = value.as_py()
        elif purpose is not Purpose.OP:
            value = self.opened(value)
        if (column := _read_plain(value)) is not None:
            return column
        if isinstance(value, os.PathLike):
            value = os.fsencode(value)
        if is_sequence(type(value)):
            first = next(iter(value), None)
            if not (
                is_plain_row(first) or hasattr(first, "__array__") or library_of(first) is self
            ):
                raise HoldsColumns(value)  # its items are another library's, with no `__array__`
            return _read_sequence(checked_snapshot(value, purpose), wanted)
        array = np.asarray(
            checked_snapshot(value, purpose), object if isinstance(value, str | bytes) else None
        )
        return _read_typed(array, wanted, _is_python_number(value))

    def fields(self, value: Any) -> Fields | None:
        """The columns of a sequence of records, of one named tuple, or of a mapping."""
        if isinstance(value, Mapping):
            return Fields(value.values(), value) or None
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return Fields(value, value._fields)
        return fields_of_records(value) if isinstance(value, list | tuple) else None

    def rows(self, value: Any, purpose: Purpose) -> tuple[Any, Rows]:
        if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
            raise TypeError(f"expected a sequence of rows, got {type(value).__name__}")
        if type(value) is np.ndarray and value.ndim > 1:
            count, width, *rest = value.shape
            return value.reshape(count * width, *rest), Rows(np.arange(count + 1) * width)
        given = tuple(self.opened(value))
        kinds = set(map(type, given))
        if kinds <= {list, tuple, type(None)}:
            return _flattened(given)
        parts = given if kinds == {np.ndarray} else tuple(map(_as_row, given))
        if parts is not given and not all(map(is_plain_row, parts)):
            raise HoldsColumns(parts)
        arrays = [p for p in parts if (p.size if isinstance(p, np.ndarray) else p)]
        forms = {(getattr(part, "dtype", None), getattr(part, "shape", ())[1:]) for part in arrays}
        if len(forms) != 1 or not all(type(part) is np.ndarray and part.ndim for part in arrays):
            return _flattened(tuple(None if part is None else _as_list(part) for part in parts))
        nulls = np.array([part is None for part in parts])
        lengths = (0 if part is None else len(part) for part in parts)
        splits = np.cumsum([0, *lengths], dtype=np.int64)
        return np.concatenate(arrays).view(arrays[0].dtype), Rows(splits, if_any(nulls))

    def holds_batches(self, value: Any) -> bool:
        return True

    def has_nulls(self, value: Any) -> bool:
        return isinstance(value, list)

    def write(self, given: Any, result: Column, rows: Rows | None) -> Any:
        objects = result.to_objects()
        items = objects.tolist()
        if objects.ndim > 1 and result.nulls is not None:
            for row in np.flatnonzero(result.nulls.all(axis=tuple(range(1, objects.ndim)))):
                items[row] = None
        return items if rows is None else cut(items, rows)


LIBRARY = Python()


def checked_snapshot(value: Any, purpose: Purpose) -> Any:
    """Take a `snapshot`. Only an op may read the gaps of a sparse matrix in it as zeros."""
    return snapshot(value, None if purpose is Purpose.OP else _require_dense)


def _require_dense(sequence: Any) -> None:
    library_of(sequence).require_dense()


def cut(items: list[Any], rows: Rows) -> list[Any]:
    """Cut the items into a list for each row, with None for a null row."""
    lists: list[Any] = [items[a:b] for a, b in itertools.pairwise(rows.splits.tolist())]
    if rows.nulls is not None:
        for row in np.flatnonzero(rows.nulls).tolist():
            lists[row] = None
    return lists


def _flattened(rows: tuple[Any, ...]) -> tuple[list[Any], Rows]:
    items, splits, nulls = flatten_rows(rows)
    return items, Rows(splits, nulls)


def is_plain_row(row: Any) -> bool:
    return row is None or isinstance(row, np.ndarray | list | tuple)


def _as_row(row: Any) -> Any:
    """Turn a null into None, and an iterable into a list, unless another library reads it."""
    if is_null(row):
        return None
    if isinstance(row, str | bytes | Mapping) or not isinstance(row, Iterable):
        raise TypeError(f"a row must be a sequence, not {type(row).__name__}")
    is_plain = isinstance(row, Sequence) or (_is_plain_iterable(row) and library_of(row) is LIBRARY)
    return list(row) if is_plain else row


def _as_list(row: Any) -> Any:
    if not isinstance(row, np.ndarray):
        return list(row)
    if row.ndim == 0:
        raise TypeError("a row must be a sequence, not a scalar")
    return to_python(row)


def fields_of_records(records: Any) -> Fields | None:
    """The columns of a vector of tuples or of dicts, among which may be nulls; or else None."""
    first = first_known(records)
    if not isinstance(first, tuple | Mapping):
        return None
    rows, kinds = tuple(records), set(map(type, records))
    names = getattr(first, "_fields", None)
    if isinstance(first, Mapping):
        names = list(first)
        if not all(
            is_null(r) or (isinstance(r, Mapping) and r.keys() == first.keys()) for r in rows
        ):
            raise ValueError("its records differ in their fields")
        rows = tuple(None if is_null(row) else [row[name] for name in names] for row in rows)
    elif any(getattr(kind, "_fields", names) != names for kind in kinds if names):
        raise ValueError("its records differ in their fields")
    if not all(issubclass(kind, tuple | list) for kind in kinds):
        rows = tuple((None,) * len(first) if is_null(row) else row for row in rows)
        if not all(isinstance(row, tuple | list) for row in rows):
            raise ValueError("its rows differ in length")
    if len(set(map(len, rows))) > 1:
        raise ValueError("its rows differ in length")
    return Fields(zip(*rows, strict=True), names)


def stacked(columns: list[Column], wanted: DType | None, axis: int) -> Column:
    """Stack the columns along a new axis, without rounding any integer to a float."""
    columns = [column.decoded() for column in columns]
    if not columns:
        return Column(np.empty((0, 0)), is_python=True)
    if len({column.data.shape for column in columns}) > 1:
        raise ValueError("its columns differ in shape") if axis == -1 else UnevenRows()
    nulls = None
    if any(column.nulls is not None for column in columns):
        masks = [np.zeros(c.data.shape, bool) if c.nulls is None else c.nulls for c in columns]
        nulls = np.stack(masks, axis)
    arrays = [column.replace(nulls=None).to_array() for column in columns]
    if any(is_time(array.dtype) for array in arrays):
        return _stacked_times(columns, axis).with_nulls(nulls)
    common = np.result_type(*arrays)
    # NumPy's common dtype for int64 and uint64 is a float.
    keeps_kind = common.kind != "O" and any(array.dtype.kind == common.kind for array in arrays)
    if keeps_kind and all(stays_exact(array, common, wanted) for array in arrays):
        joined = Column(np.stack(arrays, axis), nulls)
    else:
        objects = np.stack([array.astype(object) for array in arrays], axis)
        joined = read_array(objects if nulls is None else with_none(objects, nulls), wanted)
        joined = joined.replace(is_python=False)
    parts = [column.data for column in columns if _holds_numbers(column)]
    return _note_bools(joined, parts, {part.dtype.type for part in parts})


def _holds_numbers(column: Column) -> bool:
    return isinstance(column.data, np.ndarray) and not column.is_blank


def _note_bools(column: Column, items: Sequence[Any], kinds: set[type]) -> Column:
    """Set `has_promoted_bools`, given the items that the column was made of, and their classes."""
    is_promoted = column.data.dtype != dtypes.bool and not kinds.isdisjoint((bool, np.bool))
    if not (is_promoted or column.has_promoted_bools):
        return column
    only_nans = is_promoted and all(map(_is_bool_or_null, items))
    return column.replace(has_promoted_bools=is_promoted, is_bools_and_nans=only_nans)


def _is_bool_or_null(item: Any) -> bool:
    if isinstance(item, np.ndarray | np.generic):
        return item.dtype.kind == "b" or (item.dtype.kind == "f" and bool(np.isnan(item).all()))
    return isinstance(item, bool) or is_null(item)


def _stacked_times(columns: list[Column], axis: int) -> Column:
    known: list[Any] = [c.data for c in columns if not c.is_blank]
    dtype = next(each.dtype for each in known + [c.data for c in columns] if is_time(each.dtype))
    names = dict.fromkeys(name_of(each.dtype) for each in known)
    if len({re.sub(",.*", "", name) for name in names}) > 1:  # ignore zones: instants compare
        raise TypeError(f"it mixes {' and '.join(names)}; give its parts one dtype")
    parts = [c.data if c.data.dtype == dtype else np.zeros(c.data.shape, dtype) for c in columns]
    return Column(np.stack(parts, axis).view(dtype))


def read_array(array: Array, wanted: DType | None) -> Column:
    """Read an unmasked NumPy array. Its objects are read as Python's values."""
    column = _read_plain(array)
    return _read_typed(array, wanted) if column is None else column


def _read_plain(values: Any) -> Column | None:
    """The compiled path, for a flat list or an array of objects that are all of one kind."""
    shape = values.shape if type(values) is np.ndarray else None
    if (flat := read_flat(values)) is None:
        return None
    data, nulls, sample = flat
    is_python = shape is not None or not isinstance(sample, np.generic)
    if isinstance(data, Strings):
        column = Column(from_strings(data, (len(data),)), nulls, is_text=isinstance(sample, str))
    else:
        column = Column(data, nulls, is_python=is_python)
    return column if shape is None else column.reshape(shape)


def is_sequence(kind: type) -> bool:
    return issubclass(kind, Sequence) and not issubclass(kind, _FLAT_SEQUENCES)


def is_null(item: object) -> bool:
    """Whether `item` is None, NA, NaT, NumPy's masked constant or NaN."""
    return type(item).__name__ in _NULLS or (isinstance(item, float) and item != item)


def null_classes(kinds: set[type]) -> set[type]:
    """The classes in `kinds` that `is_null` may be true of."""
    return {kind for kind in kinds if kind.__name__ in _NULLS or issubclass(kind, float)}


def first_known(items: Iterable[Any]) -> Any:
    """The first item that is not null, or None."""
    return next(itertools.filterfalse(is_null, items), None)


def has_sequences(items: Iterable[Any]) -> bool:
    first = first_known(items)
    return isinstance(first, Iterable) and not isinstance(first, str | bytes)


def time_column(times: Array) -> Column:
    native = times.astype(time_dtype(times.dtype, zone_of(times.dtype)), copy=False)
    return Column(native, find_nat(native))


def with_none(objects: Array, nulls: Array) -> Array:
    return np.where(nulls, np.array(None), objects)


def _is_python_number(value: object) -> bool:
    return isinstance(value, int | float | complex) and not isinstance(value, np.generic)


def _is_plain_iterable(value: object) -> bool:
    is_known = isinstance(value, Sequence | Mapping) or hasattr(value, "__array__")
    is_arrow = hasattr(value, "__arrow_c_array__") or hasattr(value, "__arrow_c_stream__")
    return isinstance(value, Iterable) and not (is_known or is_arrow)


def _is_read_apart(kind: type) -> bool:
    if not hasattr(kind, "__array__"):
        return False
    packages = {base.__module__.partition(".")[0] for base in kind.__mro__}
    return hasattr(kind, "mask") or not packages.isdisjoint(_READ_APART)


def _read_typed(array: Array, wanted: DType | None, is_python: bool = False) -> Column:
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
    leaves, kinds = _leaves([nested] if type(nested) is range else nested)
    for kind in kinds - _PYTHON_NUMBERS:
        require_release_of(kind)
        if issubclass(kind, Tensor):
            raise HoldsTensors(nested, next(x.dtype for x in leaves if isinstance(x, Tensor)))
    if any(map(_is_read_apart, kinds)):
        raise HoldsColumns(nested)
    array = _as_even_array(nested)
    is_inexact, has_integers = dtypes.kind_of(array.dtype) in "fc", int in kinds
    if not kinds <= _PYTHON_NUMBERS:
        if is_time(array.dtype):
            raise HoldsColumns(nested)
        has_integers = is_inexact and any(np.asarray(leaf).dtype.kind in "iu" for leaf in leaves)
    is_python = _is_python_number(first) or not leaves
    if array.dtype.kind in "SUT":  # NumPy turned any numbers among them into text
        return _read_objects(np.asarray(nested, object), wanted)
    if is_inexact and has_integers:  # NumPy may have rounded an integer
        numbers = _exact_numbers(np.asarray(nested, object), wanted)
        return _note_bools(Column(numbers, is_python=is_python), leaves, kinds)
    column = _note_bools(_read_typed(array, wanted, is_python), leaves, kinds)
    has_dtype = column.nulls is not None and isinstance(first_known(leaves), np.generic)
    return column.replace(is_python=False) if has_dtype else column


def _as_even_array(nested: Sequence[Any]) -> Array:
    try:
        return np.asarray(nested)
    except ValueError as error:
        raise UnevenRows() if "inhomogeneous" in str(error) else error from None


def _leaves(level: Sequence[Any]) -> tuple[Sequence[Any], set[type]]:
    """The innermost items of a nest, and their types. A range stands for its integers."""
    while True:
        kinds = set(map(type, level))
        nests = set(filter(is_sequence, kinds - {range}))
        if not nests:
            return level, {int if kind is range else kind for kind in kinds}
        level = [leaf for item in level for leaf in (item if type(item) in nests else (item,))]


def _read_objects(objects: Array, wanted: DType | None) -> Column:
    strings = pack(objects)
    if strings is not None:
        is_text = isinstance(next(objects.flat, ""), str)
        is_untyped = objects.dtype == object and objects.size == 0
        return Column(from_strings(strings, objects.shape), is_text=is_text, is_python=is_untyped)
    items = objects.ravel().tolist()
    kinds = set(map(type, items))
    if any(issubclass(kind, Tensor) for kind in kinds):
        tensor = next(item for item in items if isinstance(item, Tensor))
        raise HoldsTensors(objects.tolist(), tensor.dtype)
    has_times = any(issubclass(kind, TIME_CLASSES) for kind in kinds)
    if not has_times and all(issubclass(k, _NUMBERS) or is_bfloat16_class(k) for k in kinds):
        return _note_bools(Column(_exact_numbers(objects, wanted), is_python=True), items, kinds)
    nulls = _find_nulls(items, kinds, wanted)
    if nulls.any():
        filled = objects.astype(object).reshape(-1)
        other = items[nulls.argmin()]
        if has_times and not nulls.all():
            filled[nulls] = np.fromiter([other], object)
        else:
            filled[nulls] = other[:0] if isinstance(other, str | bytes) else False
        column = _read_objects(filled.reshape(objects.shape), wanted)
        return _note_bools(column.with_nulls(nulls.reshape(objects.shape)), items, kinds)
    if len(set(map(_length_of_row, items))) > 1:
        raise UnevenRows
    if has_times:
        return time_column(read_times(items).reshape(objects.shape))
    found = " and ".join(sorted(kind.__name__ for kind in kinds))
    raise TypeError(f"got {found}; expected tensors, numbers or strings, of one kind and shape")


def _length_of_row(item: Any) -> int | None:
    is_row = isinstance(item, list | tuple) or (isinstance(item, np.ndarray) and item.ndim > 0)
    return len(item) if is_row else None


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
    if int not in kinds or (not candidates and _are_exact_as_floats(numbers, wanted)):
        candidates = [complex if complex in kinds else bool if kinds == {bool} else float]
    for dtype in candidates:
        with suppress(OverflowError):
            return np.array(numbers, dtype).reshape(objects.shape)
    return np.array(numbers, object).reshape(objects.shape)


def _are_exact_as_floats(numbers: list[Any], wanted: DType | None) -> bool:
    limit = 256 if dtypes.is_bfloat16(wanted) else 2048  # bfloat16 and float16 skip larger integers
    return all(type(number) is not int or abs(number) <= limit for number in numbers)
