"""Build a static table from random int64 pairs. pandas and arraykit hash the keys but store no
values, so shuffled ids cost them a copy. mapkit goes through its ops, except where the class is
named. pyarrow's `index_in` keeps no table between calls, so it appears only where one is built and
used.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.tables import LIBRARIES, WITH_VALUES, ClassTables, Tables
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


def building(libraries: dict[str, Tables], workload: Workload, rounds: int) -> dict[str, float]:
    return race({name: tables.building(workload) for name, tables in libraries.items()}, rounds)


def run() -> Iterator[Row]:
    for size, rounds, target in [(30_000, 101, 1), (1_000_000, 15, 2), (10_000_000, 5, 1)]:
        workload, work = make_workload(size), f"Build from {show_count(size)}"
        yield speedup(work, building(LIBRARIES, workload, rounds), at_least=target)
        times = building(LIBRARIES | {MAPKIT: ClassTables()}, workload, rounds)
        yield speedup(f"{work}, as a class", times, at_least=1 if size == 30_000 else None)
        workload = replace(workload, values=np.random.default_rng(2).permutation(size))
        yield speedup(f"{work}, shuffled ids", building(WITH_VALUES, workload, rounds))

    workload = make_workload(1_000_000)
    contenders = {name: building_and_finding(each, workload) for name, each in LIBRARIES.items()}
    contenders["pyarrow"] = arrow_index_in(workload)
    times = race(contenders, rounds=7)
    yield speedup("Build from 1M, find 2M, free", times)
