"""Reads many elements of a list into one array, with zeros for those that are unset."""

from collections.abc import Iterable

import numpy as np

from mapkit import _shapes as shapes
from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType
from mapkit._base.violations import Violation
from mapkit._native.tensor import Tensor, adopt
from mapkit._native.tensor_list import TensorList
from mapkit._shapes import PartialShape


def merge_shapes(declared: PartialShape, found: Iterable[PartialShape]) -> PartialShape:
    for shape in dict.fromkeys(found):
        if not shapes.compatible(declared, shape):
            raise Violation("elements_merge", declared, shape)
        declared = shapes.merge(declared, shape)
    return declared


def allocate_zeros(shape: PartialShape, dtype: DType, leading: tuple[int, ...] = ()) -> Array:
    """Zeros of shape `leading + shape`. Handles have no zero, so the caller must fill them in."""
    if not shapes.is_fully_known(shape):
        raise Violation("shape_is_known", shape)
    try:
        array: Array = np.zeros((*leading, *shapes.known(shape)), dtypes.storage_dtype(dtype))
    except ValueError as error:  # more bytes than an address can count
        raise MemoryError(error) from None
    if dtype is dtypes.string:
        array.fill(b"")
    return array


def require_zeros(dtype: DType) -> None:
    if dtype is dtypes.variant or dtype is dtypes.resource:
        raise Violation("has_zeros")


def set_mask(handle: TensorList, indices: Array) -> Array:
    """Whether the element at each of `indices` is set."""
    mask: Array = indices < handle._base_length
    positions, elements = handle._written_at(indices.astype(np.int64))
    mask[positions] = [element is not None for element in elements]
    return mask


def read_rows(handle: TensorList, indices: Array | None, declared: PartialShape) -> Tensor:
    """The elements at `indices`, or all of them, stacked."""
    base, dtype = handle._base, handle.element_dtype
    if indices is None:
        count, from_base = len(handle), np.ones(handle._base_length, bool)
        positions, elements = handle._written()
    else:
        count, from_base = len(indices), indices < handle._base_length
        positions, elements = handle._written_at(indices.astype(np.int64))
    places = np.array(positions, np.int64)
    from_base[places[places < len(from_base)]] = False
    places = places[np.array([element is not None for element in elements], bool)]
    arrays = [element._array for element in elements if element is not None]
    found = [array.shape for array in arrays]
    if base is not None and from_base.any():
        found.insert(places.searchsorted(from_base.argmax()), base.shape[1:])
    shape = merge_shapes(declared, found)
    covered = len(places) + np.count_nonzero(from_base)
    if base is not None and covered == count > 0 and not positions:
        return adopt(base[:count] if indices is None else base.take(indices, axis=0), dtype)
    rows = allocate_zeros(shape, dtype, (count,))
    if covered < count:
        require_zeros(dtype)
    if base is not None and from_base.any():
        kept = np.flatnonzero(from_base)
        rows[kept] = base[kept if indices is None else indices[kept]]
    if arrays:
        rows[places] = np.array(arrays) if isinstance(dtype, np.dtype) else np.stack(arrays)
    return adopt(rows, dtype)


def join_rows(
    handle: TensorList, asked: PartialShape, leading_dims: Array
) -> tuple[Tensor, Tensor]:
    """All the elements end to end, and the length of each."""
    entries, dtype = handle._entries(), handle.element_dtype
    for index, element in entries:
        if not element.shape:
            raise Violation("no_scalar_element", index)
    tails = [shapes.tail(asked), *(element.shape[1:] for _, element in entries)]
    tail = merge_shapes(shapes.tail(handle.element_shape), tails)
    if not shapes.is_fully_known(tail):
        if handle:
            raise Violation("shape_is_known", tail)
        raise Violation("empty_shape_is_known", handle.element_shape)
    lengths = _lengths(handle, entries, asked, leading_dims)
    if len(entries) < len(handle):
        require_zeros(dtype)
    # Summed as floats first: the exact sum may overflow.
    total = int(lengths.sum()) if lengths.sum(dtype=float) < 2**62 else 2**63
    rows, ends = allocate_zeros(tail, dtype, (total,)), np.cumsum(lengths)
    for index, element in entries:
        rows[ends[index] - element.shape[0] : ends[index]] = element._array
    return adopt(rows, dtype), adopt(lengths)


def _lengths(
    handle: TensorList, entries: list[tuple[int, Tensor]], asked: PartialShape, leading_dims: Array
) -> Array:
    stated = [shape[0] for shape in (handle.element_shape, asked) if shape and shape[0] is not None]
    found = {element.shape[0] for _, element in entries}
    lengths = np.full(len(handle), stated[0] if stated else found.pop() if len(found) == 1 else -1)
    if not stated:
        lengths[: len(leading_dims)] = leading_dims[: len(handle)]
    for index, element in entries:
        lengths[index] = element.shape[0]
    if handle and lengths.min() < 0:
        raise Violation("length_is_known", lengths.argmin(), len(leading_dims))
    return lengths
