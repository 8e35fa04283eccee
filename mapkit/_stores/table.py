"""The object behind a table handle. All kinds of table use the same hash engine."""

import math
import operator
from collections.abc import Callable
from typing import Literal, NoReturn, cast

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType
from mapkit._base.violations import Violation
from mapkit._native.table.handle import TableHandle
from mapkit._native.table.hashmap import HashMap
from mapkit._native.tensor import Handle, Tensor, retain
from mapkit._stores.key_codec import KeyCodec
from mapkit._stores.local import Numbering, fill
from mapkit._stores.protocols import Keys, Store, ValueStore

Kind = Literal["static", "mutable", "of-tensors", "dense", "vocabulary", "embedding"]
Locate = Callable[[int, int], tuple[object, ...]]


class Table(TableHandle):
    """A scalar resource tensor that stands for a table."""

    store: Store | None

    def __init__(
        self,
        kind: Kind,
        key_dtype: DType,
        value_dtype: DType,
        value_shape: tuple[int, ...] = (),
        key_shape: tuple[int, ...] = (),
        reserved_keys: dict[str, Tensor] | None = None,
        store: Store | None = None,
    ) -> None:
        """Without a `store`, the entries live in this process."""
        self.codec = KeyCodec(key_dtype, key_shape)
        self.reserved_keys = reserved_keys or {}
        reserved = {role: self.codec.bytes_of(key) for role, key in self.reserved_keys.items()}
        super().__init__(kind, key_dtype, value_dtype, key_shape, value_shape, reserved)
        if store is not None:
            self.store = store
        elif kind == "vocabulary":
            self.store = Numbering(self.codec.key_bytes)
        elif kind != "static":
            self.store = self.new_store()

    def __deepcopy__(self, memo: object) -> NoReturn:
        raise TypeError(
            "A table handle cannot be deep-copied: export it, and import it into another"
        )

    def __repr__(self) -> str:
        size = "uninitialised" if self.store is None else f"size {len(self.store)}"
        return (
            f"<{self.kind} table: {self.key_dtype}{list(self.key_shape) or ''} -> "
            f"{self.value_dtype}{list(self.value_shape) or ''}, {size}>"
        )

    def new_store(self) -> HashMap:
        storage = dtypes.storage_dtype(self.value_dtype)
        return HashMap(self.codec.key_bytes, storage, math.prod(self.value_shape))

    def writable(self) -> ValueStore:
        """The store, checked to be writable. No op calls the methods that an embedding's lacks."""
        store = self.readable()
        store.require_writable()
        return cast("ValueStore", store)

    def store_of(self, keys: Keys, values: Array) -> HashMap:
        """Make a new store of these entries. If a key repeats, its last value wins."""
        fresh = self.new_store()
        count = fill(fresh, keys, values)
        if 4 * len(fresh) < 3 * count:  # many duplicates: give back the room made for them
            (keys, values, _), fresh = fresh.export(), self.new_store()
            fill(fresh, keys, values)
        return fresh

    def initialize(
        self,
        keys: Tensor,
        values: Tensor,
        locate: Locate = lambda first, later: (),
        on_duplicate: bytes = b"error",
    ) -> None:
        """Fill a static table. `locate` says where two clashing entries came from."""
        fresh = self.new_store()
        if not fresh.fill_and_seal(self.codec.encode(keys), values._array):
            del fresh  # so that two indexes are never held at once
            fresh = self._resolve_duplicates(keys, values, locate, on_duplicate)
            fresh.seal()
        # Of two threads that initialise a table, one wins.
        current: Store = self.set_first_store(fresh)
        if current is not fresh and not _same_entries(current, fresh):
            raise Violation("same_data")

    def _resolve_duplicates(
        self, keys: Tensor, values: Tensor, locate: Locate, on_duplicate: bytes
    ) -> HashMap:
        """A new store of these entries, in which `on_duplicate` settles a key that repeats."""
        count = keys.size // math.prod(self.key_shape)
        encoded, given = self.codec.encode(keys), values._array.reshape(count, *self.value_shape)
        fresh = self.store_of(encoded, given)
        if len(fresh) == count or on_duplicate == b"last":
            return fresh
        # The keys are read twice, so work on a copy that no other thread can change.
        if (own_keys := retain(keys)) is not keys:
            return self._resolve_duplicates(own_keys, values, locate, on_duplicate)
        rows = fresh.find_rows(encoded, np.zeros(1, np.int64))
        first = np.unique(rows, return_index=True)[1][rows]
        agree = same_values(given[first], given).reshape(count, -1).all(axis=1)
        if on_duplicate == b"error" and not agree.all():
            later = np.flatnonzero(~agree)[0]
            key = keys._array.reshape(count, *self.key_shape)[later]
            clash = key, given[first[later]], given[later]
            raise Violation("one_value_per_key", *clash, *locate(first[later], later))
        # Equal floats can differ in their bits, as 0.0 and -0.0 do, so keep the first.
        if on_duplicate == b"first" or dtypes.kind_of(given.dtype) in "fc":
            return self.store_of(encoded, given[first])
        return fresh


def same_values(first: Array, second: Array) -> Array:
    if first.dtype.kind == "c":
        return same_values(first.real, second.real) & same_values(first.imag, second.imag)
    if first.dtype == object and first.size and isinstance(first.flat[0], Handle):
        return np.fromiter(map(operator.is_, first.flat, second.flat), bool)
    same: Array = (first == second) | ((first != first) & (second != second))
    return same


def _same_entries(current: Store, fresh: HashMap) -> bool:
    keys, values, _ = current.export()
    if len(keys) != len(fresh) or not fresh.contains(keys).all():
        return False
    return bool(same_values(fresh.find(keys, values, values.shape), values).all())
