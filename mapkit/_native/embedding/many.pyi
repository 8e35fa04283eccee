from collections.abc import Sequence
from typing import Any, Self, TypeVar

from mapkit._base.dtypes import Array
from mapkit._native.table.keyset import KeySet
from mapkit._native.text.strings import Strings

_Request = TypeVar("_Request")

class TablesRead:
    def __new__(
        cls,
        stores: Sequence[Any],
        requests: Sequence[tuple[Any, ...]],
        outs: list[Array | None],
        held: list[KeySet | None],
        mode: int,
        admit: bool,
        keeps_keys: bool,
        keeps_rows: bool,
        is_counted: bool,
    ) -> Self: ...
    def keys(self, table: int) -> Array | Strings: ...
    def rows(self, table: int) -> Array: ...
    def absent(self, table: int) -> Array | None: ...
    def gradients(
        self, given: list[Array | None]
    ) -> list[tuple[Array | Strings, Array] | None]: ...

def step_all(requests: list[_Request], may_repeat: bool) -> list[_Request]: ...
