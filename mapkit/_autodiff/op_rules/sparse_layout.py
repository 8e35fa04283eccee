"""Gradient rules of the ops that move a sparse tensor's entries."""

import itertools
from collections.abc import Sequence

import numpy as np

from mapkit import raw_ops
from mapkit._autodiff.numpy_rules.elementwise import where
from mapkit._autodiff.numpy_rules.shaping import concatenate, reshape, scatter_add, unbroadcast
from mapkit._autodiff.values import Backward, as_gradient, zeros_like
from mapkit._base.dtypes import Array
from mapkit._native.recorder import is_recorded
from mapkit._native.tensor import Tensor


def _inverse(order: Array) -> Array:
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places


def _zero_except(is_kept: Array, gradient: Tensor) -> Tensor:
    return where(is_kept, gradient, zeros_like(gradient))


def _flags_except(positions: Array, count: int) -> Array:
    flags = np.ones(count, bool)
    flags[positions] = False
    return flags


def sparse_to_dense(
    result: Tensor, _: Tensor, __: Tensor, values: Tensor, default: Tensor, is_validated: bool
) -> Backward:
    positions, wants_default = result._residual, is_recorded(default)

    def backward(gradient: Tensor) -> tuple[Tensor, Tensor | None]:
        flat, of_default = reshape(gradient, -1), None
        of_values = flat[positions]
        if not is_validated:  # only the last value of a repeated index is in the result
            lasts = np.unique(positions[::-1], return_index=True)[1]
            of_values = _zero_except(~_flags_except(lasts, len(positions))[::-1], of_values)
        if wants_default:
            of_default = unbroadcast(
                _zero_except(_flags_except(positions, len(flat)), flat), default
            )
        return unbroadcast(of_values, values), of_default

    return backward


def sparse_reorder(result: Sequence[Tensor], *_: Tensor) -> Backward:
    order = result[1]._residual
    return lambda _, gradient: (gradient[_inverse(order)],)


def sparse_concat(
    result: Sequence[Tensor], _: object, values: list[Tensor], *__: object
) -> Backward:
    order, bounds = result[1]._residual, list(itertools.accumulate(map(len, values), initial=0))

    def backward(_: None, gradient: Tensor, __: None) -> list[Tensor]:
        places = _inverse(order)
        return [gradient[places[start:stop]] for start, stop in itertools.pairwise(bounds)]

    return backward


def sparse_split(result: Sequence[Tensor], *_: object) -> Backward:
    values = slice(len(result) // 3, 2 * len(result) // 3)  # between the indices and the shapes
    parts = result[values]

    def backward(*gradients: Tensor | None) -> tuple[Tensor]:
        joined = concatenate(list(map(as_gradient, gradients[values], parts)))
        return (joined[_inverse(parts[0]._residual)],)

    return backward


def sparse_fill_empty_rows(result: Sequence[Tensor], *_: Tensor) -> Backward:
    places = result[3]
    return lambda _, gradient, *__: raw_ops.SparseFillEmptyRowsGrad(places, gradient)


def sparse_fill_empty_rows_grad(
    result: Sequence[Tensor], places: Tensor, gradients: Tensor
) -> Backward:
    def backward(of_values: Tensor | None, of_default: Tensor | None) -> tuple[Tensor]:
        given = scatter_add(as_gradient(of_values, result[0]), places, gradients)
        is_filled = _flags_except(places._array, len(gradients))
        return (given if of_default is None else where(is_filled, of_default, given),)

    return backward
