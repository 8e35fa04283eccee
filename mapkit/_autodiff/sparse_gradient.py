"""The gradient of an embedding, as keys and their rows."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._inputs.convert import constant
from mapkit._native.tensor import Tensor, adopt
from mapkit._tensor.selection import concatenate
from mapkit.generated import trainable as ops


@translates_memory_errors
class SparseGradient:
    """The gradient of an Embedding: a row of values for each key that was read.

    `tape.gradient(loss, embedding)` returns one in which the keys are distinct.
    `Embedding.apply_gradients` takes one, and checks it.

    Parameters
    ----------
    keys : array_like
        The keys. The gradients of a repeated key are summed.
    values : array_like
        `values[i]` is the gradient of the row of `keys[i]`. It is kept as the attribute `values`.

    Examples
    --------
    >>> emb = mk.Embedding(1, optimizer=mk.optimizers.SGD())
    >>> with mk.GradientTape() as tape:
    ...     loss = np.sum(emb([7, 3, 7]))
    >>> gradient = tape.gradient(loss, emb)
    >>> gradient.keys.tolist(), gradient.values.tolist()
    ([7, 3], [[2.0], [1.0]])
    """

    values: Array | Any  # an array from a tape, or else whatever the constructor was given
    _holds: tuple[Any, ...] = ()  # these keep the rows from being evicted before their step

    def __init__(self, keys: Any, values: Any) -> None:
        self._keys, self.values = keys, values
        # A tape leaves the keys as a tensor. This layout converts them on first access.
        self._layout: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: each for name, each in vars(self).items() if name != "_holds"}

    @property
    @translates_memory_errors
    def keys(self) -> Array | Any:
        """The keys whose rows have a gradient."""
        layout, keys = self._layout, self._keys
        if layout is not None and isinstance(keys, Tensor):  # else they are converted already
            self._keys, self._layout = layout.to_array(keys), None
        return self._keys

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        return dtypes.refuse_as_array(self, dtype, "use its .values")

    def __repr__(self) -> str:
        return f"SparseGradient(keys={self.keys!r}, values={self.values!r})"


SparseGradient.__module__ = "mapkit"


class KeyGradients(NamedTuple):
    """Distinct keys, and their gradients. A tape gathers a list of these, one for each read."""

    keys: Tensor
    values: Tensor
    holds: tuple[Any, ...] = ()


def no_rows(handle: Any) -> KeyGradients:
    """The gradient of an embedding that was not read."""
    rows = np.empty((0, *handle.value_shape), handle.value_dtype)
    return KeyGradients(constant([], handle.key_dtype), adopt(rows))


def merged(parts: Sequence[KeyGradients]) -> KeyGradients:
    if len(parts) == 1:
        return parts[0]
    keys, values, holds = zip(*parts, strict=True)
    summed = ops.EmbeddingGrad(concatenate(list(keys)), concatenate(list(values)))
    return KeyGradients(*summed, tuple(itertools.chain(*holds)))


class KeyedSource:
    """The base class by which a tape recognizes an Embedding, which it cannot import."""

    __slots__ = ()
    _handle: Any
    _keys: Any  # its Layout


def sparse_gradient(source: KeyedSource | Tensor, parts: list[KeyGradients]) -> SparseGradient:
    keys, values, holds = merged(parts)
    is_embedding = isinstance(source, KeyedSource)
    gradient = SparseGradient(keys if is_embedding else keys._array, values._array)
    gradient._layout, gradient._holds = source._keys if is_embedding else None, holds  # type: ignore[union-attr]
    return gradient
