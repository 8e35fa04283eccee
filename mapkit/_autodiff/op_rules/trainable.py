"""Gradient rules of the embedding ops.

The gradient of an embedding is a list of KeyGradients, and two are added by concatenation.
"""

from typing import Any, NoReturn

import numpy as np

from mapkit._autodiff.sparse_gradient import KeyGradients
from mapkit._base.messages import naming_memory
from mapkit._kernels.trainable import residual_of
from mapkit._native.recorder import record, recording
from mapkit._native.tensor import Tensor, adopt
from mapkit._stores.key_codec import KeyCodec
from mapkit._stores.local import distinct
from mapkit._tensor.column import select
from mapkit.generated import trainable as ops


class LookupGradient:
    """The gradients of one read. `bags` are its row splits, weights and mode, if it has any."""

    def __init__(self, result: Tensor, keys: Tensor, *bags: Any) -> None:
        self._keys, self._bags = keys, bags
        self._absent, self._rows = residual_of(result)

    def of_rows(self, gradient: Any) -> KeyGradients:
        # Absent keys are dropped last, since they still count towards a bag's divisor.
        if self._bags:
            keys, sums = ops.EmbeddingBagsGrad(self._keys, gradient, *self._bags)
        else:
            keys, sums = ops.EmbeddingGrad(self._keys, gradient)
        if self._absent is None:
            return KeyGradients(keys, sums)
        with naming_memory("computing gradients"):
            codec = KeyCodec(keys.dtype, ())
            _, places = distinct(codec.key_bytes, codec.encode(self._keys))
            kept = np.flatnonzero(np.bincount(places, self._absent) == 0)
            return KeyGradients(select(keys, kept), adopt(sums._array[kept]))

    def of_weights(self, gradient: Any) -> Tensor | None:
        """The gradient of the bags' weights, or None if they were not watched during the read."""
        if self._rows is None:
            return None
        weights_gradient = ops.EmbeddingBagsWeightsGrad(self._rows, gradient, *self._bags)
        return (
            weights_gradient
            if self._bags[1].shape
            else adopt(np.asarray(weights_gradient._array.sum()))
        )


def embedding_lookup(result: Tensor, handle: Tensor, keys: Tensor, *_: object) -> Any:
    lookup = LookupGradient(result, keys)
    return lambda gradient: ([lookup.of_rows(gradient)],)


def embedding_bags(
    result: Tensor,
    handle: Tensor,
    keys: Tensor,
    row_splits: Tensor,
    weights: Tensor,
    mode: bytes,
    admit: bool,
) -> Any:
    lookup = LookupGradient(result, keys, row_splits, weights, mode)

    def backward(gradient: Tensor) -> tuple[list[KeyGradients], Tensor | None]:
        weights_gradient = lookup.of_weights(gradient)
        if weights_gradient is not None and recording:
            record(lambda _: _refuse_second_order, (handle, gradient, weights), weights_gradient)
        return [lookup.of_rows(gradient)], weights_gradient

    return backward


def _refuse_second_order(gradient: Tensor) -> NoReturn:
    raise TypeError("The gradient of a bag's weights cannot be differentiated again")
