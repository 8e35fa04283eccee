from typing import Any

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._base.violations import Violation


def checked_rows(indices: Array, shape: Array, *more: object) -> list[list[int]]:
    """The indices as lists, all inside the shape. `more` is added to a violation's values."""
    rows: list[list[int]] = indices.tolist()
    for row, index in enumerate(rows):
        if not is_inside(index, shape):
            raise Violation("in_bounds", row, tuple(index), shape, *more)
    return rows


def is_inside(index: list[int], shape: Array) -> bool:
    return all(i in range(limit) for i, limit in zip(index, shape.tolist(), strict=True))


def index_matrix(rows: list[list[int]], rank: int) -> Array:
    return np.array(rows, np.int64).reshape(len(rows), rank)


def total_of(terms: list[Any], dtype: np.dtype[Any]) -> Array:
    """The sum of Python numbers, from 0. Integers wrap."""
    total = sum(terms)
    if dtype.kind in "iu":
        return np.array(total % 2**64, np.uint64).astype(dtype)
    return np.array(total, dtype)


def sparse_slice(
    indices: Array, values: Array, shape: Array, start: Array, size: Array
) -> tuple[Array, Array, Array]:
    axes = zip(shape.tolist(), start.tolist(), size.tolist(), strict=True)
    window = [range(first, min(first + count, limit)) for limit, first, count in axes]
    kept, shifted = [], []
    for row, index in enumerate(checked_rows(indices, shape)):
        if all(i in span for i, span in zip(index, window, strict=True)):
            kept.append(row)
            shifted.append([span.index(i) for i, span in zip(index, window, strict=True)])
    return (
        index_matrix(shifted, len(window)),
        values[kept],
        np.array([len(span) for span in window], np.int64),
    )


def sparse_slice_grad(
    backprop_val_grad: Array, input_indices: Array, input_start: Array, output_indices: Array
) -> Array:
    gradient = np.zeros(len(input_indices), backprop_val_grad.dtype)
    waiting = (output_indices.astype(object) + input_start.astype(object)).tolist()
    used = 0
    for row, index in enumerate(input_indices.tolist()):
        if waiting[used : used + 1] == [index]:
            gradient[row] = backprop_val_grad[used]
            used += 1
    if used < len(waiting):
        raise Violation("all_propagated", len(waiting), used)
    return gradient
