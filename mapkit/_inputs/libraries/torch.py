"""PyTorch's tensors, dense and nested."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType
from mapkit._inputs.column import Column, Holder, Rows, UnevenRows
from mapkit._inputs.libraries import python
from mapkit._inputs.libraries.base import Library
from mapkit._inputs.purpose import Purpose

_SPARSE = (torch.sparse_coo, torch.sparse_csr, torch.sparse_csc, torch.sparse_bsr, torch.sparse_bsc)
_is_tracing: Callable[[], bool] = vars(torch.jit)["is_tracing"]  # which has no type hints


class Torch(Library):
    classes = (torch.Tensor,)

    def read(self, value: Any, wanted: DType | None, purpose: Purpose) -> Column:
        if value.is_nested:
            raise UnevenRows
        return python.read_array(_as_array(value, purpose), wanted)

    def is_lists(self, value: Any, or_fixed: bool = False) -> bool:
        return bool(value.is_nested)

    def rows(self, value: Any, purpose: Purpose) -> tuple[Any, Rows]:
        if not value.is_nested:
            return python.LIBRARY.rows(_as_array(value, purpose), purpose)
        # In a transposed jagged tensor, axis 1 has a fixed size, and the offsets cut another axis.
        is_jagged = value.layout == torch.jagged and not isinstance(value.shape[1], int)
        if not is_jagged or value.lengths() is not None:
            return python.LIBRARY.rows([_as_array(row, purpose) for row in value.unbind()], purpose)
        offsets = value.offsets().numpy(force=True).astype(np.int64)
        values = _as_array(value.values()[offsets[0] : offsets[-1]], purpose)
        return values, Rows(offsets - offsets[0])

    def holds_batches(self, value: Any) -> bool:
        return not value.is_nested and value.ndim > 1

    def from_array(self, given: Any, result: Any) -> Any:
        return as_torch(result, given.device)


LIBRARY = Torch()


def _as_array(tensor: torch.Tensor, purpose: Purpose) -> Array:
    if _is_tracing():
        raise TypeError(
            "torch.jit.trace would record this result as a constant. Put the table in a "
            "mapkit.torch.Lookup, and trace mapkit.torch.freeze(model)"
        )
    if purpose.refuses_gradients and tensor.requires_grad and torch.is_grad_enabled():
        raise TypeError(
            "it is a torch tensor that requires grad, and its gradient would be lost here. To "
            "keep that, pass it as an argument of a mapkit.torch.differentiable function; or else "
            "pass its .detach()"
        )
    if tensor.layout in _SPARSE:  # torch's own advice would turn its gaps into zeros
        raise TypeError(
            "it is a sparse torch tensor. With t = tensor.to_sparse_coo().coalesce(), pass "
            "mk.SparseTensor(t.indices().T, t.values(), t.shape)"
        )
    is_bfloat = tensor.dtype == torch.bfloat16  # as float32, it needs no ml_dtypes
    array: Array = (tensor.float() if is_bfloat else tensor).numpy(force=True)
    return array


def from_torch(tensor: torch.Tensor) -> Array:
    """A tensor's array. Unlike the converter, this keeps bfloat16 as it is."""
    is_bfloat = tensor.dtype == torch.bfloat16
    array: Array = (tensor.view(torch.int16) if is_bfloat else tensor).numpy(force=True)
    return array.view(dtypes.load_bfloat16()) if is_bfloat else array


def as_torch(result: Any, device: Any) -> Any:
    """An array as a tensor on `device`, or a Ragged as a jagged one."""
    if isinstance(result, Holder):
        rows: Any = result
        values, offsets = as_torch(rows.values, device), as_torch(rows.row_splits.copy(), device)
        return torch.nested.nested_tensor_from_jagged(values, offsets)
    if dtypes.is_bfloat16(result.dtype):  # torch does not know ml_dtypes
        return torch.from_numpy(result.view(np.int16)).view(torch.bfloat16).to(device)
    return torch.from_numpy(result).to(device)
