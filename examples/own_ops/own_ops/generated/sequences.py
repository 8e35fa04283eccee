# Written by `mapkit generate` from spec/sequences.yaml. Do not edit.
# Lines are as long as the spec makes them, and checks keep the spec's wording.
# ruff: noqa: E501, SIM201, SIM202, SIM300, RUF005, RUF022, RUF100
# fmt: off

from __future__ import annotations  # for a readable help()

from typing import SupportsIndex

from mapkit import _shapes, errors
from mapkit._base import attrs, dtypes
from mapkit._base.messages import message, out_of_memory
from mapkit._base.violations import Violation
from mapkit._inputs.convert import TensorLike, convert
from mapkit._native.recorder import recording
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import infer, inferring, is_inferring
from mapkit.extend._calls import record_rule, run_kernel

from own_ops.generated import dtype_sets
from own_ops.kernels import sequences as kernels


def RunningTotal(
    values: TensorLike,
    name: str | None = None,
) -> Tensor:
    """Sums a vector up to each of its positions.

    Parameters
    ----------
    values : array_like of T
        T is one of float32, float64.
    name : str, optional
        Ignored.

    Returns
    -------
    totals : Tensor
        The dtype is `values.dtype`. The shape is `values.shape`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``values must be a vector, got shape {values.shape}``

    Examples
    --------
    >>> from own_ops.generated import raw_ops
    >>> totals = raw_ops.RunningTotal(values=mk.constant([1.0, 2.0, 4.0], mk.float32))
    >>> totals.numpy().tolist()
    [1.0, 3.0, 7.0]
    """
    try:
        values = convert(values, None, "values")
        T = values.dtype
        if T not in dtype_sets.real:  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double",
                T,
            ))
        if not (_shapes.rank(values) == 1):  # is_vector
            raise errors.InvalidArgumentError(message(
                "values must be a vector, got shape {}",
                values.shape,
            ))
        if inferring and is_inferring():
            return infer(T, values.shape)
        result = run_kernel(
            kernels.running_total, values,
            totals=(T, values.shape),
        )
        if recording:
            record_rule(
                "own_ops.gradients.sequences:running_total",
                (values,), result, values,
            )
        return result
    except MemoryError as error:
        raise out_of_memory("running RunningTotal", error) from None


def CountIds(
    ids: TensorLike,
    size: SupportsIndex,
    name: str | None = None,
) -> Tensor:
    """Counts how often each id from 0 to `size` - 1 occurs.

    Parameters
    ----------
    ids : array_like of int64
    size : int
    name : str, optional
        Ignored.

    Returns
    -------
    counts : Tensor
        The dtype is `int64`. The shape is `(size,)`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``size must not be negative, got {size}``
        - ``Id {found} is not in [0, {size})``

    Examples
    --------
    >>> from own_ops.generated import raw_ops
    >>> counts = raw_ops.CountIds(ids=mk.constant([2, 0, 2], mk.int64), size=3)
    >>> counts.numpy().tolist()
    [1, 0, 2]
    """
    try:
        size = attrs.read_int(size, "size")
        ids = convert(ids, dtypes.int64, "ids")
        if not (ids.dtype == dtypes.int64):  # ids_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute CountIds as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, ids.dtype,
            ))
        if not (size >= 0):  # size_not_negative
            raise errors.InvalidArgumentError(message(
                "size must not be negative, got {}",
                size,
            ))
        if inferring and is_inferring():
            return infer(dtypes.int64, (size,))
        return run_kernel(
            kernels.count_ids, ids, size,
            counts=(dtypes.int64, (size,)),
        )
    except Violation as violation:
        match violation.args:
            case ["in_range", found]:
                raise errors.InvalidArgumentError(message(
                    "Id {} is not in [0, {})",
                    found, size,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running CountIds", error) from None
