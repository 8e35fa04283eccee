"""Kernels of a sparse tensor's sums and products."""

import math

import numpy as np

from mapkit import _shapes as shapes
from mapkit._base.dtypes import Array
from mapkit._base.violations import Violation
from mapkit._kernels.sparse_entries import (
    as_int64,
    as_result,
    attach_residual,
    indices_changed_error,
    require_inside,
    rows_to_read,
    sum_into,
    summable,
    unique_indices,
)
from mapkit._native.sparse.entries import first_fault, ravel
from mapkit._native.sparse.products import add_rows, dot_rows
from mapkit._native.tensor import Tensor, adopt


def _reduced(indices: Tensor, shape: Tensor, axes: Tensor, keep_dims: bool) -> tuple[Array, Array]:
    """Each entry's index in the result, and the result's shape."""
    require_inside(indices._array, shape._array)
    is_kept = np.ones(shape.shape, bool)
    is_kept[axes._array] = False
    sizes = np.array(shapes.reduced(shape._array.tolist(), axes, keep_dims), np.int64)
    return indices._array * is_kept if keep_dims else indices._array.compress(is_kept, 1), sizes


def sparse_reduce_sum(
    indices: Tensor, values: Tensor, shape: Tensor, axes: Tensor, keep_dims: bool
) -> Tensor:
    places, sizes = _reduced(indices, shape, axes, keep_dims)
    targets = ravel(places, sizes)
    sums = sum_into(targets, values._array, math.prod(sizes.tolist()))
    return attach_residual(targets, as_result(sums, values.dtype, sizes.tolist()))


def sparse_reduce_sum_sparse(
    indices: Tensor, values: Tensor, shape: Tensor, axes: Tensor, keep_dims: bool
) -> tuple[Tensor, Tensor, Tensor]:
    places, sizes = _reduced(indices, shape, axes, keep_dims)
    places, targets = unique_indices(places, sizes)
    sums = as_result(sum_into(targets, values._array, len(places)), values.dtype, [len(places)])
    return adopt(places), attach_residual(targets, sums), adopt(sizes)


def sparse_tensor_dense_mat_mul(
    indices: Tensor, values: Tensor, shape: Tensor, b: Tensor, adjoint_a: bool, adjoint_b: bool
) -> Tensor:
    outer, inner = (1, 0) if adjoint_a else (0, 1)
    pairs, sizes = as_int64(indices), shape._array
    is_conjugated = adjoint_b and b._array.dtype.kind == "c"
    rows, picks = rows_to_read(
        b._array.T if adjoint_b else b._array, pairs[:, inner], is_conjugated
    )
    weights, rows = summable(values._array), summable(rows)
    weights, rows = weights.conj() if adjoint_a else weights, rows.conj() if is_conjugated else rows
    product = add_rows(pairs[:, outer], picks, weights, rows, sizes[outer])
    if product is not None:
        return as_result(product, values.dtype, product.shape)
    entry = first_fault(pairs, sizes, False)
    for name, axis in (("column_in_range", inner), ("row_in_range", outer)):
        if not 0 <= pairs[entry, axis] < sizes[axis]:
            raise Violation(name, pairs[entry, axis], entry, axis, sizes[axis])
    raise indices_changed_error()


def sampled_mat_mul(indices: Tensor, a: Tensor, b: Tensor) -> Tensor:
    pairs = indices._array
    left, left_picks = rows_to_read(a._array, pairs[:, 0])
    right, right_picks = rows_to_read(b._array, pairs[:, 1])
    products = dot_rows(left_picks, right_picks, summable(left), summable(right))
    if products is None:
        require_inside(pairs, np.array([len(a), len(b)]))
        raise indices_changed_error()
    return as_result(products, a.dtype, products.shape)
