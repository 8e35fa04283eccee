"""The in-process stores other than HashMap, and helpers for batches of keys."""

from collections.abc import Iterator, Sequence

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._native.table.hashmap import HashMap
from mapkit._native.table.keyset import KeySet
from mapkit._native.text.strings import Strings, borrow, concatenate, take
from mapkit._stores.protocols import Keys
from mapkit.errors import DataLossError

MISSING = np.array(-1, np.int64)
# `distinct` reserves room for at most this many keys, since a long batch may be mostly repeats.
_MOST_RESERVED = 1 << 15
# Long work is split into pieces of this many entries, so that Ctrl-C can interrupt it.
_PIECE = 1 << 20


class Numbering(KeySet):
    """A vocabulary's store. A key's id is its row number, so no values are stored."""

    def find(
        self, keys: Keys, defaults: Array, shape: tuple[int, ...], present: Array | None = None
    ) -> Array:
        return self.find_rows(keys, defaults, present).reshape(shape)

    def export(self, lent: bool = False) -> tuple[Keys, Array, Array | None]:
        keys, _, index = super().export(lent)
        return keys, np.arange(len(keys), dtype=np.int64), index


class MappedStrings(KeySet):
    """A store whose values are strings in a mapped file, `row_length` strings for each key."""

    def __init__(self, key_bytes: int, data: Array, offsets: Array, row_length: int) -> None:
        self._data, self._offsets, self._row_length = data, offsets, row_length

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._data.nbytes + self._offsets.nbytes

    def find(
        self, keys: Keys, defaults: Array, shape: tuple[int, ...], present: Array | None = None
    ) -> Array:
        rows = self.find_rows(keys, MISSING, present)
        found = np.broadcast_to(defaults, shape).reshape(len(rows), self._row_length).copy()
        found[rows >= 0] = self._values(rows[rows >= 0])
        return found.reshape(shape)

    def export(self, lent: bool = False) -> tuple[Keys, Array, Array | None]:
        keys, _, index = super().export(lent)
        return keys, self._values(np.arange(len(keys))), index

    def _values(self, rows: Array) -> Array:
        positions = rows[:, None] * self._row_length + np.arange(self._row_length)
        try:
            return take(self._data, self._offsets, positions.ravel()).to_array(positions.shape)
        except ValueError as error:
            raise DataLossError(f"{self.source} is damaged: {error}") from None


def pieces(count: int, most: int = _PIECE) -> Iterator[slice]:
    return (slice(start, min(start + most, count)) for start in range(0, count, most))


def count_keys(key_bytes: int, keys: Keys) -> int:
    return len(keys) if isinstance(keys, Strings) else keys.nbytes // key_bytes


def distinct(key_bytes: int, keys: Keys) -> tuple[KeySet, Array]:
    """Return the distinct keys in order of first occurrence, and each key's index among them."""
    seen = KeySet(key_bytes)
    seen.reserve(min(count_keys(key_bytes, keys), _MOST_RESERVED))
    return seen, seen.add(keys)


def keys_at(keys: Keys, positions: Array) -> Keys:
    """The keys at these positions. An array must have one row for each key."""
    return take(*keys.buffers(), positions) if isinstance(keys, Strings) else keys[positions]


def join_keys(key_bytes: int, parts: Sequence[Keys]) -> Keys:
    if not key_bytes:
        return concatenate([part for part in parts if isinstance(part, Strings)])
    arrays = [part.ravel() for part in parts if isinstance(part, np.ndarray)]
    return np.concatenate([each.view(np.uint8).reshape(-1, key_bytes) for each in arrays])


def fill(entries: HashMap, keys: Keys, values: Array) -> int:
    """Insert entries into an empty map, reserving room first. Return how many were given."""
    if isinstance(keys, Strings):
        count, (data, offsets) = len(keys), keys.buffers()
    else:
        data = keys.ravel().view(np.uint8).reshape(-1, entries.key_bytes)
        count = len(data)
    entries.reserve(count, data.nbytes)
    if count <= _PIECE:
        entries.insert(keys, values)
        return count
    for piece in pieces(count):
        if isinstance(keys, Strings):
            bounds = offsets[piece.start : piece.stop + 1]
            entries.insert(borrow(data[bounds[0] :], bounds), values.reshape(count, -1)[piece])
        else:
            entries.insert(data[piece], values.reshape(count, -1)[piece])
    return count
