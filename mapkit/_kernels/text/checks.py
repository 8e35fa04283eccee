"""Notices files that would load, but not as their author meant. See docs/text-files.md."""

import io
import re

from mapkit._base.messages import message, warn_user
from mapkit._base.violations import Violation

_LINE_WITH_QUOTE = re.compile(rb'^[^"\n]*+"[^\n]*', re.MULTILINE)
_QUOTED_FIELD = re.compile(rb'(?:"[^"]*+")++')  # a doubled quote closes it and opens it again
_NUMBER = re.compile(rb"[-+]?([\d.,]++(e[-+]?\d+)?|inf)")
_MISSING = (b"", b"na", b"n/a", b"#n/a", b"nan", b"null", b"none", b"-", b"?")
_ROWS_SAMPLED, _COLUMNS_SAMPLED = 100, 10_000
_HEADER = (
    "{} line 1 looks like a header, with '{}' over a column of numbers, but is read as an entry."
    " Pass skip_lines=1, or skip_lines=0 if it is one."
)


class Checks:
    """Sees each block of lines that was read, and then concludes."""

    def __init__(
        self, indices: tuple[int, int], delimiter: bytes, for_header: bool, for_quotes: bool
    ) -> None:
        self._indices, self._delimiter = indices, delimiter if max(indices) >= 0 else b"\n"
        self._for_quotes = for_quotes and b'"' not in delimiter
        # The usual delimiters that every line has had, while none has had the given one.
        self._others = [b"\t", b",", b";", b"|", b" "] if max(indices) == 0 else []
        self._sample: list[list[bytes]] = []  # the first rows, in which to look for a header
        self._sample_size = _ROWS_SAMPLED if for_header and max(indices) >= 0 else 0
        self._first_line = self._quoted_starts = self._quoted_rows = 0
        self._first_quote: tuple[int, bytes] | None = None  # a line's number and text
        self._open_row = b""  # a line with a quote that a later line may close
        self._is_csv, self._needs_quotes = True, False

    def see(self, block: bytes, first_line: int) -> None:
        for number, line in enumerate(io.BytesIO(block), first_line):
            if self._first_line and not self._others and len(self._sample) == self._sample_size:
                break
            if line := line.rstrip(b"\r\n"):
                self._first_line = self._first_line or number
                row = line.split(self._delimiter, _COLUMNS_SAMPLED)[:_COLUMNS_SAMPLED]
                self._others = [other for other in self._others if len(row) == 1 and other in line]
                if any(row) and len(self._sample) < self._sample_size:
                    self._sample.append(row)
        if self._for_quotes and b'"' in block:
            self._see_quotes(block, first_line)

    def _see_quotes(self, block: bytes, first_line: int) -> None:
        """A file is CSV if all its quotes enclose whole fields."""
        self._quoted_starts += len(re.findall(rb'\n"[^"\n]*+"', b"\n" + block))
        for match in _LINE_WITH_QUOTE.finditer(block if self._is_csv else b""):
            row = self._open_row + match[0].rstrip(b"\r")
            if not self._first_quote:
                self._first_quote = first_line + block.count(b"\n", 0, match.start()), row
            if row.count(b'"') % 2:
                self._open_row = self._open_row or row + b"\n"
                continue
            opened, self._open_row = self._open_row, b""
            if opened and (self._delimiter == b"\n" or b'"' in opened[:-1].split(self._delimiter)):
                continue  # two stray quotes, as in a vocabulary, rather than a quoted line break
            self._quoted_rows += 1
            fields = _QUOTED_FIELD.sub(b'"', row).split(self._delimiter)
            self._is_csv = all(field == b'"' or b'"' not in field for field in fields)
            for text in (field[1:-1] for field in _QUOTED_FIELD.findall(row)):
                self._needs_quotes |= self._delimiter in text or bool(re.search(b'["\n\t,;]', text))
            if not self._is_csv:
                return

    def conclude(self, path: bytes, entries: int) -> None:
        if self._others and entries > 1:
            raise Violation("delimiter_is_used", path, self._first_line, self._others[0])
        is_evident = self._needs_quotes or 2 * self._quoted_rows > entries
        is_csv = self._is_csv and not self._open_row and is_evident
        if self._first_quote and (is_csv or self._quoted_starts == entries > 1):
            raise Violation("quotes_are_declared", path, *self._first_quote)
        # A header over numbers that are read fails to parse, so only the others need a look.
        for index, column in enumerate(zip(*self._sample, strict=False)):
            if index not in self._indices and _is_word_over_numbers(column):
                return warn_user(message(_HEADER, path, column[0].strip()))


def _is_word_over_numbers(column: tuple[bytes, ...]) -> bool:
    title, *below = (field.strip(b' "').lower() for field in column)
    is_word = title not in _MISSING and not _NUMBER.fullmatch(title)
    present = [field for field in below if field not in _MISSING]
    return is_word and len(present) > 1 and all(map(_NUMBER.fullmatch, present))
