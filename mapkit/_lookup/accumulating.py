"""Prepares the arguments of the ops behind `accumulate`."""

from typing import Any

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._native.tensor import Tensor, adopt

_NOT_A_TIME = np.iinfo(np.int64).min


def initial_value(op: str, default: Tensor, is_time: bool) -> Tensor:
    """The value that a new key starts from. For "min" and "max", any delta replaces it."""
    if not isinstance(default, Tensor):  # a spec, under eval_shape
        return default
    array = default._array
    if op == "add":
        return adopt(np.where(array == _NOT_A_TIME, 0, array)) if is_time else default
    least, greatest = _range_of(array.dtype)
    return adopt(np.full_like(array, greatest if op == "min" else least))


def multiply_counts(counts: Array, delta: Tensor) -> Array | None:
    """An integer `delta` times each of `counts`, or None if a product overflows.

    The totals may still fit after such an overflow, so the caller then adds one delta at a time.
    """
    array = delta._array
    (least, greatest), most = _range_of(array.dtype), int(counts.max(initial=1))
    if most * int(array.min(initial=0)) < least or most * int(array.max(initial=0)) > greatest:
        return None
    products: Array = np.multiply.outer(counts.astype(array.dtype), array)
    return products


def _range_of(dtype: np.dtype[Any]) -> tuple[float, float]:
    return (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else (-np.inf, np.inf)
