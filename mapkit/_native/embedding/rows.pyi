from typing import Any, Self

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._native.table.keyset import KeySet
from mapkit._native.text.strings import Strings

class EmbeddingRows(KeySet):
    dtype: np.dtype[Any]
    dim: int
    max_size: int
    steps: int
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
    ) -> Self: ...
    @property
    def row_bytes(self) -> int: ...
    def split(self, rows: Array) -> tuple[Array, Array]: ...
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
        self, keys: Array | Strings, weights: Array, moments: Array | None = None
    ) -> None: ...
    def remove(self, keys: Array | Strings) -> None: ...
    def update(
        self,
        keys: Array | Strings,
        gradients: Array,
        rate: float,
        eps: float = 0,
        beta1: float = 0,
        beta2: float = 0,
        decay: float = 0,
    ) -> bool: ...
    def snapshot(self) -> tuple[Array | Strings, Array, Array, Array, Array, int]: ...
    def resume(self, order: Array, counters: Array, steps: int) -> None: ...
