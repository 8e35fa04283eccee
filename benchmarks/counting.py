"""Count and number 10M int64 keys from empty, drawn evenly from a few or many random ones; and rank
5M strings from Arrow, drawn from 100,000 words by Zipf's law. Every library uses all the cores, and
has its own kind of column ready. Counts are compared in order of key.
"""

from collections.abc import Iterator
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import mapkit as mk
from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.timing import Contender, race
from benchmarks.workloads import random_keys, random_words

COUNT, ROUNDS = 10_000_000, 5
TARGETS = {100: (2, 2), 100_000: (2, 4), 5_000_000: (6, 8)}  # least speed-ups: counting, numbering


def by_key(keys: Any, counts: Any) -> list[np.ndarray]:
    order = np.argsort(keys := np.asarray(keys))
    return [keys[order], np.asarray(counts)[order]]


def counted(keys: np.ndarray) -> mk.lookup.MutableHashTable:
    counts = mk.lookup.MutableHashTable(mk.int64, mk.int64, 0)
    counts.accumulate(keys, 1)
    return counts


def database_of(column: Any) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect()
    database.register("given", pa.table({"key": column}))
    database.execute("create table log as from given")
    return database


def integers(distinct: int) -> Iterator[Row]:
    keys = np.random.default_rng(1).choice(random_keys(distinct), COUNT)
    frame, table, database = pl.DataFrame({"key": keys}), pa.table({"key": keys}), database_of(keys)
    query = "select key, count(*) as n from log group by key"
    contenders = {
        MAPKIT: Contender(lambda: counted(keys), lambda found: by_key(*found.export())),
        "polars": Contender(lambda: frame.group_by("key").len(), lambda found: by_key(*found)),
        "DuckDB": Contender(
            lambda: database.sql(query).fetchnumpy(), lambda found: by_key(*found.values())
        ),
        "pyarrow": Contender(
            lambda: table.group_by("key").aggregate([([], "count_all")]),
            lambda found: by_key(found["key"], found["count_all"]),
        ),
    }
    to_count, to_number = TARGETS[distinct]
    yield speedup(f"Count 10M of {distinct:,} keys", race(contenders, ROUNDS), None, to_count)
    contenders = {
        MAPKIT: Contender(lambda: mk.lookup.Vocabulary(mk.int64).add(keys)),
        "pandas": Contender(lambda: pd.factorize(keys)[0]),
        "pyarrow": Contender(lambda: pa.array(keys).dictionary_encode().indices),
    }
    yield speedup(f"Number 10M of {distinct:,} keys", race(contenders, ROUNDS), None, to_number)


def zipf_words() -> pa.Array:
    words, weights = pa.array(random_words(100_000)), 1 / np.arange(1, 100_001)
    return words.take(
        np.random.default_rng(1).choice(100_000, COUNT // 2, p=weights / weights.sum())
    )


def strings() -> Row:
    column = zipf_words()
    database, query = (
        database_of(column),
        "select key, count(*) as n from log group by key order by n desc",
    )
    contenders = {
        MAPKIT: Contender(
            lambda: mk.lookup.Vocabulary.from_corpus(column),
            lambda found: [found.counts, *by_key(found.keys(), found.counts)],
        ),
        "DuckDB": Contender(
            lambda: database.sql(query).to_arrow_table(),
            lambda found: [found["n"], *by_key(found["key"], found["n"])],
        ),
    }
    return speedup("from_corpus on 5M strings", race(contenders, ROUNDS), None, 2.5)


def run() -> Iterator[Row]:
    for distinct in TARGETS:
        yield from integers(distinct)
    yield strings()
