"""The linear operations that list gradients are built from.

The gradient of each is another of them, so derivatives of any order work.
"""

from collections.abc import Sequence

from mapkit import _shapes as shapes
from mapkit._autodiff.values import Backward, as_gradient, zeros_like
from mapkit._native.recorder import Bound, record, recording
from mapkit._native.tensor import Tensor
from mapkit._native.tensor_list import TensorList, unset_list


def put(elements: TensorList, length: int, index: int, value: Tensor | None) -> TensorList:
    """Resize the list to `length` and set the element at `index`. A `value` of None unsets it."""
    result = elements._with(length, index, value)
    if recording:
        record(put_rule, (elements, value), result, len(elements), index, value)
    return result


def put_rule(result: TensorList, old_length: int, index: int, value: Tensor | None) -> Backward:
    if value is None:
        return lambda gradient: (put(gradient, old_length, index, None), None)
    return Bound(take, old_length, index, value)


def take(elements: TensorList, length: int, index: int, like: Tensor) -> tuple[TensorList, Tensor]:
    """Return the list resized to `length` with `index` unset, and that element or zeros."""
    value = elements._get(index)
    result = elements._with(length, index, None), as_gradient(value, like)
    if recording:
        record(take_rule, (elements,), result, elements, index)
    return result


def take_rule(result: object, elements: TensorList, index: int) -> Backward:
    zero = zeros_like(elements)
    # If the element shape is not fully known, an unset element can be read in several shapes.
    # Those gradients could not be added, so none flows to it.
    flows = shapes.is_fully_known(elements.element_shape) or elements._get(index) is not None
    return Bound(_put_back, zero, index, flows)


def _put_back(
    rest: TensorList | None, value: Tensor | None, zero: TensorList, index: int, flows: bool
) -> tuple[TensorList]:
    return (put(zero if rest is None else rest, len(zero), index, value if flows else None),)


def trim(elements: TensorList, length: int, cleared: Sequence[int] = ()) -> TensorList:
    """Resize the list to `length` and unset the elements at `cleared`."""
    result = elements._with_all(length, [(index, None) for index in cleared if index < length])
    if recording:
        old_length = len(elements)
        record(lambda _: lambda g: (trim(g, old_length, cleared),), (elements,), result)
    return result


def shift(elements: TensorList, length: int, offset: int) -> TensorList:
    """Move element i to i + offset in a list of `length`, dropping those that fall outside."""
    entries = elements._with_all(min(len(elements), length - offset))._entries(max(-offset, 0))
    unset = unset_list(elements.element_dtype, elements.element_shape, 0)
    result = unset._with_all(length, [(index + offset, element) for index, element in entries])
    if recording:
        old_length = len(elements)
        record(lambda _: lambda g: (shift(g, old_length, -offset),), (elements,), result)
    return result
