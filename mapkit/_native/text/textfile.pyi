from typing import Final, Self, final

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
    def __new__(
        cls,
        path: bytes,
        key_index: int,
        value_index: int,
        delimiter: bytes,
        limit: int,
        quote: bytes,
        lenient: bool,
    ) -> Self: ...
    def feed(self, block: bytes) -> int: ...
    @property
    def nbytes(self) -> int: ...
    def keep(self, positions: Array) -> None: ...
    def finish(self) -> Array: ...
