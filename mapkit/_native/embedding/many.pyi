from typing import Any, final

from mapkit._base.dtypes import Array
from mapkit._native.text.strings import Strings

@final
class Reading:
    def __init__(
        self, requests: list[Any], outs: list[Array], mode: int, admit: bool, is_counted: bool
    ) -> None: ...
    def gradients(self, given: list[Array]) -> list[tuple[Array | Strings, Array] | None]: ...

def step_all(requests: list[Any]) -> None: ...
def sum_of_squares(arrays: list[Array]) -> float: ...
