from typing import Any

import numpy as np

from mapkit._base.dtypes import Array, DType
from mapkit._base.violations import Violation
from mapkit.harness.reference.table import Row, Table, array_of, boxed, by_value, rows_of


def usable_keys(table: Table, keys: Array) -> list[Row]:
    if not table.is_initialized:
        raise Violation("initialized")
    rows = [by_value(row) for row in rows_of(keys, table.key_shape)]
    for role, key in table.reserved.items():
        if key in rows:
            raise Violation("not_reserved", role)
    return rows


def initialize(
    table: Table, pairs: list[tuple[Row, Row]], source: tuple[bytes, list[int]] | None = None
) -> None:
    firsts: dict[Row, int] = {}
    for position, (key, value) in enumerate(pairs):
        first = firsts.setdefault(by_value(key), position)
        if by_value(pairs[first][1]) != by_value(value):
            where = (source[0], source[1][first], source[1][position]) if source else ()
            values = (_shown(row, table.value_dtype) for row in (pairs[first][1], value))
            shown = _shown(key, table.key_dtype), *values
            raise Violation("one_value_per_key", *shown, *where)
    entries = {key: pairs[position] for key, position in firsts.items()}
    old, new = ({k: by_value(pair[1]) for k, pair in e.items()} for e in (table.entries, entries))
    if not table.is_initialized:
        table.entries, table.is_initialized = entries, True
    elif old != new:
        raise Violation("same_data")


def _shown(row: Row, dtype: DType) -> Any:
    """Keep the value in its dtype, so that a float32 prints with no extra digits."""
    items = tuple(map(dtype.type, row)) if isinstance(dtype, np.dtype) else row
    return items[0] if len(items) == 1 else items


def lookup_table_find_v2(table: Table, keys: Array, default_value: Any) -> Any:
    wanted = usable_keys(table, keys)
    table.note_lookups(rows_of(keys, table.key_shape))
    shape = keys.shape[: keys.ndim - len(table.key_shape)] + table.value_shape
    defaults = rows_of(np.broadcast_to(boxed(default_value), shape), table.value_shape, len(wanted))
    found = [table.entries.get(k, (k, d))[1] for k, d in zip(wanted, defaults, strict=True)]
    return array_of(found, table.value_dtype, shape)


def lookup_table_insert_v2(table: Table, keys: Array, values: Array) -> None:
    usable_keys(table, keys)
    table.store(table.pairs(keys, values))


def lookup_table_remove_v2(table: Table, keys: Array) -> None:
    for key in usable_keys(table, keys):
        table.entries.pop(key, None)


def lookup_table_size_v2(table: Table) -> Array:
    return np.array(len(table.entries), np.int64)


def lookup_table_export_v2(
    table: Table, key_dtype: DType, value_dtype: DType
) -> tuple[Array, Array]:
    if not table.is_initialized:
        raise Violation("initialized")
    pairs, scalar = list(table.entries.values()), (1,) if table.kind == "dense" else ()
    keys = [
        tuple(x + 0.0 if isinstance(x, float) else x for x in key) for key, _ in pairs
    ]  # never -0.0
    return (
        array_of(keys, key_dtype, (len(pairs), *(table.key_shape or scalar))),
        array_of([v for _, v in pairs], value_dtype, (len(pairs), *(table.value_shape or scalar))),
    )


def lookup_table_import_v2(table: Table, keys: Array, values: Array) -> None:
    pairs = table.pairs(keys, values)
    if table.kind == "static":
        initialize(table, pairs)
    else:
        reserved = table.reserved.values()
        table.entries = {by_value(k): (k, v) for k, v in pairs if by_value(k) not in reserved}


def initialize_table_v2(table: Table, keys: Array, values: Array) -> None:
    initialize(table, table.pairs(keys, values))
