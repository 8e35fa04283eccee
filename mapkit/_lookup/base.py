"""The base class of all tables: lookups, size, export and saved state."""

from __future__ import annotations

from typing import Any, ClassVar, NoReturn

import numpy as np

from mapkit._base.dtypes import Array, DType
from mapkit._base.messages import naming_memory
from mapkit._lookup.layout import INT64, Layout
from mapkit._lookup.saved_form import put_entries, restore_entries
from mapkit._native.tensor import Tensor, adopt
from mapkit._saving.saveable import Saveable
from mapkit._saving.state import SavedArray, State
from mapkit._stores.protocols import Store
from mapkit._tensor.convert import Batch
from mapkit._tensor.inference import TensorSpec, is_inferring, validate
from mapkit.generated import dtype_sets, table_access, table_creation, table_extensions


class LookupTable(Saveable):
    """A table whose methods take array-likes and return new NumPy arrays.

    Under `eval_shape` they return TensorSpecs instead.
    """

    __slots__ = ("_default", "_handle", "_keys", "_values")
    _is_mutable: ClassVar[bool] = True
    _handle: Any
    _keys: Layout
    _values: Layout
    _default: Tensor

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
        fallback = self._default
        if default is not None:
            fallback = self._values.storable(default, "defaults", "values")
        batch = self._keys.query(keys)
        if batch.absent is None or is_inferring():
            found = table_access.LookupTableFindV2(self._handle, batch.tensor, fallback)
        else:
            found = self._find_present(batch, fallback)
        return self._values.to_array(found)

    def _find_present(self, batch: Batch, fallback: Tensor) -> Tensor:
        """Look up a batch with null or out-of-range keys, which get the fallback."""
        find, dtype = table_access.LookupTableFindV2, self.value_dtype
        shape = validate(find, self._handle, batch.tensor, fallback).shape
        with naming_memory("looking keys up"):
            kept = batch.present(self._keys.shape)
            found = np.broadcast_to(fallback._array, shape).copy()
            found[kept] = find(self._handle, batch.only(kept), adopt(found[kept], dtype))._array
        return adopt(found, dtype)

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
        batch = self._keys.query(keys)
        found: Any = table_extensions.LookupTableContains(self._handle, batch.tensor)
        if isinstance(found, Tensor):
            found = found._array
            if batch.absent is not None:
                with naming_memory("looking keys up"):
                    found &= batch.present(self._keys.shape)
        result: Array = found
        return result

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

    def __getitem__(self, keys: Any) -> Array:
        return self.lookup(keys)

    def __contains__(self, key: Any) -> bool:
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


def _saved_layouts(state: State) -> list[Layout]:
    return [
        Layout.of(state.settings[f"{name}_dtype"], name, state.shape(f"{name}_shape"))
        for name in ("key", "value")
    ]
