"""Find batches of random int64 keys, 90% of them present, in a static table of 1M ids. A round
makes up to 1,000 calls, each with other keys, and the time is that of a call. mapkit goes through
its class. TensorFlow takes ready tensors, and the others NumPy arrays.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.tables import LIBRARIES, ClassTables, Tables
from benchmarks.timing import Contender, race, with_threads
from benchmarks.workloads import Workload, make_workload

SIZES = 1, 32, 1024, 32_768, 262_144
MOST_CALLS = 1000


def calling(tables: Tables, workload: Workload, size: int, calls: int) -> Contender:
    table = tables.building(workload).work()
    arrays = np.split(workload.queries[: size * calls], calls)
    batches = itertools.cycle([tables.prepare(array) for array in arrays])
    return Contender(lambda: tables.find(table, next(batches)))


def run() -> Iterator[Row]:
    workload, libraries = make_workload(1_000_000), LIBRARIES | {MAPKIT: ClassTables()}
    for size in SIZES:
        calls = min(MOST_CALLS, len(workload.queries) // size)
        contenders = {
            name: calling(each, workload, size, calls) for name, each in libraries.items()
        }
        for threads in (1, 2):
            with with_threads(threads):
                times = race(contenders, rounds=9, calls=calls)
            yield speedup(f"Find {size:,}, threads: {threads}", times)
