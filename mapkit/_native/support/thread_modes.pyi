from collections.abc import Callable
from typing import Any

recording: list[Any]
inferring: list[int]

def call_in_mode(
    threads: list[int],
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any: ...
