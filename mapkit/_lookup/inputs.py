"""Reads a table's keys and values in whatever form they come, and infers a layout from data."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.messages import CONVERSION_ERRORS, conversion_error
from mapkit._base.times import is_time
from mapkit._inputs.column import Column, Fields, Holder
from mapkit._inputs.convert import read, read_uncast
from mapkit._inputs.libraries import library_of, python
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.ragged import Ragged, as_ragged, is_ragged, unwrap
from mapkit._inputs.reading import fields_of, opened, require_aligned
from mapkit._inputs.records import is_one_key, is_scalar, key_fields
from mapkit._lookup.layout import ColumnsLayout, Layout
from mapkit._lookup.names import Matcher, Names, Role, names_of
from mapkit._tensor.inference import is_inferring
from mapkit.errors import InvalidArgumentError

_MOST_LEVELS = 64  # of nested lists; a list that contains itself would nest without end


def read_keys(
    layout: Layout, keys: Any, matcher: Matcher, by_category: bool = False, name: str = "keys"
) -> Column:
    """As `layout.read`, but the keys may also be ragged rows or a sparse tensor."""
    held = "keys" if name == "keys" else None
    if is_one_key(keys):
        return layout.read(keys, name, Purpose.KEYS, held)
    keys, holder = unwrap(keys, name, layout.width)
    if layout.width is not None:
        keys = _order_columns(keys, name, layout.width, matcher, "key")
    elif type(keys) is Fields and keys.names is not None and not keys.is_frame:
        raise InvalidArgumentError(f"The {name} are records, but the table holds {layout} keys.")
    column = layout.read(keys, name, Purpose.KEYS, held, by_category)
    if holder is None:
        return column
    if (shape := column.data.shape) is not None and len(shape) <= len(layout.shape):
        raise InvalidArgumentError(f"Each value in the rows must be one whole key, of {layout}")
    return column.replace(holder=holder)


def open_keys(keys: Any) -> Any:
    """Return the keys in a form that can be read twice, which a stream cannot."""
    try:
        return opened(keys)
    except CONVERSION_ERRORS as error:
        raise conversion_error("keys", error) from None


def storable_keys(layout: Layout, keys: Any, matcher: Matcher) -> Any:
    return layout.storable(read_keys(layout, keys, matcher), "keys", Purpose.KEYS, "keys")


def arranged_values(layout: Layout, values: Any, name: str, matcher: Matcher) -> Any:
    """The values, with any named columns in the table's order."""
    if len(layout.shape) != 1 or type(values) is Column:
        return values
    return _order_columns(values, name, layout.shape[0], matcher, "value")


def _order_columns(value: Any, name: str, width: int, matcher: Matcher, role: Role) -> Any:
    try:
        value = opened(value)
        fields = key_fields(value) if role == "key" else fields_of(value)
    except CONVERSION_ERRORS as error:
        raise conversion_error(name, error) from None
    if fields is not None:
        return matcher.arrange(role, fields)
    if type(value) is list and _has_labelled_items(value, width):
        return [
            _fields_to_lists(_order_columns(item, name, width, matcher, role), name)
            for item in value
        ]
    return matcher.arrange_row(role, value, width)


def _has_labelled_items(nest: Any, width: int) -> bool:
    """Whether nested lists hold records, frames or rows of frames, going by the first item."""
    for _ in range(_MOST_LEVELS):
        if type(nest) is not list:
            break
        nest = python.first_known(nest)
    if isinstance(nest, str | bytes | int | float) or type(nest) in (list, tuple, np.ndarray):
        return False
    is_named = isinstance(nest, Mapping) or hasattr(nest, "_fields")
    is_named |= isinstance(nest, np.void) and nest.dtype.names is not None
    is_frame = getattr(nest, "columns", None) is not None
    return is_named or is_frame or library_of(nest).as_record(nest, width) is not None


def _fields_to_lists(item: Any, name: str) -> Any:
    """Turn Fields into nested lists whose last axis is the columns. Anything else is unchanged."""
    if type(item) is not Fields:
        return item
    columns = [each.to_objects() for each in read_fields(item, name)]
    if len({column.shape for column in columns}) > 1:
        raise InvalidArgumentError(f"The columns of the {name} differ in shape")
    return np.stack(columns, axis=-1).tolist()


def read_entries(
    layouts: tuple[Layout, Layout],
    keys: Any,
    values: Any,
    name: str,
    matcher: Matcher,
    by_category: bool = False,
) -> tuple[Column, Column]:
    """Read keys and their values. Ragged keys take one value, or rows of the same lengths."""
    key_layout, value_layout = layouts
    require_aligned(keys, values)
    if isinstance(values, Ragged):
        keys = as_ragged(keys, "keys", Purpose.KEYS)
    column = read_keys(key_layout, keys, matcher, by_category)
    return column, read_values(value_layout, values, name, Purpose.VALUES, matcher, column.holder)


def read_values(
    layout: Layout,
    values: Any,
    name: str,
    purpose: Purpose,
    matcher: Matcher,
    holder: Holder | None,
) -> Column:
    """Read values or defaults. `holder` is the Ragged or SparseTensor of their keys, or None."""
    fits, is_rows = True, False
    if isinstance(holder, Ragged) and (is_rows := _is_rows(values, layout)):
        rows = as_ragged(values, name, purpose)
        values = rows._held
        fits = is_inferring() or np.array_equal(rows.row_splits, holder.row_splits)
    given = layout.read(arranged_values(layout, values, name, matcher), name, purpose, "values")
    if not isinstance(holder, Ragged):
        return given
    # Refuse a flat vector: with as many rows as keys, it could be per row or per key.
    shape = given.data.shape
    if not fits or (shape is not None and len(shape) != len(layout.shape) + is_rows):
        raise InvalidArgumentError(
            f"The keys are ragged rows, so the {name} must be one {layout} for all keys, or "
            "rows of the same lengths. With splits = mk.ragged(keys).row_splits, pass "
            f"mk.Ragged({name}, splits) if there is one for each key, or "
            f"mk.Ragged(np.repeat({name}, np.diff(splits), 0), splits) if one for each row"
        )
    return given


def _is_rows(values: Any, layout: Layout) -> bool:
    """Whether values are ragged rows. For a table of vectors, nested lists are vectors instead."""
    if isinstance(values, list) and not layout.shape:
        return all(row is None or not is_scalar(row) for row in values) and values != [None]
    return is_ragged(values)


def read_initial(value: Any, spelling: Any, role: Role) -> tuple[Layout, Any, Names | None]:
    """An initializer's keys or values: their layout, their tensor, and their columns' names.

    If `spelling` is None, the data decides the dtype.
    """
    name, purpose = ("keys", Purpose.KEYS) if role == "key" else ("values", Purpose.VALUES)
    value, fields = split_into_fields(value, name, role)
    if spelling is not None:
        layout = (Layout.of if role == "key" else Layout.of_values)(
            spelling, f"the dtype of {name}"
        )
    elif role == "key":
        layout, value = infer_keys(value, name)
    else:
        value = read(value, None, name, purpose)
        layout = Layout.matching(value)
    return layout, layout.storable(value, name, purpose), names_of(fields)


def named_fields(value: Any) -> Fields | None:
    """The named columns of `value`, or None. Values without names are read as one array."""
    is_plain = type(value) in (list, tuple) and type(python.first_known(value)) in (list, tuple)
    fields = None if is_plain else fields_of(value)
    return None if fields is None or fields.names is None else fields


def split_into_fields(value: Any, name: str, role: Role = "key") -> tuple[Any, Fields | None]:
    """Return `(fields, fields)` if `value` has columns, and otherwise `(value, None)`."""
    try:
        value = opened(value)
        fields = key_fields(value) if role == "key" else named_fields(value)
    except CONVERSION_ERRORS as error:
        raise conversion_error(name, error) from None
    return value if fields is None else fields, fields


def infer_keys(keys: Any, name: str, takes_vectors: bool = True) -> tuple[Layout, Column]:
    """Infer a layout for keys from `split_into_fields`. Return it, and the converted keys.

    With `takes_vectors`, columns that are all numbers or all strings are the last axis of a matrix.
    """
    if type(keys) is Fields:
        keys = read_fields(keys, name)
        if not takes_vectors or len(kinds := kinds_of(keys)) > 1 or kinds == {"time"}:
            columns = [read(each, None, name, Purpose.KEYS, True) for each in keys]
            joined = ColumnsLayout.joining(list(map(Layout.matching, columns)))
            return joined, joined.read(keys, name, Purpose.KEYS, "keys")
    column = read(keys, None, name, Purpose.KEYS, by_category=not takes_vectors)
    layout = Layout.matching(column)
    return layout, layout.read(column, name, Purpose.KEYS, "keys")


def read_fields(fields: Fields, name: str) -> Fields:
    try:
        return fields.with_columns(read_uncast(each, None, Purpose.KEYS) for each in fields)
    except CONVERSION_ERRORS as error:
        raise conversion_error(name, error) from None


def kinds_of(columns: Fields) -> set[str]:
    """The kinds ("time", "string", "number") of the columns. Empty or all-None lists have none."""
    typed = [each.data.dtype for each in columns if not (each.is_python and each.is_blank)]
    return {"time" if is_time(x) else "string" if x is dtypes.string else "number" for x in typed}
