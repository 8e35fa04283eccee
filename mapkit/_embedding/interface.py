"""The only private functions of a table that `mapkit.torch` and `mapkit.ray` may use.

Lint checks that they import nothing else from this package, and touch no private member.
"""

import dataclasses
import weakref
from collections.abc import Iterable
from typing import Any

from mapkit._base.dtypes import Array
from mapkit._embedding import deltas, history, saved_form, serving
from mapkit._embedding.bags import (
    Padding,
    Pooling,
    flat_weights,
    is_null_bags,
    is_rows,
    padding_mask,
    splits_of,
    trainable_keys,
    without_sparse,
)
from mapkit._embedding.config import Config
from mapkit._embedding.embedding import Embedding
from mapkit._embedding.history import merged_id
from mapkit._embedding.reading import check_bags, joined, read, request_of, with_mode
from mapkit._embedding.stepping import step, summed
from mapkit._embedding.table import Optimizer, config_of
from mapkit._inputs.column import Column
from mapkit._lookup.base import Table
from mapkit._lookup.layout import Layout
from mapkit._lookup.names import ColumnNames
from mapkit._lookup.static import StaticVocabularyTable
from mapkit._native.table.keyset import KeySet
from mapkit._saving.saveable import KINDS, unpickle
from mapkit._saving.state import VERSION, State
from mapkit.generated.embedding_upkeep import EmbeddingTrackChanges

__all__ = [
    "Config",
    "Embedding",
    "Optimizer",
    "Padding",
    "Pooling",
    "SavedApart",
    "bucket_count",
    "check_bags",
    "config_of",
    "contents_of",
    "default_of",
    "deltas",
    "flat_weights",
    "from_state",
    "is_local",
    "is_null_bags",
    "is_rows",
    "is_saved_apart",
    "joined",
    "key_layout",
    "load_like",
    "merged_id",
    "names_of",
    "new_embedding",
    "note_optimizer",
    "padding_mask",
    "padding_of",
    "read",
    "replace_entries",
    "request_of",
    "rows_of",
    "save",
    "saved_names",
    "splits_of",
    "state_of",
    "step",
    "store_of",
    "stored_entries",
    "summed",
    "trainable_keys",
    "value_layout",
    "with_mode",
    "without_sparse",
]


class SavedApart:
    """Allows these sharded tables to be pickled while it exists, as in a pickler's memo."""

    def __init__(self, tables: Iterable[Table]) -> None:
        self.tables = list(tables)
        _SAVED_APART.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, ()


_SAVED_APART: weakref.WeakSet[SavedApart] = weakref.WeakSet()


def is_saved_apart(table: Table) -> bool:
    return any(each is table for marker in list(_SAVED_APART) for each in marker.tables)


def key_layout(table: Table) -> Layout:
    return table._keys


def value_layout(table: Table) -> Layout:
    return table._values


def names_of(table: Table) -> ColumnNames:
    return table._names


def default_of(table: Table) -> Column:
    return Column.of_tensor(table._default)


def padding_of(table: Embedding) -> Padding | None:
    return table._config.padding


def store_of(table: Table) -> Any:
    return table._handle.store


def is_local(table: Table) -> bool:
    return isinstance(table._store, KeySet)


def rows_of(table: Table, keys: Any) -> Any:
    """A value for each key. An embedding's own `lookup` would pool ragged rows."""
    return table._look_up_rows(keys, None)


def bucket_count(table: Table) -> int:
    """The number of ids that unknown keys are hashed to, or 0 if they get the default."""
    return table._buckets if isinstance(table, StaticVocabularyTable) else 0


def stored_entries(table: Table) -> tuple[Array, Array, Array | None]:
    """Integer keys, their values in the dtype that they are stored in, and int8 rows' scales.

    The arrays may be the table's own memory, so only read them.
    """
    if hasattr(table, "_file"):
        table._file.verified_state()  # check a mapped file, so that damage is not copied
    if isinstance(table, Embedding) and is_local(table):
        return serving.stored_rows(store_of(table), table._keys.dtype)
    return *table.export(), None


def new_embedding(config: Config, optimizer: Optimizer | None, rule: bytes) -> Embedding:
    return Embedding._of_config(config, optimizer, None, rule)


def note_optimizer(table: Embedding, optimizer: Optimizer) -> None:
    """Set the optimizer that the table saves, without resetting the rows' moments."""
    table._optimizer = optimizer


def state_of(table: Table) -> State:
    return table._verified_state()


def contents_of(table: Embedding) -> State:
    """The state without its history, which differs even between equal embeddings."""
    return history.without_history(saved_form.state_of(table, 0)).without_index()


def save(table: Table, state: State, path: str, access: Any) -> None:
    table._write(state, path, access)


def saved_names(state: State) -> list[str]:
    """The names of the arrays that go with these settings."""
    return [name for array in KINDS[state.kind]._saved_arrays(state) for name in array.stored_names]


def from_state(state: State, version: int = VERSION) -> Any:
    return unpickle(KINDS[state.kind], version, state.settings, state.arrays)


def load_like(table: Table, state: State, version: int) -> Table:
    """Load `state` as a table like `table`, for `replace_entries`, or raise a ValueError.

    An embedding takes its bounds, padding, tracking and optimizer from `table`.
    """
    _require_same("class", state.kind, table._kind)
    if isinstance(table, Embedding) and not table._config.track_changes:
        state = saved_form.without_tracking(state)
    loaded: Table = from_state(state, version)
    if isinstance(table, Embedding):
        _require_same("dim", loaded._values.shape[0], table.dim)
    else:
        _require_same("value dtype", str(loaded._values), str(table._values))
    _require_same("key dtype", loaded._keys.kind, table._keys.kind)
    _require_same("key shape", loaded._keys.shape, table._keys.shape)
    loaded._keys = table._keys
    loaded._names.update(table._names)
    if isinstance(table, Embedding) and isinstance(loaded, Embedding):
        _copy_settings(config_of(table), loaded)
        loaded.optimizer = table.optimizer
    return loaded


def _copy_settings(own: Config, loaded: Embedding) -> None:
    changed: dict[str, Any] = {"keys": own.keys, "padding": own.padding}
    if not loaded._handle.store.is_for_serving:
        if own.padding is not None:
            loaded.remove(Column.of_tensor(own.padding.tensor))
        if own.max_size is not None and len(loaded) > own.max_size:
            raise ValueError(
                f"the checkpoint has {len(loaded)} rows, but the module's max_size is "
                f"{own.max_size}. Load it into one with room, and then call set_bounds"
            )
        if own.track_changes:
            EmbeddingTrackChanges(loaded._handle)
        loaded.set_bounds(min_count=own.min_count, max_size=own.max_size)
        changed["track_changes"] = own.track_changes
    loaded._config = dataclasses.replace(loaded._config, **changed)


def _require_same(what: str, saved: object, own: object) -> None:
    if saved != own:
        raise ValueError(f"the checkpoint's {what} is {saved}, but the module's is {own}")


def replace_entries(table: Table, other: Table) -> None:
    """Give `table` the contents of `other` in place, so that every reference to it sees them."""
    table._take_state_from(other)
