"""Makes one shard of any number from a checkpoint of any other number."""

import math
from typing import Any

import numpy as np

from mapkit._base.dtypes import Array, as_dtype, string
from mapkit._native.table.keyset import KeySet
from mapkit._native.table.partition import deal
from mapkit._native.text.strings import borrow, concatenate, take
from mapkit._saving.file_format import SavedFile
from mapkit._saving.manifest import Checkpoint, sources
from mapkit._saving.saveable import KINDS, restoring
from mapkit._saving.state import State
from mapkit._stores.key_codec import KeyCodec
from mapkit._stores.local import pieces

_BY_ROW = ("keys", "values", "moments")
_ALIKE = ("key_dtype", "key_shape", "value_dtype", "value_shape", "dtype", "dim")
_PIECE_BYTES = 1 << 22  # read at a time, so that a shard needs no room for the keys of others


def share_of(total: int, shard: int, count: int) -> int:
    """The shares add up to the total."""
    return (total + shard) // count


def load_empty(checkpoint: Checkpoint) -> Any:
    """A table with the checkpoint's settings, and none of its entries."""
    with checkpoint.open(0) as file:
        state = _with_rows(_without_rows(file), [_read_rows(file, slice(0, 0))], np.zeros(0))
    with restoring(checkpoint.folder):
        return _restored(state, checkpoint, 0, 1)


def load_shard(checkpoint: Checkpoint, shard: int, count: int) -> Any:
    if count == len(checkpoint.files):
        with checkpoint.open(shard) as file, file.verifying():
            return KINDS[file.kind]._from_state(file.state())
    with restoring(checkpoint.folder):
        return _restored(_gathered(checkpoint, shard, count), checkpoint, shard, count)


def _gathered(checkpoint: Checkpoint, shard: int, count: int) -> State:
    """This shard's rows of each file, one file's after another's."""
    joined, parts, ranks = None, [], [np.zeros(0)]
    for each in sources(len(checkpoint.files), shard, count):
        with checkpoint.open(each) as file, file.verifying():
            state, size = _without_rows(file), file.state().count("size")
            rank = _ranks(file) if state.settings.get("max_size") is not None else None
            step = max(1, _PIECE_BYTES * size // file.nbytes)
            for piece in pieces(size, step) if size else [slice(0, 0)]:
                part = _read_rows(file, piece)
                rows = _rows_of(part, shard, count)
                parts.append(_taken(part, rows))
                if rank is not None:
                    ranks.append(rank[piece.start + rows])
        joined = joined or state
        if _layout(state) != _layout(joined):
            raise ValueError("its shards are not of one table")
        if "counters" in joined.arrays:
            # A key was counted in one shard, so the greatest count is never too low.
            counters = [joined.arrays["counters"], state.arrays["counters"]]
            joined.arrays["counters"] = np.maximum.reduce(counters)
            joined.settings["steps"] = max(joined.count("steps"), state.count("steps"))
    assert joined is not None
    return _with_rows(joined, parts, np.concatenate(ranks))


def _without_rows(file: SavedFile) -> State:
    arrays = file.read_settings() | file.read(file.arrays.keys() & {"counters"})
    return State(file.kind, file.settings, arrays).without_index()


def _ranks(file: SavedFile) -> Array:
    """Each row's place in the order of use, from 0 to 1. Shards have no common clock."""
    order = file.read(["recency"])["recency"]
    return np.argsort(order) / max(len(order), 1)


def _read_rows(file: SavedFile, piece: slice) -> State:
    state, count = file.state(), piece.stop - piece.start
    size, part = state.count("size"), State(file.kind, file.settings | {"size": count})
    for name in _BY_ROW:
        if name in file.arrays:
            stored = file.arrays[name]
            if stored.shape[:1] != (size,):
                raise ValueError(f"{name} does not have {size} rows")
            width = math.prod(stored.shape[1:])
            flat = stored[piece.start * width : piece.stop * width]
            part.arrays[name] = flat.reshape(count, *stored.shape[1:])
        elif f"{name}.bytes" in file.arrays:
            width = _strings_per_row(state, name)
            state.require(name, string, (size, width))
            part.put(name, state.get(name, string, (count, width), piece.start))
    return part


def _strings_per_row(state: State, name: str) -> int:
    setting = f"{name[:-1]}_shape"
    return math.prod(state.shape(setting)) if setting in state.settings else 1


def _layout(state: State) -> list[Any]:
    return [state.kind, *map(state.settings.get, _ALIKE)]


def _rows_of(state: State, shard: int, count: int) -> Array:
    shape = state.shape("key_shape") if "key_shape" in state.settings else ()
    codec = KeyCodec(as_dtype(state.settings["key_dtype"]), shape)
    keys = codec.encode(state.get("keys", codec.dtype, (state.count("size"), *shape)))
    order, bounds = deal(KeySet(codec.key_bytes), keys, count)
    return order[bounds[shard] : bounds[shard + 1]]


def _taken(state: State, rows: Array) -> State:
    """Only the arrays that have a row for each entry, and of those only these rows."""
    part = State(state.kind, state.settings | {"size": len(rows)})
    for name in _BY_ROW:
        data, offsets = f"{name}.bytes", f"{name}.offsets"
        if name in state.arrays:
            part.arrays[name] = state.arrays[name][rows]
        elif data in state.arrays:
            width = _strings_per_row(state, name)
            positions = (rows[:, None] * width + np.arange(width)).ravel()
            strings = take(state.arrays[data], state.arrays[offsets], positions)
            part.arrays[data], part.arrays[offsets] = strings.buffers()
    return part


def _with_rows(state: State, parts: list[State], ranks: Array) -> State:
    """The state, with the rows of these parts for its entries. `ranks` gives their order of use."""
    size = sum(part.count("size") for part in parts)
    joined = State(state.kind, state.settings | {"size": size}, dict(state.arrays))
    for name in _BY_ROW:
        data, offsets = f"{name}.bytes", f"{name}.offsets"
        if name in parts[0].arrays:
            joined.arrays[name] = np.concatenate([part.arrays[name] for part in parts])
        elif data in parts[0].arrays:
            strings = concatenate([borrow(x.arrays[data], x.arrays[offsets]) for x in parts])
            joined.arrays[data], joined.arrays[offsets] = strings.buffers()
    if "counters" in joined.arrays:  # only an embedding has these, and an order of use
        joined.arrays["recency"] = np.argsort(ranks, kind="stable")
    return joined


def _restored(state: State, checkpoint: Checkpoint, shard: int, count: int) -> Any:
    if state.settings.get("max_size") is not None:
        total = 0
        for each in range(len(checkpoint.files)):
            with checkpoint.open(each) as file:
                total += file.state().count("max_size")
        limit = share_of(total, shard, count)
        if state.count("size") > limit:
            newest = state.arrays["recency"][-limit:]
            state = _with_rows(state, [_taken(state, newest)], np.arange(len(newest)))
        state.settings["max_size"] = limit
    return KINDS[state.kind]._from_state(state)
