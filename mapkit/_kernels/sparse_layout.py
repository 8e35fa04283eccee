"""Kernels of the ops that move a sparse tensor's entries."""

import itertools
import math

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._base.violations import Violation
from mapkit._kernels.sparse_entries import (
    as_int64,
    as_result,
    attach_residual,
    first_outside,
    require_inside,
    sum_into,
    take_values,
)
from mapkit._native.sparse.entries import first_fault, ravel, sort_order, unravel
from mapkit._native.tensor import Tensor, adopt


def _filled(count: int, value: Array) -> Array:
    try:
        if value.dtype != object and not any(value.tobytes()):
            return np.zeros(count, value.dtype)  # zero pages cost nothing until they are written
        return np.full(count, value, value.dtype)
    except ValueError as error:  # more bytes than an address can count
        raise MemoryError(error) from None


def sparse_to_dense(
    indices: Tensor, shape: Tensor, values: Tensor, default: Tensor, validate_indices: bool
) -> Tensor:
    rows, sizes = as_int64(indices), as_int64(shape)
    rows = rows if rows.ndim == 2 else rows.reshape(-1, 1)
    if (row := first_fault(rows, sizes, validate_indices)) >= 0:
        require_inside(rows[: row + 1], sizes)
        is_repeat = np.array_equal(rows[row], rows[row - 1])
        raise Violation("no_repeats" if is_repeat else "in_order", row, rows[row])
    positions, dense = ravel(rows, sizes), _filled(math.prod(sizes.tolist()), default._array)
    dense[positions] = values._array
    return attach_residual(positions, as_result(dense, values.dtype, sizes.tolist()))


def _sorted(indices: Array, values: Tensor, shape: Array) -> tuple[Tensor, Tensor]:
    order = sort_order(indices, shape)
    return adopt(indices.take(order, axis=0)), attach_residual(order, take_values(values, order))


def sparse_reorder(indices: Tensor, values: Tensor, shape: Tensor) -> tuple[Tensor, Tensor]:
    require_inside(indices._array, shape._array)
    return _sorted(indices._array, values, shape._array)


def _infer_open_size(sizes: list[int], total: int) -> list[int]:
    """The sizes, with any -1 worked out so that they hold `total` elements."""
    open_axis = None
    for axis, size in enumerate(sizes):
        if size < -1:
            raise Violation("new_sizes", axis, size)
        if size == -1 and open_axis is not None:
            raise Violation("one_open_size", open_axis, axis)
        open_axis = axis if size == -1 else open_axis
    factor = abs(math.prod(sizes))
    if open_axis is None:
        if factor != total:
            raise Violation("same_size")
        return sizes
    if factor == 0:
        raise Violation("open_size_follows")
    sizes[open_axis], rest = divmod(total, factor)
    if rest:
        raise Violation("open_size_is_whole", factor, tuple(sizes))
    return sizes


def sparse_reshape(indices: Tensor, shape: Tensor, new_shape: Tensor) -> tuple[Tensor, Tensor]:
    total = math.prod(shape._array.tolist())
    sizes = np.array(_infer_open_size(new_shape._array.tolist(), total), np.int64)
    require_inside(indices._array, shape._array)
    return adopt(unravel(ravel(indices._array, shape._array), sizes)), adopt(sizes)


def sparse_concat(
    indices: list[Tensor], values: list[Tensor], shapes: list[Tensor], concat_dim: int
) -> tuple[Tensor, Tensor, Tensor]:
    sizes = np.array([shape._array for shape in shapes])
    differs = sizes != sizes[0]
    differs[:, concat_dim] = False
    if differs.any():
        which, axis = np.argwhere(differs)[0]
        raise Violation("shapes_match", sizes[0, axis], axis, sizes[which, axis], which)
    *starts, total = itertools.accumulate(sizes[:, concat_dim].tolist(), initial=0)
    if total > np.iinfo(np.int64).max:
        raise Violation("size_fits", total)
    for which, part in enumerate(indices):
        require_inside(part._array, sizes[which], which)
    joined, shape = np.concatenate([part._array for part in indices]), sizes[0].copy()
    joined[:, concat_dim] += np.repeat(starts, [part.shape[0] for part in indices])
    shape[concat_dim] = total
    everything = adopt(np.concatenate([part._array for part in values]), values[0].dtype)
    return *_sorted(joined, everything, shape), adopt(shape)


def sparse_split(
    split_dim: Tensor, indices: Tensor, values: Tensor, shape: Tensor, num_split: int
) -> tuple[list[Tensor], list[Tensor], list[Tensor]]:
    require_inside(indices._array, shape._array)
    axis, numbers = split_dim.item(), np.arange(num_split + 1)
    size, longer = divmod(int(shape._array[axis]), num_split)
    bounds = numbers * size + np.minimum(numbers, longer)
    pieces = bounds[1:-1].searchsorted(indices._array[:, axis], "right")
    order = sort_order(pieces[:, None], numbers[-1:])
    moved, pieces = indices._array.take(order, axis=0), pieces.take(order)
    moved[:, axis] -= bounds.take(pieces)
    spans = [slice(*span) for span in itertools.pairwise(pieces.searchsorted(numbers).tolist())]
    shapes = np.tile(shape._array, (num_split, 1))
    shapes[:, axis] = np.diff(bounds)
    parts = [take_values(values, order[span]) for span in spans]
    attach_residual(order, parts[0])
    return [adopt(moved[span]) for span in spans], parts, list(map(adopt, shapes))


def sparse_fill_empty_rows(
    indices: Tensor, values: Tensor, shape: Tensor, default: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    rows, row_count = indices._array[:, 0].copy(), int(shape._array[0])
    if (entry := first_outside(rows, row_count)) >= 0:
        raise Violation("row_in_range", entry, rows[entry])
    require_inside(indices._array, shape._array)
    is_empty = _filled(row_count, np.array(True))
    is_empty[rows] = False
    empty_rows, order = np.flatnonzero(is_empty), sort_order(rows[:, None], shape._array[:1])
    rows = rows.take(order)
    # A given entry moves down by the number of empty rows before it, and a filled-in entry by the
    # number of given entries before it.
    places = np.empty(len(rows), np.int64)
    places[order] = np.arange(len(rows)) + is_empty.cumsum().take(rows)
    gaps = np.arange(len(empty_rows)) + rows.searchsorted(empty_rows)
    filled = _filled(len(places) + len(gaps), default._array)
    filled[places] = values._array
    all_indices = np.zeros((len(filled), shape.size), np.int64)
    all_indices[places], all_indices[gaps, 0] = indices._array, empty_rows
    return adopt(all_indices), adopt(filled, values.dtype), adopt(is_empty), adopt(places)


def sparse_fill_empty_rows_grad(places: Tensor, gradients: Tensor) -> tuple[Tensor, Tensor]:
    is_given = np.zeros(gradients.shape, dtypes.int64)
    is_given[places._array] = 1
    of_default = sum_into(is_given, gradients._array, 2)[0]
    return take_values(gradients, places._array), as_result(of_default, gradients.dtype, ())
