"""Lookups of keys that are not a clean array, in a static table of ids. pandas' `map` takes a
ready Series, and its result is turned into an array, as mapkit's is.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

import mapkit as mk
from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.timing import Contender, race
from benchmarks.workloads import MISSING, make_workload, random_words


def table_of(keys: Any) -> Any:
    entries = mk.lookup.KeyValueTensorInitializer(keys, np.arange(len(keys)))
    return mk.lookup.StaticHashTable(entries, MISSING)


def untidy_integers() -> Iterator[Row]:
    workload = make_workload(30_000, 100_000)
    table, clean = table_of(workload.keys), workload.queries.tolist()
    with_none = clean.copy()
    with_none[np.flatnonzero(table[clean] == MISSING)[-1]] = None
    for work, keys in [
        ("100,000 ints in a list with one None", with_none),
        ("100,000 ints in an object array", np.array(clean, object)),
    ]:
        contenders = {
            MAPKIT: Contender(lambda keys=keys: table[keys]),
            "the clean list": Contender(lambda: table[clean]),
        }
        yield speedup(work, race(contenders, rounds=51), at_least=0.5)


def few_categories() -> Row:
    words = random_words(100)
    codes = np.random.default_rng(0).integers(0, len(words), 2_000_000)
    column = pd.Series(pd.Categorical.from_codes(codes, sorted(words)))
    table, mapping = table_of(words), pd.Series(np.arange(len(words)), words)
    contenders = {
        MAPKIT: Contender(lambda: table[column]),
        "pandas": Contender(lambda: column.map(mapping).to_numpy()),
    }
    return speedup("A categorical of 2M, with 100 categories", race(contenders, 21), at_least=1)


def many_categories() -> Iterator[Row]:
    words = random_words(1_000_000)
    table, codes = table_of(words[:10_000]), np.random.default_rng(0).integers(0, 10_000, 32)
    for library, make in [
        ("Arrow", lambda names: pa.DictionaryArray.from_arrays(codes, pa.array(names))),
        ("pandas", lambda names: pd.Series(pd.Categorical.from_codes(codes, names))),
    ]:
        many, few = make(words), make(words[:10_000])
        contenders = {
            MAPKIT: Contender(lambda column=many: table[column]),
            "10,000 categories": Contender(lambda column=few: table[column]),
        }
        times = race(contenders, rounds=21, calls=20)
        yield speedup(f"32 keys with 1M categories, from {library}", times, at_least=0.7)


def run() -> Iterator[Row]:
    yield from untidy_integers()
    yield few_categories()
    yield from many_categories()
