from typing import Any, final

import numpy as np

from mapkit._base.dtypes import Array

@final
class Chunk:
    format: str
    length: int
    offset: int
    null_count: int
    buffer_count: int
    def metadata(self) -> dict[bytes, bytes]: ...
    def buffer(self, position: int, dtype: np.dtype[Any], start: int, count: int) -> Array: ...
    def has_buffer(self, position: int) -> bool: ...
    @property
    def name(self) -> str: ...
    def children(self) -> list[Chunk]: ...
    def dictionary(self) -> Chunk | None: ...

@final
class Source:
    given: object
    type: Chunk
    def __init__(self, given: object) -> None: ...
    def chunks(self) -> list[Chunk]: ...
