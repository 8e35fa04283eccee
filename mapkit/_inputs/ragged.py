"""Rows of different lengths, and the reading of list columns into them."""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

import numpy as np

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._base.messages import CONVERSION_ERRORS, conversion_error
from mapkit._base.times import is_time
from mapkit._inputs.arrow import is_arrow, read_arrow_rows
from mapkit._inputs.arrow_export import export_lists
from mapkit._inputs.column import Column, Fields
from mapkit._inputs.convert import read, read_column
from mapkit._inputs.libraries import is_from, is_plain_iterable
from mapkit._inputs.python_values import is_null
from mapkit._inputs.records import as_records, record_fields, to_python
from mapkit._native.recorder import refuse_followed
from mapkit._native.sequences import flatten_rows
from mapkit._tensor.inference import TensorSpec
from mapkit.errors import InvalidArgumentError, ResourceExhaustedError

_MOST_DIMENSIONS = 64  # of a NumPy array


@translates_memory_errors
class Ragged:
    """Rows of different lengths, held as one array of values and the places where it is cut.

    `mapkit.ragged` makes one from a list of rows. A table that is given one as its keys answers
    with another. pyarrow and polars read it as a list column, without a Python object for each row.

    Parameters
    ----------
    values : array_like
        The rows' values, one row after another.
    row_splits : array_like of int
        Row `i` is `values[row_splits[i]:row_splits[i + 1]]`.

    Raises
    ------
    InvalidArgumentError
        Unless `row_splits` starts at 0, never falls, and ends at the number of values.

    Examples
    --------
    >>> rows = mk.Ragged([7, 8, 9], row_splits=[0, 2, 2, 3])
    >>> len(rows), rows.to_list()
    (3, [[7, 8], [], [9]])
    """

    __slots__ = ("_array", "_flat", "_null_rows", "_splits")
    _array: Any  # `values`, once it has been asked for
    _flat: Any  # what tables read: a Column, Fields, an array that a table gave, or a TensorSpec
    _null_rows: Array | None
    _splits: Any

    def __init__(self, values: Any, row_splits: Any) -> None:
        self._flat, self._array, self._null_rows = _read_values(values), None, None
        splits = read(row_splits, dtypes.int64, "row_splits").whole("row_splits")
        if isinstance(splits, TensorSpec):
            self._splits = splits
            return
        self._splits = _checked_splits(splits._array, _count(self._flat))

    @classmethod
    def _of(cls, flat: Any, splits: Any, null_rows: Array | None) -> Ragged:
        self = cls.__new__(cls)
        self._flat, self._array, self._splits, self._null_rows = flat, None, splits, null_rows
        return self

    def _with_values(self, values: Any) -> Ragged:
        return self._of(values, self._splits, self._null_rows)

    @property
    @translates_memory_errors
    def values(self) -> Array:
        """The rows' values, one row after another. Null numbers are masked."""
        if self._array is None:
            self._array = _as_array(self._flat)
            if type(self._flat) is Column:  # so that a change to the array is a change to the rows
                self._flat = self._array
        values: Array = self._array
        return values

    @property
    def row_splits(self) -> Array:
        """A read-only int64 vector: row `i` is `values[row_splits[i]:row_splits[i + 1]]`."""
        splits: Array = self._splits
        if isinstance(splits, np.ndarray):
            splits = splits.view()
            splits.flags.writeable = False
        return splits

    def __len__(self) -> int:
        return len(self._splits) - 1

    def to_list(self) -> list[Any]:
        """Return the rows as Python's lists.

        Returns
        -------
        list of list
            One list for each row, or None for a null row.
        """
        items = _as_python(self._flat)
        rows: list[Any] = [items[a:b] for a, b in itertools.pairwise(self._splits.tolist())]
        for row in np.flatnonzero(self._null_rows).tolist() if self._null_rows is not None else ():
            rows[row] = None
        return rows

    def padded(self, length: int | None = None, fill: Any = 0) -> Array:
        """Return the rows as one array, filled out on the right.

        Parameters
        ----------
        length : int, optional
            The length of every row. Longer rows are cut short. The default is that of the longest.
        fill : scalar, default 0
            What fills out a short row. Among strings the default is "", and among times NaT.

        Returns
        -------
        numpy.ndarray
            An array with a row for each row, of the values' dtype.

        Raises
        ------
        InvalidArgumentError
            If `length` is negative, or the values' dtype cannot hold `fill`.
        ResourceExhaustedError
            If the array is too large to allocate.

        Examples
        --------
        >>> mk.ragged([[7, 8, 9], [6]]).padded(2, fill=-1)
        array([[ 7,  8],
               [ 6, -1]])
        """
        values, lengths = self.values, np.diff(self._splits)
        length = int(lengths.max(initial=0)) if length is None else attrs.read_int(length, "length")
        if length < 0:
            raise InvalidArgumentError(f"length must be at least 0, got {length}")
        filler, shape = _filler(fill, values), (len(self), length, *values.shape[1:])
        _check_padded_shape(shape, values.itemsize)
        if 0 in shape:  # the mask below would still be as long as `length`
            return np.empty_like(values, shape=shape)
        result = np.empty_like(values, shape=shape)
        result[...] = filler
        is_kept = np.arange(length) < lengths[:, None]
        if lengths.max(initial=0) > length:
            values = values[(self._splits[:-1, None] + np.arange(length))[is_kept]]
        result[is_kept] = values
        return result

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        flat = self._flat
        column = flat if isinstance(flat, Column) else _read_values(flat)
        if not isinstance(column, Column):
            raise TypeError("Only rows of numbers, strings or times go to Arrow")
        return export_lists(column, self._splits, self._null_rows).__arrow_c_array__()

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        return dtypes.refuse_as_array(self, dtype, "use its .values or .padded()")

    def __iter__(self) -> NoReturn:
        raise TypeError("A Ragged is not iterable; .to_list() gives its rows")

    def __reduce__(self) -> tuple[Any, ...]:
        return Ragged, (self.values, self._splits), (None, {"_null_rows": self._null_rows})

    def __repr__(self) -> str:
        return f"Ragged(values={self.values!r}, row_splits={self._splits!r})"


Ragged.__module__ = "mapkit"  # Pickles then use the public name, which never moves.


@translates_memory_errors
def ragged(rows: Any) -> Ragged:
    """Read rows that may differ in length.

    Parameters
    ----------
    rows : sequence of sequences, list column or jagged tensor
        The rows: Python's lists or arrays; a list column of Arrow, polars or pandas; or a jagged
        torch tensor. A null row is kept as such, and has no values.

    Returns
    -------
    Ragged
        The same rows.

    Raises
    ------
    InvalidArgumentError
        If a row is not a sequence, or the values are not of one kind.

    Examples
    --------
    >>> table = mk.lookup.StaticHashTable({"a": 1, "b": 2}, default_value=0)
    >>> found = table[mk.ragged([["a", "z"], [], ["b"]])]
    >>> found.values, found.row_splits
    (array([1, 0, 2]), array([0, 2, 2, 3]))
    """
    if isinstance(rows, Ragged):
        return rows
    try:
        flat, splits, null_rows = _read_rows(rows)
    except CONVERSION_ERRORS as error:
        raise conversion_error("rows", error) from None
    return Ragged._of(_read_values(flat), splits, null_rows)


ragged.__module__ = "mapkit"


def is_jagged(value: Any) -> bool:
    return is_from("torch", value, "Tensor") and bool(value.is_nested)


def is_list_column(value: Any) -> bool:
    """Whether it is a column of pandas, polars or pyarrow with a list in each row."""
    if is_from("pandas", value, "Series"):
        if value.dtype == object:
            first = next(itertools.filterfalse(is_null, np.asarray(value)), None)
            return isinstance(first, list | np.ndarray) and getattr(first, "ndim", 1) > 0
        kind = getattr(value.dtype, "pyarrow_dtype", None)
    elif is_from("pyarrow", value, "Array", "ChunkedArray"):
        kind = value.type
    else:
        return is_from("polars", value, "Series") and hasattr(value.dtype, "inner")
    return hasattr(kind, "value_field")


def as_matrix(rows: Ragged) -> Column | Fields | None:
    """The values with an axis for the rows, if those all have one length and none is null."""
    lengths = np.diff(rows._splits)
    if rows._null_rows is not None or (lengths != lengths[:1]).any():
        return None

    def reshaped(flat: Column) -> Column:
        column = flat.decoded()
        return column.reshape((len(rows), int(lengths[:1].sum()), *column.data.shape[1:]))

    flat = rows._flat
    return Fields(map(reshaped, flat)) if type(flat) is Fields else reshaped(flat)


def as_vectors(value: Any, width: int) -> Column | None:
    """A matrix, if some of the rows are null and all the others have this length."""
    try:
        rows = ragged(value)
    except InvalidArgumentError:
        return None
    flat, nulls = rows._flat, rows._null_rows
    if nulls is None or nulls.all() or type(flat) is not Column or flat.data.ndim != 1:
        return None
    if (np.diff(rows._splits)[~nulls] != width).any():
        return None
    positions = np.where(nulls, 0, rows._splits[:-1])[:, None] + np.arange(width)
    return flat.decoded().at(positions).with_nulls(np.repeat(nulls[:, None], width, axis=1))


def _read_rows(rows: Any) -> tuple[Any, Array, Array | None]:
    if is_jagged(rows):
        if str(rows.layout) != "torch.jagged" or rows.lengths() is not None:
            return _read_rows([row.numpy(force=True) for row in rows.unbind()])
        offsets = rows.offsets().numpy(force=True).astype(np.int64)
        return rows.values()[offsets[0] : offsets[-1]], offsets - offsets[0], None
    if is_from("pandas", rows, "Series", "Index"):
        is_in_arrow = hasattr(rows.dtype, "pyarrow_dtype")
        rows = rows.array.__arrow_array__() if is_in_arrow else rows.tolist()
    elif is_from("polars", rows, "Series") and str(rows.dtype) == "Object":
        rows = rows.to_list()
    if is_arrow(rows):
        return read_arrow_rows(rows)
    if isinstance(rows, str | bytes | Mapping) or not isinstance(rows, Iterable):
        raise TypeError(f"expected a sequence of rows, got {type(rows).__name__}")
    given = tuple(rows)
    kinds = set(map(type, given))
    if kinds <= {list, tuple, type(None)}:
        return flatten_rows(given)
    parts = given if kinds == {np.ndarray} else tuple(map(_as_row, given))
    arrays = [part for part in parts if part is not None and getattr(part, "size", 1) > 0]
    forms = {(getattr(part, "dtype", None), getattr(part, "shape", ())[1:]) for part in arrays}
    if len(forms) != 1 or not all(type(part) is np.ndarray and part.ndim for part in arrays):
        return flatten_rows(tuple(None if part is None else _as_list(part) for part in parts))
    nulls = np.array([part is None for part in parts])
    splits = np.cumsum([0, *(0 if part is None else len(part) for part in parts)], dtype=np.int64)
    return np.concatenate(arrays).view(arrays[0].dtype), splits, nulls if nulls.any() else None


def _as_row(row: Any) -> Any:
    """An array or a list, or None for a null."""
    if is_null(row):
        return None
    if isinstance(row, np.ndarray | list | tuple):
        return row
    if isinstance(row, str | bytes | Mapping) or not isinstance(row, Iterable):
        raise TypeError(f"a row must be a sequence, not {type(row).__name__}")
    _refuse_followed(row)
    return list(row) if is_plain_iterable(row) else read_column(row, None).to_array()


def _as_list(row: Any) -> Any:
    if not isinstance(row, np.ndarray):
        return list(row)
    if row.ndim == 0:
        raise TypeError("a row must be a sequence, not a scalar")
    return to_python(row)


def _read_values(values: Any) -> Column | Fields | TensorSpec:
    if isinstance(values, TensorSpec):
        return values
    try:
        values = list(values) if is_plain_iterable(values) else values
        fields = record_fields(values)
        columns = [read_column(each, None, keeps_codes=not fields) for each in fields or [values]]
        if any(column.data.ndim == 0 for column in columns):
            raise ValueError("it is a scalar")
    except CONVERSION_ERRORS as error:
        raise conversion_error("the rows' values", error) from None
    _refuse_followed(*(fields or [values]), *(column.data for column in columns))
    return Fields(columns) if fields else columns[0]


def _refuse_followed(*values: Any) -> None:
    for each in values:
        refuse_followed(each, "put in a Ragged", "A SparseTensor or a TensorList keeps gradients.")


def _count(flat: Column | Fields | TensorSpec) -> int | None:
    if isinstance(flat, TensorSpec):
        return flat.shape[0] if flat.shape else None
    column: Column = flat[0] if isinstance(flat, Fields) else flat
    return len(column.data if column.codes is None else column.codes)


def _checked_splits(given: Array, count: int | None) -> Array:
    splits = given.copy()
    if splits.dtype.kind not in "iu" or splits.ndim != 1 or not len(splits):
        raise InvalidArgumentError(
            f"row_splits must be a vector of integers that is not empty, got {given!r:.60}"
        )
    if splits[0] != 0 or (splits[1:] < splits[:-1]).any() or count not in (None, splits[-1]):
        raise InvalidArgumentError(
            f"row_splits must rise from 0 to the number of values, {count}; got {given!r:.60}"
        )
    return splits.astype(np.int64, copy=False)


def _as_array(flat: Any) -> Any:
    if type(flat) is Fields:
        arrays = [c.to_array() if c.nulls is None else c.to_objects() for c in flat]
        return as_records(arrays)
    return flat.to_array() if type(flat) is Column else flat


def _as_python(flat: Any) -> list[Any]:
    items: list[Any] = to_python(_as_array(flat))
    return items


def _check_padded_shape(shape: tuple[int, ...], item_bytes: int) -> None:
    if len(shape) > _MOST_DIMENSIONS:
        raise InvalidArgumentError(
            f"Padded rows would have rank {len(shape)}, over the limit of {_MOST_DIMENSIONS}"
        )
    if math.prod(filter(None, (*shape, item_bytes))) > sys.maxsize:  # NumPy's rule, even if empty
        raise ResourceExhaustedError(
            f"Padded rows of shape {shape} are too large for any array; pass a smaller length"
        )


def _filler(fill: Any, values: Array) -> Any:
    is_default = type(fill) is int and fill == 0
    if values.dtype == object:
        sample = next(itertools.filterfalse(is_null, values.flat), "")
        return sample[:0] if is_default and isinstance(sample, str | bytes) else fill
    if values.dtype.names:
        return np.zeros((), values.dtype) if is_default else np.array(fill, values.dtype)
    if is_time(values.dtype) and (is_default or is_null(fill)):
        return values.dtype.type("NaT")
    filler = read(fill, values.dtype, "fill").whole("fill")
    refuse_followed(filler, "the fill of padded rows")
    if filler.dtype != values.dtype or filler.shape not in ((), values.shape[1:]):
        raise InvalidArgumentError(f"fill is {fill!r:.60}, but the values are {values.dtype}")
    return filler._array
