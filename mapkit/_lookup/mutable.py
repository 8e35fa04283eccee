"""Tables that change."""

import dataclasses
from typing import Any

import numpy as np

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import DTypeLike
from mapkit._base.messages import naming_memory
from mapkit._lookup.base import LookupTable
from mapkit._lookup.layout import Layout
from mapkit._native.tensor import Tensor
from mapkit._saving.state import SavedArray, State
from mapkit._tensor.inference import validate
from mapkit.generated import table_access, table_creation, table_extensions

_RESERVED = ("empty_key", "deleted_key")


class WritableTable(LookupTable):
    """A call that fails changes nothing."""

    __slots__ = ()

    def _insert(self, keys: Any, values: Any, name: str) -> None:
        keys = self._keys.storable(keys, "keys", "keys")
        values = self._values.storable(values, name, name)
        table_access.LookupTableInsertV2(self._handle, keys, values)

    def remove(self, keys: Any) -> None:
        """Remove those of the keys that are there."""
        batch = self._keys.query(keys)
        keys = batch.tensor
        if batch.absent is not None:
            validate(table_access.LookupTableRemoveV2, self._handle, keys)
            with naming_memory("removing keys"):
                keys = batch.only(batch.present(self._keys.shape))
        table_access.LookupTableRemoveV2(self._handle, keys)


class _Mutable(WritableTable):
    __slots__ = ()

    def _set_values(self, value_dtype: DTypeLike, default_value: Any) -> None:
        values = Layout.of(value_dtype, "value_dtype")
        self._default = values.kept(default_value, "default_value")
        self._values = dataclasses.replace(values, shape=self._default.shape)

    def insert(self, keys: Any, values: Any) -> None:
        """Set the keys' values. The last duplicate wins."""
        self._insert(keys, values, "values")

    def __setitem__(self, keys: Any, values: Any) -> None:
        self.insert(keys, values)

    def __delitem__(self, keys: Any) -> None:
        self.remove(keys)

    def accumulate(self, keys: Any, deltas: Any) -> None:
        """Add one value, or one for each key. Duplicates add up, starting from the default."""
        keys = self._keys.storable(keys, "keys", "keys")
        deltas = self._values.storable(deltas, "deltas", "values")
        table_extensions.LookupTableAccumulate(self._handle, keys, deltas, self._default)

    def reserve(self, n: int) -> None:
        """Make room for `n` entries in all."""
        table_extensions.LookupTableReserve(self._handle, n)

    def clear(self) -> None:
        """Remove every entry, and give back the memory."""
        keys, values = (
            np.empty((0, *layout.shape), dtypes.storage_dtype(layout.dtype))
            for layout in (self._keys, self._values)
        )
        table_access.LookupTableImportV2(self._handle, keys, values)


class MutableHashTable(_Mutable, kind="MutableHashTable"):
    """A table whose values have the shape of `default_value`. Keys are scalars or vectors."""

    __slots__ = ()

    def __init__(
        self,
        key_dtype: DTypeLike,
        value_dtype: DTypeLike,
        default_value: Any,
        name: str | None = None,
        *,
        key_shape: attrs.ShapeLike = (),
    ) -> None:
        shape: Any = attrs.read_shape(key_shape, "key_shape")
        self._keys = Layout.of(key_dtype, "key_dtype", shape or ())
        self._set_values(value_dtype, default_value)
        self._handle = self._new_handle()


class DenseHashTable(_Mutable, kind="DenseHashTable"):
    """As TensorFlow's: keys have the shape of `empty_key`, and it and `deleted_key` are refused."""

    __slots__ = ()

    def __init__(
        self,
        key_dtype: DTypeLike,
        value_dtype: DTypeLike,
        default_value: Any,
        empty_key: Any,
        deleted_key: Any,
        initial_num_buckets: int | None = None,
        name: str | None = None,
    ) -> None:
        keys = Layout.of(key_dtype, "key_dtype")
        reserved = keys.kept(empty_key, "empty_key"), keys.kept(deleted_key, "deleted_key")
        self._keys = dataclasses.replace(keys, shape=reserved[0].shape)
        self._set_values(value_dtype, default_value)
        self._handle = table_creation.AnonymousMutableDenseHashTable(
            *reserved, self.value_dtype, self._values.shape, initial_num_buckets
        )

    insert_or_assign = _Mutable.insert
    erase = _Mutable.remove

    @classmethod
    def _saved_arrays(cls, state: State) -> list[SavedArray]:
        keys, *others = super()._saved_arrays(state)
        return [keys, *others, *(SavedArray(name, keys.dtype, keys.shape) for name in _RESERVED)]

    def _state(self) -> State:
        state = super()._state()
        for name, key in self._handle.reserved_keys.items():
            state.put(name, key)
        return state

    def _empty_handle(self, state: State) -> Tensor:
        empty, deleted = (
            state.copy_of(name, self.key_dtype, self._keys.shape) for name in _RESERVED
        )
        return table_creation.AnonymousMutableDenseHashTable(
            empty, deleted, self.value_dtype, self._values.shape
        )
