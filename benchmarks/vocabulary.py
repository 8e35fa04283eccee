"""Number 5M random int64 keys, 1M of them distinct, in order of first sight, from empty."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

import mapkit as mk
from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.timing import Contender, race
from benchmarks.workloads import random_keys

ROUNDS = 9


def run() -> Iterator[Row]:
    keys = np.random.default_rng(1).permutation(np.tile(random_keys(1_000_000), 5))
    column = pa.array(keys)
    contenders = {
        MAPKIT: Contender(lambda: mk.lookup.Vocabulary(mk.int64).add(keys)),
        "pandas": Contender(lambda: pd.factorize(keys)[0]),
        "pyarrow": Contender(lambda: column.dictionary_encode().indices),
    }
    yield speedup("Vocabulary.add", race(contenders, ROUNDS), ["pandas", "pyarrow"], 3)
