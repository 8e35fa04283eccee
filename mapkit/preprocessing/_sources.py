"""Counts the tokens of the data that a lookup layer is adapted to."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import DType
from mapkit._inputs.column import Column
from mapkit._inputs.libraries import library_of
from mapkit._inputs.ragged import is_ragged
from mapkit._lookup.mutable import MutableHashTable
from mapkit._native.tensor import Tensor
from mapkit._tensor.selection import select
from mapkit.errors import InvalidArgumentError
from mapkit.generated import table_access
from mapkit.preprocessing._tokens import read_inputs


def count_tokens(data: Any, dtype: DType, steps: int | None) -> MutableHashTable:
    """Count each token that is not null."""
    counts = MutableHashTable(dtype, dtypes.int64, 0)
    for batch in _batches(data, dtype, steps):
        counts.accumulate(batch.data if batch.absent is None else batch.only(~batch.absent), 1)
    return counts


def _is_one_batch(data: Any) -> bool:
    is_array = isinstance(data, str | bytes | list | tuple | Mapping) or hasattr(data, "__array__")
    is_column = not library_of(data).holds_batches(data)
    return is_array or is_column or not isinstance(data, Iterable)


def _batches(data: Any, dtype: DType, steps: int | None) -> Iterator[Column]:
    if not _is_one_batch(data):
        for batch in itertools.islice(data, steps):
            # As in Keras, a tuple holds the inputs and then their labels.
            inputs = batch[0] if isinstance(batch, tuple) and batch else batch
            yield read_inputs(inputs, dtype, "data")
        return
    try:
        whole = read_inputs(data, dtype, "data")
    except InvalidArgumentError:
        is_nested = isinstance(data, list | tuple) and all(map(_has_items, data))
        if not is_nested:
            raise
    else:
        yield whole
        return
    yield from (read_inputs(row, dtype, "data") for row in data)  # the rows may differ in length


def _has_items(value: Any) -> bool:
    return is_ragged(value) or (hasattr(value, "__len__") and not isinstance(value, str | bytes))


def most_frequent(counts: MutableHashTable, limit: int | None) -> Tensor:
    """The tokens by descending count. As in Keras, ties go to the greater token."""
    tokens, totals = table_access.LookupTableExportV2(
        counts.resource_handle, counts.key_dtype, dtypes.int64
    )
    seen = totals._array
    if limit and limit < len(seen):  # sorting strings is slow, so leave out those that cannot stay
        kept = np.flatnonzero(seen >= np.partition(seen, -limit)[-limit])
        tokens, seen = select(tokens, kept), seen[kept]
    return select(tokens, np.lexsort((tokens._array, seen))[::-1][:limit])
