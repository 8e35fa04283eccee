"""Lookup: a PyTorch module that carries a table."""

from typing import Any

import torch

from mapkit._base import dtypes
from mapkit._embedding import interface
from mapkit._inputs.libraries.torch import as_torch
from mapkit._lookup.base import LookupTable
from mapkit.errors import InvalidArgumentError
from mapkit.sparse import SparseTensor
from mapkit.torch._checkpoint import TableModule
from mapkit.torch._compat import outside_the_graph


class Lookup(TableModule):
    """A module that looks keys up in a table, and keeps that table in its `state_dict`.

    A table that is a plain attribute of a module is not in its `state_dict`. Loading one into this
    module changes the table in place.

    Parameters
    ----------
    table : a table or vocabulary of mapkit.lookup
        Its values must be numbers or bools. It is not copied.
    device : torch.device, optional
        The device of the results, which `to` changes. The table stays in host memory.
    rows_in_state_dict : bool, default True
        False leaves the rows out of `state_dict`, because you save them apart. A sharded table
        needs that.

    Attributes
    ----------
    table : a table or vocabulary of mapkit.lookup
        The table.

    Raises
    ------
    InvalidArgumentError
        If `table` is not a table, or no tensor can hold its values.

    Examples
    --------
    >>> ids = mk.torch.Lookup(mk.lookup.Vocabulary.from_keys(["cat", "dog"]))
    >>> ids(["dog", "emu"])
    tensor([ 1, -1])
    """

    _anchor: torch.Tensor

    def __init__(self, table: Any, *, device: Any = None, rows_in_state_dict: bool = True) -> None:
        super().__init__()
        if not isinstance(table, LookupTable):
            raise InvalidArgumentError(f"Expected a mapkit table, got {type(table).__name__}")
        numeric = frozenset[dtypes.DType]([*dtypes.NUMERIC, dtypes.BFLOAT16])
        interface.value_layout(table).among(numeric, "A tensor's values", only_plain=True)
        self.table = table
        self._set_rows_in_state_dict(rows_in_state_dict)
        # An empty buffer, which follows the module from one device to another.
        self.register_buffer("_anchor", torch.empty(0, device=device), persistent=False)

    def forward(self, input: Any) -> torch.Tensor:
        """Look up a batch of keys.

        Parameters
        ----------
        input : torch.Tensor or array_like
            Keys, in any form that the table takes but a sparse tensor.

        Returns
        -------
        torch.Tensor
            The values, in the table's dtype. Ragged rows give a jagged tensor.

        Raises
        ------
        InvalidArgumentError
            If the keys do not fit the table.
        """
        return outside_the_graph(self._look_up, input)

    def _look_up(self, input: Any) -> torch.Tensor:
        if isinstance(input, SparseTensor):
            raise InvalidArgumentError("Lookup takes no sparse tensor; pass its .values")
        found: torch.Tensor = as_torch(interface.rows_of(self.table, input), self._anchor.device)
        return found

    def _note_load(self, has_new_entries: bool) -> None:
        if self._anchor.is_meta:  # no state dict has this buffer, so none would make it real
            self._anchor = torch.empty(0, device="cpu")
