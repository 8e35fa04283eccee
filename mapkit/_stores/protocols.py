"""What a table asks of the place where its entries live: memory, a mapped file or Ray's actors.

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
        """The file that it is mapped from, if any."""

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
    """A mutable table's."""

    def accumulate(self, keys: Keys, deltas: Array, initial: Array, op: bytes = b"add") -> None:
        """`op` is add, add_above_lowest, min or max. A sum that overflows raises a Violation."""

    def replace_entries(self, fresh: HashMap) -> None:
        """Hold the entries of `fresh` alone. `fresh` must then be thrown away."""


class Position(NamedTuple):
    """Where an embedding is in its chain of deltas."""

    steps: int
    delta_number: int
    save_id: int | None  # None if the state has changed since it was saved


class Rates(NamedTuple):
    """The attrs of whichever op takes a step. Those of the other optimizers have no effect."""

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
    key_kind: str  # NumPy's, which gives the keys their order
    excluded: Keys
    splits: Array  # of one run of excluded keys for all the queries, or of one for each


class RowStore(WritableStore, Protocol):
    """An embedding's. reading.py reads and steps it.

    One in another process also has `fetch` and `step_remotely`; see ray/_stores.py.
    """

    dim: int
    dtype: np.dtype[Any]
    holds: Any  # its Holds
    is_crowded: bool  # whether the counters have been found nearly full since it was last reset
    is_for_serving: bool
    # These and `optimizer` are as they were last seen; see `refresh`. A `max_size` of 0 is none.
    min_count: int
    max_size: int

    @property
    def key_bytes(self) -> int: ...

    @property
    def optimizer(self) -> bytes:
        """The name of the optimizer whose moments the rows have."""

    def refresh(self) -> None:
        """Take in the bounds and the optimizer that another handle of the shards may have set."""

    def make_room(self, keys: Keys, by_count: bool, held: KeySet | None = None) -> KeySet | None:
        """Refuse a batch whose rows would not fit. Gives the keys that eviction must pass over."""

    def all_keys(self) -> Keys:
        """In the order of `export`."""

    def drawn_keys(self, words: Array) -> Keys:
        """The one of `all_keys` at each uint64, modulo their number."""

    def best_keys(self, search: Search) -> tuple[Keys, Array, Array]:
        """The keys and scores of one query after another, and how many each has, up to `k`."""

    def set_optimizer(self, optimizer: bytes) -> None: ...

    def counts(self) -> tuple[int, ...]:
        """The number of rows, and those of lookups, misses, admissions and evictions."""

    def position(self) -> Position | None:
        """None unless it is in a chain of deltas."""

    def set_bounds(self, min_count: int, max_size: int) -> None: ...

    def decay_counts(self, factor: float) -> None: ...

    def track_changes(self) -> None: ...

    def evict_unused(self, steps: int) -> Strings:
        """Gives the bytes of each key that it evicted."""
