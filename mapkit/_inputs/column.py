"""The one form that every input takes once it has been read."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._base.times import is_time
from mapkit._inputs.times import as_objects
from mapkit._native.categories import spread, tally
from mapkit._native.tensor import Tensor, adopt, from_strings
from mapkit._tensor.selection import select
from mapkit.errors import InvalidArgumentError


class UnevenRows(ValueError):
    """Rows that cannot form an array. A caller that takes ragged rows gives other advice."""

    WITHIN_ROWS = "only the outer rows may do so"

    def __init__(self, advice: str = "mk.ragged(rows).padded() makes them even") -> None:
        super().__init__(f"its rows differ in length; {advice}")


class Rows(NamedTuple):
    """The boundaries at which a flat column is cut into rows."""

    splits: Any  # an int64 vector, or under eval_shape a TensorSpec
    nulls: Array | None = None  # which rows are null; those are empty

    def known_lengths(self) -> Array:
        """The lengths of the rows that are not null."""
        lengths: Array = np.diff(self.splits)
        return lengths if self.nulls is None else lengths[~self.nulls]

    def common_length(self, otherwise: int) -> int:
        """The length of every row that is not null, or `otherwise` if there is no such row."""
        known = self.known_lengths()
        if (known != known[:1]).any():
            raise UnevenRows
        return int(known[0]) if len(known) else otherwise


class Holder:
    """The base class of Ragged and SparseTensor: a flat vector of keys, and a structure over it."""

    __slots__ = ()

    @property
    def _held(self) -> Any:
        """The flat vector, in a form that the converter reads."""
        raise NotImplementedError

    def _with_values(self, values: Any) -> Any:
        """A holder with the same structure over other values."""
        raise NotImplementedError


class Fields(list[Any]):
    """Several columns that go together. Each is anything that the converter reads."""

    def __init__(
        self, columns: Iterable[Any], names: Iterable[Any] | None = None, is_frame: bool = False
    ) -> None:
        super().__init__(columns)
        self.names = None if names is None else tuple(map(str, names))
        self.is_frame = is_frame  # a frame may be read as records or as a matrix

    def with_columns(self, columns: Iterable[Any]) -> Fields:
        return Fields(columns, self.names, self.is_frame)


@dataclass(slots=True, eq=False)
class Column:
    """Data of any rank, with what a tensor cannot hold: nulls, categories and its origin.

    Before the cast, `data` is a NumPy array for numbers and times, and a Tensor for anything else.
    The array may be the caller's own, and holds Python's numbers if no dtype is sure to hold them
    all. After the cast, `data` is always a Tensor or, under eval_shape, a TensorSpec.
    """

    data: Any
    nulls: Array | None = None  # mask of nulls; `data` has a placeholder at each
    is_text: bool = False  # whether the strings came as str rather than bytes
    is_python: bool = False  # whether the input was Python's values, which have no dtype
    codes: Array | None = None  # if given, each row's index into `data`; -1 is the last category
    is_cast: bool = False
    unfit: Array | None = None  # mask of the values that the cast's dtype cannot hold
    uncast: Array | None = None  # the data before the cast, if some of it is unfit
    fields: tuple[Column, ...] = ()  # the columns that were joined into these keys
    holder: Holder | None = None  # the Ragged or SparseTensor that the data came in
    has_promoted_bools: bool = False  # whether bools among other numbers were read as 0 and 1
    is_bools_and_nans: bool = False  # whether all those other numbers are NaN

    @staticmethod
    def of_tensor(tensor: Any) -> Column:
        """Wrap a tensor that needs no cast."""
        return Column(tensor, is_cast=True)

    def replace(self, **changes: Any) -> Column:
        """A faster `dataclasses.replace`; the standard one takes as long as a small lookup."""
        column = Column(
            self.data, self.nulls, self.is_text, self.is_python, self.codes, self.is_cast,
            self.unfit, self.uncast, self.fields, self.holder, self.has_promoted_bools,
            self.is_bools_and_nans,
        )  # fmt: skip
        for name, value in changes.items():
            setattr(column, name, value)
        return column

    @property
    def absent(self) -> Array | None:
        """Mask of the elements that no table could hold: those that are null or `unfit`."""
        return self.nulls if self.unfit is None else any_of(self.nulls, self.unfit)

    @property
    def is_blank(self) -> bool:
        """Whether the column is empty or all null."""
        if self.codes is not None and self.nulls is not None:
            return bool(self.nulls[self.codes].all())
        return 0 in (self.data.shape or ()) or (self.nulls is not None and bool(self.nulls.all()))

    def with_nulls(self, nulls: Array | None) -> Column:
        """The column with this mask added to its nulls."""
        return self if nulls is None else self.replace(nulls=any_of(nulls, self.nulls))

    def nans(self) -> Array | None:
        """Mask of the elements that are NaN, or None if there are none."""
        if self.fields:
            return any_of(*(field.nans() for field in self.fields))
        data = self.data
        if isinstance(data, Tensor) and isinstance(data.dtype, np.dtype):
            data = data._array
        is_inexact = isinstance(data, np.ndarray) and dtypes.kind_of(data.dtype) in "fcO"
        return if_any(data != data) if is_inexact else None

    def at(self, positions: Array) -> Column:
        """The elements of a vector's `data` at these positions."""
        positions = np.array(positions, np.int64)
        positions[positions == -1] += len(self.data)
        data = self.data
        nulls, unfit = (
            None if mask is None else if_any(mask[positions, ...])
            for mask in (self.nulls, self.unfit)
        )
        return self.replace(
            data=select(data, positions) if isinstance(data, Tensor) else data[positions, ...],
            nulls=nulls,
            codes=None,
            unfit=unfit,
            uncast=None if self.uncast is None else self.uncast[positions, ...],
        )

    def reshape(self, shape: tuple[int, ...]) -> Column:
        """Reshape the data and its nulls. The column must have no `unfit` values."""
        data, nulls = self.data, self.nulls
        if not isinstance(data, Tensor):
            data = data.reshape(shape)
        elif data.dtype is dtypes.string:
            data = from_strings(data._strings, shape)
        else:
            data = adopt(data._array.reshape(shape), data.dtype)
        return self.replace(data=data, nulls=None if nulls is None else nulls.reshape(shape))

    def flatten(self) -> Column:
        return self.reshape((self.data.size,))

    def as_matrix(self, rows: Rows, width: int) -> Column:
        """Cut a flat column into rows of one length, which is `width` if every row is null."""
        column = self.decoded()
        shape = (len(rows.splits) - 1, rows.common_length(width), *column.data.shape[1:])
        if rows.nulls is None:
            return column.reshape(shape)
        nulls = np.zeros(shape, bool)
        nulls[rows.nulls] = True
        if not column.data.size:
            return Column(np.zeros(shape, bool), nulls, is_python=True)
        positions = np.zeros(shape, np.int64)
        positions[~rows.nulls] = np.arange(column.data.size).reshape(-1, *shape[1:])
        return column.flatten().at(positions).with_nulls(nulls)

    def decoded(self) -> Column:
        """The same column, with an element for each row in place of categories."""
        if self.codes is None:
            return self
        if self.data.ndim == 1:
            return self.at(self.codes)
        positions = np.arange(self.data.size).reshape(self.data.shape)
        return self.flatten().at(positions[self.codes])

    def spread(self, results: Any) -> Any:
        """Expand a result for each category to one for each row, and put it in the holder."""
        if self.codes is not None:
            results = spread(results, self.codes)
        return results if self.holder is None else self.holder._with_values(results)

    def whole(self, name: str) -> Any:
        """The data as a tensor, with categories expanded. An absent element is an error."""
        column = self.decoded()
        column.require_present(name)
        return column.data

    def require_present(self, name: str, skipped: Array | None = None) -> None:
        """Raise an error that names the first absent element, apart from any that are skipped."""
        for number, field in enumerate(self.fields):
            field.require_present(f"column {number} of {name}", skipped)
        if self.fields:
            return
        if (nulls := without(self.nulls, skipped)) is not None:
            raise InvalidArgumentError(
                f"{name}{first_flagged(nulls)} is null, which a table cannot store"
            )
        if (unfit := without(self.unfit, skipped)) is not None:
            assert self.uncast is not None
            value = self.uncast[unfit][0]
            is_huge = isinstance(value, int) and value.bit_length() > 256
            raise InvalidArgumentError(
                f"{name}{first_flagged(unfit)} is {'huge' if is_huge else value}, which "
                f"{'its unit' if is_time(self.uncast.dtype) else self.data.dtype} cannot hold"
                f"{'' if _is_too_large(value, self.data.dtype) else ' exactly'}"
            )

    def tally(self, name: str) -> tuple[Tensor, Array, Array]:
        """The categories that occur, in order of first sight; their positions; and their counts.

        An absent element is an error, as in `whole`.
        """
        assert self.codes is not None
        positions, counts = tally(self.codes, len(self.data))
        if self.absent is not None and self.absent[positions].any():
            self.whole(name)  # raises an error that names the first such row
        return select(self.data, positions), positions, counts

    def present(self, key_shape: tuple[int, ...]) -> Array:
        """Mask of the keys that have no absent part."""
        absent = self.absent
        assert absent is not None
        return np.asarray(~absent.any(axis=-1) if key_shape else ~absent)

    def only(self, kept: Array) -> Tensor:
        """Select the keys or values that the mask `kept` marks, as `data[kept]` would."""
        positions = np.arange(self.data.size).reshape(self.data.shape)
        return select(self.data, positions[kept])

    def to_array(self) -> Array:
        """Convert for a user. A null is None among objects, NaT among times, and else masked."""
        if self.codes is not None:
            return self.decoded().to_array()
        data: Array = self.data
        if isinstance(tensor := self.data, Tensor):
            is_string = tensor.dtype is dtypes.string
            data = (
                tensor._strings.to_array(data.shape, self.is_text) if is_string else tensor.numpy()
            )
        if self.nulls is None:
            return data
        if data.dtype != object and not is_time(data.dtype):
            return np.ma.masked_array(data, self.nulls)
        filled = data.copy()
        filled[self.nulls] = None
        return filled

    def to_objects(self) -> Array:
        """An array of Python's values, with None for a null."""
        array = self.to_array()
        if is_time(array.dtype):
            return as_objects(array)
        objects = np.asarray(array).astype(object)
        if np.ma.is_masked(array):
            objects[np.ma.getmaskarray(array)] = None
        return objects


def categorical(categories: Column, codes: Array) -> Column:
    """Make a column from one or more categories and a code for each row. Code -1 is a null."""
    count = len(categories.data)
    if codes.min() == -1:  # a null is then a category of its own, the last
        with_extra = categories.at(np.arange(count + 1) % count)
        categories = with_extra.with_nulls(np.arange(count + 1) == count)
    column = categories.replace(codes=codes)
    return column if codes.max() >= 0 else column.decoded()  # nulls alone suit a table of any dtype


def any_of(*masks: Array | None) -> Array | None:
    """The union of these masks. None stands for a mask that is all False."""
    given = [mask for mask in masks if mask is not None]
    return np.asarray(functools.reduce(np.logical_or, given)) if given else None


def if_any(mask: Array | None) -> Array | None:
    """The mask, or None if it is all False."""
    return np.asarray(mask) if mask is not None and np.any(mask) else None


def first_flagged(flags: Array) -> str:
    """The index of the first True, as text such as "[1, 0]". It is empty for a scalar."""
    return str([int(each) for each in np.unravel_index(flags.argmax(), flags.shape)] or "")


def without(mask: Array | None, skipped: Array | None) -> Array | None:
    """`mask`, cleared where `skipped` is set. `skipped` may lack its last axes."""
    if mask is None or skipped is None:
        return if_any(mask)
    return if_any(mask & ~skipped.reshape(skipped.shape + (1,) * (mask.ndim - skipped.ndim)))


def _is_too_large(value: Any, dtype: Any) -> bool:
    """Whether `value` is a float that would be infinite in the float `dtype`."""
    is_float = isinstance(value, float | complex | np.inexact)
    if not (is_float or dtypes.is_bfloat16_class(type(value))) or dtypes.kind_of(dtype) not in "fc":
        return False
    with np.errstate(over="ignore"):
        return bool(np.isinf(np.asarray(value).astype(dtype)))
