"""Reads an embedding's rows: through the ops, or as a Request for another framework."""

import os
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._base.messages import warn_user
from mapkit._base.violations import Violation
from mapkit._embedding.bags import (
    Padding,
    as_bags,
    flat_weights,
    is_null_bags,
    padding_mask,
    splits_of,
    trainable_keys,
    without_sparse,
)
from mapkit._embedding.table import Table
from mapkit._inputs.column import Column
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.reading import opened, require_aligned
from mapkit._lookup.inputs import arranged_values, read_keys
from mapkit._lookup.layout import INT64, Layout, own
from mapkit._lookup.names import Matcher
from mapkit._native.recorder import recording, refuse_followed, watch_in_every_tape
from mapkit._native.tensor import Tensor, adopt
from mapkit._native.text.strings import Strings
from mapkit._shapes import is_integer
from mapkit._stores import reading
from mapkit._stores.local import count_keys, join_keys
from mapkit._stores.protocols import Keys
from mapkit._stores.reading import Read, Request
from mapkit._tensor.inference import TensorSpec, is_inferring, validate
from mapkit._tensor.selection import select
from mapkit.errors import FailedPreconditionError, InvalidArgumentError
from mapkit.generated import trainable as ops

# A tape would have to copy a plain False, and that could fail after keys were admitted.
_NO_FLAGS = adopt(np.zeros((), bool))
_CALL_INSTEAD = "To keep the gradient, call the embedding: emb(keys, weights=...)."


def for_training(
    table: Table, keys: Any, row_splits: Any, mode: Any, weights: Any, admit: bool
) -> Tensor:
    matcher = Matcher(table._names)
    with matcher if admit else reading.protect_rows():
        column, bags = _read_bags(table, keys, row_splits, mode, weights, matcher)
        keys = trainable_keys(table._keys, column) if admit else column.data
        is_unknown = None if admit or is_inferring() else column.absent
        is_padding = padding_mask(column, table._config.padding)
        if recording and not is_inferring():
            watch_in_every_tape(table._handle)
            # Copy now what the tape would copy later: nothing may fail once keys are admitted.
            keys, bags = own(keys), bags and (bags[0], own(bags[1]), bags[2])
        if admit:
            require_unmapped(table)
        found = _read_by_ops(table, keys, is_padding, is_unknown, bags, admit)
    if type(found) is Tensor:
        warn_if_crowded(table._handle.store)
    return found


def for_prediction(
    table: Table, keys: Any, row_splits: Any, mode: Any, weights: Any, default: Any
) -> Array:
    matcher, is_padding = Matcher(table._names), None
    column, bags = _read_bags(table, keys, row_splits, mode, weights, matcher, by_category=True)
    if bags is not None:
        refuse_followed(bags[1], "the weights of lookup()", _CALL_INSTEAD)
        column = column.decoded().replace(holder=None)
    if bags is not None or default is not None:
        is_padding = padding_mask(column, table._config.padding)
    if default is not None:
        default = arranged_values(table._values, default, "defaults", matcher)
        default = table._values.default(default, "defaults", "rows")
    is_unknown = None if is_inferring() else column.absent
    found = _read_by_ops(table, column.data, is_padding, is_unknown, bags, False, default)
    rows: Array = column.spread(table._values.to_array(found))
    return rows


def _read_bags(
    table: Table,
    keys: Any,
    row_splits: Any,
    mode: Any,
    weights: Any,
    matcher: Matcher,
    by_category: bool = False,
) -> tuple[Column, tuple[Any, Any, Any] | None]:
    """Return the keys, and for bags also `(row_splits, weights, mode)` as the ops take them."""
    keys, weights = without_sparse(keys, weights, "weights")
    asks_for_bags = row_splits is None and (mode is not None or weights is not None)
    if weights is not None:
        require_aligned(keys, weights)
    keys = as_bags(table._keys, opened(keys)) if asks_for_bags else keys
    column = read_keys(table._keys, keys, matcher, by_category and not asks_for_bags)
    splits = splits_of(column, row_splits)
    if splits is None and asks_for_bags and is_null_bags(column):
        splits, weights = np.arange(len(column.data) + 1), None
    if splits is None:
        is_each_alone = mode == "mean" and len(column.data.shape or ()) < 2
        if weights is not None or not (mode is None or is_each_alone):
            raise InvalidArgumentError(
                "mode and weights are for bags: give rows, or row_splits too"
            )
        return column, None
    if column.holder is not None:
        weights = flat_weights(opened(weights), splits, "weights", np.concatenate)
    splits = splits._array if isinstance(splits, Tensor) else splits
    if isinstance(splits, TensorSpec) and is_integer(splits.dtype):
        splits = TensorSpec(splits.shape, dtypes.int64)
    factors = _weights(table, 1.0 if weights is None else weights)
    return column, (INT64.kept(splits, "row_splits", Purpose.OP), factors, mode)


def _weights(table: Table, weights: Any) -> Any:
    return Layout(table._config.dtype).storable(weights, "weights", Purpose.RESULT, "rows")


def _read_by_ops(
    table: Table,
    keys: Any,
    is_padding: Array | None,
    is_unknown: Array | None,
    bags: tuple[Any, Any, Any] | None,
    admit: bool,
    default: Any = None,
) -> Tensor:
    handle, config = table._handle, table._config
    if bags is None and is_padding is None and is_unknown is None and default is None:
        return ops.EmbeddingLookup(handle, keys, config.dtype, admit)
    padded, unknown = (
        _NO_FLAGS if x is None else adopt(x.reshape(-1)) for x in (is_padding, is_unknown)
    )

    def pool(flat: Any, splits: Any, weights: Any, mode: Any) -> Tensor:
        given = handle, flat, padded, unknown, splits, weights
        if default is None:
            return ops.EmbeddingRead(*given, mode, admit)
        return ops.EmbeddingReadOrDefault(*given, default, mode)

    if bags is not None:
        return pool(keys, *bags)
    one = own(_weights(table, 1.0))
    if is_inferring():  # the number of keys may be unknown, so `pool` only checks the default
        pool(TensorSpec([None], keys.dtype), TensorSpec([None], dtypes.int64), one, "sum")
        return ops.EmbeddingLookup(handle, keys, config.dtype, admit)
    splits = np.arange(keys.size + 1)  # each key is a bag of its own
    found = pool(select(keys, splits[:-1]), adopt(splits), one, "sum")
    return cast("Tensor", np.reshape(found, (*keys.shape, config.dim)))


def require_unmapped(table: Table) -> None:
    if type(table._handle) is not TensorSpec and table._handle.store.source is not None:
        raise FailedPreconditionError(
            f"{table._handle.store.source} is mapped read-only; use lookup(), or eval() in torch"
        )


def warn_if_crowded(store: Any) -> None:
    if store.is_crowded:
        store.is_crowded = False
        warn_user(
            "The counters behind min_count are nearly full, so many rare keys are being admitted. "
            "Call decay_counts(0.5) now and then, or leave counters out to count exactly."
        )


@translates_memory_errors
def request_of(
    table: Table,
    column: Column,
    splits: Array | int | None,
    weights: Any,
    padding: Padding | None,
    admit: bool,
) -> Request:
    """Build the Request that EmbeddingRead would. This checks `weights`, but trusts `splits`."""
    keys, codec = trainable_keys(table._keys, column) if admit else column.data, table._handle.codec
    is_padding = padding_mask(column, padding)
    if weights is None and is_padding is None and column.absent is None:
        return Request(codec.encode(keys), splits)
    if splits is not None:
        splits = _row_splits(splits, keys.size, keys.shape[0] if keys.shape else 1)
        weights = _weights(table, 1.0 if weights is None else weights)
        refuse_followed(weights, "the weights of a torch module")
        weights = weights._array
        if weights.shape == keys.shape:
            weights = weights.reshape(-1)
        else:
            check_bags(keys.size, splits, weights, "sum")
    return reading.request_of(codec, keys, splits, weights, is_padding, column.absent)


def _row_splits(splits: Array | int | None, slots: int, bags: int) -> Array:
    if splits is None:
        return np.arange(slots + 1)
    return np.arange(bags + 1) * splits if isinstance(splits, int) else splits


def check_bags(count: int | None, splits: Any, weights: Any, mode: Any) -> None:
    """Raise EmbeddingRead's error if these arguments are not valid for `count` keys."""
    handle, keys = TensorSpec((), dtypes.resource), TensorSpec([count], dtypes.int64)
    splits = TensorSpec(None, dtypes.int64) if splits is None else splits
    validate(ops.EmbeddingRead, handle, keys, False, False, splits, weights, mode)


def with_mode(request: Request, mode: str, bags: int) -> Request:
    """Give the request its own pooling mode. `bags` counts its bags, or its keys if it has none."""
    modes = np.full(bags, reading.MODES[os.fsencode(mode)], np.uint8)
    splits = request.splits
    return request._replace(
        splits=None if splits is None else _row_splits(splits, bags, bags), modes=modes
    )


@translates_memory_errors
def joined(table: Table, parts: list[Request], examples: int) -> Request:
    """Join the requests of features that share a table. All or none must have their own modes."""
    width, dtype = table._handle.codec.key_bytes, table._config.dtype
    sizes = [count_keys(width, p.keys) if p.key_slots is None else p.slots for p in parts]
    pairs, keys = list(zip(parts, sizes, strict=True)), join_keys(width, [p.keys for p in parts])
    lengths = [np.diff(_row_splits(part.splits, size, examples)) for part, size in pairs]
    splits = np.concatenate([[0], *lengths]).cumsum()
    own_modes = [part.modes for part in parts if part.modes is not None]
    modes = np.concatenate(own_modes) if own_modes else None
    if all(part.key_slots is None and part.weights is None for part in parts):
        return Request(keys, splits, modes=modes)
    starts, key_slots, weights = np.cumsum([0, *sizes]), [], []
    for start, (part, size) in zip(starts, pairs, strict=False):
        key_slots.append(start + (np.arange(size) if part.key_slots is None else part.key_slots))
        weights.append(np.broadcast_to(1 if part.weights is None else part.weights, size))
    factors = np.concatenate(weights).astype(dtype)
    return Request(keys, splits, factors, np.concatenate(key_slots), int(starts[-1]), modes=modes)


@translates_memory_errors
def read(
    tables: Sequence[Table], requests: list[Request], outs: list[Any], mode: str, **how: Any
) -> Read:
    """Read several tables at once. On failure, raise the error that the ops would."""
    stores = [table._handle.store for table in tables]
    try:
        done = Read(stores, requests, outs, reading.MODES[os.fsencode(mode)], **how)
    except (Violation, FailedPreconditionError):
        if how["admit"]:
            for table, request in zip(tables, requests, strict=True):
                require_unmapped(table)
                _refuse_if_too_large(table, request.keys)
        raise
    if how["admit"]:
        for store in stores:
            if store.is_crowded:
                warn_if_crowded(store)
    return done


def _refuse_if_too_large(table: Table, keys: Keys) -> None:
    try:
        table._handle.store.make_room(keys, by_count=True)
    except Violation:  # run the op for its message; it fails the same way, changing nothing
        ops.EmbeddingLookup(table._handle, as_tensor(table, keys), table._config.dtype)


def as_tensor(table: Table, keys: Keys) -> Tensor:
    codec = table._handle.codec
    flat = keys if isinstance(keys, Strings) else np.ravel(keys)
    tensor: Tensor = codec.decode(flat, (count_keys(codec.key_bytes, keys),))
    return tensor
