"""Make a list from a ready tensor of 100,000 rows of 16 float32, gather every row in random order,
and stack the list. The list is freed before the clock stops.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.containers import MAPKIT_LIBRARY, WIDTH, Library, random_rows, tensorflow_library
from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.timing import Contender, race

ROWS = 100_000


def moving_rows(library: Library) -> Contender:
    ops, constant, dtype = library.list_ops, library.top.constant, library.top.float32
    rows, shape = constant(random_rows(ROWS)), constant([WIDTH])
    indices = constant(np.random.default_rng(1).permutation(ROWS).astype(np.int32))

    def work() -> list[Any]:
        handle = ops.tensor_list_from_tensor(rows, shape)
        return [
            ops.tensor_list_gather(handle, indices, dtype),
            ops.tensor_list_stack(handle, dtype),
        ]

    return Contender(work, list)


def run() -> Iterator[Row]:
    contenders = {
        MAPKIT: moving_rows(MAPKIT_LIBRARY),
        "TensorFlow": moving_rows(tensorflow_library()),
    }
    yield speedup("from_tensor, gather, stack", race(contenders, 11), ["TensorFlow"], 3)
