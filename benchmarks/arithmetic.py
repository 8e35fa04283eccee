"""Add two 100,000 x 50,000 matrices, each with 3M float32 entries at random places, in row-major
order. SciPy adds ready CSR arrays, whose indices are a quarter of the size.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse
import tensorflow as tf

import mapkit as mk
from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.sparse import csr_parts
from benchmarks.timing import Contender, race

SHAPE, ENTRIES = (100_000, 50_000), 3_000_000
ROUNDS = 11


def random_entries(rng: np.random.Generator) -> tuple[Any, Any]:
    places = np.sort(rng.choice(SHAPE[0] * SHAPE[1], ENTRIES, replace=False))
    return np.stack(np.divmod(places, SHAPE[1]), axis=1), 1 + rng.random(ENTRIES, np.float32)


def sparse_sum(lib: Any, terms: list[tuple[Any, Any]]) -> Contender:
    a, b = (lib.SparseTensor(indices, values, SHAPE) for indices, values in terms)
    return Contender(lambda: lib.sparse.add(a, b), lambda x: [x.indices, x.values, x.dense_shape])


def run() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    terms = [random_entries(rng), random_entries(rng)]
    a, b = (
        scipy.sparse.csr_array((values, tuple(indices.T.astype(np.int32))), shape=SHAPE)
        for indices, values in terms
    )
    contenders = {
        MAPKIT: sparse_sum(mk, terms),
        "TensorFlow": sparse_sum(tf, terms),
        "SciPy CSR": Contender(lambda: a + b, csr_parts),
    }
    times = race(contenders, ROUNDS)
    yield speedup("sparse.add", times, ["TensorFlow"], 2)
    yield speedup("sparse.add", times, ["SciPy CSR"], 0.7)
