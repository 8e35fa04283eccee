"""An embedding's place in its chain of deltas, as it is saved. history.pxd explains the chain."""

import hashlib
import os
import weakref
from collections.abc import Sequence

import numpy as np

from mapkit._base import dtypes
from mapkit._native.embedding.snapshots import Snapshot, name_if_in_chain
from mapkit._saving.state import SavedArray, State
from mapkit._stores.embedding import Rows

# Each array's length is saved as the setting "<name>_length". Formats 2 and 3 lack these arrays.
_ARRAYS = ("ancestors", "shards", "changed_rows", "changed_counters", "changed_tallies")
_SETTINGS = ("save_id", "delta_number", *(f"{name}_length" for name in _ARRAYS))
_TRACKED: weakref.WeakSet[Rows] = weakref.WeakSet()


def new_save_id() -> int:
    return _as_id(os.urandom(8))


def assign_id_at_fork(store: Rows) -> None:
    """Give the store a save id at each fork, so that a child's saves join the parent's chain."""
    _TRACKED.add(store)


def _assign_ids() -> None:
    for store in list(_TRACKED):
        name_if_in_chain(store, new_save_id())


os.register_at_fork(before=_assign_ids)


def merged_id(ids: Sequence[int]) -> int:
    """One save id for the states of several shards, or 0 if any shard has no id."""
    if len(ids) == 1 or not all(ids):
        return min(ids)
    return _as_id(hashlib.blake2b(np.array(ids, "<i8").tobytes(), digest_size=8).digest())


def _as_id(random: bytes) -> int:
    return 1 + (int.from_bytes(random) >> 2)


def saved_arrays(state: State) -> list[SavedArray]:
    return [
        SavedArray(name, dtypes.int64, (state.count(f"{name}_length"),))
        for name in _ARRAYS
        if f"{name}_length" in state.settings
    ]


def put(state: State, taken: Snapshot) -> None:
    if taken.save_id or taken.delta_number:
        state.settings["delta_number"] = taken.delta_number
    if taken.save_id:
        state.settings["save_id"] = taken.save_id
        for name in _ARRAYS:
            state.arrays[name] = getattr(taken, name)
            state.settings[f"{name}_length"] = len(state.arrays[name])


def read(state: State) -> Snapshot:
    """A snapshot that has only the history filled in."""
    taken = Snapshot()
    for name in ("save_id", "delta_number"):
        setattr(taken, name, state.count(name) if name in state.settings else 0)
    for array in saved_arrays(state):
        setattr(taken, array.name, state.flat(array.name, array.dtype))
    if "follows" in state.settings:  # the one ancestor of a delta in format 2
        taken.ancestors = np.array([state.count("follows")])
    return taken


def of_copy(source: Snapshot, steps: int) -> Snapshot:
    """The history of a read-only copy, which takes deltas and writes none."""
    copy = Snapshot()
    copy.save_id, copy.delta_number, copy.shards = (
        source.save_id,
        source.delta_number,
        source.shards,
    )
    copy.steps = steps
    return copy


def without_history(state: State) -> State:
    """Return a copy of the state without its history."""
    settings = {name: each for name, each in state.settings.items() if name not in _SETTINGS}
    arrays = {name: each for name, each in state.arrays.items() if name not in _ARRAYS}
    return State(state.kind, settings, arrays)
