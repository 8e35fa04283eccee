"""The Python protocols of TensorMap and TensorList, in terms of their ops."""

import operator
import reprlib
from typing import Any

from mapkit import raw_ops
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._inputs.convert import convert
from mapkit._inputs.tuple_keys import decode_tuple, encode_tuple
from mapkit._native.tensor import Handle, Tensor
from mapkit._native.tensor_list import TensorList
from mapkit._native.tensor_map import TensorMap
from mapkit._tensor.inference import is_inferring
from mapkit.errors import InvalidArgumentError, MissingKeyError

_ENTRIES_SHOWN = 6


class ListIndexError(InvalidArgumentError, IndexError):
    pass


def _real_key(key: Any) -> Tensor:
    tensor = convert(encode_tuple(key) if isinstance(key, tuple) else key, None, "key")
    if not isinstance(tensor, Tensor):
        raise TypeError(
            "A spec is no key for [] or `in`: use tensor_map_lookup or tensor_map_has_key"
        )
    return tensor


@translates_memory_errors
def map_contains(handle: TensorMap, key: Any) -> bool:
    key = _real_key(key)
    found = raw_ops.TensorMapHasKey(handle, key)
    return handle._get(key) is not None if is_inferring() else bool(found)


@translates_memory_errors
def map_item(handle: TensorMap, key: Any) -> Tensor:
    key = _real_key(key)
    value = handle._get(key) if map_contains(handle, key) else None
    try:
        return raw_ops.TensorMapLookup(handle, key, key.dtype if value is None else value.dtype)
    except InvalidArgumentError as error:
        raise MissingKeyError(*error.args) from None


def map_keys(handle: TensorMap) -> list[Any]:
    return [decode_tuple(key) for key, _ in handle._entries()]


def list_item(handle: TensorList, index: Any) -> Tensor:
    if isinstance(index, slice):
        raise TypeError("A TensorList takes one index; tensor_list_gather reads several elements")
    position = operator.index(index)
    if -len(handle) <= position < len(handle):
        return raw_ops.TensorListGetItem(handle, position % len(handle), -1, handle.element_dtype)
    raise ListIndexError(f"Index {position} is out of range for a list of {len(handle)} elements")


def _abbreviate(value: Tensor | None) -> str:
    if value is None:
        return "unset"
    if isinstance(key := decode_tuple(value), tuple):
        return reprlib.repr(key)
    if isinstance(value, Handle):
        return f"<{type(value).__name__}>"
    if value.size > _ENTRIES_SHOWN or value.dtype.name == "variant":
        return f"<{value.dtype} of shape {value.shape}>"
    return str(
        value.numpy().tolist() if value.shape or value.dtype.name == "string" else value.numpy()
    )


def _join_with_ellipsis(parts: list[str], count: int) -> str:
    return ", ".join([*parts, "..."] if count > len(parts) else parts)


def describe_map(handle: TensorMap) -> str:
    shown = [f"{_abbreviate(k)}: {_abbreviate(v)}" for k, v in handle._entries()[:_ENTRIES_SHOWN]]
    return f"TensorMap({{{_join_with_ellipsis(shown, len(handle))}}}, size={len(handle)})"


def describe_list(handle: TensorList) -> str:
    shown = [_abbreviate(handle._get(index)) for index in range(min(len(handle), _ENTRIES_SHOWN))]
    return (
        f"TensorList([{_join_with_ellipsis(shown, len(handle))}], length={len(handle)}, "
        f"element_dtype={handle.element_dtype}, element_shape={handle.element_shape})"
    )
