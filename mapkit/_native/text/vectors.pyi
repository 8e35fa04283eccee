from typing import Self, final

from mapkit._base.dtypes import Array
from mapkit._native.text.strings import Strings

def count_numbers(line: bytes) -> int: ...

@final
class VectorReader:
    new_words: Strings
    count: int
    first_repeat: tuple[bytes, int, int] | None
    def __new__(
        cls, path: bytes, dim: int, is_dim_given: bool, limit: int, header: int
    ) -> Self: ...
    def feed(self, block: bytes) -> None: ...
    @property
    def is_full(self) -> bool: ...
    def settle(self, ids: Array, keeps_last: bool) -> None: ...
    def finish(self) -> Array: ...
