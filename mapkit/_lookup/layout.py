"""Describes a table's keys or values, and converts them on the way in and out.

The ops take only numbers and strings. So TimeLayout passes a date or a duration as an int64 count
of its unit, and ColumnsLayout joins the columns of a key into one string.
"""

import re
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from mapkit import _shapes as shapes
from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array, DType
from mapkit._base.messages import (
    CONVERSION_ERRORS,
    conversion_error,
    format_value,
)
from mapkit._base.times import as_time_dtype, is_time, is_zoned, name_of
from mapkit._inputs import records
from mapkit._inputs.column import Column, Fields, any_of
from mapkit._inputs.convert import read
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.ragged import Ragged
from mapkit._inputs.reading import blank, opened
from mapkit._inputs.times import NAT, are_comparable, find_nat
from mapkit._native.tensor import Tensor, adopt, borrow, from_strings, retain
from mapkit._native.text.fields import join_fields, split_fields
from mapkit._stores.key_codec import KeyCodec
from mapkit._tensor.inference import TensorSpec
from mapkit.errors import DataLossError, InvalidArgumentError
from mapkit.generated import dtype_sets


@dataclass(frozen=True)
class Layout:
    """The dtype and shape of one key or value. Released pickles name this class and its fields."""

    dtype: DType  # as the ops see it
    is_text: bool = False  # strings are valid UTF-8, and come out as str
    shape: tuple[int, ...] = ()

    is_plain: ClassVar[bool] = True  # whether users see the same dtype as the ops

    @staticmethod
    def of(spelling: Any, name: str, shape: tuple[int, ...] = ()) -> "Layout":
        if (time := as_time_dtype(spelling)) is not None:
            return TimeLayout(dtypes.int64, shape=shape, time=name_of(time))
        # NumPy reads a pair of a dtype and a size as one dtype.
        parts = spelling if isinstance(spelling, tuple | list) else ()
        if parts and not (len(parts) == 2 and _is_size(parts[1])):
            return ColumnsLayout.joining([Layout.of(part, name) for part in parts], shape)
        if isinstance(spelling, str) and re.fullmatch("(datetime|timedelta)64", spelling):
            raise InvalidArgumentError(f"{name} needs a unit, as in '{spelling}[s]'")
        dtype = attrs.read_dtype(spelling, name)
        is_numpy_spelling = dtype is dtypes.string and spelling not in (dtype, dtype.name)
        return Layout(dtype, is_numpy_spelling and np.dtype(spelling).kind in "UT", shape)

    @staticmethod
    def of_values(spelling: Any, name: str, shape: tuple[int, ...] = ()) -> "Layout":
        layout = Layout.of(spelling, name, shape)
        if isinstance(layout, ColumnsLayout):
            raise InvalidArgumentError(f"Only keys have several columns, but {name} is {layout}")
        return layout

    @staticmethod
    def of_text(spelling: Any, name: str) -> "Layout":
        """The layout of a column of a text file."""
        if not (layout := Layout.of(spelling, name)).is_plain:
            raise InvalidArgumentError(
                f"{name} cannot be {layout} in a text file; read the file with pandas or polars, "
                "and give a table its columns"
            )
        return layout

    @staticmethod
    def matching(column: Column) -> "Layout":
        """The layout of a column that was read without a requested dtype."""
        if is_time(column.data.dtype):
            return Layout.of(name_of(column.data.dtype), "the dtype")
        return Layout(column.data.dtype, column.is_text)

    @property
    def width(self) -> int | None:
        """How many parts a key has, or None if it is a scalar."""
        return self.shape[0] if self.shape else None

    @property
    def public_dtype(self) -> Any:
        """The dtype as users see it."""
        return self.dtype

    @property
    def name(self) -> str:
        return "str" if self.is_text else self.dtype.name

    @property
    def spelling(self) -> Any:
        """The dtype as JSON can hold it, and as `Layout.of` reads it back."""
        return self.name

    @property
    def kind(self) -> str:
        """A name that is the same for str and bytes, and for all time zones."""
        return re.sub(r"\bstr\b", "string", re.sub(r"(\[\w+), [^]]+]", r"\1, UTC]", self.name))

    def __str__(self) -> str:
        return f"{self.name}{list(self.shape) or ''}"

    def with_shape(self, shape: tuple[int, ...]) -> "Layout":
        return self if shape == self.shape else replace(self, shape=shape)

    def require_dtype_in(
        self, allowed: frozenset[DType], what: str, only_plain: bool = False
    ) -> "Layout":
        """Return self if the dtype is allowed. The op's own error would name one of its attrs."""
        if not dtypes.is_among(self.dtype, allowed) or (only_plain and not self.is_plain):
            names = ", ".join(name for name, each in dtypes.DECLARED.items() if each in allowed)
            raise InvalidArgumentError(f"{what} cannot be {self.name}; use one of {names}")
        return self

    def read(
        self,
        value: Any,
        name: str,
        purpose: Purpose,
        held: str | None = None,
        by_category: bool = False,
    ) -> Column:
        """Convert `value` to this layout, allowing nulls. A cast Column is only checked.

        The ops check dtypes too, but with TensorFlow's less clear messages. In our messages, `name`
        is the argument. `held` is the table's word for the data, as in "the table holds int64
        keys", or None if the argument is a setting.
        """
        is_cast = type(value) is Column and value.is_cast
        if self.shape and not is_cast:
            column = self._read_vectors(value, name, purpose)
        else:
            column = read(value, self.public_dtype, name, purpose, by_category)
        if column.data.dtype is self.dtype and self.is_plain:
            return column
        return self._adapt_dtype(column, is_cast, name, held)

    def _read_vectors(self, value: Any, name: str, purpose: Purpose) -> Column:
        try:
            value = records.as_vectors(opened(value), self.shape[0], purpose)
        except CONVERSION_ERRORS as error:
            raise conversion_error(name, error) from None
        if type(value) is Fields and any(isinstance(each, TensorSpec) for each in value):
            parts = [read(each, self.public_dtype, name, purpose).data for each in value]
            shape = _common_shape(parts, name)
            return Column.of_tensor(TensorSpec(shape and (*shape, len(parts)), parts[0].dtype))
        column = read(value, self.public_dtype, name, purpose)
        if not (isinstance(column.data, Tensor) and all(self.shape) and column.is_blank):
            return column
        # The batch is empty or all null, so it has no axis for the key's width. Add that axis,
        # taking each null as a whole key. A tuple is one key, and has the axis already.
        shape = column.data.shape
        takes_nulls = purpose is Purpose.KEYS and not isinstance(value, tuple | Fields)
        if shape and not any(shape):
            shape = (0,)
        elif takes_nulls and shape[1:] == (1,) and column.is_python:
            shape = shape[:1]
        elif not takes_nulls or len(shape) > 1:
            return column
        nulls = None if column.nulls is None else np.ones(shape + self.shape, bool)
        return column.replace(data=blank(shape + self.shape, column.data.dtype), nulls=nulls)

    def _adapt_dtype(self, column: Column, was_cast: bool, name: str, held: str | None) -> Column:
        if column.data.dtype != self.dtype:
            raise self._dtype_error(column.data.dtype, name, held)
        return column

    def _dtype_error(self, found: DType, name: str, held: str | None) -> InvalidArgumentError:
        kind = "strings" if found is dtypes.string else name_of(found)
        return InvalidArgumentError(
            f"The {name} are {kind}, but the table holds {self.name} {held}."
            if held
            else f"{name} is {name_of(found)}, which does not convert to {self.name} exactly"
        )

    def storable(self, value: Any, name: str, purpose: Purpose, held: str | None = None) -> Any:
        """Convert `value` to a tensor that can be stored, so with no nulls and no invalid text."""
        return self.checked(self.read(value, name, purpose, held).whole(name), name)

    def checked(self, tensor: Any, name: str) -> Any:
        """Return the tensor, or raise if `to_array` could not decode its strings."""
        if self.is_text and isinstance(tensor, Tensor):
            position = tensor._strings.first_not_utf8()
            if position is not None:
                raise InvalidArgumentError(
                    f"{name} holds '{format_value(tensor._strings[position])}', which is not valid "
                    "UTF-8; a dtype of mk.string takes any bytes"
                )
        return tensor

    def checked_keys(self, tensor: Tensor, name: str) -> Tensor:
        """Return keys from saved data, or raise if an insert would have refused them."""
        self.checked(tensor, name)
        return tensor

    def kept(self, value: Any, name: str, purpose: Purpose) -> Any:
        """Like `storable`, but copied if later changes to the caller's array would show in it."""
        return own(self.storable(value, name, purpose))

    def prepare_for_lookup(self, keys: Any) -> Any:
        """Return the keys, in a form that is quicker to read if the layout has one."""
        return keys

    def default(self, value: Any, name: str, held: str | None = None) -> Any:
        """Like `storable`, for a default value. A null becomes NaN or NaT if the dtype has one."""
        column = self.read(value, name, Purpose.RESULT, held)
        if column.nulls is None or (null := self._null) is None:
            return self.checked(column.whole(name), name)
        column.require_present(name, skipped=column.nulls)
        filled = column.data._array.copy()
        filled[column.nulls] = null
        return adopt(filled)

    @property
    def _null(self) -> Any:
        return np.nan if dtypes.kind_of(self.dtype) in "fc" else None

    def spread(self, keys: Column, result: Any) -> Any:
        """Arrange an op's result as the keys were: in an array, ragged rows or a sparse tensor."""
        is_empty_text = (
            self.dtype is dtypes.string and isinstance(result, Tensor) and not result.size
        )
        if is_empty_text and isinstance(
            keys.holder, Ragged
        ):  # an empty array cannot say str or bytes
            return keys.holder._with_values(self.to_column(result))
        return keys.spread(self.to_array(result))

    def to_array(self, result: Any) -> Array:
        """Turn an op's result into a writable array. A TensorSpec stays one."""
        array: Array = result
        if not isinstance(result, Tensor):
            return array
        try:
            if not self.is_text:
                return result._array
            return result._strings.to_array(result.shape, as_text=True)
        except UnicodeDecodeError as error:
            raise DataLossError(f"A table of str holds bytes that are not UTF-8: {error}") from None

    def to_column(self, result: Tensor) -> Column:
        """As `to_array`, but strings stay packed."""
        if self.dtype is dtypes.variant:
            raise InvalidArgumentError("A column cannot hold maps or lists; use lookup")
        if self.dtype is dtypes.string:
            return Column(self.checked(result, "the table"), is_text=self.is_text)
        return Column(self.to_array(result))


@dataclass(frozen=True)
class TimeLayout(Layout):
    """Dates or durations."""

    time: str = ""  # the name of their dtype

    is_plain: ClassVar[bool] = False

    @property
    def public_dtype(self) -> Any:
        return as_time_dtype(self.time)

    @property
    def name(self) -> str:
        return self.time

    @property
    def _null(self) -> Any:
        return NAT

    def _adapt_dtype(self, column: Column, was_cast: bool, name: str, held: str | None) -> Column:
        found, wanted = column.data.dtype, self.public_dtype
        if was_cast and found == self.dtype:
            return column
        if not are_comparable(found, wanted):
            error = self._dtype_error(found, name, held)
            if is_time(found) and found.kind == wanted.kind and is_zoned(found) != is_zoned(wanted):
                advice = "Naive and zoned times never mix: give the naive ones their zone."
                raise InvalidArgumentError(f"{str(error).rstrip('.')}. {advice}")
            raise error
        if isinstance(column.data, TensorSpec):
            return column.replace(data=TensorSpec(column.data.shape, self.dtype))
        return column.replace(data=borrow(column.data._array.view(np.int64)))

    def checked_keys(self, tensor: Tensor, name: str) -> Tensor:
        if find_nat(tensor._array) is not None:
            raise ValueError(f"{name} holds NaT")
        return tensor

    def prepare_for_lookup(self, keys: Any) -> Any:
        """View times as int64, without a search for NaT: NaT is never stored, so it just misses."""
        dtype: Any = getattr(keys, "dtype", None)
        is_plain = is_time(dtype) and dtype.isnative and not isinstance(keys, TensorSpec)
        if is_plain and name_of(dtype) == self.time and not hasattr(keys, "_mask"):
            return Column.of_tensor(borrow(np.asarray(keys).view(np.int64)))
        return keys

    def to_array(self, result: Any) -> Any:
        if isinstance(result, Tensor):
            return result._array.view(self.public_dtype)
        return TensorSpec(result.shape, self.public_dtype)


@dataclass(frozen=True)
class ColumnsLayout(Layout):
    """Keys of several columns. Users get them back as a structured array."""

    columns: tuple[Layout, ...] = ()

    is_plain: ClassVar[bool] = False

    @staticmethod
    def joining(columns: list[Layout], shape: tuple[int, ...] = ()) -> "ColumnsLayout":
        if shape or any(isinstance(column, ColumnsLayout) for column in columns):
            raise InvalidArgumentError("A key of several columns has one scalar in each column")
        for column in columns:
            column.require_dtype_in(dtype_sets.table_key, "A column of the keys")
        return ColumnsLayout(dtypes.string, columns=tuple(columns))

    @property
    def public_dtype(self) -> Any:
        return tuple(column.public_dtype for column in self.columns)

    @property
    def name(self) -> str:
        return f"({', '.join(column.name for column in self.columns)})"

    @property
    def spelling(self) -> Any:
        return [column.spelling for column in self.columns]

    @property
    def width(self) -> int:
        return len(self.columns)

    def with_shape(self, shape: tuple[int, ...]) -> Layout:
        return self.joining(list(self.columns), shape)

    def read(
        self,
        value: Any,
        name: str,
        purpose: Purpose,
        held: str | None = None,
        by_category: bool = False,
    ) -> Column:
        if type(value) is Column and value.is_cast:
            return value
        try:
            fields = records.split_fields(value, len(self.columns))
            count = len(fields)
        except records.WrongColumnCount as wrong:
            count = wrong.args[0]
        except CONVERSION_ERRORS as error:
            raise conversion_error(name, error) from None
        if count != len(self.columns):
            raise InvalidArgumentError(
                f"The {name} have {count} column{'' if count == 1 else 's'}, but the table's "
                f"keys have {len(self.columns)}: {self.name}"
            )
        parts = [
            column.read(field, f"{name} in column {n}", purpose, held and f"{held} there")
            for n, (column, field) in enumerate(zip(self.columns, fields, strict=True))
        ]
        return self._joined(parts, name)

    def _joined(self, parts: list[Column], name: str) -> Column:
        tensors = [part.data for part in parts]
        shape = _common_shape(tensors, name)
        if not all(isinstance(tensor, Tensor) for tensor in tensors):
            return Column.of_tensor(TensorSpec(shape, self.dtype))
        encoded = [KeyCodec(tensor.dtype, ()).encode(tensor) for tensor in tensors]
        return Column(
            from_strings(join_fields(encoded, tensors[0].size), tensors[0].shape),
            nulls=any_of(*(part.nulls for part in parts)),
            is_cast=True,
            unfit=any_of(*(part.unfit for part in parts)),
            fields=tuple(parts),
        )

    def _split(self, keys: Tensor) -> list[Tensor]:
        codecs = [KeyCodec(column.dtype, ()) for column in self.columns]
        try:
            fields = split_fields(keys._strings, [codec.key_bytes or -1 for codec in codecs])
        except ValueError as error:  # only a raw op or a damaged file can have stored it
            raise DataLossError(f"A table of {self.name} keys is damaged: {error}") from None
        return [codec.decode(each, keys.shape) for codec, each in zip(codecs, fields, strict=True)]

    def storable(self, value: Any, name: str, purpose: Purpose, held: str | None = None) -> Any:
        keys = self.read(value, name, purpose, held)
        tensor = keys.whole(name)
        if not keys.fields:
            return self.checked(tensor, name)
        for column, field in zip(self.columns, keys.fields, strict=True):
            column.checked(field.data, name)
        return tensor

    def checked(self, tensor: Any, name: str) -> Any:
        if isinstance(tensor, Tensor):
            for column, part in zip(self.columns, self._split(tensor), strict=True):
                column.checked(part, name)
        return tensor

    def checked_keys(self, tensor: Tensor, name: str) -> Tensor:
        for column, part in zip(self.columns, self._split(tensor), strict=True):
            column.checked_keys(part, name)
        return tensor

    def to_array(self, result: Any) -> Any:
        """A TensorSpec becomes a tuple, with a spec for each column."""
        if not isinstance(result, Tensor):
            return tuple(TensorSpec(result.shape, dtype) for dtype in self.public_dtype)
        pairs = zip(self.columns, self._split(result), strict=True)
        return records.as_records([column.to_array(part) for column, part in pairs])


INT64 = Layout(dtypes.int64)


def _common_shape(tensors: list[Any], name: str) -> Any:
    shape = None
    for tensor in tensors:
        if not shapes.compatible(shape, tensor.shape):
            found = " and ".join(str(each.shape) for each in tensors)
            raise InvalidArgumentError(f"The columns of the {name} differ in shape: {found}")
        shape = shapes.merge(shape, tensor.shape)
    return shape


def _is_size(value: object) -> bool:
    return all(isinstance(each, int) for each in (value if isinstance(value, tuple) else [value]))


def own(tensor: Any) -> Any:
    """Copy a tensor that borrows the caller's array. Anything else is returned as it is."""
    return retain(tensor) if isinstance(tensor, Tensor) else tensor
