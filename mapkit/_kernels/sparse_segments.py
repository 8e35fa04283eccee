"""Kernels of the segment sums. They pool a segment as an embedding pools a bag."""

import math
from functools import partial
from typing import NoReturn

import numpy as np

from mapkit import _shapes as shapes
from mapkit._base.dtypes import Array
from mapkit._base.violations import Violation
from mapkit._kernels.sparse_entries import (
    as_int64,
    as_result,
    first_outside,
    indices_changed_error,
    is_gather_cheaper,
    rows_to_read,
    summable,
)
from mapkit._native.embedding.row_math import Mode
from mapkit._native.sparse.products import add_rows, combine_segments
from mapkit._native.tensor import Tensor, adopt

_MOST_ROWS_OF_BAGS = 2**32 - 2


def _as_matrix(data: Array) -> Array:
    return summable(data).reshape(data.shape[0], math.prod(data.shape[1:]))


def divisors(mode: Mode, segment_ids: Array, count: int) -> Array:
    """What the sum of each of `count` segments is divided by, in MEAN or SQRTN."""
    sizes = np.maximum(np.bincount(segment_ids, minlength=count), 1)
    return sizes if mode == Mode.MEAN else np.sqrt(sizes)


def _divided(mode: Mode, rows: Array, segment_ids: Array) -> Array:
    if mode == Mode.SUM or not rows.size:
        return rows
    shares: Array = rows / divisors(mode, segment_ids, len(rows)).astype(rows.dtype)[:, None]
    return shares


def _combine(
    mode: Mode, data: Tensor, indices: Tensor, segment_ids: Tensor, given: Tensor | None = None
) -> Tensor:
    count = shapes.last(segment_ids, -1) + 1 if given is None else given.item()
    rows, picks = rows_to_read(data._array, as_int64(indices))
    rows, ids = _as_matrix(rows), as_int64(segment_ids)
    if rows.dtype.kind == "f" and rows.size and len(rows) <= _MOST_ROWS_OF_BAGS:
        sums = combine_segments(rows, picks, ids, count, mode)
    elif shapes.first_fall(segment_ids) < 0:
        sums = add_rows(ids, picks, None, rows, count)
        sums = None if sums is None else _divided(mode, sums, ids)
    else:
        sums = None
    if sums is None:
        _raise_violation(as_int64(indices), segment_ids, len(data), count)
    return as_result(sums, data.dtype, (count, *data.shape[1:]))


def _raise_violation(picks: Array, segment_ids: Tensor, row_count: int, count: int) -> NoReturn:
    """Find and raise the violation for which a compiled loop returned None."""
    if shapes.first_fall(segment_ids) >= 0:
        raise Violation("ids_are_sorted")
    if (first := segment_ids._array[0]) < 0:
        raise Violation("ids_not_negative", first, count)
    if (entry := first_outside(picks, row_count)) >= 0:
        raise Violation("indices_in_range", entry, picks[entry])
    raise indices_changed_error()


def _check_grad_indices(
    grad: Tensor, indices: Tensor, segment_ids: Tensor, count: int
) -> tuple[Array, Array]:
    picks, ids = as_int64(indices), as_int64(segment_ids)
    if (entry := first_outside(ids, len(grad))) >= 0:
        raise Violation("ids_in_range", ids[entry])
    if (entry := first_outside(picks, count)) >= 0:
        raise Violation("indices_in_range", picks[entry], count)
    return picks, ids


def _scatter_grad(mode: Mode, grad: Tensor, targets: Array, ids: Array, count: int) -> Tensor:
    if mode != Mode.SUM and is_gather_cheaper(
        len(ids), len(grad)
    ):  # divide only the rows that are used
        used, ids = np.unique(ids, return_inverse=True)
        if first_outside(used, len(grad)) >= 0:
            raise indices_changed_error()
        rows = grad._array[used]
    else:
        rows, ids = rows_to_read(grad._array, ids)
    sums = add_rows(targets, ids, None, _divided(mode, _as_matrix(rows), ids), count)
    if sums is None:
        raise indices_changed_error()
    return as_result(sums, grad.dtype, (count, *grad.shape[1:]))


def _dense_grad(
    mode: Mode, grad: Tensor, indices: Tensor, segment_ids: Tensor, count: Tensor
) -> Tensor:
    return _scatter_grad(
        mode, grad, *_check_grad_indices(grad, indices, segment_ids, count.item()), count.item()
    )


def _sparse_grad(
    mode: Mode, grad: Tensor, indices: Tensor, segment_ids: Tensor, count: Tensor
) -> tuple[Tensor, Tensor]:
    picks, ids = _check_grad_indices(grad, indices, segment_ids, count.item())
    used, targets = np.unique(picks, return_inverse=True)
    return _scatter_grad(mode, grad, targets, ids, len(used)), adopt(
        used.astype(indices._array.dtype)
    )


sparse_segment_sum = partial(_combine, Mode.SUM)
sparse_segment_sum_with_num_segments = sparse_segment_sum
sparse_segment_sum_grad = partial(_dense_grad, Mode.SUM)
sparse_segment_sum_grad_v2 = partial(_sparse_grad, Mode.SUM)
sparse_segment_mean = partial(_combine, Mode.MEAN)
sparse_segment_mean_with_num_segments = sparse_segment_mean
sparse_segment_mean_grad = partial(_dense_grad, Mode.MEAN)
sparse_segment_mean_grad_v2 = partial(_sparse_grad, Mode.MEAN)
sparse_segment_sqrt_n = partial(_combine, Mode.SQRTN)
sparse_segment_sqrt_n_with_num_segments = sparse_segment_sqrt_n
sparse_segment_sqrt_n_grad = partial(_dense_grad, Mode.SQRTN)
sparse_segment_sqrt_n_grad_v2 = partial(_sparse_grad, Mode.SQRTN)
