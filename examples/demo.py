"""Build a word -> id table from real text, look every word up, and compare with a dict."""

import argparse
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

import mapkit as mk

ROUNDS = 9


def read_text(path: str | None) -> str:
    if path is None:
        return "\n".join(topics.values())
    return Path(path).read_text(encoding="utf-8", errors="replace")


def median_seconds(lookups: dict[str, Callable[[], object]]) -> dict[str, float]:
    """Time the lookups in turns, so that a busy moment costs them all alike."""
    samples: dict[str, list[float]] = {label: [] for label in lookups}
    for _ in range(ROUNDS):
        for label, lookup in lookups.items():
            start = time.perf_counter()
            ids = lookup()
            samples[label].append(time.perf_counter() - start)
            del ids
    return {label: statistics.median(seconds) for label, seconds in samples.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "file", nargs="?", metavar="FILE", help="UTF-8 text (default: Python's own help topics)"
    )
    path = parser.parse_args().file
    source = "Python's help topics" if path is None else repr(path)
    try:
        words = re.findall(r"\w+", read_text(path))
    except OSError as error:
        parser.exit(2, f"{parser.prog}: cannot read {source}: {error.strerror}\n")
    if not words:
        parser.exit(2, f"{parser.prog}: no words in {source}\n")

    vocabulary = list(dict.fromkeys(words))
    ids_by_word = {word: position for position, word in enumerate(vocabulary)}
    table = mk.lookup.StaticHashTable(ids_by_word, default_value=-1)
    tensor = mk.constant(words)
    lookups: dict[str, Callable[[], object]] = {
        "dict, from the list of str": lambda: list(map(ids_by_word.get, words)),
        "mapkit, from the list of str": lambda: table[words],
        "mapkit, from a ready mk.constant": lambda: table[tensor],
    }
    expected, *results = (np.asarray(lookup()) for lookup in lookups.values())
    if not all(np.array_equal(ids, expected) for ids in results):
        parser.exit(1, f"{parser.prog}: mapkit's ids differ from the dict's\n")

    print(f"Words in {source}: {len(words):,} ({len(vocabulary):,} distinct)")
    print(f"mapkit's ids equal the dict's. Looking every word up, median of {ROUNDS} rounds:\n")
    times = median_seconds(lookups)
    dict_seconds = next(iter(times.values()))
    for label, seconds in times.items():
        print(
            f"  {label:<33}{seconds / len(words) * 1e9:9.1f} ns a word"
            f"{dict_seconds / seconds:8.2f}x the dict's speed"
        )
    return 0


if __name__ == "__main__":
    sys.exit(main())
