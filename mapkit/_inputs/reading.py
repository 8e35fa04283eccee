"""Asks the library of a value for its data, its columns or its rows."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import DType
from mapkit._inputs.column import Column, Fields, Holder, Rows, UnevenRows, if_any
from mapkit._inputs.libraries import library_of, python
from mapkit._inputs.libraries.python import HoldsColumns
from mapkit._inputs.purpose import Purpose
from mapkit._native.tensor import Tensor, adopt
from mapkit._tensor.inference import TensorSpec
from mapkit.errors import InvalidArgumentError

_OWN = (Column, Fields, Holder, Tensor, TensorSpec)
_MOST_COLUMNS = 64  # the most columns of a tuple or a dict whose indexes are compared


def opened(value: Any) -> Any:
    """The same data in a form that can be read more than once: an iterator becomes a list."""
    return value if isinstance(value, _OWN) else library_of(value).opened(value)


def fields_of(value: Any) -> Fields | None:
    """The columns of a frame or of records; or else None."""
    if isinstance(value, _OWN):
        return value if isinstance(value, Fields) else None
    return library_of(value).fields(value)


def is_lists(value: Any, or_fixed: bool = False) -> bool:
    """Whether `value` is a column of lists. Lists of a fixed size count only with `or_fixed`."""
    return not isinstance(value, _OWN) and library_of(value).is_lists(value, or_fixed)


def read_column(value: Any, wanted: DType | None, purpose: Purpose) -> Column:
    """Read dense data, without a cast. Fields become its last axis.

    A categorical with fewer categories than rows keeps its codes. Raises HoldsTensors for nested
    lists that hold a tensor.
    """
    if isinstance(value, Tensor):
        return Column(value._array if dtypes.is_numeric(value.dtype) else value)
    try:
        if type(value) is Fields:
            column = python.stacked([read_column(x, wanted, purpose) for x in value], wanted, -1)
        else:
            is_read = type(value) is Column
            column = value if is_read else library_of(value).read(value, wanted, purpose)
    except HoldsColumns as nest:
        column = python.stacked([read_column(x, wanted, purpose) for x in nest.args[0]], wanted, 0)
    if column.data.size == 0 and wanted is not None:
        return Column(blank(column.data.shape, wanted))
    return column if column.nulls is None else column.replace(nulls=if_any(column.nulls))


def read_rows(value: Any, purpose: Purpose) -> tuple[Any, Rows]:
    """Flatten rows into one vector that the converter reads, and give the rows' boundaries."""
    try:
        return library_of(value).rows(value, purpose)
    except UnevenRows:
        raise ValueError(str(UnevenRows(UnevenRows.WITHIN_ROWS))) from None
    except HoldsColumns as nest:
        rows = [
            row if python.is_plain_row(row) else read_column(row, None, purpose).to_array()
            for row in nest.args[0]
        ]
        return python.LIBRARY.rows(rows, purpose)


def blank(shape: tuple[int, ...], dtype: Any) -> Tensor:
    """A tensor of placeholders."""
    filler = b"" if dtype is dtypes.string else 0
    return adopt(np.full(shape, filler, dtypes.storage_dtype(dtype)), dtype)


def require_aligned(*values: Any) -> None:
    """Refuse columns with the same labels in different orders. They may be in tuples or dicts."""
    parts = [
        part
        for value in values
        for part in islice(_columns_in(value), _MOST_COLUMNS)
        if hasattr(part, "index") and not isinstance(part, str | bytes | list)
    ]
    for number, part in enumerate(parts):
        if any(library_of(part).is_reordered(part, other) for other in parts[number + 1 :]):
            raise InvalidArgumentError(
                "Two of these columns have the same index in different orders, so their rows may "
                "go together by label or by position. Pass b.reindex(a.index) for the first, or "
                "b.array for the second"
            )


def _columns_in(value: Any) -> Iterable[Any]:
    if isinstance(value, tuple | Fields):
        return value
    return value.values() if isinstance(value, Mapping) else [value]
