"""The rules for turning Python values and arrays into tensors."""

import os
from array import array as TypedArray
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType, DTypeLike
from mapkit._native.recorder import is_recorded
from mapkit._native.tensor import Tensor, adopt, from_strings
from mapkit._native.text.packing import pack, snapshot
from mapkit._tensor.inference import TensorSpec
from mapkit.errors import InvalidArgumentError, ResourceExhaustedError

TensorLike: TypeAlias = Tensor | TensorSpec | npt.ArrayLike | os.PathLike[Any] | Sequence[Any]

_FLAT_SEQUENCES = (str, bytes, bytearray, memoryview, TypedArray)  # text, or typed buffers
_PYTHON_DTYPES: dict[str, list[np.dtype[Any]]] = {"i": [dtypes.int32], "f": [dtypes.float32]}


def constant(value: TensorLike, dtype: DTypeLike | None = None) -> Tensor:
    """A tensor with a copy of `value`.

    Arrays keep their dtype; Python's floats and ints take 32 bits unless they need more range.
    With `dtype`, no integer may change value, and no float may overflow or become an integer.
    """
    try:
        wanted = None if dtype is None else dtypes.as_dtype(dtype)
        if isinstance(value, Tensor) and (wanted is None or value.dtype == wanted):
            return value
        result = coerce(value.numpy() if isinstance(value, Tensor) else value, wanted)
        if wanted is not None and isinstance(result, Tensor) and result.dtype in dtypes.NUMERIC:
            return constant(result, wanted)  # a list of tensors, now stacked
        if is_recorded(value) and isinstance(value, Tensor) and isinstance(result, np.ndarray):
            result = value.astype(result.dtype)
        tensor = result if isinstance(result, Tensor) else adopt(result.copy())
    except MemoryError as error:
        raise ResourceExhaustedError("Out of memory while making a tensor") from error
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidArgumentError(f"Cannot make a tensor: {error}") from None
    if wanted is not None and tensor.dtype != wanted:
        raise InvalidArgumentError(
            f"Cannot make a tensor: these {tensor.dtype} values do not convert to {wanted} exactly"
        )
    return tensor


def coerce(value: Any, wanted: DType | None, narrows: bool = True) -> Tensor | Array:
    """`value` in the `wanted` dtype if that loses nothing, or else in its own.

    Numbers come back as an array that may be the caller's; other dtypes as a new tensor.
    Python's numbers take 32 bits if `narrows`, and otherwise 64.
    """
    if isinstance(value, os.PathLike):
        value = os.fsencode(value)
    if _is_sequence(type(value)):
        return _from_sequence(snapshot(value), wanted, narrows)
    _refuse_masks([value])
    array = np.asarray(snapshot(value), object if isinstance(value, str | bytes) else None)
    return _from_array(array, wanted, narrows and _is_python_number(value), narrows)


def _is_sequence(kind: type) -> bool:
    return issubclass(kind, Sequence) and not issubclass(kind, _FLAT_SEQUENCES)


def _is_python_number(value: object) -> bool:
    return isinstance(value, int | float | complex) and not isinstance(value, np.generic)


def _refuse_masks(values: Sequence[Any]) -> None:
    if any(hasattr(value, "_mask") and np.ma.is_masked(value) for value in values):
        raise ValueError("a tensor cannot hold masked entries; fill or drop them first")


def _from_array(
    array: Array, wanted: DType | None, is_python: bool, narrows: bool
) -> Tensor | Array:
    if array.size == 0 and wanted is not None:
        empty = np.empty(array.shape, dtypes.storage_dtype(wanted))
        return empty if isinstance(wanted, np.dtype) else adopt(empty, wanted)
    if array.dtype.kind in "OSUT":
        return _from_objects(array, wanted, narrows)
    array = array.astype(dtypes.storage_dtype(dtypes.as_dtype(array.dtype)), copy=False)
    return _in_dtype(array, wanted, is_python)


def _from_sequence(nested: Sequence[Any], wanted: DType | None, narrows: bool) -> Tensor | Array:
    first: Any = nested
    while _is_sequence(type(first)) and first:
        first = first[0]
    if isinstance(first, Tensor):
        return _stacked(nested, first.dtype)
    if isinstance(first, str | bytes):  # by way of objects: fixed-width strings drop trailing NULs
        return _from_objects(np.asarray(nested, object), wanted, narrows)
    array = np.asarray(nested)
    leaves, kinds = _leaves(nested)
    is_inexact, has_integers = array.dtype.kind in "fc", int in kinds
    if not kinds <= {int, float, bool, complex}:
        for tensor in (leaf for leaf in leaves if isinstance(leaf, Tensor)):
            return _stacked(nested, tensor.dtype)
        _refuse_masks(leaves)
        has_integers = is_inexact and any(np.asarray(leaf).dtype.kind in "iu" for leaf in leaves)
    is_python = narrows and (_is_python_number(first) or not leaves)
    if array.dtype.kind in "SUT":  # NumPy turned any numbers among them into text
        array = np.asarray(nested, object)
    elif is_inexact and has_integers:  # or may have rounded an integer
        return _from_numbers(np.asarray(nested, object), wanted, is_python)
    return _from_array(array, wanted, is_python, narrows)


def _leaves(level: Sequence[Any]) -> tuple[Sequence[Any], set[type]]:
    """The innermost items of a nest that NumPy has accepted, and their types."""
    while True:
        kinds = set(map(type, level))
        nests = set(filter(_is_sequence, kinds))
        if not nests:
            return level, kinds
        level = [leaf for item in level for leaf in (item if type(item) in nests else (item,))]


def _stacked(nested: Any, dtype: DType) -> Tensor:
    """A nest with tensors of `dtype` in it, stacked in a way that a tape follows."""
    if _is_sequence(type(nested)) and nested:
        stacked: Any = np.stack([_stacked(part, dtype) for part in nested])
    else:
        stacked = nested if isinstance(nested, Tensor) else constant(nested, dtype)
    if stacked.dtype != dtype:
        raise TypeError(f"tensors are never cast, and these are {dtype} and {stacked.dtype}")
    result: Tensor = stacked
    return result


def _from_objects(objects: Array, wanted: DType | None, narrows: bool) -> Tensor | Array:
    strings = pack(objects)
    if strings is not None:
        return from_strings(strings, objects.shape)
    items = objects.ravel().tolist()
    for tensor in (item for item in items if isinstance(item, Tensor)):
        return _stacked(objects.tolist(), tensor.dtype)
    if all(isinstance(item, int | float | complex | np.number | np.bool) for item in items):
        return _from_numbers(objects, wanted, narrows)
    if len({len(item) if isinstance(item, list | tuple) else None for item in items}) > 1:
        raise ValueError("its rows differ in length")
    found = " and ".join(sorted({type(item).__name__ for item in items}))
    raise TypeError(f"got {found}; expected tensors, numbers or strings, of one kind and shape")


def _from_numbers(objects: Array, wanted: DType | None, is_python: bool) -> Array:
    """The slow way, which rounds no integer."""
    numbers = [x if type(x) in (int, float) else np.asarray(x).item() for x in objects.flat]
    integers = [number for number in numbers if isinstance(number, int)]
    candidates: list[np.dtype[Any]] = [dtypes.float64]
    if any(isinstance(number, complex) for number in numbers):
        candidates = [dtypes.complex128]
    elif all(isinstance(number, bool) for number in numbers):
        candidates = [dtypes.bool]
    elif len(integers) == len(numbers):
        is_float_wanted = isinstance(wanted, np.dtype) and wanted.kind in "fc"
        candidates = [dtypes.int64, dtypes.uint64] + candidates * is_float_wanted
    for dtype in candidates:
        if _holds(dtype, integers):
            exact = np.array(numbers, dtype).reshape(objects.shape)
            result = _in_dtype(exact, wanted, is_python)
            return result if _holds(result.dtype, integers) else exact
    raise ValueError("no dtype holds all of these integers exactly")


def _holds(dtype: np.dtype[Any], integers: list[int]) -> bool:
    try:
        with np.errstate(over="ignore"):
            return bool(np.array(integers, dtype).tolist() == integers)
    except OverflowError:
        return False


def _in_dtype(array: Array, wanted: DType | None, is_python: bool) -> Array:
    choices = [wanted] if isinstance(wanted, np.dtype) else []
    if is_python:
        choices += _PYTHON_DTYPES.get(array.dtype.kind, [])
    for dtype in choices:
        converted = _cast(array, dtype)
        if converted is not None:
            return converted
    return array


def overflowed(floats: Array, narrowed: Array) -> Array:
    """Where a finite number became infinite."""
    if narrowed.dtype.kind == "c":
        return overflowed(floats.real, narrowed.real) | overflowed(floats.imag, narrowed.imag)
    is_infinite = np.asarray(np.isinf(narrowed))
    return np.asarray(is_infinite & np.isfinite(floats)) if is_infinite.any() else is_infinite


def _cast(array: Array, dtype: np.dtype[Any]) -> Array | None:
    """None if an integer would change value, or a float would overflow or become an integer."""
    kind = array.dtype.kind
    if array.dtype == dtype or array.size == 0 or kind == "b":
        return array.astype(dtype, copy=False)
    if kind in "fc" and dtype.kind not in ("fc" if kind == "f" else "c"):
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        converted = array.astype(dtype)
    if kind in "fc":
        return None if overflowed(array, converted).any() else converted
    if dtype.kind in "iu" and np.can_cast(array.dtype, dtype):
        return converted
    low, high = int(array.min()), int(array.max())
    if dtype.kind == "b":
        return converted if low >= 0 and high <= 1 else None
    if dtype.kind in "iu":
        return converted if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max else None
    if max(-low, high) <= 2 ** (np.finfo(dtype).nmant + 1):
        return converted
    return converted if converted.ravel().tolist() == array.ravel().tolist() else None
