"""The rules for turning Python values and arrays into tensors."""

import itertools
import os
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from mapkit import _dtypes as dtypes
from mapkit._dtypes import Array, DType, DTypeLike
from mapkit._native.strings import pack
from mapkit._native.tensor import Handle, Tensor, adopt, from_strings
from mapkit.errors import InvalidArgumentError, ResourceExhaustedError

TensorLike: TypeAlias = Tensor | npt.ArrayLike | os.PathLike[Any] | Sequence[Any]

_MOST_DIMENSIONS = 64
_PYTHON_DTYPES: dict[str, list[np.dtype[Any]]] = {"i": [dtypes.int32], "f": [dtypes.float32]}


def constant(value: TensorLike, dtype: DTypeLike | None = None) -> Tensor:
    """A tensor with a copy of `value`.

    Arrays keep their dtype; Python floats become float32, and ints int32 unless they need more.
    With `dtype`, no integer may change value and no float may become an integer.
    """
    try:
        wanted = None if dtype is None else dtypes.as_dtype(dtype)
        if isinstance(value, Tensor) and (wanted is None or value.dtype == wanted):
            return value
        result = coerce(value, wanted)
        tensor = result if isinstance(result, Tensor) else adopt(result.copy())
    except MemoryError as error:
        raise ResourceExhaustedError("Out of memory while making a tensor") from error
    except (TypeError, ValueError) as error:
        raise InvalidArgumentError(f"Cannot make a tensor: {error}") from None
    if wanted is not None and tensor.dtype != wanted:
        raise InvalidArgumentError(
            f"Cannot make a tensor: these {tensor.dtype} values do not convert to {wanted} exactly"
        )
    return tensor


def coerce(value: Any, wanted: DType | None) -> Tensor | Array:
    """`value` in the `wanted` dtype if that loses nothing, or else in its own.

    Numbers come back as an array that may be the caller's; other dtypes as a new tensor.
    """
    if isinstance(value, os.PathLike):
        value = os.fsencode(value)
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise ValueError("a tensor cannot hold masked entries; fill or drop them first")
    leaf = _first_leaf(value)
    is_python = isinstance(leaf, int | float | complex) and not isinstance(leaf, np.generic)
    # Text goes by way of objects: NumPy's fixed-width strings drop trailing NULs.
    array = np.asarray(value, object if isinstance(leaf, str | bytes) else None)
    if array.size == 0 and wanted is not None:
        empty = np.empty(array.shape, dtypes.storage_dtype(wanted))
        return empty if isinstance(wanted, np.dtype) else adopt(empty, wanted)
    if array.dtype.kind in "SUT" and isinstance(value, list | tuple):
        array = np.asarray(value, object)  # NumPy turned any numbers among them into text
    if array.dtype.kind in "OSUT":
        return _from_objects(array.astype(object, copy=False), wanted)
    array = array.astype(dtypes.storage_dtype(dtypes.as_dtype(array.dtype)), copy=False)
    if isinstance(value, list | tuple) and array.dtype.kind in "fc" and _has_integers(value):
        return _from_numbers(np.asarray(value, object), wanted, is_python)
    return _in_dtype(array, wanted, is_python or isinstance(leaf, list | tuple))


def _first_leaf(value: object) -> object:
    for _ in range(_MOST_DIMENSIONS):
        if not isinstance(value, list | tuple | range) or not value:
            break
        value = value[0]
    return value


def _has_integers(nested: Sequence[Any]) -> bool:
    """Whether a nested list, which NumPy has made into floats, holds an integer."""
    types = set(map(type, nested))
    if types <= {float, complex}:
        return False
    if types <= {list, tuple}:
        return _has_integers(list(itertools.chain.from_iterable(nested)))
    return int in types or any(
        _has_integers(item)
        if isinstance(item, list | tuple)
        else np.asarray(item).dtype.kind in "iu"
        for item in nested
    )


def _from_objects(objects: Array, wanted: DType | None) -> Tensor | Array:
    strings = pack(objects)
    if strings is not None:
        return from_strings(strings, objects.shape)
    items = objects.ravel().tolist()
    if all(isinstance(item, Tensor) and not item.shape for item in items):
        kinds = {item.dtype for item in items}
        if len(kinds) == 1 and isinstance(items[0], Handle):
            return adopt(objects.copy(), kinds.pop())
    items = [item.numpy()[()] if isinstance(item, Tensor) else item for item in items]
    strings = pack(items)
    if strings is not None:
        return from_strings(strings, objects.shape)
    if all(isinstance(item, int | float | complex | np.number | np.bool) for item in items):
        return _from_numbers(objects, wanted, True)
    found = ", ".join(sorted({type(item).__name__ for item in items}))
    raise TypeError(f"expected numbers alone or strings alone, in a regular shape, but got {found}")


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


def _cast(array: Array, dtype: np.dtype[Any]) -> Array | None:
    """None if an integer would change value, or a float would become an integer."""
    kind = array.dtype.kind
    if array.dtype == dtype or array.size == 0 or kind == "b":
        return array.astype(dtype, copy=False)
    if kind in "fc" and dtype.kind not in ("fc" if kind == "f" else "c"):
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        converted = array.astype(dtype)
    if kind in "fc" or (dtype.kind in "iu" and np.can_cast(array.dtype, dtype)):
        return converted
    low, high = int(array.min()), int(array.max())
    if dtype.kind == "b":
        return converted if low >= 0 and high <= 1 else None
    if dtype.kind in "iu":
        return converted if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max else None
    if max(-low, high) <= 2 ** (np.finfo(dtype).nmant + 1):
        return converted
    return converted if converted.ravel().tolist() == array.ravel().tolist() else None
