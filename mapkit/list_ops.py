"""Functions on `TensorList`, as in TensorFlow's `list_ops`. Each update returns a new list.

An element shape is None for an unknown rank, an array or a tensor with -1 for each unknown size, or
a sequence of ints, scalar tensors and Nones.
"""

from __future__ import annotations

from typing import Any

from mapkit import raw_ops as _ops
from mapkit._base.dtypes import DTypeLike, int32, int64
from mapkit._inputs.convert import TensorLike, constant
from mapkit._native.tensor import Tensor
from mapkit._native.tensor_list import TensorList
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

_UNKNOWN_RANK = constant(-1)

tensor_list_concat_lists = _ops.TensorListConcatLists
tensor_list_element_shape = _ops.TensorListElementShape
tensor_list_length = _ops.TensorListLength
tensor_list_push_back = _ops.TensorListPushBack
tensor_list_push_back_batch = _ops.TensorListPushBackBatch
tensor_list_resize = _ops.TensorListResize
tensor_list_scatter_into_existing_list = _ops.TensorListScatterIntoExistingList
tensor_list_set_item = _ops.TensorListSetItem


def __dir__() -> list[str]:
    return __all__  # Keeps imported names out of dir() and tab completion.


def _shape_argument(sizes: Any) -> Any:
    """Convert an element shape to the ops' form, in which -1 stands for None."""
    if sizes is None:
        return _UNKNOWN_RANK
    if isinstance(sizes, Tensor):
        return sizes.numpy()  # Ops never cast a tensor, but do convert an array to int32.
    if isinstance(sizes, TensorSpec) and sizes.dtype == int64:
        return TensorSpec(sizes.shape, int32)
    if isinstance(sizes, list | tuple):
        return [-1 if size is None else _shape_argument(size) for size in sizes]
    return sizes


def empty_tensor_list(
    element_shape: Any,
    element_dtype: DTypeLike,
    max_num_elements: TensorLike | None = None,
    name: str | None = None,
) -> TensorList:
    """Make a list with no elements.

    Parameters
    ----------
    element_shape : sequence of int, or None
        The shape that every element must fit. None stands for an unknown size or rank.
    element_dtype : dtype
        The dtype of every element.
    max_num_elements : int, optional
        The greatest length that the list may grow to. By default there is no limit.
    name : str, optional
        Ignored; accepted for compatibility with TensorFlow.

    Returns
    -------
    TensorList
        The empty list.

    Raises
    ------
    InvalidArgumentError
        If a size or `max_num_elements` is less than -1.

    Examples
    --------
    >>> items = mk.list_ops.empty_tensor_list([2], mk.float32)
    >>> len(mk.list_ops.tensor_list_push_back(items, [1.0, 2.0]))
    1
    """
    limit = -1 if max_num_elements is None else max_num_elements
    return _ops.EmptyTensorList(_shape_argument(element_shape), limit, element_dtype)


def tensor_list_reserve(
    element_shape: Any, num_elements: TensorLike, element_dtype: DTypeLike, name: str | None = None
) -> TensorList:
    """Make a list of unset elements, which take no memory and read as zeros.

    Parameters
    ----------
    element_shape : sequence of int, or None
        The shape that every element must fit. None stands for an unknown size or rank.
    num_elements : int
        The length of the list.
    element_dtype : dtype
        The dtype of every element.
    name : str, optional
        Ignored; accepted for compatibility with TensorFlow.

    Returns
    -------
    TensorList
        The new list.

    Raises
    ------
    InvalidArgumentError
        If `num_elements` is negative.

    Examples
    --------
    >>> items = mk.list_ops.tensor_list_reserve([2], 3, mk.int32)
    >>> len(items), items[0].numpy().tolist()
    (3, [0, 0])
    """
    return _ops.TensorListReserve(_shape_argument(element_shape), num_elements, element_dtype)


def tensor_list_from_tensor(
    tensor: TensorLike, element_shape: Any, name: str | None = None
) -> TensorList:
    """Make a list of a tensor's rows.

    Parameters
    ----------
    tensor : array_like
        The elements, stacked along the first axis.
    element_shape : sequence of int, or None
        The shape that every element must fit. None stands for an unknown size or rank.
    name : str, optional
        Ignored; accepted for compatibility with TensorFlow.

    Returns
    -------
    TensorList
        A list with one element for each row.

    Raises
    ------
    InvalidArgumentError
        If `tensor` is a scalar, or its rows do not fit `element_shape`.

    Examples
    --------
    >>> items = mk.list_ops.tensor_list_from_tensor([[1, 2], [3, 4]], [2])
    >>> items[1].numpy().tolist()
    [3, 4]
    """
    return _ops.TensorListFromTensor(tensor, _shape_argument(element_shape))


def tensor_list_get_item(
    input_handle: TensorLike,
    index: TensorLike,
    element_dtype: DTypeLike,
    element_shape: Any = None,
    name: str | None = None,
) -> Tensor:
    """Read one element of a list.

    Parameters
    ----------
    input_handle : TensorList
        The list to read.
    index : int
        The element's position. It may not be negative.
    element_dtype : dtype
        The list's element dtype.
    element_shape : sequence of int, optional
        The elements' shape. Needed to read unset elements if the list's shape is not fully known.
    name : str, optional
        Ignored; accepted for compatibility with TensorFlow.

    Returns
    -------
    Tensor
        The element, or zeros if it is unset.

    Raises
    ------
    InvalidArgumentError
        If the index is out of range, the dtype or shape does not match, or the element is unset and
        its shape is unknown.

    Examples
    --------
    >>> items = mk.list_ops.tensor_list_from_tensor([10, 20, 30], [])
    >>> int(mk.list_ops.tensor_list_get_item(items, 1, mk.int32))
    20
    """
    return _ops.TensorListGetItem(
        input_handle, index, _shape_argument(element_shape), element_dtype
    )


def tensor_list_pop_back(
    input_handle: TensorLike, element_dtype: DTypeLike, name: str | None = None
) -> tuple[TensorList, Tensor]:
    """Remove the last element of a list.

    Parameters
    ----------
    input_handle : TensorList
        The list to read.
    element_dtype : dtype
        The list's element dtype.
    name : str, optional
        Ignored; accepted for compatibility with TensorFlow.

    Returns
    -------
    output_handle : TensorList
        The list without its last element.
    tensor : Tensor
        That element.

    Raises
    ------
    InvalidArgumentError
        If the list is empty, the dtype does not match, or the element is unset and its shape is
        unknown.

    Examples
    --------
    >>> items = mk.list_ops.tensor_list_from_tensor([10, 20, 30], [])
    >>> rest, last = mk.list_ops.tensor_list_pop_back(items, mk.int32)
    >>> len(rest), int(last)
    (2, 30)
    """
    return _ops.TensorListPopBack(input_handle, _UNKNOWN_RANK, element_dtype)


def tensor_list_gather(
    input_handle: TensorLike,
    indices: TensorLike,
    element_dtype: DTypeLike,
    element_shape: Any = None,
    name: str | None = None,
) -> Tensor:
    """Stack the elements of a list at the given positions.

    Parameters
    ----------
    input_handle : TensorList
        The list to read.
    indices : array_like of int32
        A vector of positions, which may repeat.
    element_dtype : dtype
        The list's element dtype.
    element_shape : sequence of int, optional
        The elements' shape. Needed to read unset elements if the list's shape is not fully known.
    name : str, optional
        Ignored; accepted for compatibility with TensorFlow.

    Returns
    -------
    Tensor
        One row for each index. Unset elements are zeros.

    Raises
    ------
    InvalidArgumentError
        If an index is out of range, the dtype does not match, or the elements do not have one known
        shape.

    Examples
    --------
    >>> items = mk.list_ops.tensor_list_from_tensor([10, 20, 30], [])
    >>> mk.list_ops.tensor_list_gather(items, [2, 0], mk.int32).numpy().tolist()
    [30, 10]
    """
    return _ops.TensorListGather(
        input_handle, indices, _shape_argument(element_shape), element_dtype
    )


def tensor_list_scatter(
    tensor: TensorLike,
    indices: TensorLike,
    element_shape: Any = None,
    input_handle: TensorLike | None = None,
    name: str | None = None,
) -> TensorList:
    """Write a tensor's rows at the given positions of a new or an existing list.

    Parameters
    ----------
    tensor : array_like
        The elements, stacked along the first axis.
    indices : array_like of int32
        The position of each row. Where one repeats, the last row is kept.
    element_shape : sequence of int, optional
        The element shape of a new list. Ignored if `input_handle` is given.
    input_handle : TensorList, optional
        The list to start from. By default, an empty one.
    name : str, optional
        Ignored; accepted for compatibility with TensorFlow.

    Returns
    -------
    TensorList
        The list, lengthened if need be to hold the largest index.

    Raises
    ------
    InvalidArgumentError
        If an index is negative, there is not one index for each row, or the rows do not fit the
        list.

    Examples
    --------
    >>> items = mk.list_ops.tensor_list_scatter([10, 20], [2, 0], element_shape=[])
    >>> [int(item) for item in items]
    [20, 0, 10]
    """
    if input_handle is None:
        return _ops.TensorListScatter(tensor, indices, _shape_argument(element_shape))
    return _ops.TensorListScatterIntoExistingList(input_handle, tensor, indices)


def tensor_list_scatter_v2(
    tensor: TensorLike,
    indices: TensorLike,
    element_shape: Any,
    num_elements: TensorLike,
    name: str | None = None,
) -> TensorList:
    """Make a list of a given length, with a tensor's rows at the given positions.

    Parameters
    ----------
    tensor : array_like
        The elements, stacked along the first axis.
    indices : array_like of int32
        The position of each row. Where one repeats, the last row is kept.
    element_shape : sequence of int, or None
        The shape that every element must fit. None stands for an unknown size or rank.
    num_elements : int
        The length of the list, or -1 for just enough to hold the largest index.
    name : str, optional
        Ignored; accepted for compatibility with TensorFlow.

    Returns
    -------
    TensorList
        The new list. Its other elements are unset.

    Raises
    ------
    InvalidArgumentError
        If an index is out of range, there is not one index for each row, or the rows do not fit
        `element_shape`.

    Examples
    --------
    >>> items = mk.list_ops.tensor_list_scatter_v2([10, 20], [2, 0], [], num_elements=4)
    >>> [int(item) for item in items]
    [20, 0, 10, 0]
    """
    return _ops.TensorListScatterV2(tensor, indices, _shape_argument(element_shape), num_elements)


def tensor_list_stack(
    input_handle: TensorLike,
    element_dtype: DTypeLike,
    num_elements: int = -1,
    element_shape: Any = None,
    name: str | None = None,
) -> Tensor:
    """Stack all the elements of a list along a new first axis.

    Parameters
    ----------
    input_handle : TensorList
        The list to read.
    element_dtype : dtype
        The list's element dtype.
    num_elements : int, default -1
        The length that the list must have, or -1 for any.
    element_shape : sequence of int, optional
        The elements' shape. Needed to read unset elements if the list's shape is not fully known.
    name : str, optional
        Ignored; accepted for compatibility with TensorFlow.

    Returns
    -------
    Tensor
        One row for each element. Unset elements are zeros.

    Raises
    ------
    InvalidArgumentError
        If the dtype or the length does not match, or the elements do not have one known shape.

    Examples
    --------
    >>> items = mk.list_ops.tensor_list_from_tensor([10, 20, 30], [])
    >>> mk.list_ops.tensor_list_stack(items, mk.int32).numpy().tolist()
    [10, 20, 30]
    """
    return _ops.TensorListStack(
        input_handle, _shape_argument(element_shape), element_dtype, num_elements
    )


def tensor_list_concat(
    input_handle: TensorLike,
    element_dtype: DTypeLike,
    element_shape: Any = None,
    name: str | None = None,
) -> Tensor:
    """Concatenate the elements of a list along their first axis.

    Parameters
    ----------
    input_handle : TensorList
        The list to read.
    element_dtype : dtype
        The list's element dtype.
    element_shape : sequence of int, optional
        The elements' shape. Needed to read unset elements if the list's shape is not fully known.
    name : str, optional
        Ignored; accepted for compatibility with TensorFlow.

    Returns
    -------
    Tensor
        The elements, end to end.

    Raises
    ------
    InvalidArgumentError
        If the dtype does not match, the elements are scalars or differ beyond their first axis, or
        the shape of an unset element is unknown.

    Examples
    --------
    >>> items = mk.list_ops.tensor_list_split([1, 2, 3], [None], lengths=[2, 1])
    >>> mk.list_ops.tensor_list_concat(items, mk.int32).numpy().tolist()
    [1, 2, 3]
    """
    return tensor_list_concat_v2(input_handle, element_shape, [], element_dtype)[0]


def tensor_list_concat_v2(
    input_handle: TensorLike,
    element_shape: Any,
    leading_dims: TensorLike,
    element_dtype: DTypeLike,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Concatenate the elements of a list along their first axis, and report their lengths.

    Parameters
    ----------
    input_handle : TensorList
        The list to read.
    element_shape : sequence of int, or None
        The elements' shape. Needed to read unset elements if the list's shape is not fully known.
    leading_dims : array_like of int64
        The length of each element, used for unset ones whose shape leaves it unknown. May be empty.
    element_dtype : dtype
        The list's element dtype.
    name : str, optional
        Ignored; accepted for compatibility with TensorFlow.

    Returns
    -------
    tensor : Tensor
        The elements, end to end.
    lengths : Tensor
        The first size of each element, as int64.

    Raises
    ------
    InvalidArgumentError
        If the dtype does not match, the elements are scalars or differ beyond their first axis, or
        the shape of an unset element is unknown.

    Examples
    --------
    >>> items = mk.list_ops.tensor_list_split([1, 2, 3], [None], lengths=[2, 1])
    >>> joined, lengths = mk.list_ops.tensor_list_concat_v2(items, None, [], mk.int32)
    >>> joined.numpy().tolist(), lengths.numpy().tolist()
    ([1, 2, 3], [2, 1])
    """
    return _ops.TensorListConcatV2(
        input_handle, _shape_argument(element_shape), leading_dims, element_dtype
    )


def tensor_list_split(
    tensor: TensorLike, element_shape: Any, lengths: TensorLike, name: str | None = None
) -> TensorList:
    """Make a list by splitting a tensor along its first axis.

    Parameters
    ----------
    tensor : array_like
        The tensor to split.
    element_shape : sequence of int, or None
        The shape that every element must fit. None stands for an unknown size or rank.
    lengths : array_like of int64
        The number of rows in each element.
    name : str, optional
        Ignored; accepted for compatibility with TensorFlow.

    Returns
    -------
    TensorList
        A list with one element for each length.

    Raises
    ------
    InvalidArgumentError
        If a length is negative, the lengths do not add up to the number of rows, or a piece does
        not fit `element_shape`.

    Examples
    --------
    >>> items = mk.list_ops.tensor_list_split([1, 2, 3], [None], lengths=[2, 1])
    >>> [item.numpy().tolist() for item in items]
    [[1, 2], [3]]
    """
    return _ops.TensorListSplit(tensor, _shape_argument(element_shape), lengths)
