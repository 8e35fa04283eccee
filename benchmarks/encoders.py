"""`fit_transform` on a pandas frame whose columns have from 10 to 100,000 distinct strings, drawn
evenly. The encoders number keys in different orders, so their ids are compared after renumbering.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import OrdinalEncoder

from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.timing import Contender, race
from benchmarks.workloads import random_words
from mapkit.sklearn import IdEncoder


def by_first_sight(ids: Any) -> list[Any]:
    """Renumber ids by first occurrence, so that two encodings match if they group rows alike."""
    return [pd.factorize(column)[0] for column in ids.T]


def run() -> Iterator[Row]:
    rng, words = np.random.default_rng(0), np.array(random_words(100_000), object)
    sizes = np.geomspace(10, len(words), 20).astype(int)
    frame = pd.DataFrame({f"of {size}": words[rng.integers(size, size=300_000)] for size in sizes})
    contenders = {
        MAPKIT: Contender(lambda: IdEncoder().fit_transform(frame), by_first_sight),
        "scikit-learn": Contender(lambda: OrdinalEncoder().fit_transform(frame), by_first_sight),
    }
    work = "Encode 20 string columns of 300,000 rows"
    yield speedup(work, race(contenders, rounds=3), at_least=10)
