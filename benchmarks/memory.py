"""Bytes an entry in a static table of 10M int64 pairs, once its inputs are dropped. pandas stores
no values. The resident set is measured only where there is glibc, which can release freed memory.
"""

import ctypes
import gc
import mmap
import platform
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.report import MAPKIT, Row
from benchmarks.tables import LIBRARIES
from benchmarks.timing import check_equal
from benchmarks.workloads import make_workload
from mapkit._native.support.memory import allocated_bytes

SIZE = 10_000_000
MOST_BYTES = 44


def resident_bytes() -> int:
    ctypes.CDLL(None).malloc_trim(0)  # or a table could hide in pages that an earlier one freed
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def growth(work: str, gauge: Callable[[], int], names: list[str]) -> Row:
    workload = make_workload(SIZE)
    figures, answers = {}, {}
    for name in names:
        tables = LIBRARIES[name]
        gc.collect()
        before = gauge()
        # The inputs are copies, so that a table that keeps them is charged for them.
        table = tables.build(
            tables.prepare(workload.keys.copy()), tables.prepare(workload.values.copy())
        )
        figures[name] = (gauge() - before) / SIZE
        answers[name] = tables.answers(table, workload)
        del table
    check_equal(answers)
    met = figures[MAPKIT] <= MOST_BYTES
    return Row(work, figures, target=f"at most {MOST_BYTES} B", met=met, show="{:.1f} B".format)


def run() -> Iterator[Row]:
    if platform.libc_ver()[0] == "glibc":
        yield growth("Growth of the resident set", resident_bytes, list(LIBRARIES))
    yield growth("Held by mapkit's allocator", allocated_bytes, [MAPKIT])
