"""Lookup: a PyTorch module that carries a table or a preprocessing layer."""

from typing import Any

import torch

from mapkit._base import dtypes
from mapkit._embedding import interface
from mapkit._inputs.libraries.torch import as_torch
from mapkit._lookup.base import Table
from mapkit._saving.state import State, check_version
from mapkit.errors import InvalidArgumentError
from mapkit.preprocessing import StringLookup
from mapkit.preprocessing._layer import Layer, load_state
from mapkit.sparse import SparseTensor
from mapkit.torch._checkpoint import TableModule
from mapkit.torch._compat import outside_the_graph


class Lookup(TableModule):
    """A module that looks keys up in a table, and keeps that table in its `state_dict`.

    A table that is a plain attribute of a module is not in its `state_dict`. Loading a state dict
    into this module changes the table in place.

    Parameters
    ----------
    table : a table or vocabulary of mapkit.lookup, or a layer of mapkit.preprocessing
        Its values must be numbers or bools. It is not copied.
    device : torch.device, optional
        The device of the results, which `to` changes. The table stays in host memory.
    rows_in_state_dict : bool, default True
        False leaves the rows out of `state_dict`, because you save them apart. A sharded table
        needs that.

    Attributes
    ----------
    table : a table or vocabulary of mapkit.lookup, or a layer of mapkit.preprocessing
        The table.

    Raises
    ------
    InvalidArgumentError
        If `table` is not a table or a layer, or no tensor can hold its values.

    Examples
    --------
    >>> ids = mk.torch.Lookup(mk.lookup.Vocabulary.from_keys(["cat", "dog"]))
    >>> ids(["dog", "emu"])
    tensor([ 1, -1])
    """

    _anchor: torch.Tensor

    def __init__(self, table: Any, *, device: Any = None, rows_in_state_dict: bool = True) -> None:
        super().__init__()
        if isinstance(table, Table):
            numeric = frozenset[dtypes.DType]([*dtypes.NUMERIC, dtypes.BFLOAT16])
            interface.value_layout(table).require_dtype_in(
                numeric, "A tensor's values", only_plain=True
            )
        elif not isinstance(table, Layer):
            raise InvalidArgumentError(
                f"Expected a mapkit table or preprocessing layer, got {type(table).__name__}"
            )
        elif isinstance(table, StringLookup) and table.invert:
            raise InvalidArgumentError("This layer gives strings, which no tensor holds")
        self.table = table
        self._set_rows_in_state_dict(rows_in_state_dict)
        # An empty buffer, which follows the module from one device to another.
        self.register_buffer("_anchor", torch.empty(0, device=device), persistent=False)

    def forward(self, input: Any) -> torch.Tensor:
        """Look up a batch of keys.

        Parameters
        ----------
        input : torch.Tensor or array_like
            Keys, in any form that the table takes but a sparse tensor; or a layer's inputs.

        Returns
        -------
        torch.Tensor
            The values, in the table's dtype. Ragged rows give a jagged tensor, and a layer with
            `sparse=True` a sparse one.

        Raises
        ------
        InvalidArgumentError
            If the keys do not fit the table.
        """
        return outside_the_graph(self._look_up, input)

    def _look_up(self, input: Any) -> torch.Tensor:
        if isinstance(self.table, Layer):
            return _as_tensor(self.table(input), self._anchor.device)
        if isinstance(input, SparseTensor):
            raise InvalidArgumentError("Lookup takes no sparse tensor; pass its .values")
        found: torch.Tensor = as_torch(interface.rows_of(self.table, input), self._anchor.device)
        return found

    def _in_state_dict(self, prefix: str = "") -> dict[str, Any]:
        if not isinstance(self.table, Layer):
            return super()._in_state_dict(prefix)
        return self._saved_tables() if self._rows_in_state_dict else {}

    def _load(self, tables: dict[str, Any], states: dict[str, tuple[State, int]]) -> None:
        if not isinstance(self.table, Layer):
            super()._load(tables, states)
            return
        names = [name for name in tables if name in states]
        for name in names:
            state, version = states[name]
            try:
                check_version(version, f"The state of this {state.kind}")
                load_state(tables[name], state)
            except (ValueError, LookupError, TypeError, OSError) as error:
                raise ValueError(f"{name}: {error}") from None
        self._note_load(bool(names))

    def _note_load(self, has_new_entries: bool) -> None:
        if self._anchor.is_meta:  # a state dict lacks this buffer, so loading leaves it on meta
            self._anchor = torch.empty(0, device="cpu")


def _as_tensor(result: Any, device: torch.device) -> torch.Tensor:
    if not isinstance(result, SparseTensor):
        dense: torch.Tensor = as_torch(result, device)
        return dense
    indices, values = (
        as_torch(part.numpy().copy(), device) for part in (result.indices, result.values)
    )
    return torch.sparse_coo_tensor(indices.T, values, result.shape, check_invariants=False)
