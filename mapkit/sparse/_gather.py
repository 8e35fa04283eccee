"""Selects a sparse tensor's rows, or its slices along any axis."""

from __future__ import annotations

import operator

import numpy as np

from mapkit import _shapes as shapes
from mapkit._base.dtypes import Array
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._inputs.convert import TensorLike, convert
from mapkit._native.tensor import Tensor, adopt
from mapkit._tensor.inference import is_inferring
from mapkit.errors import InvalidArgumentError
from mapkit.sparse._coo import VECTOR, SparseTensor, check_sparse, slice
from mapkit.sparse._layout import permuted, reorder


@translates_memory_errors
def gather(sp: SparseTensor, indices: TensorLike, axis: int = 0) -> SparseTensor:
    """Select slices of a sparse tensor along an axis, as `numpy.take` does.

    Parameters
    ----------
    sp : SparseTensor
        The tensor to select from.
    indices : array_like of int
        A vector of positions in `[0, sp.shape[axis])`, which may repeat.
    axis : int, default 0
        The axis. A negative one counts from the end.

    Returns
    -------
    SparseTensor
        A tensor whose slice `i` is slice `indices[i]` of `sp`. It is in row-major order, except
        that on axis 0 each row keeps the order that it had.

    Raises
    ------
    InvalidArgumentError
        If `indices` is not a vector of integers in range, or `sp` has no such axis.
    TypeError
        If `sp` is not a SparseTensor.

    Examples
    --------
    >>> sp = mk.sparse.from_dense([[1, 0, 0], [0, 0, 2], [0, 3, 4]])
    >>> rows = mk.sparse.gather(sp, [2, 0])
    >>> mk.sparse.gather(rows, [2, 0], axis=1).to_dense().numpy().tolist()
    [[4, 0], [0, 1]]
    """
    check_sparse(sp)
    axis, shape = operator.index(axis), sp.shape
    if shape is not None and not -len(shape) <= axis < len(shape):
        raise InvalidArgumentError(f"A SparseTensor of shape {shape} has no axis {axis}")
    if is_inferring() or axis % len(shape) == 0:
        return _gather_rows(sp, indices, "indices")
    swap = list(range(len(shape)))
    swap[0], swap[axis] = swap[axis], 0
    return reorder(permuted(_gather_rows(permuted(sp, swap), indices, "indices"), swap))


@translates_memory_errors
def gather_rows(sp: SparseTensor, rows: TensorLike) -> SparseTensor:
    """Select rows of a sparse tensor.

    Parameters
    ----------
    sp : SparseTensor
        The tensor to select from.
    rows : array_like of int
        A vector of row numbers in `[0, sp.shape[0])`, which may repeat.

    Returns
    -------
    SparseTensor
        A tensor whose row `i` is row `rows[i]` of `sp`.

    Raises
    ------
    InvalidArgumentError
        If `rows` is not a vector of integers in range, or `sp` has rank 0.
    TypeError
        If `sp` is not a SparseTensor.

    Examples
    --------
    >>> sp = mk.sparse.SparseTensor([[0, 0], [1, 2]], [1, 2], dense_shape=[2, 3])
    >>> mk.sparse.gather_rows(sp, [1, 1, 0]).to_dense().numpy().tolist()
    [[0, 0, 2], [0, 0, 2], [1, 0, 0]]
    """
    check_sparse(sp)
    return _gather_rows(sp, rows, "rows")


def _gather_rows(sp: SparseTensor, rows: TensorLike, name: str) -> SparseTensor:
    if sp.shape == ():
        raise InvalidArgumentError("A SparseTensor of rank 0 has no rows")
    given = convert(rows, None, name)
    is_integral = shapes.is_integer(given.dtype) or (isinstance(given, Tensor) and not given.size)
    if not (shapes.rank(given) == 1 and is_integral):
        raise InvalidArgumentError(
            f"{name} must be a vector of integers, not {given.dtype} of shape {given.shape}"
        )
    if is_inferring():  # Only the rank and the dtype are known, just as for a slice.
        return slice(sp, VECTOR, VECTOR)
    wanted = _row_numbers(given._array, sp.shape[0], name)
    sorted_rows, order = sp._row_order
    firsts = sorted_rows.searchsorted(wanted, "left")
    counts = sorted_rows.searchsorted(wanted, "right") - firsts
    new_firsts = np.cumsum(counts) - counts
    entries = np.arange(counts.sum()) + np.repeat(firsts - new_firsts, counts)
    if order is not None:
        entries = order[entries]
    indices = sp.indices._array.take(entries, axis=0)
    indices[:, 0] = np.repeat(np.arange(len(wanted)), counts)
    shape = np.array([len(wanted), *sp.shape[1:]], np.int64)
    return SparseTensor._unchecked(adopt(indices), sp.values[entries], adopt(shape), True)


def _row_numbers(numbers: Array, limit: int, name: str) -> Array:
    if numbers.size and not 0 <= int(numbers.min()) <= int(numbers.max()) < limit:
        place = next(i for i, row in enumerate(numbers.tolist()) if not 0 <= row < limit)
        raise InvalidArgumentError(f"{name}[{place}] = {numbers[place]} is not in [0, {limit})")
    return numbers.astype(np.int64, copy=False)
