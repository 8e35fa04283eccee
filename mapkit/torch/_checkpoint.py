"""The base of the modules that hold a table, which puts that table in their state_dict."""

import json
from typing import Any

import numpy as np
import torch

from mapkit._embedding.embedding import Embedding
from mapkit._lookup.base import LookupTable
from mapkit._native.table.keyset import KeySet
from mapkit._saving.saveable import KINDS, unpickle
from mapkit._saving.state import State, check_version

_SETTINGS = "settings"  # The name of the uint8 tensor that holds the settings as JSON.


class TableModule(torch.nn.Module):
    """The table's arrays are named `table.*`. A sharded table has checkpoints of its own."""

    table: Any

    def extra_repr(self) -> str:
        """Describe the table, for the module's repr."""
        return repr(self.table)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if is_local(self.table):
            destination.update({f"{prefix}table.{k}": v for k, v in _tensors(self.table).items()})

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
        start = f"{prefix}table."
        if is_local(self.table):
            tensors = {
                k.removeprefix(start): v for k, v in state_dict.items() if k.startswith(start)
            }
            state_dict = {k: v for k, v in state_dict.items() if not k.startswith(start)}
            try:
                if _SETTINGS in tensors:
                    unexpected_keys += [start + name for name in _load(self.table, tensors)]
                    self._note_load()
                else:
                    missing_keys.append(start + _SETTINGS)
            except (ValueError, LookupError, TypeError, AttributeError, OSError) as error:
                error_msgs.append(f"Cannot load {start[:-1]}: {error}")
        super()._load_from_state_dict(
            state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs
        )

    def _note_load(self) -> None:
        """Called once the table has its new entries."""


def is_local(table: LookupTable) -> bool:
    return isinstance(table._store, KeySet)


def _tensors(table: LookupTable) -> dict[str, torch.Tensor]:
    state = table._sound_state().without_index()
    kind = {} if isinstance(table, Embedding) else {"class": state.kind}
    settings = json.dumps({"format_version": state.version, **kind, **state.settings}).encode()
    arrays = {_SETTINGS: np.frombuffer(settings, np.uint8), **state.arrays}
    return {name: torch.from_numpy(array.copy()) for name, array in arrays.items()}


def _load(table: LookupTable, tensors: dict[str, Any]) -> list[str]:
    """Load `tensors` into `table`, and return the names of any that it has no use for."""
    settings = json.loads(tensors[_SETTINGS].numpy(force=True).tobytes())
    version, kind = settings.pop("format_version"), settings.pop("class", Embedding._kind)
    check_version(version, f"The state of this {table._kind}")
    _require_same("class", kind, table._kind)
    saved = KINDS[kind]._saved_arrays(State(kind, settings))
    names = [name for array in saved for name in array.stored_names]
    arrays = {name: tensors[name].numpy(force=True) for name in names if name in tensors}
    loaded: Any = unpickle(KINDS[kind], version, settings, arrays)
    if isinstance(table, Embedding):
        _require_same("dim", loaded.dim, table.dim)
    else:
        _require_same("value dtype", str(loaded._values), str(table._values))
    _require_same("key dtype", loaded._keys.kind, table._keys.kind)
    _require_same("key shape", loaded._keys.shape, table._keys.shape)
    if isinstance(table, Embedding):
        _require_same("optimizer", loaded.optimizer._name, table.optimizer._name)
        loaded.optimizer = table.optimizer  # the module keeps its rates
    loaded._keys = table._keys
    table._become(loaded)
    return [name for name in tensors if name not in (_SETTINGS, *names)]


def _require_same(what: str, saved: object, own: object) -> None:
    if saved != own:
        raise ValueError(f"the checkpoint's {what} is {saved}, but the module's is {own}")
