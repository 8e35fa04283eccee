"""Kernels of SparseSlice and SparseSliceGrad."""

import numpy as np

from mapkit._base.violations import Violation
from mapkit._kernels.sparse_entries import indices_changed_error, require_inside
from mapkit._native.sparse.gradient import spread_gradient
from mapkit._native.sparse.slicing import slice_entries
from mapkit._native.tensor import Tensor, adopt


def sparse_slice(
    indices: Tensor, values: Tensor, shape: Tensor, start: Tensor, size: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    # Use Python's integers, since `limit - first` could overflow int64.
    windows = zip(shape._array.tolist(), start._array.tolist(), size._array.tolist(), strict=True)
    extent = np.array([max(0, min(n, limit - first)) for limit, first, n in windows], np.int64)
    is_numeric = isinstance(values.dtype, np.dtype)
    moved = values._array if is_numeric else np.arange(values.shape[0])
    entries = slice_entries(indices._array, moved, shape._array, start._array, extent)
    if entries is None:
        require_inside(indices._array, shape._array)
        raise indices_changed_error()
    kept = entries[1] if is_numeric else values._array[entries[1]]
    return adopt(entries[0]), adopt(kept, values.dtype), adopt(extent)


def sparse_slice_grad(
    backprop_val_grad: Tensor, input_indices: Tensor, input_start: Tensor, output_indices: Tensor
) -> Tensor:
    gradient, used = spread_gradient(
        backprop_val_grad._array, input_indices._array, input_start._array, output_indices._array
    )
    if used != backprop_val_grad.shape[0]:
        raise Violation("all_propagated", backprop_val_grad.shape[0], used)
    return adopt(gradient)
