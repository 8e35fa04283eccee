"""The source of the cases' expected values: naive, and sharing no code with the kernels."""

import numpy as np
from mapkit.extend import Array, Violation


def running_total(values: Array) -> Array:
    numbers = values.tolist()
    return np.array([sum(numbers[: n + 1]) for n in range(len(numbers))], values.dtype)


def count_ids(ids: Array, size: int) -> Array:
    listed = ids.ravel().tolist()
    for each in listed:
        if each not in range(size):
            raise Violation("in_range", each)
    return np.array([listed.count(each) for each in range(size)], np.int64)
