"""Kernels of the map ops."""

from typing import Any

import numpy as np

from mapkit._base.dtypes import NUMERIC, Array, DType, is_bfloat16, is_numeric, kind_of, widened
from mapkit._base.violations import Violation
from mapkit._native.tensor import Tensor, adopt
from mapkit._native.tensor_map import TensorMap


def empty_tensor_map() -> TensorMap:
    return TensorMap()


def tensor_map_size(handle: TensorMap) -> Tensor:
    return adopt(np.array(len(handle), np.int32))


def tensor_map_has_key(handle: TensorMap, key: Tensor) -> Tensor:
    return adopt(np.array(handle._get(key) is not None))


def tensor_map_insert(handle: TensorMap, key: Tensor, value: Tensor) -> TensorMap:
    return handle._with(key, value)


def tensor_map_lookup(handle: TensorMap, key: Tensor, value_dtype: DType) -> Tensor:
    return _checked_value(handle._get(key), handle, key, value_dtype)


def tensor_map_erase(handle: TensorMap, key: Tensor, value_dtype: DType) -> TensorMap:
    smaller, value = handle._without(key)
    if value is None:
        raise _missing_key_error(handle, key)
    return smaller


def tensor_map_pop(handle: TensorMap, key: Tensor, value_dtype: DType) -> tuple[TensorMap, Tensor]:
    smaller, value = handle._without(key)
    return smaller, _checked_value(value, handle, key, value_dtype)


def tensor_map_stack_keys(handle: TensorMap, key_dtype: DType) -> Tensor:
    keys = [key for key, _ in handle._entries()]
    if any(key.dtype != key_dtype for key in keys):
        raise Violation("same_key_dtype")
    if any(key.shape != keys[0].shape for key in keys):
        raise Violation("same_key_shape")
    return adopt(np.stack([key._array for key in keys]), key_dtype)


def _checked_value(value: Tensor | None, handle: TensorMap, key: Tensor, dtype: DType) -> Tensor:
    if value is None:
        raise _missing_key_error(handle, key)
    if value.dtype != dtype:
        raise Violation("stored_dtype", value.dtype)
    return value


def _missing_key_error(handle: TensorMap, key: Tensor) -> Violation:
    """The error for a missing key, which says so if the map has that key in another dtype."""
    others = handle._key_dtypes - {key.dtype}
    candidates: list[Any] = [*NUMERIC, *filter(is_bfloat16, others)]
    for dtype in candidates:
        if dtype not in others or not is_numeric(key.dtype):
            continue
        if any(
            handle._get(adopt(each)) is not None for each in _equivalent_keys(key._array, dtype)
        ):
            return Violation("key_has_this_dtype", key._array, dtype)
    return Violation("key_exists", key._array)


def _equivalent_keys(key: Array, dtype: np.dtype[Any]) -> list[Array]:
    """The arrays of `dtype` that a user could mean by `key`."""
    key = widened(key)
    with np.errstate(all="ignore"):
        cast = np.asarray(key if dtype.kind == "c" else key.real).astype(dtype)
        if key.dtype.kind == kind_of(dtype) == "f":  # Going through text keeps 0.1 as 0.1.
            return [cast, key.astype(str).astype(float).astype(dtype)]
    return [cast] if cast.tolist() == key.tolist() else []
