"""Reads a table's keys in whatever form they come, and infers a layout from data."""

from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.messages import CONVERSION_ERRORS, conversion_error, warn_user
from mapkit._base.times import is_time
from mapkit._inputs.batch import Batch
from mapkit._inputs.column import Column, Fields
from mapkit._inputs.convert import read, read_column
from mapkit._inputs.libraries import is_from, is_plain_iterable
from mapkit._inputs.ragged import Ragged, as_matrix, as_vectors, is_jagged, is_list_column, ragged
from mapkit._inputs.records import is_tuple, named_fields, record_fields
from mapkit._lookup.layout import ColumnsLayout, Layout
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import is_inferring
from mapkit.errors import InvalidArgumentError

_MOST_COLUMNS = 64  # a longer tuple is taken for a sequence of keys, without a look at each


def read_keys(
    layout: Layout,
    keys: Any,
    by_category: bool = False,
    takes_floats: bool = False,
    name: str = "keys",
) -> Batch:
    """As `layout.query`, but the keys may also be ragged rows or a sparse tensor."""
    if layout.shape and type(keys) is tuple:
        _warn_if_columns(keys, layout.shape[0])
    keys, rows = unwrap(keys, takes_lists=not layout.shape)
    options = name, "keys" if name == "keys" else None, by_category, takes_floats
    try:
        batch = layout.query(keys, *options)
    except InvalidArgumentError:  # a null among vectors reads as a row of another length
        vectors = as_vectors(keys, layout.shape[0]) if layout.shape else None
        if vectors is None:
            raise
        batch = layout.query(vectors, *options)
    if rows is None:
        return batch
    if (shape := batch.tensor.shape) is not None and len(shape) <= len(layout.shape):
        raise InvalidArgumentError(f"Each value in the rows must be one whole key, of {layout}")
    return batch._replace(rows=rows)


def _warn_if_columns(parts: tuple[Any, ...], length: int) -> None:
    """Each part is one vector key. Columns of any other length than that fail on their shape."""
    is_series = [is_from("pandas", p, "Series") or is_from("polars", p, "Series") for p in parts]
    if len(parts) == length > 1 and all(is_series) and all(len(p) == length for p in parts):
        warn_user(
            "This table's keys are vectors, so each Series in the tuple is taken for one key. If "
            "they are columns, pass them as a DataFrame."
        )


def storable_keys(layout: Layout, keys: Any) -> Any:
    return layout.storable(read_keys(layout, keys), "keys", "keys")


def read_entries(
    key_layout: Layout,
    keys: Any,
    value_layout: Layout,
    values: Any,
    name: str,
    by_category: bool = False,
    takes_floats: bool = False,
) -> tuple[Batch, Batch]:
    """Keys, and the values that go with them. Ragged keys take one value, or the same rows."""
    is_rows = isinstance(values, Ragged) or is_jagged(values)
    batch = read_keys(key_layout, ragged(keys) if is_rows else keys, by_category, takes_floats)
    if not isinstance(batch.rows, Ragged):
        return batch, value_layout.query(values, name, "values", takes_floats=takes_floats)
    fits, is_rows = True, is_rows or is_list_column(values)
    if is_rows:
        rows = ragged(values)
        values = rows._flat
        fits = is_inferring() or np.array_equal(rows.row_splits, batch.rows.row_splits)
    given = value_layout.query(values, name, "values", takes_floats=takes_floats)
    # A value for each row would pass for one for each key, whenever those are equally many.
    shape = given.tensor.shape
    if not fits or (shape is not None and len(shape) != len(value_layout.shape) + is_rows):
        raise InvalidArgumentError(
            f"The keys are ragged rows, so the {name} must be one {value_layout} for all keys, or "
            "rows of the same lengths. With splits = mk.ragged(keys).row_splits, pass "
            f"mk.Ragged({name}, splits) if there is one for each key, or "
            f"mk.Ragged(np.repeat({name}, np.diff(splits), 0), splits) if one for each row"
        )
    return batch, given


def unwrap(keys: Any, takes_lists: bool = True) -> tuple[Any, Any]:
    """The keys without the Ragged or SparseTensor that holds them; and that, or None."""
    if type(keys) in (list, Batch):
        return keys, None
    if is_from("mapkit.sparse", keys, "SparseTensor"):
        values = keys.values  # as an array if possible, so that int32 finds int64
        is_numeric = isinstance(values, Tensor) and dtypes.is_numeric(values.dtype)
        return values._array if is_numeric else values, keys
    if isinstance(keys, Ragged) or is_jagged(keys):
        rows = ragged(keys)
        return rows._flat, rows
    if not (takes_lists and is_list_column(keys)):
        return keys, None
    rows = ragged(keys)
    matrix = as_matrix(rows)
    return (rows._flat, rows) if matrix is None else (matrix, None)


def holding(value: Any, spelling: Any, name: str) -> tuple[Layout, Any]:
    """Return a layout, and `value` converted to it. Without a dtype, the data decides."""
    if spelling is not None:
        layout = (Layout.of_values if name == "values" else Layout.of)(
            spelling, f"the dtype of {name}"
        )
    elif name == "values":
        value = read(value, None, name)
        layout = Layout.matching(value)
    else:
        layout, value = infer_keys(value, name)
    return layout, layout.storable(value, name)


def infer_keys(
    keys: Any, name: str, by_category: bool = False, takes_vectors: bool = True
) -> tuple[Layout, Batch]:
    """A layout for these keys, and the keys in it.

    With `takes_vectors`, columns that are all numbers or all strings are the last axis of a matrix.
    """
    try:
        keys = list(keys) if is_plain_iterable(keys) else keys
        fields = record_fields(keys)
        is_bare = fields is None and is_tuple(keys) and len(keys) <= _MOST_COLUMNS
        columns = Fields(read_column(each, None) for each in (keys if is_bare else fields or ()))
    except CONVERSION_ERRORS as error:
        raise conversion_error(name, error) from None
    kinds = {_kind(each) for each in columns if each.nulls is None or not each.nulls.all()}
    if len(kinds) > 1 or (fields and (kinds == {"time"} or not takes_vectors)):
        joined = ColumnsLayout.joining([Layout.matching(read(c, None, name)) for c in columns])
        return joined, joined.query(columns, name)
    is_named = not is_from("pandas", keys, "DataFrame") and named_fields(keys) is not None
    batch = read(columns if is_named else keys, None, name, by_category)
    layout = Layout.matching(batch)
    return layout, layout.query(batch, name)


def _kind(column: Column) -> str:
    dtype = column.data.dtype
    return "time" if is_time(dtype) else "string" if dtype is dtypes.string else "number"
