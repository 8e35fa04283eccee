"""What the converter asks of a library. The defaults suit a value that is only dense data."""

from collections.abc import Callable
from typing import Any, ClassVar

from mapkit._base.dtypes import DType
from mapkit._inputs.column import Column, Fields, Rows
from mapkit._inputs.purpose import Purpose


class Library:
    """Recognises, reads and writes the types of one library."""

    classes: ClassVar[tuple[type, ...]] = ()

    def opened(self, value: Any) -> Any:
        """The same data, in a form that can be looked at more than once."""
        return value

    def read(self, value: Any, wanted: DType | None, purpose: Purpose) -> Column:
        """Dense data, or a categorical's categories and codes. Nothing is cast to `wanted`."""
        raise NotImplementedError

    def fields(self, value: Any) -> Fields | None:
        """The columns of a frame or of records; or else None."""
        return None

    def is_lists(self, value: Any, or_fixed: bool = False) -> bool:
        """Whether its type has a list in each row. Lists of a fixed size count with `or_fixed`."""
        return False

    def rows(self, value: Any, purpose: Purpose) -> tuple[Any, Rows]:
        """The items of all its rows in one vector that the converter reads, and where it is cut."""
        raise NotImplementedError

    def holds_batches(self, value: Any) -> bool:
        """Whether a loop over it gives batches of a corpus. If not, it is one batch."""
        return False

    def labels(self, value: Any) -> Any:
        """The column that labels its rows, or None."""
        return None

    def is_reordered(self, value: Any, other: Any) -> bool:
        """Whether the two label their rows alike, but in different orders."""
        return False

    def as_record(self, value: Any, width: int) -> Fields | None:
        """Its items under their labels, if it may be one row of a frame of that width."""
        return None

    def is_numbered(self, value: Any) -> bool:
        """Whether it may be counts or ids, under an index of the keys that they are for."""
        return False

    def has_nulls(self, value: Any) -> bool:
        """Whether it is a kind of column that can hold a null."""
        return False

    def write(self, given: Any, result: Column, rows: Rows | None) -> Any:
        """A result as the kind of column that was given, which is one that has nulls."""
        raise NotImplementedError

    def is_deferred(self, value: Any) -> bool:
        """Whether it stands for a column that a query will compute."""
        return False

    def defer(self, value: Any, mapping: Callable[[Any], Any], is_strict: bool) -> Any:
        """What stands for that column's `mapping`, which refuses unknown keys if `is_strict`."""
        raise NotImplementedError

    def from_array(self, given: Any, result: Any) -> Any:
        """A lookup's result as the kind of array that was given."""
        return result
