from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from mapkit._base.dtypes import Array

class Mode(IntEnum):
    SUM = 0
    MEAN = 1
    SQRTN = 2
    MAX = 3

class Optimizer(NamedTuple):
    rule: int
    moments: int
    is_rowwise: bool

RULES: dict[bytes, Optimizer]

def merge_gradients(
    ids: Array,
    distinct: int,
    gradients: Array,
    splits: Any = None,
    weights: Any = None,
    mode: Any = ...,
) -> Array: ...
def weight_gradients(
    rows: Array, gradients: Array, splits: Array, weights: Array, mode: int
) -> Array: ...
def empty_array(dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array: ...
def are_splits(splits: Array, keys: int) -> bool: ...
