"""Keys, values and queries for the table benchmarks, the same on every run."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Int64s = NDArray[np.int64]

MISSING = -1
# Dense tables reserve two keys, so random keys leave these out.
EMPTY_KEY = -(2**63)
DELETED_KEY = EMPTY_KEY + 1


@dataclass(frozen=True)
class Workload:
    """A key's value is its position, which is what pandas and pyarrow return without a gather."""

    keys: Int64s
    values: Int64s
    queries: Int64s


def random_keys(count: int) -> Int64s:
    return np.random.default_rng(0).integers(DELETED_KEY + 1, 2**63, count, dtype=np.int64)


def make_workload(
    size: int, queries: int = 2_000_000, pattern: Callable[[int], Int64s] = random_keys
) -> Workload:
    """`size` pairs, and shuffled queries of which 90% hit. The answers are equal for all patterns.

    The misses are the keys that the pattern would have gone on to make.
    """
    rng = np.random.default_rng(1)
    misses = round(queries / 10)
    keys = pattern(size + misses)
    positions = np.concatenate([rng.integers(0, size, queries - misses), size + np.arange(misses)])
    return Workload(keys[:size], np.arange(size, dtype=np.int64), keys[rng.permutation(positions)])


def show_count(count: int) -> str:
    return f"{count // 1_000_000}M" if count % 1_000_000 == 0 else f"{count:,}"


def random_words(count: int, lengths: range = range(3, 13)) -> list[str]:
    """Distinct lower-case words, of random lengths."""
    rng = np.random.default_rng(2)
    words: dict[str, None] = {}
    while len(words) < count:
        letters = rng.integers(ord("a"), ord("z") + 1, (count, lengths[-1]), dtype=np.uint8)
        letters[np.arange(lengths[-1]) >= rng.choice(lengths, (count, 1))] = 0
        words |= dict.fromkeys(letters.view(f"S{lengths[-1]}").astype(str).ravel().tolist())
    return list(words)[:count]
