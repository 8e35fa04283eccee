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
    save_id: int
    tracks_changes: bool
    is_crowded: bool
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
        stored_dtype: np.dtype[Any],
    ) -> Self: ...
    @property
    def row_bytes(self) -> int: ...
    @property
    def is_for_serving(self) -> bool: ...
    @property
    def has_changed(self) -> bool: ...
    def seal(self) -> None: ...
    def counts(self) -> tuple[int, ...]: ...
    def add_lookups(self, lookups: int, misses: int) -> None: ...
    def admit_keys(self, keys: Array | Strings) -> None: ...
    def find(
        self,
        keys: Array | Strings,
        defaults: Array,
        shape: tuple[int, ...],
        present: Array | None = None,
    ) -> Array: ...
    def read_rows(
        self, keys: Array | Strings, defaults: Array, shape: tuple[int, ...], admit: bool
    ) -> tuple[Array, Array | None]: ...
    def read_bags(
        self, keys: Array | Strings, splits: Array, weights: Array, mode: int, admit: bool
    ) -> tuple[Array, Array | None]: ...
    def insert(
        self,
        keys: Array | Strings,
        weights: Array,
        moments: Array | None = None,
        stamps: Array | None = None,
    ) -> None: ...
    def remove(self, keys: Array | Strings) -> None: ...
    def update(self, keys: Array | Strings, gradients: Array, *rates: float) -> bool: ...
    def set_bounds(self, min_count: int, max_size: int) -> None: ...
    def track_changes(self) -> None: ...
    def decay_counts(self, factor: float) -> None: ...
    def evict_unused(self, steps: int) -> Strings: ...
