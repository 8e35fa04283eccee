"""Readers for an op's attrs, one for each attr type of the spec."""

import numbers
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any, SupportsIndex, TypeAlias, TypeVar

import numpy as np

from mapkit._base.dtypes import DType, as_dtype
from mapkit._shapes import PartialShape
from mapkit.errors import InvalidArgumentError

ShapeLike: TypeAlias = Iterable[SupportsIndex | None] | int | None
IntsLike: TypeAlias = Iterable[SupportsIndex]

_Value = TypeVar("_Value")


def _reader(expected: str, parse: Callable[[Any], _Value]) -> Callable[[object, str], _Value]:
    def read(value: object, name: str) -> _Value:
        try:
            return parse(value)
        except (TypeError, ValueError, OverflowError):
            raise InvalidArgumentError(
                f"Expected {expected} for argument '{name}', got {value!r:.80}"
            ) from None

    return read


def _parse_int(value: Any) -> int:
    number = int(operator.index(value))
    if not -(2**63) <= number < 2**63:
        raise OverflowError
    return number


def _parse_ints(value: Any) -> tuple[int, ...]:
    if isinstance(value, str | bytes | Set | Mapping):
        raise TypeError
    return tuple(map(_parse_int, value))


def _parse_float(value: Any) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError
    return float(value)


def _parse_bool(value: Any) -> bool:
    if not isinstance(value, bool | np.bool):
        raise TypeError
    return bool(value)


def _parse_string(value: Any) -> bytes:
    return value.encode() if isinstance(value, str) else os.fsencode(value)


def _parse_shape(value: Any) -> PartialShape:
    if value is None:
        return None
    if isinstance(value, str | bytes):
        raise TypeError
    if isinstance(value, numbers.Integral):  # as in TensorFlow and NumPy, n is [n]
        value = [value]
    sizes = [-1 if size is None else _parse_int(size) for size in value]
    if any(size < -1 for size in sizes):
        raise ValueError
    return tuple(None if size == -1 else size for size in sizes)


read_dtype: Callable[[object, str], DType] = _reader("a supported dtype", as_dtype)
read_int = _reader("a 64-bit integer", _parse_int)
read_ints = _reader("a list of 64-bit integers", _parse_ints)
read_float = _reader("a number", _parse_float)
read_bool = _reader("True or False", _parse_bool)
read_string = _reader("a string", _parse_string)
read_shape = _reader("a shape", _parse_shape)
