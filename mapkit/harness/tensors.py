"""Tensors in a case file: JSON that survives a JavaScript parser, to and from NumPy arrays."""

import math
from typing import Any, TypeAlias

import numpy as np

from mapkit import _dtypes as dtypes
from mapkit._dtypes import Array, DType

Json: TypeAlias = dict[str, Any]

_LARGEST_EXACT_NUMBER = 2**53 - 1
_MOST_STRIDED_AXES = 8  # the gaps double the memory with each axis


def dtype_of(value: Any) -> DType:
    """The dtype of an array or a handle. Object arrays hold bytes, or handles with a dtype."""
    if not isinstance(value, np.ndarray) or value.dtype != object:
        dtype: DType = value.dtype
        return dtype
    first = next(value.flat, b"")
    return dtypes.string if isinstance(first, bytes) else getattr(first, "dtype", dtypes.variant)


def is_data(value: Any) -> bool:
    """False for a handle, or an array of them."""
    return isinstance(value, np.ndarray) and dtype_of(value).name not in ("variant", "resource")


def encode_item(item: object) -> object:
    if isinstance(item, bytes):
        return item.decode("latin-1")
    if isinstance(item, complex):
        return [encode_item(item.real), encode_item(item.imag)]
    if isinstance(item, float) and not math.isfinite(item):
        return str(item)
    if isinstance(item, int) and abs(item) > _LARGEST_EXACT_NUMBER:
        return str(item)
    return item


def encode_tensor(array: Array) -> Json:
    data = [encode_item(item) for item in array.ravel().tolist()]
    return {"dtype": dtype_of(array).name, "shape": list(array.shape), "data": data}


def decode_tensor(tensor: Json) -> Array:
    if tensor["dtype"] not in dtypes.BY_NAME or tensor["dtype"] in ("variant", "resource"):
        raise ValueError(f"a tensor cannot have the dtype {tensor['dtype']!r}")
    if min(tensor["shape"], default=0) < 0:
        raise ValueError(f"a tensor cannot have the shape {tensor['shape']}")
    dtype = dtypes.storage_dtype(dtypes.BY_NAME[tensor["dtype"]])
    items = [_decode_item(item, dtype.kind) for item in tensor["data"]]
    array = np.array(items, dtype).reshape(tensor["shape"])
    return strided(array) if tensor.get("strided") else array


def normalised(tensor: Json) -> Json:
    """As `encode_tensor` writes it: a file may spell one tensor in many ways, such as 1 and 1.0."""
    return encode_tensor(decode_tensor(tensor))


def _decode_item(item: Any, kind: str) -> object:
    if kind == "O":
        return item.encode("latin-1")
    if kind == "c":
        return complex(*map(float, item))
    return float(item) if kind == "f" else int(item)


def strided(array: Array) -> Array:
    """An equal array that runs backwards through memory, column first, with gaps."""
    if not array.size or not array.ndim or array.ndim > _MOST_STRIDED_AXES:
        return array
    spacious = np.zeros([2 * size for size in array.shape], array.dtype, order="F")
    view: Array = spacious[(slice(None, None, -2),) * array.ndim]
    view[...] = array
    return view
