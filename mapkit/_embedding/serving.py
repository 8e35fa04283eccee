"""Makes the read-only rows that `Embedding.for_serving` gives."""

from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType
from mapkit._stores.embedding import EmbeddingTable, Rows, new_rows
from mapkit._stores.local import count_keys, keys_at, pieces
from mapkit.errors import InvalidArgumentError

SERVING_DTYPES: frozenset[DType] = frozenset(
    [dtypes.float32, dtypes.float16, dtypes.int8, dtypes.float64]
)
_PIECE_NUMBERS = 1 << 20  # converted at a time, so that the copies stay small
# The plain quotient rounds up, and 127 steps of it would be infinite.
_LARGEST_SCALE = np.nextafter(np.finfo(np.float32).max / np.float32(127), np.float32(0))


def read_dtype(stored: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype of the results, for rows that are stored in this one."""
    return dtypes.float64 if stored == dtypes.float64 else dtypes.float32


def stored_width(stored: np.dtype[Any], dim: int) -> int:
    """The numbers in a stored row. An int8 row ends with the four bytes of its scale."""
    return dim + 4 * (stored == dtypes.int8)


def empty_rows(key_dtype: DType, stored: np.dtype[Any], dim: int) -> Rows:
    return new_rows(key_dtype, read_dtype(stored), dim, stored_dtype=stored)


def rows_for_serving(table: EmbeddingTable, stored: np.dtype[Any]) -> Rows:
    keys, weights, _ = table.store.export()
    store = empty_rows(table.key_dtype, stored, len(table.zeros))
    store.reserve(count := count_keys(store.key_bytes, keys))
    for piece in pieces(count, _PIECE_NUMBERS // store.dim + 1):
        part = keys_at(keys, np.arange(piece.start, piece.stop))
        store.insert(part, _packed(weights[piece], stored))
    store.seal()
    return store


def _packed(rows: Array, stored: np.dtype[Any]) -> Array:
    with np.errstate(over="ignore"):
        floats = rows.astype(dtypes.float32 if stored == dtypes.int8 else stored, copy=False)
    if (floats is not rows or stored == dtypes.int8) and not np.isfinite(floats).all():
        number = rows[~np.isfinite(floats)][0]
        raise InvalidArgumentError(f"A row holds {number}, which cannot be served as {stored}")
    if stored != dtypes.int8:
        return floats
    scales = np.minimum(np.abs(floats).max(axis=1, keepdims=True) / np.float32(127), _LARGEST_SCALE)
    steps = np.rint(floats / np.where(scales > 0, scales, 1)).clip(-127, 127).astype(np.int8)
    return np.concatenate([steps, scales.view(np.int8)], axis=1)
