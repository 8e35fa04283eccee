"""The sum and the softmax of sparse tensors, with the signatures of `tf.sparse`."""

from __future__ import annotations

from typing import Any, overload

from mapkit import _shapes as shapes
from mapkit import raw_ops
from mapkit._base import dtypes
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._inputs.convert import TensorLike, as_operand, convert
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import infer, is_inferring
from mapkit.errors import InvalidArgumentError
from mapkit.sparse._coo import SparseTensor, check_sparse, is_sparse, parts_of
from mapkit.sparse._elementwise import Parts, coalesced, summed


@overload
def add(a: SparseTensor, b: SparseTensor, threshold: TensorLike = 0) -> SparseTensor: ...
@overload
def add(a: SparseTensor, b: TensorLike, threshold: TensorLike = 0) -> Tensor: ...
@overload
def add(a: TensorLike, b: SparseTensor, threshold: TensorLike = 0) -> Tensor: ...
@translates_memory_errors
def add(a: Any, b: Any, threshold: TensorLike = 0) -> SparseTensor | Tensor:
    """Add two tensors of one shape and dtype, of which one or both are sparse.

    Parameters
    ----------
    a, b : SparseTensor or array_like
        The terms. Entries may come in any order, and repeats add up.
    threshold : real scalar, default 0
        Where two sparse tensors both have an entry, their sum is dropped if its magnitude is below
        this. It has no effect if a term is dense.

    Returns
    -------
    SparseTensor or Tensor
        The sum: sparse and in row-major order if both terms are sparse, or else dense.

    Raises
    ------
    InvalidArgumentError
        If the terms differ in shape or dtype, or do not hold numbers.
    TypeError
        If neither is a SparseTensor.

    Examples
    --------
    >>> a, b = mk.sparse.from_dense([[1, 0], [2, 3]]), mk.sparse.from_dense([[4, 5], [0, -3]])
    >>> mk.sparse.add(a, b).values.numpy().tolist()
    [5, 5, 2, 0]
    >>> mk.sparse.add(a, b, threshold=1).values.numpy().tolist()
    [5, 5, 2]
    """
    sp, other = (a, b) if isinstance(a, SparseTensor) else (b, a)
    check_sparse(sp)
    if not is_sparse(other):
        return _plus_dense(sp, other)
    # Convert the threshold here: the op would round a Python number to the values' dtype.
    limit = threshold if is_inferring() else as_operand(threshold)
    return SparseTensor._from_coalesced(summed(Parts(*parts_of(a)), Parts(*parts_of(b)), limit))


def _plus_dense(sp: SparseTensor, other: TensorLike) -> Tensor:
    dense = convert(other, None if hasattr(other, "dtype") else sp.dtype, "the dense term")
    if dense.dtype != sp.dtype or not dtypes.is_numeric(sp.dtype):
        raise InvalidArgumentError(
            f"The terms must be numbers of one dtype, got {sp.dtype} and {dense.dtype}"
        )
    if not shapes.compatible(sp.shape, None if dense.shape is shapes.UNKNOWN else dense.shape):
        raise InvalidArgumentError(
            f"The terms must have one shape, got {sp.shape} and {dense.shape}; to broadcast, add "
            "to the sparse term's .to_dense()"
        )
    if is_inferring():
        return infer(sp.dtype, shapes.known(shapes.merge(sp.shape, dense.shape)))
    total: Tensor = sp.to_dense() + dense
    return total


@translates_memory_errors
def softmax(sp_input: SparseTensor, name: str | None = None) -> SparseTensor:
    """Compute the softmax of the entries along the last axis. Gaps take no part.

    As in `mapkit.softmax`, an entry of `-inf` gets 0, and entries of `inf` share all the weight.

    Parameters
    ----------
    sp_input : SparseTensor
        Floats, of rank 2 or more. Entries may come in any order, and repeats add up first.
    name : str, optional
        Ignored.

    Returns
    -------
    SparseTensor
        The weights, in row-major order.

    Raises
    ------
    InvalidArgumentError
        If the values are not floats, or the rank is below 2.
    TypeError
        If `sp_input` is not a SparseTensor.

    Examples
    --------
    >>> logits = mk.sparse.from_dense([[3.0, 0.0, 3.0], [0.0, -9.0, 0.0]])
    >>> mk.sparse.softmax(logits).to_dense().numpy().tolist()
    [[0.5, 0.0, 0.5], [0.0, 1.0, 0.0]]
    """
    parts = Parts(*parts_of(sp_input))
    if dtypes.kind_of(sp_input.dtype) == "f":  # the softmax op refuses other dtypes
        parts = coalesced(parts)
    return SparseTensor._from_coalesced(parts._replace(values=raw_ops.SparseSoftmax(*parts)))
