"""The methods that save and restore an embedding, whole or in deltas."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, cast

from mapkit._base.messages import naming_memory
from mapkit._embedding import deltas, saved_form
from mapkit._embedding.bags import Padding
from mapkit._embedding.upkeep import SETTINGS, BoundedRows
from mapkit._lookup.layout import Layout
from mapkit._lookup.saved_form import can_be_mapped
from mapkit._native.embedding import snapshots
from mapkit._saving.access import Access
from mapkit._saving.file_format import write_file
from mapkit._saving.state import SavedArray, State
from mapkit._stores.embedding import Rows
from mapkit._tensor.batch import Batch
from mapkit._tensor.inference import is_inferring
from mapkit.errors import FailedPreconditionError, InvalidArgumentError
from mapkit.optimizers import _Optimizer


class SavedRows(BoundedRows):
    """A base class of Embedding."""

    __slots__ = ("_optimizer", "_padding")
    _optimizer: _Optimizer
    _padding: Padding | None

    def _arguments(self) -> dict[str, Any]:
        raise NotImplementedError

    def _set_up(self, *arguments: Any, **settings: Any) -> None:
        raise NotImplementedError

    def save_delta(self, path: str | bytes | os.PathLike[Any]) -> None:
        """Save what has changed since the last `save` or `save_delta`. It needs `track_changes`.

        If it fails, the next delta has these changes too.

        Parameters
        ----------
        path : str, bytes or path-like
            The file to write, as for `save`.

        Raises
        ------
        FailedPreconditionError
            If the embedding does not track changes, has never been saved, or is read-only.
        OSError
            If the file cannot be written.

        Examples
        --------
        >>> emb = mk.Embedding(1, optimizer=mk.optimizers.SGD(), track_changes=True)
        >>> emb.save("base.safetensors")
        >>> emb.assign([7], [[1.5]])
        >>> emb.save_delta("1.safetensors")
        >>> served = mk.load("base.safetensors")
        >>> served.apply_delta("1.safetensors")
        >>> served.lookup(7)
        array([1.5], dtype=float32)
        """
        self._begin_save(path, None, is_delta=True)()

    def apply_delta(self, path: str | bytes | os.PathLike[Any]) -> None:
        """Apply the next delta of the base that this embedding was loaded from.

        Other threads see all of it or none. A delta that is refused changes nothing.

        Parameters
        ----------
        path : str, bytes or path-like
            A file that `save_delta` wrote.

        Raises
        ------
        FailedPreconditionError
            If the delta is out of order or of another base, or this embedding has been changed in
            another way, or is read-only.
        DataLossError
            If the file is damaged.
        """
        self._apply(self._read_delta(path))

    def _read_delta(self, path: Any) -> deltas.Delta:
        store = self._local_store()
        store.require_writable()
        return deltas.read(path, store, self._keys.checked_keys)

    def _apply(self, delta: deltas.Delta) -> None:
        deltas.apply(delta, self._local_store())
        self._settings |= {
            "min_count": delta.rows.min_count,
            "max_size": delta.rows.max_size or None,
        }
        if delta.optimizer._name == self._optimizer._name:
            self._optimizer = delta.optimizer

    def _local_store(self) -> Rows:
        if is_inferring():
            raise TypeError("An embedding cannot be saved or loaded under eval_shape")
        return cast("Rows", self._store)  # each shard of a sharded embedding saves itself

    def _save(self, path: Any, access: Access | None) -> None:
        self._begin_save(path, access, is_delta=False)()

    def _begin_save(self, path: Any, access: Access | None, is_delta: bool) -> Callable[[], None]:
        """Write the file. Later deltas follow it once the function that this returns is called."""
        store = self._local_store()
        if not store.tracks_changes:
            if is_delta:
                store.require_writable()
                raise FailedPreconditionError("Deltas need an embedding with track_changes=True")
            super()._save(path, access)
            return lambda: None
        with naming_memory("saving"):
            if is_delta:
                taken = snapshots.take_delta(store)
                state = deltas.state_of(self._saved_settings(), self._handle.codec, taken)
                write_file(path, state, access)
            else:
                taken = snapshots.take_whole(store, is_save=True)
                taken.save_id = taken.save_id or deltas.new_save_id()
                self._write(state := self._state_of(taken), path, access)
        return lambda: snapshots.end_save(store, taken, state.settings["save_id"])

    @classmethod
    def _saved_arrays(cls, state: State) -> list[SavedArray]:
        return saved_form.saved_arrays(state)

    @classmethod
    def _mergeable(cls, state: State) -> State:
        return saved_form.mergeable(state)

    @classmethod
    def _merged_settings(cls, states: list[State]) -> dict[str, Any]:
        return states[0].settings | {"steps": max(state.count("steps") for state in states)}

    def _saved_settings(self) -> dict[str, Any]:
        settings, store = self._arguments(), self._local_store()
        if self._optimizer._name.encode() != self._handle.optimizer:
            raise InvalidArgumentError("The optimizer's rowwise has changed; set it back to save")
        if settings.pop("padding_key", None):
            settings["has_padding_key"] = True
        if store.is_for_serving:
            settings["serving_dtype"] = store.stored_dtype.name
        return settings | {"optimizer": saved_form.describe_optimizer(self._optimizer)}

    def _state(self) -> State:
        return self._state_of(snapshots.take_whole(self._local_store()))

    def _state_of(self, taken: snapshots.Snapshot) -> State:
        state = State(self._kind, self._saved_settings())
        saved_form.put_rows(state, self._handle.codec, taken)
        saved_form.put_counters(state, taken.counters)
        if self._padding:
            state.put("padding_key", self._padding.tensor)
        self._check_text(state)
        return state

    def _restore(self, state: State) -> None:
        settings = state.settings
        arguments = {name: settings[name] for name in ("dim", "key_dtype", "dtype", *SETTINGS)}
        arguments["optimizer"] = saved_form.restore_optimizer(settings["optimizer"])
        arguments["track_changes"] = settings.get("track_changes", False)
        if settings.get("has_padding_key"):
            key_dtype = Layout.of(settings["key_dtype"], "key_dtype").dtype
            arguments["padding_key"] = Batch(state.copy_of("padding_key", key_dtype, ()))
        is_mapped = state.mapped_from is not None and can_be_mapped(state)
        is_for_serving = "serving_dtype" in settings
        store = saved_form.read_only_rows(state) if is_mapped or is_for_serving else None
        self._set_up(store, **arguments)
        if store is not None and store.dtype != self._values.dtype:
            raise ValueError("its rows are not of its dtype")
        if store is not None and is_mapped:
            saved_form.map_rows(state, store, self._handle.codec)
        else:
            saved_form.restore_rows(state, self._handle, self._keys.checked_keys)
        if store is not None and is_for_serving:
            store.seal()
