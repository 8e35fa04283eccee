"""The base of the modules that hold a table, which puts that table in their state_dict."""

import json
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
import torch

from mapkit._base.messages import warn_user
from mapkit._embedding.embedding import Embedding
from mapkit._lookup.base import LookupTable
from mapkit._native.table.keyset import KeySet
from mapkit._saving.saveable import KINDS, unpickle
from mapkit._saving.state import State, check_version
from mapkit._tensor.libraries import from_torch
from mapkit._tensor.writers import as_torch
from mapkit.errors import UnimplementedError

_SETTINGS = "settings"  # The name of the uint8 tensor that holds the settings as JSON.


class TableModule(torch.nn.Module):
    """A table's arrays are named `table.*`. A sharded table has checkpoints of its own."""

    table: Any

    def extra_repr(self) -> str:
        """Describe the table, for the module's repr."""
        return repr(self.table)

    def _saved_tables(self) -> dict[str, Any]:
        """Each table, by its name in a state dict."""
        return {"table": self.table}

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        for name, table in self._saved_tables().items():
            if is_local(table):
                destination.update({f"{prefix}{name}.{k}": v for k, v in _tensors(table).items()})
            else:
                warn_user(
                    f"{prefix}{name} is sharded, so its entries are not in the state_dict; keep "
                    "them with its own save(directory)"
                )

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
        # This comes first because it runs the pre-hooks, which may change `state_dict`.
        super()._load_from_state_dict(
            state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs
        )
        tables = {f"{prefix}{name}.": t for name, t in self._saved_tables().items() if is_local(t)}
        replacements = []
        for start, table in tables.items():
            tensors = {
                k.removeprefix(start): v for k, v in state_dict.items() if k.startswith(start)
            }
            used = list(tensors)
            try:
                if _SETTINGS in tensors:
                    loaded, used = _load(table, tensors)
                    replacements.append((start[:-1], table, loaded))
                else:
                    missing_keys.append(start + _SETTINGS)
            except (ValueError, LookupError, TypeError, AttributeError, OSError) as error:
                error_msgs.append(f"Cannot load {start[:-1]}: {error}")
                replacements = []
                break
            finally:
                expected = {start + name for name in used}
                unexpected_keys[:] = [key for key in unexpected_keys if key not in expected]
        for name, table, loaded in replacements:
            if isinstance(table, Embedding):
                _warn_of_other_settings(name, loaded, table)
        for _, table, loaded in replacements:
            table._become(loaded)
        if replacements:
            self._note_load()

    def _fqn_modifiers(self) -> Any:
        """torch.distributed.checkpoint's `get_state_dict` asks this of each attribute it walks."""
        saved = {name.partition(".")[0] for name in self._saved_tables()}
        return SimpleNamespace(
            get=lambda name: name in saved and _refuse_distributed_checkpoint(name)
        )

    def _note_load(self) -> None:
        """Called once the tables have their new entries."""


def _refuse_distributed_checkpoint(name: str, *_: Any) -> NoReturn:
    """That loads into tensors of the sizes that a model has now, so it could never load a table."""
    raise UnimplementedError(
        f"torch.distributed.checkpoint could not load {name.removesuffix('.' + _SETTINGS)} again, "
        "since a mapkit table changes size. Save that module's state_dict with torch.save, on one "
        "rank, and leave it out of this checkpoint"
    )


def is_local(table: LookupTable) -> bool:
    return isinstance(table._store, KeySet)


def _tensors(table: LookupTable) -> dict[str, torch.Tensor]:
    state = table._sound_state().without_index()
    kind = {} if isinstance(table, Embedding) else {"class": state.kind}
    settings = json.dumps({"format_version": state.version, **kind, **state.settings}).encode()
    arrays = {_SETTINGS: np.frombuffer(settings, np.uint8), **state.arrays}
    tensors = {name: as_torch(array.copy(), "cpu") for name, array in arrays.items()}
    # torch.distributed.checkpoint calls the first of these. The second keeps both out of a pickle.
    hooks = {"__create_write_items__": _refuse_distributed_checkpoint, "__getstate__": dict}
    vars(tensors[_SETTINGS]).update(hooks)
    return tensors


def _load(table: LookupTable, tensors: dict[str, Any]) -> tuple[Any, list[str]]:
    """What `table` is to become, and the names of the tensors that this was made from."""
    settings = json.loads(tensors[_SETTINGS].numpy(force=True).tobytes())
    version, kind = settings.pop("format_version"), settings.pop("class", Embedding._kind)
    check_version(version, f"The state of this {table._kind}")
    _require_same("class", kind, table._kind)
    saved = KINDS[kind]._saved_arrays(State(kind, settings))
    names = [name for array in saved for name in array.stored_names]
    arrays = {name: from_torch(tensors[name]) for name in names if name in tensors}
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
    return loaded, [_SETTINGS, *names]


def _warn_of_other_settings(name: str, loaded: Embedding, own: Embedding) -> None:
    def settings(table: Embedding) -> dict[str, Any]:
        tracks = table._settings.get("track_changes", False)
        return table._bounds() | {"padding_key": table.padding_key, "track_changes": tracks}

    changed = [(k, v) for k, v in settings(loaded).items() if repr(v) != repr(settings(own)[k])]
    if loaded._handle.store.is_for_serving:  # which needs no bounds, but reads bags as any other
        changed = [(k, v) for k, v in changed if k == "padding_key" and own._padding]
    if changed:
        listed = ", ".join(f"{k}={v!r} in place of {settings(own)[k]!r}" for k, v in changed)
        warn_user(
            f"{name} takes the checkpoint's settings: {listed}. To have other bounds, call the "
            "table's set_bounds after loading."
        )


def _require_same(what: str, saved: object, own: object) -> None:
    if saved != own:
        raise ValueError(f"the checkpoint's {what} is {saved}, but the module's is {own}")
