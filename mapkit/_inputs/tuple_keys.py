"""A map's keys that no tensor can hold, such as ("NP", 0, 3). The ops see each as one string."""

import json
from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._native.tensor import Tensor
from mapkit.errors import InvalidArgumentError

_MARK = b"\xfftuple"  # no str begins with it, since it is not UTF-8
_DEEPEST = 32


def encode_tuple(key: tuple[Any, ...]) -> Any:
    """Encode a tuple of mixed kinds as a string. Any other tuple is returned as it is."""
    if len(_kinds_in(key, 0)) < 2:
        return key
    plain = _as_plain(key)
    try:
        return _MARK + json.dumps(plain).encode()
    except ValueError as error:  # an integer of thousands of digits
        raise InvalidArgumentError(f"Cannot use this key: {error}") from None


def decode_tuple(key: Tensor) -> Any:
    """Undo `encode_tuple`, giving strings as str. Any other key is returned as it is."""
    if key.dtype is not dtypes.string or key.shape or not key._strings[0].startswith(_MARK):
        return key
    try:
        found = _as_tuples(json.loads(key._strings[0][len(_MARK) :]))
        is_tuple = isinstance(found, tuple) and encode_tuple(found) == key._strings[0]
    except (ValueError, RecursionError):
        is_tuple = False
    return found if is_tuple else key


def _kinds_in(item: Any, depth: int) -> set[Any]:
    """Which of "text", "number", "null" and "uneven" occur. A tensor cannot hold two of them."""
    if depth > _DEEPEST:
        raise InvalidArgumentError(f"A key may have at most {_DEEPEST} levels of tuples")
    if not isinstance(item, tuple):
        is_text = isinstance(item, str | bytes)
        if isinstance(item, Tensor | np.ndarray):
            is_text = dtypes.kind_of(item.dtype) in "OSUT"
        return {"text" if is_text else "null" if item is None else "number"}
    kinds = {kind for part in item for kind in _kinds_in(part, depth + 1)}
    lengths = {len(part) if isinstance(part, tuple) else None for part in item}
    return kinds | ({"uneven"} if len(lengths) > 1 else set())


def _as_plain(item: Any) -> Any:
    if item is None or isinstance(item, int | float | str):
        return item
    if isinstance(item, tuple):
        return list(map(_as_plain, item))
    if isinstance(item, bytes):  # as elsewhere, "a" and b"a" are one key
        return item.decode(errors="surrogateescape")
    if isinstance(item, Tensor | np.ndarray | np.generic) and item.shape == ():
        array = item._array if isinstance(item, Tensor) else item
        is_text = item.dtype is dtypes.string
        if array.dtype.char not in "gG" and (array.dtype.kind in "biufSU" or is_text):
            return _as_plain(array.item())
    raise InvalidArgumentError(
        "A key that mixes kinds holds strings, real numbers, None and tuples of those, not "
        f"{type(item).__name__}"
    )


def _as_tuples(item: Any) -> Any:
    return tuple(map(_as_tuples, item)) if isinstance(item, list) else item
