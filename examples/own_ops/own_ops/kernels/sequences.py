"""The ops' work. Every `require` of the spec has been checked by now."""

import numpy as np
from mapkit.extend import Array, Violation


def running_total(values: Array) -> Array:
    return np.cumsum(values)


def count_ids(ids: Array, size: int) -> Array:
    outside = ids[(ids < 0) | (ids >= size)]
    if outside.size:
        raise Violation("in_range", outside[0])
    return np.bincount(ids.ravel(), minlength=size)
