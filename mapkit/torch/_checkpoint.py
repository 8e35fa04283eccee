"""The base of the modules that hold a table, which puts that table in their state_dict."""

from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
import torch

from mapkit._base import attrs
from mapkit._base.dtypes import Array
from mapkit._base.limits import parse_json
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._embedding import interface
from mapkit._inputs.libraries.torch import from_torch
from mapkit._saving.state import State, check_version
from mapkit.errors import FailedPreconditionError, InvalidArgumentError, UnimplementedError
from mapkit.torch._compat import capture_error
from mapkit.torch._packing import pack_tables, unpack_tables

_EXTRA_STATE = "_extra_state"  # PyTorch's key for what `get_extra_state` gives
_UNLOADABLE = (ValueError, LookupError, TypeError, AttributeError, OSError)
_States = dict[str, tuple[State, int]]


class TableModule(torch.nn.Module):
    """Saves all its tables as one tensor of bytes, so tools that load key by key get them whole."""

    table: Any
    _rows_in_state_dict = True  # False says that the user saves them apart
    _is_loading = False

    def extra_repr(self) -> str:
        """Describe the table, for the module's repr."""
        return repr(self.table)

    def _saved_tables(self) -> dict[str, Any]:
        """Each table, by its name in a state dict."""
        return {"table": self.table}

    def _set_rows_in_state_dict(self, given: bool) -> None:
        self._rows_in_state_dict = attrs.read_bool(given, "rows_in_state_dict")

    def _in_state_dict(self, prefix: str = "") -> dict[str, Any]:
        tables = self._saved_tables() if self._rows_in_state_dict else {}
        for name, table in tables.items():
            if not interface.is_local(table):
                raise FailedPreconditionError(
                    f"{prefix}{name} is sharded, so a state_dict cannot hold its rows. Keep them "
                    "with its own save(directory), and say so by making the module with "
                    "rows_in_state_dict=False"
                )
        return tables

    def __prepare_scriptable__(self) -> NoReturn:
        raise capture_error("torch.jit.script")

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()
        if not self._rows_in_state_dict:
            state["_saved_apart"] = interface.SavedApart(self._saved_tables().values())
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: each for name, each in state.items() if name != "_saved_apart"})

    def get_extra_state(self) -> torch.Tensor:
        """Give the tables to `state_dict`.

        Returns
        -------
        torch.Tensor
            A vector of bytes.
        """
        return _as_state_tensor(pack_tables(self._in_state_dict()))

    def set_extra_state(self, state: Any) -> None:
        """Load the tables, as `load_state_dict` does.

        Parameters
        ----------
        state : torch.Tensor
            What `get_extra_state` gave.

        Raises
        ------
        InvalidArgumentError
            If it does not fit this module, which is then left as it was.
        """
        if self._is_loading:  # `_load_from_state_dict` loads the tables, and collects the errors
            return
        tables = self._in_state_dict()
        try:
            if set(states := _unpack_state(state)) != set(tables):
                raise ValueError(f"it has {list(states)}, but the module has {list(tables)}")
            self._load(tables, states)
        except _UNLOADABLE as error:
            raise InvalidArgumentError(f"Cannot load a mapkit module's state: {error}") from None

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        tables = self._in_state_dict(prefix)
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if not tables:
            del destination[prefix + _EXTRA_STATE]

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: Any,
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        missing: list[str] = []
        unexpected: list[str] = []
        self._is_loading = True
        try:  # This comes first because it runs the pre-hooks, which may change `state_dict`.
            reports = missing, unexpected, error_msgs
            super()._load_from_state_dict(state_dict, prefix, local_metadata, strict, *reports)
        finally:
            del self._is_loading
        tables, key = self._in_state_dict(prefix), prefix + _EXTRA_STATE
        accounted = {key, *(prefix + name for name in self._unsaved_names())}
        try:
            if key in state_dict:
                states = _unpack_state(state_dict[key])
            else:
                states = _from_separate_tensors(state_dict, prefix, tables, accounted)
            self._load(tables, states)
        except _UNLOADABLE as error:
            error_msgs.append(f"Cannot load {prefix}{error}")
            return
        absent = [prefix + name for name in tables if name not in states]
        missing_keys += [name for name in missing if name not in accounted]
        missing_keys += [key] if absent and not states else absent
        unexpected_keys += [name for name in unexpected if name not in accounted]
        unexpected_keys += [prefix + name for name in states if name not in tables]

    def _load(self, tables: dict[str, Any], states: _States) -> None:
        """Build every new table before replacing any, so that a failure changes nothing."""
        loaded = [
            (tables[n], _rebuild_table(n, tables[n], *states[n])) for n in tables if n in states
        ]
        for table, entries in loaded:
            interface.replace_entries(table, entries)
        self._note_load(bool(loaded))

    def _fqn_modifiers(self) -> Any:
        """Refuse torch.distributed.checkpoint's `get_state_dict`, which calls this hook."""
        refused = {_EXTRA_STATE} if self._in_state_dict() else set()
        return SimpleNamespace(
            get=lambda name: name in refused and _refuse_distributed_checkpoint()
        )

    def _unsaved_names(self) -> list[str]:
        """The names of the parameters that are left out of a state dict."""
        return []

    def _note_load(self, has_new_entries: bool) -> None:
        """Called at the end of a load."""


def _as_state_tensor(packed: Array) -> torch.Tensor:
    tensor = torch.from_numpy(packed)
    vars(tensor).update(
        __create_write_items__=_refuse_distributed_checkpoint,  # that package calls this hook
        __getstate__=dict,  # keeps these attributes out of a pickle
    )
    return tensor


def _refuse_distributed_checkpoint(name: str = "a mapkit module", *_: Any) -> NoReturn:
    """torch.distributed.checkpoint loads into tensors of a fixed size, which a table lacks."""
    raise UnimplementedError(
        f"torch.distributed.checkpoint could not load {name} again, since a mapkit table changes "
        "size. Save that module's state_dict with torch.save, on one rank, and leave it out of "
        "this checkpoint"
    )


@translates_memory_errors
def _rebuild_table(name: str, table: Any, state: State, version: int) -> Any:
    try:
        check_version(version, f"The state of this {state.kind}")
        return interface.load_like(table, state, version)
    except _UNLOADABLE as error:
        raise ValueError(f"{name}: {error}") from None


def _unpack_state(packed: Any) -> _States:
    try:
        if packed.dtype is not torch.uint8 or packed.ndim != 1:
            raise ValueError(f"it should be a vector of bytes, but has {packed.dtype}")
        return unpack_tables(np.require(packed.numpy(force=True), requirements="C"))
    except _UNLOADABLE as error:
        raise ValueError(f"{_EXTRA_STATE}: it is damaged or not mapkit's: {error}") from None


def _from_separate_tensors(
    state_dict: dict[str, Any], prefix: str, tables: dict[str, Any], used: set[str]
) -> _States:
    """Read a state dict of 0.1.0 or 0.2.0, which has a tensor for each array.

    The keys that were read are added to `used`.
    """
    states = {}
    for name in tables:
        if (start := f"{prefix}{name}.") + "settings" in state_dict:
            try:
                settings = parse_json(state_dict[start + "settings"].numpy(force=True).tobytes())
                version, kind = settings.pop("format_version"), settings.pop("class", "Embedding")
                check_version(version, f"The state of this {kind}")
                saved = interface.saved_names(State(kind, settings))
                found = [each for each in saved if start + each in state_dict]
                arrays = {each: from_torch(state_dict[start + each]) for each in found}
            except _UNLOADABLE as error:
                raise ValueError(f"{name}: {error}") from None
            states[name] = State(kind, settings, arrays), version
            used.update(start + each for each in ("settings", *found))
    return states
