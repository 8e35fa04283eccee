"""The object behind an embedding's handle."""

from typing import Any

import numpy as np

from mapkit._base.dtypes import Array, DType
from mapkit._base.violations import Violation
from mapkit._native.embedding.row_math import Rule
from mapkit._native.embedding.rows import EmbeddingRows
from mapkit._native.table.keyset import KeySet
from mapkit._native.text.strings import Strings, concatenate
from mapkit._stores.table import Table

RULES = {b"sgd": Rule.SGD, b"adagrad": Rule.ADAGRAD, b"adam": Rule.ADAM}

_MOST_RESERVED = 1 << 15  # a longer batch may be mostly repeats


def _count(key_bytes: int, keys: Array | Strings) -> int:
    return len(keys) if isinstance(keys, Strings) else keys.nbytes // key_bytes


def distinct(key_bytes: int, keys: Array | Strings) -> tuple[KeySet, Array]:
    """The keys that occur, in order of first sight, and the place of each among them."""
    seen = KeySet(key_bytes)
    seen.reserve(min(_count(key_bytes, keys), _MOST_RESERVED))
    return seen, seen.add(keys)


class Rows(EmbeddingRows):
    def require_room(self, keys: Array | Strings) -> None:
        if 0 < self.max_size < _count(self.key_bytes, keys):
            count = len(distinct(self.key_bytes, keys)[0])
            if count > self.max_size:
                raise Violation("fits_max_size", count, self.max_size)

    def insert(self, keys: Array | Strings, weights: Array, moments: Array | None = None) -> None:
        self.require_room(keys)
        super().insert(keys, weights, moments)

    def export(self, lent: bool = False) -> tuple[Array | Strings, Array, Array | None]:
        keys, rows, _ = super().export(lent=True)
        if isinstance(keys, Strings):
            keys = concatenate([keys])
        else:
            keys = keys.view(np.uint8).reshape(-1, self.key_bytes).copy()
        return keys, self.split(rows)[0].copy(), None

    def split(self, rows: Array) -> tuple[Array, Array]:
        """Views of the weights and of the moments, in the bytes of whole rows."""
        matrix = rows.reshape(-1, self.row_bytes).view(self.dtype)
        moments = matrix[:, self.dim : self.dim * (1 + self.rule)]
        return matrix[:, : self.dim], moments.reshape(len(matrix), self.rule, self.dim)


class EmbeddingTable(Table):
    entries: Any  # Rows

    def __init__(
        self,
        key_dtype: DType,
        value_dtype: np.dtype[Any],
        dim: int,
        optimizer: bytes,
        init_std: float,
        seed: int,
        min_count: int,
        max_size: int,
        counters: int,
    ) -> None:
        super().__init__("embedding", key_dtype, value_dtype, (dim,))
        self.optimizer, self.zeros = optimizer, np.zeros(dim, value_dtype)
        drawing, bounds = (init_std, seed % 2**64), (min_count, max(max_size, 0), counters)
        self.entries = Rows(
            self.codec.key_bytes, value_dtype, dim, RULES[optimizer], *drawing, *bounds
        )
