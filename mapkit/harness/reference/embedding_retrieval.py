"""An embedding as a whole. A search scores every key, one product at a time, and sorts them all."""

import math
from typing import Any

import numpy as np

from mapkit._base.dtypes import Array, DType
from mapkit._base.violations import Violation
from mapkit.harness.reference.table import array_of, by_value, rows_of
from mapkit.harness.reference.trainable import GOLDEN, Embedding, mix


def embedding_keys(table: Embedding, key_dtype: DType) -> Array:
    keys = [key for key, _ in table.entries.values()]
    found: Array = array_of(keys, key_dtype, (len(keys),))
    return found


def embedding_sample(table: Embedding, key_dtype: DType, n: int, seed: int) -> Array:
    keys, stream = embedding_keys(table, key_dtype), mix(seed + GOLDEN)
    if n and not len(keys):
        raise Violation("has_keys")
    return keys[[mix(stream + (i + 1) * GOLDEN) % len(keys) for i in range(n)]]


def _score(query: Array, row: Array, metric: bytes) -> float:
    if metric == b"cosine":
        query, row = _normalized(query), _normalized(row)
    total = row.dtype.type(0)
    for product in query * row:
        total += product
    return float(total)


def _normalized(row: Array) -> Array:
    total = 0.0
    for number in row.tolist():
        total += number * number
    return (row.astype(np.float64) * (1 / math.sqrt(total) if total else 0)).astype(row.dtype)


def _with_nan_last(value: Any) -> tuple[bool, Any]:
    return (True, 0) if value != value else (False, value)


def embedding_top_k(
    table: Embedding, queries: Array, excluded: Array, row_splits: Array, k: int, metric: bytes
) -> tuple[Array, Array]:
    rankings = []
    for number, query in enumerate(queries):
        start, stop = row_splits if len(row_splits) == 2 else row_splits[number : number + 2]
        barred = set(map(by_value, rows_of(excluded[start:stop], ())))
        allowed = [entry for place, entry in table.entries.items() if place not in barred]
        scored = [(key, _score(query, np.array(row, query.dtype), metric)) for key, row in allowed]
        rankings.append(
            sorted(scored, key=lambda x: (_with_nan_last(-x[1]), _with_nan_last(*x[0])))
        )
    fewest = min(map(len, rankings), default=k) if k <= len(table.entries) else len(table.entries)
    if fewest < k:
        raise Violation("has_enough_keys", fewest)
    best, shape = [pair for ranking in rankings for pair in ranking[:k]], (len(queries), k)
    keys = array_of([key for key, _ in best], table.key_dtype, shape)
    return keys, array_of([(score,) for _, score in best], table.value_dtype, shape)
