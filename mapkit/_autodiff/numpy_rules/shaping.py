"""Functions that only move elements, so they work on tensors of any dtype."""

import copy
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from mapkit._autodiff.values import add_alike, zeros_like
from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DTypeLike
from mapkit._inputs.convert import as_operand
from mapkit._native.recorder import is_recorded, record, recording
from mapkit._native.sequences import snapshot
from mapkit._native.tensor import Tensor, adopt, retain


def record_unary(result: Tensor, source: Tensor, backward: Callable[[Tensor], Tensor]) -> Tensor:
    """Record that `result` came from `source` alone."""
    if recording:
        record(lambda _: lambda gradient: (backward(gradient),), (source,), result)
    return result


def _copy_index_part(part: Any) -> Any:
    if isinstance(part, Tensor):
        return part._array
    return copy.deepcopy(snapshot(part)) if recording else snapshot(part)


def _copy_index(index: Any) -> tuple[Any, ...]:
    """Copy an index, adding an ellipsis so that even one element comes back as an array."""
    parts = index if isinstance(index, tuple) else (index,)
    parts = tuple(map(_copy_index_part, parts))
    return parts if any(part is Ellipsis for part in parts) else (*parts, ...)


def take(tensor: Tensor, index: Any) -> Tensor:
    index = _copy_index(index)
    result = adopt(tensor._array[index], tensor.dtype)
    return record_unary(result, tensor, lambda gradient: scatter_add(gradient, index, tensor))


def scatter_add(values: Tensor, index: Any, like: Tensor) -> Tensor:
    """Zeros like `like`, with `values` added at `index`: the transpose of `take`."""
    index = _copy_index(index)
    total = zeros_like(like)._array
    if like.dtype is dtypes.variant:
        positions = np.arange(total.size).reshape(total.shape)[index]
        flat = total.reshape(-1)
        for position, value in zip(positions.flat, values._array.flat, strict=True):
            flat[position] = add_alike(flat[position], value._twin())
    elif all(part is None or part is ... or isinstance(part, int | slice) for part in index):
        total[index] = values._array
    elif dtypes.is_half(like.dtype):  # Sum in float32: in float16, 2048 + 1 is 2048.
        wide = total.astype(np.float32)
        np.add.at(wide, index, values._array)
        total[...] = wide
    else:
        np.add.at(total, index, values._array)
    return record_unary(adopt(total, like.dtype), values, lambda gradient: take(gradient, index))


def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    source, target = x.dtype, dtypes.as_dtype(dtype)
    if source == target:
        return x
    if not (isinstance(source, np.dtype) and isinstance(target, np.dtype)):
        raise TypeError(f"Cannot cast {source} to {target}: only numbers can be cast")
    array = x._array.real if source.kind == "c" and target.kind not in "cb" else x._array
    return record_unary(adopt(array.astype(target)), x, lambda gradient: cast(gradient, source))


def reshaped_by(function: Callable[[Array, Any], Array], tensor: Tensor, argument: Any) -> Tensor:
    """Apply a NumPy function that changes the shape and keeps the elements in their order."""
    tensor = retain(as_operand(tensor))
    shape = tensor.shape
    result = adopt(function(tensor._array, snapshot(argument)), tensor.dtype)
    return record_unary(result, tensor, lambda gradient: reshape(gradient, shape))


def reshape(a: Tensor, shape: Any) -> Tensor:
    return reshaped_by(np.reshape, a, shape)


def transpose(a: Tensor, axes: Sequence[int] | None = None) -> Tensor:
    a, axes = retain(as_operand(a)), snapshot(axes)
    result = adopt(np.transpose(a._array, axes), a.dtype)
    inverse = None if axes is None else np.argsort([axis % a.ndim for axis in axes]).tolist()
    return record_unary(result, a, lambda gradient: transpose(gradient, inverse))


def swapaxes(a: Tensor, axis1: int, axis2: int) -> Tensor:
    axes = list(range(a.ndim))
    first, second = (normalize_axis_index(axis, a.ndim) for axis in (axis1, axis2))
    axes[first], axes[second] = second, first
    return transpose(a, axes)


def broadcast_to(array: Tensor, shape: Any) -> Tensor:
    array = retain(as_operand(array))
    result = adopt(np.broadcast_to(array._array, snapshot(shape)), array.dtype)
    return record_unary(result, array, lambda gradient: unbroadcast(gradient, array))


def unbroadcast(gradient: Tensor, like: Tensor) -> Tensor:
    """Sum and cast a gradient back to the shape and dtype of the operand `like`."""
    if gradient.shape != like.shape:
        if like.dtype is dtypes.variant:
            positions = np.arange(like.size).reshape(like.shape)
            flat = reshape(like, -1)
            summed = scatter_add(gradient, np.broadcast_to(positions, gradient.shape), flat)
            return reshape(summed, like.shape)
        added = gradient.ndim - like.ndim
        axes = (*range(added), *(added + i for i, size in enumerate(like.shape) if size == 1))
        if dtypes.is_half(gradient.dtype):  # Sum in float32: in float16, 2048 + 1 is 2048.
            gradient = cast(gradient, dtypes.float32)
        gradient = reshape(gradient.sum(axes), like.shape)
    return gradient if gradient.dtype is like.dtype else cast(gradient, like.dtype)


def wrap_combined(array: Array, parts: Sequence[Tensor]) -> Tensor:
    """Wrap an array that was made of the elements of `parts`."""
    if array.dtype == object and len({part.dtype for part in parts}) > 1:
        raise TypeError(f"Cannot mix {', '.join(sorted({str(part.dtype) for part in parts}))}")
    return adopt(array, parts[0].dtype)


def _split(tensor: Tensor, axis: int, places: Sequence[int | slice]) -> tuple[Tensor, ...]:
    """Split a tensor along `axis`, as one step on the tape. Its gradient joins the pieces."""
    array, dtype, before = retain(tensor)._array, tensor.dtype, (slice(None),) * axis
    pieces = tuple([adopt(array[(*before, place, ...)], dtype) for place in places])

    def backward(*gradients: Tensor | None) -> tuple[Tensor]:
        pairs = zip(gradients, pieces, strict=True)
        parts = [zeros_like(piece) if gradient is None else gradient for gradient, piece in pairs]
        return ((concatenate if isinstance(places[0], slice) else stack)(parts, axis),)

    if recording:
        record(lambda _: backward, (tensor,), pieces)
    return pieces


def _plain(value: Any) -> Any:
    return value._array if isinstance(value, Tensor) else value


def split_by(
    function: Callable[..., list[Array]], ary: Tensor, indices_or_sections: Any, axis: int = 0
) -> list[Tensor]:
    """Split as `function` (np.split or np.array_split) splits the positions along the axis."""
    axis = normalize_axis_index(axis, ary.ndim)
    spans = function(np.arange(ary.shape[axis]), _plain(indices_or_sections))
    places = [slice(span[0], span[-1] + 1) if span.size else slice(0) for span in spans]
    if sum(map(len, spans)) == ary.shape[axis]:
        return list(_split(ary, axis, places))
    # Indices that are out of order make pieces overlap, and their gradients must be added.
    return [take(ary, (*[slice(None)] * axis, place)) for place in places]


def take_along_axis(arr: Tensor, indices: Any, axis: int | None = -1) -> Tensor:
    positions = np.arange(arr.size).reshape(arr.shape)
    return take(reshape(arr, -1), np.take_along_axis(positions, _plain(indices), axis))


def tile(A: Tensor, reps: Any) -> Tensor:
    counts = [operator.index(count) for count in np.atleast_1d(_plain(reps))]
    if any(count < 0 for count in counts):
        raise ValueError(f"np.tile cannot repeat a negative number of times: {counts}")
    sizes = [1] * (len(counts) - A.ndim) + list(A.shape)
    pairs = list(zip([1] * (A.ndim - len(counts)) + counts, sizes, strict=True))
    # Put a new axis before each axis, repeat along it, and merge the two.
    spaced = reshape(A, [each for size in sizes for each in (1, size)])
    repeated = broadcast_to(spaced, [each for pair in pairs for each in pair])
    return reshape(repeated, [count * size for count, size in pairs])


def rows(tensor: Tensor) -> Iterator[Tensor]:
    places = range(len(tensor))
    if is_recorded(tensor):
        # Record one step for all rows. With a step for each, every row's gradient would be as
        # large as the whole tensor.
        return iter(_split(tensor, 0, places))
    return (take(tensor, place) for place in places)


def _record_join(
    array: Array, parts: list[Tensor], axis: int, places: Sequence[int | slice]
) -> Tensor:
    result, kinds = wrap_combined(array, parts), [part.dtype for part in parts]

    def backward(gradient: Tensor) -> list[Tensor | None]:
        pairs = zip(_split(gradient, axis % gradient.ndim, places), kinds, strict=True)
        return [
            piece if piece.dtype is dtype else _cast_gradient(piece, dtype)
            for piece, dtype in pairs
        ]

    if recording:
        record(lambda _: backward, tuple(parts), result)
    return result


def _cast_gradient(gradient: Tensor, dtype: dtypes.DType) -> Tensor | None:
    return cast(gradient, dtype) if dtypes.kind_of(dtype) in "fcO" else None


def stack(arrays: Sequence[Any], axis: int = 0) -> Tensor:
    parts = [each if type(each) is Tensor else as_operand(each) for each in arrays]
    data, signatures = [part._array for part in parts], {(part.shape, part.dtype) for part in parts}
    is_plain = axis == 0 and len(signatures) == 1 and data[0].dtype != object
    array = np.array(data) if is_plain else np.stack(data, axis)  # np.array is much faster.
    return _record_join(array, parts, axis, range(len(parts)))


def concatenate(arrays: Sequence[Any], axis: int | None = 0) -> Tensor:
    if axis is None:
        return concatenate([reshape(each, -1) for each in arrays])
    parts = [as_operand(each) for each in arrays]
    array = np.concatenate([part._array for part in parts], axis)
    bounds = itertools.accumulate((part.shape[axis] for part in parts), initial=0)
    return _record_join(array, parts, axis, [slice(*span) for span in itertools.pairwise(bounds)])
