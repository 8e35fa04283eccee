"""Loads one shard from a checkpoint, which may have been saved with another number of shards."""

import bisect
import math
from collections.abc import Sequence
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
from mapkit._tensor.selection import concatenate, select

_PIECE_BYTES = 1 << 22  # read at a time, so that other shards' keys are never all in memory


class _Share(NamedTuple):
    """What a shard takes from one file."""

    state: State  # the settings, and the arrays that are not per entry
    rows: Array  # the positions of the entries that the shard takes
    entries: dict[str, list[Tensor]]  # those rows of each per-entry array, in pieces


def shares_of(total: int, sizes: Sequence[int]) -> list[int]:
    """Split `total` among shards of these sizes: as evenly as can be, with the fewest evictions.

    Every share is at least 1, so `total` must be at least the number of shards.
    """
    needs = [max(size, 1) for size in sizes]
    spans = [(need, total) if sum(needs) <= total else (1, need) for need in needs]

    def filled_to(level: int) -> list[int]:
        return [min(max(level, least), most) for least, most in spans]

    level = bisect.bisect_left(range(total), total, key=lambda level: sum(filled_to(level)))
    shares, lower = filled_to(level), filled_to(level - 1)
    raised = [shard for shard, share in enumerate(shares) if share > lower[shard]]
    for shard in raised[: sum(shares) - total]:
        shares[shard] -= 1
    return shares


def load_empty(checkpoint: Checkpoint) -> Any:
    """A table with the checkpoint's settings, and none of its entries."""
    with checkpoint.open(0) as file:
        share = _read_share(file, 0, 1, [slice(0, 0)])
    return _restore_table([share], checkpoint, total_max_size(checkpoint))


def load_shard(checkpoint: Checkpoint, shard: int, count: int, max_size: int | None) -> Any:
    """Load shard number `shard` of `count`. `max_size` applies only if the shard count changed."""
    if count == len(checkpoint.files):
        with checkpoint.open(shard) as file, file.verifying():
            return class_of(file)._from_state(file.state())
    shares = []
    for each in sources(len(checkpoint.files), shard, count):
        with checkpoint.open(each) as file, file.verifying():
            shares.append(_read_share(file, shard, count, _spans(file)))
    return _restore_table(shares, checkpoint, max_size)


def count_entries(checkpoint: Checkpoint, shard: int, count: int) -> int:
    """Count the entries that `load_shard` would give, and verify their files."""
    total = 0
    for each in sources(len(checkpoint.files), shard, count):
        with checkpoint.open(each) as file, file.verifying():
            state = file.state()
            class_of(file)._require_arrays(state)
            if count == len(checkpoint.files):
                return state.count("size")
            for span in _spans(file):
                total += len(
                    _rows_of_shard(_read_rows(state, _arrays(state)[0], span), shard, count)
                )
    return total


def total_max_size(checkpoint: Checkpoint) -> int | None:
    total = 0
    for shard in range(len(checkpoint.files)):
        with checkpoint.open(shard) as file:
            if file.settings.get("max_size") is None:
                return None
            total += file.state().count("max_size")
    return total


def merge(states: list[State]) -> Any:
    """One table with the entries of all these shards."""
    shares = []
    for state in states:
        everything, per_entry = slice(0, state.count("size")), _per_entry(state)
        entries = {array.name: [_read_rows(state, array, everything)] for array in per_entry}
        shares.append(_Share(state.without_index(), np.arange(everything.stop), entries))
    return KINDS[states[0].kind]._from_state(_join_shares(shares))


def _spans(file: SavedFile) -> list[slice]:
    size = file.state().count("size")
    return list(pieces(size, max(1, _PIECE_BYTES * size // file.nbytes))) or [slice(0, 0)]


def _rows_of_shard(keys: Tensor, shard: int, count: int) -> Array:
    codec = KeyCodec(keys.dtype, keys.shape[1:])
    order, bounds = deal(KeySet(codec.key_bytes), codec.encode(keys), count)
    return order[bounds[shard] : bounds[shard + 1]]


def _read_share(file: SavedFile, shard: int, count: int, spans: list[slice]) -> _Share:
    state = file.state()
    class_of(file)._require_arrays(state)
    whole = [name for a in _arrays(state) if not a.per_entry for name in a.stored_names]
    per_entry = _per_entry(state)
    rows, entries = [], {array.name: list[Tensor]() for array in per_entry}
    for span in spans:
        parts = [_read_rows(state, array, span) for array in per_entry]
        own = _rows_of_shard(parts[0], shard, count)
        rows.append(span.start + own)
        for array, part in zip(per_entry, parts, strict=True):
            entries[array.name].append(_take_rows(part, own))
    others = State(file.kind, file.settings, file.read(whole)).without_index()
    return _Share(others, np.concatenate(rows), entries)


def _arrays(state: State) -> list[SavedArray]:
    return KINDS[state.kind]._saved_arrays(state)


def _per_entry(state: State) -> list[SavedArray]:
    return [array for array in _arrays(state) if array.per_entry]


def _read_rows(state: State, array: SavedArray, span: slice) -> Tensor:
    return state.get(array.name, array.dtype, (span.stop - span.start, *array.shape), span.start)


def _take_rows(tensor: Tensor, rows: Array) -> Tensor:
    if tensor.dtype is not dtypes.string:
        return adopt(tensor._array[rows])
    width = math.prod(tensor.shape[1:])
    positions = rows[:, None] * width + np.arange(width)
    return select(tensor, positions.reshape(len(rows), *tensor.shape[1:]))


def _join_shares(shares: list[_Share]) -> State:
    """Concatenate the entries taken from several files into one State."""
    states, rows = [share.state for share in shares], [share.rows for share in shares]
    if any(_schema(state) != _schema(states[0]) for state in states):
        raise ValueError("its shards are not of one table")
    joined, order = KINDS[states[0].kind]._merged(states, rows)
    joined.settings["size"] = sum(map(len, rows))
    for array in _per_entry(states[0]):
        whole = concatenate([part for share in shares for part in share.entries.pop(array.name)])
        joined.put(array.name, whole if order is None else _take_rows(whole, order))
    return joined


def _schema(state: State) -> list[Any]:
    """The class, dtypes and arrays, which must be the same in all shards of a table."""
    dtype_names = [state.settings.get(name) for name in ("key_dtype", "value_dtype")]
    return [state.kind, *dtype_names, *_per_entry(state)]


def _restore_table(shares: list[_Share], checkpoint: Checkpoint, max_size: int | None) -> Any:
    with restoring(checkpoint.folder):
        state = _join_shares(shares)
        if max_size is not None:
            state.settings["max_size"] = max_size
        return KINDS[state.kind]._from_state(state)
