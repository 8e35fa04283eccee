"""The timing loop that every benchmark uses."""

import gc
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import mapkit as mk

METHOD = """\
Contenders take turns in one process. A warm-up round checks that their results are equal; each time
is the median of the rounds that follow. Results are freed after the clock stops."""


class MismatchError(Exception):
    """Two contenders did the same work and got different results."""


@dataclass(frozen=True)
class Contender:
    """`work` is timed. `read` is not: it turns what `work` returned into arrays to compare."""

    work: Callable[[], Any]
    read: Callable[[Any], Sequence[ArrayLike]] = lambda result: [result]


def check_equal(results: Mapping[str, Sequence[ArrayLike]], tolerance: float = 0) -> None:
    """`tolerance` is for floats that were summed in another order."""
    agree = partial(np.allclose, rtol=0, atol=tolerance) if tolerance else np.array_equal
    (first, expected), *others = results.items()
    for name, arrays in others:
        if len(arrays) != len(expected) or not all(map(agree, arrays, expected)):
            raise MismatchError(f"the results of {first} and {name} differ")


def race(
    contenders: Mapping[str, Contender],
    rounds: int,
    calls: int = 1,
    *,
    collector_on: bool = False,
    tolerance: float = 0,
) -> dict[str, float]:
    """Each contender's median seconds a call.

    Work too short to time alone is run `calls` times a round, and then pays for freeing results.
    The garbage collector is off unless `collector_on`.
    """
    check_equal({name: each.read(each.work()) for name, each in contenders.items()}, tolerance)
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    gc.collect()
    if not collector_on:
        gc.disable()
    try:
        for _ in range(rounds):
            for name, each in contenders.items():
                samples[name].append(_seconds_a_call(each.work, calls))
    finally:
        gc.enable()
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


@contextmanager
def with_threads(count: int) -> Iterator[None]:
    before = mk.get_num_threads()
    mk.set_num_threads(count)
    try:
        yield
    finally:
        mk.set_num_threads(before)


def _seconds_a_call(work: Callable[[], object], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        _freed_on_return = work()
    return (time.perf_counter() - start) / calls
