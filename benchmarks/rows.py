"""Slice 1% of the rows from the sorted matrix of `sparse`, with 5M entries: the mean over 10
windows at random places. Each library has its matrix ready, and mapkit and TensorFlow take each
window as ready tensors.
"""

from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np
import tensorflow as tf

import mapkit as mk
from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.sparse import SIDE, as_csr, csr_parts, random_entries
from benchmarks.timing import Contender, race

HEIGHT = SIDE // 100
WINDOWS = 10


def slicing(library: ModuleType, indices: Any, values: Any, tops: list[int]) -> Contender:
    matrix = library.sparse.SparseTensor(indices, values, [SIDE, SIDE])
    starts = [library.constant([top, 0], library.int64) for top in tops]
    size = library.constant([HEIGHT, SIDE], library.int64)
    return Contender(
        lambda: [library.sparse.slice(matrix, start, size) for start in starts],
        lambda found: [part for sp in found for part in (sp.indices, sp.values, sp.dense_shape)],
    )


def run() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    indices, values = random_entries(rng)
    tops = rng.integers(0, SIDE - HEIGHT, WINDOWS).tolist()
    csr = as_csr(indices, values)
    contenders = {
        MAPKIT: slicing(mk, indices, values, tops),
        "TensorFlow": slicing(tf, indices, values, tops),
        "SciPy CSR": Contender(
            lambda: [csr[top : top + HEIGHT] for top in tops],
            lambda found: [part for window in found for part in csr_parts(window)],
        ),
    }
    times = {name: seconds / WINDOWS for name, seconds in race(contenders, rounds=5).items()}
    yield speedup("Slice 1% of the rows", times, ["TensorFlow"], 30)
