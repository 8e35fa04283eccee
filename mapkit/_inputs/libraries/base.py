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
        """The same data, in a form that can be read more than once."""
        return value

    def require_dense(self) -> None:
        """Refuse to have this library's values read item by item, if they have gaps."""

    def read(self, value: Any, wanted: DType | None, purpose: Purpose) -> Column:
        """Dense data, or a categorical's categories and codes. Nothing is cast to `wanted`."""
        raise NotImplementedError

    def fields(self, value: Any) -> Fields | None:
        """The columns of a frame or of records; or else None."""
        return None

    def is_lists(self, value: Any, or_fixed: bool = False) -> bool:
        """Whether `value` is a column of lists. Lists of a fixed size count with `or_fixed`."""
        return False

    def rows(self, value: Any, purpose: Purpose) -> tuple[Any, Rows]:
        """Flatten rows into one vector that the converter reads, and give the rows' boundaries."""
        raise NotImplementedError

    def holds_batches(self, value: Any) -> bool:
        """Whether a loop over `value` gives batches of a corpus. If not, `value` is one batch."""
        return False

    def labels(self, value: Any) -> Any:
        """The labels of the rows of `value`, such as pandas' index; or None."""
        return None

    def is_reordered(self, value: Any, other: Any) -> bool:
        """Whether `value` and `other` have the same row labels, but in different orders."""
        return False

    def as_record(self, value: Any, width: int) -> Fields | None:
        """If `value` may be one row of a frame with `width` columns, its items as named fields."""
        return None

    def is_numbered(self, value: Any) -> bool:
        """Whether `value` looks like counts or ids indexed by key, as `value_counts` gives."""
        return False

    def has_nulls(self, value: Any) -> bool:
        """Whether `value` is a kind of column that can hold a null."""
        return False

    def write(self, given: Any, result: Column, rows: Rows | None) -> Any:
        """Convert a result to the same kind of column as `given`, for which `has_nulls` holds."""
        raise NotImplementedError

    def is_deferred(self, value: Any) -> bool:
        """Whether `value` is an expression for a column that a query will compute."""
        return False

    def defer(self, value: Any, mapping: Callable[[Any], Any], is_strict: bool) -> Any:
        """An expression that applies `mapping`. `is_strict` says that unknown keys may raise."""
        raise NotImplementedError

    def from_array(self, given: Any, result: Any) -> Any:
        """Convert a lookup's result to the same kind of array as `given`."""
        return result
