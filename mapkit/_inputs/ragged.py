"""Rows of different lengths, and the reading of list columns into them."""

from __future__ import annotations

import math
import sys
from typing import Any, NoReturn

import numpy as np

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._base.messages import CONVERSION_ERRORS, conversion_error
from mapkit._base.times import is_time
from mapkit._inputs.column import Column, Fields, Holder, Rows, UnevenRows
from mapkit._inputs.convert import read, read_uncast
from mapkit._inputs.libraries import arrow_writer, python
from mapkit._inputs.libraries.python import is_null
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.reading import fields_of, is_lists, opened, read_rows
from mapkit._inputs.records import as_matrix, as_records, holds_records, split_fields
from mapkit._inputs.sparse_rows import SparseHolder, read_sparse_rows
from mapkit._inputs.times import to_python
from mapkit._native.recorder import recording, refuse_followed
from mapkit._tensor.inference import TensorSpec
from mapkit.errors import InvalidArgumentError, ResourceExhaustedError

_MOST_DIMENSIONS = 64  # of a NumPy array


@translates_memory_errors
class Ragged(Holder):
    """Rows of different lengths, held as one array of values and the offsets of the rows.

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

    __slots__ = ("_array", "_flat", "_names", "_null_rows", "_splits")
    _array: Any  # `values`, once it has been asked for
    _flat: Any  # what tables read: a Column, Fields, an array that a table gave, or a TensorSpec
    _names: tuple[str, ...] | None  # the columns' names, if the rows were frames
    _null_rows: Array | None
    _splits: Any

    def __init__(self, values: Any, row_splits: Any) -> None:
        self._flat, self._array, self._null_rows = _read_values(values, Purpose.RESULT), None, None
        self._names = None
        splits = read(row_splits, dtypes.int64, "row_splits", Purpose.OP).whole("row_splits")
        if isinstance(splits, TensorSpec):
            self._splits = splits
            return
        self._splits = _checked_splits(splits._array, _count(self._flat))

    @classmethod
    def _of(cls, flat: Any, rows: Rows, names: tuple[str, ...] | None = None) -> Ragged:
        self = cls.__new__(cls)
        self._names = names
        self._flat, self._array, self._splits, self._null_rows = flat, None, *rows
        return self

    @property
    def _held(self) -> Any:
        if self._names is None:
            return self._flat
        return Fields(split_fields(self._flat, len(self._names)), self._names, is_frame=True)

    @property
    def _rows(self) -> Rows:
        return Rows(self._splits, self._null_rows)

    def _with_values(self, values: Any) -> Ragged:
        return self._of(values, self._rows)

    @property
    @translates_memory_errors
    def values(self) -> Array:
        """The rows' values, one row after another. Null numbers are masked."""
        if self._array is None:
            self._array = _as_array(self._flat)
            # Keep only the array, so that writing to it changes the rows. An empty array would
            # forget whether they hold strings.
            if type(self._flat) is Column and self._array.size:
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
        if isinstance(self._flat, TensorSpec) or isinstance(self._splits, TensorSpec):
            raise TypeError("to_list needs real rows, which eval_shape cannot give")
        return python.cut(to_python(_as_array(self._flat)), self._rows)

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

    def _exported(self) -> arrow_writer.Exported:
        if not isinstance(column := _read_values(self._flat, Purpose.VALUES), Column):
            raise TypeError("Only rows of numbers, strings or times go to Arrow")
        return arrow_writer.export(column, self._rows)

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self._exported().__arrow_c_array__()

    def __arrow_array__(self, type: object = None) -> Any:
        return arrow_writer.as_pyarrow(self._exported(), type)

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        return dtypes.refuse_as_array(self, dtype, "use its .values or .padded()")

    def __iter__(self) -> NoReturn:
        raise TypeError("A Ragged is not iterable; .to_list() gives its rows")

    def __reduce__(self) -> tuple[Any, ...]:
        state: dict[str, Any] = {"_null_rows": self._null_rows}
        if self._names is not None:
            state["_names"] = self._names
        return Ragged, (self.values, self._splits), (None, state)

    def __repr__(self) -> str:
        return f"Ragged(values={self.values!r}, row_splits={self._splits!r})"


Ragged.__module__ = "mapkit"  # Pickles then use the public name, which never moves.


@translates_memory_errors
def ragged(rows: Any) -> Ragged:
    """Read rows that may differ in length.

    Parameters
    ----------
    rows : sequence of sequences, list column, jagged tensor or SparseTensor
        The rows: Python's lists or arrays; a list column of Arrow, polars or pandas; a jagged
        torch tensor; or a SparseTensor of rank 2, whose rows lose their gaps and are sorted by
        column. A null row stays null, and has no values.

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
    return as_ragged(rows, "rows", Purpose.RESULT)


ragged.__module__ = "mapkit"


def as_ragged(value: Any, name: str, purpose: Purpose) -> Ragged:
    if isinstance(value, Ragged):
        return value
    if isinstance(value, SparseHolder):
        if purpose is Purpose.RESULT:
            _refuse_followed(value._values)
        items, splits = read_sparse_rows(value, name)
        return Ragged._of(_read_values(items, purpose), Rows(splits))
    if recording and purpose is Purpose.RESULT:
        _refuse_followed(*(value if isinstance(value, list | tuple) else [value]))
    try:
        items, rows = read_rows(value := opened(value), purpose)
        names = _names_of_frames(value) if rows.splits[-1] else None
    except CONVERSION_ERRORS as error:
        raise conversion_error(name, error) from None
    return Ragged._of(_read_values(items, purpose), rows, names)


def _names_of_frames(rows: Any) -> tuple[str, ...] | None:
    """The names of the columns, if each row is a frame. The frames are joined as one matrix."""
    if not isinstance(rows, list | tuple) or python.is_plain_row(python.first_known(rows)):
        return None
    frames = (fields_of(row) for row in rows if getattr(row, "columns", None) is not None)
    names = {frame.names for frame in frames if frame}
    if len(names) > 1:
        raise ValueError("its frames differ in their columns, or in the order of those")
    return names.pop() if names else None


def is_ragged(value: Any) -> bool:
    """Whether the type of `value` is one of rows that may differ in length."""
    try:
        return isinstance(value, Ragged) or is_lists(value)
    except CONVERSION_ERRORS:  # reading the value will raise the error again, with its name
        return False


def unwrap(keys: Any, name: str, width: int | None = None) -> tuple[Any, Holder | None]:
    """Split ragged or sparse keys into flat keys and their holder. Other keys have no holder.

    If each key has `width` parts, then a list of scalars in a column is one key.
    """
    if type(keys) in (list, np.ndarray, Column):
        return keys, None
    if isinstance(keys, Holder):
        return keys._held, keys
    try:
        if not is_lists(keys := opened(keys)):
            return keys, None
        items, rows = read_rows(keys, Purpose.KEYS)
        if width is not None and not holds_records(items, rows, width):
            return as_matrix(items, rows, width, Purpose.KEYS), None
    except CONVERSION_ERRORS as error:
        raise conversion_error(name, error) from None
    holder = Ragged._of(_read_values(items, Purpose.KEYS), rows)
    return holder._held, holder


def _read_values(values: Any, purpose: Purpose) -> Column | Fields | TensorSpec:
    if isinstance(values, TensorSpec):
        return values
    try:
        fields = fields_of(values := opened(values))
        columns = [read_uncast(each, None, purpose) for each in fields or [values]]
        if any(column.data.ndim == 0 for column in columns):
            raise ValueError("it is a scalar")
        if fields and len(set(map(_count, columns))) > 1:
            raise ValueError("its columns differ in length")
    except CONVERSION_ERRORS as error:
        is_uneven = isinstance(error, UnevenRows)
        cause = UnevenRows(UnevenRows.WITHIN_ROWS) if is_uneven else error
        raise conversion_error("the rows' values", cause) from None
    if purpose is Purpose.RESULT:
        _refuse_followed(*(fields or [values]), *(column.data for column in columns))
    return fields.with_columns(each.decoded() for each in columns) if fields else columns[0]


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
        return as_records(arrays, flat.names)
    return flat.to_array() if type(flat) is Column else flat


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
        sample = python.first_known(values.flat)
        if is_default and isinstance(sample, str | bytes | None):
            return "" if sample is None else sample[:0]
        return fill
    if values.dtype.names:
        return np.zeros((), values.dtype) if is_default else np.array(fill, values.dtype)
    if is_time(values.dtype) and (is_default or is_null(fill)):
        return values.dtype.type("NaT")
    filler = read(fill, values.dtype, "fill", Purpose.OP).whole("fill")
    refuse_followed(filler, "the fill of padded rows")
    if filler.dtype != values.dtype or filler.shape not in ((), values.shape[1:]):
        raise InvalidArgumentError(f"fill is {fill!r:.60}, but the values are {values.dtype}")
    return filler._array
