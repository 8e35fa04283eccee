"""Loads one shard from a checkpoint, which may have been saved with another number of shards."""

import math
from typing import Any, NamedTuple

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._loading.classes import class_of
from mapkit._native.table.keyset import KeySet
from mapkit._native.table.partition import deal
from mapkit._native.tensor import Tensor, adopt
from mapkit._saving.file_format import SavedFile
from mapkit._saving.manifest import Checkpoint, sources
from mapkit._saving.saveable import KINDS
from mapkit._saving.state import SavedArray, State, restoring
from mapkit._stores.key_codec import KeyCodec
from mapkit._stores.local import pieces
from mapkit._tensor.column import concatenate, select

_PIECE_BYTES = 1 << 22  # read at a time, so that a shard needs no room for the keys of others


class _Share(NamedTuple):
    """What a shard takes from one file."""

    state: State  # the settings, and the arrays that are not per entry
    rows: Array  # the entries that it takes
    entries: dict[str, list[Tensor]]  # their rows of each other array, in pieces


def share_of(total: int, shard: int, count: int) -> int:
    """One shard's part of `total`, rounded so that the parts add up to it exactly."""
    return (total + shard) // count


def load_empty(checkpoint: Checkpoint) -> Any:
    """A table with the checkpoint's settings, and none of its entries."""
    with checkpoint.open(0) as file:
        share = _read_share(file, 0, 1, [slice(0, 0)])
    with restoring(checkpoint.folder):
        return _restored(_joined([share]), checkpoint, 0, 1)


def load_shard(checkpoint: Checkpoint, shard: int, count: int) -> Any:
    if count == len(checkpoint.files):
        with checkpoint.open(shard) as file, file.verifying():
            return class_of(file)._from_state(file.state())
    shares = []
    for each in sources(len(checkpoint.files), shard, count):
        with checkpoint.open(each) as file, file.verifying():
            size = file.state().count("size")
            spans = list(pieces(size, max(1, _PIECE_BYTES * size // file.nbytes)))
            shares.append(_read_share(file, shard, count, spans or [slice(0, 0)]))
    with restoring(checkpoint.folder):
        return _restored(_joined(shares), checkpoint, shard, count)


def _read_share(file: SavedFile, shard: int, count: int, spans: list[slice]) -> _Share:
    state = file.state()
    class_of(file)._require_arrays(state)
    whole = [name for a in _arrays(state) if not a.per_entry for name in a.stored_names]
    per_entry = [array for array in _arrays(state) if array.per_entry]
    codec = KeyCodec(per_entry[0].dtype, per_entry[0].shape)
    rows, entries = [], {array.name: list[Tensor]() for array in per_entry}
    for span in spans:
        parts = [_read_rows(state, array, span) for array in per_entry]
        order, bounds = deal(KeySet(codec.key_bytes), codec.encode(parts[0]), count)
        own = order[bounds[shard] : bounds[shard + 1]]
        rows.append(span.start + own)
        for array, part in zip(per_entry, parts, strict=True):
            entries[array.name].append(_take_rows(part, own))
    others = State(file.kind, file.settings, file.read(whole)).without_index()
    return _Share(class_of(file)._mergeable(others), np.concatenate(rows), entries)


def _arrays(state: State) -> list[SavedArray]:
    return KINDS[state.kind]._saved_arrays(state)


def _read_rows(state: State, array: SavedArray, span: slice) -> Tensor:
    return state.get(array.name, array.dtype, (span.stop - span.start, *array.shape), span.start)


def _take_rows(tensor: Tensor, rows: Array) -> Tensor:
    if tensor.dtype is not dtypes.string:
        return adopt(tensor._array[rows])
    width = math.prod(tensor.shape[1:])
    positions = rows[:, None] * width + np.arange(width)
    return select(tensor, positions.reshape(len(rows), *tensor.shape[1:]))


def _joined(shares: list[_Share]) -> State:
    """Concatenate the entries taken from several files into one State."""
    states, rows = [share.state for share in shares], [share.rows for share in shares]
    if any(_form(state) != _form(states[0]) for state in states):
        raise ValueError("its shards are not of one table")
    settings = KINDS[states[0].kind]._merged_settings(states) | {"size": sum(map(len, rows))}
    joined = State(states[0].kind, settings, dict(states[0].arrays))
    for array in _arrays(states[0]):
        if array.per_entry:
            parts = [part for share in shares for part in share.entries[array.name]]
            joined.put(array.name, concatenate(parts))
        elif array.merge:
            arrays = [state.flat(array.name, array.dtype) for state in states]
            joined.arrays[array.name] = array.merge(arrays, rows)
    return joined


def _form(state: State) -> list[Any]:
    """What all the shards of one table have in common."""
    dtype_names = [state.settings.get(name) for name in ("key_dtype", "value_dtype")]
    return [state.kind, *dtype_names, *(array for array in _arrays(state) if array.per_entry)]


def _restored(state: State, checkpoint: Checkpoint, shard: int, count: int) -> Any:
    """Build the shard. An embedding gets its share of `max_size`, and evicts keys to fit it."""
    if state.settings.get("max_size") is not None:
        total = 0
        for each in range(len(checkpoint.files)):
            with checkpoint.open(each) as file:
                total += file.state().count("max_size")
        limit, everything = share_of(total, shard, count), slice(0, state.count("size"))
        if everything.stop > limit:
            newest = state.arrays["recency"][-limit:]
            entries = {
                array.name: [_take_rows(_read_rows(state, array, everything), newest)]
                for array in _arrays(state)
                if array.per_entry
            }
            state = _joined([_Share(state, newest, entries)])
        state.settings["max_size"] = limit
    return KINDS[state.kind]._from_state(state)
