"""Flattens and rebuilds nested lists, tuples and dicts."""

from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

from mapkit._native.tensor import Tensor

_NESTS = (list, tuple, deque, Mapping)


def flatten(nest: Any) -> list[Any]:
    if not isinstance(nest, _NESTS):
        return [nest]
    leaves = []
    for part in nest.values() if isinstance(nest, Mapping) else nest:
        if type(part) is Tensor:  # The usual case skips the slow isinstance test for Mapping.
            leaves.append(part)
        else:
            leaves += flatten(part)
    return leaves


def rebuild(nest: Any, leaves: Iterator[Any]) -> Any:
    """Return a copy of `nest` in which each leaf is replaced by the next of `leaves`."""
    if isinstance(nest, Mapping):
        return {key: rebuild(part, leaves) for key, part in nest.items()}
    if not isinstance(nest, _NESTS):
        return next(leaves)
    parts = [next(leaves) if type(part) is Tensor else rebuild(part, leaves) for part in nest]
    if hasattr(nest, "_make"):  # a named tuple
        return nest._make(parts)
    return tuple(parts) if isinstance(nest, tuple) else parts


def flatten_like(nest: Any, values: Any, what: str) -> list[Any]:
    """The part of `values` for each leaf of `nest`. A part may itself be a list of numbers."""
    if not isinstance(nest, _NESTS):
        return [values]
    if values is None:
        return [None] * len(flatten(nest))
    if isinstance(nest, Mapping) and isinstance(values, Mapping) and nest.keys() == values.keys():
        pairs = [(part, values[key]) for key, part in nest.items()]
    elif (
        not isinstance(nest, Mapping)
        and isinstance(values, list | tuple)
        and len(nest) == len(values)
    ):
        pairs = list(zip(nest, values, strict=True))
    else:
        raise ValueError(f"{what} must have the same structure as the values that they are for")
    return [leaf for part, value in pairs for leaf in flatten_like(part, value, what)]
