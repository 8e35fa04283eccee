from typing import Any

from mapkit._base.dtypes import Array, DType
from mapkit._native.tensor import Handle, Tensor
from mapkit._native.text.strings import Strings

class TableHandle(Handle):
    kind: str
    key_dtype: DType
    value_dtype: DType
    key_shape: tuple[int, ...]
    value_shape: tuple[int, ...]
    reserved: dict[str, bytes]
    store: Any
    def __init__(
        self,
        kind: str,
        key_dtype: DType,
        value_dtype: DType,
        key_shape: tuple[int, ...],
        value_shape: tuple[int, ...],
        reserved: dict[str, bytes],
    ) -> None: ...
    def set_first_store(self, store: object) -> Any: ...
    def readable(self) -> Any: ...
    def encode(self, keys: Tensor) -> Array | Strings: ...
