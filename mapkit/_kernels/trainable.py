from typing import Any

from mapkit import _shapes as shapes
from mapkit._base.dtypes import Array, DType
from mapkit._kernels.table_access import refuse_followed_default
from mapkit._native.embedding.row_math import empty_array, weight_gradients
from mapkit._native.recorder import is_recorded, recording, refuse_followed
from mapkit._native.tensor import Tensor, adopt
from mapkit._stores.embedding import EmbeddingTable, new_rows
from mapkit._stores.key_codec import KeyCodec
from mapkit._stores.protocols import Rates
from mapkit._stores.reading import HOLDS_ROWS, MODES, Read, Request, request_of, step, sum_by_key


def anonymous_embedding(key_dtype: DType, *settings: Any) -> EmbeddingTable:
    return EmbeddingTable(key_dtype, new_rows(key_dtype, *settings))


def embedding_read(
    table: EmbeddingTable,
    keys: Tensor,
    is_padding: Tensor | None,
    is_unknown: Tensor | None,
    row_splits: Tensor,
    weights: Tensor,
    mode: bytes,
    admit: bool,
) -> Tensor:
    flags = [None if each is None else each._array for each in (is_padding, is_unknown)]
    request = request_of(table.codec, keys, row_splits._array, weights._array, *flags)
    shape = (row_splits.size - 1, table.store.dim)
    return _read(table, request, shape, mode, admit, bool(recording) and is_recorded(weights))


def embedding_read_or_default(
    table: EmbeddingTable,
    keys: Tensor,
    is_padding: Tensor,
    is_unknown: Tensor,
    row_splits: Tensor,
    weights: Tensor,
    default_row: Tensor,
    mode: bytes,
) -> Tensor:
    refuse_followed_default(default_row)
    refuse_followed(weights, "the weights of a read with a default row")
    arrays = (each._array for each in (row_splits, weights, is_padding, is_unknown))
    request = request_of(table.codec, keys, *arrays)._replace(default=default_row._array)
    bags = empty_array(table.store.dtype, (row_splits.size - 1, table.store.dim))
    Read([table.store], [request], [bags], MODES[mode], admit=False)
    return adopt(bags)


def embedding_lookup(
    table: EmbeddingTable, keys: Tensor, value_dtype: DType, admit: bool
) -> Tensor:
    request = Request(table.codec.encode(keys))
    return _read(table, request, shapes.result_shape(keys, table), b"sum", admit, False)


def embedding_bags(table: EmbeddingTable, keys: Tensor, *bags: Any) -> Tensor:
    return embedding_read(table, keys, None, None, *bags)


def _read(
    table: EmbeddingTable,
    request: Request,
    shape: tuple[int, ...],
    mode: bytes,
    admit: bool,
    weights_learn: bool,
) -> Tensor:
    store, learns = table.store, bool(recording) and is_recorded(table)
    if admit:  # for a serving copy, Read would skip admission without an error
        store.require_writable()
    result = adopt(rows := empty_array(store.dtype, shape))
    how: dict[str, Any] = {"admit": admit, "learns": learns, "weights_learn": weights_learn}
    out = rows.reshape(-1, store.dim)
    read = Read([store], [request], [out], MODES[mode], holds_rows=admit or HOLDS_ROWS.get(), **how)
    if learns or weights_learn:  # keep this read for the gradient: a second one might differ
        result._residual = read, learns, weights_learn
    return result


def _sum_gradients(keys: Tensor, gradients: Array, *bags: object) -> tuple[Tensor, Tensor]:
    codec = KeyCodec(keys.dtype, ())
    unique, sums = sum_by_key(codec.key_bytes, codec.encode(keys), gradients, *bags)
    return codec.decode(unique, (len(sums),)), adopt(sums)


def _as_matrix(keys: Tensor, gradients: Tensor) -> Array:
    return gradients._array.reshape(keys.size, gradients.shape[-1])


def _refuse_second_order(*inputs: Tensor) -> None:
    for each in inputs:
        refuse_followed(each, "given to an op that computes an embedding's gradient")


def embedding_grad(keys: Tensor, gradients: Tensor) -> tuple[Tensor, Tensor]:
    _refuse_second_order(gradients)
    return _sum_gradients(keys, _as_matrix(keys, gradients))


def embedding_bags_grad(
    keys: Tensor, gradients: Tensor, row_splits: Tensor, weights: Tensor, mode: bytes
) -> tuple[Tensor, Tensor]:
    _refuse_second_order(gradients, weights)
    return _sum_gradients(keys, gradients._array, row_splits._array, weights._array, MODES[mode])


def embedding_bags_weights_grad(
    rows: Tensor, gradients: Tensor, row_splits: Tensor, weights: Tensor, mode: bytes
) -> Tensor:
    _refuse_second_order(rows, gradients, weights)
    arrays = rows._array, gradients._array, row_splits._array, weights._array
    return adopt(weight_gradients(*arrays, MODES[mode]))


def _stepping_kernel(*attrs: str) -> Any:
    """Make the kernel of an optimizer op with these attrs after `lr`. The table has the rule."""

    def kernel(table: EmbeddingTable, keys: Tensor, gradients: Tensor, *values: Any) -> None:
        rates = Rates(**dict(zip(("lr", *attrs), values, strict=True)))
        encoded = table.codec.encode(keys)
        step([(table.store, encoded, _as_matrix(keys, gradients), rates)], may_repeat=True)

    return kernel


embedding_apply_sgd = _stepping_kernel("momentum", "dampening", "nesterov", "weight_decay")
embedding_apply_adagrad = _stepping_kernel(
    "eps", "initial_accumulator_value", "rowwise", "lr_decay", "weight_decay"
)
embedding_apply_adam = _stepping_kernel(
    *("weight_decay", "beta1", "beta2", "eps"),
    *("decoupled_weight_decay", "amsgrad", "bias_corrected_eps"),
)
embedding_apply_rmsprop = _stepping_kernel("alpha", "eps", "momentum", "centered", "weight_decay")
embedding_apply_ftrl = _stepping_kernel(
    "l1", "l2", "initial_accumulator_value", "lr_power", "l2_shrinkage", "beta"
)
