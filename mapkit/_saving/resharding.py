"""Makes one shard of any number from a checkpoint of any other number."""

import math
from typing import Any

import numpy as np

from mapkit._dtypes import Array, as_dtype
from mapkit._kernels.key_codec import KeyCodec
from mapkit._native.keyset import KeySet
from mapkit._native.partition import deal
from mapkit._native.strings import concatenate, take
from mapkit._saving.checkpoint import Checkpoint
from mapkit._saving.saveable import KINDS, restoring
from mapkit._saving.state import State

_BY_ROW = ("keys", "values", "moments")
_ALIKE = ("key_dtype", "key_shape", "value_dtype", "value_shape", "dtype", "dim")


def share_of(total: int, shard: int, count: int) -> int:
    """The shares add up to the total."""
    return (total + shard) // count


def sources(checkpoint: Checkpoint, shard: int, count: int) -> range:
    """The saved shards whose ranges of hashes overlap this one's."""
    saved = len(checkpoint.files)
    return range(shard * saved // count, -(-(shard + 1) * saved // count))


def load_empty(checkpoint: Checkpoint) -> Any:
    """A table with the checkpoint's settings, and none of its entries."""
    with restoring(checkpoint.folder):
        state = _joined([checkpoint.map(0).state], [np.zeros(0, np.int64)])
        return _restored(state, checkpoint, 0, 1)


def load_shard(checkpoint: Checkpoint, shard: int, count: int) -> Any:
    states = [checkpoint.map(each).verified_state() for each in sources(checkpoint, shard, count)]
    with restoring(checkpoint.folder):
        if count == len(checkpoint.files):
            return KINDS[states[0].kind]._from_state(states[0])
        if any(_layout(each) != _layout(states[0]) for each in states):
            raise ValueError("its shards are not of one table")
        state = _joined(states, [_rows_of(each, shard, count) for each in states])
        return _restored(state, checkpoint, shard, count)


def _layout(state: State) -> list[Any]:
    return [state.kind, *map(state.settings.get, _ALIKE)]


def _rows_of(state: State, shard: int, count: int) -> Array:
    shape = state.shape("key_shape") if "key_shape" in state.settings else ()
    codec = KeyCodec(as_dtype(state.settings["key_dtype"]), shape)
    keys = codec.encode(state.get("keys", codec.dtype, (state.count("size"), *shape)))
    order, bounds = deal(KeySet(codec.key_bytes), keys, count)
    return order[bounds[shard] : bounds[shard + 1]]


def _joined(states: list[State], rows: list[Array]) -> State:
    """These rows of each state, one state's after another's."""
    joined = State(states[0].kind, dict(states[0].settings), dict(states[0].arrays)).without_index()
    joined.settings["size"] = sum(map(len, rows))
    pairs = list(zip(states, rows, strict=True))
    for name in _BY_ROW:
        if name in joined.arrays:
            joined.arrays[name] = np.concatenate([each.arrays[name][at] for each, at in pairs])
        elif f"{name}.bytes" in joined.arrays:
            width = math.prod(joined.settings.get(f"{name[:-1]}_shape", ()))
            parts = [
                take(
                    each.arrays[f"{name}.bytes"],
                    each.arrays[f"{name}.offsets"],
                    (at[:, None] * width + np.arange(width)).ravel(),
                )
                for each, at in pairs
            ]
            joined.arrays[f"{name}.bytes"], joined.arrays[f"{name}.offsets"] = concatenate(
                parts
            ).buffers()
    if "counters" in joined.arrays:  # a key was counted in one shard, so the greatest is never low
        joined.arrays["counters"] = np.maximum.reduce([each.arrays["counters"] for each in states])
        joined.settings["steps"] = max(each.count("steps") for each in states)
    if (
        joined.settings.get("max_size") is not None
    ):  # shards have no common clock, so ranks stand in
        ranks = [
            np.argsort(each.arrays["recency"])[at] / max(each.count("size"), 1)
            for each, at in pairs
        ]
        joined.arrays["recency"] = np.argsort(np.concatenate(ranks), kind="stable")
    return joined


def _restored(state: State, checkpoint: Checkpoint, shard: int, count: int) -> Any:
    if state.settings.get("max_size") is not None:
        saved = range(len(checkpoint.files))
        total = sum(checkpoint.map(each).state.count("max_size") for each in saved)
        limit = share_of(total, shard, count)
        if state.count("size") > limit:
            state = _joined([state], [state.arrays["recency"][-limit:]])
        state.settings["max_size"] = limit
    return KINDS[state.kind]._from_state(state)
