"""Gradient rules of SparseSlice and SparseSliceGrad."""

import numpy as np

from mapkit import raw_ops
from mapkit._autodiff.values import Backward
from mapkit._native.tensor import Tensor


def sparse_slice(
    result: tuple[Tensor, ...],
    indices: Tensor,
    values: Tensor,
    shape: Tensor,
    start: Tensor,
    _: Tensor,
) -> Backward:
    kept = result[0]
    return lambda _, gradient, __: (raw_ops.SparseSliceGrad(gradient, indices, start, kept),)


def sparse_slice_grad(
    result: Tensor, _: Tensor, inputs: Tensor, start: Tensor, outputs: Tensor
) -> Backward:
    def backward(gradient: Tensor) -> tuple[Tensor]:
        paired = raw_ops.SparseSliceGrad(np.ones(len(outputs), np.int8), inputs, start, outputs)
        return (gradient[np.flatnonzero(paired._array)],)

    return backward
