"""Reads any array-like for the classes. Unlike an op, they know of nulls, and of numbers that no
key can equal."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType
from mapkit._native.tensor import Tensor, adopt, from_strings
from mapkit._native.text.packing import pack, pack_integers, snapshot
from mapkit._native.text.strings import take
from mapkit._tensor.convert import coerce, convert, overflowed
from mapkit._tensor.inference import TensorSpec, as_abstract, inferring
from mapkit.errors import InvalidArgumentError, ResourceExhaustedError


class Batch(NamedTuple):
    tensor: Any  # a Tensor; under eval_shape, it may be a spec or a list of them
    absent: Array | None = None  # where `tensor` has a placeholder for what its dtype cannot hold
    fault: tuple[Array, object] | None = None  # those of one kind, and the first: None for a null
    is_text: bool = False  # whether it came as str; only known if no dtype was asked for

    def whole(self, name: str) -> Any:
        """The tensor, for a use that cannot pass over anything."""
        if self.absent is None:
            return self.tensor
        assert self.fault is not None
        where, number = self.fault
        place = [int(each) for each in np.unravel_index(where.argmax(), where.shape)] or ""
        if number is None:
            raise InvalidArgumentError(f"{name}{place} is null, which a table cannot store")
        shown = "huge" if isinstance(number, int) and number.bit_length() > 256 else number
        raise InvalidArgumentError(
            f"{name}{place} is {shown}, which {self.tensor.dtype} cannot hold exactly"
        )

    def present(self, key_shape: tuple[int, ...]) -> Array:
        """For each key, whether it has no absent part."""
        assert self.absent is not None
        return np.asarray(~self.absent.any(axis=-1) if key_shape else ~self.absent)

    def only(self, kept: Array) -> Tensor:
        """The keys that `present` marked, in a vector."""
        positions = np.arange(self.tensor.size).reshape(self.tensor.shape)
        return select(self.tensor, positions[kept])


def select(tensor: Tensor, positions: Array) -> Tensor:
    """The elements at these flat positions. Strings stay packed."""
    if tensor.dtype is dtypes.string:
        return from_strings(take(*tensor._strings.buffers(), positions.ravel()), positions.shape)
    return adopt(tensor._array.reshape(-1)[positions])


def read(value: Any, dtype: DType | None, name: str) -> Batch:
    """`value` in `dtype` if that is of its kind, or else in its own, for the op to refuse."""
    if type(value) is np.ndarray and value.dtype is dtype:
        return Batch(convert(value, dtype, name))
    if isinstance(value, Tensor | TensorSpec) or (inferring and as_abstract(value)):
        return Batch(value)
    try:
        return _read(value, dtype, name)
    except MemoryError as error:
        raise ResourceExhaustedError(f"Out of memory while converting {name}") from error
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidArgumentError(f"Cannot convert {name} to a tensor: {error}") from None


def _read(value: Any, dtype: DType | None, name: str) -> Batch:
    given, nulls, is_text = _unwrap(value)
    try:
        data, unfit = _coerce(given, dtype), None
        if _needs_a_closer_look(data, dtype, nulls):
            data, nulls, unfit = _read_objects(given, dtype, nulls) or (data, nulls, None)
    except (TypeError, ValueError):
        mended = _read_objects(given, dtype, nulls)
        if mended is None:
            raise
        data, nulls, unfit = mended
    is_foreign = isinstance(dtype, np.dtype) and data.dtype != dtype
    if is_foreign and isinstance(data, np.ndarray) and _is_narrowable(data.dtype, dtype):
        data, changed = _narrowed(data, dtype)
        unfit = changed if unfit is None else changed | unfit
    tensor = convert(data, dtype, name)
    is_text = is_text or (dtype is None and isinstance(_first_leaf(given), str))
    if nulls is not None and nulls.any():
        return Batch(
            tensor, np.asarray(nulls | (False if unfit is None else unfit)), (nulls, None), is_text
        )
    if unfit is not None and unfit.any():
        return Batch(
            tensor,
            np.asarray(unfit),
            (unfit, np.asarray(snapshot(given), object)[unfit][0]),
            is_text,
        )
    return Batch(tensor, is_text=is_text)


def _needs_a_closer_look(data: Tensor | Array, dtype: DType | None, nulls: Array | None) -> bool:
    """Nulls alone have any dtype, and floats stay wide beside an integer that would round."""
    if dtype is None or data.dtype == dtype:
        return False
    if nulls is not None and nulls.all():
        return True
    is_float = isinstance(data, np.ndarray) and data.dtype.kind == "f"
    return is_float and (
        dtype.kind in "fc" if isinstance(dtype, np.dtype) else bool(np.isnan(data).all())
    )


def _read_objects(
    given: Any, dtype: DType | None, nulls: Array | None
) -> tuple[Tensor | Array, Array, Array] | None:
    """The slow way: the data, its nulls and its unfit integers. None if it has neither."""
    objects = np.array(snapshot(given), object)
    kinds = np.fromiter(map(id, map(type, objects.flat)), np.intp, objects.size).reshape(
        objects.shape
    )
    nulls = np.array((kinds == id(NoneType)) | (False if nulls is None else nulls))
    unfit = np.zeros(objects.shape, bool)
    others = np.asarray(~np.isin(kinds, [id(str), id(bytes), id(NoneType)]))
    keeps_nan = isinstance(dtype, np.dtype) and dtype.kind in "fc"
    nulls[others] |= np.array([_is_null(item, keeps_nan) for item in objects[others]], bool)
    unfit[others] = [_is_unfit_integer(item, dtype) for item in objects[others]]
    if not (nulls | unfit).any():
        return None
    objects[nulls | unfit] = b"" if dtype is dtypes.string else _blank_like(objects[~nulls])
    return coerce(objects, dtype, narrows=False), nulls, unfit


def _unwrap(value: Any) -> tuple[Any, Array | None, bool]:
    """Arrays, tensors or Python's own values; their nulls; whether they are known to be text."""
    if type(value) in (list, str, int, np.ndarray):
        return value, None, False
    pandas, torch = sys.modules.get("pandas"), sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        wide = value.float() if value.dtype == torch.bfloat16 else value
        return wide.numpy(force=True), None, False
    if pandas and isinstance(value, pandas.DataFrame):
        return value.to_numpy(None if len(set(value.dtypes)) == 1 else object), None, False
    if pandas and isinstance(
        value, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray
    ):
        if isinstance(value.dtype, np.dtype | pandas.SparseDtype):
            column = np.asarray(value)
            has_rows = isinstance(next(column.flat, None), list | tuple | np.ndarray)
            return column.tolist() if has_rows else column, None, False
        value = pandas.Series(value, copy=False)
        if not (sys.modules.get("pyarrow") and hasattr(value, "__arrow_c_stream__")):
            return np.asarray(value.astype(object)), None, False
    if hasattr(value, "as_py"):  # an Arrow scalar, which NumPy may take for a buffer of bytes
        return value.as_py(), None, False
    if hasattr(value, "__arrow_c_array__") or hasattr(value, "__arrow_c_stream__"):
        from mapkit._tensor.arrow import read_arrow

        return read_arrow(value)
    if isinstance(value, np.ndarray):
        has_mask = hasattr(value, "_mask")
        return np.asarray(value), np.ma.getmaskarray(value) if has_mask else None, False
    is_collection = isinstance(value, Iterable) and not isinstance(value, Sequence | Mapping)
    return list(value) if is_collection and not hasattr(value, "__array__") else value, None, False


def _coerce(value: Any, dtype: DType | None) -> Tensor | Array:
    if isinstance(value, Tensor):
        return value
    is_scalar = type(value) in (str, int)
    if is_scalar or (type(value) is list and value):
        items = [value] if is_scalar else value
        if type(items[0]) is not int and (strings := pack(items)) is not None:
            return from_strings(strings, () if is_scalar else (len(strings),))
        if (integers := pack_integers(items)) is not None:
            value = integers.reshape(()) if is_scalar else integers
            if dtype is dtypes.int64:
                return adopt(value)
    return coerce(value, dtype, narrows=False)


def _is_null(item: Any, keeps_nan: bool) -> bool:
    if isinstance(item, float):
        return item != item and not keeps_nan  # NaN is pandas' null among strings
    return item is None or type(item).__name__ in ("NAType", "MaskedConstant")


def _is_unfit_integer(item: Any, dtype: DType | None) -> bool:
    if not isinstance(item, int | np.integer) or not isinstance(dtype, np.dtype):
        return False
    try:
        with np.errstate(over="ignore"):
            return bool(np.array(int(item), dtype).item() != int(item))
    except OverflowError:
        return True


def _blank_like(objects: Array) -> object:
    return b"" if isinstance(next(objects.flat, 0), str | bytes) else False


def _is_narrowable(source: np.dtype[Any], target: Any) -> bool:
    return source.kind in "iu" or source.kind + target.kind in ("ff", "fc", "cc")


def _narrowed(numbers: Array, dtype: Any) -> tuple[Array, Array]:
    """The numbers in `dtype`, and where that changed an integer or overflowed a float."""
    with np.errstate(over="ignore"):
        converted = numbers.astype(dtype)
    if numbers.dtype.kind in "fc":
        return converted, overflowed(numbers, converted)
    if dtype.kind in "iu":
        return converted, (numbers < np.iinfo(dtype).min) | (numbers > np.iinfo(dtype).max)
    return converted, np.asarray(converted.astype(object) != numbers.astype(object))


def _first_leaf(value: Any) -> Any:
    while isinstance(value, Sequence) and not isinstance(value, str | bytes) and value:
        value = value[0]
    return next(value.flat, None) if isinstance(value, np.ndarray) else value
