"""Makes the read-only rows that `Embedding.for_serving` gives."""

from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType
from mapkit._embedding import history
from mapkit._native.embedding.resuming import resume
from mapkit._native.embedding.snapshots import Snapshot, take_whole
from mapkit._stores.embedding import Rows, new_rows
from mapkit._stores.local import keys_at, pieces
from mapkit.errors import InvalidArgumentError

SERVING_DTYPES: frozenset[DType] = frozenset(
    [dtypes.float32, dtypes.float16, dtypes.int8, dtypes.float64]
)
_PIECE_NUMBERS = 1 << 20  # converted at a time, so that the copies stay small
# float32's max / 127 rounds up, so 127 times that scale would overflow. Use the float below it.
_LARGEST_SCALE = np.nextafter(np.finfo(np.float32).max / np.float32(127), np.float32(0))


def read_dtype(stored: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype that lookups give for rows that are stored as `stored`."""
    return dtypes.float64 if stored == dtypes.float64 else dtypes.float32


def stored_width(stored: np.dtype[Any], dim: int) -> int:
    """The numbers in a stored row. An int8 row ends with the four bytes of its scale."""
    return dim + 4 if stored == dtypes.int8 else dim


def empty_rows(key_dtype: DType, stored: np.dtype[Any], dim: int) -> Rows:
    return new_rows(key_dtype, read_dtype(stored), dim, stored_dtype=stored)


def rows_for_serving(source: Rows, key_dtype: DType, stored: np.dtype[Any]) -> Rows:
    """A copy of the weights, in the same order and at the same place in their chain of deltas."""
    taken = take_whole(source, history.new_save_id(), for_training=False)
    store = empty_rows(key_dtype, stored, source.dim)
    store.reserve(taken.size)
    for piece in pieces(taken.size, _PIECE_NUMBERS // store.dim + 1):
        keys = keys_at(taken.keys, np.arange(piece.start, piece.stop))
        store.put(keys, pack_rows(source.unpacked(taken.weights[piece]), stored))
    resume(store, history.of_copy(taken, taken.steps))
    store.seal()
    return store


def stored_rows(source: Rows, key_dtype: DType) -> tuple[Array, Array, Array | None]:
    """Return the integer keys, the rows in their stored dtype, and the scales of int8 rows."""
    taken = take_whole(source, 0, for_training=False)
    keys = np.asarray(taken.keys).view(dtypes.storage_dtype(key_dtype)).reshape(taken.size)
    if source.stored_dtype != dtypes.int8:
        return keys, taken.weights, None
    steps, scales = np.split(taken.weights, [source.dim], axis=1)
    return keys, steps, scales.copy().view(np.float32)


def convert_delta(store: Rows, delta: Snapshot) -> Snapshot:
    """Convert a delta for a serving copy: keep only the weights, in the copy's stored dtype."""
    taken = history.of_copy(delta, delta.steps)
    taken.keys, taken.places, taken.size = delta.keys, delta.places, delta.size
    taken.weights, taken.ancestors = pack_rows(delta.weights, store.stored_dtype), delta.ancestors
    return taken


def pack_rows(rows: Array, stored: np.dtype[Any]) -> Array:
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
