"""The memory of 1M ten-byte keys with int64 values, as mapkit's allocator and `tracemalloc` count
it; and the time that a new interpreter takes to import and answer.
"""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Iterator

import mapkit as mk
from benchmarks.report import MAPKIT, Row, slowdown
from benchmarks.timing import Contender, check_equal, race
from benchmarks.workloads import MISSING, random_words
from mapkit._native.support.memory import allocated_bytes

SIZE = 1_000_000
ROUNDS = 21
FIRST_LOOKUP = 'import mapkit as mk; found = mk.lookup.StaticHashTable({"a": 1}, -1)["a"]'


def memory() -> Row:
    text = " ".join(random_words(SIZE, range(10, 11)))
    tracemalloc.start()
    plain = {word: position for position, word in enumerate(text.split())}
    theirs = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    before = allocated_bytes()
    table = mk.lookup.StaticHashTable(plain, MISSING)
    ours = allocated_bytes() - before
    check_equal({MAPKIT: [table[list(plain)]], "dict": [list(plain.values())]})
    figures, ratio = {MAPKIT: ours / SIZE, "dict": theirs / SIZE}, ours / theirs
    shown = f"{ratio:.2f}x as much", "at most 0.5x"
    return Row("Bytes an entry", figures, *shown, ratio <= 0.5, "{:.1f} B".format)


def interpreter(program: str, cache: str) -> Contender:
    """The warm-up round compiles the bytecode, as pip does when it installs."""
    command = [sys.executable, "-c", f"{program}; print(found)"]
    settings = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
    return Contender(lambda: int(subprocess.check_output(command, env=settings)))


def run() -> Iterator[Row]:
    yield memory()
    programs = {MAPKIT: FIRST_LOOKUP, "numpy": "import numpy; found = 1"}
    with tempfile.TemporaryDirectory() as cache:
        times = race({name: interpreter(each, cache) for name, each in programs.items()}, ROUNDS)
    yield slowdown("Import, and a first lookup", times, "numpy", 1.5)
