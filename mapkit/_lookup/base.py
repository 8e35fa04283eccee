"""The base class of all tables: lookups, size, export and saved state."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, overload

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._base.messages import out_of_memory
from mapkit._inputs.column import Column, Rows
from mapkit._inputs.libraries import library_of
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.ragged import Ragged, as_ragged, is_ragged
from mapkit._inputs.reading import is_lists, require_aligned
from mapkit._inputs.times import to_python
from mapkit._kernels.table_access import refuse_followed_default
from mapkit._lookup import entries
from mapkit._lookup.inputs import open_keys, read_keys, read_values
from mapkit._lookup.layout import INT64, Layout
from mapkit._lookup.misses import Missing, refuses_misses, require_found
from mapkit._lookup.names import ColumnNames, Matcher
from mapkit._lookup.saved_form import put_entries, restore_entries
from mapkit._native.categories import spread
from mapkit._native.table.shortcuts import Shortcuts
from mapkit._native.tensor import Tensor, adopt
from mapkit._saving.saveable import Saveable
from mapkit._saving.state import SavedArray, State
from mapkit._stores.protocols import Store
from mapkit._tensor.inference import TensorSpec, is_inferring, validate
from mapkit.errors import InvalidArgumentError, OpError
from mapkit.generated import dtype_sets, table_access, table_creation, table_extensions

if TYPE_CHECKING:
    from mapkit._inputs.libraries import protocols as kinds


class Table(Shortcuts, Saveable):
    """The base class of all tables and embeddings, for `isinstance` and for annotations.

    Its methods take array-likes and return new NumPy arrays, or TensorSpecs under `eval_shape`.

    Examples
    --------
    >>> isinstance(mk.lookup.Vocabulary(str), mk.lookup.Table)
    True
    """

    __slots__ = ("__dict__", "__weakref__", "_file", "_keys", "_names", "_values")
    _is_mutable: ClassVar[bool] = True
    _reserves_keys: ClassVar[bool] = False
    _shows_entries: ClassVar[bool] = True
    _keys: Layout
    _values: Layout
    _names: ColumnNames
    if not TYPE_CHECKING:  # a subclass may have two compiled bases; only this __new__ is safe
        __new__ = Shortcuts.__new__

    def __init__(self) -> None:
        raise TypeError(
            "Table is only a base class; make a StaticHashTable or another of its kinds"
        )

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # The compiled `in` and `[]` would bypass a subclass's own `contains` and `lookup`.
        if cls.contains is not Table.contains and cls.__contains__ is Shortcuts.__contains__:
            cls.__contains__ = Table._contains_one  # type: ignore[assignment, method-assign]
        if cls.lookup is not Table.lookup and cls.__getitem__ is Shortcuts.__getitem__:
            cls.__getitem__ = Table._look_up  # type: ignore[assignment, method-assign]

    @property
    def resource_handle(self) -> Tensor:
        """The handle to pass for this table to the ops in `mapkit.raw_ops`."""
        handle: Tensor = self._handle
        return handle

    @property
    def key_dtype(self) -> DType | Any:
        """The dtype of the keys; for keys of several columns, a tuple of dtypes."""
        return self._keys.public_dtype

    @property
    def value_dtype(self) -> DType:
        """The dtype of the values."""
        dtype: DType = self._values.public_dtype
        return dtype

    @property
    def nbytes(self) -> int:
        """The bytes in memory or mapped. A value that is a Python object counts as 8 bytes."""
        return self._store.nbytes

    @property
    def _store(self) -> Store:
        if type(self._handle) is TensorSpec:
            raise TypeError("A table that was made under eval_shape has no entries")
        store: Store = self._handle.store
        return store

    if TYPE_CHECKING:

        @overload
        def lookup(  # type: ignore[overload-overlap]
            self,
            keys: kinds.HolderT,
            default: Any = None,
            *,
            missing: Missing = "default",
            dynamic_default_values: Any = None,
            name: str | None = None,
        ) -> kinds.HolderT: ...
        @overload
        def lookup(
            self,
            keys: kinds.MaybeListsT,
            default: Any = None,
            *,
            missing: Missing = "default",
            dynamic_default_values: Any = None,
            name: str | None = None,
        ) -> kinds.ArrayOrRagged: ...
        @overload
        def lookup(
            self,
            keys: kinds.KeysT,
            default: Any = None,
            *,
            missing: Missing = "default",
            dynamic_default_values: Any = None,
            name: str | None = None,
        ) -> Array: ...

    def lookup(
        self,
        keys: Any,
        default: Any = None,
        *,
        missing: Missing = "default",
        dynamic_default_values: Any = None,
        name: str | None = None,
    ) -> Any:
        """Look up a batch of keys. `table[keys]` does the same.

        Parameters
        ----------
        keys : array_like
            Keys, in any shape, or in ragged rows or a sparse tensor. A null key counts as missing.
        default : array_like, optional
            One value for all missing keys, or one for each key. It overrides the table's default.
        missing : {"default", "error"}, default "default"
            With "error", a missing key raises, and there may be no `default`.
        dynamic_default_values : array_like, optional
            TensorFlow's name for `default`.
        name : str, optional
            Ignored. It is accepted for code ported from TensorFlow.

        Returns
        -------
        numpy.ndarray, Ragged or SparseTensor
            The value of each key, arranged as the keys are.

        Raises
        ------
        InvalidArgumentError
            If `keys` or `default` does not fit the table's dtypes or shapes.
        KeyError
            With `missing="error"`, for the first key that is missing.

        Examples
        --------
        >>> table = mk.lookup.StaticHashTable({"red": 0, "green": 1}, default_value=-1)
        >>> table.lookup(["green", "teal"], default=9)
        array([1, 9])
        """
        if dynamic_default_values is not None:
            if default is not None:
                raise TypeError("dynamic_default_values is another name for default; give only one")
            default = dynamic_default_values
        try:
            if missing != "default" and refuses_misses(missing, default) and not is_inferring():
                column = self._read_keys(keys, by_category=False)
                found, present = self._get(column, self._default)
                require_found(self._keys, column, present)
                return self._values.spread(column, found)
            given = None
            if default is not None:
                if type(default) not in (int, float, str):
                    require_aligned(keys, default)
                    keys, default = self._read_defaults(keys, default)
                given = self._values.default(default, "defaults", "values")
            if (values := self._try_lookup(keys, given)) is not None:
                return values
            fallback = self._default if given is None else given
            keys = self._keys.prepare_for_lookup(keys)
            column = self._read_keys(keys, by_category=fallback.shape == self._values.shape)
            if column.absent is None or is_inferring():
                found = table_access.LookupTableFindV2(self._handle, column.data, fallback)
            else:
                found = self._get(column, fallback)[0]
            return self._values.spread(column, found)
        except MemoryError as error:
            raise out_of_memory("running Table.lookup", error) from None

    def _read_keys(self, keys: Any, by_category: bool = True) -> Column:
        """Dense tables expand categoricals first: an unused category could be a reserved key."""
        by_category = by_category and not self._reserves_keys
        return read_keys(self._keys, keys, Matcher(self._names), by_category)

    def _read_defaults(self, keys: Any, default: Any) -> tuple[Any, Column]:
        """Return the keys and the defaults. Ragged keys are read first, to match the defaults."""
        holder = None
        if type(keys) not in (list, np.ndarray) and is_ragged(keys := open_keys(keys)):
            keys = self._read_keys(keys, by_category=False)
            holder = keys.holder
        matcher = Matcher(self._names)
        return keys, read_values(self._values, default, "defaults", Purpose.RESULT, matcher, holder)

    def _get(self, column: Column, fallback: Tensor) -> tuple[Tensor, Array]:
        """The values, and which keys were found. Null and out-of-range keys get the fallback."""
        get, keys, dtype = table_extensions.LookupTableGet, column.data, self._values.dtype
        if column.absent is None:
            found, flags = get(self._handle, keys, fallback)
            return found, flags._array
        refuse_followed_default(fallback)  # the op may get only a copy
        shape = validate(table_access.LookupTableFindV2, self._handle, keys, fallback).shape
        kept = column.present(self._keys.shape)
        defaults = np.broadcast_to(fallback._array, shape)
        if self._reserves_keys:  # skip absent keys: their placeholder could be a reserved key
            values, present = defaults.copy(), kept.copy()
            found, flags = get(self._handle, column.only(kept), adopt(values[kept], dtype))
            values[kept], present[kept] = found._array, flags._array
        else:
            found, flags = get(self._handle, keys, fallback)
            values, present = found._array, np.asarray(flags._array & kept)
            values[~kept] = defaults[~kept]
        return adopt(values, dtype), present

    @translates_memory_errors
    def _get_one(self, key: Any, default: Any) -> Any:
        """`get`, for the calls that have no shortcut."""
        if is_inferring():
            raise TypeError("get needs a real answer, which eval_shape cannot give; use .lookup")
        column = self._read_keys(key, by_category=False)
        if len(column.data.shape) > len(self._keys.shape):
            raise TypeError("get takes one key; .lookup(keys) takes several")
        values, is_present = self._get(column, self._default)
        return to_python(self._values.to_array(values)) if is_present else default

    if TYPE_CHECKING:

        @overload
        def map(
            self, column: kinds.HolderT, default: Any = None, *, missing: Missing = "default"
        ) -> kinds.HolderT: ...
        @overload
        def map(
            self, column: list[Any], default: Any = None, *, missing: Missing = "default"
        ) -> list[Any]: ...
        @overload
        def map(
            self,
            column: kinds.ArrayApiArray | Tensor | tuple[Any, ...] | range,
            default: Any = None,
            *,
            missing: Missing = "default",
        ) -> Array: ...
        @overload
        def map(
            self,
            column: kinds.TorchTensor[kinds.ResultT],
            default: Any = None,
            *,
            missing: Missing = "default",
        ) -> kinds.ResultT: ...
        @overload
        def map(
            self, column: kinds.PolarsColumnT, default: Any = None, *, missing: Missing = "default"
        ) -> kinds.PolarsColumnT: ...
        @overload
        def map(
            self,
            column: kinds.PolarsFrame[kinds.ResultT],
            default: Any = None,
            *,
            missing: Missing = "default",
        ) -> kinds.ResultT: ...
        @overload
        def map(
            self, column: kinds.PandasLabelled, default: Any = None, *, missing: Missing = "default"
        ) -> kinds.PandasSeriesResult: ...
        @overload
        def map(
            self, column: kinds.PandasIndex, default: Any = None, *, missing: Missing = "default"
        ) -> kinds.PandasIndexResult: ...
        @overload
        def map(
            self, column: kinds.PandasArray, default: Any = None, *, missing: Missing = "default"
        ) -> kinds.PandasArrayResult: ...
        @overload
        def map(
            self, column: kinds.ArrowArray, default: Any = None, *, missing: Missing = "default"
        ) -> kinds.ArrowArrayResult: ...
        @overload
        def map(
            self, column: kinds.ArrowChunks, default: Any = None, *, missing: Missing = "default"
        ) -> kinds.ArrowChunksResult: ...
        @overload
        def map(
            self,
            column: Sequence[Any] | Mapping[str, Any] | TensorSpec,
            default: Any = None,
            *,
            missing: Missing = "default",
        ) -> Any: ...

    def map(self, column: Any, default: Any = None, *, missing: Missing = "default") -> Any:
        """Look up a column of keys, and return the values as the same kind of column.

        Parameters
        ----------
        column : Series, Arrow array, numpy.ndarray, torch.Tensor, list or polars expression
            The keys. A pandas Series keeps its index and name, and a tensor its device. A column
            of lists gives a column of lists. For keys of several columns, it may be a DataFrame.
        default : scalar or array_like, optional
            What a missing or null key gets: one value, or one for each key. By default such a key
            gets a null. Arrays and tensors have no null, so there it gets the table's default.
        missing : {"default", "error"}, default "default"
            With "error", a missing key raises, and there may be no `default`. A null key still
            gives a null, in a column that has nulls.

        Returns
        -------
        Series, Arrow array, numpy.ndarray, torch.Tensor, list or polars expression
            The values. Without `default`, pandas gets integers and bools in its nullable dtypes.
            An expression reads the table when its query runs.

        Raises
        ------
        InvalidArgumentError
            If `column` is not one column of the table's keys, `default` does not fit, or that
            kind of column cannot hold the values.
        KeyError
            With `missing="error"`, for the first key that is missing.

        Examples
        --------
        >>> import pandas as pd
        >>> table = mk.lookup.StaticHashTable({"red": 0, "green": 1}, default_value=-1)
        >>> table.map(pd.Series(["green", "teal"], name="colour"))
        0       1
        1    <NA>
        Name: colour, dtype: Int64
        """
        library, is_strict = library_of(column), refuses_misses(missing, default)
        if library.is_deferred(column):
            return self._map_expression(column, default, missing)
        try:
            if is_inferring():
                return self._look_up_rows(column, default)
            if isinstance(column, Ragged) or not library.has_nulls(column):
                if is_strict:
                    return library.from_array(column, Table.lookup(self, column, missing="error"))
                return library.from_array(column, self._look_up_rows(column, default))
            return library.write(column, *self._map_with_nulls(column, default, is_strict))
        except OpError:
            raise
        except (TypeError, ValueError) as error:
            raise InvalidArgumentError(
                f"That kind of column cannot hold the values: {error}"
            ) from None

    def _map_expression(self, expression: Any, default: Any, missing: Missing) -> Any:
        if default is not None and not self._is_one_value(default):
            raise InvalidArgumentError(
                "An expression is mapped in pieces, so its default must be one value. For a "
                "default from another column, call .fill_null(column) on the result"
            )
        mapping = functools.partial(self.map, default=default, missing=missing)
        return library_of(expression).defer(expression, mapping, missing == "error")

    def _is_one_value(self, value: Any) -> bool:
        if library_of(value).is_deferred(value):
            return False
        matcher = Matcher(self._names)
        given = read_values(self._values, value, "default", Purpose.RESULT, matcher, None)
        return bool(given.data.shape == self._values.shape)

    def _look_up_rows(self, keys: Any, default: Any) -> Any:
        """A value for each key. An embedding's own `lookup` would pool ragged rows."""
        return self.lookup(keys, default)

    def _map_with_nulls(
        self, given: Any, default: Any, is_strict: bool
    ) -> tuple[Column, Rows | None]:
        """Return the values for `map`, and their row splits if the keys were ragged."""
        fallback = None
        gives_null: Array | None = np.asarray(True)
        if default is not None:
            require_aligned(given, default)
        given = open_keys(given)
        if self._keys.width is None and is_lists(given, or_fixed=True):
            given = as_ragged(given, "keys", Purpose.KEYS)
        if default is not None:
            given, defaults = self._read_defaults(given, default)
            defaults.require_present("defaults", skipped=defaults.nulls)
            fallback, gives_null = self._values.checked(defaults.data, "defaults"), defaults.nulls
        keys = self._read_keys(given, fallback is None or fallback.shape == self._values.shape)
        if len(keys.data.shape) != 1 + len(self._keys.shape):
            raise InvalidArgumentError(
                f"map takes one column of {self._keys} keys, not keys of shape "
                f"{keys.data.shape}; lookup takes any shape"
            )
        values, present = self._get_for_map(keys, self._default if is_strict else fallback)
        if is_strict:
            require_found(self._keys, keys, present, allows_nulls=True)
        result = self._values.to_column(values).replace(codes=keys.codes).decoded()
        if gives_null is not None:
            width = math.prod(self._values.shape)
            missing = ~(present if keys.codes is None else spread(present, keys.codes))
            nulls = (missing if width == 1 else np.repeat(missing, width)).reshape(
                result.data.shape
            )
            result = result.replace(nulls=nulls if gives_null.all() else nulls & gives_null)
        return result, keys.holder._rows if isinstance(keys.holder, Ragged) else None

    def _get_for_map(self, column: Column, fallback: Tensor | None) -> tuple[Tensor, Array]:
        """Return the values for `map`, and a mask of those that are not null."""
        return self._get(column, self._default if fallback is None else fallback)

    if TYPE_CHECKING:

        @overload
        def contains(self, keys: kinds.HolderT) -> kinds.HolderT: ...  # type: ignore[overload-overlap]
        @overload
        def contains(self, keys: kinds.MaybeListsT) -> kinds.ArrayOrRagged: ...
        @overload
        def contains(self, keys: kinds.KeysT) -> Array: ...

    def contains(self, keys: Any) -> Any:
        """Test which keys are in the table. For a single key, `key in table` works too.

        Parameters
        ----------
        keys : array_like
            Keys, in any shape, or in ragged rows or a sparse tensor.

        Returns
        -------
        numpy.ndarray, Ragged or SparseTensor
            True for each key that is present.

        Raises
        ------
        InvalidArgumentError
            If the keys do not fit the table's key dtype or key shape.

        Examples
        --------
        >>> mk.lookup.StaticHashTable({"red": 0}, -1).contains(["red", "teal"])
        array([ True, False])
        """
        try:
            if (flags := self._try_contains(keys)) is not None:
                return flags
            column = read_keys(self._keys, keys, Matcher(self._names), by_category=True)
            found: Any = table_extensions.LookupTableContains(self._handle, column.data)
            if isinstance(found, Tensor):
                found = found._array
                if column.absent is not None:
                    found &= column.present(self._keys.shape)
            return column.spread(found)
        except MemoryError as error:
            raise out_of_memory("running Table.contains", error) from None

    def size(self, name: str | None = None) -> Array:
        """Count the entries. `len(table)` gives the count as an int.

        Parameters
        ----------
        name : str, optional
            Ignored. It is accepted for code ported from TensorFlow.

        Returns
        -------
        numpy.ndarray
            An int64 scalar.
        """
        return INT64.to_array(table_access.LookupTableSizeV2(self._handle))

    def export(self, name: str | None = None) -> tuple[Array, Array]:
        """Copy out all the entries, which keep their insertion order until the first removal.

        Parameters
        ----------
        name : str, optional
            Ignored. It is accepted for code ported from TensorFlow.

        Returns
        -------
        keys, values : numpy.ndarray
            Entry `i` is `keys[i]` and `values[i]`. Keys of several columns are a structured array.

        Examples
        --------
        >>> mk.lookup.StaticHashTable({7: 0.5, 3: 1.5}, 0).export()
        (array([7, 3]), array([0.5, 1.5]))
        """
        layouts = self._keys, self._values
        keys, values = (
            layout.to_array(part).reshape(len(part), *layout.shape)
            if isinstance(part, Tensor)
            else layout.to_array(TensorSpec((None, *layout.shape), layout.dtype))
            for layout, part in zip(layouts, entries.raw_entries(self), strict=True)
        )
        return keys, values

    def items(self) -> list[tuple[Any, Any]]:
        """Copy out the entries as pairs of Python values, in the order of `export`.

        Returns
        -------
        list of tuple
            Each key and its value, as `get` gives it. A key of several parts is a tuple.

        Examples
        --------
        >>> mk.lookup.StaticHashTable({"red": 0, "green": 1}, -1).items()
        [('red', 0), ('green', 1)]
        """
        if is_inferring():
            raise TypeError("items needs a real answer, which eval_shape cannot give; use .export")
        keys, values = self.export()
        return list(zip(entries.as_keys(keys), to_python(values), strict=True))

    def to_dict(self) -> dict[Any, Any]:
        """Copy the entries into a dict.

        Returns
        -------
        dict
            The pairs of `items`. A key that a vocabulary repeats has its first id.

        Examples
        --------
        >>> mk.lookup.Vocabulary.from_keys(["to", "be"]).to_dict()
        {'to': 0, 'be': 1}
        """
        found = dict(items := self.items())
        if len(found) < len(items):
            found.update(reversed(items))
        return found

    def equals(self, other: object) -> bool:
        """Test whether another table has the same entries, in any order.

        Parameters
        ----------
        other : Table
            The table to compare with. Its class and default may differ. A non-table is unequal.

        Returns
        -------
        bool
            Whether the dtypes, the shapes, any names of columns and the entries are equal. NaN
            equals NaN. Maps and lists are equal only if they are the same object.

        Examples
        --------
        >>> words = mk.lookup.Vocabulary.from_keys(["to", "be"])
        >>> words.equals(mk.lookup.StaticHashTable({"be": 1, "to": 0}, -1))
        True
        """
        if is_inferring():
            raise TypeError("equals needs a real answer, which eval_shape cannot give")
        return isinstance(other, Table) and entries.are_equal(self, other)

    def _look_up(self, keys: Any) -> Any:
        return self.lookup(keys)

    def _contains_one(self, key: Any) -> bool:
        """`in`, for the calls that have no shortcut."""
        found = self.contains(key)
        if getattr(found, "shape", True):
            raise TypeError("`in` takes one key; .contains(keys) takes several")
        return bool(found)

    def __len__(self) -> int:
        return len(self._store)

    def __iter__(self) -> NoReturn:
        raise TypeError(
            f"A {type(self).__name__} is not iterable; .items() or .export() gives its entries"
        )

    __reversed__ = __iter__

    def __array__(self, *_: object, **__: object) -> NoReturn:
        self.__iter__()  # raises; otherwise NumPy would read the table as a sequence

    def __repr__(self) -> str:
        is_real = type(self._handle) is not TensorSpec
        size = f", size={len(self)}" if is_real else ""
        source = self._store.source if is_real else None
        details = self._details() + ("" if source is None else f", mapped from {source!r}")
        shown = (
            entries.preview(self) if is_real and self._shows_entries and not is_inferring() else ""
        )
        return f"{type(self).__name__}({self._keys} -> {self._values}{size}{details}){shown}"

    def _details(self) -> str:
        return ""

    def _state(self) -> State:
        state = State(self._kind)
        for name, layout in (("key", self._keys), ("value", self._values)):
            state.settings |= {
                f"{name}_dtype": layout.spelling,
                f"{name}_shape": list(layout.shape),
            }
        state.settings |= self._names.settings()
        state.put("default_value", self._default)
        put_entries(state, self._handle)
        self._check_text(state)
        return state

    def _check_text(self, state: State) -> None:
        """Refuse to save strings that a raw op can store but `load` would reject."""
        for name, layout in (("keys", self._keys), ("values", self._values)):
            if layout.dtype is dtypes.string:
                count = state.arrays[f"{name}.offsets"].size - 1
                layout.checked(state.get(name, layout.dtype, (count,)), name)

    @classmethod
    def _saved_arrays(cls, state: State) -> list[SavedArray]:
        keys, values = _saved_layouts(state)
        return [
            SavedArray("keys", keys.dtype, keys.shape, per_entry=True),
            SavedArray("values", values.dtype, values.shape, per_entry=True),
            SavedArray("default_value", values.dtype, values.shape, is_setting=True),
        ]

    def _restore(self, state: State) -> None:
        self._keys, self._values = _saved_layouts(state)
        self._names = ColumnNames.of_settings(state.settings)
        default = state.copy_of("default_value", self._values.dtype, self._values.shape)
        self._default = self._values.checked(default, "default_value")
        self._handle = self._empty_handle(state)
        restore_entries(state, self._handle, self._keys.checked_keys, self._values.checked)

    def _take_state_from(self, other: Any) -> None:
        super()._take_state_from(other)
        self._handle, self._default = other._handle, other._default

    def _empty_handle(self, state: State) -> Tensor:
        """Make the table that saved entries go into. Subclasses restore their settings here."""
        return self._new_handle()

    def _check_dtypes(self) -> None:
        self._keys.require_dtype_in(dtype_sets.table_key, "key_dtype")
        self._values.require_dtype_in(dtype_sets.table_value, "value_dtype")

    def _new_handle(self) -> Tensor:
        self._check_dtypes()
        keys, values = self._keys, self._values
        return table_creation.AnonymousShapedHashTable(
            keys.dtype, values.dtype, keys.shape, values.shape, self._is_mutable
        )


def _saved_layouts(state: State) -> list[Layout]:
    return [
        read(state.settings[f"{name}_dtype"], name, state.shape(f"{name}_shape"))
        for name, read in (("key", Layout.of), ("value", Layout.of_values))
    ]
