"""Notices files that would load without an error, but not as their author meant."""

import re

from mapkit._base.violations import Violation

# A group under *+ or ++ is atomic: before Python 3.11.5, another kind may keep a failed repeat.
_QUOTED = rb'"(?>[^"]|"")*+"'
_LINE_WITH_QUOTE = re.compile(rb'^[^"\n]*+"[^\n]*', re.MULTILINE)
_USUAL_DELIMITERS = b"\t,;| "
_NUMBER = re.compile(rb"\s*[-+]?([\d.,]++(e[-+]?\d+)?|nan|inf)\s*", re.IGNORECASE)
_ROWS_SAMPLED, _COLUMNS_SAMPLED = 100, 10_000


class QuoteWatch:
    """A file is taken for quoted if most lines begin with a quote. So it is if all its quotes are
    as a CSV writer puts them, and either most lines have some or a field needed them. But one bare
    `"` shows that quotes are ordinary text."""

    def __init__(self, delimiter: bytes | None) -> None:
        """`delimiter` is None if lines are not split."""
        between = b"(?!)" if delimiter is None else re.escape(delimiter)
        field = b'(?:%b|(?>(?!%b)[^"])*+)' % (_QUOTED, between)
        self._well_quoted = re.compile(b"%b(?>%b%b)*+" % (field, between, field))
        cell = b"(?!)" if delimiter is None else b'"(?!%b)(?>[^"]|"")++' % between
        self._left_open = re.compile(b"(?>%b%b)*+%b" % (field, between, cell))
        self._needs_quotes = re.compile(rb'["\n\t,;]|' + between)
        self._bare_quote = re.compile(b'(?m)^"(?:\\r*$|%b[^"\\n]*+$)' % between)
        self._is_as_written, self._was_needed, self._has_bare_quote = True, False, False
        self._lines_with_quotes = self._lines_that_begin_so = 0
        self._first: tuple[int, bytes] | None = None
        self._open_cell = b""  # the start of a row whose cell may go on in a later line

    def see(self, block: bytes, first_line: int) -> None:
        if b'"' not in block:
            return
        self._lines_that_begin_so += block.startswith(b'"') + block.count(b'\n"')
        self._has_bare_quote = self._has_bare_quote or bool(self._bare_quote.search(block))
        for match in _LINE_WITH_QUOTE.finditer(block if self._is_as_written else b""):
            line = match[0].rstrip(b"\r")
            self._first = self._first or (first_line + block.count(b"\n", 0, match.start()), line)
            if not self._open_cell and self._left_open.fullmatch(line):
                self._open_cell = line + b"\n"
                continue
            row, self._open_cell = self._open_cell + line, b""
            if not self._well_quoted.fullmatch(row):
                self._is_as_written = False
                return
            self._lines_with_quotes += 1
            self._was_needed = self._was_needed or any(
                self._needs_quotes.search(field[0][1:-1]) for field in re.finditer(_QUOTED, row)
            )

    def conclude(self, path: bytes, entries: int) -> None:
        is_evident = self._was_needed or 2 * self._lines_with_quotes > entries
        is_usual = 2 * self._lines_that_begin_so > entries > 1 and not self._has_bare_quote
        if self._first and (
            is_usual or (self._is_as_written and not self._open_cell and is_evident)
        ):
            raise Violation("quotes_are_declared", path, *self._first)


class DelimiterWatch:
    """When only the first column is read, a wrong delimiter would make that the whole line."""

    def __init__(self, delimiter: bytes) -> None:
        self._delimiter = delimiter
        self._on_every_line = [bytes([each]) for each in _USUAL_DELIMITERS]
        self._first_line = 0

    def see(self, block: bytes, first_line: int) -> None:
        self._first_line = self._first_line or first_line
        self._on_every_line = [
            other
            for other in self._on_every_line
            if self._delimiter not in block
            and not re.search(rb"(?m)^[^%b\r\n]++\r*$" % re.escape(other), block)
        ]

    def conclude(self, path: bytes, entries: int) -> None:
        if self._on_every_line and entries > 1:
            raise Violation("delimiter_is_used", path, self._first_line, self._on_every_line[0])


class HeaderWatch:
    """A header over numbers that are read fails to parse. This finds one over other numbers."""

    def __init__(self, delimiter: bytes, read: tuple[int, int]) -> None:
        self._delimiter, self._read = delimiter, read
        self._rows: list[list[bytes]] = []

    def see(self, block: bytes, first_line: int) -> None:
        if first_line <= _ROWS_SAMPLED:
            lines = block.split(b"\n", _ROWS_SAMPLED)[: _ROWS_SAMPLED + 1 - first_line]
            self._rows += [
                line.split(self._delimiter, _COLUMNS_SAMPLED)[:_COLUMNS_SAMPLED]
                for line in lines
                if line.strip()
            ]

    def conclude(self, path: bytes, entries: int) -> None:
        for index, (title, *rest) in enumerate(zip(*self._rows, strict=False)):
            if (
                index in self._read
                or len(rest) < 2
                or not title.strip()
                or _NUMBER.fullmatch(title)
            ):
                continue
            if all(map(_NUMBER.fullmatch, rest)):
                raise Violation("header_is_declared", path, title.strip())
