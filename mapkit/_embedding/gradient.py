"""Gradients by key, and the reads of an embedding that give rise to them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._base.messages import naming_memory
from mapkit._lookup.layout import Layout, own
from mapkit._native.recorder import record, recording
from mapkit._native.tensor import Tensor, adopt, from_strings
from mapkit._native.text.strings import concatenate
from mapkit._stores.embedding import distinct
from mapkit._stores.key_codec import KeyCodec
from mapkit._tensor.inputs import select
from mapkit.generated import trainable as ops


class SparseGradient:
    """Row `values[i]` is the gradient of the row of `keys[i]`. A tape gives each key once."""

    def __init__(self, keys: Any, values: Any) -> None:
        self._keys, self.values = keys, values
        self._layout: Layout | None = None  # while the keys are a tensor of ours

    @classmethod
    def _of(cls, layout: Layout, keys: Tensor, values: Tensor) -> "SparseGradient":
        self = cls(keys, values._array)
        self._layout = layout
        return self

    @property
    def keys(self) -> Any:
        if self._layout is not None:
            self._keys, self._layout = self._layout.to_array(self._keys), None
        return self._keys

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        return dtypes.refuse_as_array(self, dtype, "use its .values")

    def __repr__(self) -> str:
        return f"SparseGradient(keys={self.keys!r}, values={self.values!r})"


SparseGradient.__module__ = "mapkit"


class Part(NamedTuple):
    """Distinct keys, and their gradients."""

    keys: Tensor
    values: Tensor


def merged(parts: Sequence[Part]) -> Part:
    if len(parts) == 1:
        return parts[0]
    keys: Tensor | Array
    with naming_memory("adding up gradients"):
        values = np.concatenate([part.values._array for part in parts])
        if parts[0].keys.dtype is dtypes.string:
            keys = from_strings(concatenate([part.keys._strings for part in parts]), (len(values),))
        else:
            keys = np.concatenate([part.keys._array for part in parts])
    return Part(*ops.EmbeddingGrad(keys, adopt(values)))


class Read(NamedTuple):
    """The arguments of one lookup, which is of bags if it has splits."""

    keys: Any
    row_splits: Any = None
    weights: Any = None
    mode: str = "mean"

    def kept(self) -> "Read":
        """Safe from changes to the caller's arrays."""
        return Read(own(self.keys), own(self.row_splits), own(self.weights), self.mode)

    def rows_gradient(self, gradient: Any, absent: Array | None) -> Part:
        """The keys that `absent` flags read as zeros, and so get none."""
        if self.row_splits is None:
            part = Part(*ops.EmbeddingGrad(self.keys, gradient))
        else:  # with every key, since absent ones still count towards a bag's divisor
            part = Part(*ops.EmbeddingBagsGrad(self.keys, gradient, *self[1:]))
        if absent is None:
            return part
        with naming_memory("computing gradients"):
            codec = KeyCodec(self.keys.dtype, ())
            _, places = distinct(codec.key_bytes, codec.encode(self.keys))
            kept = np.flatnonzero(np.bincount(places, absent) == 0)
            return Part(select(part.keys, kept), adopt(part.values._array[kept]))

    def weights_gradient(self, rows: Any, gradient: Any) -> Tensor:
        slopes = ops.EmbeddingBagsWeightsGrad(rows, gradient, *self[1:])
        return slopes if self.weights.shape else adopt(np.asarray(slopes._array.sum()))


def read_rule(result: Tensor, source: Tensor, read: Read, rows: Tensor | None) -> Any:
    absent = result._residual

    def backward(gradient: Tensor) -> tuple[list[Part], Tensor | None]:
        slopes = None if rows is None else read.weights_gradient(rows, gradient)
        if slopes is not None and recording:
            record(lambda _: _refuse_second_order, (source, gradient, read.weights), slopes)
        return [read.rows_gradient(gradient, absent)], slopes

    return backward


def _refuse_second_order(gradient: Tensor) -> NoReturn:
    raise TypeError("The gradient of a bag's weights cannot be differentiated again")
