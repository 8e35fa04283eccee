"""Find 2M random int64 keys, 90% of them present, in a static table that is already built.
TensorFlow takes ready tensors, and the others NumPy arrays. The peers' lookups use one thread.
Values are ids, which mapkit keeps in its index; or random 64-bit numbers, which it cannot.
"""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks.report import Row, speedup
from benchmarks.tables import LIBRARIES, WITH_VALUES, Tables
from benchmarks.timing import race, with_threads
from benchmarks.workloads import Workload, make_workload, show_count

ROUNDS = 9
# Table size, then the least speed-up for ids and for 64-bit values.
TARGETS = [(30_000, 1.5, 2), (1_000_000, 6, 4), (10_000_000, 6, 4)]


def finding(
    work: str, libraries: dict[str, Tables], workload: Workload, target: float | None
) -> Iterator[Row]:
    contenders = {name: tables.finding(workload) for name, tables in libraries.items()}
    yield speedup(work, race(contenders, ROUNDS), at_least=target)
    with with_threads(1):
        times = race(contenders, ROUNDS)
    yield speedup(f"{work}, one thread", times)


def run() -> Iterator[Row]:
    # Not reported: TensorFlow's first results land on fresh pages, and take half as long again.
    list(finding("", LIBRARIES, make_workload(30_000), None))
    for size, for_ids, for_wide in TARGETS:
        workload, work = make_workload(size), f"Find in {show_count(size)}"
        yield from finding(work, LIBRARIES, workload, for_ids)
        wide = replace(workload, values=~workload.keys)
        yield from finding(f"{work}, 64-bit values", WITH_VALUES, wide, for_wide)
