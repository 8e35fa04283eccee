"""Build a static table from random int64 pairs. pandas hashes the keys but stores no values.
pyarrow's `index_in` keeps no table between calls, so it appears only where one is built and used.
Shuffled ids cost mapkit a pass that moves them into its index, and pandas a copy.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.report import Row, speedup
from benchmarks.tables import BASELINES, LIBRARIES, WITH_VALUES, Tables
from benchmarks.timing import Contender, race
from benchmarks.workloads import MISSING, Workload, make_workload, show_count


def building_and_finding(tables: Tables, workload: Workload) -> Contender:
    """Frees the table before the clock stops, as pyarrow must."""
    build = tables.building(workload).work
    queries = tables.prepare(workload.queries)
    return Contender(lambda: tables.find(build(), queries))


def arrow_index_in(workload: Workload) -> Contender:
    keys, queries = pa.array(workload.keys), pa.array(workload.queries)
    return Contender(
        lambda: pc.index_in(queries, value_set=keys), lambda found: [found.fill_null(MISSING)]
    )


def run() -> Iterator[Row]:
    for size, rounds in [(1_000_000, 15), (10_000_000, 5)]:
        workload = make_workload(size)
        contenders = {name: tables.building(workload) for name, tables in LIBRARIES.items()}
        yield speedup(f"Build from {show_count(size)}", race(contenders, rounds), BASELINES, 2)
        workload = replace(workload, values=np.random.default_rng(2).permutation(size))
        contenders = {name: tables.building(workload) for name, tables in WITH_VALUES.items()}
        work = f"Build from {show_count(size)}, shuffled ids"
        yield speedup(work, race(contenders, rounds), BASELINES, 2)

    workload = make_workload(1_000_000)
    contenders = {name: building_and_finding(each, workload) for name, each in LIBRARIES.items()}
    contenders["pyarrow"] = arrow_index_in(workload)
    times = race(contenders, rounds=7)
    yield speedup("Build from 1M, find 2M, free", times, [*BASELINES, "pyarrow"])
