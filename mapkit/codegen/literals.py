"""Turns the Python literals of an example into arrays."""

import math
import zlib
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType
from mapkit.harness.tensors import MOST_ELEMENTS, check_size

_Literal = TypeVar("_Literal")
_NATURAL: dict[type, DType] = {bool: dtypes.bool, int: dtypes.int32, float: dtypes.float32}


def as_bytes(item: object) -> bytes:
    """Convert to bytes. A number becomes its text, so that one example serves every dtype."""
    return item if isinstance(item, bytes) else str(item).encode()


def within_limits(literal: _Literal) -> _Literal:
    """Refuse a literal that is too large: with `a = [a, a]`, each line can double a list."""
    count, level = 0, [literal]
    while level:
        lists = [each for each in level if isinstance(each, list | tuple)]
        count += sum(map(len, lists)) + sum(x.size for x in level if isinstance(x, np.ndarray))
        level = [item for each in lists for item in each] if count <= MOST_ELEMENTS else []
    if count > MOST_ELEMENTS:
        raise ValueError(f"a list is over the limit of {MOST_ELEMENTS} items, with those inside it")
    return literal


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
    check_size(shape)
    zero = to_array(b"" if dtype is dtypes.string else 0, dtype)
    return np.broadcast_to(zero, shape).copy()


def counting(dtype: DType, *shape: int) -> Array:
    """0, 1, 2 and so on, in row-major order."""
    check_size(shape)
    return to_array(np.arange(math.prod(shape)).reshape(shape).tolist(), dtype).reshape(shape)


def scrambled(dtype: DType, count: int, limit: int) -> Array:
    """Numbers below `limit`, in no order, and the same on every machine."""
    check_size([count])
    return to_array([zlib.crc32(as_bytes(n)) % limit for n in range(count)], dtype)


def row_indices(lengths: list[int], rows: int) -> Array:
    """The indices of a sparse matrix whose rows have these lengths, over and over."""
    check_size([rows, max(*lengths, 1), 2])
    pairs = [(row, n) for row in range(rows) for n in range(lengths[row % len(lengths)])]
    return np.array(pairs, np.int64).reshape(-1, 2)


# The functions by which a script makes a tensor that is too large to write out.
MAKERS: dict[str, Callable[..., Array]] = {
    each.__name__: each for each in (zeros, counting, scrambled, row_indices)
}
