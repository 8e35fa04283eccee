import functools
from typing import Any, NamedTuple

import numpy as np

from mapkit import _shapes as shapes
from mapkit._base.dtypes import Array, DType
from mapkit._native.embedding.row_math import Mode, bags_of_rows, merge_gradients, weight_gradients
from mapkit._native.recorder import is_recorded, recording
from mapkit._native.tensor import Tensor, adopt
from mapkit._stores.embedding import EmbeddingTable, new_rows
from mapkit._stores.key_codec import KeyCodec
from mapkit._stores.local import distinct
from mapkit._stores.protocols import Keys

MODES = {b"sum": Mode.SUM, b"mean": Mode.MEAN, b"sqrtn": Mode.SQRTN}


class Residual(NamedTuple):
    """What a read leaves on its result for the gradient, since a later read might differ."""

    absent: Array | None  # the keys that had no row, and so get no gradient
    rows: Tensor | None = None  # kept only if a bag's weights need a gradient


def anonymous_embedding(
    key_dtype: DType, dtype: np.dtype[Any], dim: int, optimizer: bytes, *settings: Any
) -> EmbeddingTable:
    rows = new_rows(key_dtype, dtype, dim, optimizer, *settings)
    return EmbeddingTable(key_dtype, dtype, dim, optimizer, rows)


def embedding_lookup(
    table: EmbeddingTable, keys: Tensor, value_dtype: DType, admit: bool
) -> Tensor:
    encoded, shape = _encode(table, keys, admit), shapes.result_shape(keys, table)
    rows, absent = table.store.read_rows(encoded, table.zeros, shape, admit)
    return _result(rows, None if absent is None else Residual(absent))


def embedding_bags(
    table: EmbeddingTable,
    keys: Tensor,
    row_splits: Tensor,
    weights: Tensor,
    mode: bytes,
    admit: bool,
) -> Tensor:
    bags = row_splits._array, weights._array, MODES[mode]
    if not (recording and is_recorded(weights)):
        totals, absent = table.store.read_bags(_encode(table, keys, admit), *bags, admit)
        return _result(totals, None if absent is None else Residual(absent))
    lookup = functools.cache(lambda: embedding_lookup(table, keys, table.value_dtype, admit))
    totals = bags_of_rows(lambda: lookup()._array, len(table.zeros), np.arange(keys.size), *bags)[0]
    return _result(totals, Residual(residual_of(lookup()).absent, lookup()))


def residual_of(result: Tensor) -> Residual:
    return result._residual or Residual(None)


def _encode(table: EmbeddingTable, keys: Tensor, admit: bool) -> Keys:
    encoded = table.codec.encode(keys)
    if admit:
        table.store.require_room(encoded)
    return encoded


def _result(found: Array, residual: Residual | None) -> Tensor:
    result = adopt(found)
    result._residual = residual
    return result


def sum_by_key(key_bytes: int, keys: Keys, gradients: Array, *bags: object) -> tuple[Keys, Array]:
    seen, ids = distinct(key_bytes, keys)
    return seen.export()[0], merge_gradients(ids, len(seen), gradients, *bags)


def _merged(keys: Tensor, gradients: Array, *bags: object) -> tuple[Tensor, Tensor]:
    codec = KeyCodec(keys.dtype, ())
    unique, sums = sum_by_key(codec.key_bytes, codec.encode(keys), gradients, *bags)
    return codec.decode(unique, (len(sums),)), adopt(sums)


def _as_matrix(keys: Tensor, gradients: Tensor) -> Array:
    return gradients._array.reshape(keys.size, gradients.shape[-1])


def embedding_grad(keys: Tensor, gradients: Tensor) -> tuple[Tensor, Tensor]:
    return _merged(keys, _as_matrix(keys, gradients))


def embedding_bags_grad(
    keys: Tensor, gradients: Tensor, row_splits: Tensor, weights: Tensor, mode: bytes
) -> tuple[Tensor, Tensor]:
    return _merged(keys, gradients._array, row_splits._array, weights._array, MODES[mode])


def embedding_bags_weights_grad(
    rows: Tensor, gradients: Tensor, row_splits: Tensor, weights: Tensor, mode: bytes
) -> Tensor:
    arrays = rows._array, gradients._array, row_splits._array, weights._array
    return adopt(weight_gradients(*arrays, MODES[mode]))


def embedding_apply_sgd(
    table: EmbeddingTable, keys: Tensor, gradients: Tensor, *rates: float
) -> None:
    """The table knows its own rule. `rates` are as `EmbeddingRows.update` takes them."""
    if not table.store.update(table.codec.encode(keys), _as_matrix(keys, gradients), *rates):
        keys, sums = embedding_grad(keys, gradients)
        table.store.update(table.codec.encode(keys), sums._array, *rates)


embedding_apply_adagrad = embedding_apply_sgd


def embedding_apply_adagrad_v2(
    table: EmbeddingTable,
    keys: Tensor,
    gradients: Tensor,
    lr: float,
    eps: float,
    initial_accumulator_value: float,
    rowwise: bool,
) -> None:
    embedding_apply_sgd(table, keys, gradients, lr, eps, initial_accumulator_value)


def embedding_apply_adam(
    table: EmbeddingTable,
    keys: Tensor,
    gradients: Tensor,
    lr: float,
    weight_decay: float,
    beta1: float,
    beta2: float,
    eps: float,
) -> None:
    embedding_apply_sgd(table, keys, gradients, lr, eps, 0, beta1, beta2, weight_decay)
