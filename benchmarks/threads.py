"""What a second thread gives, and an estimate for 16 cores. Keys are random int64. The serial share
is the part of one thread's time that two threads spend outside the jobs that they split. The
estimate keeps that time, and divides each job's by the threads that it could have used, up to 16.
It leaves out the limits of memory, so it is an upper bound.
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


def serial_and_estimate(work: Callable[[], Any]) -> tuple[float, float]:
    """The serial share and the speed-up on CORES, from one run on two threads."""
    before, start = np.array(split_seconds()), time.perf_counter()
    _freed_later = work()
    total, split = time.perf_counter() - start, np.array(split_seconds()) - before
    serial, alone = total - split.sum(), total + split.sum()
    spread = 2 * split / np.clip(np.arange(len(split)), 1, CORES)
    return serial / alone, alone / (serial + spread.sum())


def compare(work: str, contender: Contender, target: float | None) -> Iterator[Row]:
    two = on(2, contender)
    times = race({MAPKIT: two, "one thread": on(1, contender)}, ROUNDS)
    yield speedup(f"{work}, on two threads", times, None, target)
    shares, gains = zip(*(serial_and_estimate(two.work) for _ in range(ROUNDS)), strict=True)
    figures = {"serial share": statistics.median(shares)}
    estimate = f"at most {statistics.median(gains):.1f}x on {CORES}"
    yield Row(f"{work}, estimated", figures, estimate, show="{:.1%}".format)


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
    yield from compare("100 finds of 30,000 in 5M", finds, 1.5)
