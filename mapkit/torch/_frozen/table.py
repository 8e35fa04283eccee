"""FrozenTable: a table's entries as buffers, sorted by key, and the search in them."""

from collections.abc import Callable
from typing import Any, NoReturn, Self

import numpy as np
import torch

from mapkit._base.dtypes import Array
from mapkit._inputs.libraries.torch import as_torch
from mapkit._stores.local import pieces
from mapkit.errors import UnimplementedError
from mapkit.torch._frozen.inputs import cast

_PIECE_BYTES = 1 << 22  # sorted at a time, so that there is no second copy of the values


class FrozenTable(torch.nn.Module):
    """The value of `sorted_keys[i]` is `entries[i]`. The last entry is for unknown keys.

    Every key is held as an int64, and a uint64 as the int64 that has its bits.
    """

    sorted_keys: torch.Tensor
    entries: torch.Tensor
    scales: torch.Tensor | None  # the factor of each int8 row

    def __init__(self, keys: Array, values: Array, default: Array, scales: Array | None) -> None:
        super().__init__()
        codes, order = np.unique(keys.astype(np.int64), return_index=True)  # the first of repeats
        self.size, self.is_uint64 = len(codes), bool(keys.dtype == np.uint64)
        entries = _in_order(values, order, default)
        self.value_dtype = as_torch(entries, "cpu").dtype
        if entries.dtype.kind == "u" and entries.itemsize > 1:  # torch cannot index these
            entries = entries.view(f"i{entries.itemsize}")
        self.register_buffer("sorted_keys", torch.from_numpy(codes))
        self.register_buffer("entries", as_torch(entries, "cpu"))
        factors = None if scales is None else torch.from_numpy(_in_order(scales, order, 0))
        self.register_buffer("scales", factors)

    def extra_repr(self) -> str:
        return f"size={self.size}, dtype={self.value_dtype}"

    def __len__(self) -> int:
        return self.size

    def keys(self, *_: Any, **__: Any) -> NoReturn:
        """Refuse the live table's methods, which a model's `forward` may call."""
        raise UnimplementedError(
            "A frozen table has no keys(), sample(), top_k(), lookup() or export(). For a tied "
            "output, pass the candidates' keys to the model as a tensor, or keep them in a buffer: "
            "torch.from_numpy(table.keys()), before freezing"
        )

    sample = top_k = lookup = export = keys

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Self:
        """The buffers move between devices, but keep their dtypes, as a live table's rows do."""

        def move(buffer: torch.Tensor) -> torch.Tensor:
            sample = fn(buffer.new_empty(0))
            return fn(buffer) if sample.dtype is buffer.dtype else buffer.to(sample.device)

        super()._apply(move, recurse)
        return self

    def is_key(self, keys: torch.Tensor, code: torch.Tensor | int) -> torch.Tensor:
        """Flags the keys that equal `code`, which is in the form that `self.sorted_keys` has."""
        codes = cast(keys, torch.int64)
        if (keys.dtype is torch.uint64) == self.is_uint64:
            return codes == code
        return (codes == code) & (codes >= 0)  # -1 has the bits of 2**64 - 1

    def find(self, keys: torch.Tensor) -> torch.Tensor:
        """The position of each of a vector of keys, or `size` for one that is unknown.

        ONNX has no searchsorted, so this is a binary search whose steps depend only on `size`.
        """
        codes = cast(keys, torch.int64)
        positions, remaining = torch.zeros_like(codes), self.size
        if not remaining:
            return positions
        while remaining > 1:
            middles = positions + remaining // 2
            positions = torch.where(
                self.sorted_keys.index_select(0, middles) <= codes, middles, positions
            )
            remaining -= remaining // 2
        is_found = self.is_key(keys, self.sorted_keys.index_select(0, positions))
        return torch.where(is_found, positions, self.size)

    def values_at(self, positions: torch.Tensor) -> torch.Tensor:
        """The values at `positions`. An int8 row is converted to floats only when it is read."""
        values = cast(self.entries.index_select(0, positions), self.value_dtype)
        if self.scales is None:
            return values
        return values.to(self.scales.dtype) * self.scales.index_select(0, positions)


def _in_order(values: Array, order: Array, last: Any) -> Array:
    result = np.empty((len(order) + 1, *values.shape[1:]), values.dtype)
    result[-1] = last
    for piece in pieces(len(order), _PIECE_BYTES // max(result[:1].nbytes, 1) + 1):
        result[piece] = values[order[piece]]
    return result
