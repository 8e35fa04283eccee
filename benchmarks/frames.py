"""Work on the columns of data frames. Every peer gets its table ready, and 90% of the keys are in
it. A polars join is a left join that keeps the order of the rows.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import mapkit as mk
from benchmarks.columns import table_of
from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.timing import Contender, race
from benchmarks.workloads import MISSING, make_workload, random_words


def read_strings(column: Any) -> list[Any]:
    return [pa.chunked_array(column).cast(pa.string()).fill_null("").to_numpy()]


def ids_to_strings() -> Iterator[Row]:
    workload, words = make_workload(100_000, 2_000_000), random_words(100_000)
    mapping = pd.Series(words, workload.keys)
    table = mk.lookup.StaticHashTable(mapping, "")
    in_pandas, in_polars = pd.Series(workload.queries), pl.Series(workload.queries)
    old, new = pl.Series(workload.keys), pl.Series(words)
    for library, column, peer in [
        ("pandas", in_pandas, lambda: in_pandas.map(mapping)),
        ("polars", in_polars, lambda: in_polars.replace_strict(old, new, default=None)),
    ]:
        contenders = {
            MAPKIT: Contender(lambda column=column: table.map(column), read_strings),
            library: Contender(peer, read_strings),
        }
        work = f"Map 2M ids to strings, in {library}"
        yield speedup(work, race(contenders, rounds=11), at_least=1.5)


def two_columns() -> Iterator[Row]:
    rng, words = np.random.default_rng(0), np.array(random_words(10_000), object)
    pairs = rng.permutation(len(words) * 100)[:555_000]
    every = pd.DataFrame({"word": words[pairs // 100], "number": pairs % 100})
    held, asked = every[:500_000], every.iloc[rng.integers(len(every), size=500_000)]
    table, index = table_of(held), pd.MultiIndex.from_frame(held)
    contenders = {
        MAPKIT: Contender(lambda: table[asked]),
        "pandas": Contender(lambda: index.get_indexer(pd.MultiIndex.from_frame(asked))),
    }
    work = "Find 500,000 keys of two columns"
    yield speedup(f"{work}, in pandas", race(contenders, rounds=11), at_least=3)
    left, right = pl.from_pandas(asked), pl.from_pandas(held).with_row_index("id")
    contenders = {
        MAPKIT: Contender(lambda: table[left]),
        "polars": Contender(
            lambda: left.join(right, on=left.columns, how="left", maintain_order="left"),
            lambda joined: [joined["id"].cast(pl.Int64).fill_null(MISSING)],
        ),
    }
    yield speedup(f"{work}, in polars", race(contenders, rounds=11), at_least=1)


def ragged_rows() -> Row:
    rng, words = np.random.default_rng(0), random_words(33_000)
    splits = np.append(0, rng.poisson(20, 100_000).cumsum()).astype(np.int32)
    tokens = pa.array(words).take(rng.integers(len(words), size=splits[-1]))
    table, rows = table_of(words[:30_000]), pa.ListArray.from_arrays(splits, tokens)
    contenders = {
        MAPKIT: Contender(lambda: table[rows], lambda found: [found.values]),
        "the flat tokens": Contender(lambda: table[tokens]),
    }
    return speedup("100,000 ragged rows from Arrow", race(contenders, rounds=21), at_least=0.9)


def dates() -> Row:
    workload = make_workload(100_000, 2_000_000)
    times, asked = workload.keys.view("M8[ns]"), workload.queries.view("M8[ns]")
    by_time, by_number = table_of(times), table_of(workload.keys)
    contenders = {
        MAPKIT: Contender(lambda: by_time[asked]),
        "int64": Contender(lambda: by_number[workload.queries]),
    }
    return speedup("Find 2M dates in 100,000", race(contenders, rounds=31), at_least=0.9)


def run() -> Iterator[Row]:
    yield from ids_to_strings()
    yield from two_columns()
    yield ragged_rows()
    yield dates()
