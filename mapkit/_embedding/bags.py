"""Groups keys into bags, and leaves padding and nulls out of them."""

from typing import Any, NamedTuple

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._base.messages import naming_memory
from mapkit._lookup.layout import Layout, own
from mapkit._native.table.keyset import KeySet
from mapkit._native.tensor import Tensor
from mapkit._stores.key_codec import KeyCodec
from mapkit._tensor.batch import Batch
from mapkit._tensor.column import any_of
from mapkit._tensor.inference import is_inferring
from mapkit._tensor.ragged import Ragged
from mapkit._tensor.records import to_python
from mapkit.errors import InvalidArgumentError


class Bags(NamedTuple):
    """The arguments that group a lookup's rows into bags and pool them."""

    row_splits: Any
    weights: Any
    mode: str


class Padding:
    """The key that stands for no key."""

    def __init__(self, layout: Layout, key: Any, name: str) -> None:
        self.tensor = layout.kept(key, name)
        if self.tensor.shape != ():
            raise InvalidArgumentError(f"{name} must be one key, got {key!r:.60}")
        self._layout, self._codec = layout, KeyCodec(layout.dtype, ())
        self._set = KeySet(self._codec.key_bytes)
        if isinstance(self.tensor, Tensor):
            self._set.add(self._codec.encode(self.tensor))

    def __reduce__(self) -> tuple[Any, ...]:
        return Padding, (self._layout, self.key, "padding_key")

    @property
    def key(self) -> Any:
        return to_python(self._layout.to_array(self.tensor))

    def among(self, keys: Tensor) -> Array:
        return self._set.contains(self._codec.encode(keys)).reshape(keys.shape)


def trainable(layout: Layout, batch: Batch) -> Any:
    """The tensor of a batch whose keys could all be stored, apart from its nulls."""
    if (nulls := batch.nulls) is None:
        return layout.storable(batch, "keys", "keys")
    batch.require_present("keys", skipped=nulls)
    return layout.checked(batch.tensor, "keys")


def kept_keys(batch: Batch, padding: Padding | None) -> Array | None:
    """The flat positions of the keys that are neither null nor padding; or None, if that is all."""
    if (padding is None and batch.absent is None) or is_inferring():
        return None
    with naming_memory("leaving padding out"):
        padded = None if padding is None else padding.among(batch.tensor)
        if padded is not None and batch.absent is not None:
            padded &= ~batch.absent  # a placeholder may equal the padding key
        skipped = any_of(batch.nulls, padded)
        return np.flatnonzero(~skipped) if skipped is not None and skipped.any() else None


def unknown_among(batch: Batch, kept: Array | None) -> Array | None:
    """Flags those of the kept keys that the dtype cannot hold, if there are any."""
    if batch.absent is None:
        return None
    with naming_memory("leaving padding out"):
        unknown = batch.absent.reshape(-1)[slice(None) if kept is None else kept]
        return unknown if unknown.any() else None


def splits_after(kept: Array, splits: Array) -> Array:
    """The row splits of the same bags, once they have only the keys that are kept."""
    return np.searchsorted(kept, splits)


def splits_of(batch: Batch, row_splits: Any) -> Any:
    """The row splits that were given, or else those of ragged keys."""
    if batch.rows is None:
        return row_splits
    if not isinstance(batch.rows, Ragged):
        raise InvalidArgumentError("An embedding takes no sparse tensor; pass its .values")
    if row_splits is not None:
        raise InvalidArgumentError("Ragged keys are bags already, so leave out row_splits")
    return batch.rows.row_splits


def owned(keys: Tensor, bags: Bags | None) -> tuple[Tensor, Bags | None]:
    """Copy the keys and weights, so that the backward pass sees no later change to them.

    Call this before the lookup, so that no key has been admitted if the copy fails.
    """
    return own(keys), bags and bags._replace(weights=own(bags.weights))
