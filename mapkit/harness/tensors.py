"""Tensors in a case file: JSON that survives a JavaScript parser, to and from NumPy arrays."""

import json
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType

Json: TypeAlias = dict[str, Any]

MOST_ELEMENTS = 1 << 20

_LARGEST_EXACT_NUMBER = 2**53 - 1
_AXES_WITH_GAPS = 3  # the gaps double the memory with each axis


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


def uses_bfloat16(steps: Sequence[Json]) -> bool:
    return '"dtype": "bfloat16"' in json.dumps(steps)  # a quote inside a string is escaped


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


def parse_integer(digits: str) -> float:
    """For a JSON parser. Some writers drop the ".0" of -0.0."""
    return -0.0 if digits == "-0" else int(digits)


def check_size(shape: Sequence[int]) -> None:
    if math.prod(shape) > MOST_ELEMENTS:
        limit = f"the limit of {MOST_ELEMENTS} elements"
        raise ValueError(f"a tensor of shape {list(shape)} is over {limit}")


def encode_tensor(array: Array) -> Json:
    check_size(array.shape)
    data = [encode_item(item) for item in array.ravel().tolist()]
    return {"dtype": dtype_of(array).name, "shape": list(array.shape), "data": data}


def decode_tensor(tensor: Json) -> Array:
    dtype = dtypes.storage_dtype(dtypes.as_dtype(tensor["dtype"]))
    kind = dtypes.kind_of(dtype)
    items = [_decode_item(item, kind) for item in tensor["data"]]
    array = np.array(items, dtype).reshape(tensor["shape"])
    return strided(array) if tensor.get("strided") else array


def header_of(tensor: Json) -> tuple[str, list[int]]:
    return tensor["dtype"], tensor["shape"]


def row_of(tensor: Json, row: int) -> list[Any]:
    """The items of one row, as the case writes them."""
    items: list[Any] = tensor["data"]
    width = len(items) // tensor["shape"][0]
    return items[row * width : (row + 1) * width]


def normalised(tensor: Json) -> Json:
    """The tensor as `encode_tensor` writes it, since a file may spell 1.0 as 1, for example."""
    bounds = {"tolerance": tensor["tolerance"]} if "tolerance" in tensor else {}
    return encode_tensor(decode_tensor(tensor)) | bounds


def _decode_item(item: Any, kind: str) -> object:
    if kind == "O":
        return item.encode("latin-1")
    if kind == "c":
        return complex(*map(float, item))
    return float(item) if kind == "f" else int(item)


def strided(array: Array) -> Array:
    """An equal array that runs backwards through memory, column first, with gaps."""
    if not array.size or not array.ndim:
        return array
    steps = [2 if axis < _AXES_WITH_GAPS else 1 for axis in range(array.ndim)]
    spacious = np.zeros(np.multiply(steps, array.shape), array.dtype, order="F")
    view: Array = spacious[tuple(slice(None, None, -step) for step in steps)]
    view[...] = array
    return view


def flat_outputs(result: Any) -> list[Any]:
    """What an op returned, as a step lists it: the tensors of a list stand in that list's place."""
    if isinstance(result, list | tuple):
        return [each for part in result for each in flat_outputs(part)]
    return [] if result is None else [result]
