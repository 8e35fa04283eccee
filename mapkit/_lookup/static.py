"""Tables that are filled once."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DTypeLike
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._base.messages import out_of_memory
from mapkit._base.times import is_time
from mapkit._inputs.column import Column, without
from mapkit._inputs.convert import constant
from mapkit._inputs.purpose import Purpose
from mapkit._lookup.base import Table
from mapkit._lookup.initializers import (
    HasItems,
    Initializer,
    KeyValueTensorInitializer,
    as_initializer,
)
from mapkit._lookup.inputs import arranged_values
from mapkit._lookup.layout import INT64, Layout, own
from mapkit._lookup.misses import Missing
from mapkit._lookup.names import ColumnNames, Matcher
from mapkit._native.tensor import Tensor, adopt, from_strings
from mapkit._native.text.fields import join_fields
from mapkit._saving.state import State
from mapkit._shapes import is_integer
from mapkit._stores.key_codec import KeyCodec
from mapkit._tensor.inference import TensorSpec, is_inferring, validate
from mapkit.errors import InvalidArgumentError
from mapkit.generated import dtype_sets, strings, table_access, table_extensions

if TYPE_CHECKING:
    from mapkit._inputs.libraries import protocols as kinds


@translates_memory_errors
class StaticHashTable(Table, kind="StaticHashTable"):
    """An immutable hash table, filled once when it is made.

    Parameters
    ----------
    initializer : mapping, Table, pandas.Series, KeyValueTensorInitializer or TextFileInitializer
        The entries.
    default_value : array_like
        The value of a missing key. A scalar is broadcast to the shape of a value.
    name, experimental_is_anonymous : optional
        Ignored. They are accepted for code ported from TensorFlow.

    Raises
    ------
    InvalidArgumentError
        If the entries are invalid, or the default does not fit the values' dtype or shape.
    FailedPreconditionError
        If a key has two different values.

    Examples
    --------
    >>> table = mk.lookup.StaticHashTable({"red": 0, "green": 1}, default_value=-1)
    >>> table[["green", "teal"]]
    array([ 1, -1])
    """

    __slots__ = ()
    _is_mutable = False

    def __init__(
        self,
        initializer: Initializer | HasItems,
        default_value: Any,
        name: str | None = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        source = as_initializer(initializer)
        self._keys, self._values = source._keys, source._values
        self._names = ColumnNames(source._key_names, source._value_names)
        default = arranged_values(
            self._values, default_value, "default_value", Matcher(self._names)
        )
        self._default = _default_of(self._values, default)
        self._handle = self._new_handle()
        source._fill(self._handle)


def _default_of(values: Layout, given: Any) -> Any:
    """Convert the default value, and broadcast a scalar to the shape of a value."""
    default = own(values.default(given, "default_value"))
    if default.shape == values.shape:
        return default
    if default.shape != ():
        raise InvalidArgumentError(
            f"default_value has shape {default.shape}, but each value {values.shape}"
        )
    if is_inferring():
        return TensorSpec(values.shape, default.dtype)
    return adopt(np.full(values.shape, default._array), default.dtype)


def _text_of_unfit_keys(keys: Column, chosen: Array) -> Tensor:
    """The text to hash for the `chosen` keys, which are out of the key dtype's range."""
    if not keys.fields:
        assert keys.uncast is not None
        return constant(_as_decimals(keys.uncast[chosen]), dtypes.string)
    parts: list[Any] = []
    for field in keys.fields:
        held = field.only(chosen)
        texts = np.full(held.shape, b"", object)
        if field.unfit is not None and (unfit := field.unfit[chosen]).any():
            texts[unfit] = _text_of_unfit_keys(field, field.unfit & chosen).numpy()
            held = adopt(np.where(unfit, np.zeros_like(held._array), held._array))
        parts += [held, constant(texts, dtypes.string)]
    encoded = [KeyCodec(part.dtype, ()).encode(part) for part in parts]
    return from_strings(join_fields(encoded, parts[0].size), parts[0].shape)


def _as_decimals(numbers: Array) -> Any:
    """Integers of any width as the text that is hashed. Fractions and times give ""."""
    if numbers.dtype.kind in "iu":
        return strings.AsString(numbers)
    if is_time(numbers.dtype):
        return [""] * len(numbers)
    # Python refuses to write integers of thousands of digits in decimal.
    whole = [int(each) if each == int(each) else None for each in numbers.tolist()]
    return ["" if n is None else str(n) if n.bit_length() < 2000 else hex(n) for n in whole]


def _key_kind(keys: Layout) -> str:
    return "integers" if keys.is_plain and is_integer(keys.dtype) else keys.kind


@translates_memory_errors
class StaticVocabularyTable(Table, kind="StaticVocabularyTable"):
    """An immutable table of ids that hashes unknown keys into out-of-vocabulary buckets.

    An unknown key gets the id `len(table) + bucket`, with the same bucket as in TensorFlow.

    Parameters
    ----------
    initializer : mapping, KeyValueTensorInitializer, TextFileInitializer or None
        String or integer keys, and their int64 ids. With None, every string is hashed.
    num_oov_buckets : int
        The number of buckets, at least 1.
    name, experimental_is_anonymous : optional
        Ignored. They are accepted for code ported from TensorFlow.
    lookup_key_dtype : dtype, optional
        For code ported from TensorFlow: the dtype of the keys that will be looked up. Integer keys
        of any width work without this. With no initializer, it sets the table's key dtype.

    Raises
    ------
    InvalidArgumentError
        If `num_oov_buckets` is less than 1, the keys or ids have another dtype, or a key's id is
        that of a bucket.
    FailedPreconditionError
        If a key has two different ids.

    Examples
    --------
    >>> table = mk.lookup.StaticVocabularyTable({"red": 0, "green": 1}, num_oov_buckets=1)
    >>> table[["green", "teal"]]
    array([1, 2])
    """

    __slots__ = ("_buckets",)
    _is_mutable = False

    def __init__(
        self,
        initializer: Initializer | HasItems | None,
        num_oov_buckets: int,
        name: str | None = None,
        *,
        lookup_key_dtype: DTypeLike | None = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        asked = (
            None if lookup_key_dtype is None else Layout.of(lookup_key_dtype, "lookup_key_dtype")
        )
        if initializer is None:
            key_dtype = dtypes.string if asked is None else asked.spelling
            initializer = KeyValueTensorInitializer([], [], key_dtype, dtypes.int64)
        source = as_initializer(initializer)
        if asked is not None and _key_kind(asked) != _key_kind(source._keys):
            raise InvalidArgumentError(
                f"lookup_key_dtype is {asked}, but the table holds {source._keys} keys."
            )
        self._keys, self._values = source._keys, source._values
        self._names = ColumnNames(source._key_names)
        self._handle = self._new_handle()
        self._set_buckets(self._handle, num_oov_buckets)
        self._default = INT64.kept(-1, "default_value", Purpose.OP)
        source._fill(self._handle)
        if not is_inferring():
            self._check_buckets_are_free()

    def _check_buckets_are_free(self) -> None:
        _, found = table_access.LookupTableExportV2(self._handle, self._keys.dtype, dtypes.int64)
        ids, size = found._array, len(self)
        if (taken := ids[(ids >= size) & (ids - size < self._buckets)]).size:
            raise InvalidArgumentError(
                f"A key has the id {taken[0]}, which unknown keys would get too, since the buckets "
                f"begin at the number of distinct keys, {size}. Give an entry to each id below it, "
                "such as a padding key for the id 0. Or keep the ids as they are, with one id for "
                "all unknown keys, in a StaticHashTable; or, if a file repeats a key, with "
                "Vocabulary.from_file(path, default=..., on_duplicate='keep_ids')"
            )

    def _set_buckets(self, handle: Tensor, count: int) -> None:
        self._keys.require_dtype_in(dtype_sets.vocabulary_key, "Keys with buckets")
        if not self._values.is_plain:
            raise InvalidArgumentError(f"Buckets need int64 ids, not {self._values}")
        validate(table_extensions.LookupTableFindOrHash, handle, [], count)
        self._buckets = operator.index(count)

    if TYPE_CHECKING:

        @overload  # type: ignore[override]
        def lookup(  # type: ignore[overload-overlap]
            self,
            keys: kinds.HolderT,
            default: Any = None,
            *,
            missing: Missing = "default",
            name: str | None = None,
        ) -> kinds.HolderT: ...
        @overload
        def lookup(
            self,
            keys: kinds.MaybeListsT,
            default: Any = None,
            *,
            missing: Missing = "default",
            name: str | None = None,
        ) -> kinds.ArrayOrRagged: ...
        @overload
        def lookup(
            self,
            keys: kinds.KeysT,
            default: Any = None,
            *,
            missing: Missing = "default",
            name: str | None = None,
        ) -> Array: ...

    def lookup(
        self,
        keys: Any,
        default: Any = None,
        *,
        missing: Missing = "default",
        name: str | None = None,
    ) -> Any:
        """Look up the ids of a batch of keys. `table[keys]` does the same.

        Parameters
        ----------
        keys : array_like
            Keys, in any shape. A null key gets the bucket of the empty string.
        default : array_like, optional
            One id for all unknown keys, or one for each key, to use instead of the buckets.
        missing : {"default", "error"}, default "default"
            With "error", an unknown key raises, and there may be no `default`.
        name : str, optional
            Ignored. It is accepted for code ported from TensorFlow.

        Returns
        -------
        numpy.ndarray, Ragged or SparseTensor
            The int64 ids, arranged as the keys are.

        Raises
        ------
        InvalidArgumentError
            If `keys` or `default` does not fit the table's dtypes or shapes.
        KeyError
            With `missing="error"`, for the first unknown key.

        Examples
        --------
        >>> table = mk.lookup.StaticVocabularyTable({"red": 0}, num_oov_buckets=10)
        >>> table.lookup(["red", "teal"], default=-1)
        array([ 0, -1])
        """
        try:
            if default is not None or missing != "default":
                return super().lookup(keys, default, missing=missing)
            if (ids := self._try_lookup_or_hash(keys, self._buckets)) is not None:
                return ids
            column = self._read_keys(keys)
            return column.spread(INT64.to_array(self._find_or_hash(column)))
        except MemoryError as error:
            raise out_of_memory("running StaticVocabularyTable.lookup", error) from None

    def _read_keys(self, keys: Any, by_category: bool = True) -> Column:
        # As in TensorFlow, a tensor of integers may have any width.
        is_tensor = isinstance(keys, Tensor | TensorSpec)
        if is_tensor and is_integer(keys.dtype) and _key_kind(self._keys) == "integers":
            is_real = isinstance(keys, Tensor)
            keys = keys._array if is_real else TensorSpec(keys.shape, self._keys.dtype)
        return super()._read_keys(keys, by_category)

    def _find_or_hash(self, column: Column) -> Tensor:
        ids = table_extensions.LookupTableFindOrHash(self._handle, column.data, self._buckets)
        if column.absent is not None and not is_inferring():
            np.putmask(ids._array, column.absent, len(self) + self._buckets_of(""))
            if (unfit := without(column.unfit, column.nulls)) is not None:
                ids._array[unfit] = len(self) + self._buckets_of(_text_of_unfit_keys(column, unfit))
        return ids

    def _buckets_of(self, texts: Any) -> Array:
        return table_extensions.StringToHashBucketFast(texts, self._buckets)._array

    def _get_for_map(self, column: Column, fallback: Tensor | None) -> tuple[Tensor, Array]:
        """An unknown key has a bucket, so only a null key gives a null."""
        if fallback is not None:
            return super()._get_for_map(column, fallback)
        nulls = np.zeros(column.data.shape, bool) if column.nulls is None else column.nulls
        return self._find_or_hash(column), ~nulls

    def size(self, name: str | None = None) -> Array:
        """Count the entries plus the buckets. `len(table)` counts only the entries.

        Parameters
        ----------
        name : str, optional
            Ignored. It is accepted for code ported from TensorFlow.

        Returns
        -------
        numpy.ndarray
            An int64 scalar.
        """
        size = super().size()
        if not is_inferring():
            size += self._buckets
        return size

    def _details(self) -> str:
        return f", num_oov_buckets={self._buckets}"

    def _state(self) -> State:
        state = super()._state()
        state.settings["num_oov_buckets"] = self._buckets
        return state

    def _empty_handle(self, state: State) -> Tensor:
        handle = self._new_handle()
        self._set_buckets(handle, state.settings["num_oov_buckets"])
        return handle
