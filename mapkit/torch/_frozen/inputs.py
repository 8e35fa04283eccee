"""Checks the tensors that a frozen module is given, and takes jagged ones apart."""

from collections.abc import Callable
from typing import Any

import torch

from mapkit.errors import InvalidArgumentError


def as_tensor(value: Any, name: str, device: torch.device) -> torch.Tensor:
    """A tensor on `device`: dense, or jagged with no gaps between its rows."""
    if not isinstance(value, torch.Tensor):
        raise InvalidArgumentError(
            f"A frozen module takes only tensors, but {name} is a {type(value).__name__}. Convert "
            "it first; for rows of different lengths, use offsets, padding or a jagged tensor"
        )
    if value.is_nested:
        nested: Any = value
        if nested.layout == torch.jagged and type(nested.shape[1]) is int:
            raise InvalidArgumentError(f"{name} must be ragged in axis 1; transpose it back")
        if nested.layout != torch.jagged or nested.lengths() is not None:
            value = torch.nested.as_nested_tensor(list(nested.unbind()), layout=torch.jagged)
    tensor: torch.Tensor = value if value.device == device else value.to(device)
    return tensor


def as_integers(value: Any, name: str, device: torch.device) -> torch.Tensor:
    tensor = as_tensor(value, name, device)
    if tensor.is_floating_point() or tensor.is_complex() or tensor.dtype is torch.bool:
        raise InvalidArgumentError(f"{name} must hold integers, got {tensor.dtype}")
    return tensor


def for_each_key(function: Callable[[torch.Tensor], torch.Tensor], keys: Any) -> torch.Tensor:
    """Apply a function of dense keys to dense or jagged ones."""
    if not keys.is_nested:
        return function(keys)
    return torch.nested.nested_tensor_from_jagged(function(keys.values()), keys.offsets())


def differ(first: Any, second: Any) -> bool:
    """Compare sizes or shapes; but not in torch.jit.trace, which warns of any such comparison."""
    return not torch.jit.is_tracing() and bool(first != second)  # type: ignore[attr-defined, unused-ignore]


def cast(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Call `to` only if the dtype differs, since even a no-op adds nodes to an exported graph."""
    return tensor if tensor.dtype is dtype else tensor.to(dtype)


def signed(number: int) -> int:
    """The int64 that has the bits of this int64 or uint64."""
    return (number + 2**63) % 2**64 - 2**63
