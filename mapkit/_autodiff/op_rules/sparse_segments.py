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


def _segment_rule(
    op: Callable[..., Tensor], _: Tensor, data: Tensor, indices: Tensor, ids: Tensor, *__: Tensor
) -> Backward:
    count = len(data)
    return lambda gradient: (op(gradient, indices, ids, count),)


def _segment_grad_rule(
    mode: Mode, _: object, grad: Tensor, indices: Tensor, ids: Tensor, *__: Tensor
) -> Backward:
    """The ids may be unsorted, so sum with SparseSegmentSumGrad, swapping `ids` and `indices`."""
    count = len(grad)

    def backward(gradient: Tensor, *_: None) -> tuple[Tensor]:
        sums = raw_ops.SparseSegmentSumGrad(gradient, ids, indices, count)
        if mode == Mode.SUM:
            return (sums,)
        by = divisors(mode, as_int64(ids), count).astype(summable(sums._array[:0]).dtype)
        return (cast(sums / by.reshape(-1, *[1] * (sums.ndim - 1)), sums.dtype),)

    return backward


def _segment_grad_v2_rule(
    mode: Mode, result: Sequence[Tensor], grad: Tensor, indices: Tensor, ids: Tensor, _: Tensor
) -> Backward:
    return _segment_grad_rule(
        mode, result, grad, adopt(result[1]._array.searchsorted(indices._array)), ids
    )


sparse_segment_sum = partial(_segment_rule, raw_ops.SparseSegmentSumGrad)
sparse_segment_sum_with_num_segments = sparse_segment_sum
sparse_segment_sum_grad = partial(_segment_grad_rule, Mode.SUM)
sparse_segment_sum_grad_v2 = partial(_segment_grad_v2_rule, Mode.SUM)
sparse_segment_mean = partial(_segment_rule, raw_ops.SparseSegmentMeanGrad)
sparse_segment_mean_with_num_segments = sparse_segment_mean
sparse_segment_mean_grad = partial(_segment_grad_rule, Mode.MEAN)
sparse_segment_mean_grad_v2 = partial(_segment_grad_v2_rule, Mode.MEAN)
sparse_segment_sqrt_n = partial(_segment_rule, raw_ops.SparseSegmentSqrtNGrad)
sparse_segment_sqrt_n_with_num_segments = sparse_segment_sqrt_n
sparse_segment_sqrt_n_grad = partial(_segment_grad_rule, Mode.SQRTN)
sparse_segment_sqrt_n_grad_v2 = partial(_segment_grad_v2_rule, Mode.SQRTN)
