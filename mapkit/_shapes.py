"""The helpers that the spec's rules may call: every public function here, and nothing else.

A rule serves both a real call and inference, where a rank, a size or a value may be UNKNOWN. Any
operation on UNKNOWN gives UNKNOWN, which counts as true, so a rule passes unless it is sure to
fail. Rules have no `not`, since it would turn UNKNOWN into a failure.

Helpers read attributes and never test classes, so they work on mapkit's tensors and on the
reference implementation's values alike. A shape attr has None for an open size or an open rank.
"""

import itertools
import math
import re
from typing import Any, Final, TypeAlias

import numpy as np

PartialShape: TypeAlias = tuple[int | None, ...] | None

_SMALL_ARRAY = 32  # Up to this many elements, Python's min and max are faster than NumPy's.
_MAX_LIST_LENGTH = 2**31 - 1  # A list's length is an int32.


class _Unknown:
    def _absorb(self, *_: object) -> Any:
        return self

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _absorb
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _absorb

    def __hash__(self) -> int:
        return 0

    def __reduce__(self) -> str:
        return "UNKNOWN"

    def __repr__(self) -> str:
        return "?"


UNKNOWN: Final[Any] = _Unknown()

# What inference knows about a handle. Maps the helper that reads each fact to its attribute.
FACTS: Final = {
    "table_kind": "kind",
    "key_dtype": "key_dtype",
    "value_dtype": "value_dtype",
    "key_shape": "key_shape",
    "value_shape": "value_shape",
    "optimizer_of": "optimizer",
    "container_kind": "_kind",
    "count": "_length",
    "capacity": "max_num_elements",
    "element_dtype": "element_dtype",
    "element_shape": "element_shape",
    "contents": "_contents",
    "key_contents": "_key_contents",
}


def choose(condition: Any, if_true: Any, if_false: Any) -> Any:
    """`if_true` if the condition holds, else `if_false`; UNKNOWN if the condition is UNKNOWN."""
    return UNKNOWN if condition is UNKNOWN else if_true if condition else if_false


def first_known(first: Any, second: Any) -> Any:
    """`first`, or `second` if `first` is UNKNOWN. Both must describe the same value."""
    return second if first is UNKNOWN else first


# Tensors


def dtype(tensor: Any) -> Any:
    """A tensor's dtype."""
    return tensor.dtype


def shape(tensor: Any) -> Any:
    """A tensor's shape."""
    return tensor.shape


def rank(tensor: Any) -> Any:
    """A tensor's number of axes."""
    sizes = tensor.shape
    return UNKNOWN if sizes is UNKNOWN else len(sizes)


def dim(tensor: Any, axis: int) -> Any:
    """A tensor's size along an axis, or UNKNOWN if it has no such axis."""
    sizes = tensor.shape
    return UNKNOWN if sizes is UNKNOWN or axis >= len(sizes) else sizes[axis]


def last_dim(tensor: Any) -> Any:
    """A tensor's size along its last axis."""
    sizes = tensor.shape
    return UNKNOWN if sizes is UNKNOWN or not sizes else sizes[-1]


def first_fall(tensor: Any) -> Any:
    """The position of a vector's first element that is less than the one before, or -1."""
    array = tensor.numpy()
    if array is UNKNOWN:
        return UNKNOWN
    falls = array[1:] < array[:-1]
    return int(falls.argmax()) + 1 if falls.any() else -1


def smallest(tensor: Any) -> Any:
    """The least element of an integer tensor, or UNKNOWN if it has none."""
    return _extreme(tensor, min, np.min)


def largest(tensor: Any) -> Any:
    """The greatest element of an integer tensor, or UNKNOWN if it has none."""
    return _extreme(tensor, max, np.max)


def _extreme(tensor: Any, of_few: Any, of_many: Any) -> Any:
    array = tensor.numpy()
    if array is UNKNOWN:
        return UNKNOWN
    if array.size > _SMALL_ARRAY:
        return int(of_many(array))
    return of_few(array.ravel().tolist(), default=UNKNOWN)


def _running_totals(tensor: Any) -> list[Any]:
    array = tensor.numpy()
    return [UNKNOWN] if array is UNKNOWN else [0, *itertools.accumulate(array.tolist())]


def total(tensor: Any) -> Any:
    """The sum of a vector's elements."""
    return _running_totals(tensor)[-1]


def total_within(tensor: Any, limit: int) -> Any:
    """The last running total that is at most `limit`."""
    return [each for each in _running_totals(tensor) if each <= limit][-1]


def total_beyond(tensor: Any, limit: int) -> Any:
    """The first running total that is over `limit`. There must be one."""
    return next(each for each in _running_totals(tensor) if each > limit)


def scalar(tensor: Any) -> Any:
    """The value of a tensor with one element."""
    return tensor.item()


def size_at(sizes: Any, axis: Any) -> Any:
    """An element of a vector of sizes. A negative axis counts from the end."""
    array = sizes.numpy()
    if array is UNKNOWN:
        return UNKNOWN if axis is UNKNOWN or not sizes.items else sizes.items[axis]
    return UNKNOWN if axis is UNKNOWN else int(array[axis])


def total_length(tensors: Any) -> Any:
    """The sum of the first sizes of a list of tensors."""
    return sum(dim(tensor, 0) for tensor in tensors)


def batch_size(shapes: Any, matrices: Any) -> Any:
    """The row count of the first sparse matrix, or of the first dense one if none is sparse."""
    return size_at(shapes[0], 0) if shapes else dim(matrices[0], 0)


def product(tensor: Any) -> Any:
    """The product of a tensor's elements."""
    array = tensor.numpy()
    return UNKNOWN if array is UNKNOWN else math.prod(array.ravel().tolist())


def last(vector: Any, default: int) -> Any:
    """A vector's last element, or `default` if it has none."""
    array = vector.numpy()
    return UNKNOWN if array is UNKNOWN else int(array[-1]) if array.size else default


def first_outside(tensor: Any, low: Any, high: Any) -> Any:
    """The first element that is not in [low, high). There must be one."""
    return next(each for each in tensor.numpy().ravel().tolist() if not low <= each < high)


def reduced(sizes: Any, axes: Any, keeps_axes: bool) -> Any:
    """A shape without the axes that a tensor lists, or with sizes of 1 in their places."""
    array = axes.numpy()
    if sizes is UNKNOWN or array is UNKNOWN:
        return (UNKNOWN,) * len(sizes) if keeps_axes and sizes is not UNKNOWN else UNKNOWN
    gone = {axis % len(sizes) for axis in array.ravel().tolist()}
    if keeps_axes:
        return tuple(1 if axis in gone else size for axis, size in enumerate(sizes))
    return tuple(size for axis, size in enumerate(sizes) if axis not in gone)


def first_difference(first: Any, second: Any) -> Any:
    """The first position at which two vectors of one length differ, or -1."""
    arrays = first.numpy(), second.numpy()
    if arrays[0] is UNKNOWN or arrays[1] is UNKNOWN:
        return UNKNOWN
    return next(iter(np.flatnonzero(arrays[0] != arrays[1]).tolist()), -1)


def differ(first: Any, second: Any) -> Any:
    """Whether two tensors of one shape and dtype are different table keys."""
    arrays = first.numpy(), second.numpy()
    if arrays[0] is UNKNOWN or arrays[1] is UNKNOWN:
        return UNKNOWN
    return not np.array_equal(*arrays, equal_nan=arrays[0].dtype.kind == "f")


# Shapes and other attrs


def length(sizes: Any) -> Any:
    """The number of items in a shape, an `ints` attr or a list of tensors."""
    return UNKNOWN if sizes is UNKNOWN else len(sizes)


def num_elements(sizes: Any) -> Any:
    """The product of a shape's sizes."""
    return UNKNOWN if sizes is UNKNOWN else math.prod(sizes)


def is_fully_known(sizes: PartialShape) -> bool:
    """Whether a partial shape has a rank and every size."""
    return sizes is UNKNOWN or (sizes is not None and all(size is not None for size in sizes))


def _is_sized_vector(sizes: Any) -> bool:
    return sizes is not UNKNOWN and len(sizes) == 1 and sizes[0] is not UNKNOWN


def as_shape(tensor: Any) -> Any:
    """Read a tensor as a shape: a size of -1 is unknown, and the scalar -1 is an unknown rank."""
    array: Any = tensor.numpy()
    if array is UNKNOWN and not _is_sized_vector(tensor.shape):
        return UNKNOWN
    if array is UNKNOWN:
        sizes = tensor.items or [UNKNOWN] * tensor.shape[0]
        return tuple([None if (size == -1) is True else size for size in sizes])
    sizes = array.tolist()
    return tuple([None if size == -1 else size for size in sizes]) if tensor.shape else None


def shape_vector(sizes: PartialShape) -> int | list[int]:
    """The reverse of `as_shape`."""
    return -1 if sizes is None else [-1 if size is None else size for size in sizes]


def known(sizes: PartialShape) -> Any:
    """Convert a partial shape to the rules' form, with UNKNOWN in place of None."""
    if sizes is None or sizes is UNKNOWN:
        return UNKNOWN
    return tuple(UNKNOWN if size is None else size for size in sizes)


def tail(sizes: Any) -> Any:
    """A shape without its first size."""
    return sizes if sizes is None or sizes is UNKNOWN else sizes[1:]


def compatible(first: Any, second: Any) -> Any:
    """Whether two partial shapes could describe the same tensor."""
    if first is None or second is None or first == second:
        return True
    return len(first) == len(second) and all(
        a is None or b is None or a == b for a, b in zip(first, second, strict=True)
    )


def merge(first: PartialShape, second: PartialShape) -> PartialShape:
    """Combine two compatible shapes, taking each size from whichever knows it."""
    if first is None or second is None:
        return second if first is None else first
    if first is UNKNOWN or second is UNKNOWN:
        merged: PartialShape = known(first_known(first, second))
        return merged
    pairs = zip(first, second, strict=True)
    return tuple([b if a is None or (a is UNKNOWN and b is not None) else a for a, b in pairs])


def join(first: Any, second: Any) -> Any:
    """What two tensors' shapes have in common. None stands for no tensor."""
    if first is None or second is None:
        return second if first is None else first
    if first is UNKNOWN or second is UNKNOWN or len(first) != len(second):
        return UNKNOWN
    return tuple(a if (a == b) is True else UNKNOWN for a, b in zip(first, second, strict=True))


def is_amount(number: float) -> bool:
    """Whether a number is finite and not negative."""
    return 0 <= number < math.inf


def qualified(name: bytes, qualifier: bytes, applies: bool) -> bytes:
    """An optimizer's name, with a qualifier and "_" in front if that applies."""
    return qualifier + b"_" + name if applies else name


def is_power_of_two(number: int) -> bool:
    """Whether an integer is 1, 2, 4 and so on."""
    return number > 0 and number & (number - 1) == 0


def matches(text: bytes, pattern: str) -> bool:
    """Whether the whole of a string attr matches a regular expression."""
    return re.fullmatch(pattern.encode(), text, re.DOTALL) is not None


def is_among(element_type: Any, dtype_set: Any) -> Any:
    """Whether a dtype, which may be UNKNOWN, is in a dtype set."""
    return element_type is UNKNOWN or element_type in dtype_set


def is_integer(element_type: Any) -> Any:
    """Whether a dtype is a signed or an unsigned integer."""
    return element_type is UNKNOWN or getattr(element_type, "kind", "O") in "iu"


# Tables


def table_kind(table: Any) -> Any:
    """A table's kind, such as "static", "dense" or "embedding"."""
    return table.kind


def key_dtype(table: Any) -> Any:
    """The table's key dtype, or None if it is not a table: conversion runs before that check."""
    return getattr(table, "key_dtype", None)


def value_dtype(table: Any) -> Any:
    """The table's value dtype, or None if it is not a table."""
    return getattr(table, "value_dtype", None)


def key_shape(table: Any) -> Any:
    """The shape of one key of a table."""
    return table.key_shape


def value_shape(table: Any) -> Any:
    """The shape of one value of a table."""
    return table.value_shape


def optimizer_of(embedding: Any) -> Any:
    """The name of an embedding's optimizer."""
    return embedding.optimizer


def has_key_suffix(keys: Any, table: Any) -> Any:
    """Whether the keys' shape ends with the table's key shape."""
    suffix = table.key_shape
    if suffix == () or keys.shape is UNKNOWN:
        return True
    return keys.shape[-len(suffix) :] == suffix


def batch_shape(keys: Any, table: Any) -> Any:
    """The keys' shape, without the table's key shape."""
    sizes, suffix = keys.shape, table.key_shape
    if sizes is UNKNOWN or suffix is UNKNOWN:
        return UNKNOWN
    return sizes[: len(sizes) - len(suffix)]


def result_shape(keys: Any, table: Any) -> Any:
    """The keys' shape, with the table's value shape in place of its key shape."""
    if (table.key_shape == ()) is True:  # the usual case, kept short since every lookup runs it
        return keys.shape + table.value_shape
    return batch_shape(keys, table) + table.value_shape


def exported(table: Any, sizes: Any) -> Any:
    """The shape of one exported key or value: a dense table writes a scalar as a vector of one."""
    if table.kind is UNKNOWN or sizes is UNKNOWN:
        return UNKNOWN
    return (1,) if table.kind == "dense" and sizes == () else sizes


# Maps and lists


def container_kind(handle: Any) -> Any:
    """What a variant holds: a map or a list."""
    return handle._kind


def count(container: Any) -> Any:
    """The number of entries in a map, or of elements in a list."""
    return getattr(container, "_length", UNKNOWN)


def element_dtype(handles: Any) -> Any:
    """The element dtype of a list, or of the first in a batch of lists. Otherwise None."""
    if handles.shape and not hasattr(handles, "element_dtype"):
        handles = next(handles.numpy().flat, None)
    return getattr(handles, "element_dtype", None)


def element_shape(handle: Any) -> Any:
    """The partial shape that a list declares for its elements."""
    return handle.element_shape


def capacity(handle: Any) -> Any:
    """The most elements that a list may hold."""
    limit = handle.max_num_elements
    return _MAX_LIST_LENGTH if limit is not UNKNOWN and limit < 0 else limit


def contents(handle: Any) -> Any:
    """The `join` of the shapes that were written to a list or as a map's values."""
    return getattr(handle, "_contents", UNKNOWN)


def key_contents(handle: Any) -> Any:
    """The `join` of the shapes of the keys that were written to a map."""
    return getattr(handle, "_key_contents", UNKNOWN)


def settled(declared: Any, asked: Any, written: Any) -> Any:
    """The shape of an element that an op reads.

    It merges the list's `declared` shape with the one that the op `asked` for. If that leaves sizes
    unknown, they come from `written`, the common shape of the elements that are set.
    """
    if not compatible(declared, asked):
        return UNKNOWN
    shape = merge(declared, asked)
    is_open = not is_fully_known(shape) and compatible(shape, written)
    return known(merge(shape, written) if is_open else shape)


def read_shape(handle: Any, asked: Any) -> Any:
    """The `settled` shape of a list's element, given the op's `element_shape` tensor `asked`."""
    return settled(handle.element_shape, as_shape(asked), contents(handle))
