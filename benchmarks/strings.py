"""Find 1M tokens of 3 to 12 letters, drawn evenly, 90% of them present. The list comes from
splitting a text, as a tokenizer's does. The dict gives a list, and its tokens have their hashes
cached from earlier rounds. polars casts to a ready Enum; pyarrow has no prebuilt table.
"""

from collections.abc import Iterator
from itertools import repeat

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

import mapkit as mk
from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.timing import Contender, race
from benchmarks.workloads import MISSING, make_workload, random_words, show_count

ROUNDS = 9
TOKENS = 1_000_000
# Vocabulary size, then the least speed-up from a list and from Arrow.
TARGETS = [(30_000, 3, 1.5), (1_000_000, 2, 2)]


def compare(size: int, from_list: float, from_arrow: float) -> Iterator[Row]:
    workload = make_workload(size, TOKENS, lambda count: np.array(random_words(count), object))
    words, ids = workload.keys.tolist(), workload.values
    tokens = " ".join(workload.queries).split()
    ours = mk.lookup.StaticHashTable(mk.lookup.KeyValueTensorInitializer(words, ids), MISSING)
    theirs = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(words, ids), MISSING)
    plain, index = dict(zip(words, ids.tolist(), strict=True)), pd.Index(words, dtype=object)
    contenders = {
        MAPKIT: Contender(lambda: ours.lookup(tokens)),
        "dict": Contender(lambda: list(map(plain.get, tokens, repeat(MISSING)))),
        "pandas": Contender(lambda: index.get_indexer(pd.Index(tokens, dtype=object))),
        "TensorFlow": Contender(lambda: theirs.lookup(tf.constant(tokens))),
    }
    times = race(contenders, ROUNDS)
    yield speedup(f"A list, in {show_count(size)}", times, at_least=from_list)

    column, known, tensor = pa.array(tokens), pa.array(words), tf.constant(tokens)
    series, categories = pl.Series(tokens), pl.Enum(words)
    contenders = {
        MAPKIT: Contender(lambda: ours.lookup(column)),
        "TensorFlow": Contender(lambda: theirs.lookup(tensor)),
        "pyarrow": Contender(
            lambda: pc.index_in(column, known), lambda found: [found.fill_null(MISSING)]
        ),
        "polars": Contender(
            lambda: series.cast(categories, strict=False),
            lambda found: [found.to_physical().cast(pl.Int64).fill_null(MISSING)],
        ),
    }
    times = race(contenders, ROUNDS)
    yield speedup(f"An Arrow array, in {show_count(size)}", times, at_least=from_arrow)


def run() -> Iterator[Row]:
    for target in TARGETS:
        yield from compare(*target)
