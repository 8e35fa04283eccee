"""Gradient rules of a sparse tensor's sums and products."""

from collections.abc import Sequence

import numpy as np

from mapkit import raw_ops
from mapkit._autodiff.numpy_rules.shaping import reshape, transpose
from mapkit._autodiff.refusal import refuse_gradient
from mapkit._autodiff.values import Backward
from mapkit._kernels.sparse_entries import as_int64
from mapkit._native.recorder import is_recorded
from mapkit._native.tensor import Tensor, adopt


def sparse_reduce_sum(result: Tensor, *_: object) -> Backward:
    targets = result._residual
    return lambda gradient: (reshape(gradient, -1)[targets],)


def sparse_reduce_sum_sparse(result: Sequence[Tensor], *_: object) -> Backward:
    targets = result[1]._residual
    return lambda _, gradient, __: (gradient[targets],)


def sparse_tensor_dense_mat_mul(
    result: Tensor,
    indices: Tensor,
    values: Tensor,
    shape: Tensor,
    b: Tensor,
    adjoint_a: bool,
    adjoint_b: bool,
) -> Backward:
    if result._array.dtype.kind == "c":
        return refuse_gradient("a sparse product of complex numbers")
    wants_values, wants_b = is_recorded(values), is_recorded(b)

    def backward(gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        of_values = of_b = None
        if wants_values:
            rows = transpose(b) if adjoint_b else b
            factors = (rows, gradient) if adjoint_a else (gradient, rows)
            of_values = raw_ops.SampledMatMul(adopt(as_int64(indices)), *factors)
        if wants_b:
            of_b = raw_ops.SparseTensorDenseMatMul(indices, values, shape, gradient, not adjoint_a)
            of_b = transpose(of_b) if adjoint_b else of_b
        return of_values, of_b

    return backward


def sampled_mat_mul(_: Tensor, indices: Tensor, a: Tensor, b: Tensor) -> Backward:
    shape, wants_a, wants_b = adopt(np.array([len(a), len(b)])), is_recorded(a), is_recorded(b)
    return lambda gradient: (
        raw_ops.SparseTensorDenseMatMul(indices, gradient, shape, b) if wants_a else None,
        raw_ops.SparseTensorDenseMatMul(indices, gradient, shape, a, True) if wants_b else None,
    )
