"""Counts the tokens of the data that a lookup layer is adapted to."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType
from mapkit._inputs.column import Column
from mapkit._inputs.libraries import library_of
from mapkit._inputs.ragged import is_ragged
from mapkit._lookup.mutable import MutableHashTable
from mapkit._lookup.vocabulary import Vocabulary
from mapkit._native.tensor import Tensor
from mapkit._native.text.bags import count_ids
from mapkit._native.text.tokens import argsort
from mapkit._tensor.selection import select
from mapkit.errors import InvalidArgumentError
from mapkit.generated import table_access
from mapkit.preprocessing._encoding import DROPPED, bags_of, flat_ids
from mapkit.preprocessing._tokens import read_inputs


class Batch(NamedTuple):
    column: Column
    is_whole: bool  # whether it is all the data; only then is each item of a vector a document


class Counts:
    """How often each token occurs and, if asked, in how many documents. Nulls are not counted."""

    def __init__(self, dtype: DType, counts_documents: bool) -> None:
        self.totals = MutableHashTable(dtype, dtypes.int64, 0)
        self._in_documents = MutableHashTable(dtype, dtypes.int64, 0) if counts_documents else None
        self._documents = 0

    def add(self, batch: Batch) -> None:
        column = batch.column
        tokens = column.data if column.absent is None else column.only(~column.absent)
        self.totals.accumulate(tokens, 1)
        if self._in_documents is None:
            return
        distinct = Vocabulary(tokens.dtype)
        ids = np.full(column.data.shape, DROPPED)
        ids[... if column.absent is None else ~column.absent] = distinct.add(tokens)
        arranged = column.spread(ids)
        if column.holder is None and (ids.ndim > 1 or (ids.ndim == 1 and batch.is_whole)):
            arranged = ids.reshape(len(ids), ids.size // max(len(ids), 1))
        bags = bags_of(arranged)
        pairs, _ = count_ids(bags.arrange(flat_ids(arranged)), bags.splits, len(distinct))
        if len(pairs):
            self._in_documents.accumulate(distinct.keys(), np.bincount(pairs[:, 1]))
        self._documents += len(bags.splits) - 1

    def idf_weights(self, tokens: Tensor) -> Array | None:
        if self._in_documents is None:
            return None
        frequencies = self._in_documents.lookup(tokens)
        weights: Array = np.log(1 + self._documents / (1 + frequencies)).astype(np.float32)
        return weights


def _is_one_batch(data: Any) -> bool:
    is_array = isinstance(data, str | bytes | list | tuple | Mapping) or hasattr(data, "__array__")
    is_column = not library_of(data).holds_batches(data)
    return is_array or is_column or not isinstance(data, Iterable)


def batches_of(data: Any, dtype: DType, steps: int | None) -> Iterator[Batch]:
    if not _is_one_batch(data):
        for batch in itertools.islice(data, steps):
            # As in Keras, a tuple holds the inputs and then their labels.
            inputs = batch[0] if isinstance(batch, tuple) and batch else batch
            yield Batch(read_inputs(inputs, dtype, "data"), False)
        return
    try:
        whole = read_inputs(data, dtype, "data")
    except InvalidArgumentError:
        is_nested = isinstance(data, list | tuple) and all(map(_has_items, data))
        if not is_nested:
            raise
    else:
        yield Batch(whole, True)
        return
    for row in data:  # the rows may differ in length
        yield Batch(read_inputs(row, dtype, "data"), False)


def _has_items(value: Any) -> bool:
    return is_ragged(value) or (hasattr(value, "__len__") and not isinstance(value, str | bytes))


def most_frequent(counts: MutableHashTable, limit: int | None) -> Tensor:
    """The tokens by descending count. As in Keras, ties go to the greater token."""
    tokens, totals = table_access.LookupTableExportV2(
        counts.resource_handle, counts.key_dtype, dtypes.int64
    )
    seen = totals._array
    if limit and limit < len(seen):  # sorting strings is slow, so drop the rare tokens first
        kept = np.flatnonzero(seen >= np.partition(seen, -limit)[-limit])
        tokens, seen = select(tokens, kept), seen[kept]
    order = argsort(tokens._strings) if tokens.dtype is dtypes.string else np.argsort(tokens._array)
    order = order[np.argsort(seen[order], kind="stable")]
    return select(tokens, order[::-1][:limit])
