"""Picks and joins the elements of tensors, with no tape following. Strings stay packed."""

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._native.tensor import Tensor, adopt, from_strings
from mapkit._native.text import strings


def select(tensor: Tensor, positions: Array) -> Tensor:
    """The elements at these flat positions."""
    if tensor.dtype is dtypes.string:
        taken = strings.take(*tensor._strings.buffers(), positions.ravel())
        return from_strings(taken, positions.shape)
    return adopt(tensor._array.reshape(-1)[positions, ...], tensor.dtype)


def concatenate(parts: list[Tensor]) -> Tensor:
    """Joins along the first axis."""
    if parts[0].dtype is not dtypes.string:
        return adopt(np.concatenate([part._array for part in parts]))
    shape = (sum(map(len, parts)), *parts[0].shape[1:])
    return from_strings(strings.concatenate([part._strings for part in parts]), shape)
