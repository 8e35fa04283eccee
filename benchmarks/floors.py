"""What the machine takes, on one thread, for the plain moves that the other work is made of. Each
is on 256 MB: the size of the index of 10M keys, and of the saved table.
"""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.report import Row
from benchmarks.timing import Contender, race

WORDS, READS = 32_000_000, 2_000_000


def run() -> Iterator[Row]:
    source, target = np.arange(WORDS), np.arange(WORDS)
    positions = np.random.default_rng(0).integers(0, WORDS, READS)

    def replace_file() -> None:
        with open(Path(folder, "new"), "wb") as file:
            file.write(source.data)
            os.fsync(file.fileno())
        Path(folder, "new").replace(Path(folder, "old"))

    moves = {
        "Read 2M words at random, with np.take": lambda: source.take(positions),
        "Copy it": lambda: np.copyto(target, source),
        "Copy it to fresh pages": source.copy,
        "Write it, sync it and replace an older file": replace_file,
    }
    with tempfile.TemporaryDirectory() as folder:
        for work, move in moves.items():
            yield Row(work, race({"the machine": Contender(move, lambda _: [])}, rounds=5))
