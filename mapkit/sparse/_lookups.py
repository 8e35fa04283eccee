"""Pools the rows of a dense matrix by bags of ids, with the signatures of `tf.nn`."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from mapkit import _shapes as shapes
from mapkit import raw_ops
from mapkit._autodiff.numpy_rules.elementwise import where
from mapkit._autodiff.numpy_rules.shaping import cast, concatenate, reshape
from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._embedding.embedding import Embedding
from mapkit._inputs.convert import convert
from mapkit._inputs.ragged import Ragged
from mapkit._inputs.sparse_rows import entry_order, paired_values
from mapkit._native.recorder import recording
from mapkit._native.sparse.entries import ravel
from mapkit._native.tensor import Tensor, adopt
from mapkit._shapes import UNKNOWN
from mapkit._tensor.inference import infer, is_inferring
from mapkit.errors import InvalidArgumentError
from mapkit.sparse._coo import SparseTensor, as_ids, check_sparse
from mapkit.sparse._masks import checked_ids
from mapkit.sparse._sums import segment_mean, segment_sqrt_n, segment_sum

_COMBINERS = {"mean": segment_mean, "sqrtn": segment_sqrt_n, "sum": segment_sum}


class _Entries(NamedTuple):
    """Ids, sorted by their bags."""

    bags: Array
    ids: Tensor
    weights: Tensor | None

    def only(self, is_kept: Array) -> _Entries:
        weights = None if self.weights is None else self.weights[is_kept]
        return _Entries(self.bags[is_kept], self.ids[is_kept], weights)


@translates_memory_errors
def embedding_lookup_sparse(
    params: Any,
    sp_ids: SparseTensor | Ragged,
    sp_weights: SparseTensor | Ragged | None,
    combiner: str | None = None,
    max_norm: float | None = None,
    name: str | None = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """Combine the rows of a dense table that each bag of ids names.

    Parameters
    ----------
    params : array_like, or list of arrays or tensors
        Floats, with a row for each id. A list holds shards, which are consecutive runs of rows.
    sp_ids : SparseTensor or Ragged
        Integer ids, with a bag at each position of the first axis. Entries may come in any order.
    sp_weights : SparseTensor, Ragged or None
        A weight at each index of `sp_ids`, or None for weights of 1.
    combiner : {"mean", "sqrtn", "sum"}, optional
        What a bag's weighted sum is divided by: the sum of its weights, which is the default; the
        root of the sum of their squares; or nothing.
    max_norm : float, optional
        A row that is longer than this is scaled down to it first. `params` does not change.
    name, allow_fast_lookup
        Ignored.

    Returns
    -------
    Tensor
        A row for each bag, with zeros for one that is empty or whose divisor is zero. Gradients
        flow to `params` and to sparse weights.

    Raises
    ------
    InvalidArgumentError
        If an id is out of range, the weights do not match the ids, or there is no such combiner.
    TypeError
        If `sp_ids` is not a SparseTensor or a Ragged.

    Examples
    --------
    >>> ids = mk.SparseTensor([[0, 0], [0, 1], [1, 0]], [0, 1, 1], dense_shape=[3, 2])
    >>> mk.sparse.embedding_lookup_sparse([[2.0], [6.0]], ids, None).numpy().tolist()
    [[4.0], [6.0], [0.0]]
    """
    shards, ids, weights, combiner = _read_arguments(params, sp_ids, sp_weights, combiner, max_norm)
    batch: tuple[Any, ...] = (None,) if ids.shape is None else ids.shape[:1]
    if is_inferring():
        return _inferred(shards, batch)
    pooled = _pooled(shards, _entries(ids, weights, batch), batch[0], combiner, max_norm)
    return _as_rows(pooled, shards, batch)


@translates_memory_errors
def safe_embedding_lookup_sparse(
    embedding_weights: Any,
    sparse_ids: SparseTensor | Ragged,
    sparse_weights: SparseTensor | Ragged | None = None,
    combiner: str | None = "mean",
    default_id: int | None = None,
    max_norm: float | None = None,
    name: str | None = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """Combine the rows that each bag of ids names, skipping invalid ids and weights.

    Negative ids are left out. So are ids whose weight is not positive, unless `combiner` is "sum".

    Parameters
    ----------
    embedding_weights : array_like, or list of arrays or tensors
        Floats, with a row for each id. A list holds shards, which are consecutive runs of rows.
    sparse_ids : SparseTensor or Ragged
        Integer ids, in bags along the last axis. Entries may come in any order.
    sparse_weights : SparseTensor or Ragged, optional
        A weight at each index of `sparse_ids`. By default they are 1.
    combiner : {"mean", "sqrtn", "sum"}, default "mean"
        As in `embedding_lookup_sparse`.
    default_id : int, optional
        The id whose row an empty bag gets. By default it gets zeros.
    max_norm : float, optional
        A row that is longer than this is scaled down to it first.
    name, allow_fast_lookup
        Ignored.

    Returns
    -------
    Tensor
        A row for each bag, so its shape is `sparse_ids.shape[:-1]` and then a row's shape.

    Raises
    ------
    InvalidArgumentError
        If an id is too large, the weights do not match the ids, or there is no such combiner.
    TypeError
        If `sparse_ids` is not a SparseTensor or a Ragged.

    Examples
    --------
    >>> ids = mk.SparseTensor([[0, 0], [0, 1], [1, 0]], [1, -1, -1], dense_shape=[2, 2])
    >>> mk.sparse.safe_embedding_lookup_sparse([[2.0], [6.0]], ids, default_id=0).numpy().tolist()
    [[6.0], [2.0]]
    """
    shards, ids, weights, combiner = _read_arguments(
        embedding_weights, sparse_ids, sparse_weights, combiner, max_norm
    )
    default = None if default_id is None else attrs.read_int(default_id, "default_id")
    batch = None if ids.shape is None else ids.shape[:-1]
    if batch is None or is_inferring():
        return _inferred(shards, batch)
    entries, count = _entries(ids, weights, batch), math.prod(batch)
    is_valid = entries.ids._array >= 0
    if entries.weights is not None and combiner != "sum":
        is_valid &= entries.weights._array > 0
    entries = entries if is_valid.all() else entries.only(is_valid)
    pooled = _pooled(shards, entries, count, combiner, max_norm)
    if default is not None:
        checked_ids(adopt(np.array([default])), sum(map(len, shards)), "default_id")
        alone = _Entries(np.zeros(1, np.int64), adopt(np.array([default])), None)
        is_empty = np.bincount(entries.bags, minlength=count)[:, None] == 0
        pooled = where(is_empty, _pooled(shards, alone, 1, "sum", max_norm), pooled)
    return _as_rows(pooled, shards, batch)


def _read_arguments(
    params: Any, ids: Any, weights: Any, combiner: str | None, max_norm: float | None
) -> tuple[list[Tensor], SparseTensor, Tensor | None, str]:
    """The shards, the ids, their weights in row-major order, and the combiner."""
    combiner = "mean" if combiner is None else combiner
    if not isinstance(combiner, str) or combiner not in _COMBINERS:
        raise InvalidArgumentError(
            f"combiner must be one of 'mean', 'sqrtn' or 'sum', got {combiner}"
        )
    if max_norm is not None and not attrs.read_float(max_norm, "max_norm") >= 0:
        raise InvalidArgumentError(f"max_norm must be at least 0, got {max_norm}")
    shards, ids = _shards(params), as_ids(_as_sparse(ids))
    if ids.shape == () or not shapes.is_integer(ids.dtype):
        raise InvalidArgumentError(f"Expected integer ids of rank 1 or more, got {ids}")
    if weights is None:
        return shards, ids, None, combiner
    weights = _as_sparse(weights)
    if dtypes.kind_of(weights.dtype) not in "biuf":
        raise InvalidArgumentError(f"The weights must be real numbers, not {weights.dtype}")
    return shards, ids, paired_values(weights, ids, "The weights' tensor"), combiner


def _shards(params: Any) -> list[Tensor]:
    if isinstance(params, Embedding):
        raise TypeError("An mk.Embedding pools bags itself: call emb(ids, mode=, weights=)")
    is_list = isinstance(params, list | tuple) and bool(params)
    is_sharded = is_list and all(hasattr(each, "shape") and each.shape != () for each in params)
    shards = [convert(each, None, "the table") for each in (params if is_sharded else [params])]
    for shard in shards:
        if dtypes.kind_of(shard.dtype) != "f" or (shapes.rank(shard) == 0) is True:
            raise InvalidArgumentError(
                f"The table must be rows of floats, got {shard.dtype} of shape {shard.shape}"
            )
        rows_differ = shapes.tail(shard.shape) != shapes.tail(shards[0].shape)  # may be UNKNOWN
        if shard.dtype != shards[0].dtype or rows_differ is True:
            raise InvalidArgumentError("The shards must have rows of one shape and dtype")
    return shards


def _as_sparse(given: Any) -> SparseTensor:
    if not isinstance(given, Ragged):
        check_sparse(given)
        sp: SparseTensor = given
        return sp
    values, splits = given.values, given.row_splits
    if is_inferring():
        count = splits.shape[0] if splits.shape else None
        sizes = infer(dtypes.int64, [2]) if count is None else [count - 1, 1]
        return SparseTensor(infer(dtypes.int64, [UNKNOWN, 2]), values, sizes)
    lengths = np.diff(splits)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    indices = adopt(np.stack([rows, np.arange(len(rows)) - splits[rows]], axis=1))
    values = values if len(values) else np.zeros(0)
    return SparseTensor(indices, values, [len(lengths), lengths.max(initial=0)])


def _entries(ids: SparseTensor, weights: Tensor | None, batch: tuple[Any, ...]) -> _Entries:
    if math.prod(batch) >= 2**63:
        raise MemoryError(f"there are too many bags in the shape {batch}")
    bags = ravel(ids.indices._array[:, : len(batch)], np.array(batch, np.int64))
    if (order := entry_order(ids)) is None:
        return _Entries(bags, ids.values, weights)
    return _Entries(bags[order], ids.values[order], weights)


def _pooled(
    shards: list[Tensor], entries: _Entries, count: int, combiner: str, max_norm: float | None
) -> Tensor:
    """A matrix with a flattened row for each bag, in the dtype that the sums are made in."""
    rows, picks = shards[0], checked_ids(entries.ids, sum(map(len, shards)), "A bag")
    dtype = dtypes.float32 if dtypes.is_half(rows.dtype) else rows.dtype
    # Casting, clipping, reshaping and recording would each copy the whole table.
    if (
        len(shards) > 1
        or max_norm is not None
        or rows.dtype != dtype
        or rows.ndim != 2
        or recording
    ):
        used, picks = np.unique(picks, return_inverse=True)
        rows = cast(_rows_of(shards, used), dtype)
    if max_norm is not None:
        rows = _clipped(rows, float(max_norm))
    if entries.weights is None:
        return _COMBINERS[combiner](rows, adopt(picks), adopt(entries.bags), count)
    weights, places = cast(entries.weights, dtype), adopt(np.stack([entries.bags, picks], axis=1))
    shape = adopt(np.array([count, len(rows)], np.int64))
    sums = raw_ops.SparseTensorDenseMatMul(places, weights, shape, rows)
    if combiner == "sum":
        return sums
    # The squares of float32 weights might overflow, or round to zero.
    terms = weights if combiner == "mean" else cast(weights, dtypes.float64) ** 2
    totals = raw_ops.SparseReduceSum(places, terms, shape, 1, True)
    is_zero = totals._array == 0
    divisors = where(is_zero, 1, totals)
    divisors = divisors if combiner == "mean" else cast(divisors**0.5, dtype)
    return where(is_zero, 0, sums / divisors)


def _rows_of(shards: list[Tensor], ids: Array) -> Tensor:
    """A matrix of the flattened rows of these sorted ids."""
    starts = np.cumsum([0, *map(len, shards)])
    runs = np.split(ids, ids.searchsorted(starts[1:-1]))
    parts = [shard[run - start] for shard, run, start in zip(shards, runs, starts, strict=False)]
    rows = parts[0] if len(parts) == 1 else concatenate(parts)
    return reshape(rows, (len(ids), math.prod(rows.shape[1:])))


def _clipped(rows: Tensor, max_norm: float) -> Tensor:
    squares = np.square(cast(rows, dtypes.float64)).sum(axis=1, keepdims=True)
    is_long = np.sqrt(squares._array) > max_norm
    if not is_long.any():
        return rows
    # The inner `where` keeps a row of zeros out of the square root, whose slope at 0 is infinite.
    scales = where(is_long, max_norm / np.sqrt(where(is_long, squares, 1)), 1)
    clipped: Tensor = rows * cast(scales, rows.dtype)
    return clipped


def _as_rows(pooled: Tensor, shards: list[Tensor], batch: tuple[Any, ...]) -> Tensor:
    return reshape(cast(pooled, shards[0].dtype), (*batch, *shards[0].shape[1:]))


def _inferred(shards: list[Tensor], batch: tuple[Any, ...] | None) -> Tensor:
    row_shape = shapes.tail(shards[0].shape)
    is_known = batch is not None and row_shape is not UNKNOWN
    return infer(shards[0].dtype, (*shapes.known(batch), *row_shape) if is_known else UNKNOWN)
