"""Implements `Embedding.keys`, `sample` and `top_k` with the ops."""

from typing import Any

import numpy as np

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array
from mapkit._embedding.bags import as_bags, splits_of
from mapkit._embedding.config import read_seed
from mapkit._embedding.table import Table
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.reading import blank, opened
from mapkit._lookup.inputs import arranged_values, read_keys
from mapkit._lookup.names import Matcher
from mapkit._native.tensor import adopt
from mapkit._tensor.inference import TensorSpec
from mapkit.generated.embedding_retrieval import EmbeddingKeys, EmbeddingSample, EmbeddingTopK


def all_keys(table: Table) -> Array:
    return table._keys.to_array(EmbeddingKeys(table._handle, table._keys.dtype))


def sample(table: Table, n: Any, seed: Any) -> Array:
    n, seed = attrs.read_int(n, "n"), read_seed(seed)
    return table._keys.to_array(EmbeddingSample(table._handle, table._keys.dtype, n, seed))


def top_k(table: Table, queries: Any, k: Any, metric: Any, exclude: Any) -> tuple[Any, Any]:
    matcher = Matcher(table._names)
    queries = arranged_values(table._values, queries, "queries", matcher)
    queries = table._values.storable(queries, "queries", Purpose.RESULT, "rows")
    is_one = len(queries.shape or ()) == 1
    if is_one and isinstance(queries, TensorSpec):
        queries = TensorSpec((1, *(queries.shape or ())), queries.dtype)
    elif is_one:
        queries = np.reshape(queries, (1, -1))
    excluded = _read_excluded(table, opened(exclude), matcher)
    keys, scores = EmbeddingTopK(table._handle, queries, *excluded, attrs.read_int(k, "k"), metric)
    found = table._keys.to_array(keys), table._values.to_array(scores)
    first, second = map(_first_row, found) if is_one else found
    return first, second


def _first_row(matrix: Any) -> Any:
    if isinstance(matrix, TensorSpec):
        return TensorSpec(matrix.shape and matrix.shape[1:], matrix.dtype)
    return matrix[0]


def _read_excluded(table: Table, given: Any, matcher: Matcher) -> tuple[Any, Any]:
    """Return the keys to exclude as a vector, without null or unfit ones, and its row splits."""
    if given is None or (isinstance(given, list | tuple) and not given):
        return blank((0,), table._keys.dtype), np.zeros(2, np.int64)
    column = read_keys(table._keys, as_bags(table._keys, given), matcher)
    keys, splits = column.data, splits_of(column, None)
    if isinstance(keys, TensorSpec):
        return TensorSpec([None], keys.dtype), TensorSpec([None], dtypes.int64)
    if len(keys.shape) > 1:  # a matrix of keys that have several columns
        if len(keys.shape) > 2 or splits is not None:  # the op refuses these
            return keys, adopt(np.zeros(2, np.int64))
        splits = np.arange(len(keys) + 1) * keys.shape[1]
    is_kept = np.ones(keys.shape, bool) if column.absent is None else np.asarray(~column.absent)
    kept_before = np.concatenate([[0], is_kept.cumsum()])
    return column.only(is_kept), kept_before[[0, -1] if splits is None else splits]
