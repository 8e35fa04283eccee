"""Helpers that the kernels of sparse tensors share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._base.violations import Violation
from mapkit._native.recorder import recording
from mapkit._native.sparse.arithmetic import flag_firsts
from mapkit._native.sparse.entries import first_fault, sort_order
from mapkit._native.sparse.products import add_rows
from mapkit._native.tensor import Tensor, adopt
from mapkit._tensor.selection import select
from mapkit.errors import InvalidArgumentError

_ROWS_PER_PICK = 32  # with fewer, copying every row in order may beat fetching the picked ones
_SUMMED_AS_THEY_ARE = frozenset(map(np.dtype, ("f4", "f8", "c8", "c16", "i8", "u8")))  # no copy


def as_int64(tensor: Tensor) -> Array:
    return tensor._array.astype(np.int64, copy=False)


def require_inside(indices: Array, shape: Array, *more: object) -> None:
    """Raise `in_bounds` for the first index outside `shape`. `more` is added to its values."""
    if (row := first_fault(indices, shape, False)) >= 0:
        raise Violation("in_bounds", row, indices[row], shape, *more)


def first_outside(numbers: Array, limit: int) -> int:
    """The position of the first number that is not in [0, limit), or -1."""
    return first_fault(numbers[:, None], np.array([limit], np.int64), False)


def indices_changed_error() -> InvalidArgumentError:
    """The error for an index that a compiled loop refused, but that is valid on a second look."""
    return InvalidArgumentError("The indices changed during the call")


def summable(numbers: Array) -> Array:
    """The numbers in the dtype that they are summed in. In float16, 2048 + 1 would be 2048."""
    if numbers.dtype in (dtypes.float32, dtypes.float64) or numbers.dtype.kind == "c":
        return numbers
    if numbers.dtype in (dtypes.int64, dtypes.uint64):
        return numbers.view(np.uint64)
    return numbers.astype(np.uint64 if numbers.dtype.kind in "iu" else np.float32)


def is_gather_cheaper(pick_count: int, row_count: int) -> bool:
    """Whether a copy of the picked rows is cheaper than a copy of all the rows."""
    return pick_count * _ROWS_PER_PICK < row_count


def rows_to_read(rows: Array, picks: Array, will_copy: bool = False) -> tuple[Array, Array]:
    """Return `rows` and `picks`, first gathering the picked rows if that avoids a large copy.

    `rows[picks]` is the same for the result. The compiled loops copy all the rows unless they are
    in a `summable` dtype and in row-major order; `will_copy` says that the caller copies them in
    any case. A pick that is out of range stays out of range.
    """
    if not is_gather_cheaper(len(picks), len(rows)):
        return rows, picks
    if not will_copy and rows.dtype in _SUMMED_AS_THEY_ARE:
        flags = rows.flags
        if flags.c_contiguous and flags.aligned:
            return rows, picks
    picks = picks.copy()  # so that no other thread changes them after the check
    if first_outside(picks, len(rows)) >= 0:
        return rows[:0], picks
    return rows[picks], np.arange(len(picks))  # `take` would first copy strided rows whole


def as_result(array: Array, dtype: Any, shape: Sequence[int]) -> Tensor:
    """Cast and reshape a new array, such as sums in a `summable` dtype, and wrap it as a tensor."""
    if array.dtype != dtypes.storage_dtype(dtype):
        with np.errstate(over="ignore"):
            array = array.astype(dtype)
    try:
        return adopt(array.reshape(shape), dtype)
    except ValueError as error:  # it is empty, but its other sizes are too large for NumPy
        raise MemoryError(error) from None


def unique_indices(indices: Array, shape: Array) -> tuple[Array, Array]:
    """The distinct indices in row-major order, and each entry's position among them."""
    order = sort_order(indices, shape)
    places, targets = indices.take(order, axis=0), np.empty(len(order), np.int64)
    is_first = flag_firsts(places)
    targets[order] = is_first.cumsum() - 1
    return places.compress(is_first, 0), targets


def sum_into(targets: Array, values: Array, count: int) -> Array:
    """`count` sums, where value i goes to `targets[i]`."""
    sums = add_rows(targets, np.arange(len(values)), None, summable(values)[:, None], count)
    if sums is None:
        raise indices_changed_error()
    return sums


def take_values(values: Tensor, positions: Array) -> Tensor:
    if values.dtype is dtypes.string:
        return select(values, positions)
    return adopt(values._array.take(positions))


def attach_residual(residual: Any, result: Tensor) -> Tensor:
    """Return `result`, with the data that its gradient needs attached if a tape is recording."""
    if recording:
        result._residual = residual
    return result
