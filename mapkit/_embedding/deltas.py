"""Writes, reads and applies a delta: what has changed in an embedding since its last delta."""

import os
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from mapkit._base import dtypes
from mapkit._embedding import history, merging, saved_form, serving
from mapkit._embedding.table import Optimizer, Table, local_store
from mapkit._lookup.names import ColumnNames
from mapkit._native.embedding import snapshots
from mapkit._native.embedding.resuming import apply_delta
from mapkit._native.embedding.snapshots import Snapshot, outline
from mapkit._saving.atomic import require_absent
from mapkit._saving.file_format import DELTA, SavedFile, as_path, write_file
from mapkit._saving.manifest import Checkpoint
from mapkit._saving.saveable import Saveable
from mapkit._saving.state import SavedArray, State, restoring
from mapkit.errors import FailedPreconditionError, InvalidArgumentError


class _DeltaFile(Saveable, kind=DELTA):
    """Lets `mapkit inspect` describe a delta, and `load` say what to do with one."""

    @classmethod
    def _saved_arrays(cls, state: State) -> list[SavedArray]:
        return [
            *saved_form.row_arrays(state),
            SavedArray("places", dtypes.uint32, (), per_entry=True),
            SavedArray("recency", dtypes.uint32, (state.count("used_rows"),)),
            *saved_form.count_arrays(state),
            *history.saved_arrays(state),
        ]

    @classmethod
    def _require_arrays(cls, state: State) -> NoReturn:
        raise FailedPreconditionError("This is a delta: load its base, and then use apply_delta")


class Delta(NamedTuple):
    """A delta that has been read and verified."""

    path: str
    rows: Snapshot
    optimizer: Optimizer | None
    names: ColumnNames


def save(table: Table, path: Any) -> None:
    require_absent(path := as_path(path))
    state = begin(table)
    write_file(path, state, replaces=False)
    end(table, state.settings["save_id"])


def begin(table: Table, number: int = 0) -> State:
    """Take the state of the next delta, whose number is at least `number`."""
    store = local_store(table)
    store.require_writable()
    if not store.tracks_changes:
        raise FailedPreconditionError("Deltas need an embedding with track_changes=True")
    taken = snapshots.take_delta(store, history.new_save_id(), number)
    if taken is None:
        raise FailedPreconditionError("There is no base for a delta to follow: use save first")
    state = saved_form.state_from(table, DELTA, taken)
    state.settings |= {"total": taken.size, "total_tallies": taken.total_tallies}
    state.settings["used_rows"] = len(taken.order)
    state.arrays["places"] = taken.places.astype(np.uint32)
    state.arrays["recency"] = taken.order.astype(np.uint32)
    return state


def end(table: Table, save_id: int) -> None:
    """Record that the delta from `begin` has been written."""
    snapshots.end_delta(local_store(table), save_id)


def read(table: Table, path: Any) -> Delta:
    """Read a delta from a file or a sharded folder. Raise unless it is the table's next delta."""
    store = local_store(table)
    if store.source is not None:
        raise FailedPreconditionError(
            f"{store.source} is mapped read-only; load it without mmap=True to apply deltas"
        )
    if not os.path.isdir(path := as_path(path)):
        with closing(SavedFile(path)) as file:
            _require_next(path, _history_in(file), outline(store))
            return _read_rows(table, file, path)
    checkpoint = Checkpoint.read(path)
    if (count := len(checkpoint.files)) == 1:
        with closing(checkpoint.file_of(0)) as file:
            _require_next(path, _history_in(file), outline(store))
            return _read_rows(table, file, path)
    if not store.is_for_serving:
        raise InvalidArgumentError(
            f"{path} is a delta of {count} shards. Apply it to a ShardedEmbedding of as many, or "
            "to a serving copy such as mk.load(checkpoint).for_serving()"
        )
    return _read_merged(table, checkpoint)


def read_shard(table: Table, checkpoint: Checkpoint, shard: int) -> tuple[Delta, bool]:
    """Read one shard's part of a delta, and say whether the shard has applied it already."""
    present = outline(local_store(table))
    with closing(checkpoint.file_of(shard)) as file:
        part = _history_in(file)
        is_applied = present.save_id == part.save_id != 0
        if not is_applied:
            _require_next(checkpoint.folder, part, present)
        return _read_rows(table, file, checkpoint.folder), is_applied


def _read_merged(table: Table, checkpoint: Checkpoint) -> Delta:
    store, headers, parts = local_store(table), [], []
    for shard in range(len(checkpoint.files)):
        with closing(checkpoint.file_of(shard)) as file:
            headers.append(_history_in(file))
    present = outline(store)
    _require_next(checkpoint.folder, merging.merged_lineage(headers, present), present)
    for shard in range(len(headers)):
        with closing(checkpoint.file_of(shard)) as file:
            parts.append(_read_rows(table, file, checkpoint.folder))
    with restoring(checkpoint.folder):
        rows = merging.merged_delta([part.rows for part in parts], store, present)
    return parts[0]._replace(rows=rows)


def _history_in(file: SavedFile) -> Snapshot:
    if file.kind != DELTA:
        raise InvalidArgumentError(f"{file.path} is no delta; mapkit.load opens it")
    with restoring(file.path):
        names = [array.name for array in history.saved_arrays(file.state())]
        return history.read(State(DELTA, file.settings, file.read(names)))


def _read_rows(table: Table, file: SavedFile, path: str) -> Delta:
    with restoring(file.path):
        state = State(DELTA, file.settings, file.read(file.arrays))
        parts, size = {}, state.count("size")
        for array in _DeltaFile._saved_arrays(state):
            shape = (size, *array.shape) if array.per_entry else array.shape
            state.require(array.name, array.dtype, shape)
            parts[array.name] = state.get(array.name, array.dtype, shape)
        rows, settings = saved_form.read_progress(state), state.settings
        rows.keys = table._handle.codec.encode(table._keys.checked_keys(parts["keys"], "keys"))
        rows.weights, rows.moments, rows.stamps = (
            parts[name]._array for name in ("values", "moments", "last_used")
        )
        rows.places, rows.order = (parts[n]._array.astype(np.int64) for n in ("places", "recency"))
        rows.size, rows.min_count = state.count("total"), state.count("min_count")
        rows.max_size = 0 if settings["max_size"] is None else state.count("max_size")
        rows.total_tallies = state.count("total_tallies") if "total_tallies" in settings else 0
        optimizer = saved_form.restore_optimizer(settings["optimizer"])
        names = ColumnNames.of_settings(settings)
    if (store := local_store(table)).is_for_serving:
        rows = serving.convert_delta(store, rows)
    return Delta(path, rows, optimizer, names)


def apply(table: Table, delta: Delta) -> None:
    store = local_store(table)
    if not delta.rows.delta_number:  # as in the deltas of format 2
        delta.rows.delta_number = outline(store).delta_number + 1
    with restoring(delta.path):
        is_next = apply_delta(
            store, delta.rows, partial(setattr, table, "_optimizer", delta.optimizer)
        )
    if not is_next:  # another thread changed the embedding after the delta was read
        _refuse(delta.path, delta.rows, outline(store))
    table._names.update(delta.names)


def _require_next(path: str, delta: Snapshot, present: Snapshot) -> None:
    if not present.save_id or present.save_id not in delta.ancestors:
        _refuse(path, delta, present)


def _refuse(path: str, delta: Snapshot, present: Snapshot) -> NoReturn:
    lineage = [*present.ancestors.tolist(), present.save_id]
    if not any(lineage):
        raise FailedPreconditionError(
            f"This embedding is in no chain of deltas, so {path} is of another base. Load a save "
            "of the trainer, which has track_changes=True, or make a new for_serving() copy of one"
        )
    if delta.save_id in lineage:
        raise FailedPreconditionError(f"{path} has already been applied")
    if not present.save_id and np.isin(lineage, delta.ancestors).any():
        raise FailedPreconditionError(
            f"This embedding has changed since the state that {path} follows. Load its base again, "
            "and between deltas only use lookup(), or eval() in torch"
        )
    if delta.delta_number == present.delta_number + 1 or np.isin(lineage, delta.ancestors).any():
        raise FailedPreconditionError(
            f"{path} is of another base or history than this embedding: the trainer went back to "
            "an earlier state, or the embedding has changed since the state that the delta "
            "follows. Load a new save of the trainer"
        )
    numbers = f" It is number {delta.delta_number}, and the embedding is at {present.delta_number}."
    raise FailedPreconditionError(
        f"{path} is not the next delta for this embedding: it is out of order, or of another base."
        f"{numbers if delta.delta_number else ''} Apply every delta in order, or load a new save"
    )
