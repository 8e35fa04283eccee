"""The base class of all tables: lookups, size, export and saved state."""

from __future__ import annotations

import math
from typing import Any, ClassVar, NoReturn

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType
from mapkit._base.messages import naming_memory
from mapkit._lookup.layout import INT64, Layout
from mapkit._lookup.saved_form import put_entries, restore_entries
from mapkit._native.table.shortcuts import Shortcuts
from mapkit._native.tensor import Tensor, adopt
from mapkit._native.tensor_map import TensorMap
from mapkit._saving.saveable import Saveable
from mapkit._saving.state import SavedArray, State
from mapkit._stores.protocols import Store
from mapkit._stores.table import same_values
from mapkit._tensor.batch import Batch
from mapkit._tensor.column import concatenate
from mapkit._tensor.inference import TensorSpec, is_inferring, validate
from mapkit._tensor.variants import variant_array
from mapkit.generated import dtype_sets, table_access, table_creation, table_extensions


class LookupTable(Shortcuts, Saveable):
    """A table whose methods take array-likes and return new NumPy arrays.

    Under `eval_shape` they return TensorSpecs instead.
    """

    __slots__ = ("__dict__", "__weakref__", "_file", "_keys", "_values")
    _is_mutable: ClassVar[bool] = True
    _reserves_keys: ClassVar[bool] = False
    _keys: Layout
    _values: Layout

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # The compiled `in` and `[]` would pass over a subclass's own `contains` and `lookup`.
        if cls.contains is not LookupTable.contains and cls.__contains__ is Shortcuts.__contains__:
            cls.__contains__ = LookupTable._contains_one  # type: ignore[assignment, method-assign]
        if cls.lookup is not LookupTable.lookup and cls.__getitem__ is Shortcuts.__getitem__:
            cls.__getitem__ = LookupTable._look_up  # type: ignore[assignment, method-assign]

    @property
    def resource_handle(self) -> Tensor:
        """The handle by which the ops in `mapkit.raw_ops` take this table."""
        handle: Tensor = self._handle
        return handle

    @property
    def key_dtype(self) -> DType:
        """The dtype of the keys."""
        return self._keys.dtype

    @property
    def value_dtype(self) -> DType:
        """The dtype of the values."""
        return self._values.dtype

    @property
    def nbytes(self) -> int:
        """The bytes held or mapped. A value that is a Python object counts as 8."""
        return self._store.nbytes

    @property
    def _store(self) -> Store:
        if type(self._handle) is TensorSpec:
            raise TypeError("A table that was made under eval_shape has no entries")
        store: Store = self._handle.store
        return store

    def lookup(self, keys: Any, default: Any = None) -> Array:
        """Look up a batch of keys. `table[keys]` does the same.

        Parameters
        ----------
        keys : array_like
            Keys, in any shape. A null key counts as missing.
        default : array_like, optional
            One value for all missing keys, or one for each key. It overrides the table's default.

        Returns
        -------
        numpy.ndarray
            The value of each key, arranged as the keys are.

        Raises
        ------
        InvalidArgumentError
            If `keys` or `default` does not fit the table's dtypes or shapes.

        Examples
        --------
        >>> table = mk.lookup.StaticHashTable({"red": 0, "green": 1}, default_value=-1)
        >>> table.lookup(["green", "teal"], default=9)
        array([1, 9])
        """
        given = None if default is None else self._values.storable(default, "defaults", "values")
        if (values := self._try_lookup(keys, given)) is not None:
            return values
        fallback = self._default if given is None else given
        batch = self._query(keys, by_category=fallback.shape == self._values.shape)
        if batch.absent is None or is_inferring():
            found = table_access.LookupTableFindV2(self._handle, batch.tensor, fallback)
        else:
            found = self._find_present(batch, fallback)
        return batch.spread(self._values.to_array(found))

    def _query(self, keys: Any, by_category: bool = True) -> Batch:
        """Convert keys. A category that no row has may be a reserved key, so those go by row."""
        return self._keys.query(keys, by_category=by_category and not self._reserves_keys)

    def _find_present(self, batch: Batch, fallback: Tensor) -> Tensor:
        """Look up a batch with null or out-of-range keys, which get the fallback."""
        find, keys, dtype = table_access.LookupTableFindV2, batch.tensor, self.value_dtype
        shape = validate(find, self._handle, keys, fallback).shape
        with naming_memory("looking keys up"):
            kept, defaults = (
                batch.present(self._keys.shape),
                np.broadcast_to(fallback._array, shape),
            )
            if self._reserves_keys:  # a placeholder may be one of them
                found = defaults.copy()
                found[kept] = find(self._handle, batch.only(kept), adopt(found[kept], dtype))._array
            else:
                found = find(self._handle, keys, fallback)._array
                found[~kept] = defaults[~kept]
        return adopt(found, dtype)

    def _get_one(self, key: Any, default: Any) -> Any:
        """`get`, for the calls that have no shortcut.

        It asks for the key twice in one call, with two different defaults. So one atomic lookup
        tells both the value and whether there is one.
        """
        batch, values = self._keys.query(key), self._values
        if validate(table_extensions.LookupTableContains, self._handle, batch.tensor).shape:
            raise TypeError("get takes one key; .lookup(keys) takes several")
        if is_inferring():
            raise TypeError("get needs a real answer, which eval_shape cannot give; use .lookup")
        if batch.absent is not None or 0 in values.shape:
            is_present = batch.absent is None and batch.tensor in self
            return np.empty(values.shape).tolist() if is_present else default
        with naming_memory("looking a key up"):
            twice, marks = batch.only(np.array(True)), _two_different_values(values)
            twice = concatenate([twice, twice])
        found = table_access.LookupTableFindV2(self._handle, twice, marks)
        if not same_values(found._array[:1], found._array[1:]).all():
            return default
        value = values.to_array(found)[:1].tolist()[0]
        return value._twin() if isinstance(value, Tensor) else value  # as an op's result is new

    def contains(self, keys: Any) -> Array:
        """Test which keys are in the table. For a single key, `key in table` works too.

        Parameters
        ----------
        keys : array_like
            Keys, in any shape.

        Returns
        -------
        numpy.ndarray of bool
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
        if (flags := self._try_contains(keys)) is not None:
            return flags
        batch = self._keys.query(keys, by_category=True)
        found: Any = table_extensions.LookupTableContains(self._handle, batch.tensor)
        if isinstance(found, Tensor):
            found = found._array
            if batch.absent is not None:
                with naming_memory("looking keys up"):
                    found &= batch.present(self._keys.shape)
        return batch.spread(found)

    def size(self) -> Array:
        """Count the entries. `len(table)` gives the count as an int.

        Returns
        -------
        numpy.ndarray
            An int64 scalar.
        """
        return INT64.to_array(table_access.LookupTableSizeV2(self._handle))

    def export(self) -> tuple[Array, Array]:
        """Copy out all the entries, which keep their insertion order until the first removal.

        Returns
        -------
        keys, values : numpy.ndarray
            Entry `i` is `keys[i]` and `values[i]`.

        Examples
        --------
        >>> mk.lookup.StaticHashTable({7: 0.5, 3: 1.5}, 0).export()
        (array([7, 3]), array([0.5, 1.5]))
        """
        pair = table_access.LookupTableExportV2(self._handle, self.key_dtype, self.value_dtype)
        keys, values = (
            layout.to_array(part).reshape(len(part), *layout.shape)
            if isinstance(part, Tensor)
            else TensorSpec((None, *layout.shape), layout.dtype)
            for layout, part in zip((self._keys, self._values), pair, strict=True)
        )
        return keys, values

    def _look_up(self, keys: Any) -> Array:
        return self.lookup(keys)

    def _contains_one(self, key: Any) -> bool:
        """`in`, for the calls that have no shortcut."""
        found = self.contains(key)
        if found.shape:
            raise TypeError("`in` takes one key; .contains(keys) takes several")
        return bool(found)

    def __len__(self) -> int:
        return len(self._store)

    def __iter__(self) -> NoReturn:
        raise TypeError(f"A {type(self).__name__} is not iterable; .export() gives its entries")

    __reversed__ = __iter__

    def __array__(self, *_: object, **__: object) -> NoReturn:
        self.__iter__()  # or NumPy would take it for a sequence

    def __repr__(self) -> str:
        is_real = type(self._handle) is not TensorSpec
        size = f", size={len(self)}" if is_real else ""
        source = self._store.source if is_real else None
        details = self._details() + ("" if source is None else f", mapped from {source!r}")
        return f"{type(self).__name__}({self._keys} -> {self._values}{size}{details})"

    def _details(self) -> str:
        return ""

    def _state(self) -> State:
        state = State(self._kind)
        for name, layout in (("key", self._keys), ("value", self._values)):
            state.settings |= {f"{name}_dtype": layout.name, f"{name}_shape": list(layout.shape)}
        state.put("default_value", self._default)
        put_entries(state, self._handle)
        self._check_text(state)
        return state

    def _check_text(self, state: State) -> None:
        """Refuse to save invalid UTF-8, which a raw op can store but `load` would reject."""
        for name, layout in (("keys", self._keys), ("values", self._values)):
            if layout.is_text:
                count = state.arrays[f"{name}.offsets"].size - 1
                layout.storable(state.get(name, layout.dtype, (count,)), name)

    @classmethod
    def _saved_arrays(cls, state: State) -> list[SavedArray]:
        keys, values = _saved_layouts(state)
        return [
            SavedArray("keys", keys.dtype, keys.shape, per_entry=True),
            SavedArray("values", values.dtype, values.shape, per_entry=True),
            SavedArray("default_value", values.dtype, values.shape),
        ]

    def _restore(self, state: State) -> None:
        self._keys, self._values = _saved_layouts(state)
        default = state.copy_of("default_value", self.value_dtype, self._values.shape)
        self._default = self._values.kept(default, "default_value")
        self._handle = self._empty_handle(state)
        restore_entries(state, self._handle, self._keys.storable, self._values.storable)

    def _empty_handle(self, state: State) -> Tensor:
        """Make the table that saved entries go into. Subclasses restore their settings here."""
        return self._new_handle()

    def _check_dtypes(self) -> None:
        self._keys.among(dtype_sets.table_key, "key_dtype")
        self._values.among(dtype_sets.table_value, "value_dtype")

    def _new_handle(self) -> Tensor:
        self._check_dtypes()
        return table_creation.AnonymousShapedHashTable(
            self.key_dtype, self.value_dtype, self._keys.shape, self._values.shape, self._is_mutable
        )


def _two_different_values(values: Layout) -> Tensor:
    if values.dtype is dtypes.variant:
        pair = variant_array([TensorMap(), TensorMap()], (2,))._array
    else:
        items = [b"", b"1"] if values.dtype is dtypes.string else [0, 1]
        pair = np.array(items, dtypes.storage_dtype(values.dtype))
    return adopt(pair.repeat(math.prod(values.shape)).reshape(2, *values.shape), values.dtype)


def _saved_layouts(state: State) -> list[Layout]:
    return [
        Layout.of(state.settings[f"{name}_dtype"], name, state.shape(f"{name}_shape"))
        for name in ("key", "value")
    ]
