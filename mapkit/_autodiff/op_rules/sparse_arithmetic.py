"""Gradient rules of the sum of sparse tensors, of its gradient op and of the sparse softmax."""

from collections.abc import Sequence

import numpy as np

from mapkit import raw_ops
from mapkit._autodiff.numpy_rules.shaping import cast, concatenate, scatter_add
from mapkit._autodiff.values import Backward, as_gradient
from mapkit._base import dtypes
from mapkit._native.tensor import Tensor


def sparse_add(
    result: Sequence[Tensor],
    a_indices: Tensor,
    _: Tensor,
    __: Tensor,
    b_indices: Tensor,
    *___: Tensor,
) -> Backward:
    indices = result[0]
    return lambda _, gradient, __: raw_ops.SparseAddGrad(gradient, a_indices, b_indices, indices)


def sparse_add_grad(result: Sequence[Tensor], gradients: Tensor, *_: Tensor) -> Backward:
    def backward(*given: Tensor | None) -> tuple[Tensor]:
        positions = np.concatenate([each._residual for each in result])
        joined, is_found = concatenate(list(map(as_gradient, given, result))), positions >= 0
        return (scatter_add(joined[is_found], positions[is_found], gradients),)

    return backward


def sparse_softmax(result: Tensor, *_: Tensor) -> Backward:
    order, is_first = result._residual

    def backward(gradient: Tensor) -> tuple[Tensor]:
        rows = np.empty_like(order)
        rows[order] = is_first.cumsum() - 1
        dtype = dtypes.float32 if dtypes.is_half(result.dtype) else result.dtype
        weights, gradient = cast(result, dtype), cast(gradient, dtype)
        means = scatter_add(gradient * weights, rows, weights)
        return (cast(weights * (gradient - means[rows]), result.dtype),)

    return backward
