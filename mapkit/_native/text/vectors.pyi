from typing import Self, final

from mapkit._base.dtypes import Array
from mapkit._native.text.strings import Strings

def count_numbers(line: bytes) -> int: ...

@final
class VectorReader:
    words: Strings
    def __new__(
        cls, path: bytes, dim: int, is_dim_given: bool, limit: int, header: int
    ) -> Self: ...
    def feed(self, block: bytes) -> None: ...
    @property
    def is_full(self) -> bool: ...
    def finish(self) -> tuple[Array, Array]: ...
