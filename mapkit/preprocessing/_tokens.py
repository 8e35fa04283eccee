"""Reads, compares and hashes tokens as Keras does."""

from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType, kind_of
from mapkit._inputs.column import Column
from mapkit._inputs.convert import constant, read
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.ragged import unwrap
from mapkit._lookup.initializers import KeyValueTensorInitializer
from mapkit._lookup.layout import Layout
from mapkit._lookup.static import StaticHashTable
from mapkit._native.tensor import Tensor, adopt, from_strings
from mapkit._tensor.inference import TensorSpec
from mapkit._tensor.selection import concatenate, select
from mapkit.errors import InvalidArgumentError
from mapkit.generated.strings import AsString, StringToHashBucketStrong
from mapkit.generated.table_extensions import StringToHashBucketFast

LEAST_INTEGER = -(2**63)


def read_tokens(
    value: Any, dtype: DType, name: str, *, by_category: bool = False, truncates: bool = True
) -> Column:
    """Convert to strings or to int64. Unlike a table, Keras casts any real number to int64."""
    if dtype is dtypes.int64:
        value = read(value, dtype, name, Purpose.KERAS, by_category)
        if (integers := integers_among_floats(value, name)) is not None:
            column, numbers = _as_integers(value), truncated(integers._array)._array
            column.data._array[value.unfit] = numbers
            value = column.replace(unfit=None, uncast=None)
        elif value.uncast is not None:  # a uint64 wraps around, as in Keras
            uncast = value.replace(data=value.uncast, is_cast=False, unfit=None, uncast=None)
            value = read(uncast, None, name, Purpose.KERAS, by_category)
        kind = kind_of(value.data.dtype)
        if kind in "biu" or (kind == "f" and truncates):
            value = _as_integers(value)
    return Layout(dtype).read(value, name, Purpose.KERAS, "tokens", by_category)


def integers_among_floats(column: Column, name: str) -> Tensor | None:
    """The integers of a list that also has floats, which the cast marked `unfit`; or None."""
    if column.uncast is None or kind_of(column.data.dtype) != "f":
        return None
    integers: Tensor = read(column.uncast[column.unfit], None, name, Purpose.KERAS).data
    return integers


def read_inputs(value: Any, dtype: DType, name: str, *, by_category: bool = False) -> Column:
    """As `read_tokens`, but the tokens may also be ragged rows or a sparse tensor."""
    tokens, holder = unwrap(value, name)
    return read_tokens(tokens, dtype, name, by_category=by_category).replace(holder=holder)


def with_blanks_for_nulls(column: Column) -> Tensor:
    """The strings of a column that has no categories, with "" for each null."""
    texts: Tensor = column.data
    if column.nulls is None:
        return texts
    flat = concatenate([from_strings(texts._strings, (texts.size,)), constant([""])])
    return select(
        flat, np.where(column.nulls, texts.size, np.arange(texts.size).reshape(texts.shape))
    )


def as_samples(ids: Any) -> Any:
    """Turn a vector of ids into a matrix of one column, so that each id is its own sample."""
    if not isinstance(ids, np.ndarray | TensorSpec) or ids.shape is None:
        return ids
    require_column(ids.shape)
    if len(ids.shape) > 1:
        return ids
    return TensorSpec((*ids.shape, 1), ids.dtype) if isinstance(ids, TensorSpec) else ids[:, None]


def require_column(shape: tuple[Any, ...] | None) -> None:
    if shape == ():
        raise InvalidArgumentError("map takes a column, not a scalar; call the layer on that")


def _as_integers(column: Column) -> Column:
    if not isinstance(tensor := column.data, Tensor):
        return column.replace(data=TensorSpec(tensor.shape, dtypes.int64))
    integers = tensor if tensor.dtype == dtypes.int64 else truncated(tensor._array)
    return column.with_nulls(column.nans()).replace(data=integers)


def truncated(numbers: Array) -> Tensor:
    """Cast to int64 as TensorFlow does on x86-64: a float out of range becomes -2**63."""
    if kind_of(numbers.dtype) == "f":
        numbers = numbers.astype(np.float64, copy=False)
        numbers = np.where(np.abs(numbers) < 2.0**63, numbers, LEAST_INTEGER)
    return adopt(numbers.astype(np.int64))


def is_token(tokens: Tensor, token: Any) -> Array:
    """Mask of the tokens that equal `token`. None equals nothing."""
    if token is None:
        return np.zeros(tokens.shape, bool)
    if tokens.dtype is not dtypes.string:
        return np.asarray(tokens._array == token)
    entry = KeyValueTensorInitializer([token], [True], dtypes.string)
    return np.asarray(StaticHashTable(entry, False).lookup(tokens))


def buckets_of(tokens: Tensor, count: int, salt: list[int] | None) -> Array:
    """Hash each token's text, with SipHash if there is a salt."""
    texts = tokens if tokens.dtype is dtypes.string else AsString(tokens)
    if salt is None:
        return StringToHashBucketFast(texts, count)._array
    return StringToHashBucketStrong(texts, count, salt)._array
