"""Zeros and sums for every kind of gradient: arrays, maps, lists and arrays of those."""

from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeAlias

import numpy as np

from mapkit import _shapes as shapes
from mapkit._base import dtypes
from mapkit._native.recorder import record, recording
from mapkit._native.tensor import Tensor, adopt
from mapkit._native.tensor_list import TensorList, unset_list
from mapkit._native.tensor_map import TensorMap
from mapkit._tensor.variants import variant_array
from mapkit.errors import InvalidArgumentError

Backward: TypeAlias = Callable[..., Sequence[Tensor | None]]
# A generator that adds two containers. It yields each pair of elements to add and is sent their
# sum, so that deep nesting needs no recursion.
_Summation: TypeAlias = Generator[tuple[Tensor, Tensor], Tensor, Tensor]


def zeros_like(like: Tensor) -> Tensor:
    if isinstance(like.dtype, np.dtype):
        return adopt(np.zeros(like.shape, like.dtype))
    if isinstance(like, TensorList):
        return unset_list(like.element_dtype, like.element_shape, len(like))
    if isinstance(like, TensorMap):
        return TensorMap()
    if like.dtype is not dtypes.variant:
        return like._twin()  # no gradient will reach a string or a table
    return variant_array(map(zeros_like, like._array.flat), like.shape)


def as_gradient(gradient: Tensor | None, like: Tensor) -> Tensor:
    """Return `gradient`, or zeros for None. It may come from a user, so check it against `like`."""
    if gradient is None:
        return zeros_like(like)
    if type(like) is Tensor and gradient.dtype is like.dtype and gradient.shape == like.shape:
        return gradient
    if _describe(gradient) != _describe(like):
        raise InvalidArgumentError(
            f"The gradient for {_describe(like)} cannot be {_describe(gradient)}"
        )
    return gradient


def add_alike(first: Tensor, second: Tensor) -> Tensor:
    """The sum of two values of one kind, dtype and shape. Containers may nest to any depth."""
    if type(first) is Tensor and first.dtype is not dtypes.variant:
        total = _add_numbers(first, second)
    elif isinstance(first, list):
        # An embedding's gradient is a list of KeyGradients. Only the tape holds it, so extend it.
        first += second
        return first
    else:
        total = _add_containers(first, second)
    if recording:
        record(_pass_to_both, (first, second), total)
    return total


def _pass_to_both(total: Tensor) -> Backward:
    return lambda gradient: (gradient, gradient)


def _mismatch(first: Tensor, second: Tensor) -> InvalidArgumentError:
    return InvalidArgumentError(f"Cannot add {_describe(first)} to {_describe(second)}")


def _check_shapes(first: shapes.PartialShape, second: shapes.PartialShape) -> None:
    if not shapes.compatible(first, second):
        raise InvalidArgumentError(f"Cannot add lists with elements of shapes {first} and {second}")


def _describe(value: Tensor) -> str:
    if isinstance(value, TensorList):
        return f"a TensorList of {len(value)} {value.element_dtype}"
    return (
        "a TensorMap" if isinstance(value, TensorMap) else f"{value.dtype} of shape {value.shape}"
    )


def _add_numbers(first: Tensor, second: Tensor) -> Tensor:
    dtype = first.dtype
    if first.shape != second.shape or dtype != second.dtype or not isinstance(dtype, np.dtype):
        raise _mismatch(first, second)
    return adopt(np.asarray(first._array + second._array))


def _add_containers(first: Tensor, second: Tensor) -> Tensor:
    if type(first) is TensorMap and type(second) is TensorMap:
        joined = first._with_sole_entry_of(second)
        if joined is not None:
            return joined
    pending = [_summation(first, second)]
    total: Any = None
    while pending:
        try:
            first, second = pending[-1].send(total)
        except StopIteration as finished:
            pending.pop()
            total = finished.value
            continue
        if first.dtype is dtypes.variant:
            pending.append(_summation(first, second))
            total = None
        else:
            total = _add_numbers(first, second)
    result: Tensor = total
    return result


def _summation(first: Tensor, second: Tensor) -> _Summation:
    """Add the smaller container into the larger, so that the cost is that of the smaller."""
    if isinstance(first, TensorMap) and isinstance(second, TensorMap):
        return _sum_maps(first, second) if len(first) >= len(second) else _sum_maps(second, first)
    if isinstance(first, TensorList) and isinstance(second, TensorList):
        is_alike = len(first) == len(second) and first.element_dtype == second.element_dtype
        if not is_alike:
            raise _mismatch(first, second)
        _check_shapes(first.element_shape, second.element_shape)
        is_larger = first._weight >= second._weight
        return _sum_lists(first, second) if is_larger else _sum_lists(second, first)
    if first.shape and (first.shape, first.dtype) == (second.shape, second.dtype):
        return _sum_arrays(first, second)
    raise _mismatch(first, second)


def _sum_maps(total: TensorMap, smaller: TensorMap) -> _Summation:
    for key, value in smaller._entries():
        present = total._get(key)
        total = total._with(key, value if present is None else (yield present, value))
    return total._twin()


def _sum_lists(total: TensorList, smaller: TensorList) -> _Summation:
    sums = []
    for index, element in smaller._entries():
        present = total._get(index)
        _check_shapes(element.shape, total.element_shape)
        sums.append((index, element if present is None else (yield present, element)))
    return total._with_all(len(total), sums)


def _sum_arrays(first: Tensor, second: Tensor) -> _Summation:
    sums = []
    for pair in zip(first._array.flat, second._array.flat, strict=True):
        sums.append((yield pair))
    return variant_array(sums, first.shape)
