"""Gradient rules of the list ops.

No rule keeps the list that it was given, so a tape does not keep old versions alive.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mapkit import _shapes as shapes
from mapkit import raw_ops
from mapkit._autodiff.numpy_rules import shaping
from mapkit._autodiff.op_rules import list_steps as steps
from mapkit._autodiff.values import Backward, add_alike, zeros_like
from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._kernels.list_reading import set_mask
from mapkit._native.recorder import Bound
from mapkit._native.tensor import Tensor
from mapkit._native.tensor_list import TensorList


def _positions_without_gradient(handle: TensorList, indices: Array | None) -> Array:
    """The positions in `indices`, or in the list, to which no gradient flows; see `take_rule`."""
    if shapes.is_fully_known(handle.element_shape):
        return np.zeros(0, np.int64)
    return np.flatnonzero(~set_mask(handle, np.arange(len(handle)) if indices is None else indices))


def _fill_unset(gradient: Tensor, like: Tensor, make_list: Callable[[Tensor], Tensor]) -> Tensor:
    """Add explicit zeros to a list of maps or lists, whose unset elements cannot be read."""
    is_nested = like.dtype is dtypes.variant
    return add_alike(gradient, make_list(zeros_like(like))) if is_nested else gradient


def _rows_at(gradient: TensorList, indices: Array, like: Tensor) -> Tensor:
    """The gradient of rows written at `indices`. Where an index repeats, only the last has one."""
    length = len(gradient)
    full = _fill_unset(
        gradient, like, lambda z: raw_ops.TensorListScatterV2(z, indices, -1, length)
    )
    last = len(indices) - 1 - np.unique(indices[::-1], return_index=True)[1]
    if len(last) == len(indices):
        return raw_ops.TensorListGather(full, indices, like.shape[1:], like.dtype)
    rows = raw_ops.TensorListGather(full, indices[last], like.shape[1:], like.dtype)
    return shaping.scatter_add(rows, last, like)


def _unstack(handles: Tensor) -> list[Any]:
    return list(handles.reshape(-1)) if handles.shape else [handles]


def _restack(parts: Sequence[Tensor], shape: tuple[int, ...]) -> Tensor | None:
    if not shape:
        return parts[0]
    return shaping.reshape(shaping.stack(parts), shape) if parts else None


def tensor_list_push_back(result: TensorList, handle: TensorList, tensor: Tensor) -> Backward:
    return steps.put_rule(result, len(handle), len(handle), tensor)


def tensor_list_set_item(
    result: TensorList, handle: TensorList, index: Tensor, item: Tensor, _: bool
) -> Backward:
    return steps.put_rule(result, len(handle), index.item(), item)


def tensor_list_pop_back(result: object, handle: TensorList, *_: object) -> Backward:
    return steps.take_rule(result, handle, len(handle) - 1)


def tensor_list_get_item(result: Tensor, handle: TensorList, index: Tensor, *_: object) -> Backward:
    return Bound(_element_backward, steps.take_rule(result, handle, index.item()))


def _element_backward(gradient: Tensor, backward: Backward) -> Sequence[Tensor | None]:
    return backward(None, gradient)


def tensor_list_resize(result: TensorList, handle: TensorList, size: Tensor) -> Backward:
    length = len(handle)
    return lambda gradient: (steps.trim(gradient, length),)


def tensor_list_from_tensor(result: TensorList, tensor: Tensor, _: Tensor) -> Backward:
    def backward(gradient: TensorList) -> tuple[Tensor]:
        full = _fill_unset(gradient, tensor, lambda zeros: raw_ops.TensorListFromTensor(zeros, -1))
        return (raw_ops.TensorListStack(full, tensor.shape[1:], tensor.dtype),)

    return backward


def tensor_list_stack(result: Tensor, handle: TensorList, *_: object) -> Backward:
    length, shape = len(handle), shapes.shape_vector(handle.element_shape)
    cleared = _positions_without_gradient(handle, None).tolist()

    def backward(gradient: Tensor) -> tuple[Tensor]:
        rows = raw_ops.TensorListFromTensor(gradient, shape)
        return (steps.trim(rows, length, cleared),)

    return backward


def tensor_list_gather(result: Tensor, handle: TensorList, indices: Tensor, *_: object) -> Backward:
    length, shape = len(handle), shapes.shape_vector(handle.element_shape)
    cleared = indices._array[_positions_without_gradient(handle, indices._array)].tolist()

    def backward(gradient: Tensor) -> tuple[Tensor]:
        distinct, first, groups = np.unique(indices._array, return_index=True, return_inverse=True)
        sums = shaping.scatter_add(gradient, groups, gradient._twin()[first])
        rows = raw_ops.TensorListScatterV2(sums, distinct, shape, length)
        return (steps.trim(rows, length, cleared),)

    return backward


def tensor_list_scatter(
    result: TensorList, tensor: Tensor, indices: Tensor, *_: object
) -> Backward:
    return lambda gradient: (_rows_at(gradient, indices._array, tensor),)


tensor_list_scatter_v2 = tensor_list_scatter


def tensor_list_scatter_into_existing_list(
    result: TensorList, handle: TensorList, tensor: Tensor, indices: Tensor
) -> Backward:
    length = len(handle)
    return lambda gradient: (
        steps.trim(gradient, length, indices._array.tolist()),
        _rows_at(gradient, indices._array, tensor),
    )


def tensor_list_split(result: TensorList, tensor: Tensor, _: Tensor, lengths: Tensor) -> Backward:
    def backward(gradient: TensorList) -> tuple[Tensor]:
        full = _fill_unset(gradient, tensor, lambda z: raw_ops.TensorListSplit(z, -1, lengths))
        shape = (-1, *tensor.shape[1:])
        return (raw_ops.TensorListConcatV2(full, shape, lengths, tensor.dtype).tensor,)

    return backward


def tensor_list_concat(result: tuple[Tensor, Tensor], handle: TensorList, *_: object) -> Backward:
    lengths, shape = result[1], shapes.shape_vector(handle.element_shape)
    cleared = _positions_without_gradient(handle, None).tolist()

    def backward(gradient: Tensor, _: None) -> tuple[Tensor]:
        pieces = raw_ops.TensorListSplit(gradient, shape, lengths)
        return (steps.trim(pieces, len(lengths), cleared),)

    return backward


tensor_list_concat_v2 = tensor_list_concat


def tensor_list_concat_lists(
    result: Tensor, input_a: Tensor, input_b: Tensor, _: object
) -> Backward:
    lengths_a, lengths_b = ([len(each) for each in x._array.flat] for x in (input_a, input_b))

    def backward(gradient: Tensor) -> list[Tensor | None]:
        parts = list(zip(_unstack(gradient), lengths_a, lengths_b, strict=True))
        heads = [steps.trim(each, a) for each, a, _ in parts]
        tails = [steps.shift(each, b, -a) for each, a, b in parts]
        return [_restack(heads, gradient.shape), _restack(tails, gradient.shape)]

    return backward


def tensor_list_push_back_batch(result: Tensor, handles: Tensor, tensor: Tensor) -> Backward:
    lengths = [len(each) for each in handles._array]

    def backward(gradient: Tensor) -> list[Tensor | None]:
        parts = zip(_unstack(gradient), lengths, tensor._twin(), strict=True)
        taken = [steps.take(each, length, length, like) for each, length, like in parts]
        rests, rows = [rest for rest, _ in taken], [row for _, row in taken]
        return [_restack(rests, gradient.shape), _restack(rows, tensor.shape)]

    return backward
