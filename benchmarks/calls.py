"""Small calls on a static table of 30,000 ids, as serving and tokenising code makes them. A round
is a Python loop over 2,000 different calls, and the time is that of one, with its share of the
loop. Every key is present for arraykit, whose `get_all` needs that; elsewhere 90% are. Tokens have
3 to 12 letters, and their hashes are cached for the dict from earlier rounds.
"""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import mapkit as mk
from benchmarks.report import MAPKIT, Row, slowdown, speedup
from benchmarks.tables import LIBRARIES
from benchmarks.timing import Contender, race
from benchmarks.workloads import MISSING, Workload, make_workload, random_words

SIZE, CALLS, ROUNDS = 30_000, 2_000, 51


def looping(loops: Mapping[str, Callable[[], list[Any]]]) -> dict[str, float]:
    times = race({name: Contender(loop) for name, loop in loops.items()}, ROUNDS)
    return {name: seconds / CALLS for name, seconds in times.items()}


def both_tables(workload: Workload) -> tuple[Any, dict[Any, int]]:
    plain = dict(zip(workload.keys.tolist(), workload.values.tolist(), strict=True))
    return mk.lookup.StaticHashTable(plain, MISSING), plain


def one_key(kind: str, workload: Workload, keys: Sequence[Any]) -> Iterator[Row]:
    table, plain = both_tables(workload)
    loops = {
        MAPKIT: lambda: [table.get(key, MISSING) for key in keys],
        "dict": lambda: [plain.get(key, MISSING) for key in keys],
    }
    yield speedup(f"get, one {kind}", looping(loops), at_least=0.5)
    loops = {
        MAPKIT: lambda: [key in table for key in keys],
        "dict": lambda: [key in plain for key in keys],
    }
    yield speedup(f"in, one {kind}", looping(loops), at_least=0.5)


def ten_tokens(workload: Workload, tokens: list[str]) -> Row:
    table, plain = both_tables(workload)
    lists = [tokens[start : start + 10] for start in range(0, 10 * CALLS, 10)]
    loops = {
        MAPKIT: lambda: [table[each] for each in lists],
        "dict": lambda: [np.array([plain.get(key, MISSING) for key in each]) for each in lists],
    }
    return speedup("A list of 10 tokens to an array", looping(loops), at_least=1.5)


def eight_keys(workload: Workload) -> Row:
    table = both_tables(workload)[0]
    frozen = LIBRARIES["arraykit"].building(workload).work()
    arrays = list(np.random.default_rng(3).choice(workload.keys, (CALLS, 8)))
    loops = {
        MAPKIT: lambda: [table[each] for each in arrays],
        "arraykit": lambda: [frozen.get_all(each) for each in arrays],
    }
    return speedup("An array of 8 int64 keys", looping(loops), at_least=1)


def inserting(workload: Workload) -> Iterator[Row]:
    """Beside a busy thread, a caller has the GIL half the time, so a call takes twice as long."""
    table = mk.lookup.MutableHashTable(mk.int64, mk.int64, MISSING)
    keys = workload.keys.tolist() * 60  # long enough to span many GIL switch intervals

    def filling(target: Any) -> Contender:
        def fill() -> int:
            for key in keys:
                target[key] = 1
            return len(target)

        return Contender(fill)

    def spin() -> None:
        while is_running:
            pass

    alone = race({MAPKIT: filling(table)}, rounds=5)
    is_running, busy = True, threading.Thread(target=spin)
    busy.start()
    try:
        beside = race({MAPKIT: filling(table)}, rounds=5)
    finally:
        is_running = False
        busy.join()
    times = {MAPKIT: beside[MAPKIT] / len(keys), "mapkit alone": alone[MAPKIT] / len(keys)}
    yield slowdown("Insert one key, beside a busy thread", times, "mapkit alone", 2.5)


def changing_one_key(workload: Workload) -> Iterator[Row]:
    """Every key is already in the table, as most are in a loop that counts or numbers keys."""
    keys, plain, ids = workload.keys[:CALLS].tolist(), both_tables(workload)[1], {}
    table, words = mk.lookup.MutableHashTable(int, int, 0), mk.lookup.Vocabulary(int)
    table.insert(workload.keys, workload.values)

    def assign(target: Any) -> list[Any]:
        for key in keys:
            target[key] = 1
        return [target.get(keys[0])]

    def accumulate() -> list[Any]:
        for key in keys:
            table.accumulate(key, 1)
        return [table.get(keys[0])]

    def count_in_a_dict() -> list[Any]:
        for key in keys:
            plain[key] = plain.get(key, 0) + 1
        return [plain.get(keys[0])]

    works = {
        "t[k]": (lambda: [table[key] for key in keys], lambda: [plain[key] for key in keys]),
        "t[k] = v": (lambda: assign(table), lambda: assign(plain)),
        "accumulate": (accumulate, count_in_a_dict),
        "add": (
            lambda: [words.add(key) for key in keys],
            lambda: [ids.setdefault(key, len(ids)) for key in keys],
        ),
    }
    for name, (ours, theirs) in works.items():
        yield speedup(f"{name}, one int", looping({MAPKIT: ours, "dict": theirs}), at_least=0.6)


def run() -> Iterator[Row]:
    numbers = make_workload(SIZE, CALLS)
    words = make_workload(SIZE, 10 * CALLS, lambda count: np.array(random_words(count), object))
    tokens = " ".join(words.queries).split()
    yield from one_key("int", numbers, numbers.queries.tolist())
    yield from one_key("str", words, tokens[:CALLS])
    yield ten_tokens(words, tokens)
    yield eight_keys(numbers)
    yield from changing_one_key(numbers)
    yield from inserting(numbers)
