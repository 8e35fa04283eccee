"""The frozen forms of IdMap and IdMaps."""

from typing import Any

import numpy as np
import torch

from mapkit.torch._compat import require_in_graph
from mapkit.torch._features import feature_of
from mapkit.torch._frozen.inputs import as_integers, cast, for_each_key, signed
from mapkit.torch._frozen.modules import FrozenModule
from mapkit.torch._frozen.table import FrozenTable
from mapkit.torch._id_map import map_keyed_jagged
from mapkit.torch._numbering import MULTIPLIER, PRIME, Numbering


class FrozenIdMap(FrozenModule):
    """`table` is the vocabulary. The ids are those that `Numbering.ids` gives."""

    def __init__(self, table: FrozenTable, numbering: Numbering) -> None:
        super().__init__()
        self.table, self.num_ids, self.first_id = table, numbering.num_ids, numbering.first_id
        self._num_oov_ids, self._first_oov_id = numbering.num_oov_ids, numbering.first_oov_id
        self._padding = None if numbering.padding is None else signed(numbering.padding.key)
        limits = np.iinfo(numbering.vocabulary.key_dtype)
        self._limits = int(limits.min), min(int(limits.max), 2**63 - 1)

    def extra_repr(self) -> str:
        return str(self.num_ids)

    @property
    def vocabulary(self) -> FrozenTable:
        """The table, so that a model's `forward` can still call `len(ids.vocabulary)`."""
        return self.table

    def forward(self, input: Any, *, admit: bool = True) -> torch.Tensor:
        return for_each_key(self._ids, as_integers(input, "input", self.table.sorted_keys.device))

    def _ids(self, keys: torch.Tensor) -> torch.Tensor:
        table, flat = self.table, keys.reshape(-1)
        positions = table.find(flat)
        is_unknown = positions == table.size
        is_padding = None if self._padding is None else table.is_key(flat, self._padding)
        if not self._num_oov_ids:
            has_no_id = is_unknown if is_padding is None else is_unknown & ~is_padding
            require_in_graph(has_no_id.sum() == 0, "A key is unknown, and num_oov_ids is 0")
            positions = positions + has_no_id.long()  # out of range, so that ONNX fails too
        known = table.values_at(positions) + self.first_id
        ids = torch.where(is_unknown, self._first_oov_id + self._oov_slots(flat), known)
        return (ids if is_padding is None else ids.masked_fill(is_padding, 0)).view(keys.shape)

    def _oov_slots(self, keys: torch.Tensor) -> Any:
        """Each key's slot among the OOV ids. A key outside the vocabulary's dtype gets slot 0."""
        if self._num_oov_ids < 2:
            return 0
        codes, (lowest, highest) = cast(keys, torch.int64), self._limits
        slots = codes % PRIME * MULTIPLIER % PRIME % self._num_oov_ids
        if keys.dtype is torch.uint64 and self.table.is_uint64:
            return slots
        lowest = 0 if keys.dtype is torch.uint64 else lowest
        return slots.masked_fill((codes < lowest) | (codes > highest), 0)


class FrozenIdMaps(FrozenModule):
    def __init__(self, maps: dict[str, torch.nn.Module]) -> None:
        super().__init__()
        self._names = list(maps)  # a ModuleDict would refuse some names
        self.features = torch.nn.ModuleList(maps.values())

    def extra_repr(self) -> str:
        return f"names={self._names}"

    @property
    def maps(self) -> dict[str, torch.nn.Module]:
        return dict(zip(self._names, self.features, strict=True))

    def forward(self, batch: Any, *, admit: bool = True) -> Any:
        if hasattr(batch, "length_per_key"):
            return map_keyed_jagged(batch, self._names, self._number)
        ids = self._number([feature_of(batch, name) for name in self._names])
        return dict(zip(self._names, ids, strict=True))

    def _number(self, inputs: list[Any]) -> list[torch.Tensor]:
        # A live IdMaps does not call its maps, so their hooks do not run.
        return [each.forward(keys) for each, keys in zip(self.features, inputs, strict=True)]
