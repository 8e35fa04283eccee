"""Selects a sparse tensor's entries by a mask, and turns its ids into a mask."""

from __future__ import annotations

import numpy as np

from mapkit import _shapes as shapes
from mapkit import raw_ops
from mapkit._base import attrs, dtypes
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._inputs.convert import TensorLike, convert
from mapkit._kernels.sparse_entries import as_int64, first_outside
from mapkit._native.tensor import Tensor, adopt
from mapkit._shapes import UNKNOWN
from mapkit._tensor.inference import infer, is_inferring
from mapkit.errors import InvalidArgumentError
from mapkit.sparse._coo import SparseTensor, as_ids, parts_of


@translates_memory_errors
def retain(sp_input: SparseTensor, to_retain: TensorLike) -> SparseTensor:
    """Keep the entries that a mask selects.

    Parameters
    ----------
    sp_input : SparseTensor
        The tensor to select from.
    to_retain : array_like of bool, shape (n,)
        Whether to keep each entry, in the order of `sp_input.values`.

    Returns
    -------
    SparseTensor
        A tensor of the same shape. Its entries keep their order.

    Raises
    ------
    InvalidArgumentError
        If there is not one bool for each entry.
    TypeError
        If `sp_input` is not a SparseTensor.

    Examples
    --------
    >>> sp = mk.sparse.from_dense([[1, 0], [-2, 3]])
    >>> mk.sparse.retain(sp, sp.values > 0).to_dense().numpy().tolist()
    [[1, 0], [0, 3]]
    """
    indices, values, shape = parts_of(sp_input)
    mask = convert(to_retain, dtypes.as_dtype(bool), "to_retain")
    fits = mask.shape is UNKNOWN or shapes.compatible(values.shape, mask.shape)
    if mask.dtype != np.bool_ or not fits:
        raise InvalidArgumentError(
            f"to_retain must have a bool for each entry, in the shape {values.shape}; got "
            f"{mask.dtype} of shape {mask.shape}"
        )
    if is_inferring():
        rank = shapes.length(shapes.known(sp_input.shape))
        entries = infer(dtypes.int64, [UNKNOWN, rank]), infer(values.dtype, [UNKNOWN])
        return SparseTensor._unchecked(*entries, shape)
    kept = np.flatnonzero(mask._array.copy())  # NumPy reads a mask twice; a copy cannot change
    is_sorted = vars(sp_input).get("_has_sorted_rows", False)
    return SparseTensor._unchecked(
        adopt(indices._array.take(kept, axis=0)), values[kept], shape, is_sorted
    )


@translates_memory_errors
def to_indicator(sp_input: SparseTensor, vocab_size: int, name: str | None = None) -> Tensor:
    """Mark which ids each row holds, in a dense tensor.

    Parameters
    ----------
    sp_input : SparseTensor
        Integer ids in `[0, vocab_size)`, of rank 1 or more. They may repeat.
    vocab_size : int
        The number of ids.
    name : str, optional
        Ignored.

    Returns
    -------
    Tensor of bool
        It has the shape of `sp_input`, with `vocab_size` as its last size. `result[..., i]` says
        whether that row holds the id `i`.

    Raises
    ------
    InvalidArgumentError
        If the values are not integers in range, the rank is 0, or `vocab_size` is negative.
    ResourceExhaustedError
        If the result is too large to allocate.
    TypeError
        If `sp_input` is not a SparseTensor.

    Examples
    --------
    >>> ids = mk.SparseTensor([[0, 0], [0, 1], [1, 0]], [2, 0, 1], dense_shape=[2, 2])
    >>> mk.sparse.to_indicator(ids, 3).numpy().tolist()
    [[True, False, True], [False, True, False]]
    """
    indices, ids, _ = parts_of(as_ids(sp_input))
    shape, count = sp_input.shape, attrs.read_int(vocab_size, "vocab_size")
    if shape == () or not shapes.is_integer(ids.dtype):
        raise InvalidArgumentError(f"Expected integer ids of rank 1 or more, got {sp_input}")
    if count < 0:
        raise InvalidArgumentError(f"vocab_size must be at least 0, got {count}")
    shape = None if shape is None else (*shape[:-1], count)
    if is_inferring():
        return infer(dtypes.as_dtype(bool), shapes.known(shape))
    places = indices._array.copy()
    places[:, -1] = checked_ids(ids, count, "sp_input")
    return raw_ops.SparseToDense(adopt(places), np.array(shape, np.int64), True, False, False)


def checked_ids(ids: Tensor, count: int, name: str) -> dtypes.Array:
    """Convert integer ids to int64. Raise an error unless all are in `[0, count)`."""
    numbers = as_int64(ids)
    if (entry := first_outside(numbers, count)) >= 0:
        raise InvalidArgumentError(f"{name} holds the id {ids._array[entry]}, not in [0, {count})")
    return numbers
