"""Describes a table's keys or values, and converts them on the way in and out."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array, DType, DTypeLike
from mapkit._base.messages import out_of_memory, show
from mapkit._native.tensor import Tensor, retain
from mapkit._tensor.batch import Batch
from mapkit._tensor.convert import read
from mapkit.errors import DataLossError, InvalidArgumentError


@dataclass(frozen=True)
class Layout:
    """The dtype and shape of one key or value. Released pickles name this class and its fields."""

    dtype: DType
    is_text: bool = False  # strings are valid UTF-8, and come out as str
    shape: tuple[int, ...] = ()

    @classmethod
    def of(cls, spelling: DTypeLike, name: str, shape: tuple[int, ...] = ()) -> "Layout":
        dtype = attrs.read_dtype(spelling, name)
        is_numpy_spelling = dtype is dtypes.string and spelling not in (dtype, dtype.name)
        as_numpy: Any = spelling
        return cls(dtype, is_numpy_spelling and np.dtype(as_numpy).kind in "UT", shape)

    @classmethod
    def holding(cls, value: Any, spelling: DTypeLike | None, name: str) -> tuple["Layout", Any]:
        """Return a layout, and `value` converted to it. Without a dtype, the data decides."""
        if spelling is not None:
            layout = cls.of(spelling, f"the dtype of {name}")
            return layout, layout.storable(value, name)
        batch = read(value, None, name)
        layout = cls.matching(batch)
        return layout, layout.storable(batch, name)

    @classmethod
    def matching(cls, batch: Batch) -> "Layout":
        return cls(batch.tensor.dtype, batch.source is not None and batch.source.is_text)

    @property
    def name(self) -> str:
        return "str" if self.is_text else self.dtype.name

    def __str__(self) -> str:
        return f"{self.name}{list(self.shape) or ''}"

    def among(self, allowed: frozenset[DType], what: str) -> "Layout":
        """This layout, if its dtype is in one of the spec's sets. The op's error names an attr."""
        if self.dtype not in allowed:
            names = ", ".join(name for name, each in dtypes.BY_NAME.items() if each in allowed)
            raise InvalidArgumentError(f"{what} cannot be {self.name}; use one of {names}")
        return self

    def query(
        self, value: Any, name: str = "keys", held: str | None = "keys", by_category: bool = False
    ) -> Batch:
        """Convert `value` to this dtype, allowing nulls.

        The ops check dtypes too, but with TensorFlow's less clear messages. In ours, `name`
        is the argument and `held` is what the table calls such data, or None for a setting.
        """
        if self.shape and all(self.shape) and type(value) in (list, tuple) and not value:
            value = np.empty((0, *self.shape))
        batch = read(value, self.dtype, name, by_category and not self.shape)
        found = batch.tensor.dtype
        if found is not self.dtype and found != self.dtype:
            kind = "strings" if found is dtypes.string else found
            raise InvalidArgumentError(
                f"The {name} are {kind}, but the table holds {self.name} {held}."
                if held
                else f"{name} is {found}, which does not convert to {self.name} exactly"
            )
        return batch

    def storable(self, value: Any, name: str, held: str | None = None) -> Any:
        """Convert `value` to a tensor that can be stored, so with no nulls and no invalid text."""
        tensor = self.query(value, name, held).whole(name)
        if self.is_text and isinstance(tensor, Tensor):
            try:
                position = tensor._strings.first_not_utf8()
            except MemoryError as error:
                raise out_of_memory(f"converting {name}", error) from None
            if position is not None:
                raise InvalidArgumentError(
                    f"{name} holds '{show(tensor._strings[position])}', which is not valid UTF-8; "
                    "a dtype of mk.string takes any bytes"
                )
        return tensor

    def kept(self, value: Any, name: str) -> Any:
        """Like `storable`, but copied if later changes to the caller's array would show in it."""
        return own(self.storable(value, name))

    def to_array(self, result: Any) -> Array:
        """Turn an op's result into a writable array. A TensorSpec is returned as it is."""
        array: Array = result
        if not isinstance(result, Tensor):
            return array
        try:
            if not self.is_text:
                return result._array
            return result._strings.to_array(result.shape, as_text=True)
        except UnicodeDecodeError as error:
            raise DataLossError(f"A table of str holds bytes that are not UTF-8: {error}") from None
        except MemoryError as error:
            raise out_of_memory("making the result", error) from None


INT64 = Layout(dtypes.int64)


def own(tensor: Any) -> Any:
    """Copy a tensor that borrows the caller's array. Anything else is returned as it is."""
    try:
        return retain(tensor) if isinstance(tensor, Tensor) else tensor
    except MemoryError as error:
        raise out_of_memory("copying an argument", error) from None
