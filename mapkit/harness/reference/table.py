"""A table as a dict from key to (key, value), each a flat tuple of Python scalars."""

import math
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType

Row: TypeAlias = tuple[Any, ...]


def boxed(value: Any) -> Array:
    """A handle as an array with one element."""
    return value if isinstance(value, np.ndarray) else np.fromiter([value], object).reshape(())


def by_value(row: Row) -> Row:
    """A row that equals another of the same values, NaN included."""
    parts = [p for x in row for p in ((x.real, x.imag) if isinstance(x, complex) else (x,))]
    return tuple("nan" if part != part else part for part in parts)


def rows_of(array: Array, row_shape: tuple[int, ...], count: int | None = None) -> list[Row]:
    width, items = math.prod(row_shape), boxed(array).ravel().tolist()
    count = len(items) // width if count is None else count
    return [tuple(items[row * width : (row + 1) * width]) for row in range(count)]


def array_of(rows: list[Row], dtype: DType, shape: tuple[int, ...]) -> Any:
    items = [item for row in rows for item in row]
    if dtype in (dtypes.variant, dtypes.resource) and not shape:
        return items[0]
    return np.fromiter(items, dtypes.storage_dtype(dtype)).reshape(shape)


@dataclass(eq=False)
class Table:
    kind: str
    key_dtype: DType
    value_dtype: DType
    value_shape: tuple[int, ...] = ()
    key_shape: tuple[int, ...] = ()
    reserved: dict[str, Row] = field(default_factory=dict)
    entries: dict[Row, tuple[Row, Row]] = field(default_factory=dict)
    is_initialized: bool = True
    shape = ()
    dtype = dtypes.resource

    def note_lookups(self, keys: list[Row]) -> None:
        """Do nothing. An embedding overrides this to count its lookups."""

    def store(self, pairs: list[tuple[Row, Row]]) -> None:
        self.entries.update((by_value(key), (key, value)) for key, value in pairs)

    def pairs(self, keys: Array, values: Array) -> list[tuple[Row, Row]]:
        key_rows = rows_of(keys, self.key_shape)
        return list(zip(key_rows, rows_of(values, self.value_shape, len(key_rows)), strict=True))
