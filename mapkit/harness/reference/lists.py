"""A list as a length and a dict of its set elements, copied for each update."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mapkit import _shapes as shapes
from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType
from mapkit._base.violations import Violation
from mapkit._shapes import PartialShape
from mapkit.harness.tensors import dtype_of


@dataclass(frozen=True, eq=False)
class List:
    element_dtype: DType
    element_shape: PartialShape
    length: int = 0
    max_num_elements: int = -1
    elements: dict[int, Any] = field(default_factory=dict)
    shape = ()
    dtype = dtypes.variant
    _kind = "list"

    def __len__(self) -> int:
        return self.length

    _length = property(__len__)

    def updated(self, elements: Iterable[tuple[int, Any]]) -> "List":
        merged = {**self.elements, **dict(elements)}
        return replace(self, elements=merged, length=max([self.length, *(i + 1 for i in merged)]))

    def shared_shape(self, asked: Array, indices: Iterable[int]) -> PartialShape:
        found = [self.elements[i].shape for i in indices if i in self.elements]
        return _merged(self.element_shape, [_shape(asked), *found])

    def read(self, index: int, shape: PartialShape) -> Any:
        if index in self.elements:
            return self.elements[index]
        if shape is None or None in shape:
            raise Violation("shape_is_known", shape)
        if self.element_dtype in (dtypes.variant, dtypes.resource):
            raise Violation("has_zeros")
        zero = b"" if self.element_dtype is dtypes.string else 0
        return np.full(shapes.known(shape), zero, dtypes.storage_dtype(self.element_dtype))


def _shape(sizes: Array) -> PartialShape:
    return tuple(None if size == -1 else size for size in sizes.tolist()) if sizes.ndim else None


def _merged(shape: PartialShape, others: Iterable[PartialShape]) -> PartialShape:
    for other in others:
        if not shapes.compatible(shape, other):
            raise Violation("elements_merge", shape, other)
        shape = shapes.merge(shape, other)
    return shape


def _rows(tensor: Array) -> list[Any]:
    is_handles = tensor.ndim == 1 and dtype_of(tensor) in (dtypes.variant, dtypes.resource)
    return list(tensor) if is_handles else [tensor[i, ...] for i in range(len(tensor))]


def _flat(value: Any) -> list[Any]:
    return list(value.flat) if isinstance(value, np.ndarray) else [value]


def _array(parts: Iterable[Any], dtype: DType, shape: tuple[int, ...]) -> Array:
    items = [item for part in parts for item in _flat(part)]
    return np.fromiter(items, dtypes.storage_dtype(dtype)).reshape(shape)


def empty_tensor_list(element_shape: Array, limit: Array, element_dtype: DType) -> List:
    return List(element_dtype, _shape(element_shape), 0, int(limit))


def tensor_list_reserve(element_shape: Array, count: Array, element_dtype: DType) -> List:
    return List(element_dtype, _shape(element_shape), int(count))


def tensor_list_from_tensor(tensor: Array, element_shape: Array) -> List:
    return tensor_list_scatter(tensor, np.arange(len(tensor)), element_shape)


def tensor_list_length(handle: List) -> Array:
    return np.array(len(handle), np.int32)


def tensor_list_element_shape(handle: List, shape_type: DType) -> Array:
    shape = handle.element_shape
    sizes = -1 if shape is None else [-1 if size is None else size for size in shape]
    try:
        return np.array(sizes, dtypes.storage_dtype(shape_type))
    except OverflowError:
        raise Violation("sizes_fit", shape) from None


def tensor_list_push_back(handle: List, tensor: Any) -> List:
    return handle.updated([(len(handle), tensor)])


def tensor_list_push_back_batch(handles: Array, tensor: Array) -> Array:
    longer = []
    for position, (handle, row) in enumerate(zip(handles, _rows(tensor), strict=True)):
        if handle._kind != "list":
            raise Violation("is_list", position, handle._kind)
        if handle.element_dtype != dtype_of(tensor):
            raise Violation("same_dtype", position, handle.element_dtype)
        if not shapes.compatible(handle.element_shape, row.shape):
            raise Violation("element_fits", position, handle.element_shape)
        if len(handle) == shapes.capacity(handle):
            raise Violation("not_full", position, len(handle))
        longer.append(tensor_list_push_back(handle, row))
    return _array(longer, dtypes.variant, handles.shape)


def tensor_list_pop_back(handle: List, asked: Array, element_dtype: DType) -> tuple[List, Any]:
    last = len(handle) - 1
    element = handle.read(last, handle.shared_shape(asked, [last]))
    return tensor_list_resize(handle, np.array(last)), element


def tensor_list_get_item(handle: List, index: Array, asked: Array, element_dtype: DType) -> Any:
    shape = handle.shared_shape(asked, [int(index)])
    if not shapes.is_fully_known(shape):
        shape = handle.shared_shape(asked, sorted(handle.elements))
    return handle.read(int(index), shape)


def tensor_list_set_item(handle: List, index: Array, item: Any, grows: bool) -> List:
    return handle.updated([(int(index), item)])


def tensor_list_resize(handle: List, size: Array) -> List:
    kept = {index: element for index, element in handle.elements.items() if index < size}
    return replace(handle, length=int(size), elements=kept)


def tensor_list_stack(handle: List, asked: Array, element_dtype: DType, expected: int) -> Array:
    return tensor_list_gather(handle, np.arange(len(handle)), asked, element_dtype)


def tensor_list_gather(handle: List, indices: Array, asked: Array, element_dtype: DType) -> Array:
    shape = handle.shared_shape(asked, indices.tolist())
    rows = [handle.read(index, shape) for index in indices.tolist()]
    return _array(rows, element_dtype, (len(rows), *shapes.known(shape)))


def tensor_list_scatter(tensor: Array, indices: Array, element_shape: Array) -> List:
    return tensor_list_scatter_v2(tensor, indices, element_shape, np.array(0))


def tensor_list_scatter_v2(tensor: Array, indices: Array, shape: Array, count: Array) -> List:
    unset = List(dtype_of(tensor), _shape(shape), max(int(count), 0))
    return tensor_list_scatter_into_existing_list(unset, tensor, indices)


def tensor_list_scatter_into_existing_list(handle: List, tensor: Array, indices: Array) -> List:
    return handle.updated(zip(indices.tolist(), _rows(tensor), strict=True))


def tensor_list_split(tensor: Array, element_shape: Array, lengths: Array) -> List:
    pieces, used = [], 0
    for length in lengths.tolist():
        pieces.append(tensor[used : used + length])
        used += length
    for piece in pieces:
        if not shapes.compatible(piece.shape, _shape(element_shape)):
            raise Violation("pieces_fit", len(piece))
    return List(dtype_of(tensor), _shape(element_shape)).updated(enumerate(pieces))


def tensor_list_concat(
    handle: List, element_dtype: DType, asked: PartialShape, leading_dims: Iterable[int] = ()
) -> tuple[Array, Array]:
    found = dict(sorted((index, element.shape) for index, element in handle.elements.items()))
    for index, shape in found.items():
        if shape == ():
            raise Violation("no_scalar_element", index)
    tail = _merged(None, map(shapes.tail, [handle.element_shape, asked, *found.values()]))
    if tail is None or None in tail:
        if len(handle) == 0:
            raise Violation("empty_shape_is_known", handle.element_shape)
        raise Violation("shape_is_known", tail)
    given, seen, pieces = list(leading_dims), [*{shape[0] for shape in found.values()}], []
    for index in range(len(handle)):
        choices = [shape[0] for shape in (found.get(index), handle.element_shape, asked) if shape]
        choices += given[index : index + 1] + (seen if len(seen) == 1 else [])
        lengths = [length for length in choices if length is not None]
        if not lengths:
            raise Violation("length_is_known", index, len(given))
        pieces.append(handle.read(index, (lengths[0], *tail)))
    sizes = np.array([len(piece) for piece in pieces], np.int64)
    return _array(pieces, element_dtype, (sizes.sum(), *shapes.known(tail))), sizes


def tensor_list_concat_v2(
    handle: List, asked: Array, leading_dims: Array, element_dtype: DType
) -> tuple[Array, Array]:
    shape = _shape(asked)
    for index, element in sorted(handle.elements.items()):
        if shape and element.shape and shape[0] not in (None, element.shape[0]):
            raise Violation("lengths_fit", index, shape[0], element.shape[0])
    return tensor_list_concat(handle, element_dtype, shape, leading_dims.tolist())


def tensor_list_concat_lists(input_a: Any, input_b: Any, element_dtype: DType) -> Any:
    joined = []
    for position, (a, b) in enumerate(zip(_flat(input_a), _flat(input_b), strict=True)):
        for side, handle in {"a": a, "b": b}.items():
            if handle._kind != "list":
                raise Violation("is_list", side, position, handle._kind)
            if handle.element_dtype != element_dtype:
                raise Violation("same_dtype", side, position, handle.element_dtype)
        if a.element_shape != b.element_shape:
            raise Violation("same_element_shape", position, a.element_shape, b.element_shape)
        if len(a) + len(b) > shapes.capacity(a):
            raise Violation("within_limit", position, len(a) + len(b), shapes.capacity(a))
        moved = ((len(a) + index, element) for index, element in b.elements.items())
        joined.append(replace(a.updated(moved), length=len(a) + len(b)))
    return _array(joined, dtypes.variant, input_a.shape) if input_a.shape else joined[0]
