"""Tells padding and nulls from keys, and finds the bags of ragged or sparse keys."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np

from mapkit._base.dtypes import Array, is_numeric
from mapkit._inputs.column import Column, any_of
from mapkit._inputs.convert import as_operand
from mapkit._inputs.libraries import python
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.ragged import Ragged, as_ragged, is_ragged
from mapkit._inputs.reading import is_lists, opened
from mapkit._inputs.records import are_rows
from mapkit._inputs.sparse_rows import SparseHolder, entry_order, paired_values
from mapkit._inputs.times import to_python
from mapkit._lookup.layout import Layout
from mapkit._native.recorder import is_recorded
from mapkit._native.table.keyset import KeySet
from mapkit._native.tensor import Tensor
from mapkit._stores.key_codec import KeyCodec
from mapkit._tensor.inference import TensorSpec, is_inferring
from mapkit.errors import InvalidArgumentError

Pooling: TypeAlias = Literal["mean", "sum", "sqrtn", "max"]


class Padding:
    """An embedding's padding key, which reads as zeros and is never stored."""

    def __init__(self, layout: Layout, key: Any, name: str) -> None:
        self.tensor = layout.kept(key, name, Purpose.KEYS)
        if self.tensor.shape != ():
            raise InvalidArgumentError(f"{name} must be one key, got {key!r:.60}")
        self._layout, self._codec = layout, KeyCodec(layout.dtype, ())
        self._set = KeySet(self._codec.key_bytes)
        if isinstance(self.tensor, Tensor):
            self._set.add(self._codec.encode(self.tensor))

    def __reduce__(self) -> tuple[Any, ...]:
        return Padding, (self._layout, self.key, "padding_key")

    @property
    def key(self) -> Any:
        return to_python(self._layout.to_array(self.tensor))

    def matches(self, keys: Tensor) -> Array:
        return self._set.contains(self._codec.encode(keys)).reshape(keys.shape)


def trainable_keys(layout: Layout, column: Column) -> Any:
    """Return the keys as a tensor, or raise if one that is not null could not be stored."""
    if (nulls := column.nulls) is None:
        return layout.storable(column, "keys", Purpose.KEYS)
    column.require_present("keys", skipped=nulls)
    return layout.checked(column.data, "keys")


def padding_mask(column: Column, padding: Padding | None) -> Array | None:
    """Mask of the keys that are null or the padding key, or None if no key is."""
    if (padding is None and column.absent is None) or is_inferring():
        return None
    padded = None if padding is None else padding.matches(column.data)
    if padded is not None and column.absent is not None:
        padded &= ~column.absent  # a placeholder may equal the padding key
    flags = any_of(column.nulls, padded)
    return flags if flags is not None and flags.any() else None


def splits_of(column: Column, row_splits: Any) -> Any:
    """The row splits that were given, or else those of ragged keys."""
    if column.holder is None:
        return row_splits
    if not isinstance(column.holder, Ragged):
        raise InvalidArgumentError(
            "A sparse tensor of keys is bags, but here each key gets a row; pass its .values, or "
            "mk.ragged(keys)"
        )
    if row_splits is not None:
        raise InvalidArgumentError(
            "Ragged and sparse keys are bags already, so leave out row_splits"
        )
    return column.holder.row_splits


def is_rows(layout: Layout, keys: Any) -> bool:
    """Whether `keys` are ragged bags. If keys have several columns, a tuple is one key."""
    if not isinstance(keys, list | tuple):
        return isinstance(keys, Ragged | SparseHolder) or (layout.width is None and is_ragged(keys))
    if layout.width is not None and (
        isinstance(keys, tuple) or _is_record(python.first_known(keys))
    ):
        return False
    return _is_nested(keys) and (not keys or python.first_known(keys) is not None)


def as_bags(layout: Layout, keys: Any) -> Any:
    """Convert a matrix, nested lists or a list column to a Ragged. Other keys are unchanged."""
    is_scalars = layout.width is None and not isinstance(keys, TensorSpec)
    is_lists_of_keys = (is_scalars and getattr(keys, "ndim", 0) == 2) or is_lists(keys, is_scalars)
    return (
        as_ragged(keys, "keys", Purpose.KEYS) if is_lists_of_keys or is_rows(layout, keys) else keys
    )


def without_sparse(keys: Any, weights: Any, name: str) -> tuple[Any, Any]:
    """Sparse keys as ragged rows, with their weights in the same order. Others are unchanged."""
    is_sparse = isinstance(keys, SparseHolder)
    rows = as_ragged(keys, "keys", Purpose.KEYS) if is_sparse else keys
    if isinstance(weights, SparseHolder):
        values = paired_values(weights, keys, name)
        # Pass an array where possible: an array is cast to the rows' dtype, but a tensor is not.
        is_plain = (
            isinstance(values, Tensor) and is_numeric(values.dtype) and not is_recorded(values)
        )
        return rows, values._array if is_plain else values
    if not is_sparse or weights is None or (order := entry_order(keys)) is None:
        return rows, weights
    weights = opened(weights)
    if is_ragged(weights) or (isinstance(weights, list | tuple) and _is_nested(weights)):
        return rows, weights
    vector = weights if _may_have_gradient(weights) else as_operand(weights)._array
    # A vector of weights is in the order of keys.values, so sort it as the keys were sorted.
    return rows, vector[order] if vector.shape == order.shape else weights


def is_null_bags(column: Column) -> bool:
    """Whether the column is an empty or all-null vector, which is how null bags are read."""
    return column.holder is None and len(column.data.shape or ()) == 1 and column.is_blank


def flat_weights(weights: Any, splits: Any, name: str, join: Callable[[Any], Any]) -> Any:
    """The weights as one vector, if they came in bags. `join` concatenates rows of tensors."""
    is_nested = isinstance(weights, list | tuple) and bool(weights) and _is_nested(weights)
    if is_nested and all(map(_may_have_gradient, weights)):
        lengths, flat = list(map(len, weights)), join(list(weights))
    elif _may_have_gradient(weights) and weights.ndim > 1:
        lengths, flat = [weights.shape[1]] * weights.shape[0], weights.reshape(-1)
    elif is_nested or is_ragged(weights) or getattr(weights, "ndim", 1) == 2:
        rows = as_ragged(weights, name, Purpose.RESULT)
        if is_inferring():
            return rows._held
        lengths, flat = np.diff(rows.row_splits).tolist(), rows._held
    else:
        return weights
    if not is_inferring() and lengths != np.diff(splits).tolist():
        raise InvalidArgumentError(f"{name} must be cut into bags as the keys are")
    return flat


def _may_have_gradient(value: Any) -> bool:
    return isinstance(value, Tensor) or hasattr(value, "requires_grad")


def _is_record(value: Any) -> bool:
    return isinstance(value, tuple | Mapping)


def _is_nested(values: list[Any] | tuple[Any, ...]) -> bool:
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {list, tuple}:
        return True
    if any(issubclass(kind, str | bytes | int | np.generic) for kind in kinds):
        return False
    return are_rows(values)
