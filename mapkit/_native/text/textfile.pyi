from typing import Any, Final, Self, final

from mapkit._base.dtypes import Array
from mapkit._native.text.strings import Strings

WHOLE_LINE: Final = -2
LINE_NUMBER: Final = -1

@final
class Splitter:
    keys: Strings
    values: Strings
    count: int
    line: int
    first_uneven: tuple[int, int, bytes, int, int] | None
    first_gap: tuple[int, bytes] | None
    first_padded: tuple[int, bytes] | None
    def __new__(cls, path: bytes, dialect: Any, limit: int, lenient: bool) -> Self: ...
    def feed(self, block: bytes) -> None: ...
    def add_row(self, text: bytes, fields: list[bytes], number: int) -> None: ...
    @property
    def is_full(self) -> bool: ...
    @property
    def nbytes(self) -> int: ...
    def keep(self, positions: Array) -> None: ...
    def entry_numbers(self, start: int) -> Array: ...
    def finish(self) -> Array: ...
