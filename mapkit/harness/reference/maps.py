"""A map as a dict that is copied for each update."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType
from mapkit._base.violations import Violation
from mapkit.harness.tensors import dtype_of


@dataclass(frozen=True, eq=False)
class Map:
    entries: dict[object, tuple[Array, Any]] = field(default_factory=dict)
    shape = ()
    dtype = dtypes.variant
    _kind = "map"

    def __len__(self) -> int:
        return len(self.entries)

    _length = property(__len__)


def _identity(key: Array) -> object:
    return dtype_of(key).name, key.shape, tuple(key.flat) if key.dtype == object else key.tobytes()


def _value(handle: Map, key: Array) -> Any:
    if _identity(key) in handle.entries:
        return handle.entries[_identity(key)][1]
    for stored, _ in handle.entries.values():
        if stored.dtype != key.dtype and stored.tolist() == key.tolist():
            raise Violation("key_has_this_dtype", key, stored.dtype)
    raise Violation("key_exists", key)


def empty_tensor_map() -> Map:
    return Map()


def tensor_map_size(handle: Map) -> Array:
    return np.array(len(handle), np.int32)


def tensor_map_has_key(handle: Map, key: Array) -> Array:
    return np.array(_identity(key) in handle.entries)


def tensor_map_insert(handle: Map, key: Array, value: Any) -> Map:
    return Map({**handle.entries, _identity(key): (key, value)})


def tensor_map_lookup(handle: Map, key: Array, value_dtype: DType) -> Any:
    value = _value(handle, key)
    if dtype_of(value) != value_dtype:
        raise Violation("stored_dtype", dtype_of(value))
    return value


def tensor_map_erase(handle: Map, key: Array, value_dtype: DType) -> Map:
    _value(handle, key)
    return Map({other: pair for other, pair in handle.entries.items() if other != _identity(key)})


def tensor_map_pop(handle: Map, key: Array, value_dtype: DType) -> tuple[Map, Any]:
    return tensor_map_erase(handle, key, value_dtype), tensor_map_lookup(handle, key, value_dtype)


def tensor_map_stack_keys(handle: Map, key_dtype: DType) -> Array:
    keys = [key for key, _ in handle.entries.values()]
    if {dtype_of(key) for key in keys} != {key_dtype}:
        raise Violation("same_key_dtype")
    if len({key.shape for key in keys}) > 1:
        raise Violation("same_key_shape")
    return np.stack(keys)
