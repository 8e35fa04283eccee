"""Tables that are filled once."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from mapkit import _dtypes as dtypes
from mapkit._dtypes import Array
from mapkit._inference import TensorSpec, eval_shape, is_inferring
from mapkit._lookup.base import LookupTable
from mapkit._lookup.initializers import Initializer, KeyValueTensorInitializer, as_initializer
from mapkit._native.tensor import Tensor, adopt
from mapkit._saving.state import State
from mapkit.errors import InvalidArgumentError
from mapkit.generated import table_creation, table_extensions


class _FilledOnce(LookupTable):
    __slots__ = ()

    def _prepare(self, source: Initializer, default_value: Any) -> None:
        self._keys, self._values = source._keys, source._values
        default = self._values.kept(default_value, "default_value")
        if default.shape == () != self._values.shape and is_inferring():
            default = TensorSpec(self._values.shape, default.dtype)
        elif default.shape == () != self._values.shape:
            default = adopt(np.full(self._values.shape, default._array), default.dtype)
        if default.shape != self._values.shape:
            raise InvalidArgumentError(
                f"default_value has shape {default.shape}, but each value {self._values.shape}"
            )
        self._default, self._handle = default, self._new_handle()

    def _new_handle(self) -> Tensor:
        return table_creation.AnonymousShapedHashTable(
            self.key_dtype, self.value_dtype, self._keys.shape, self._values.shape, False
        )

    def _empty_handle(self, state: State) -> Tensor:
        return self._new_handle()


class StaticHashTable(_FilledOnce, kind="StaticHashTable"):
    """A table that never changes. A key that it lacks gives `default_value`."""

    __slots__ = ()

    def __init__(
        self,
        initializer: Initializer | Mapping[Any, Any],
        default_value: Any,
        name: str | None = None,
    ) -> None:
        source = as_initializer(initializer)
        self._prepare(source, default_value)
        source._fill(self._handle)


class StaticVocabularyTable(_FilledOnce, kind="StaticVocabularyTable"):
    """Ids for strings or integers. An unknown key is hashed, as in TensorFlow, to one of
    `num_oov_buckets` ids that start at `len(table)`. With no initializer, every string is."""

    __slots__ = ("_buckets",)

    def __init__(
        self,
        initializer: Initializer | Mapping[Any, Any] | None,
        num_oov_buckets: int,
        name: str | None = None,
    ) -> None:
        if initializer is None:
            initializer = KeyValueTensorInitializer([], [], dtypes.string, dtypes.int64)
        source = as_initializer(initializer)
        if source.value_dtype != dtypes.int64:
            raise InvalidArgumentError(
                f"A vocabulary's ids must be int64, not {source.value_dtype}"
            )
        self._prepare(source, -1)
        self._set_buckets(self._handle, num_oov_buckets)
        source._fill(self._handle)

    def _set_buckets(self, handle: Tensor, count: int) -> None:
        eval_shape(table_extensions.LookupTableFindOrHash, handle, [], count)  # for its checks
        self._buckets = operator.index(count)

    def lookup(self, keys: Any, default: Any = None) -> Array:
        """The keys' ids. A `default` takes the place of the buckets."""
        if default is not None:
            return super().lookup(keys, default)
        batch, buckets = self._keys.query(keys), self._buckets
        found = table_extensions.LookupTableFindOrHash(self._handle, batch.tensor, buckets)
        ids = self._values.to_array(found)
        if batch.absent is not None and not is_inferring():
            ids[batch.absent] = len(self) + int(
                table_extensions.StringToHashBucketFast("", buckets)
            )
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
