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
    codes: Array | None = None  # if given, `data` is a vector of categories, and -1 is the last

    def at(self, positions: Array) -> "Column":
        """The elements of a vector's `data` at these positions."""
        positions = positions.astype(np.int64)
        positions[positions == -1] += len(self.data)
        data = (
            select(self.data, positions) if isinstance(self.data, Tensor) else self.data[positions]
        )
        nulls = None if self.nulls is None else self.nulls[positions]
        return Column(data, nulls, self.is_text, self.is_python)

    def reshape(self, shape: tuple[int, ...]) -> "Column":
        data, nulls = self.data, self.nulls
        data = (
            from_strings(data._strings, shape) if isinstance(data, Tensor) else data.reshape(shape)
        )
        return self._replace(data=data, nulls=None if nulls is None else nulls.reshape(shape))

    def decoded(self) -> "Column":
        """The same column, with an element for each row."""
        return self if self.codes is None else self.at(self.codes)

    def with_nulls(self, nulls: Array | None) -> "Column":
        """The same column, in which these elements are null too."""
        if nulls is None:
            return self
        return self._replace(nulls=nulls if self.nulls is None else nulls | self.nulls)


def categorical(categories: Column, codes: Array) -> Column:
    """The column with these codes, where -1 is a null. There is at least one category."""
    count = len(categories.data)
    if codes.min() == -1:  # a null is then a category of its own, the last
        with_extra = categories.at(np.arange(count + 1) % count)
        categories = with_extra.with_nulls(np.arange(count + 1) == count)
    column = categories._replace(codes=codes)
    return column if codes.max() >= 0 else column.decoded()  # nulls alone suit a table of any dtype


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
