from typing import Any, Self

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._native.table.keyset import KeySet
from mapkit._native.text.strings import Strings

class EmbeddingRows(KeySet):
    dtype: np.dtype[Any]
    dim: int
    stored_dtype: np.dtype[Any]
    max_size: int
    min_count: int
    steps: int
    tracks_changes: bool
    is_for_serving: bool
    is_crowded: bool
    is_ordered: bool
    def __new__(
        cls,
        key_bytes: int,
        dtype: np.dtype[Any],
        dim: int,
        optimizer: bytes,
        deviation: float,
        seed: int,
        min_count: int,
        max_size: int,
        counters: int,
        counts_exactly: bool,
        stored_dtype: np.dtype[Any],
    ) -> Self: ...
    @property
    def row_bytes(self) -> int: ...
    @property
    def optimizer(self) -> bytes: ...
    def seal(self) -> None: ...
    def counts(self) -> tuple[int, ...]: ...
    def add_lookups(self, lookups: int, misses: int) -> None: ...
    def counts_of(self, keys: Array | Strings) -> Array: ...
    def find(
        self,
        keys: Array | Strings,
        defaults: Array,
        shape: tuple[int, ...],
        present: Array | None = None,
    ) -> Array: ...
    def put(
        self,
        keys: Array | Strings,
        weights: Array,
        moments: Array | None = None,
        stamps: Array | None = None,
        held: KeySet | None = None,
    ) -> None: ...
    def remove(self, keys: Array | Strings) -> None: ...
    def set_optimizer(self, optimizer: bytes) -> None: ...
    def put_bounds(self, min_count: int, max_size: int, held: KeySet | None) -> None: ...
    def track_changes(self) -> None: ...
    def decay_counts(self, factor: float) -> None: ...
    def evict_unused(self, steps: int) -> Strings: ...
