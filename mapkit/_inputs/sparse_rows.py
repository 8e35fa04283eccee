"""Reads a sparse matrix as bags: a bag for each row, with its entries sorted by column."""

from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._inputs.column import Holder
from mapkit._native.sparse.entries import first_fault, sort_order
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import TensorSpec, is_inferring
from mapkit._tensor.selection import select
from mapkit.errors import InvalidArgumentError


class SparseHolder(Holder):
    """The base class of SparseTensor, for the layers that may not import `mapkit.sparse`."""

    __slots__ = ()
    _indices: Tensor
    _values: Tensor
    _dense_shape: Tensor

    @property
    def shape(self) -> Any:
        raise NotImplementedError


def entry_order(sp: SparseHolder) -> Array | None:
    """The permutation that puts the entries in row-major order, or None if they need none."""
    if is_inferring() or not isinstance(sp._indices, Tensor):
        return None
    indices, shape = sp._indices._array, sp._dense_shape._array
    return None if first_fault(indices, shape, True) < 0 else sort_order(indices, shape)


def read_sparse_rows(sp: SparseHolder, name: str) -> tuple[Any, Any]:
    """A copy of the values in row-major order, and their row splits."""
    shape = sp.shape
    if shape is not None and len(shape) != 2:
        raise InvalidArgumentError(
            f"A SparseTensor of {name} must be a matrix, with a bag in each row, but has the shape "
            f"{shape}; use mk.sparse.reshape"
        )
    count = None if shape is None else shape[0]
    if not isinstance(sp._values, Tensor):
        return sp._values, TensorSpec([None if count is None else count + 1], dtypes.int64)
    try:
        splits = np.zeros(shape[0] + 1, np.int64)
    except ValueError as error:  # more bytes than an address can count
        raise MemoryError(error) from None
    np.cumsum(np.bincount(sp._indices._array[:, 0], minlength=shape[0]), out=splits[1:])
    order, values = entry_order(sp), sp._values
    order = np.arange(len(values)) if order is None else order
    items = values._array[order] if dtypes.is_numeric(values.dtype) else select(values, order)
    return items, splits


def paired_values(weights: SparseHolder, keys: Any, name: str) -> Any:
    """The values of sparse weights, in row-major order. Their indices must be those of `keys`."""
    if not isinstance(keys, SparseHolder):
        raise InvalidArgumentError(
            f"{name} is a SparseTensor, so the keys must be one too; or pass mk.ragged({name})"
        )
    order = entry_order(weights)
    if isinstance(keys._indices, Tensor) and isinstance(weights._indices, Tensor):
        is_shared = keys._indices is weights._indices
        if keys.shape != weights.shape or not (
            is_shared or np.array_equal(_places(keys, entry_order(keys)), _places(weights, order))
        ):
            raise InvalidArgumentError(
                f"{name} must have the shape and the indices of the keys; make it with "
                "keys.with_values(...)"
            )
    return weights._values if order is None else weights._values[order]


def _places(sp: SparseHolder, order: Array | None) -> Array:
    return sp._indices._array if order is None else sp._indices._array.take(order, axis=0)
