"""sigmoid, softmax and logsumexp. Each is computed on arrays, and recorded as one step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from mapkit._autodiff.numpy_rules.shaping import cast, record_unary, reshape
from mapkit._base.dtypes import Array
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._inputs.convert import TensorLike, convert
from mapkit._native.recorder import is_recorded
from mapkit._native.tensor import Tensor, adopt


def _as_floats(value: TensorLike, function: str) -> Tensor:
    x = convert(value, None, "x")
    if not isinstance(x.dtype, np.dtype) or x.dtype.kind == "c":
        raise TypeError(f"mk.{function} takes real numbers, not {x.dtype}")
    return adopt(x._array.astype(np.float64)) if x.dtype.kind in "biu" else x


def _widened(x: Tensor) -> Array:
    """The elements in at least 32 bits: in float16, 2048 + 1 is 2048."""
    array = x._array
    return array.astype(np.float32) if array.itemsize < 4 else array


def _narrowed(array: Any, like: Tensor) -> Tensor:
    return adopt(np.asarray(array, like._array.dtype))


def _axes(axis: Any, x: Tensor) -> tuple[int, ...]:
    return normalize_axis_tuple(axis, x._array.ndim)


@translates_memory_errors
def sigmoid(x: TensorLike) -> Tensor:
    """Compute the logistic function, `1 / (1 + exp(-x))`, of each element.

    The value and its derivatives are finite for every `x` but NaN, and accurate in both tails.

    Parameters
    ----------
    x : array_like
        Real numbers.

    Returns
    -------
    Tensor
        Values from 0 to 1, in the shape and dtype of `x`. Integers give float64.

    Raises
    ------
    TypeError
        If `x` does not hold real numbers.

    Examples
    --------
    >>> mk.sigmoid([-1000.0, 0.0, 1000.0])
    Tensor([0. , 0.5, 1. ], shape=(3,), dtype=float32)
    """
    logits = _as_floats(x, "sigmoid")
    array = _widened(logits)
    odds = np.exp(-np.abs(array))  # at most 1, so this cannot overflow
    result = _narrowed(np.where(array < 0, odds, 1) / (1 + odds), logits)
    return record_unary(result, logits, lambda gradient: gradient * _sigmoid_slope(logits, odds))


def _sigmoid_slope(x: Tensor, odds: Array) -> Tensor:
    """The derivative. Written as `s * (1 - s)`, it would be 0 as soon as `s` rounds to 1."""
    slope = _narrowed(odds / np.square(1 + odds), x)
    return record_unary(slope, x, lambda gradient: gradient * slope * np.tanh(x * -0.5))


def _exponentials(x: Tensor, axes: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """Return `exp(x - peak)`, its sum and `peak`, which is the maximum over `axes`."""
    array = _widened(x)
    peak = np.maximum.reduce(array, axes, keepdims=True, initial=-np.inf)
    with np.errstate(over="ignore", invalid="ignore"):
        shifted = array - peak
    has_infinity = np.isinf(peak).any()
    if has_infinity:  # inf - inf is NaN. Entries of inf tie, and those of -inf count for nothing.
        shifted = np.where(np.isinf(array) & (array == peak), np.minimum(array, 0), shifted)
    terms = np.exp(shifted)
    total = np.add.reduce(terms, axes, keepdims=True)
    # The peak adds 1 to the sum, so this changes only a slice that is empty or wholly masked.
    return terms, np.maximum(total, 1) if has_infinity else total, peak


def _record_softmax(weights: Array, x: Tensor, axes: tuple[int, ...]) -> Tensor:
    result = _narrowed(weights, x)

    def backward(gradient: Tensor) -> Tensor:
        if not (is_recorded(gradient) or is_recorded(result)):  # Arrays are faster than tensors.
            return _narrowed(_softmax_gradient(gradient._array, weights, axes), x)
        wide = weights.dtype
        return cast(_softmax_gradient(cast(gradient, wide), cast(result, wide), axes), x.dtype)

    return record_unary(result, x, backward)


def _softmax_gradient(gradient: Any, weights: Any, axes: tuple[int, ...]) -> Any:
    return weights * (gradient - (gradient * weights).sum(axes, keepdims=True))


@translates_memory_errors
def softmax(x: TensorLike, axis: int | Sequence[int] = -1) -> Tensor:
    """Compute `exp(x) / sum(exp(x))` along an axis, without overflow.

    An entry of `-inf` is masked: its weight and its gradient are 0, even if the whole slice is
    masked. Entries of `inf` share all the weight equally.

    Parameters
    ----------
    x : array_like
        Real numbers.
    axis : int or sequence of int, default -1
        The axis or axes over which the result sums to 1.

    Returns
    -------
    Tensor
        The weights, in the shape and dtype of `x`. Integers give float64.

    Raises
    ------
    TypeError
        If `x` does not hold real numbers, or `axis` is None.
    numpy.exceptions.AxisError
        If `x` has no such axis.

    Examples
    --------
    >>> mk.softmax([1000.0, 1000.0, -np.inf])
    Tensor([0.5, 0.5, 0. ], shape=(3,), dtype=float32)
    """
    if axis is None:
        raise TypeError(
            "mk.softmax needs an axis: None is the last one in TensorFlow, but all of them in SciPy"
        )
    logits = _as_floats(x, "softmax")
    axes = _axes(axis, logits)
    terms, total, _ = _exponentials(logits, axes)
    return _record_softmax(terms / total, logits, axes)


@translates_memory_errors
def logsumexp(
    x: TensorLike, axis: int | Sequence[int] | None = None, keepdims: bool = False
) -> Tensor:
    """Compute `log(sum(exp(x)))` along an axis, without overflow.

    Its gradient is `softmax(x, axis)`. A slice that is empty, or all `-inf`, gives `-inf` and a
    gradient of 0.

    Parameters
    ----------
    x : array_like
        Real numbers.
    axis : int or sequence of int, optional
        The axis or axes to sum over. By default, all of them.
    keepdims : bool, default False
        Whether those axes stay in the result, with size 1.

    Returns
    -------
    Tensor
        The result, in the dtype of `x`. Integers give float64.

    Raises
    ------
    TypeError
        If `x` does not hold real numbers.
    numpy.exceptions.AxisError
        If `x` has no such axis.

    Examples
    --------
    >>> logits = mk.constant([[1000.0, 0.0], [-np.inf, 3.0]])
    >>> mk.logsumexp(logits, axis=1).numpy().tolist()
    [1000.0, 3.0]
    """
    logits = _as_floats(x, "logsumexp")
    axes = tuple(range(logits._array.ndim)) if axis is None else _axes(axis, logits)
    terms, total, peak = _exponentials(logits, axes)
    kept = np.asarray(peak + np.log(total))

    def backward(gradient: Tensor) -> Any:
        return reshape(gradient, kept.shape) * _record_softmax(terms / total, logits, axes)

    result = _narrowed(kept if keepdims else kept.squeeze(axes), logits)
    return record_unary(result, logits, backward)


# Pickles then use the public names, which never move.
sigmoid.__module__ = softmax.__module__ = logsumexp.__module__ = "mapkit"
