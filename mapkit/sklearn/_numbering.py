"""Counts one column's keys, and gives ids to those that reach `min_count`."""

from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._inputs.column import Column
from mapkit._inputs.convert import read
from mapkit._inputs.purpose import Purpose
from mapkit._lookup.layout import Layout
from mapkit._lookup.vocabulary import most_frequent_first
from mapkit._tensor.selection import select
from mapkit.errors import InvalidArgumentError
from mapkit.generated import table_access
from mapkit.lookup import MutableHashTable, Vocabulary

# A column's keys that have ids; and the counts of those that have not yet reached `min_count`.
Numbering = tuple[Vocabulary, MutableHashTable]


def extend(
    earlier: Numbering | None, column: Column, min_count: int, max_size: int | None
) -> Numbering:
    """The numbering after one more batch.

    A table of `earlier` is copied before it changes, since a later column may still fail.
    """
    # A column of only nulls has an arbitrary dtype, so the first batch with a key sets the dtype.
    if earlier is None or not any(map(len, earlier)):
        key_dtype = _key_dtype_of(column)
        earlier = Vocabulary(key_dtype), _new_counts(key_dtype)
    vocabulary, pending = earlier
    batch = _new_counts(vocabulary._keys.spelling)
    try:
        batch.accumulate(column, 1, nulls="skip")
    except InvalidArgumentError as error:
        raise InvalidArgumentError(
            f"{str(error).rstrip('.')}. Give the column one dtype that holds the keys of every "
            "batch, and fit again"
        ) from None
    # The op leaves strings packed, where `export` would make an object of each.
    tensor, seen = table_access.LookupTableExportV2(batch._handle, batch._keys.dtype, dtypes.int64)

    def keys_at(positions: Any) -> Column:
        return Column.of_tensor(select(tensor, positions))

    keys = Column.of_tensor(tensor)
    counts, is_new = seen._array + pending[keys], ~vocabulary.contains(keys)
    ready = np.flatnonzero(is_new & (counts >= min_count))
    room = None if max_size is None else max(max_size - len(vocabulary), 0)
    admitted = keys_at(ready[most_frequent_first(counts[ready])][:room])
    if len(admitted.data):
        vocabulary = vocabulary.copy()
        vocabulary.add(admitted)
    if max_size is not None and len(vocabulary) >= max_size:
        return vocabulary, _new_counts(vocabulary._keys.spelling)  # no other key can get an id
    if is_new.any():
        rare = np.flatnonzero(is_new & (counts < min_count))
        pending = pending.copy()
        pending.remove(admitted)
        pending.insert(keys_at(rare), counts[rare])
    return vocabulary, pending


def _new_counts(key_dtype: Any) -> MutableHashTable:
    return MutableHashTable(key_dtype, dtypes.int64, 0)


def _key_dtype_of(column: Column) -> Any:
    """Integers are widened, since a later batch may hold larger ones."""
    cast = read(column, None, "keys", Purpose.KEYS, by_category=True)
    layout = Layout.matching(cast)
    is_narrow = layout.name.startswith(("int", "uint")) and layout.name != "uint64"
    return dtypes.int64 if is_narrow else layout.spelling
