"""Reads word vectors in the text formats of GloVe, word2vec and fastText."""

import collections
import io
import itertools
import re
from collections.abc import Iterator

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._base.messages import message, warn_user
from mapkit._base.violations import Violation
from mapkit._native.text.strings import Strings, take
from mapkit._native.text.vectors import VectorReader, count_numbers
from mapkit._stores.local import distinct

HEADER = re.compile(rb"(\d{1,18})[ \t]+([1-9]\d{0,17})")  # how many words, and numbers for each

_LINES_SAMPLED = 100
_REPEATED = (
    "{} line {} repeats the word '{}' of line {}, and {} lines in all repeat a word. Each word"
    " keeps its first vector. Pass on_duplicate='first' or 'last' to choose without a warning."
)


def read_entries(
    path: bytes, blocks: Iterator[bytes], dim: int, limit: int
) -> tuple[Strings, Array, Array]:
    """Each line's word, vector and number. A `dim` or a `limit` of -1 is not given."""
    blocks, ahead = itertools.tee(blocks)
    sample = _first_lines(ahead)
    del ahead  # or it would hold every later block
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
    for block in blocks:
        reader.feed(block)
        if reader.is_full:
            break
    (numbers, lines), count = reader.finish(), len(reader.words)
    if not count:
        raise Violation("has_vectors", path)
    if count < limit:
        raise Violation("enough_lines", path, count)
    if header and limit < 0 and count != int(header[1]):
        raise Violation("count_is_as_stated", path, int(header[1]), count)
    return reader.words, numbers.reshape(count, length), lines


def _first_lines(blocks: Iterator[bytes]) -> dict[int, bytes]:
    """Those of them that are not blank, by number."""
    lines = (line.rstrip(b" \t\r\n") for block in blocks for line in io.BytesIO(block))
    return {n: line for n, line in enumerate(itertools.islice(lines, _LINES_SAMPLED), 1) if line}


def _usual_length(sample: dict[int, bytes]) -> int:
    """The lines vote, since one may be damaged or have a number in its word."""
    votes = collections.Counter(filter(None, map(count_numbers, sample.values())))
    return max(sorted(votes), key=votes.__getitem__, default=0)


def without_repeats(
    path: bytes, words: Strings, vectors: Array, lines: Array, on_duplicate: bytes
) -> tuple[Strings, Array]:
    """Each word once, in the place where it first occurs."""
    seen, ids = distinct(0, words)
    if len(seen) == len(words):
        return words, vectors
    is_first = np.diff(np.maximum.accumulate(ids), prepend=-1) > 0
    rows, later = np.flatnonzero(is_first), int(np.argmin(is_first))
    word, earlier = words[later], rows[ids[later]]
    if on_duplicate == b"error":
        raise Violation("one_vector_per_word", path, word, lines[earlier], lines[later])
    if on_duplicate == b"warn":
        repeats = len(words) - len(seen)
        warn_user(message(_REPEATED, path, lines[later], word, lines[earlier], repeats))
    if on_duplicate == b"last":
        np.maximum.at(rows, ids, np.arange(len(ids)))
    return take(*words.buffers(), rows), vectors[rows]
