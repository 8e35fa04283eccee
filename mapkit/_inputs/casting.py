"""Casts numbers, and says which of them the new dtype cannot hold."""

import functools
from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType
from mapkit._inputs.column import if_any


def cast(numbers: Array, dtype: np.dtype[Any]) -> tuple[Array, Array | None] | None:
    """Cast to `dtype`. Also give a mask of changed integers and overflowed floats, or None.

    The whole result is None for a cast that is never allowed: float to integer, or complex to real.
    """
    kind = numbers.dtype.kind
    if numbers.dtype == dtype or numbers.size == 0 or kind == "b":
        return numbers.astype(dtype, copy=False), None
    if dtype.kind == "V":
        return _cast_to_bfloat16(numbers, dtype)
    if kind == "V":
        return cast(dtypes.widened(numbers), dtype)
    if kind == "O":
        return _cast_python_numbers(numbers, dtype)
    if kind in "fc" and dtype.kind not in ("c", kind):
        return None
    overflows: list[object] = []  # NumPy reports an overflow, so search for one only then
    with np.errstate(all="ignore", over="call", call=lambda *flag: overflows.append(flag)):
        converted = numbers.astype(dtype)
    if kind in "fc":
        return converted, if_any(_overflowed(numbers, converted)) if overflows else None
    low, high = _exact_range(dtype)
    own_low, own_high = _exact_range(numbers.dtype)
    always_fits = low <= own_low and own_high <= high
    if always_fits or low <= int(numbers.min()) <= int(numbers.max()) <= high:
        return converted, None
    if dtype.kind in "fc":  # beyond that range, a float holds only some integers
        return converted, if_any(converted.astype(object) != numbers.astype(object))
    return converted, np.asarray((numbers < low) | (numbers > high))


def cast_whole(floats: Array, dtype: np.dtype[Any]) -> tuple[Array, Array | None, Array | None]:
    """Cast floats to integers. Also give a mask of fractions and overflows, and a mask of NaN.

    `floats` may be Python's ints and floats in an array of objects.
    """
    given, is_float = floats, None
    if floats.dtype.kind == "O":
        is_float = are_floats(floats)
        floats = np.where(is_float, floats, 0).astype(float)
    nan, limit = np.isnan(floats), _exact_range(floats.dtype)[1]
    floats = np.where(nan, 0, floats)
    if max(floats.max(), -floats.min()) >= limit:
        raise ValueError(
            f"{floats.flat[abs(floats).argmax()]} is too large for {floats.dtype} to tell from the "
            "integers next to it, so it may have been rounded. Read the ids as integers from the "
            "start; in pandas, the dtype Int64 holds both integers and nulls"
        )
    whole = floats.astype(np.int64)
    converted = cast(whole if is_float is None else np.where(is_float, whole, given), dtype)
    assert converted is not None
    integers, unfit = converted
    return integers, if_any((whole != floats) | (False if unfit is None else unfit)), if_any(nan)


def are_floats(objects: Array) -> Array:
    return np.array([isinstance(each, float) for each in objects.flat]).reshape(objects.shape)


def rounded_integers(numbers: Array, narrowed: Array) -> Array | None:
    """Mask of the numbers that narrowing changed, in the range where their dtype skips integers."""
    if narrowed.dtype.kind != "f" or narrowed.dtype == numbers.dtype:
        return None
    if (is_large := if_any(abs(narrowed) >= _exact_range(narrowed.dtype)[1])) is None:
        return None
    widened = narrowed.astype(object if numbers.dtype == object else np.float64)
    return if_any(is_large & (widened != numbers))


def stays_exact(array: Array, common: np.dtype[Any], wanted: DType | None) -> bool:
    """Whether the integers of `array` survive a cast to `common`, and a later one to `wanted`."""
    if array.dtype.kind not in "iu" or common.kind in "iu":
        return True
    casts = [cast(array, dtype) for dtype in (common, wanted) if isinstance(dtype, np.dtype)]
    is_integer_wanted = isinstance(wanted, np.dtype) and dtypes.kind_of(wanted) not in "fc"
    return not is_integer_wanted and all(each and each[1] is None for each in casts)


def own_dtype(numbers: Array) -> np.dtype[Any]:
    """The array's dtype or, if it holds Python's numbers, the widest of their kind."""
    if numbers.dtype.kind != "O":
        return numbers.dtype
    if any(isinstance(number, complex) for number in numbers.flat):
        return dtypes.complex128
    return dtypes.int64 if all(isinstance(n, int) for n in numbers.flat) else dtypes.float64


def _cast_to_bfloat16(numbers: Array, dtype: np.dtype[Any]) -> tuple[Array, Array | None] | None:
    """Cast by way of a NumPy float: NumPy has no limits or overflow flags for bfloat16."""
    kind = numbers.dtype.kind
    if (wide := (numbers, None) if kind == "f" else cast(numbers, dtypes.float64)) is None:
        return None
    floats, unfit = wide
    with np.errstate(all="ignore"):
        converted = floats.astype(dtype)
    flags = _overflowed(floats, converted) | (False if unfit is None else unfit)
    if kind != "f":
        is_integer = kind != "O" or [isinstance(number, int) for number in numbers.flat]
        is_rounded = converted.astype(floats.dtype) != floats
        flags |= is_rounded & np.reshape(is_integer, numbers.shape if kind == "O" else ())
    return converted, if_any(flags)


def _cast_python_numbers(numbers: Array, dtype: np.dtype[Any]) -> tuple[Array, Array | None] | None:
    flat, own = numbers.ravel(), own_dtype(numbers)
    if own.kind != "i" and dtype.kind not in ("c", own.kind):
        return None
    is_integer = np.array([isinstance(number, int) for number in flat.tolist()])
    largest = int(np.finfo(dtype).max) if dtype.kind in "fc" else 0
    low, high = (-largest, largest) if largest else _exact_range(dtype)
    integers = np.where(is_integer, flat, 0)
    unfit = (integers < low) | (integers > high)
    flat = np.where(unfit, 0, flat)
    with np.errstate(over="ignore", invalid="ignore"):
        converted = flat.astype(dtype)
        if largest:
            unfit |= is_integer & (converted.astype(object) != flat)
            unfit |= _overflowed(flat.astype(dtypes.complex128), converted)
    return converted.reshape(numbers.shape), if_any(unfit.reshape(numbers.shape))


@functools.cache
def _exact_range(dtype: np.dtype[Any]) -> tuple[int, int]:
    """The least and the greatest integer between which `dtype` holds every integer."""
    if dtypes.is_bfloat16(dtype):
        return -256, 256
    if dtype.kind in "fc":
        largest = 1 << (np.finfo(dtype).nmant + 1)
        return -largest, largest
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _overflowed(floats: Array, narrowed: Array) -> Array:
    """Mask of the finite numbers that became infinite."""
    if narrowed.dtype.kind == "c":
        return _overflowed(floats.real, narrowed.real) | _overflowed(floats.imag, narrowed.imag)
    overflowed: Array = np.isinf(narrowed) & np.isfinite(floats)
    return overflowed
