import numpy as np

from mapkit._dtypes import DType
from mapkit._native.tensor import Tensor, adopt
from mapkit._native.tensor_map import TensorMap
from mapkit._violation import Violation

tensor_map_insert = TensorMap._with


def empty_tensor_map() -> TensorMap:
    return TensorMap()


def tensor_map_size(handle: TensorMap) -> Tensor:
    return adopt(np.array(len(handle), np.int32))


def tensor_map_has_key(handle: TensorMap, key: Tensor) -> Tensor:
    return adopt(np.array(handle._get(key) is not None))


def tensor_map_lookup(handle: TensorMap, key: Tensor, value_dtype: DType) -> Tensor:
    return _as_asked(handle._get(key), handle, key, value_dtype)


def tensor_map_erase(handle: TensorMap, key: Tensor, value_dtype: DType) -> TensorMap:
    smaller, value = handle._without(key)
    if value is None:
        raise _missing(handle, key)
    return smaller


def tensor_map_pop(handle: TensorMap, key: Tensor, value_dtype: DType) -> tuple[TensorMap, Tensor]:
    smaller, value = handle._without(key)
    return smaller, _as_asked(value, handle, key, value_dtype)


def tensor_map_stack_keys(handle: TensorMap, key_dtype: DType) -> Tensor:
    keys = handle.keys()
    if any(key.dtype != key_dtype for key in keys):
        raise Violation("same_key_dtype")
    if any(key.shape != keys[0].shape for key in keys):
        raise Violation("same_key_shape")
    return adopt(np.stack([key._array for key in keys]), key_dtype)


def _as_asked(value: Tensor | None, handle: TensorMap, key: Tensor, dtype: DType) -> Tensor:
    if value is None:
        raise _missing(handle, key)
    if value.dtype != dtype:
        raise Violation("stored_dtype", value.dtype)
    return value


def _missing(handle: TensorMap, key: Tensor) -> Violation:
    """Why the key is missing. Only a map with keys of another numeric dtype is searched."""
    others = {dtype for dtype in handle._key_dtypes - {key.dtype} if isinstance(dtype, np.dtype)}
    if others and isinstance(key.dtype, np.dtype):
        wanted = key._array.tolist()
        for stored, _ in handle._entries():
            if stored.dtype not in others or stored.shape != key.shape:
                continue
            array = stored._array
            if array.dtype.kind == key.dtype.kind == "f":  # 0.1 is one key at any precision
                narrower = min(array.dtype, key.dtype)
                with np.errstate(over="ignore"):
                    is_same = np.array_equal(array.astype(narrower), key._array.astype(narrower))
            else:
                is_same = array.tolist() == wanted
            if is_same:
                return Violation("key_has_this_dtype", key._array, stored.dtype)
    return Violation("key_exists", key._array)
