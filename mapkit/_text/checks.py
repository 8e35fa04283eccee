"""Notices files that would load, but not as their author meant. See docs/text-files.md."""

import io
import re
from collections.abc import Iterator

from mapkit._base.messages import message, warn_user
from mapkit._base.violations import Violation
from mapkit._native.text.textfile import WHOLE_LINE, Splitter
from mapkit._text.columns import MISSING
from mapkit._text.dialect import NOT_GIVEN, Dialect
from mapkit._text.quote_check import QuoteCheck
from mapkit._text.vectors import HEADER

_NUMBER = re.compile(rb"[-+]?([\d.,]++(e[-+]?\d+)?|inf)")
_JSON_START = re.compile(rb'\s*+(\{\s*+"(\\.|[^"\\])*+"\s*+:|\[\s*+("(\\.|[^"\\])*+"|-?\d++)\s*+,)')
_LINES_SAMPLED, _COLUMNS_SAMPLED = 100, 10_000

_HEADER = (
    "{} line 1 looks like a header, with '{}' over a column of numbers, but is read as an entry."
    " Pass skip_lines=1, or skip_lines=0 if it is one."
)
_UNEVEN = "{} line {} differs in its number of fields from line {}: '{}' has {}, not {}."
_GAP = (
    "{} line {} has an empty field, since every space ends one: '{}'. Pass strip=True if several"
    " spaces count as one, or strip=False if the field is meant to be empty."
)
_RUNS_ADVICE = " Pass strip=True if several spaces count as one."
_SPLIT_ADVICE = (
    " Pass maxsplit={} if column {} is the rest of the line, or maxsplit={} to ignore what follows"
    " it. Any other field that holds the delimiter needs quotes and quotechar."
)
_VECTORS_ADVICE = " For word vectors, use mk.lookup.read_vectors, which keeps spaces in words."
_PADDED = (
    "{} line {} has spaces round '{}', which are read as a part of it. Pass strip=True to remove"
    " them, or strip=False if they belong to it, as they may in a model's vocabulary."
)
_SCORED = (
    "{} line {} and those after it end in a number, but each is read whole, as in '{}'. For the"
    " tokens alone, pass column=0 (an index of 0 in a TextFileInitializer) and delimiter='{}'; for"
    " whole lines, pass maxsplit=0."
)


class Checks:
    """Sees each block of lines that was read, and then concludes."""

    def __init__(self, dialect: Dialect, for_header: bool, for_quotes: bool) -> None:
        self._dialect, self._for_header, self._for_json = dialect, for_header, for_quotes
        self._quotes = None
        if for_quotes and b'"' not in dialect.delimiter:
            self._quotes = QuoteCheck(dialect.delimiter if dialect.is_split else b"\n")
        # The usual delimiters that every line has had, while none has had the given one.
        self._others = [b"\t", b",", b";", b"|", b" "] if max(dialect.indices) == 0 else []
        self._first_line = 0
        self._sample: dict[int, bytes] = {}  # the first lines that hold any text, by number

    def see(self, block: bytes, first_line: int) -> None:
        delimiter = self._dialect.delimiter
        filler = b" \t" + delimiter * self._dialect.is_split
        for number, line in enumerate(io.BytesIO(block), first_line):
            if not self._others and len(self._sample) == _LINES_SAMPLED:
                break
            if line := line.rstrip(b"\r\n"):
                self._first_line = self._first_line or number
                self._others = [x for x in self._others if x in line and delimiter not in line]
                if len(self._sample) < _LINES_SAMPLED and line.strip(filler):
                    self._sample[number] = line
        if self._quotes and b'"' in block:
            self._quotes.see(block, first_line)

    def conclude(self, path: bytes, splitter: Splitter) -> None:
        """Refuse the file, or give the first warning that applies."""
        lines, entries = list(self._sample.values()), splitter.count
        if self._for_json and _is_json(lines):
            raise Violation("is_not_json", path)
        if self._for_header and _is_word2vec(lines, entries):
            raise Violation("no_vector_header", path, min(self._sample), lines[0])
        if self._others and self._first_line and entries > 1:
            raise Violation("delimiter_is_used", path, self._first_line, self._others[0])
        if self._quotes:
            self._quotes.conclude(path, entries)
        if doubt := next(self._doubts(path, lines, splitter), None):
            warn_user(doubt)

    def _doubts(self, path: bytes, lines: list[bytes], splitter: Splitter) -> Iterator[str]:
        dialect = self._dialect
        if self._for_header and dialect.is_split:
            yield from (message(_HEADER, path, title) for title in _titles(lines, dialect))
        if splitter.first_uneven:
            advice = _advice_on_splitting(dialect, [*lines[:1], splitter.first_uneven[2]])
            yield message(_UNEVEN, path, *splitter.first_uneven) + advice
        if dialect.strip == NOT_GIVEN and splitter.first_gap:
            yield message(_GAP, path, *splitter.first_gap)
        if dialect.strip == NOT_GIVEN and splitter.first_padded:
            yield message(_PADDED, path, *splitter.first_padded)
        is_whole = WHOLE_LINE in dialect.indices and not dialect.is_split
        if is_whole and not any(dialect.are_numbers) and dialect.maxsplit == NOT_GIVEN:
            # One number after a space is common in names, such as "class 1".
            for delimiter, count in ((dialect.delimiter, 1), (b" ", 2)):
                if len(lines) > 1 and all(_ends_in_numbers(x, delimiter, count) for x in lines):
                    yield message(_SCORED, path, min(self._sample), lines[0], delimiter)


def _advice_on_splitting(dialect: Dialect, lines: list[bytes]) -> str:
    """The likeliest remedy for these lines comes first."""
    last, advice = max(dialect.indices), ""
    if dialect.delimiter == b" ":
        if all(_ends_in_numbers(line, b" ", 2) for line in lines):
            advice += _VECTORS_ADVICE
        if not dialect.joins_spaces and any(b"  " in b" %b " % line for line in lines):
            advice += _RUNS_ADVICE
    return advice + _SPLIT_ADVICE.format(last, last, last + 1)


def _is_json(lines: list[bytes]) -> bool:
    """Whether it is one document. A file with a document on each line may well be meant as keys."""
    is_one = len(lines) == 1 or (len(lines) > 1 and lines[0].strip() in (b"{", b"["))
    return is_one and bool(_JSON_START.match(b"".join(lines[:2])))


def _is_word2vec(lines: list[bytes], entries: int) -> bool:
    header = HEADER.fullmatch(lines[0].strip(b" \t")) if len(lines) > 1 else None
    if header is None or int(header[1]) < entries - 1 or int(header[2]) < 2:
        return False
    return all(_ends_in_numbers(line, b" ", int(header[2])) for line in lines[1:])


def _ends_in_numbers(line: bytes, delimiter: bytes, count: int) -> bool:
    if count > _COLUMNS_SAMPLED:
        return False
    _, *fields = line.rstrip(b" ").rsplit(delimiter, count)
    return len(fields) == count and all(_NUMBER.fullmatch(x.strip().lower()) for x in fields)


def _titles(lines: list[bytes], dialect: Dialect) -> Iterator[bytes]:
    """Words over numbers. Over numbers that are read, a word fails to parse and needs no look."""
    delimiter = dialect.delimiter
    split = (line.split(delimiter, _COLUMNS_SAMPLED)[:_COLUMNS_SAMPLED] for line in lines)
    rows = [dialect.regroup(fields, delimiter) for fields in split]
    for index, column in enumerate(zip(*rows, strict=False)):
        if index not in dialect.indices and _is_word_over_numbers(column):
            yield column[0].strip()


def _is_word_over_numbers(column: tuple[bytes, ...]) -> bool:
    title, *below = (field.strip(b' "').lower() for field in column)
    is_word = title not in MISSING and not _NUMBER.fullmatch(title)
    present = [field for field in below if field not in MISSING]
    return is_word and len(present) > 1 and all(map(_NUMBER.fullmatch, present))
