"""Kernels of the sum of sparse tensors, of its gradient and of the sparse softmax."""

import math

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._base.violations import Violation
from mapkit._kernels.sparse_entries import (
    as_result,
    attach_residual,
    indices_changed_error,
    require_inside,
    sum_into,
    summable,
    unique_indices,
)
from mapkit._native.sparse.arithmetic import add_sorted, flag_firsts, locate_sorted, softmax_runs
from mapkit._native.sparse.entries import first_fault, sort_order
from mapkit._native.tensor import Tensor, adopt

_LARGEST_SIZE = 2**63 - 1


def _coalesced(indices: Array, values: Array, shape: Array, name: str) -> tuple[Array, Array]:
    """The entries in row-major order, with the repeats summed."""
    if first_fault(indices, shape, True) < 0:
        return indices, values
    require_inside(indices, shape, name)
    places, targets = unique_indices(indices, shape)
    return places, sum_into(targets, values, len(places))[:, 0]


def _is_below(numbers: Array, threshold: float) -> Array:
    """Whether each number's magnitude is below a positive threshold, compared without rounding."""
    is_below: Array
    if numbers.dtype.kind not in "iu":
        wide = numbers if numbers.dtype.kind == "c" else numbers.astype(np.float64)
        with np.errstate(over="ignore"):
            is_below = np.abs(wide) < np.float64(threshold)
    else:  # abs() of the most negative integer would overflow
        limit = math.ceil(min(threshold, 2**64))
        is_below = (numbers < limit) & (numbers > -limit)
    return is_below


def sparse_add(
    a_indices: Tensor,
    a_values: Tensor,
    a_shape: Tensor,
    b_indices: Tensor,
    b_values: Tensor,
    b_shape: Tensor,
    thresh: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    shape, threshold = a_shape._array.copy(), thresh._array.item()
    a = a_indices._array, summable(a_values._array)
    b = b_indices._array, summable(b_values._array)
    merged = add_sorted(*a, *b, shape, threshold > 0)
    if merged is None:
        a, b = _coalesced(*a, shape, "a_indices"), _coalesced(*b, shape, "b_indices")
        merged = add_sorted(*a, *b, shape, threshold > 0)
    if merged is None:
        raise indices_changed_error()
    indices, sums, is_shared = merged
    values = as_result(sums, a_values.dtype, sums.shape)
    if is_shared is not None:
        is_kept = ~(is_shared & _is_below(values._array, threshold))
        indices, values = indices.compress(is_kept, 0), adopt(values._array[is_kept])
    return adopt(indices), values, adopt(shape)


def _sorted(indices: Array, name: str) -> tuple[Array, Array | None]:
    """The indices in row-major order, and the permutation that sorts them (None if sorted)."""
    limits = np.full(indices.shape[1] if len(indices) else 0, _LARGEST_SIZE, np.int64)
    if not len(indices) or first_fault(indices, limits, True) < 0:
        return indices, None
    if (row := first_fault(indices, limits, False)) >= 0:
        raise Violation("in_bounds", row, indices[row], name)
    order = sort_order(indices, indices.max(axis=0) + 1)
    return indices.take(order, axis=0), order


def _positions(wanted: tuple[Array, Array | None], known: tuple[Array, Array | None]) -> Array:
    """For each wanted index, its first position in `known`, or -1. Both come from `_sorted`."""
    (indices, order), (known_indices, known_order) = wanted, known
    found = locate_sorted(indices, known_indices)
    if known_order is not None:
        found = np.append(known_order, -1)[found]
    if order is not None:
        found[order] = found.copy()
    return found


def sparse_add_grad(
    gradients: Tensor, a_indices: Tensor, b_indices: Tensor, sum_indices: Tensor
) -> tuple[Tensor, Tensor]:
    a, b = _sorted(a_indices._array, "a_indices"), _sorted(b_indices._array, "b_indices")
    known = _sorted(sum_indices._array, "sum_indices")
    # An index that is not in the sum has position -1, and so reads the zero at the end.
    padded = np.concatenate([gradients._array, np.zeros(1, gradients._array.dtype)])
    of_a, of_b = (
        attach_residual(at, adopt(padded[at])) for at in (_positions(x, known) for x in (a, b))
    )
    return of_a, of_b


def sparse_softmax(indices: Tensor, values: Tensor, shape: Tensor) -> Tensor:
    require_inside(indices._array, shape._array)
    rows = indices._array[:, :-1].copy()
    order = sort_order(rows, shape._array[:-1])
    is_first = flag_firsts(rows.take(order, axis=0))
    weights = np.empty(len(order), dtypes.float64)
    weights[order] = softmax_runs(summable(values._array).take(order), is_first)
    return attach_residual((order, is_first), as_result(weights, values.dtype, weights.shape))
