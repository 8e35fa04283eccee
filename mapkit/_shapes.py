"""The helpers that the spec's rules may call: every public function here, and nothing else.

A rule serves both a real call and inference, where a rank, a size or a value may be UNKNOWN. Any
operation on UNKNOWN gives UNKNOWN, which is true, so a rule passes unless it is sure to fail. That
is why rules have no `not`.

Helpers read attributes and never test classes, so they work on mapkit's tensors and on the
reference implementation's values alike. A shape attr has None for an open size or an open rank.
"""

import math
import re
from typing import Any, Final, TypeAlias

import numpy as np

PartialShape: TypeAlias = tuple[int | None, ...] | None


class _Unknown:
    def _absorb(self, *_: object) -> Any:
        return self

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _absorb
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _absorb

    def __hash__(self) -> int:
        return 0

    def __repr__(self) -> str:
        return "?"


UNKNOWN: Final[Any] = _Unknown()


# Tensors


def dtype(tensor: Any) -> Any:
    return tensor.dtype


def shape(tensor: Any) -> Any:
    return tensor.shape


def rank(tensor: Any) -> Any:
    return length(tensor.shape)


def dim(tensor: Any, axis: int) -> Any:
    sizes = tensor.shape
    return UNKNOWN if sizes is UNKNOWN or axis >= len(sizes) else sizes[axis]


def smallest(tensor: Any) -> Any:
    """The least element of an integer tensor, or UNKNOWN if it has none."""
    return min(tensor.numpy().ravel().tolist(), default=UNKNOWN)


def scalar(tensor: Any) -> Any:
    return tensor.numpy().item()


def differ(first: Any, second: Any) -> Any:
    """Whether two tensors of one shape and dtype are different table keys."""
    arrays = first.numpy(), second.numpy()
    return not np.array_equal(*arrays, equal_nan=arrays[0].dtype.kind == "f")


# Shapes and other attrs


def length(sizes: Any) -> Any:
    return UNKNOWN if sizes is UNKNOWN else len(sizes)


def num_elements(sizes: Any) -> Any:
    return UNKNOWN if sizes is UNKNOWN else math.prod(sizes)


def is_fully_known(sizes: PartialShape) -> bool:
    return sizes is not None and None not in sizes


def is_power_of_two(number: int) -> bool:
    return number > 0 and number & (number - 1) == 0


def matches(text: bytes, pattern: str) -> bool:
    return re.fullmatch(pattern.encode(), text, re.DOTALL) is not None


def is_integer(element_type: Any) -> Any:
    return element_type is UNKNOWN or getattr(element_type, "kind", "O") in "iu"


# Tables


def table_kind(table: Any) -> Any:
    return table.kind


def key_dtype(table: Any) -> Any:
    """None for a tensor that is not one table: inputs are converted before that is checked."""
    return getattr(table, "key_dtype", None)


def value_dtype(table: Any) -> Any:
    return getattr(table, "value_dtype", None)


def key_shape(table: Any) -> Any:
    return table.key_shape


def value_shape(table: Any) -> Any:
    return table.value_shape


def has_key_suffix(keys: Any, table: Any) -> Any:
    suffix = table.key_shape
    if suffix == () or keys.shape is UNKNOWN:
        return True
    return keys.shape[-len(suffix) :] == suffix


def result_shape(keys: Any, table: Any) -> Any:
    """The keys' shape, with the table's value shape in place of its key shape."""
    sizes, suffix = keys.shape, table.key_shape
    if sizes is UNKNOWN or suffix is UNKNOWN:
        return UNKNOWN
    return sizes[: len(sizes) - len(suffix)] + table.value_shape


def exported(table: Any, sizes: Any) -> Any:
    """The shape of one exported key or value: a dense table writes a scalar as a vector of one."""
    if table.kind is UNKNOWN:
        return UNKNOWN
    return (1,) if table.kind == "dense" and sizes == () else sizes
