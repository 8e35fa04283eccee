"""A table's entries as Python's values: for `items`, `equals` and the repr."""

from __future__ import annotations

import reprlib
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._base.violations import Violation
from mapkit._inputs.column import Column, Fields
from mapkit._inputs.times import to_python
from mapkit._lookup.layout import Layout
from mapkit._native.tensor import Tensor
from mapkit._stores.table import same_values
from mapkit._tensor.inference import is_inferring
from mapkit._tensor.selection import select
from mapkit.errors import OpError
from mapkit.generated import table_access

_Table: TypeAlias = Any  # `base.Table`, which cannot be imported: base.py imports this module

_SHOWN = 4
_MOST_EXPORTED = 1 << 22  # the most keys that a repr exports, if the store cannot read a few
_SHORT = reprlib.Repr()
_SHORT.maxstring, _SHORT.maxother = 40, 100


def as_keys(keys: Array) -> list[Any]:
    """The keys as hashable Python values. A key that is a vector becomes a tuple."""
    listed: list[Any] = to_python(keys)
    return list(map(tuple, listed)) if keys.ndim > 1 else listed


def raw_entries(table: _Table) -> tuple[Tensor, Tensor]:
    """The keys and the values, as the ops take them."""
    keys, values = table._keys, table._values
    return table_access.LookupTableExportV2(table._handle, keys.dtype, values.dtype)


def named_entries(table: _Table) -> tuple[Any, Any]:
    """The keys and the values, with their column names, so that another table can match those."""
    if is_inferring():
        raise TypeError("A table has no entries to copy under eval_shape; pass its .export()")
    keys, values = table.export()
    if getattr(table._store, "repeats", 0):  # a key that a vocabulary repeats has its first id
        values = table.lookup(keys)
    key_names, value_names = table._names.get("key"), table._names.get("value")
    return _as_fields(keys, key_names), _as_fields(values, value_names)


def _as_fields(array: Array, names: tuple[str, ...] | None) -> Any:
    if array.dtype.names:
        return Fields((array[name] for name in array.dtype.names), names)
    return array if names is None else Fields(array.T, names)


def are_equal(table: _Table, other: _Table) -> bool:
    if (table._keys, table._values, len(table)) != (other._keys, other._values, len(other)):
        return False
    for role in ("key", "value"):
        if len({table._names.get(role), other._names.get(role)} - {None}) > 1:
            return False
    if any(getattr(each._store, "repeats", 0) for each in (table, other)):
        # No lookup shows the later ids of a key that a vocabulary repeats.
        pairs = zip(raw_entries(table), raw_entries(other), strict=True)
        return all(np.array_equal(own._array, theirs._array) for own, theirs in pairs)
    keys = _reshape_keys(raw_entries(table)[0], table._keys)
    if not other.contains(keys).all():  # a dense table would refuse to look up its reserved keys
        return False
    own, theirs = (each._get(keys, each._default)[0]._array for each in (table, other))
    return bool(same_values(own, theirs).all())


def _reshape_keys(keys: Tensor, layout: Layout) -> Column:
    """A dense table exports a scalar key as a vector of one."""
    return Column.of_tensor(Column(keys).reshape((len(keys), *layout.shape)).data)


def preview(table: _Table) -> str:
    """The first entries as a dict would show them, or "" if they are costly to read."""
    with suppress(OpError):  # a damaged table still has a repr
        if (keys := _first_keys(table)) is not None:
            values = table._values.to_array(table._get(keys, table._default)[0])
            pairs = zip(as_keys(table._keys.to_array(keys.data)), to_python(values), strict=True)
            shown = [f"{_SHORT.repr(key)}: {_SHORT.repr(value)}" for key, value in pairs]
            if len(table) > len(shown):
                shown.append("...")
            return " {" + ", ".join(shown) + "}"
    return ""


def _first_keys(table: _Table) -> Column | None:
    store, size = table._store, len(table)
    rows = np.arange(min(size, _SHOWN))
    if size == 0:
        return None
    if getattr(store, "has_keys_by_row", False):
        with suppress(Violation):  # another thread has just removed those rows
            keys = store.keys_at(rows)
            return Column.of_tensor(
                table._handle.codec.decode(keys, (len(rows), *table._keys.shape))
            )
    elif size <= _MOST_EXPORTED:
        keys = _reshape_keys(raw_entries(table)[0], table._keys).data
        positions = np.arange(min(len(keys), _SHOWN) * keys.size // max(len(keys), 1))
        return Column.of_tensor(select(keys, positions.reshape(-1, *table._keys.shape)))
    return None
