"""The object behind an embedding's handle, and its store in this process."""

from typing import Any

import numpy as np

from mapkit._base.dtypes import Array, DType
from mapkit._base.violations import Violation
from mapkit._native.embedding.row_math import RULES as RULES
from mapkit._native.embedding.rows import EmbeddingRows
from mapkit._native.embedding.snapshots import take_whole
from mapkit._native.text.strings import Strings, concatenate
from mapkit._stores.key_codec import KeyCodec
from mapkit._stores.local import count_keys, distinct
from mapkit._stores.protocols import Keys, RowStore
from mapkit._stores.table import Table


class Rows(EmbeddingRows):
    def require_room(self, keys: Keys) -> None:
        if 0 < self.max_size < count_keys(self.key_bytes, keys):
            count = len(distinct(self.key_bytes, keys)[0])
            if count > self.max_size:
                raise Violation("fits_max_size", count, self.max_size)

    def insert(
        self, keys: Keys, weights: Array, moments: Array | None = None, stamps: Array | None = None
    ) -> None:
        self.require_room(keys)
        super().insert(keys, weights, moments, stamps)

    def evict_unused(self, steps: int) -> Strings:
        if not self.tracks_changes:
            raise Violation("tracks_changes")
        return super().evict_unused(steps)

    def export(self, lent: bool = False) -> tuple[Keys, Array, Array | None]:
        taken = take_whole(self, with_extras=False)
        if isinstance(taken.keys, Strings):
            keys: Keys = concatenate([taken.keys])
        else:
            keys = taken.keys.view(np.uint8).reshape(-1, self.key_bytes).copy()
        if self.stored_dtype != np.int8:
            return keys, taken.weights.astype(self.dtype), None
        steps, scales = np.split(taken.weights, [self.dim], axis=1)
        with np.errstate(all="ignore"):  # as in a lookup, whatever scales a file held
            return keys, steps * scales.copy().view(np.float32), None


class EmbeddingTable(Table):
    store: RowStore

    def __init__(
        self, key_dtype: DType, dtype: np.dtype[Any], dim: int, optimizer: bytes, store: RowStore
    ) -> None:
        super().__init__("embedding", key_dtype, dtype, (dim,), store=store)
        self.optimizer, self.zeros = optimizer, np.zeros(dim, dtype)


def new_rows(
    key_dtype: DType,
    dtype: np.dtype[Any],
    dim: int,
    optimizer: bytes = b"sgd",
    init_std: float = 0,
    seed: int = 0,
    min_count: int = 1,
    max_size: int = -1,
    counters: int = 0,
    stored_dtype: np.dtype[Any] | None = None,
) -> Rows:
    """Make a store from AnonymousEmbedding's attrs. By default, a row holds only its weights."""
    drawing, bounds = (init_std, seed % 2**64), (min_count, max(max_size, 0), counters)
    key_bytes, stored = (
        KeyCodec(key_dtype, ()).key_bytes,
        dtype if stored_dtype is None else stored_dtype,
    )
    return Rows(key_bytes, dtype, dim, optimizer, *drawing, *bounds, stored)
