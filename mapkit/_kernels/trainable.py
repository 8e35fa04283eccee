from mapkit import _shapes as shapes
from mapkit._base.dtypes import Array, DType
from mapkit._native.embedding.row_math import Mode, merge_gradients, weight_gradients
from mapkit._native.tensor import Tensor, adopt
from mapkit._stores.embedding import EmbeddingTable, distinct
from mapkit._stores.key_codec import KeyCodec

MODES = {b"sum": Mode.SUM, b"mean": Mode.MEAN, b"sqrtn": Mode.SQRTN}

anonymous_embedding = EmbeddingTable


def embedding_lookup(
    table: EmbeddingTable, keys: Tensor, value_dtype: DType, admit: bool
) -> Tensor:
    encoded, rows = table.codec.encode(keys), table.entries
    if admit:
        rows.require_room(encoded)
    return _result(*rows.read_rows(encoded, table.zeros, shapes.result_shape(keys, table), admit))


def embedding_bags(
    table: EmbeddingTable,
    keys: Tensor,
    row_splits: Tensor,
    weights: Tensor,
    mode: bytes,
    admit: bool,
) -> Tensor:
    encoded, rows = table.codec.encode(keys), table.entries
    if admit:
        rows.require_room(encoded)
    return _result(*rows.read_bags(encoded, row_splits._array, weights._array, MODES[mode], admit))


def _result(found: Array, absent: Array | None) -> Tensor:
    """The keys that had no row get no gradient, and only the read itself knows which they were."""
    result = adopt(found)
    result._residual = absent
    return result


def _merged(keys: Tensor, gradients: Array, *bags: object) -> tuple[Tensor, Tensor]:
    codec = KeyCodec(keys.dtype, ())
    seen, ids = distinct(codec.key_bytes, codec.encode(keys))
    unique = codec.decode(seen.export()[0], (len(seen),))
    return unique, adopt(merge_gradients(ids, len(seen), gradients, *bags))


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
    if not table.entries.update(table.codec.encode(keys), _as_matrix(keys, gradients), *rates):
        keys, sums = embedding_grad(keys, gradients)
        table.entries.update(table.codec.encode(keys), sums._array, *rates)


embedding_apply_adagrad = embedding_apply_sgd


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
    embedding_apply_sgd(table, keys, gradients, lr, eps, beta1, beta2, weight_decay)
