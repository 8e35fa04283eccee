"""Notices files that would load without an error, but not as their author meant."""

import re

from mapkit._violation import Violation

_QUOTED = rb'"(?:[^"]|"")*+"'
_LINE_WITH_QUOTE = re.compile(rb'^[^"\n]*+"[^\n]*', re.MULTILINE)
_USUAL_DELIMITERS = b"\t,;| "


class QuoteWatch:
    """A file is taken for quoted if all its quotes are as a CSV writer puts them, and either every
    line has some or a field needed them. So one bare `"` shows that quotes are ordinary text."""

    def __init__(self, delimiter: bytes | None) -> None:
        """`delimiter` is None if lines are not split."""
        between = b"(?!)" if delimiter is None else re.escape(delimiter)
        field = b'(?:%b|(?:(?!%b)[^"])*+)' % (_QUOTED, between)
        self._well_quoted = re.compile(b"%b(?:%b%b)*+" % (field, between, field))
        self._needs_quotes = re.compile(rb'["\t,;]|' + between)
        self._is_possible = True
        self._lines_with_quotes = 0
        self._first: tuple[int, bytes] | None = None
        self._was_needed = False

    def see(self, block: bytes, first_line: int) -> None:
        for match in _LINE_WITH_QUOTE.finditer(
            block if self._is_possible and b'"' in block else b""
        ):
            line = match[0].rstrip(b"\r")
            if not self._well_quoted.fullmatch(line):
                self._is_possible = False
                return
            self._lines_with_quotes += 1
            self._first = self._first or (first_line + block.count(b"\n", 0, match.start()), line)
            self._was_needed = self._was_needed or any(
                self._needs_quotes.search(field[1:-1]) for field in re.findall(_QUOTED, line)
            )

    def conclude(self, path: bytes, entries: int) -> None:
        is_evident = self._was_needed or self._lines_with_quotes == entries
        if self._first and self._is_possible and is_evident:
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
