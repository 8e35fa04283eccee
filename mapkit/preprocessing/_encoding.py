"""Turns ids into one-hot vectors, or into a bag of counts for each sample."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array
from mapkit._inputs.ragged import Ragged
from mapkit._native.tensor import adopt
from mapkit._native.text.bags import count_ids
from mapkit._tensor.inference import TensorSpec, is_inferring
from mapkit.errors import InvalidArgumentError, ResourceExhaustedError
from mapkit.sparse import SparseTensor

DROPPED = 2**63 - 1  # the id of a mask or a null; it is beyond every column, so it sets none
BAG_MODES = ("multi_hot", "count", "tf_idf")


class Bags(NamedTuple):
    """How a flat vector of ids is divided into samples."""

    shape: tuple[int, ...]  # the batch's shape, without the axis that is counted
    splits: Array
    order: Array | None = None  # the permutation that groups the ids by sample, if they need one

    def arrange(self, values: Array) -> Array:
        return values.ravel() if self.order is None else values.ravel()[self.order]


class Encoding(NamedTuple):
    mode: str
    depth: int
    dtype: str
    sparse: bool
    idf_weights: Array | None = None  # one for each id that can occur

    def apply(self, ids: Any, weights: Array | None = None) -> Any:
        """Encode an array, a Ragged or a SparseTensor of int64. `weights` has one for each id."""
        if is_inferring():
            return self._infer(ids)
        if self.mode != "one_hot":
            return self._count(flat_ids(ids), bags_of(ids), weights)
        if isinstance(ids, SparseTensor) or (isinstance(ids, Ragged) and self.sparse):
            mode = "Sparse one_hot" if self.sparse else "one_hot"
            raise InvalidArgumentError(
                f"{mode} takes no {type(ids).__name__}, as in Keras. "
                "Pass its .values, or use output_mode='multi_hot'"
            )
        flat = flat_ids(ids)
        shape = flat.shape if isinstance(ids, Ragged) else _one_hot_shape(flat.shape)
        vectors = self._count(flat, Bags(shape, np.arange(flat.size + 1)), None)
        return ids._with_values(vectors) if isinstance(ids, Ragged) else vectors

    def _count(self, ids: Array, bags: Bags, weights: Array | None) -> Any:
        amounts = None if weights is None else bags.arrange(weights).astype(np.float64)
        indices, totals = count_ids(bags.arrange(ids), bags.splits, self.depth, amounts)
        rows, columns = indices.T
        if self.mode in ("one_hot", "multi_hot"):
            values = totals.view(self.dtype)[: len(totals)]  # reusing memory beats np.ones
            values[:] = 1
        else:
            values = totals.astype(self.dtype)
        if self.idf_weights is not None:
            values *= self.idf_weights[columns]
        shape = (*bags.shape, self.depth)
        if self.sparse:
            if len(shape) != 2:
                outer = np.unravel_index(rows, bags.shape) if bags.shape else ()
                indices = np.stack([*outer, columns], axis=1)
            size = np.array(shape, np.int64)
            return SparseTensor._unchecked(adopt(indices), adopt(values), adopt(size), True)
        try:
            dense = np.zeros(shape, self.dtype)
        except (MemoryError, ValueError):
            raise ResourceExhaustedError(
                f"There is no room for a dense result of shape {shape}; pass sparse=True"
            ) from None
        dense.reshape(-1, self.depth)[rows, columns] = values
        return dense

    def _infer(self, ids: Any) -> TensorSpec:
        if self.sparse or not isinstance(ids, TensorSpec):
            raise TypeError("Under eval_shape, a layer encodes only dense inputs as dense results")
        shape = ids.shape
        if shape is None or (self.mode == "one_hot" and len(shape) > 1 and shape[-1] is None):
            return TensorSpec(None, self.dtype)
        outer = _one_hot_shape(shape) if self.mode == "one_hot" else _bag_shape(shape)
        return TensorSpec((*outer, self.depth), self.dtype)


def _one_hot_shape(shape: tuple[Any, ...]) -> tuple[Any, ...]:
    return shape[:-1] if len(shape) > 1 and shape[-1] == 1 else shape or (1,)


def _bag_shape(shape: tuple[Any, ...]) -> tuple[Any, ...]:
    """The shape without the counted axis. In Keras that is axis 1, or a vector's only axis."""
    return (shape[0], *shape[2:]) if len(shape) > 1 else ()


def flat_ids(ids: Any) -> Array:
    return np.asarray(ids.values if isinstance(ids, Ragged | SparseTensor) else ids)


def bags_of(ids: Any) -> Bags:
    if isinstance(ids, np.ndarray):
        shape = _bag_shape(ids.shape)
        splits = np.arange(math.prod(shape) + 1) * (ids.shape[1] if shape else ids.size)
        if ids.ndim <= 2:
            return Bags(shape, splits)
        return Bags(
            shape, splits, np.moveaxis(np.arange(ids.size).reshape(ids.shape), 1, -1).ravel()
        )
    rank = 1 + ids.values.ndim if isinstance(ids, Ragged) else len(ids.shape)
    if rank > 2:
        raise InvalidArgumentError(
            f"Only a {type(ids).__name__} of rank 1 or 2 can be counted, but this has rank {rank}"
        )
    if isinstance(ids, Ragged):
        return Bags((len(ids),), ids.row_splits)
    if rank < 2:
        return Bags((), np.array([0, len(ids.values)]))
    rows, count = ids.indices._array[:, 0], ids.shape[0]
    order = np.argsort(rows, kind="stable")
    return Bags((count,), np.searchsorted(rows[order], np.arange(count + 1)), order)


def read_result_dtype(dtype: Any, mode: str, depth: int) -> str:
    """Check a layer's `dtype` argument against its output mode, and give the dtype's name."""
    default = "int64" if mode == "int" else "float32"
    read = attrs.read_dtype(default if dtype is None else dtype, "dtype")
    if mode != "int":
        if not dtypes.is_numeric(read) or dtypes.kind_of(read) not in "iuf":
            raise InvalidArgumentError(f"dtype must be an integer or a float, got {read.name}")
    elif read.name not in ("int32", "int64"):
        raise InvalidArgumentError(f"dtype must be int32 or int64, got {read.name}")
    elif depth - 1 > np.iinfo(read.name).max:
        raise InvalidArgumentError(f"{read.name} cannot number {depth} bins")
    return read.name
