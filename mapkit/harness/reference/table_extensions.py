import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mapkit._base.dtypes import Array, DType, int64, is_bfloat16
from mapkit._base.violations import Violation
from mapkit.harness.reference.fingerprint import fingerprint
from mapkit.harness.reference.table import Row, Table, array_of, by_value, rows_of
from mapkit.harness.reference.table_access import lookup_table_find_v2, usable_keys


def lookup_table_contains(table: Table, keys: Array) -> Array:
    if not table.is_initialized:
        raise Violation("initialized")
    found = [by_value(key) in table.entries for key in rows_of(keys, table.key_shape)]
    return np.array(found, bool).reshape(keys.shape[: keys.ndim - len(table.key_shape)])


def lookup_table_get(table: Table, keys: Array, default_value: Any) -> tuple[Any, Array]:
    return lookup_table_find_v2(table, keys, default_value), lookup_table_contains(table, keys)


def lookup_table_accumulate(
    table: Table, keys: Array, deltas: Array, initial_value: Array, excludes_lowest: bool
) -> None:
    def add(value: Any, delta: Any) -> Any:
        """The sum as a Python number, so that integers are exact and floats have 64 bits."""
        if deltas.dtype.kind in "iu":
            limits = np.iinfo(deltas.dtype)
            lowest = limits.min + 1 if excludes_lowest and limits.min < 0 else limits.min
            if not lowest <= value + delta <= limits.max:
                raise Violation("sum_in_range", value, delta)
        return value + delta

    _accumulate(add, table, keys, deltas, initial_value)


def lookup_table_accumulate_extreme(
    table: Table, keys: Array, deltas: Array, initial_value: Array, extreme: bytes
) -> None:
    def choose(value: Any, delta: Any) -> Any:
        return delta if delta != delta else (min if extreme == b"min" else max)(value, delta)

    _accumulate(choose, table, keys, deltas, initial_value)


def _accumulate(
    combine: Callable[[Any, Any], Any], table: Table, keys: Array, deltas: Array, initial: Array
) -> None:
    wanted, batch = usable_keys(table, keys), keys.shape[: keys.ndim - len(table.key_shape)]
    pairs = table.pairs(keys, np.broadcast_to(deltas, batch + table.value_shape))
    start = tuple(initial.ravel().tolist())
    changed: dict[Row, tuple[Row, Row]] = {}
    for found, (key, delta) in zip(wanted, pairs, strict=True):
        _, value = changed.get(found) or table.entries.get(found, (key, start))
        changed[found] = key, tuple(map(combine, value, delta))
    for found, (key, totals) in changed.items():
        table.entries[found] = key, _rounded(totals, deltas.dtype)


def _rounded(numbers: Row, dtype: np.dtype[Any]) -> Row:
    if is_bfloat16(dtype):  # ml_dtypes goes by way of float32, and so would round twice
        numbers = tuple(map(_to_eight_bits, numbers))
    with np.errstate(over="ignore"):
        return tuple(np.array(numbers, dtype).tolist())


def _to_eight_bits(number: float) -> float:
    if number == 0 or not math.isfinite(number):
        return number
    spacing = 2.0 ** (max(math.frexp(number)[1], -125) - 8)
    return math.copysign(round(number / spacing) * spacing, number)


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
    for outside in ids.flat:
        if not 0 <= outside < len(keys):
            raise Violation("id_in_range", outside, len(keys))
    found: Array = array_of([keys[each] for each in ids.flat], key_dtype, ids.shape)
    return found
