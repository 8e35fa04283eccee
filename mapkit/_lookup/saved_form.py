"""Moves a table's entries into a State, and back."""

import math
from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._base.progress import report
from mapkit._native.table.hashmap import HashMap
from mapkit._native.table.keyset import INDEX_LAYOUT, KeySet
from mapkit._native.tensor import Tensor, adopt
from mapkit._native.text.strings import Strings
from mapkit._saving.state import State
from mapkit._stores.key_codec import KeyCodec
from mapkit._stores.local import MappedStrings, Numbering, pieces
from mapkit._stores.protocols import Store
from mapkit._stores.table import Table

_Check = Callable[[Tensor, str], Any]
_PIECE_BYTES = 1 << 21  # few enough to be still in the CPU cache when they are inserted


def put_keys(state: State, codec: KeyCodec, keys: Array | Strings, index: Array | None) -> None:
    state.settings["size"] = len(keys)
    state.put("keys", codec.decode(keys, (len(keys), *codec.shape)))
    if index is not None and codec.stores_keys_as_given:
        state.settings["index_layout"], state.arrays["index"] = INDEX_LAYOUT, index


def put_entries(state: State, table: Table) -> None:
    keys, values, index = table.readable().export(lent=True)
    put_keys(state, table.codec, keys, index)
    state.put("values", adopt(values.reshape(len(keys), *table.value_shape), table.value_dtype))


def can_be_mapped(state: State) -> bool:
    if state.settings.get("index_layout") != INDEX_LAYOUT or "index" not in state.arrays:
        return False
    # A file that another tool rewrote may have its index at an unaligned offset.
    return bool(state.arrays["index"].ctypes.data % 8 == 0)


def map_keys(state: State, entries: KeySet, codec: KeyCodec, values: Array | None) -> None:
    assert state.mapped_from is not None
    if not codec.stores_keys_as_given:
        raise ValueError("such keys have no saved index")
    if codec.dtype is dtypes.string:
        keys = state.flat("keys.bytes", dtypes.uint8)
        offsets = state.flat("keys.offsets", dtypes.int64)
    else:
        keys, offsets = state.flat("keys", codec.dtype), None
    entries.map_saved(state.mapped_from, state.flat("index", dtypes.uint8), keys, offsets, values)


def read_saved_keys(
    state: State, entries: KeySet, codec: KeyCodec, row_bytes: int
) -> Iterator[tuple[slice, Tensor]]:
    """The saved keys, a piece at a time, for the caller to add to the empty `entries`."""
    size = state.count("size")
    text_bytes = state.arrays["keys.bytes"].size if codec.dtype is dtypes.string else 0
    entries.reserve(size, text_bytes + size * codec.key_bytes)
    entry_bytes = 8 + row_bytes + codec.key_bytes + text_bytes // max(size, 1)
    for piece in pieces(size, max(1, _PIECE_BYTES // entry_bytes)):
        count = piece.stop - piece.start
        yield piece, state.get("keys", codec.dtype, (count, *codec.shape), piece.start)
        report(piece.stop, size)
    if len(entries) != size:
        raise ValueError("a key occurs twice")
    if state.mapped_from is not None:
        entries.freeze(state.mapped_from)


def restore_entries(state: State, table: Table, check_keys: _Check, check_values: _Check) -> None:
    """Fill a new table with the saved entries, or map them if the state allows it."""
    codec = table.codec
    entries = cast("HashMap | Numbering", table.new_store() if table.store is None else table.store)
    if state.mapped_from is not None and can_be_mapped(state):
        table.store = _map_entries(state, table, entries)
        return
    row_bytes = math.prod(table.value_shape) * dtypes.storage_dtype(table.value_dtype).itemsize
    for piece, keys in read_saved_keys(state, entries, codec, row_bytes):
        encoded = table.encode(check_keys(keys, "keys"))
        values = state.get(
            "values", table.value_dtype, (len(keys), *table.value_shape), piece.start
        )
        if isinstance(entries, HashMap):
            entries.insert(encoded, check_values(values, "values")._array)
            continue
        if state.settings.get("has_repeats"):
            ids = entries.append(encoded) + np.arange(len(keys))
        else:
            ids = entries.add(encoded)
        if not np.array_equal(ids, values._array):
            raise ValueError("a vocabulary's ids are not 0, 1, 2...")
    if table.kind == "static" and isinstance(entries, HashMap):
        entries.seal()
    table.store = entries


def _map_entries(state: State, table: Table, entries: HashMap | Numbering | MappedStrings) -> Store:
    values = None
    if table.value_dtype is dtypes.string:
        texts = state.flat("values.bytes", dtypes.uint8), state.flat("values.offsets", dtypes.int64)
        entries = MappedStrings(table.codec.key_bytes, *texts, math.prod(table.value_shape))
    elif not isinstance(entries, Numbering):
        values = state.get(
            "values", table.value_dtype, (state.count("size"), *table.value_shape)
        )._array
    map_keys(state, entries, table.codec, values)
    return entries
