"""Tells padding and nulls from keys, and finds the bags of ragged keys."""

from typing import Any

from mapkit._base.dtypes import Array
from mapkit._inputs.batch import Batch
from mapkit._inputs.column import any_of
from mapkit._inputs.ragged import Ragged
from mapkit._inputs.records import to_python
from mapkit._lookup.layout import Layout
from mapkit._native.table.keyset import KeySet
from mapkit._native.tensor import Tensor
from mapkit._stores.key_codec import KeyCodec
from mapkit._tensor.inference import is_inferring
from mapkit.errors import InvalidArgumentError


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


def padding_among(batch: Batch, padding: Padding | None) -> Array | None:
    """Flags the keys that are null or the padding key, or gives None if there is none."""
    if (padding is None and batch.absent is None) or is_inferring():
        return None
    padded = None if padding is None else padding.among(batch.tensor)
    if padded is not None and batch.absent is not None:
        padded &= ~batch.absent  # a placeholder may equal the padding key
    flags = any_of(batch.nulls, padded)
    return flags if flags is not None and flags.any() else None


def splits_of(batch: Batch, row_splits: Any) -> Any:
    """The row splits that were given, or else those of ragged keys."""
    if batch.rows is None:
        return row_splits
    if not isinstance(batch.rows, Ragged):
        raise InvalidArgumentError("An embedding takes no sparse tensor; pass its .values")
    if row_splits is not None:
        raise InvalidArgumentError("Ragged keys are bags already, so leave out row_splits")
    return batch.rows.row_splits
