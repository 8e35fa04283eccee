"""Reads word vectors as GloVe, word2vec and fastText write them.

The result has each word once, in order of first sight. For `dim` and `limit`, -1 means not given.
"""

import collections
import io
import itertools
import re
from collections.abc import Iterator
from typing import cast

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._base.violations import Violation
from mapkit._native.table.keyset import KeySet
from mapkit._native.text.strings import Strings
from mapkit._native.text.vectors import VectorReader, count_numbers
from mapkit._text import lines
from mapkit._text.source import Source

# How many words there are, and how many numbers each has.
HEADER = re.compile(rb"[ \t]*(\d{1,18})[ \t]+([1-9]\d{0,17})[ \t\r]*")

_LINES_SAMPLED = 100
_BINARY = "binary word2vec"


def read_text(
    source: Source, dim: int, limit: int, encoding: bytes, on_duplicate: bytes
) -> tuple[Strings, Array]:
    path = source.path
    sample, blocks = _first_lines(lines.read_lines(path, source.blocks(), encoding))
    first = min(sample, default=0)
    header = HEADER.fullmatch(sample.get(first, b""))
    if header and dim == 1 != int(header[2]):  # not a header: a numeric word and its vector
        header = None
    length = (
        _stated_length(path, header, dim) if header else dim if dim > 0 else _usual_length(sample)
    )
    if not length:
        raise Violation("has_vectors", path)
    reader = VectorReader(path, length, dim > 0, limit, first if header else 0)
    stated = int(header[1]) if header else None
    words = _collect(path, reader, map(reader.feed, blocks), stated, limit, on_duplicate)
    return words, reader.finish().reshape(-1, length)


def read_binary(
    source: Source, dim: int, limit: int, encoding: bytes, on_duplicate: bytes
) -> tuple[Strings, Array]:
    """After the header, each entry is any line breaks, a word, a space, and `dim` float32s."""
    path, blocks, data = source.path, source.blocks(), bytearray()
    while b"\n" not in data and len(data) <= lines.LONGEST_LINE and (block := next(blocks, b"")):
        data += block
    codec = lines.codec_called(encoding)
    first, _, data = data.partition(b"\n")
    if not (header := HEADER.fullmatch(bytes(first))):
        raise Violation("has_vectors", path)
    length = _stated_length(path, header, dim)
    reader, size = VectorReader(path, length, True, limit, 1), 4 * length

    def add_entries(block: bytes) -> None:
        """Add the entries that are complete, and leave the rest in `data`."""
        data.extend(block)
        start = 0
        while not reader.is_full and 0 <= (space := data.find(b" ", start)) < len(data) - size:
            word, start = bytes(data[start:space].lstrip(b"\n")), space + 1 + size
            try:
                word = word if encoding == lines.RAW else word.decode(codec).encode()
            except UnicodeError:
                raise Violation("valid_encoding", path, reader.count + 2, codec) from None
            reader.add_binary(word, bytes(data[space + 1 : start]))
        del data[:start]
        if len(data) > lines.LONGEST_LINE and not reader.is_full:
            raise Violation("line_fits", path, reader.count + 2, lines.LONGEST_LINE)

    def steps() -> Iterator[None]:
        yield from map(add_entries, itertools.chain([b""], blocks))
        if data.strip():
            raise Violation("file_is_intact", path, _BINARY)

    words = _collect(path, reader, steps(), int(header[1]), limit, on_duplicate)
    return words, reader.finish().reshape(-1, length)


def _stated_length(path: bytes, header: re.Match[bytes], dim: int) -> int:
    if dim not in (-1, int(header[2])):
        raise Violation("dim_is_as_stated", path, int(header[2]))
    return int(header[2])


def _collect(
    path: bytes,
    reader: VectorReader,
    steps: Iterator[None],
    stated: int | None,
    limit: int,
    on_duplicate: bytes,
) -> Strings:
    """Run `steps`, which feed the reader, and give the words. Repeats are dropped at each step."""
    words, last_word = KeySet(0), b""
    for _ in steps:
        if new_words := reader.new_words:
            last_word = new_words[len(new_words) - 1]
        reader.settle(words.add(new_words), on_duplicate == b"last")
        if reader.is_full:
            break
    count = reader.count
    if not count:
        raise Violation("has_vectors", path)
    if count < limit:
        raise Violation("enough_lines", path, count)
    counted = count - 1 if last_word == b"<unk>" else count  # as GloVe counts
    if limit < 0 and stated not in (None, count, counted):
        raise Violation("count_is_as_stated", path, stated, count)
    if reader.first_repeat and on_duplicate == b"error":
        raise Violation("one_vector_per_word", path, *reader.first_repeat)
    return cast(Strings, words.keys_at(np.arange(len(words))))


def _first_lines(blocks: Iterator[bytes]) -> tuple[dict[int, bytes], Iterator[bytes]]:
    """The first lines that are not blank, by number; and the blocks again, from the start."""
    taken: list[bytes] = []  # itertools.tee would go on holding dozens of blocks at a time

    def each_line() -> Iterator[bytes]:
        for block in blocks:
            taken.append(block)
            yield from (line.rstrip(b" \t\r\n") for line in io.BytesIO(block))

    numbered = enumerate(itertools.islice(each_line(), _LINES_SAMPLED), 1)
    return {n: line for n, line in numbered if line}, itertools.chain(taken, blocks)


def _usual_length(sample: dict[int, bytes]) -> int:
    """The commonest vector length, since a line may be damaged or have a number in its word."""
    votes = collections.Counter(filter(None, map(count_numbers, sample.values())))
    return max(sorted(votes), key=votes.__getitem__, default=0)
