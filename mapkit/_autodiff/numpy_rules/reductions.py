"""np.sum, np.mean, np.max and np.min on tensors, with their gradients."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from mapkit._autodiff.numpy_rules.shaping import broadcast_to, cast, record_unary, reshape
from mapkit._base.dtypes import Array, float32, is_bfloat16
from mapkit._native.recorder import recording
from mapkit._native.tensor import Tensor, adopt

Axes = int | tuple[int, ...] | None


def _reduction(
    reduce: Callable[..., Any], share: Callable[[Array, Array, Axes], Any] | None
) -> Callable[..., Tensor]:
    """Make a differentiable reduction.

    `share(elements, result, axis)` is the derivative of the result by each element. None means 1.
    """

    def reduced(a: Tensor, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        if not isinstance(a.dtype, np.dtype):
            raise TypeError(f"np.{reduce.__name__} does not apply to {a.dtype}")
        if is_bfloat16(a.dtype):  # NumPy would add in bfloat16, where 256 + 1 is 256.
            return cast(reduced(cast(a, float32), axis, keepdims=keepdims), a.dtype)
        axis = copy.deepcopy(axis) if recording else axis
        kept = np.asarray(reduce(a._array, axis, keepdims=True))
        result = adopt(kept if keepdims else kept.squeeze(axis if kept.ndim else None))

        def backward(gradient: Tensor) -> Tensor:
            spread = broadcast_to(reshape(gradient, kept.shape), a.shape)
            return spread if share is None else spread * share(a._array, kept, axis)

        return record_unary(result, a, backward)

    return reduced


def _share_of_ties(elements: Array, extreme: Array, axis: Axes) -> Array:
    is_extreme = (elements == extreme) | np.isnan(elements)
    shares: Array = np.asarray(is_extreme / is_extreme.sum(axis, keepdims=True), elements.dtype)
    return shares


total = _reduction(np.sum, None)
mean = _reduction(np.mean, lambda elements, result, axis: result.size / max(elements.size, 1))
maximum = _reduction(np.max, _share_of_ties)
minimum = _reduction(np.min, _share_of_ties)
