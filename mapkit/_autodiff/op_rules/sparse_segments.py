"""Gradient rules of the segment sums, and of their gradient ops."""

from collections.abc import Callable, Sequence
from functools import partial

from mapkit import raw_ops
from mapkit._autodiff.numpy_rules.shaping import cast
from mapkit._autodiff.values import Backward
from mapkit._kernels.sparse_entries import as_int64, summable
from mapkit._kernels.sparse_segments import divisors
from mapkit._native.embedding.row_math import Mode
from mapkit._native.tensor import Tensor, adopt


def _combine(
    op: Callable[..., Tensor], _: Tensor, data: Tensor, indices: Tensor, ids: Tensor, *__: Tensor
) -> Backward:
    count = len(data)
    return lambda gradient: (op(gradient, indices, ids, count),)


def _spread(
    mode: Mode, _: object, grad: Tensor, indices: Tensor, ids: Tensor, *__: Tensor
) -> Backward:
    """The ids need not be sorted, so the sum is a gradient op's, with the two vectors swapped."""
    count = len(grad)

    def backward(gradient: Tensor, *_: None) -> tuple[Tensor]:
        sums = raw_ops.SparseSegmentSumGrad(gradient, ids, indices, count)
        if mode == Mode.SUM:
            return (sums,)
        by = divisors(mode, as_int64(ids), count).astype(summable(sums._array[:0]).dtype)
        return (cast(sums / by.reshape(-1, *[1] * (sums.ndim - 1)), sums.dtype),)

    return backward


def _spread_to_used(
    mode: Mode, result: Sequence[Tensor], grad: Tensor, indices: Tensor, ids: Tensor, _: Tensor
) -> Backward:
    return _spread(mode, result, grad, adopt(result[1]._array.searchsorted(indices._array)), ids)


sparse_segment_sum = partial(_combine, raw_ops.SparseSegmentSumGrad)
sparse_segment_sum_with_num_segments = sparse_segment_sum
sparse_segment_sum_grad = partial(_spread, Mode.SUM)
sparse_segment_sum_grad_v2 = partial(_spread_to_used, Mode.SUM)
sparse_segment_mean = partial(_combine, raw_ops.SparseSegmentMeanGrad)
sparse_segment_mean_with_num_segments = sparse_segment_mean
sparse_segment_mean_grad = partial(_spread, Mode.MEAN)
sparse_segment_mean_grad_v2 = partial(_spread_to_used, Mode.MEAN)
sparse_segment_sqrt_n = partial(_combine, raw_ops.SparseSegmentSqrtNGrad)
sparse_segment_sqrt_n_with_num_segments = sparse_segment_sqrt_n
sparse_segment_sqrt_n_grad = partial(_spread, Mode.SQRTN)
sparse_segment_sqrt_n_grad_v2 = partial(_spread_to_used, Mode.SQRTN)
