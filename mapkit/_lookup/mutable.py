"""Tables that take inserts and removals."""

from __future__ import annotations

from typing import Any

import numpy as np

from mapkit._base import attrs, dtypes
from mapkit._base.attrs import ShapeLike
from mapkit._base.dtypes import DTypeLike, KeyDTypeLike
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._base.messages import out_of_memory
from mapkit._inputs.column import Column
from mapkit._inputs.libraries import library_of
from mapkit._inputs.purpose import Purpose
from mapkit._lookup.accumulating import initial_value, multiply_counts
from mapkit._lookup.base import Table
from mapkit._lookup.initializers import entries_of
from mapkit._lookup.inputs import read_entries, split_into_fields
from mapkit._lookup.layout import Layout, own
from mapkit._lookup.names import ColumnNames, Matcher, names_of
from mapkit._lookup.nulls import skips_nulls, without_nulls
from mapkit._native.table.shortcuts import MutableShortcuts
from mapkit._native.tensor import Tensor, adopt
from mapkit._saving.state import SavedArray, State
from mapkit._shapes import is_integer
from mapkit._tensor.inference import validate
from mapkit.errors import InvalidArgumentError
from mapkit.generated import dtype_sets, table_access, table_creation, table_extensions

_RESERVED = ("empty_key", "deleted_key")


class WritableTable(Table):
    """The base class of mutable tables and embeddings. A call that fails changes nothing."""

    __slots__ = ()

    def remove(self, keys: Any, name: str | None = None) -> None:
        """Remove keys and their values.

        Parameters
        ----------
        keys : array_like
            The keys to remove. Those that are not present are ignored.
        name : str, optional
            Ignored. It is accepted for code ported from TensorFlow.

        Raises
        ------
        InvalidArgumentError
            If the keys do not fit the table's key dtype or key shape.
        FailedPreconditionError
            If the table was loaded with `mmap=True`.

        Examples
        --------
        >>> table = mk.lookup.MutableHashTable(mk.int64, mk.int64, default_value=0)
        >>> table.insert([1, 2], [10, 20])
        >>> table.remove([2, 3])
        >>> len(table)
        1
        """
        try:
            if self._try_remove(keys):
                return
            column = self._read_keys(keys, by_category=False)
            keys = column.data
            if column.absent is not None:
                validate(table_access.LookupTableRemoveV2, self._handle, keys)
                keys = column.only(column.present(self._keys.shape))
            table_access.LookupTableRemoveV2(self._handle, keys)
        except MemoryError as error:
            raise out_of_memory("running WritableTable.remove", error) from None


class MutableTable(WritableTable, MutableShortcuts):
    """The methods that MutableHashTable and DenseHashTable share."""

    __slots__ = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # The compiled `[]=` would bypass a subclass's own `insert`.
        if (
            cls.insert is not MutableTable.insert
            and cls.__setitem__ is MutableShortcuts.__setitem__
        ):
            cls.__setitem__ = MutableTable._set_by_insert  # type: ignore[assignment, method-assign]

    def _set_values(self, value_dtype: DTypeLike, default_value: Any) -> None:
        values = Layout.of_values(value_dtype, "value_dtype")
        default, fields = split_into_fields(default_value, "default_value", "value")
        self._default = own(values.default(default, "default_value"))
        self._values = values.with_shape(self._default.shape)
        if fields is None and len(self._values.shape) == 1:
            fields = library_of(default).as_record(default, self._values.shape[0])
        self._names = ColumnNames(value=names_of(fields))

    def insert(self, keys: Any, values: Any, name: str | None = None) -> None:
        """Insert entries, overwriting existing values. `table[keys] = values` does the same.

        Parameters
        ----------
        keys : array_like
            The keys. If one repeats, its last value wins.
        values : array_like
            One value for each key, or one for all.
        name : str, optional
            Ignored. It is accepted for code ported from TensorFlow.

        Raises
        ------
        InvalidArgumentError
            If a key is null, or the keys or values do not fit the table's dtypes or shapes.
        FailedPreconditionError
            If the table was loaded with `mmap=True`.

        Examples
        --------
        >>> table = mk.lookup.MutableHashTable(str, mk.int64, default_value=0)
        >>> table.insert(["a", "b", "a"], [1, 2, 3])
        >>> table[["a", "b"]]
        array([3, 2])
        """
        try:
            if not self._try_insert(keys, values):
                with Matcher(self._names) as matcher:
                    self._insert(keys, values, matcher)
        except MemoryError as error:
            raise out_of_memory("running MutableTable.insert", error) from None

    def _insert(self, keys: Any, values: Any, matcher: Matcher) -> None:
        column, given = read_entries((self._keys, self._values), keys, values, "values", matcher)
        keys = self._keys.storable(column, "keys", Purpose.KEYS)
        values = self._values.storable(given, "values", Purpose.VALUES)
        if values.shape == self._values.shape and keys.shape != self._keys.shape:
            spec = validate(table_access.LookupTableFindV2, self._handle, keys, values)
            is_real = isinstance(keys, Tensor) and isinstance(values, Tensor)
            values = (
                adopt(np.broadcast_to(values._array, spec.shape), spec.dtype) if is_real else spec
            )
        table_access.LookupTableInsertV2(self._handle, keys, values)

    def update(self, other: Any) -> None:
        """Insert the entries of another table, a mapping or a Series, as `dict.update` does.

        Parameters
        ----------
        other : Table, mapping or pandas.Series
            The entries to insert. They overwrite existing values. To add to those instead, use
            `accumulate(*other.export())`.

        Raises
        ------
        InvalidArgumentError
            If a key is null, or the entries do not fit the table's dtypes or shapes.
        FailedPreconditionError
            If the table was loaded with `mmap=True`.

        Examples
        --------
        >>> table = mk.lookup.MutableHashTable(str, mk.int64, default_value=0)
        >>> table.update({"a": 1, "b": 2})
        >>> table.to_dict()
        {'a': 1, 'b': 2}
        """
        keys, values = entries_of(other)
        if len(other) == 0:
            return
        layouts = self._keys, self._values
        with Matcher(self._names) as matcher:
            parts = read_entries(layouts, keys, values, "values", matcher)
            # `insert` would split vectors into scalars, or take scalars for one vector for all.
            for name, layout, part in zip(("keys", "values"), layouts, parts, strict=True):
                if part.data.shape != (len(other), *layout.shape):
                    raise InvalidArgumentError(
                        f"Expected {name} of {layout}, but each has shape {part.data.shape[1:]}"
                    )
            self.insert(*parts)

    def _set_by_insert(self, keys: Any, values: Any) -> None:
        self.insert(keys, values)

    def _accumulate(self, keys: Any, deltas: Any, op: str, nulls: str) -> None:
        """`accumulate`, for the calls that have no shortcut."""
        with Matcher(self._names) as matcher:
            self._accumulate_by_ops(keys, deltas, op, nulls, matcher)

    def _accumulate_by_ops(
        self, keys: Any, deltas: Any, op: str, nulls: str, matcher: Matcher
    ) -> None:
        skips, values, initial = skips_nulls(nulls), self._values, self._initial_value_for(op)
        column, given = read_entries(
            (self._keys, values), keys, deltas, "deltas", matcher, not self._reserves_keys
        )
        if skips:
            column, given = without_nulls(self._keys, column, values, given)
        deltas = values.storable(given, "deltas", Purpose.VALUES)
        # For categorical keys with one delta, add count * delta once for each category. Floats are
        # added row by row instead, since that product would round differently.
        is_by_category = op != "add" or is_integer(values.dtype)
        if column.codes is not None and deltas.shape == values.shape and is_by_category:
            categories, _, counts = column.tally("keys")
            if (totals := multiply_counts(counts, deltas) if op == "add" else deltas) is not None:
                column, deltas = Column.of_tensor(categories), totals
        arguments = self._handle, self._keys.storable(column, "keys", Purpose.KEYS), deltas, initial
        if op == "add":
            table_extensions.LookupTableAccumulate(*arguments, excludes_lowest=not values.is_plain)
        else:
            table_extensions.LookupTableAccumulateExtreme(*arguments, op)

    def _initial_value_for(self, op: str) -> Tensor:
        """Check that `op` suits the value dtype, and return a new key's starting value."""
        values, default = self._values, self._default
        if not isinstance(op, str) or op not in ("add", "min", "max"):
            raise InvalidArgumentError(f"op must be 'add', 'min' or 'max', got {op!r:.60}")
        if op == "add":
            is_duration = not values.is_plain and values.public_dtype.kind == "m"
            values.require_dtype_in(
                dtype_sets.number, "Values that accumulate", only_plain=not is_duration
            )
        else:
            values.require_dtype_in(dtype_sets.ordered, f"Values that have a {op}")
        return initial_value(op, default, is_time=not values.is_plain)

    def reserve(self, n: int) -> None:
        """Allocate room in advance, so that the table need not grow during inserts.

        Parameters
        ----------
        n : int
            The total number of entries to make room for.

        Raises
        ------
        InvalidArgumentError
            If `n` is negative.
        ResourceExhaustedError
            If there is not enough memory.
        """
        table_extensions.LookupTableReserve(self._handle, attrs.read_int(n, "n"))

    def clear(self) -> None:
        """Remove every entry and free its memory."""
        keys, values = (
            np.empty((0, *layout.shape), dtypes.storage_dtype(layout.dtype))
            for layout in (self._keys, self._values)
        )
        table_access.LookupTableImportV2(self._handle, keys, values)


@translates_memory_errors
class MutableHashTable(MutableTable, kind="MutableHashTable"):
    """A hash table that takes inserts and removals, a batch at a time.

    It is safe to use from several threads, and a call that fails changes nothing.

    Parameters
    ----------
    key_dtype : dtype or tuple of dtype
        An integer, bool, float, string or time dtype; or one for each column of the keys.
    value_dtype : dtype
        Any dtype. Strings come back as `str` with the dtype `str`, and as bytes with `mk.string`.
    default_value : array_like
        The value of a missing key. Every value has its shape.
    name, checkpoint, experimental_is_anonymous : optional
        Ignored. They are accepted for code ported from TensorFlow.
    key_shape : tuple of int, default ()
        `()` for scalar keys, or `(n,)` for keys that are vectors.

    Raises
    ------
    InvalidArgumentError
        If a dtype or `key_shape` is not supported, or the default does not fit `value_dtype`.

    Examples
    --------
    >>> table = mk.lookup.MutableHashTable(str, mk.int64, default_value=[0, 0])
    >>> table["a"] = [1, 2]
    >>> table[["a", "b"]]
    array([[1, 2],
           [0, 0]])
    >>> del table["a"]
    """

    __slots__ = ()

    def __init__(
        self,
        key_dtype: KeyDTypeLike,
        value_dtype: DTypeLike,
        default_value: Any,
        name: str | None = None,
        checkpoint: bool = True,
        experimental_is_anonymous: bool = False,
        *,
        key_shape: ShapeLike = (),
    ) -> None:
        shape: Any = attrs.read_shape(key_shape, "key_shape")
        self._keys = Layout.of(key_dtype, "key_dtype", shape or ())
        self._set_values(value_dtype, default_value)
        self._handle = self._new_handle()


@translates_memory_errors
class DenseHashTable(MutableTable, kind="DenseHashTable"):
    """A mutable hash table with two reserved keys, for code ported from TensorFlow.

    New code can use MutableHashTable, which reserves no keys.

    Parameters
    ----------
    key_dtype, value_dtype : dtype
        The dtypes of the keys and values.
    default_value : array_like
        The value of a missing key: a scalar or a vector. Every value has its shape.
    empty_key, deleted_key : array_like
        Two different keys that may not be looked up, inserted or removed. Every key has their
        shape.
    initial_num_buckets : int, optional
        A power of two, as in TensorFlow. The table grows as needed.
    name, checkpoint, experimental_is_anonymous : optional
        Ignored. They are accepted for code ported from TensorFlow.

    Raises
    ------
    InvalidArgumentError
        If the reserved keys are equal or differ in shape, or another argument is invalid.

    Examples
    --------
    >>> table = mk.lookup.DenseHashTable(mk.int64, mk.int64, 0, empty_key=-1, deleted_key=-2)
    >>> table.insert_or_assign([5], [50])
    >>> table[[5, 6]]
    array([50,  0])
    """

    __slots__ = ()
    _reserves_keys = True

    def __init__(
        self,
        key_dtype: KeyDTypeLike,
        value_dtype: DTypeLike,
        default_value: Any,
        empty_key: Any,
        deleted_key: Any,
        initial_num_buckets: int | None = None,
        name: str | None = None,
        checkpoint: bool = True,
        experimental_is_anonymous: bool = False,
    ) -> None:
        keys = Layout.of(key_dtype, "key_dtype")
        empty = keys.kept(empty_key, "empty_key", Purpose.KEYS)
        reserved = empty, keys.kept(deleted_key, "deleted_key", Purpose.KEYS)
        self._keys = keys.with_shape(reserved[0].shape)
        self._set_values(value_dtype, default_value)
        self._check_dtypes()
        self._handle = table_creation.AnonymousMutableDenseHashTable(
            *reserved, self._values.dtype, self._values.shape, initial_num_buckets
        )

    insert_or_assign = MutableTable.insert
    erase = MutableTable.remove

    @classmethod
    def _saved_arrays(cls, state: State) -> list[SavedArray]:
        keys, *others = super()._saved_arrays(state)
        reserved = [SavedArray(name, keys.dtype, keys.shape, is_setting=True) for name in _RESERVED]
        return [keys, *others, *reserved]

    def _state(self) -> State:
        state = super()._state()
        for name, key in self._handle.reserved_keys.items():
            state.put(name, key)
        return state

    def _empty_handle(self, state: State) -> Tensor:
        empty, deleted = (
            state.copy_of(name, self._keys.dtype, self._keys.shape) for name in _RESERVED
        )
        return table_creation.AnonymousMutableDenseHashTable(
            empty, deleted, self._values.dtype, self._values.shape
        )
