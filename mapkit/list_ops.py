"""The functions of TensorFlow's `list_ops`. A list is a value: each update gives a new one.

An element shape is None for an open rank, an array or a tensor with -1 for open sizes, or a
sequence of ints, scalar tensors and Nones.
"""

from typing import Any

from mapkit import raw_ops as _ops
from mapkit._base.dtypes import DTypeLike, int32, int64
from mapkit._native.tensor import Tensor
from mapkit._tensor.convert import TensorLike, constant
from mapkit._tensor.inference import TensorSpec

__all__ = [
    "empty_tensor_list",
    "tensor_list_concat",
    "tensor_list_concat_lists",
    "tensor_list_concat_v2",
    "tensor_list_element_shape",
    "tensor_list_from_tensor",
    "tensor_list_gather",
    "tensor_list_get_item",
    "tensor_list_length",
    "tensor_list_pop_back",
    "tensor_list_push_back",
    "tensor_list_push_back_batch",
    "tensor_list_reserve",
    "tensor_list_resize",
    "tensor_list_scatter",
    "tensor_list_scatter_into_existing_list",
    "tensor_list_scatter_v2",
    "tensor_list_set_item",
    "tensor_list_split",
    "tensor_list_stack",
]

_OPEN_RANK = constant(-1)

tensor_list_concat_lists = _ops.TensorListConcatLists
tensor_list_element_shape = _ops.TensorListElementShape
tensor_list_length = _ops.TensorListLength
tensor_list_push_back = _ops.TensorListPushBack
tensor_list_push_back_batch = _ops.TensorListPushBackBatch
tensor_list_resize = _ops.TensorListResize
tensor_list_scatter_into_existing_list = _ops.TensorListScatterIntoExistingList
tensor_list_set_item = _ops.TensorListSetItem


def __dir__() -> list[str]:
    return __all__  # not the imports


def _shape(sizes: Any) -> Any:
    if sizes is None:
        return _OPEN_RANK
    if isinstance(sizes, Tensor):
        return sizes.numpy()  # as an array, it converts to the width that the op takes
    if isinstance(sizes, TensorSpec) and sizes.dtype == int64:
        return TensorSpec(sizes.shape, int32)
    if isinstance(sizes, list | tuple):
        return [-1 if size is None else _shape(size) for size in sizes]
    return sizes


def empty_tensor_list(
    element_shape: Any,
    element_dtype: DTypeLike,
    max_num_elements: TensorLike | None = None,
    name: str | None = None,
) -> Tensor:
    """A list with no elements, which may grow to `max_num_elements`."""
    limit = -1 if max_num_elements is None else max_num_elements
    return _ops.EmptyTensorList(_shape(element_shape), limit, element_dtype)


def tensor_list_reserve(
    element_shape: Any, num_elements: TensorLike, element_dtype: DTypeLike, name: str | None = None
) -> Tensor:
    """A list of unset elements, which read as zeros."""
    return _ops.TensorListReserve(_shape(element_shape), num_elements, element_dtype)


def tensor_list_from_tensor(
    tensor: TensorLike, element_shape: Any, name: str | None = None
) -> Tensor:
    """A list of the tensor's rows."""
    return _ops.TensorListFromTensor(tensor, _shape(element_shape))


def tensor_list_get_item(
    input_handle: TensorLike,
    index: TensorLike,
    element_dtype: DTypeLike,
    element_shape: Any = None,
    name: str | None = None,
) -> Tensor:
    """One element."""
    return _ops.TensorListGetItem(input_handle, index, _shape(element_shape), element_dtype)


def tensor_list_pop_back(
    input_handle: TensorLike, element_dtype: DTypeLike, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The list without its last element, and that element."""
    return _ops.TensorListPopBack(input_handle, _OPEN_RANK, element_dtype)


def tensor_list_gather(
    input_handle: TensorLike,
    indices: TensorLike,
    element_dtype: DTypeLike,
    element_shape: Any = None,
    name: str | None = None,
) -> Tensor:
    """The elements at `indices`, stacked."""
    return _ops.TensorListGather(input_handle, indices, _shape(element_shape), element_dtype)


def tensor_list_scatter(
    tensor: TensorLike,
    indices: TensorLike,
    element_shape: Any = None,
    input_handle: TensorLike | None = None,
    name: str | None = None,
) -> Tensor:
    """A new list, or `input_handle`, with the tensor's rows at `indices`."""
    if input_handle is None:
        return _ops.TensorListScatter(tensor, indices, _shape(element_shape))
    return _ops.TensorListScatterIntoExistingList(input_handle, tensor, indices)


def tensor_list_scatter_v2(
    tensor: TensorLike,
    indices: TensorLike,
    element_shape: Any,
    num_elements: TensorLike,
    name: str | None = None,
) -> Tensor:
    """A list of `num_elements` with the tensor's rows at `indices`."""
    return _ops.TensorListScatterV2(tensor, indices, _shape(element_shape), num_elements)


def tensor_list_stack(
    input_handle: TensorLike,
    element_dtype: DTypeLike,
    num_elements: int = -1,
    element_shape: Any = None,
    name: str | None = None,
) -> Tensor:
    """All the elements, stacked."""
    return _ops.TensorListStack(input_handle, _shape(element_shape), element_dtype, num_elements)


def tensor_list_concat(
    input_handle: TensorLike,
    element_dtype: DTypeLike,
    element_shape: Any = None,
    name: str | None = None,
) -> Tensor:
    """All the elements, joined along their first axis."""
    return tensor_list_concat_v2(input_handle, element_shape, [], element_dtype)[0]


def tensor_list_concat_v2(
    input_handle: TensorLike,
    element_shape: Any,
    leading_dims: TensorLike,
    element_dtype: DTypeLike,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """All the elements joined along their first axis, and the length of each."""
    return _ops.TensorListConcatV2(input_handle, _shape(element_shape), leading_dims, element_dtype)


def tensor_list_split(
    tensor: TensorLike, element_shape: Any, lengths: TensorLike, name: str | None = None
) -> Tensor:
    """A list of runs of the tensor's rows."""
    return _ops.TensorListSplit(tensor, _shape(element_shape), lengths)
