"""Cross 1M strings, drawn from 1,000 words, with 1M integers, into a million buckets. Both
libraries get ready tensors of one column each.
"""

from collections.abc import Iterator
from types import ModuleType

import numpy as np
import tensorflow as tf

import mapkit as mk
from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.timing import Contender, race
from benchmarks.workloads import random_words

COUNT = 1_000_000


def run() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    words = rng.choice(np.array(random_words(1000), object), (COUNT, 1))
    numbers = rng.integers(10_000, size=(COUNT, 1))

    def crossing(library: ModuleType) -> Contender:
        inputs = [library.constant(words), library.constant(numbers)]
        return Contender(
            lambda: library.sparse.cross_hashed(inputs, COUNT),
            lambda found: [found.indices, found.values],
        )

    times = race({MAPKIT: crossing(mk), "TensorFlow": crossing(tf)}, rounds=7)
    yield speedup("A hashed cross of two columns of 1M", times, None, 3)
