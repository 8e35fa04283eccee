"""The file of a delta: what has changed in an embedding since it was last saved.

Each save names the state that it holds with a random id. A delta also has the id that it follows.
"""

import os
from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple, NoReturn

import numpy as np

from mapkit._base import dtypes
from mapkit._embedding import saved_form
from mapkit._native.embedding import snapshots
from mapkit._native.embedding.snapshots import Snapshot
from mapkit._native.tensor import Tensor
from mapkit._saving.file_format import SavedFile, as_path
from mapkit._saving.saveable import Saveable
from mapkit._saving.state import SavedArray, State, restoring
from mapkit._stores.embedding import Rows
from mapkit._stores.key_codec import KeyCodec
from mapkit.errors import FailedPreconditionError, InvalidArgumentError
from mapkit.optimizers import _Optimizer


class _DeltaFile(Saveable, kind="EmbeddingDelta"):
    """Lets `mapkit inspect` describe a delta, and `load` say what to do with one."""

    @classmethod
    def _saved_arrays(cls, state: State) -> list[SavedArray]:
        counters = (state.count("used_counters"),)
        return [
            *saved_form.row_arrays(state),
            SavedArray("places", dtypes.uint32, (), per_entry=True),
            SavedArray("recency", dtypes.uint32, (state.count("used_rows"),)),
            SavedArray("counters", dtypes.uint16, counters),
            SavedArray("counter_places", dtypes.uint32, counters),
        ]

    @classmethod
    def _require_arrays(cls, state: State) -> NoReturn:
        raise FailedPreconditionError("This is a delta: load its base, and then use apply_delta")


class Delta(NamedTuple):
    """A delta that has been read and verified."""

    path: str
    rows: Snapshot
    follows: int
    optimizer: _Optimizer


def new_save_id() -> int:
    return 1 + (int.from_bytes(os.urandom(8)) >> 2)


def state_of(settings: dict[str, Any], codec: KeyCodec, taken: Snapshot) -> State:
    if not taken.save_id:
        raise FailedPreconditionError("There is no base for a delta to follow: use save first")
    assert taken.counters is not None and taken.counter_places is not None
    state = State(_DeltaFile._kind, settings)
    saved_form.put_rows(state, codec, taken)
    state.settings |= {"follows": taken.save_id, "save_id": new_save_id(), "total": taken.size}
    state.settings |= {"used_rows": len(taken.order), "used_counters": len(taken.counters)}
    places = {"places": taken.places, "recency": taken.order}
    places["counter_places"] = taken.counter_places
    state.arrays |= {name: each.astype(np.uint32) for name, each in places.items()}
    state.arrays["counters"] = taken.counters
    return state


def read(path: Any, store: Rows, check_keys: Callable[[Tensor, str], Any]) -> Delta:
    """Read a delta, if it is the next one for the store."""
    if os.path.isdir(as_path(path)):
        raise InvalidArgumentError(
            "A folder holds the delta of a ShardedEmbedding; apply it to one"
        )
    with closing(SavedFile(path)) as file:
        if file.kind != _DeltaFile._kind:
            problem = f"{file.path} is no delta; mapkit.load opens it"
        else:
            with restoring(file.path):
                return _read(file, store, check_keys)
    raise InvalidArgumentError(problem)


def _read(file: SavedFile, store: Rows, check_keys: Callable[[Tensor, str], Any]) -> Delta:
    state, rows = State(file.kind, file.settings, file.read(file.arrays)), Snapshot()
    rows.save_id, follows = state.count("save_id"), state.count("follows")
    _require_next(file.path, store, follows, rows.save_id)
    parts, size = {}, state.count("size")
    for array in _DeltaFile._saved_arrays(state):
        shape = (size,) * array.per_entry + array.shape
        state.require(array.name, array.dtype, shape)
        parts[array.name] = state.get(array.name, array.dtype, shape)
    rows.keys = KeyCodec(parts["keys"].dtype, ()).encode(check_keys(parts["keys"], "keys"))
    rows.weights, rows.moments, rows.stamps, rows.counters = (
        parts[name]._array for name in ("values", "moments", "last_used", "counters")
    )
    rows.places, rows.order, rows.counter_places = (
        parts[name]._array.astype(np.int64) for name in ("places", "recency", "counter_places")
    )
    rows.size, rows.steps, rows.min_count = map(state.count, ("total", "steps", "min_count"))
    rows.max_size = 0 if state.settings["max_size"] is None else state.count("max_size")
    return Delta(
        file.path, rows, follows, saved_form.restore_optimizer(state.settings["optimizer"])
    )


def apply(delta: Delta, store: Rows) -> None:
    with restoring(delta.path):
        is_applied = snapshots.apply_delta(store, delta.rows, delta.follows)
    if not is_applied:  # another thread got in first
        _require_next(delta.path, store, delta.follows, delta.rows.save_id)


def _require_next(path: str, store: Rows, follows: int, save_id: int) -> None:
    if store.save_id == save_id:
        raise FailedPreconditionError(f"{path} has already been applied")
    if not store.tracks_changes or store.save_id != follows:
        raise FailedPreconditionError(
            f"{path} is not the next delta for this embedding: it is out of order, or of another "
            "base. Load its base, and apply every delta since then in order"
        )
    if store.has_changed:
        raise FailedPreconditionError(
            f"This embedding has changed since the state that {path} follows. Load the base again, "
            "and between deltas only use lookup(), or eval() in torch"
        )
