"""The one converter, from whatever users hold to a tensor.

Every input is read into a Column and then cast. `read` gives the table classes a Column that marks
what cannot be in any table: nulls, and numbers that the dtype cannot hold. Ops have no such marks,
so `convert` refuses nulls, and leaves such numbers in their own dtype for the op to refuse. Both
try the compiled path for common inputs first.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType, DTypeLike, kind_of
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._base.messages import CONVERSION_ERRORS, conversion_error
from mapkit._base.times import is_time
from mapkit._inputs.casting import are_floats, cast, cast_whole, own_dtype, rounded_integers
from mapkit._inputs.column import Column, UnevenRows, any_of, first_flagged, if_any
from mapkit._inputs.libraries.python import HoldsTensors, is_sequence
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.reading import blank, read_column
from mapkit._inputs.times import are_comparable, rescale
from mapkit._native.convert import convert as convert
from mapkit._native.convert import convert_common, set_general_converter
from mapkit._native.recorder import is_recorded
from mapkit._native.sequences import snapshot
from mapkit._native.tensor import Tensor, adopt, borrow, retain
from mapkit._shapes import UNKNOWN, is_integer
from mapkit._tensor.inference import (
    AbstractTensor,
    TensorSpec,
    as_abstract,
    as_spec,
    inferring,
    is_inferring,
)
from mapkit.errors import InvalidArgumentError

TensorLike: TypeAlias = Tensor | TensorSpec | npt.ArrayLike | os.PathLike[Any] | Sequence[Any]

# What Python's numbers become in an op, as in TensorFlow, unless they need 64 bits.
_NARROW: dict[str, list[np.dtype[Any]]] = {"i": [dtypes.int32], "f": [dtypes.float32]}
_NARROW_FLOATS = (dtypes.float16, dtypes.float32)


def read(
    value: Any, dtype: DType | None, name: str, purpose: Purpose, by_category: bool = False
) -> Column:
    """Read `value`, and cast it to `dtype` if their kinds allow it. A Tensor is never cast.

    With `by_category`, the column may hold a categorical's categories in place of its rows. Unlike
    any other tensor, the result's may hold times.
    """
    if type(value) is Column and value.is_cast:
        return value
    if isinstance(value, Tensor | TensorSpec):
        return Column.of_tensor(value)
    try:
        # The compiled path rounds floats, which could turn a large key into another key.
        may_round = purpose is Purpose.KEYS and any(dtype is each for each in _NARROW_FLOATS)
        tensor = None if dtype is None or may_round else convert_common(value, dtype)
        if dtype is None and type(value) is np.ndarray and value.dtype.kind in "iu" and value.size:
            tensor = convert_common(value, None)
        if tensor is not None:
            return Column.of_tensor(tensor)
        if inferring and (spec := as_spec(value)) is not None:
            return Column.of_tensor(spec)
        column = read_uncast(value, dtype, purpose)
        keeps_codes = by_category and not (inferring and is_inferring())
        return _cast(column if keeps_codes else column.decoded(), dtype, purpose)
    except CONVERSION_ERRORS as error:
        takes_rows = isinstance(error, UnevenRows) and purpose in (Purpose.KEYS, Purpose.KERAS)
        cause = UnevenRows("a lookup takes them as mk.ragged(rows)") if takes_rows else error
        raise conversion_error(name, cause) from None


def read_uncast(value: Any, dtype: DType | None, purpose: Purpose) -> Column:
    """As `read_column`, but lists that hold tensors are stacked, which keeps gradients."""
    try:
        return read_column(value, dtype, purpose)
    except HoldsTensors as nest:
        parts = nest.args[0]
        is_text = is_sequence(type(parts)) and isinstance(parts[0], str)
        return Column(_stacked(*nest.args), is_text=is_text)


@translates_memory_errors
def constant(value: TensorLike, dtype: DTypeLike | None = None) -> Tensor:
    """Make a tensor from a copy of `value`.

    Parameters
    ----------
    value : array_like
        Numbers, strings or tensors, in nested lists, an array, a column or a frame.
    dtype : dtype, optional
        By default an array keeps its dtype, and Python's floats and ints take 32 bits unless they
        are too large for that.

    Returns
    -------
    Tensor
        The copy. Gradients flow through it to any tensors in `value`.

    Raises
    ------
    InvalidArgumentError
        If `value` is ragged or holds a null; or if `dtype` would change an integer, make a float an
        integer, or make a finite number infinite.

    Examples
    --------
    >>> mk.constant([1, 2])
    Tensor([1, 2], shape=(2,), dtype=int32)
    >>> mk.constant([1, 2], mk.float64).numpy()
    array([1., 2.])
    """
    try:
        wanted = None if dtype is None else dtypes.as_dtype(dtype)
        ready = value if isinstance(value, Tensor) else convert_common(value, wanted)
        column = _read_for_op(value, wanted) if ready is None else Column(ready)
        tensor = _as_tensor(column, wanted)
        if tensor is column.data and wanted is not None and tensor.dtype != wanted:
            converted = _for_op(tensor._array, wanted)  # unlike an op, this does cast a tensor
            is_followed = is_recorded(tensor) and dtypes.is_numeric(converted.dtype)
            tensor = tensor.astype(converted.dtype) if is_followed else converted
        tensor = retain(tensor)
    except CONVERSION_ERRORS as error:
        raise InvalidArgumentError(f"Cannot make a tensor: {error}") from None
    if wanted is not None and tensor.dtype != wanted:
        raise InvalidArgumentError(
            f"Cannot make a tensor: these {tensor.dtype} values do not convert to {wanted} exactly"
        )
    return tensor


def convert_list(
    values: Any, dtype: DType | None, name: str, may_be_empty: bool = False
) -> list[Tensor]:
    """Convert an op's list of tensors. `dtype` defaults to that of the first."""
    if not isinstance(values, list | tuple) or not (values or may_be_empty):
        wanted = "tensors" if may_be_empty else "one or more tensors"
        raise InvalidArgumentError(
            f"Expected a list of {wanted} for argument '{name}', got {values!r:.80}"
        )
    tensors: list[Tensor] = []
    for value in tuple(values):
        own = tensors[0].dtype if dtype is None and tensors else dtype
        tensors.append(convert(value, own, f"{name}[{len(tensors)}]"))
    return tensors


def as_integers(value: Any, dtype: DType) -> Any:
    """Turn integer tensors of another width into arrays, which an op casts, unlike a tensor."""
    if isinstance(value, list | tuple):
        return [as_integers(each, dtype) for each in value]
    if not isinstance(value, Tensor | TensorSpec) or value.dtype == dtype:
        return value
    if not is_integer(value.dtype):
        return value
    return value.numpy() if isinstance(value, Tensor) else TensorSpec(value.shape, dtype)


def as_operand(value: Any) -> Tensor:
    """A tensor with the dtype that NumPy would give `value`. It may borrow an array."""
    tensor = convert(value, None, "an operand")
    is_python = isinstance(value, int | float) or is_sequence(type(value))
    if not (is_python and isinstance(tensor.dtype, np.dtype)):
        return tensor
    own = np.asarray(snapshot(value)).dtype  # Python's numbers are 64 bits wide there
    return tensor if tensor.dtype == own else convert(value, own, "an operand")


def _convert_general(value: Any, dtype: DType | None) -> Tensor | AbstractTensor:
    """`convert`, for the inputs that have no compiled path."""
    if (inferring or type(value) is TensorSpec) and (abstract := as_abstract(value)) is not None:
        return abstract
    return _for_op(value, None if dtype is UNKNOWN else dtype)


set_general_converter(_convert_general)


def _read_for_op(value: Any, dtype: DType | None) -> Column:
    return read_uncast(value, dtype, Purpose.OP).decoded()


def _for_op(value: Any, dtype: DType | None) -> Tensor:
    return _as_tensor(_read_for_op(value, dtype), dtype)


def _as_tensor(column: Column, dtype: DType | None) -> Tensor:
    data, nulls, is_python = column.data, column.nulls, column.is_python
    if is_time(data.dtype):
        raise TypeError(
            "only the table classes take dates, timestamps and durations; "
            "cast it to numbers or strings"
        )
    if nulls is not None:
        place = f"element {first_flagged(nulls)}" if nulls.ndim else "it"
        raise ValueError(f"{place} is None, NA or masked; fill or drop such entries first")
    if isinstance(data, Tensor):
        return data
    own = own_dtype(data)
    narrow = _NARROW.get(own.kind, []) if is_python else []
    return _in_first_that_fits(
        data, [*([dtype] if isinstance(dtype, np.dtype) else []), *narrow, own]
    )


def _cast(column: Column, dtype: DType | None, purpose: Purpose) -> Column:
    data, unfit = column.data, None
    has_no_nan = dtype is dtypes.string or is_time(dtype)
    if has_no_nan and isinstance(data, np.ndarray) and kind_of(data.dtype) == "f":
        with_nans = column.with_nulls(column.nans())  # a slice of pandas' text may be all NaN
        column = with_nans if with_nans.is_blank else column
    if column.is_blank and (has_no_nan or isinstance(dtype, np.dtype)):
        if column.codes is not None:
            column = column.decoded()
        return column.replace(data=blank(column.data.shape, dtype), is_cast=True)
    if isinstance(data, Tensor):
        return column.replace(is_cast=True)
    if purpose is Purpose.KERAS and data.dtype == object and own_dtype(data) == dtypes.float64:
        unfit = ~are_floats(data)  # each integer stays exact, as it would be in a list of its own
        numbers = np.where(unfit, 0, data).astype(np.float64)
    elif is_time(data.dtype):
        wanted: Any = dtype if are_comparable(data.dtype, dtype) else data.dtype
        numbers, unfit = rescale(data, wanted)
    elif not isinstance(dtype, np.dtype) or is_time(dtype):
        numbers = None
    elif (converted := cast(data, dtype)) is not None:
        numbers, unfit = converted
        if purpose is Purpose.KEYS:  # a rounded key would match another key
            unfit = any_of(unfit, rounded_integers(data, numbers))
    elif purpose.takes_whole_floats and dtype.kind in "iu" and kind_of(own_dtype(data)) == "f":
        floats = data if column.nulls is None else np.where(column.nulls, 0, data)
        try:
            numbers, unfit, nans = cast_whole(floats, dtype)
        except ValueError:
            if column.codes is None:
                raise
            return _cast(column.decoded(), dtype, purpose)  # the bad category may be unused
        column = column.with_nulls(nans)
    else:
        numbers = None
    if unfit is not None and column.nulls is not None:
        unfit = if_any(unfit & ~column.nulls)
    return column.replace(
        data=_in_first_that_fits(data, [own_dtype(data)]) if numbers is None else borrow(numbers),
        is_cast=True,
        unfit=unfit,
        uncast=None if unfit is None else data,
    )


def _in_first_that_fits(numbers: Array, choices: list[np.dtype[Any]]) -> Tensor:
    for dtype in choices:
        converted = cast(numbers, dtype)
        if converted is not None and converted[1] is None:
            return borrow(numbers) if converted[0] is numbers else adopt(converted[0])
    raise ValueError("no dtype holds all of these integers exactly")


def _stacked(nested: Any, dtype: DType) -> Tensor:
    """Stack nested lists that hold tensors of `dtype`, so that a tape records the stacking."""
    if is_sequence(type(nested)) and nested:
        stacked: Any = np.stack([_stacked(part, dtype) for part in nested])
    else:
        stacked = nested if isinstance(nested, Tensor) else constant(nested, dtype)
    if stacked.dtype != dtype:
        raise TypeError(f"tensors are never cast, and these are {dtype} and {stacked.dtype}")
    result: Tensor = stacked
    return result
