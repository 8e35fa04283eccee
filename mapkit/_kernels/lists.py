"""Kernels of the list ops."""

import itertools

import numpy as np

from mapkit import _shapes as shapes
from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType
from mapkit._base.violations import Violation
from mapkit._kernels.list_reading import (
    allocate_zeros,
    join_rows,
    merge_shapes,
    read_rows,
    require_zeros,
)
from mapkit._native.tensor import Tensor, adopt, retain
from mapkit._native.tensor_list import TensorList, list_of_rows, unset_list
from mapkit._shapes import PartialShape
from mapkit._tensor.variants import variant_array


def _declared_shape(handle: TensorList, element_shape: Tensor) -> PartialShape:
    return shapes.merge(handle.element_shape, shapes.as_shape(element_shape))


def _read(handle: TensorList, index: int, element_shape: Tensor, infers_shape: bool) -> Tensor:
    """Read one element. With `infers_shape`, an unset element may take the set ones' shape."""
    element, shape = handle._get(index), _declared_shape(handle, element_shape)
    if element is not None:
        merge_shapes(shape, [element.shape])
        return element
    if infers_shape and not shapes.is_fully_known(shape):
        shape = merge_shapes(shape, handle._set_shapes())
    zeros = allocate_zeros(shape, handle.element_dtype)
    require_zeros(handle.element_dtype)
    return adopt(zeros, handle.element_dtype)


def _rows(tensor: Tensor) -> list[Tensor]:
    array = retain(tensor)._array
    return [adopt(array[row, ...], tensor.dtype) for row in range(len(array))]


def empty_tensor_list(element_shape: Tensor, limit: Tensor, element_dtype: DType) -> TensorList:
    return unset_list(element_dtype, shapes.as_shape(element_shape), 0, limit.item())


def tensor_list_reserve(element_shape: Tensor, count: Tensor, element_dtype: DType) -> TensorList:
    return unset_list(element_dtype, shapes.as_shape(element_shape), count.item())


def tensor_list_from_tensor(tensor: Tensor, element_shape: Tensor) -> TensorList:
    return list_of_rows(tensor, shapes.as_shape(element_shape))


def tensor_list_length(handle: TensorList) -> Tensor:
    return adopt(np.array(len(handle), np.int32))


def tensor_list_element_shape(handle: TensorList, shape_type: DType) -> Tensor:
    sizes = np.array(shapes.shape_vector(handle.element_shape), np.int64)
    narrowed = sizes.astype(dtypes.storage_dtype(shape_type))
    if (narrowed != sizes).any():
        raise Violation("sizes_fit", handle.element_shape)
    return adopt(narrowed)


def tensor_list_push_back(handle: TensorList, tensor: Tensor) -> TensorList:
    length = len(handle)
    return handle._with(length + 1, length, tensor)


def tensor_list_push_back_batch(handles: Tensor, tensor: Tensor) -> Tensor:
    lists = list(handles._array)
    for position, each in enumerate(lists):
        if not isinstance(each, TensorList):
            raise Violation("is_list", position, shapes.container_kind(each))
        if each.element_dtype != tensor.dtype:
            raise Violation("same_dtype", position, each.element_dtype)
        if not shapes.compatible(each.element_shape, tensor.shape[1:]):
            raise Violation("element_fits", position, each.element_shape)
        if len(each) >= shapes.capacity(each):
            raise Violation("not_full", position, shapes.capacity(each))
    return variant_array(map(tensor_list_push_back, lists, _rows(tensor)), handles.shape)


def tensor_list_pop_back(
    handle: TensorList, element_shape: Tensor, element_dtype: DType
) -> tuple[TensorList, Tensor]:
    last = len(handle) - 1
    return handle._with_all(last), _read(handle, last, element_shape, infers_shape=False)


def tensor_list_get_item(
    handle: TensorList, index: Tensor, element_shape: Tensor, element_dtype: DType
) -> Tensor:
    return _read(handle, index.item(), element_shape, infers_shape=True)


def tensor_list_set_item(
    handle: TensorList, index: Tensor, item: Tensor, grows: bool
) -> TensorList:
    position = index.item()
    return handle._with(max(len(handle), position + 1), position, item)


def tensor_list_resize(handle: TensorList, size: Tensor) -> TensorList:
    return handle._with_all(size.item())


def tensor_list_stack(
    handle: TensorList, element_shape: Tensor, element_dtype: DType, num_elements: int
) -> Tensor:
    return read_rows(handle, None, _declared_shape(handle, element_shape))


def tensor_list_gather(
    handle: TensorList, indices: Tensor, element_shape: Tensor, element_dtype: DType
) -> Tensor:
    return read_rows(handle, indices._array, _declared_shape(handle, element_shape))


def _scatter(handle: TensorList, tensor: Tensor, indices: Array) -> TensorList:
    length = max(len(handle), int(indices.max(initial=-1)) + 1)
    if length <= len(indices) and handle.max_num_elements < 0:
        sources = np.full(length, -1)
        np.maximum.at(sources, indices, np.arange(len(indices)))  # The last duplicate wins.
        if sources.min(initial=0) >= 0:  # every element is written, so one array holds them all
            return list_of_rows(adopt(tensor._array[sources], tensor.dtype), handle.element_shape)
    return handle._with_all(length, zip(indices.tolist(), _rows(tensor), strict=True))


def tensor_list_scatter(tensor: Tensor, indices: Tensor, element_shape: Tensor) -> TensorList:
    empty = unset_list(tensor.dtype, shapes.as_shape(element_shape), 0)
    return _scatter(empty, tensor, indices._array)


def tensor_list_scatter_v2(
    tensor: Tensor, indices: Tensor, element_shape: Tensor, count: Tensor
) -> TensorList:
    unset = unset_list(tensor.dtype, shapes.as_shape(element_shape), max(count.item(), 0))
    return _scatter(unset, tensor, indices._array)


def tensor_list_scatter_into_existing_list(
    handle: TensorList, tensor: Tensor, indices: Tensor
) -> TensorList:
    return _scatter(handle, tensor, indices._array)


def tensor_list_split(tensor: Tensor, element_shape: Tensor, lengths: Tensor) -> TensorList:
    shape, array = shapes.as_shape(element_shape), retain(tensor)._array
    bounds = [0, *itertools.accumulate(lengths._array.tolist())]
    spans = list(itertools.pairwise(bounds))
    for first, stop in spans:
        if shape and shape[0] not in (None, stop - first):
            raise Violation("pieces_fit", stop - first)
    pieces = (adopt(array[first:stop], tensor.dtype) for first, stop in spans)
    return unset_list(tensor.dtype, shape, 0)._with_all(len(spans), enumerate(pieces))


def tensor_list_concat(
    handle: TensorList, element_dtype: DType, element_shape: PartialShape
) -> tuple[Tensor, Tensor]:
    return join_rows(handle, element_shape, np.zeros(0, np.int64))


def tensor_list_concat_v2(
    handle: TensorList, element_shape: Tensor, leading_dims: Tensor, element_dtype: DType
) -> tuple[Tensor, Tensor]:
    asked = shapes.as_shape(element_shape)
    if asked and asked[0] is not None:
        for index, element in handle._entries():
            if element.shape and element.shape[0] != asked[0]:
                raise Violation("lengths_fit", index, asked[0], element.shape[0])
    return join_rows(handle, asked, leading_dims._array)


def tensor_list_concat_lists(input_a: Tensor, input_b: Tensor, element_dtype: DType) -> Tensor:
    joined = []
    for position, (a, b) in enumerate(zip(input_a._array.flat, input_b._array.flat, strict=True)):
        for side, each in (("a", a), ("b", b)):
            if not isinstance(each, TensorList):
                raise Violation("is_list", side, position, shapes.container_kind(each))
            if each.element_dtype != element_dtype:
                raise Violation("same_dtype", side, position, each.element_dtype)
        if a.element_shape != b.element_shape:
            raise Violation("same_element_shape", position, a.element_shape, b.element_shape)
        total = len(a) + len(b)
        if total > shapes.capacity(a):
            raise Violation("within_limit", position, total, shapes.capacity(a))
        joined.append(a._with_all(total, ((len(a) + i, element) for i, element in b._entries())))
    return variant_array(joined, input_a.shape)
