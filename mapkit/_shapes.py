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

_FEW = 32  # elements that Python goes through faster than NumPy starts
_LONGEST_LIST = 2**31 - 1  # a length is an int32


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
    sizes = tensor.shape
    return UNKNOWN if sizes is UNKNOWN else len(sizes)


def dim(tensor: Any, axis: int) -> Any:
    sizes = tensor.shape
    return UNKNOWN if sizes is UNKNOWN or axis >= len(sizes) else sizes[axis]


def smallest(tensor: Any) -> Any:
    """The least element of an integer tensor, or UNKNOWN if it has none."""
    return _extreme(tensor, min, np.min)


def largest(tensor: Any) -> Any:
    return _extreme(tensor, max, np.max)


def _extreme(tensor: Any, of_few: Any, of_many: Any) -> Any:
    array = tensor.numpy()
    if array.size > _FEW:
        return int(of_many(array))
    return of_few(array.ravel().tolist(), default=UNKNOWN)


def scalar(tensor: Any) -> Any:
    return tensor.item()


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


def as_shape(tensor: Any) -> PartialShape:
    """The shape that a tensor spells: -1 is an open size, or alone an open rank."""
    sizes = tensor.numpy().tolist()
    return tuple([None if size == -1 else size for size in sizes]) if tensor.shape else None


def shape_vector(sizes: PartialShape) -> int | list[int]:
    """The reverse of `as_shape`."""
    return -1 if sizes is None else [-1 if size is None else size for size in sizes]


def known(sizes: PartialShape) -> Any:
    """What a partial shape tells about the shape of a tensor that fits it."""
    return UNKNOWN if sizes is None else tuple(UNKNOWN if size is None else size for size in sizes)


def tail(sizes: Any) -> Any:
    return sizes if sizes is None or sizes is UNKNOWN else sizes[1:]


def compatible(first: Any, second: Any) -> Any:
    if first is None or second is None or first == second:
        return True
    return len(first) == len(second) and all(
        a is None or b is None or a == b for a, b in zip(first, second, strict=True)
    )


def merge(first: PartialShape, second: PartialShape) -> PartialShape:
    """All that two compatible shapes say."""
    if first is None or second is None:
        return second if first is None else first
    return tuple([b if a is None else a for a, b in zip(first, second, strict=True)])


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


# Maps and lists


def container_kind(handle: Any) -> Any:
    return handle._kind


def count(container: Any) -> Any:
    return len(container)


def element_dtype(handles: Any) -> Any:
    """Of a list, or the first of a batch. None for anything else, as in `key_dtype`."""
    first = next(handles.numpy().flat, None) if handles.shape else handles
    return getattr(first, "element_dtype", None)


def element_shape(handle: Any) -> Any:
    return handle.element_shape


def capacity(handle: Any) -> Any:
    limit = handle.max_num_elements
    return _LONGEST_LIST if limit < 0 else limit


def read_shape(handle: Any, asked: Any) -> Any:
    """What is known of an element's shape, from the list's own and the one that an op asks for."""
    return known(merge(handle.element_shape, as_shape(asked)))
