from typing import Any

import numpy as np

from mapkit._base.dtypes import Array, DType, int64
from mapkit._base.violations import Violation
from mapkit.harness.reference.fingerprint import fingerprint
from mapkit.harness.reference.table import Table, array_of, by_value, rows_of
from mapkit.harness.reference.table_access import lookup_table_find_v2, usable_keys


def lookup_table_contains(table: Table, keys: Array) -> Array:
    if not table.is_initialized:
        raise Violation("initialized")
    found = [by_value(key) in table.entries for key in rows_of(keys, table.key_shape)]
    return np.array(found, bool).reshape(keys.shape[: keys.ndim - len(table.key_shape)])


def lookup_table_get(table: Table, keys: Array, default_value: Any) -> tuple[Any, Array]:
    return lookup_table_find_v2(table, keys, default_value), lookup_table_contains(table, keys)


def lookup_table_accumulate(table: Table, keys: Array, deltas: Array, initial_value: Array) -> None:
    _accumulate(np.add, table, keys, deltas, initial_value)


def lookup_table_accumulate_extreme(
    table: Table, keys: Array, deltas: Array, initial_value: Array, extreme: bytes
) -> None:
    _accumulate(np.minimum if extreme == b"min" else np.maximum, table, keys, deltas, initial_value)


def _accumulate(
    combine: np.ufunc, table: Table, keys: Array, deltas: Array, initial: Array
) -> None:
    wanted, batch = usable_keys(table, keys), keys.shape[: keys.ndim - len(table.key_shape)]
    pairs = table.pairs(keys, np.broadcast_to(deltas, batch + table.value_shape))
    for found, (key, delta) in zip(wanted, pairs, strict=True):
        _, value = table.entries.get(found, (key, tuple(initial.flat)))
        with np.errstate(over="ignore"):
            total = combine(np.array(value, deltas.dtype), np.array(delta, deltas.dtype))
        table.entries[found] = key, tuple(total.tolist())


def lookup_table_reserve(table: Table, num_entries: int) -> None:
    """Do nothing, since a dict grows as it needs to."""


def lookup_table_find_or_hash(table: Table, keys: Array, num_buckets: int) -> Array:
    ids = []
    for key in usable_keys(table, keys):
        text = key[0] if isinstance(key[0], bytes) else str(key[0]).encode()
        bucket = len(table.entries) + fingerprint(text) % num_buckets
        ids.append(table.entries[key][1][0] if key in table.entries else bucket)
    return np.array(ids, int64).reshape(keys.shape)


def string_to_hash_bucket_fast(strings: Array, num_buckets: int) -> Array:
    buckets = [fingerprint(text) % num_buckets for text in strings.flat]
    return np.array(buckets, int64).reshape(strings.shape)


def vocabulary_add(table: Table, keys: Array) -> Array:
    entries = table.entries
    ids = [entries.setdefault(by_value(k), (k, (len(entries),)))[1] for k in rows_of(keys, ())]
    return np.array(ids, int64).reshape(keys.shape)


def vocabulary_append(table: Table, keys: Array) -> Array:
    entries, first = table.entries, len(table.entries)
    for number, key in enumerate(rows_of(keys, ()), first):
        name = ("repeat", number) if by_value(key) in entries else by_value(key)
        entries[name] = key, (number,)
    return np.arange(first, len(entries)).reshape(keys.shape)


def vocabulary_keys(table: Table, ids: Array, key_dtype: DType) -> Array:
    keys = [key for key, _ in table.entries.values()]
    for outside in (each for each in ids.flat if not 0 <= each < len(keys)):
        raise Violation("id_in_range", outside, len(keys))
    found: Array = array_of([keys[each] for each in ids.flat], key_dtype, ids.shape)
    return found
