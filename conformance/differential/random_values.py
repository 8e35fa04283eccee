"""Random tensors, from few enough values that keys collide."""

import math
from collections.abc import Sequence
from random import Random
from typing import Any, TypeAlias

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array

Shape: TypeAlias = tuple[int, ...]

NUMBERS = [dtype.name for dtype in dtypes.NUMERIC if dtype.kind != "b"] + ["bfloat16"]
PLAIN = [*NUMBERS, "bool", "string"]
_FOR_GRADIENTS = [name for name in PLAIN if name != "bfloat16"]  # only float32 gets one
_COMMON = ["float32", "float64", "int32", "int64", "string"]
_STRINGS = [b"", b"a", b"b", b"ab", b"a\0", b"\xff", b"longer than a word, and than two"]
_ODD_FLOATS = [-0.0, 0.5, math.nan, math.inf, -math.inf]


class RandomValues(Random):
    def __init__(self, seed: int, for_gradients: bool) -> None:
        """For gradients, values are small whole floats, whose finite differences are exact."""
        super().__init__(seed)
        self.for_gradients = for_gradients

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def dtype(self) -> str:
        others = _FOR_GRADIENTS if self.for_gradients else PLAIN
        return self.choice(_COMMON if self.chance(0.6) else others)

    def value_dtype(self) -> str:
        return "float32" if self.for_gradients and self.chance(0.9) else self.dtype()

    def size(self) -> int:
        return self.choice([0, 1, 1, 2, 2, 2, 3, 3])

    def shape(self) -> Shape:
        return tuple(self.size() for _ in range(self.choice([0, 0, 1, 1, 1, 2])))

    def tensor(self, dtype: str, shape: Sequence[int]) -> Array:
        storage = dtypes.storage_dtype(dtypes.as_dtype(dtype))
        items = [self._item(storage) for _ in range(math.prod(shape))]
        return np.array(items, storage).reshape(shape)

    def _item(self, storage: np.dtype[Any]) -> object:
        if storage.kind == "O":
            return self.choice(_STRINGS)
        if storage.kind == "b":
            return self.chance(0.5)
        if storage.kind == "c":
            return complex(self.randrange(3), self.randrange(3))
        if self.for_gradients or self.chance(0.9):
            return self.randrange(10)
        if dtypes.kind_of(storage) == "f":
            return self.choice(_ODD_FLOATS)
        return self.choice([np.iinfo(storage).min, np.iinfo(storage).max])
