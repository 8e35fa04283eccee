"""Reads word vectors in the text formats of GloVe, word2vec and fastText."""

import collections
import io
import itertools
import re
from collections.abc import Iterator
from typing import cast

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._base.messages import message, warn_user
from mapkit._base.violations import Violation
from mapkit._native.table.keyset import KeySet
from mapkit._native.text.strings import Strings
from mapkit._native.text.vectors import VectorReader, count_numbers

HEADER = re.compile(rb"(\d{1,18})[ \t]+([1-9]\d{0,17})")  # how many words, and numbers for each

_LINES_SAMPLED = 100
_REPEATED = (
    "{} line {} repeats the word '{}' of line {}, and {} lines in all repeat a word. Each word"
    " keeps its first vector. Pass on_duplicate='first' or 'last' to choose without a warning."
)


def read_entries(
    path: bytes, blocks: Iterator[bytes], dim: int, limit: int, on_duplicate: bytes
) -> tuple[Strings, Array]:
    """Each word once, where it first occurs, and its vector. A `dim` or `limit` of -1 is not given.

    Repeats are dropped after each block, so that memory follows the distinct words.
    """
    sample, blocks = _first_lines(blocks)
    if any(b"\0" in line for line in sample.values()):
        raise Violation("is_text", path)
    first = min(sample, default=0)
    header = HEADER.fullmatch(sample.get(first, b"").lstrip(b" \t"))
    if header and dim == 1 != int(header[2]):  # a number is the word, and another its vector
        header = None
    if header and dim not in (-1, int(header[2])):
        raise Violation("dim_is_as_stated", path, int(header[2]))
    length = dim if dim > 0 else int(header[2]) if header else _usual_length(sample)
    if not length:
        raise Violation("has_vectors", path)
    reader = VectorReader(path, length, dim > 0, limit, first if header else 0)
    words = KeySet(0)
    for block in blocks:
        reader.feed(block)
        reader.settle(words.add(reader.new_words), on_duplicate == b"last")
        if reader.is_full:
            break
    count = reader.count
    if not count:
        raise Violation("has_vectors", path)
    if count < limit:
        raise Violation("enough_lines", path, count)
    if header and limit < 0 and count != int(header[1]):
        raise Violation("count_is_as_stated", path, int(header[1]), count)
    if reader.first_repeat:
        word, earlier, later = reader.first_repeat
        if on_duplicate == b"error":
            raise Violation("one_vector_per_word", path, word, earlier, later)
        if on_duplicate == b"warn":
            warn_user(message(_REPEATED, path, later, word, earlier, count - len(words)))
    return cast(Strings, words.keys_at(np.arange(len(words)))), reader.finish().reshape(-1, length)


def _first_lines(blocks: Iterator[bytes]) -> tuple[dict[int, bytes], Iterator[bytes]]:
    """The first lines that are not blank, by number; and the blocks again, from the start."""
    taken: list[bytes] = []  # itertools.tee would go on holding dozens of blocks at a time

    def lines() -> Iterator[bytes]:
        for block in blocks:
            taken.append(block)
            yield from (line.rstrip(b" \t\r\n") for line in io.BytesIO(block))

    numbered = enumerate(itertools.islice(lines(), _LINES_SAMPLED), 1)
    return {n: line for n, line in numbered if line}, itertools.chain(taken, blocks)


def _usual_length(sample: dict[int, bytes]) -> int:
    """The lines vote, since one may be damaged or have a number in its word."""
    votes = collections.Counter(filter(None, map(count_numbers, sample.values())))
    return max(sorted(votes), key=votes.__getitem__, default=0)
