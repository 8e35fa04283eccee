"""What a table asks of the place where its entries live: memory, a mapped file or Ray's actors.

Keys come encoded by the table's KeyCodec. A call that fails changes nothing.
"""

from typing import Protocol, TypeAlias

from mapkit._base.dtypes import Array
from mapkit._native.table.hashmap import HashMap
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

    def accumulate(self, keys: Keys, deltas: Array, initial: Array, op: bytes = b"add") -> None: ...

    def replaced_by(self, fresh: HashMap) -> "ValueStore":
        """The store that the table should go on with, which has the entries of `fresh` alone."""


class RowStore(WritableStore, Protocol):
    """An embedding's. A read also flags the keys that had no row, or gives None if all had one."""

    is_crowded: bool  # whether the counters have been found nearly full since it was last reset

    @property
    def is_for_serving(self) -> bool: ...

    def require_room(self, keys: Keys) -> None:
        """Raise a Violation if the batch has more distinct keys than may be kept."""

    def read_rows(
        self, keys: Keys, defaults: Array, shape: tuple[int, ...], admit: bool
    ) -> tuple[Array, Array | None]: ...

    def read_bags(
        self, keys: Keys, splits: Array, weights: Array, mode: int, admit: bool
    ) -> tuple[Array, Array | None]: ...

    def update(self, keys: Keys, gradients: Array, /, *rates: float) -> bool:
        """One step of the optimizer. Gives False, and does nothing, if a key repeats."""

    def counts(self) -> tuple[int, ...]:
        """The number of rows, and those of lookups, misses, admissions and evictions."""

    def set_bounds(self, min_count: int, max_size: int) -> None:
        """A `max_size` of 0 is no limit."""

    def decay_counts(self, factor: float) -> None: ...

    def track_changes(self) -> None: ...

    def evict_unused(self, steps: int) -> Strings:
        """Gives the bytes of each key that it evicted."""
