"""Bytes an entry in a static table of 10M int64 pairs, once its inputs are dropped. The values are
the keys' row numbers, for which pandas and arraykit store nothing; or any int64. The resident set
is measured only where there is glibc, which can release freed memory.
"""

import ctypes
import gc
import mmap
import platform
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.report import MAPKIT, Row
from benchmarks.tables import LIBRARIES, WITH_VALUES, Tables
from benchmarks.timing import check_equal
from benchmarks.workloads import Workload, make_workload
from mapkit._native.support.memory import allocated_bytes

SIZE = 10_000_000


def resident_bytes() -> int:
    ctypes.CDLL(None).malloc_trim(0)  # or else a table could reuse pages that an earlier one freed
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def growth(
    work: str, gauge: Callable[[], int], libraries: dict[str, Tables], workload: Workload, most: int
) -> Row:
    figures, answers = {}, {}
    for name, tables in libraries.items():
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
    met = figures[MAPKIT] <= most
    return Row(work, figures, target=f"at most {most} B", met=met, show="{:.1f} B".format)


def run() -> Iterator[Row]:
    rows = make_workload(SIZE)
    for values, libraries, workload, most in [
        ("row numbers", LIBRARIES, rows, 27),
        ("any int64", WITH_VALUES, replace(rows, values=~rows.keys), 35),
    ]:
        if platform.libc_ver()[0] == "glibc":
            yield growth(f"Resident, to {values}", resident_bytes, libraries, workload, most)
        ours = {MAPKIT: libraries[MAPKIT]}
        yield growth(f"Allocated, to {values}", allocated_bytes, ours, workload, most)
