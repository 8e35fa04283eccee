"""Gradient rules of the embedding ops.

The gradient of an embedding is a list of KeyGradients, and two are added by concatenation.
"""

from typing import Any, NoReturn

import numpy as np

from mapkit._autodiff.sparse_gradient import KeyGradients
from mapkit._native.recorder import record, recording
from mapkit._native.tensor import Tensor, adopt


def _make_backward(result: Tensor, handle: Any, weights: Tensor | None) -> Any:
    """A function from the result's gradient to those of the handle and of the weights."""
    # Move the read from the result to the tape, so that freeing the tape lets its rows be evicted.
    (read, learns, weights_learn), result._residual = result._residual, None

    def backward(gradient: Tensor) -> tuple[list[KeyGradients] | None, Tensor | None]:
        given = gradient._array.reshape(-1, gradient.shape[-1])
        of_rows = of_weights = None
        if learns:
            [(keys, sums)] = read.gradients([given])
            distinct = handle.codec.decode(keys, (len(sums),))
            of_rows = [KeyGradients(distinct, adopt(sums), tuple(read.holds))]
        if weights is not None and weights_learn:
            each = read.weights_gradient(0, given)
            of_weights = adopt(each if weights.shape else np.asarray(each.sum()))
            if recording:
                record(lambda _: _refuse_second_order, (handle, gradient, weights), of_weights)
        return of_rows, of_weights

    return backward


def embedding_lookup(result: Tensor, handle: Tensor, *_: object) -> Any:
    backward = _make_backward(result, handle, None)
    return lambda gradient: backward(gradient)[:1]


def embedding_bags(result: Tensor, handle: Tensor, *arguments: Any) -> Any:
    *_, weights, _mode, _admit = arguments
    return _make_backward(result, handle, weights)


embedding_read = embedding_bags


def _refuse_second_order(gradient: Tensor) -> NoReturn:
    raise TypeError("The gradient of a bag's weights cannot be differentiated again")
