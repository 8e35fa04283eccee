"""Splits scikit-learn's `X` into columns, each of which keeps its own dtype.

scikit-learn's `check_array` would give them one dtype, which rounds integers or makes objects.
Its estimator checks look for some of the phrases in these errors.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy.sparse import issparse

from mapkit._base.messages import CONVERSION_ERRORS
from mapkit._inputs.column import Column, Fields
from mapkit._inputs.convert import read_uncast
from mapkit._inputs.libraries import python
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.reading import fields_of
from mapkit.errors import InvalidArgumentError


def read_columns(X: Any, width_if_empty: int = 0) -> Fields:
    """Split `X` into one or more Columns, not yet cast, in which NaN is null.

    An empty list of rows does not show its number of columns, so it gets `width_if_empty`.
    """
    is_empty_list = isinstance(X, list | tuple) and not X
    given = _split(np.empty((0, width_if_empty), object) if is_empty_list else X)
    if not given:
        raise InvalidArgumentError(
            f"X has 0 feature(s) (shape=({len(X)}, 0)) while a minimum of 1 is required."
        )
    columns = Fields([], given.names)
    for number, values in enumerate(given):
        with naming_column(given, number):
            columns.append(_read(values))
    return columns


def count_rows(column: Column) -> int:
    return len(column.data if column.codes is None else column.codes)


@contextmanager
def naming_column(columns: Fields, number: int) -> Iterator[None]:
    """Say in an error which column caused it."""
    try:
        yield
    except CONVERSION_ERRORS as error:
        name = number if columns.names is None else repr(columns.names[number])
        raise InvalidArgumentError(f"In column {name} of X: {error}") from None


def _split(X: Any) -> Fields:
    if issparse(X):
        raise InvalidArgumentError("X is sparse, but dense data is required; pass X.toarray()")
    if isinstance(X, list | tuple):
        return _split_rows(X)
    is_frame = not isinstance(X, np.ndarray) and len(getattr(X, "shape", ())) == 2
    if is_frame and (fields := fields_of(X)) is not None:
        return fields
    array = X if isinstance(X, np.ma.MaskedArray) else np.asarray(X)
    if array.ndim == 0:
        raise InvalidArgumentError(
            f"X must be a frame, an array or a list of rows, got {type(X).__name__}. "
            "Make a frame of it first, as collect() does for a lazy query"
        )
    if array.ndim != 2:
        raise _not_a_matrix(f"its shape is {array.shape}")
    return Fields(array.T)


def _split_rows(rows: list[Any] | tuple[Any, ...]) -> Fields:
    for row in rows:
        # A dict or a Series is refused, since its labels may be in any order.
        if not isinstance(row, list | tuple | np.ndarray) or getattr(row, "ndim", 1) != 1:
            raise _not_a_matrix(f"it holds a {type(row).__name__} in place of a row")
    if len(set(map(len, rows))) > 1:
        raise InvalidArgumentError("The rows of X differ in length; fill the gaps with None")
    return Fields(np.fromiter(cells, object, len(rows)) for cells in zip(*rows, strict=True))


def _not_a_matrix(cause: str) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"X must have rows and columns, but {cause}. Reshape your data: one column is "
        "frame[[name]], array.reshape(-1, 1) or [[key] for key in keys]; records go in a frame"
    )


def _read(values: Any) -> Column:
    try:
        column = read_uncast(values, None, Purpose.KEYS)
    except TypeError as error:
        raise InvalidArgumentError(
            f"{error}. A column holds only strings, only numbers or only times; in pandas, "
            'astype("string") makes strings of anything else'
        ) from None
    if column.data.ndim != 1:
        raise InvalidArgumentError("a key must be one string, number or time, not a sequence")
    if getattr(column.data.dtype, "kind", None) == "c":
        raise InvalidArgumentError("Complex data not supported")
    if (nans := column.nans()) is None:
        return column
    if isinstance(values, np.ndarray) and values.dtype == object:
        # Read again without NaN, which would make floats of the integers beside it.
        nulls = nans if column.nulls is None else nans | column.nulls
        return read_uncast(python.with_none(values, nulls), None, Purpose.KEYS)
    return column.with_nulls(nans)
