"""The interfaces of a table's store, which may be in memory, a mapped file or Ray's actors.

Keys come encoded by the table's KeyCodec. A call that fails changes nothing.
"""

from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._native.table.hashmap import HashMap
from mapkit._native.table.keyset import KeySet
from mapkit._native.text.strings import Strings

Keys: TypeAlias = Array | Strings


class Store(Protocol):
    """What every store can do."""

    def __len__(self) -> int: ...

    @property
    def nbytes(self) -> int: ...

    @property
    def source(self) -> str | None:
        """The file that the store is mapped from, if any."""

    def contains(self, keys: Keys) -> Array: ...

    def find(
        self, keys: Keys, defaults: Array, shape: tuple[int, ...], present: Array | None = None
    ) -> Array:
        """The values, as an array of `shape`. `defaults` is one value, or one for each key.

        If given, `present` is a vector that is filled with a bool for each key.
        """

    def export(self, lent: bool = False) -> tuple[Keys, Array, Array | None]:
        """The keys and the values. If `lent`, they may be views, and come with the hash index."""

    def require_writable(self) -> None: ...


class WritableStore(Store, Protocol):
    def insert(self, keys: Keys, values: Array, /) -> None: ...

    def remove(self, keys: Keys) -> None: ...

    def reserve(self, entries: int) -> None: ...


class ValueStore(WritableStore, Protocol):
    """The store of a mutable table."""

    def accumulate(self, keys: Keys, deltas: Array, initial: Array, op: bytes = b"add") -> None:
        """`op` is add, add_above_lowest, min or max. A sum that overflows raises a Violation."""

    def replace_entries(self, fresh: HashMap) -> None:
        """Replace all entries with those of `fresh`, which must then be thrown away."""


class Position(NamedTuple):
    """Where an embedding is in its chain of deltas."""

    steps: int
    delta_number: int
    save_id: int | None  # None if the state has changed since it was saved


class Rates(NamedTuple):
    """The attrs of every optimizer op. Each optimizer reads only its own."""

    lr: float
    eps: float = 0
    weight_decay: float = 0
    decoupled_weight_decay: bool = False
    momentum: float = 0
    dampening: float = 0
    nesterov: bool = False
    initial_accumulator_value: float = 0
    rowwise: bool = False
    lr_decay: float = 0
    beta1: float = 0
    beta2: float = 0
    amsgrad: bool = False
    bias_corrected_eps: bool = False
    alpha: float = 0
    centered: bool = False
    l1: float = 0
    l2: float = 0
    lr_power: float = 0
    l2_shrinkage: float = 0
    beta: float = 0


class Search(NamedTuple):
    """The arguments of EmbeddingTopK, once they are encoded."""

    queries: Array
    k: int
    is_cosine: bool
    key_kind: str  # NumPy's dtype kind, which says how keys are ordered in a tie
    excluded: Keys
    splits: Array  # splits `excluded` into one run for all queries, or a run for each


class RowStore(WritableStore, Protocol):
    """The store of an embedding. reading.py reads it and steps it.

    A store in other processes also has `fetch` and `step_remotely`; see ray/_stores.py.
    """

    dim: int
    dtype: np.dtype[Any]
    holds: Any  # a holds.Holds
    is_crowded: bool  # whether the sketch was found nearly full; the warning resets this
    is_for_serving: bool
    # For shards, these and `optimizer` are cached; see `refresh`. A `max_size` of 0 is no limit.
    min_count: int
    max_size: int

    @property
    def key_bytes(self) -> int: ...

    @property
    def optimizer(self) -> bytes:
        """The name of the optimizer whose moments the rows have."""

    def refresh(self) -> None:
        """Fetch the bounds and the optimizer, which another client of the shards may have set."""

    def make_room(self, keys: Keys, by_count: bool, held: KeySet | None = None) -> KeySet | None:
        """Raise if a batch's rows would not fit. Returns the keys for eviction to skip, or None."""

    def all_keys(self) -> Keys:
        """All the keys, in the order of `export`."""

    def drawn_keys(self, words: Array) -> Keys:
        """For each uint64 in `words`, the key at that index of `all_keys`, modulo the size."""

    def best_keys(self, search: Search) -> tuple[Keys, Array, Array]:
        """The best keys and their scores, query after query, and each query's count (up to `k`)."""

    def set_optimizer(self, optimizer: bytes) -> None: ...

    def counts(self) -> tuple[int, ...]:
        """The numbers of rows, lookups, misses, admissions and evictions."""

    def position(self) -> Position | None:
        """Where the embedding is in its chain of deltas, or None if it has no chain."""

    def set_bounds(self, min_count: int, max_size: int) -> None: ...

    def decay_counts(self, factor: float) -> None: ...

    def track_changes(self) -> None: ...

    def evict_unused(self, steps: int) -> Strings:
        """Evict the rows not used in the last `steps` steps, and return their keys' bytes."""
