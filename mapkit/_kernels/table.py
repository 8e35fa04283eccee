"""The object behind a table handle. All four kinds of table are one HashMap."""

import math
import operator
from collections.abc import Callable
from typing import Literal, NoReturn

import numpy as np

from mapkit import _dtypes as dtypes
from mapkit._dtypes import Array, DType
from mapkit._kernels.key_codec import KeyCodec
from mapkit._native.hashmap import HashMap
from mapkit._native.strings import Strings
from mapkit._native.tensor import Handle, Tensor
from mapkit._violation import Violation

Kind = Literal["static", "mutable", "of-tensors", "dense"]


class Table(Handle):
    """A scalar resource tensor that stands for a table."""

    entries: HashMap | None = None  # None until a static table is initialised

    def __init__(
        self,
        kind: Kind,
        key_dtype: DType,
        value_dtype: DType,
        value_shape: tuple[int, ...] = (),
        reserved_keys: dict[str, Tensor] | None = None,
    ) -> None:
        super().__init__(dtypes.resource)
        self.kind = kind
        self.key_dtype = key_dtype
        self.value_dtype = value_dtype
        self.reserved_keys = reserved_keys or {}
        self.key_shape = reserved_keys["empty_key"].shape if reserved_keys else ()
        self.value_shape = value_shape
        self.codec = KeyCodec(key_dtype, self.key_shape)
        if kind != "static":
            self.entries = self.new_entries()

    def __deepcopy__(self, memo: object) -> NoReturn:
        raise TypeError(
            "A table handle cannot be deep-copied: export it, and import it into another"
        )

    def __repr__(self) -> str:
        size = "uninitialised" if self.entries is None else f"size {len(self.entries)}"
        return (
            f"<{self.kind} table: {self.key_dtype}{list(self.key_shape) or ''} -> "
            f"{self.value_dtype}{list(self.value_shape) or ''}, {size}>"
        )

    def new_entries(self) -> HashMap:
        storage = dtypes.storage_dtype(self.value_dtype)
        return HashMap(self.codec.key_bytes, storage, math.prod(self.value_shape))

    def entries_of(self, keys: Tensor, values: Array) -> tuple[HashMap, Array]:
        """New entries with these pairs, and the row of each pair."""
        fresh = self.new_entries()
        rows = fresh.insert(self.codec.encode(keys), values, expect_new=True)
        if 4 * len(fresh) < 3 * len(rows):  # many duplicates: give back the room made for them
            distinct, fresh = fresh.export(), self.new_entries()
            fresh.insert(*distinct, expect_new=True)
        return fresh, rows

    def encode(self, keys: Tensor) -> Array | Strings:
        """The keys as the entries take them. None of them may be reserved."""
        encoded = self.codec.encode(keys)
        for name in self.reserved_keys:
            if self.positions_of_reserved(name, encoded):
                raise Violation("not_reserved", name)
        return encoded

    def positions_of_reserved(self, name: str, encoded: Array | Strings) -> list[int]:
        assert self.entries is not None
        return self.entries.positions_of(self.codec.encode(self.reserved_keys[name]), encoded)

    def initialize(
        self,
        keys: Tensor,
        values: Tensor,
        locate: Callable[[int, int], tuple[object, ...]] = lambda first, later: (),
    ) -> None:
        """Fill a static table. `locate` says where two clashing entries came from."""
        flat = values._array.reshape(-1)
        fresh, rows = self.entries_of(keys, flat)
        if len(fresh) < len(flat):
            first = np.unique(rows, return_index=True)[1][rows]
            for later in np.flatnonzero(~_same_values(flat[first], flat))[:1]:
                clash = keys._array.reshape(-1)[later], flat[first[later]], flat[later]
                raise Violation("one_value_per_key", *clash, *locate(first[later], later))
        # One atomic step, so that of two threads that initialise a table, one wins.
        current: HashMap = vars(self).setdefault("entries", fresh)
        if current is not fresh and not _same_entries(current, fresh):
            raise Violation("same_data")


def _same_values(first: Array, second: Array) -> Array:
    if first.dtype.kind == "c":
        return _same_values(first.real, second.real) & _same_values(first.imag, second.imag)
    if first.dtype == object and first.size and isinstance(first.flat[0], Handle):
        return np.fromiter(map(operator.is_, first.flat, second.flat), bool)
    same: Array = (first == second) | ((first != first) & (second != second))
    return same


def _same_entries(current: HashMap, fresh: HashMap) -> bool:
    """Compare two maps; `fresh` is used up."""
    keys, values = current.export()
    if len(values) != len(fresh):
        return False
    agree = _same_values(fresh.find(keys, values, values.shape), values).all()
    fresh.remove(keys)
    return bool(agree) and len(fresh) == 0
