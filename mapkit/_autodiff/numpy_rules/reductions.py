"""Sums, means, extremes, running sums and norms of tensors, with their gradients."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from mapkit._autodiff.numpy_rules.elementwise import where
from mapkit._autodiff.numpy_rules.shaping import broadcast_to, cast, record_unary, reshape, take
from mapkit._base import dtypes
from mapkit._base.dtypes import Array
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
        if dtypes.is_bfloat16(a.dtype):  # NumPy would add in bfloat16, where 256 + 1 is 256.
            return cast(reduced(cast(a, dtypes.float32), axis, keepdims=keepdims), a.dtype)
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


def cumsum(a: Tensor, axis: int | None = None, dtype: Any = None) -> Any:
    if not isinstance(a.dtype, np.dtype):
        return NotImplemented
    if dtype is not None:
        if np.dtype(dtype).kind in "biuO":
            return NotImplemented
        a = cast(a, np.dtype(dtype))
    if axis is None or not a.ndim:
        a = reshape(a, -1)
    along = 0 if axis is None else normalize_axis_index(axis, a.ndim)
    backwards, own = (*[slice(None)] * along, slice(None, None, -1)), a.dtype

    def backward(gradient: Tensor) -> Tensor:
        if dtypes.is_half(own):  # Sum in float32: in float16, 2048 + 1 is 2048.
            gradient = cast(gradient, dtypes.float32)
        return cast(take(cumsum(take(gradient, backwards), along), backwards), own)

    sums = np.cumsum(dtypes.widened(a._array), along)
    return record_unary(
        adopt(sums.astype(a._array.dtype) if dtypes.is_bfloat16(own) else sums), a, backward
    )


def norm(x: Tensor, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    """Vector norms and the Frobenius norm, of real numbers."""
    if not isinstance(x.dtype, np.dtype) or x.dtype.kind == "c":
        return NotImplemented
    if dtypes.is_bfloat16(x.dtype):  # NumPy uses float64. The cast's gradient narrows it again.
        x = cast(x, dtypes.float64)
    ord = ord._array if isinstance(ord, Tensor) else ord
    # Pass the caller's arguments unchanged: the result's last bit depends on their types.
    norms = np.asarray(np.linalg.norm(x._array, ord, axis, keepdims))
    ord = ord.item() if isinstance(ord, np.ndarray | np.generic) else ord
    axes = tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
    if ord in (None, "fro", "f"):
        ord = 2
    elif len(axes) != 1:
        return NotImplemented
    result = adopt(norms)
    kept_shape = norms.shape if keepdims else np.expand_dims(norms, axes).shape

    def backward(gradient: Tensor) -> Any:
        slope = _norm_slope(x, reshape(result, kept_shape), ord, axes)
        return reshape(gradient, kept_shape) * slope

    return record_unary(result, x, backward)


def _norm_slope(x: Tensor, norms: Tensor, order: float, axes: tuple[int, ...]) -> Any:
    """The derivative of a norm by each element. It is 0 where there is none, as for `abs`."""
    elements, is_zero = x._array, norms._array == 0
    if order == 2:
        if not is_zero.any():
            return x / norms
        return where(is_zero, 0, x) / where(is_zero, 1, norms)
    if order == 0:
        return np.zeros_like(elements)
    if order == 1:
        return np.sign(elements)
    if abs(order) == np.inf:
        return np.sign(elements) * _share_of_ties(np.abs(elements), norms._array, axes)
    is_flat = is_zero | (elements == 0)
    ratios = where(is_flat, 1, abs(x)) / where(is_flat, 1, norms)
    return np.where(is_flat, 0, np.sign(elements)) * ratios ** (order - 1)
