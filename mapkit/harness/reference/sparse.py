import numpy as np

from mapkit._base.dtypes import Array
from mapkit._base.violations import Violation


def sparse_slice(
    indices: Array, values: Array, shape: Array, start: Array, size: Array
) -> tuple[Array, Array, Array]:
    axes = zip(shape.tolist(), start.tolist(), size.tolist(), strict=True)
    window = [range(first, min(first + count, limit)) for limit, first, count in axes]
    kept, shifted = [], []
    for row, index in enumerate(indices.tolist()):
        if any(i not in range(limit) for i, limit in zip(index, shape.tolist(), strict=True)):
            raise Violation("in_bounds", row, tuple(index), shape)
        if all(i in span for i, span in zip(index, window, strict=True)):
            kept.append(row)
            shifted.append([span.index(i) for i, span in zip(index, window, strict=True)])
    return (
        np.array(shifted, np.int64).reshape(len(kept), len(window)),
        values[kept],
        np.array([len(span) for span in window], np.int64),
    )


def sparse_slice_grad(
    backprop_val_grad: Array, input_indices: Array, input_start: Array, output_indices: Array
) -> Array:
    gradient = np.zeros(len(input_indices), backprop_val_grad.dtype)
    waiting = (output_indices.astype(object) + input_start.astype(object)).tolist()
    used = 0
    for row, index in enumerate(input_indices.tolist()):
        if waiting[used : used + 1] == [index]:
            gradient[row] = backprop_val_grad[used]
            used += 1
    if used < len(waiting):
        raise Violation("all_propagated", len(waiting), used)
    return gradient
