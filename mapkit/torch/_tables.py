"""Makes the table of a module from its constructor's arguments."""

import dataclasses
from typing import Any

import torch

from mapkit._base import dtypes
from mapkit._embedding import interface
from mapkit._embedding.interface import Embedding, Padding
from mapkit._lookup.layout import Layout
from mapkit.errors import InvalidArgumentError


def new_seed() -> int:
    """Draw a seed from torch's generator, so that `torch.manual_seed` governs the rows."""
    return int(torch.randint(2**63 - 1, (), device="cpu"))


def new_table(dim: int, key_dtype: Any, dtype: torch.dtype, settings: dict[str, Any]) -> Embedding:
    stored = dtypes.float64 if dtype == torch.float64 else dtypes.float32
    if settings.get("seed") is None:
        settings = settings | {"seed": new_seed()}
    return Embedding(dim, own_dtype(key_dtype), dtype=stored, **settings)


def own_dtype(given: Any) -> Any:
    return str(given).removeprefix("torch.") if isinstance(given, torch.dtype) else given


def with_padding(table: Embedding, padding: Padding | None) -> Embedding:
    """Remake the empty `table` with `padding`, if there is any."""
    if padding is None:
        return table
    config = dataclasses.replace(interface.config_of(table), padding=padding)
    return interface.new_embedding(config, table.optimizer, interface.store_of(table).optimizer)


def float_dtype(given: Any) -> torch.dtype:
    if not isinstance(given, torch.dtype | None):
        given = getattr(torch, Layout.of(given, "dtype").name, given)
    dtype: torch.dtype = torch.get_default_dtype() if given is None else given
    if not getattr(dtype, "is_floating_point", False):
        raise InvalidArgumentError(f"An embedding's dtype must be a float, got {dtype}")
    return dtype


def padding_of(table: Embedding, padding_idx: Any) -> Padding | None:
    """The padding of a module: `padding_idx`, or else the table's own. The two must not differ."""
    own = interface.padding_of(table)
    if padding_idx is None:
        return own
    padding = Padding(interface.key_layout(table), padding_idx, "padding_idx")
    if own is not None and not own.matches(padding.tensor):
        raise InvalidArgumentError(
            f"padding_idx is {padding_idx!r}, but the table's padding_key is {table.padding_key!r}"
        )
    return padding
