from typing import cast

import numpy as np

from mapkit import _shapes as shapes
from mapkit._base import dtypes
from mapkit._kernels.table_access import refuse_followed_default
from mapkit._native.table.hashmap import HashMap
from mapkit._native.tensor import Tensor, adopt, from_strings
from mapkit._native.text.fingerprint import buckets_of
from mapkit._native.text.parse_numbers import write_integers
from mapkit._native.text.strings import Strings
from mapkit._stores.local import MISSING, Numbering, keys_at
from mapkit._stores.table import Table


def lookup_table_contains(table: Table, keys: Tensor) -> Tensor:
    found = table.readable().contains(table.codec.encode(keys))
    return adopt(found.reshape(shapes.batch_shape(keys, table)))


def lookup_table_get(table: Table, keys: Tensor, default_value: Tensor) -> tuple[Tensor, Tensor]:
    refuse_followed_default(default_value)
    found, shape = np.empty(shapes.batch_shape(keys, table), bool), shapes.result_shape(keys, table)
    store, encoded, flags = table.readable(), table.encode(keys), found.reshape(-1)
    if table.value_dtype is dtypes.string and isinstance(store, HashMap):
        packed = store.find_packed(encoded, default_value._array, flags)
        return from_strings(packed, shape), adopt(found)
    values = store.find(encoded, default_value._array, shape, flags)
    return adopt(values, table.value_dtype), adopt(found)


def lookup_table_accumulate(
    table: Table, keys: Tensor, deltas: Tensor, initial_value: Tensor, excludes_lowest: bool
) -> None:
    op = b"add_above_lowest" if excludes_lowest else b"add"
    table.writable().accumulate(table.encode(keys), deltas._array, initial_value._array, op)


def lookup_table_accumulate_extreme(
    table: Table, keys: Tensor, deltas: Tensor, initial_value: Tensor, extreme: bytes
) -> None:
    table.writable().accumulate(table.encode(keys), deltas._array, initial_value._array, extreme)


def lookup_table_reserve(table: Table, num_entries: int) -> None:
    table.writable().reserve(num_entries)


def lookup_table_find_or_hash(table: Table, keys: Tensor, num_buckets: int) -> Tensor:
    store, encoded = table.readable(), table.codec.encode(keys)
    ids = store.find(encoded, MISSING, (keys.size,))
    missed = np.flatnonzero(ids == MISSING)
    absent = keys_at(encoded if isinstance(encoded, Strings) else encoded.reshape(-1), missed)
    texts = absent if isinstance(absent, Strings) else write_integers(absent)
    buckets = buckets_of(texts, num_buckets) + len(store)
    ids[missed] = store.find(absent, buckets, missed.shape)  # a stored id may be -1 too
    return adopt(ids.reshape(keys.shape))


def _numbering(vocabulary: Table) -> Numbering:
    return cast("Numbering", vocabulary.store)


def vocabulary_add(table: Table, keys: Tensor) -> Tensor:
    return adopt(_numbering(table).add(table.codec.encode(keys)).reshape(keys.shape))


def vocabulary_append(table: Table, keys: Tensor) -> Tensor:
    # Allocate the result first, since nothing may fail once the table has changed.
    ids = np.arange(keys.size).reshape(keys.shape)
    ids += _numbering(table).append(table.codec.encode(keys))
    return adopt(ids)


def vocabulary_keys(table: Table, ids: Tensor, key_dtype: dtypes.DType) -> Tensor:
    return table.codec.decode(_numbering(table).keys_at(ids._array.reshape(-1)), ids.shape)


def string_to_hash_bucket_fast(strings: Tensor, num_buckets: int) -> Tensor:
    return adopt(buckets_of(strings._strings, num_buckets).reshape(strings.shape))
