"""The sources of a static table's entries."""

from __future__ import annotations

from typing import Any, Protocol

from mapkit._base.dtypes import DType, DTypeLike, KeyDTypeLike
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._inputs.libraries import library_of
from mapkit._inputs.reading import require_aligned
from mapkit._lookup.base import Table
from mapkit._lookup.entries import named_entries
from mapkit._lookup.inputs import read_initial
from mapkit._lookup.layout import Layout, own
from mapkit._lookup.names import Names, Role
from mapkit._native.tensor import Tensor
from mapkit.errors import InvalidArgumentError
from mapkit.generated import table_access


class HasItems(Protocol):
    """A mapping, a table, or a Series or DataFrame of pandas."""

    def items(self) -> object: ...


class Initializer:
    """The base class of the sources that fill a static table."""

    _keys: Layout
    _values: Layout
    _key_names: Names | None = None
    _value_names: Names | None = None

    @property
    def key_dtype(self) -> DType | Any:
        """The dtype of the keys; for keys of several columns, a tuple of dtypes."""
        return self._keys.public_dtype

    @property
    def value_dtype(self) -> DType:
        """The dtype of the values."""
        dtype: DType = self._values.public_dtype
        return dtype

    def _fill(self, handle: Tensor) -> None:
        raise NotImplementedError


@translates_memory_errors
class KeyValueTensorInitializer(Initializer):
    """The entries of a static table, given as an array of keys and an array of values.

    Parameters
    ----------
    keys, values : array_like
        Entry `i` is `keys[i]` and `values[i]`. A key may repeat only with the same value, which
        is checked when a table is made.
    key_dtype, value_dtype : dtype, optional
        By default, the dtypes of the data.
    name : str, optional
        Ignored. It is accepted for code ported from TensorFlow.

    Raises
    ------
    InvalidArgumentError
        If the data has nulls or does not fit its dtype, or is an empty list with no dtype.

    Examples
    --------
    >>> entries = mk.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2], value_dtype=mk.int32)
    >>> mk.lookup.StaticHashTable(entries, default_value=0)[["b", "z"]]
    array([2, 0], dtype=int32)
    """

    def __init__(
        self,
        keys: Any,
        values: Any,
        key_dtype: KeyDTypeLike | None = None,
        value_dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> None:
        require_aligned(keys, values)
        self._keys, self._key_data, self._key_names = _read_column(keys, key_dtype, "key")
        self._values, self._value_data, self._value_names = _read_column(
            values, value_dtype, "value"
        )

    def _fill(self, handle: Tensor) -> None:
        holds_scalars = not (self._keys.shape or self._values.shape)
        fill = table_access.InitializeTableV2 if holds_scalars else table_access.LookupTableImportV2
        fill(handle, self._key_data, self._value_data)


def _read_column(
    value: Any, spelling: KeyDTypeLike | None, role: Role
) -> tuple[Layout, Any, Names | None]:
    layout, tensor, names = read_initial(value, spelling, role)
    if spelling is None and tensor.shape == (0,) and isinstance(value, list | tuple):
        raise InvalidArgumentError(
            f"No dtype follows from empty {role}s; give a KeyValueTensorInitializer both dtypes"
        )
    return layout.with_shape((tensor.shape or ())[1:]), own(tensor), names


def as_initializer(source: Any) -> Initializer:
    if isinstance(source, Initializer):
        return source
    if not hasattr(source, "items"):
        raise InvalidArgumentError(
            "Expected a KeyValueTensorInitializer, a TextFileInitializer or a mapping, "
            f"got {type(source).__name__}"
        )
    if isinstance(source, Table):  # an empty one has dtypes too
        spellings = source._keys.spelling, source._values.spelling
        return KeyValueTensorInitializer(*entries_of(source), *spellings)
    return KeyValueTensorInitializer(*entries_of(source))


def entries_of(source: Any) -> tuple[Any, Any]:
    """The keys and the values of a table, a mapping or a Series."""
    if isinstance(source, Table):
        return named_entries(source)
    if (labels := library_of(source).labels(source)) is not None:
        return labels, source
    if not (hasattr(source, "keys") and callable(getattr(source, "values", None))):
        raise InvalidArgumentError(
            f"Expected a table, a mapping or a pandas Series, got {type(source).__name__}. For "
            "keys and values in two columns, pass dict(zip(keys, values))"
        )
    return list(source.keys()), list(source.values())
