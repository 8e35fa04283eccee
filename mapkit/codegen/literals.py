"""Turns the Python literals of an example into arrays."""

from typing import Any

import numpy as np

from mapkit import _dtypes as dtypes
from mapkit._dtypes import Array, DType

_NATURAL: dict[type, DType] = {bool: dtypes.bool, int: dtypes.int32, float: dtypes.float32}


def as_bytes(item: object) -> bytes:
    """Numbers become their text, so that one example serves every dtype."""
    return item if isinstance(item, bytes) else str(item).encode()


def to_array(literal: Any, dtype: DType | None) -> Array:
    """An array of `dtype` or, if that is None, of the literal's own. An array stays as it is."""
    if isinstance(literal, np.ndarray):
        return literal
    items = np.array(literal, object)
    if dtype is None:
        dtype = _NATURAL.get(type(next(items.flat, 0.0)), dtypes.string)
    if dtype is dtypes.string:
        return np.array([as_bytes(item) for item in items.flat], object).reshape(items.shape)
    if not isinstance(dtype, np.dtype):
        raise ValueError(f"a literal cannot be a {dtype}")
    if dtype.kind in "iu" and any(isinstance(item, float) for item in items.flat):
        raise ValueError(f"{literal} is not made of integers")
    return np.array(literal, dtype)


def zeros(dtype: DType, *shape: int) -> Array:
    zero = to_array(b"" if dtype is dtypes.string else 0, dtype)
    return np.broadcast_to(zero, shape).copy()
