"""An input once it has been read, and before it is cast."""

import functools
from typing import Any, NamedTuple

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._base.times import is_time
from mapkit._inputs.times import as_objects
from mapkit._native.tensor import Tensor, adopt, from_strings
from mapkit._tensor.selection import select


class Column(NamedTuple):
    """Numbers and times are an array, which may be the caller's; anything else is a tensor.

    The array holds Python objects if no dtype is sure to hold all its numbers exactly.
    """

    data: Tensor | Array
    nulls: Array | None = None  # where `data` has only a placeholder
    is_text: bool = False  # whether its strings came as str rather than bytes
    is_python: bool = False  # whether its numbers came without a width of their own
    codes: Array | None = None  # if given, `data` is a vector of categories, and -1 is the last

    def at(self, positions: Array) -> "Column":
        """The elements of a vector's `data` at these positions."""
        positions = np.array(positions, np.int64)
        positions[positions == -1] += len(self.data)
        data = (
            select(self.data, positions)
            if isinstance(self.data, Tensor)
            else self.data[positions, ...]
        )
        nulls = None if self.nulls is None else self.nulls[positions, ...]
        return Column(data, nulls, self.is_text, self.is_python)

    def reshape(self, shape: tuple[int, ...]) -> "Column":
        data, nulls = self.data, self.nulls
        if not isinstance(data, Tensor):
            data = data.reshape(shape)
        elif data.dtype is dtypes.string:
            data = from_strings(data._strings, shape)
        else:
            data = adopt(data._array.reshape(shape), data.dtype)
        return self._replace(data=data, nulls=None if nulls is None else nulls.reshape(shape))

    def decoded(self) -> "Column":
        """The same column, with an element for each row."""
        if self.codes is None:
            return self
        if self.data.ndim == 1:
            return self.at(self.codes)
        positions = np.arange(self.data.size).reshape(self.data.shape)
        return self.reshape((self.data.size,)).at(positions[self.codes])

    def with_nulls(self, nulls: Array | None) -> "Column":
        """The same column, in which these elements are null too."""
        return self if nulls is None else self._replace(nulls=any_of(nulls, self.nulls))

    def to_array(self) -> Array:
        """What a user gets. A null is None among objects, NaT among times, and otherwise masked."""
        if self.codes is not None:
            return self.decoded().to_array()
        data, nulls = self.data, self.nulls
        if isinstance(data, Tensor):
            is_string = data.dtype is dtypes.string
            data = data._strings.to_array(data.shape, self.is_text) if is_string else data.numpy()
        if nulls is None:
            return data
        if data.dtype != object and not is_time(data.dtype):
            return np.ma.masked_array(data, nulls)
        filled = data.copy()
        filled[nulls] = None
        return filled

    def to_objects(self) -> Array:
        """An array of Python's values, with None for a null."""
        array = self.to_array()
        if is_time(array.dtype):
            return as_objects(array)
        objects = np.asarray(array).astype(object)
        if np.ma.is_masked(array):
            objects[np.ma.getmaskarray(array)] = None
        return objects


class Fields(list[Any]):
    """The columns of keys that have several. Each is anything that the converter reads."""


def categorical(categories: Column, codes: Array) -> Column:
    """The column with these codes, where -1 is a null. There is at least one category."""
    count = len(categories.data)
    if codes.min() == -1:  # a null is then a category of its own, the last
        with_extra = categories.at(np.arange(count + 1) % count)
        categories = with_extra.with_nulls(np.arange(count + 1) == count)
    column = categories._replace(codes=codes)
    return column if codes.max() >= 0 else column.decoded()  # nulls alone suit a table of any dtype


def any_of(*masks: Array | None) -> Array | None:
    """Where any of these masks is set. None stands for a mask that is nowhere set."""
    given = [mask for mask in masks if mask is not None]
    return np.asarray(functools.reduce(np.logical_or, given)) if given else None
