"""Sums over a sparse tensor's axes and over segments, with the signatures of `tf.sparse`."""

from __future__ import annotations

from typing import Literal, overload

import numpy as np

from mapkit import raw_ops
from mapkit._base import dtypes
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._inputs.convert import TensorLike, as_integers
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import TensorSpec
from mapkit.sparse._coo import SparseTensor, parts_of


@overload
def reduce_sum(
    sp_input: SparseTensor,
    axis: TensorLike | None = None,
    keepdims: bool | None = None,
    output_is_sparse: Literal[False] = False,
    name: str | None = None,
) -> Tensor: ...
@overload
def reduce_sum(
    sp_input: SparseTensor,
    axis: TensorLike | None = None,
    keepdims: bool | None = None,
    output_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor | SparseTensor: ...
@translates_memory_errors
def reduce_sum(
    sp_input: SparseTensor,
    axis: TensorLike | None = None,
    keepdims: bool | None = None,
    output_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor | SparseTensor:
    """Sum over some axes, or over all.

    Parameters
    ----------
    sp_input : SparseTensor
        A tensor of numbers.
    axis : int or list of int, optional
        The axes to sum over; by default all. A negative one counts from the end.
    keepdims : bool, optional
        Whether those axes stay, with a size of 1.
    output_is_sparse : bool, default False
        Whether to give a sparse tensor, in row-major order.
    name : str, optional
        Ignored.

    Returns
    -------
    Tensor or SparseTensor
        The sums, in the dtype of the values. Integers wrap on overflow.

    Raises
    ------
    InvalidArgumentError
        If there is no such axis, or the values are not numbers.
    TypeError
        If `sp_input` is not a SparseTensor.

    Examples
    --------
    >>> sp = mk.SparseTensor([[0, 0], [1, 2]], [1, 2], dense_shape=[2, 3])
    >>> mk.sparse.reduce_sum(sp, axis=0).numpy().tolist()
    [1, 0, 2]
    """
    parts, shape = parts_of(sp_input), sp_input.shape
    if axis is None:
        axis = TensorSpec([None], dtypes.int32) if shape is None else np.arange(len(shape))
    axis = as_integers(axis, dtypes.int32)
    if output_is_sparse:
        sums = raw_ops.SparseReduceSumSparse(*parts, axis, keepdims)
        return SparseTensor._unchecked(*sums)
    return raw_ops.SparseReduceSum(*parts, axis, keepdims)


@translates_memory_errors
def segment_sum(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    num_segments: TensorLike | None = None,
    name: str | None = None,
    sparse_gradient: bool = False,
) -> Tensor:
    """Sum the rows `data[indices]` by segment.

    Parameters
    ----------
    data : array_like
        The rows, such as an embedding matrix.
    indices : array_like of int
        A vector of row numbers, which may repeat.
    segment_ids : array_like of int
        The segment of each of those rows, in ascending order.
    num_segments : int, optional
        The number of segments. By default, the last segment id plus 1.
    name : str, optional
        Ignored.
    sparse_gradient : bool, default False
        Ignored: the gradient of `data` is dense.

    Returns
    -------
    Tensor
        A row for each segment, with zeros for an empty one.

    Raises
    ------
    InvalidArgumentError
        If an index or an id is out of range, or the ids are not sorted.

    Examples
    --------
    >>> mk.sparse.segment_sum([1.0, 5.0], [0, 1, 1, 1, 1], [0, 0, 0, 0, 2]).numpy().tolist()
    [16.0, 0.0, 5.0]
    """
    if num_segments is None:
        return raw_ops.SparseSegmentSum(data, indices, segment_ids)
    return raw_ops.SparseSegmentSumWithNumSegments(data, indices, segment_ids, num_segments)


@translates_memory_errors
def segment_mean(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    num_segments: TensorLike | None = None,
    name: str | None = None,
    sparse_gradient: bool = False,
) -> Tensor:
    """Average the rows `data[indices]` by segment.

    Parameters
    ----------
    data : array_like
        The rows, such as an embedding matrix. They must be floats.
    indices : array_like of int
        A vector of row numbers, which may repeat.
    segment_ids : array_like of int
        The segment of each of those rows, in ascending order.
    num_segments : int, optional
        The number of segments. By default, the last segment id plus 1.
    name : str, optional
        Ignored.
    sparse_gradient : bool, default False
        Ignored: the gradient of `data` is dense.

    Returns
    -------
    Tensor
        A row for each segment, with zeros for an empty one.

    Raises
    ------
    InvalidArgumentError
        If an index or an id is out of range, or the ids are not sorted.

    Examples
    --------
    >>> mk.sparse.segment_mean([1.0, 5.0], [0, 1, 1, 1, 1], [0, 0, 0, 0, 2]).numpy().tolist()
    [4.0, 0.0, 5.0]
    """
    if num_segments is None:
        return raw_ops.SparseSegmentMean(data, indices, segment_ids)
    return raw_ops.SparseSegmentMeanWithNumSegments(data, indices, segment_ids, num_segments)


@translates_memory_errors
def segment_sqrt_n(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    num_segments: TensorLike | None = None,
    name: str | None = None,
    sparse_gradient: bool = False,
) -> Tensor:
    """Sum the rows `data[indices]` by segment, and divide by the root of their number.

    Parameters
    ----------
    data : array_like
        The rows, such as an embedding matrix. They must be floats.
    indices : array_like of int
        A vector of row numbers, which may repeat.
    segment_ids : array_like of int
        The segment of each of those rows, in ascending order.
    num_segments : int, optional
        The number of segments. By default, the last segment id plus 1.
    name : str, optional
        Ignored.
    sparse_gradient : bool, default False
        Ignored: the gradient of `data` is dense.

    Returns
    -------
    Tensor
        A row for each segment, with zeros for an empty one.

    Raises
    ------
    InvalidArgumentError
        If an index or an id is out of range, or the ids are not sorted.

    Examples
    --------
    >>> mk.sparse.segment_sqrt_n([1.0, 5.0], [0, 1, 1, 1, 1], [0, 0, 0, 0, 2]).numpy().tolist()
    [8.0, 0.0, 5.0]
    """
    if num_segments is None:
        return raw_ops.SparseSegmentSqrtN(data, indices, segment_ids)
    return raw_ops.SparseSegmentSqrtNWithNumSegments(data, indices, segment_ids, num_segments)
