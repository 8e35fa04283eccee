"""Tables that are filled once."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._base.messages import naming_memory
from mapkit._lookup.base import LookupTable
from mapkit._lookup.initializers import Initializer, KeyValueTensorInitializer, as_initializer
from mapkit._lookup.layout import Layout
from mapkit._native.tensor import Tensor, adopt
from mapkit._saving.state import State
from mapkit._tensor.inference import TensorSpec, is_inferring, validate
from mapkit.errors import InvalidArgumentError
from mapkit.generated import table_extensions


class StaticHashTable(LookupTable, kind="StaticHashTable"):
    """A table that never changes. A key that it lacks gives `default_value`."""

    __slots__ = ()
    _is_mutable = False

    def __init__(
        self,
        initializer: Initializer | Mapping[Any, Any],
        default_value: Any,
        name: str | None = None,
    ) -> None:
        source = as_initializer(initializer)
        self._keys, self._values = source._keys, source._values
        self._default = _default_of(self._values, default_value)
        self._handle = self._new_handle()
        source._fill(self._handle)


def _default_of(values: Layout, given: Any) -> Any:
    """A scalar stands for a whole value of it."""
    default = values.kept(given, "default_value")
    if default.shape == values.shape:
        return default
    if default.shape != ():
        raise InvalidArgumentError(
            f"default_value has shape {default.shape}, but each value {values.shape}"
        )
    if is_inferring():
        return TensorSpec(values.shape, default.dtype)
    with naming_memory("making the default"):
        return adopt(np.full(values.shape, default._array), default.dtype)


class StaticVocabularyTable(LookupTable, kind="StaticVocabularyTable"):
    """Ids for strings or integers. An unknown key is hashed, as in TensorFlow, to one of
    `num_oov_buckets` ids that start at `len(table)`. With no initializer, every string is."""

    __slots__ = ("_buckets",)
    _is_mutable = False

    def __init__(
        self,
        initializer: Initializer | Mapping[Any, Any] | None,
        num_oov_buckets: int,
        name: str | None = None,
    ) -> None:
        if initializer is None:
            initializer = KeyValueTensorInitializer([], [], dtypes.string, dtypes.int64)
        source = as_initializer(initializer)
        self._keys, self._values = source._keys, source._values
        self._handle = self._new_handle()
        self._set_buckets(self._handle, num_oov_buckets)
        self._default = self._values.kept(-1, "default_value")
        source._fill(self._handle)

    def _set_buckets(self, handle: Tensor, count: int) -> None:
        validate(table_extensions.LookupTableFindOrHash, handle, [], count)
        self._buckets = operator.index(count)

    def lookup(self, keys: Any, default: Any = None) -> Array:
        """The keys' ids. A `default` takes the place of the buckets."""
        if default is not None:
            return super().lookup(keys, default)
        batch, buckets = self._keys.query(keys), self._buckets
        found = table_extensions.LookupTableFindOrHash(self._handle, batch.tensor, buckets)
        ids = self._values.to_array(found)
        if batch.absent is not None and not is_inferring():
            bucket = int(table_extensions.StringToHashBucketFast("", buckets))
            np.putmask(ids, batch.absent, len(self) + bucket)
        return ids

    def size(self) -> Array:
        """The number of ids: the entries and the buckets."""
        size = super().size()
        if not is_inferring():
            size += self._buckets
        return size

    def _details(self) -> str:
        return f", num_oov_buckets={self._buckets}"

    def _state(self) -> State:
        state = super()._state()
        state.settings["num_oov_buckets"] = self._buckets
        return state

    def _empty_handle(self, state: State) -> Tensor:
        handle = self._new_handle()
        self._set_buckets(handle, state.settings["num_oov_buckets"])
        return handle
