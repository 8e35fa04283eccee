"""What a second thread gives, and an estimate for 16 cores. Keys are random int64. The serial share
is the part of the work that is outside the jobs that two threads split. The estimate is Amdahl's
law on that share. It leaves out the limits of memory and the waits between phases.
"""

import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import mapkit as mk
from benchmarks.counting import counted, zipf_words
from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.timing import Contender, race, with_threads
from benchmarks.workloads import random_keys
from mapkit._native.support.threads import split_seconds

CORES, ROUNDS = 16, 7


def on(threads: int, contender: Contender) -> Contender:
    def work() -> Any:
        with with_threads(threads):
            return contender.work()

    return Contender(work, contender.read)


def serial_share(work: Callable[[], Any]) -> float:
    before, start = split_seconds(), time.perf_counter()
    _freed_later = work()
    total, split = time.perf_counter() - start, split_seconds() - before
    return (total - split) / (total + split)


def compare(
    work: str, contender: Contender, target: float | None, is_write: bool = True
) -> Iterator[Row]:
    two = on(2, contender)
    times = race({MAPKIT: two, "one thread": on(1, contender)}, ROUNDS)
    yield speedup(f"{work}, on two threads", times, None, target)
    if is_write:
        share = statistics.median(serial_share(two.work) for _ in range(ROUNDS))
        estimate = f"at most {1 / (share + (1 - share) / CORES):.1f}x on {CORES}"
        yield Row(f"{work}, estimated", {"serial share": share}, estimate, show="{:.1%}".format)


def exporting(work: Callable[[], Any]) -> Contender:
    return Contender(work, lambda found: found.export())


def inserted(keys: np.ndarray, values: np.ndarray) -> mk.lookup.MutableHashTable:
    table = mk.lookup.MutableHashTable(mk.int64, mk.int64, 0)
    table.insert(keys, values)
    return table


def admitted(keys: np.ndarray) -> mk.Embedding:
    embedding = mk.Embedding(16, seed=0)
    embedding(keys)
    return embedding


def run() -> Iterator[Row]:
    rng, keys, ids = np.random.default_rng(1), random_keys(5_000_000), np.arange(5_000_000)

    def build() -> Any:
        return mk.lookup.StaticHashTable(mk.lookup.KeyValueTensorInitializer(keys, ids), -1)

    yield from compare("Build from 5M", exporting(build), 1.5)
    yield from compare("Insert 5M", exporting(lambda: inserted(keys, ids)), None)
    few, many = rng.choice(keys[:100_000], 10_000_000), rng.choice(keys, 10_000_000)
    yield from compare("Count 10M of 100,000 keys", exporting(lambda: counted(few)), 1.5)
    number = Contender(lambda: mk.lookup.Vocabulary(mk.int64).add(many))
    yield from compare("Number 10M of 5M keys", number, None)
    words = zipf_words()
    corpus = exporting(lambda: mk.lookup.Vocabulary.from_corpus(words))
    yield from compare("from_corpus on 5M strings", corpus, None)
    yield from compare("Admit 1M rows of 16", exporting(lambda: admitted(keys[:1_000_000])), None)
    table, batches = build(), rng.choice(keys, (100, 30_000))
    finds = Contender(lambda: [table[batch] for batch in batches], list)
    yield from compare("100 finds of 30,000 in 5M", finds, 1.5, is_write=False)
