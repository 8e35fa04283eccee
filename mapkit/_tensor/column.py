"""An input once it has been read, and before it is cast."""

from typing import NamedTuple

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._native.tensor import Tensor, adopt, from_strings
from mapkit._native.text import strings


class Column(NamedTuple):
    """Numbers are an array, which may be the caller's; anything else is a tensor.

    The array holds Python objects if no dtype is sure to hold all its numbers exactly.
    """

    data: Tensor | Array
    nulls: Array | None = None  # where `data` has only a placeholder
    is_text: bool = False  # whether its strings came as str rather than bytes
    is_python: bool = False  # whether its numbers came without a width of their own


def select(tensor: Tensor, positions: Array) -> Tensor:
    """The elements at these flat positions. Strings stay packed."""
    if tensor.dtype is dtypes.string:
        taken = strings.take(*tensor._strings.buffers(), positions.ravel())
        return from_strings(taken, positions.shape)
    return adopt(tensor._array.reshape(-1)[positions], tensor.dtype)


def concatenate(parts: list[Tensor]) -> Tensor:
    """Joins along the first axis, with no tape following. Strings stay packed."""
    if parts[0].dtype is not dtypes.string:
        return adopt(np.concatenate([part._array for part in parts]))
    shape = (sum(map(len, parts)), *parts[0].shape[1:])
    return from_strings(strings.concatenate([part._strings for part in parts]), shape)
