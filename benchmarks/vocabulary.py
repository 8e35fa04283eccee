"""`add` numbers 5M random int64 keys, 1M of them distinct, in order of first sight, from empty.
`from_corpus` ranks the tokens of 100,000 documents of 10, drawn from 30,000 words by Zipf's law.
The Counter gets all the tokens in one call, with their hashes cached from earlier rounds.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

import mapkit as mk
from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.timing import Contender, race
from benchmarks.workloads import random_keys, random_words

ROUNDS = 9


def adding() -> Row:
    keys = np.random.default_rng(1).permutation(np.tile(random_keys(1_000_000), 5))
    column = pa.array(keys)
    contenders = {
        MAPKIT: Contender(lambda: mk.lookup.Vocabulary(mk.int64).add(keys)),
        "pandas": Contender(lambda: pd.factorize(keys)[0]),
        "pyarrow": Contender(lambda: column.dictionary_encode().indices),
    }
    return speedup("Vocabulary.add", race(contenders, ROUNDS), at_least=3)


def counting() -> Row:
    words, weights = random_words(30_000), 1 / np.arange(1, 30_001)
    drawn = np.random.default_rng(1).choice(words, (100_000, 10), p=weights / weights.sum())
    corpus = [" ".join(document).split() for document in drawn.tolist()]
    contenders = {
        MAPKIT: Contender(lambda: mk.lookup.Vocabulary.from_corpus(corpus), lambda v: [v.keys()]),
        "Counter": Contender(
            lambda: Counter(chain.from_iterable(corpus)).most_common(),
            lambda ranked: [[word for word, _ in ranked]],
        ),
    }
    return speedup("Vocabulary.from_corpus", race(contenders, ROUNDS), at_least=1.5)


def run() -> Iterator[Row]:
    yield adding()
    yield counting()
