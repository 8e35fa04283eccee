"""Sums and products of two sparse tensors, each given as its indices, values and shape."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from mapkit import _shapes as shapes
from mapkit import raw_ops
from mapkit._autodiff.numpy_rules.shaping import cast
from mapkit._base import dtypes
from mapkit._base.dtypes import DType
from mapkit._native.sparse.entries import first_fault
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import infer, is_inferring


class Parts(NamedTuple):
    indices: Tensor
    values: Tensor
    shape: Tensor


def cast_values(values: Any, dtype: DType) -> Any:
    if isinstance(values, Tensor):
        return cast(values, dtype)
    return infer(dtype, shapes.known(values.shape))


def coalesced(sp: Parts) -> Parts:
    """The entries in row-major order, with the repeats summed as `to_dense` sums them."""
    if not is_inferring() and first_fault(sp.indices._array, sp.shape._array, True) < 0:
        return sp
    dtype = sp.values.dtype
    values = cast_values(sp.values, dtypes.int64) if dtype == np.bool_ else sp.values
    sums = raw_ops.SparseReduceSumSparse(sp.indices, values, sp.shape, np.zeros(0, np.int32))
    return Parts(sums[0], cast_values(sums[1], dtype), sp.shape)


def sums_survive_cast(values: Tensor, dtype: DType) -> bool:
    """Whether repeats are sure to have the same sum in `dtype` as in their own, up to rounding.

    Bools are or-ed, integers may wrap, and floats of 16 bits overflow early.
    """
    if values.dtype == dtype or not values.size:
        return True
    array = values._array
    if array.dtype.kind in "iu":
        return array.size * max(int(array.max()), -int(array.min())) <= np.iinfo(array.dtype).max
    return array.dtype.kind != "b" and not dtypes.is_half(values.dtype)


def _in_dtype(sp: Parts, dtype: DType) -> Parts:
    if sp.values.dtype == dtype:
        return sp
    sp = coalesced(sp)  # before the cast, since a sum may wrap or round in its own dtype
    return sp._replace(values=cast_values(sp.values, dtype))


def summed(a: Parts, b: Parts, threshold: Any = 0) -> Parts:
    indices, values, shape = raw_ops.SparseAdd(*a, *b, threshold)
    # Under eval_shape the op gives only a spec of the shape, so prefer an operand's real shape.
    return Parts(indices, values, next((x.shape for x in (a, b) if type(x.shape) is Tensor), shape))


def plus(a: Parts, b: Parts, dtype: DType) -> Parts:
    summed_in = dtypes.int64 if dtype == np.bool_ else dtype  # bools are or-ed, as in NumPy
    total = summed(_in_dtype(a, summed_in), _in_dtype(b, summed_in))
    return total._replace(values=cast_values(total.values, dtype))


def minus(a: Parts, b: Parts, dtype: DType) -> Parts:
    if dtype == np.bool_:
        raise TypeError("- does not apply to two SparseTensors of bools; cast their values first")
    b = _in_dtype(b, dtype)
    return plus(a, b if is_inferring() else b._replace(values=-b.values), dtype)


def times(a: Parts, b: Parts, dtype: DType) -> Parts:
    if is_inferring():  # a product has the same specs as a sum
        return plus(a, b, dtype)
    a, b = coalesced(a), coalesced(b)
    # SparseAddGrad finds values by index and gives 0 for a miss, so b's entries count from 1.
    numbers = np.arange(1, len(b.values) + 1)
    found = raw_ops.SparseAddGrad(numbers, a.indices, a.indices[:0], b.indices)[0]._array
    shared = np.flatnonzero(found)
    left, right = cast(a.values[shared], dtype), cast(b.values[found[shared] - 1], dtype)
    return Parts(a.indices[shared], left * right, a.shape)
