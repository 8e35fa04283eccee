"""Splits lines whose fields may be quoted, as in CSV.

The csv module takes only text and a delimiter of one character, and its limit on the length of a
field belongs to the whole program.
"""

import io
import re
from collections.abc import Iterator

from mapkit._base.violations import Violation
from mapkit._native.text.textfile import WHOLE_LINE, Splitter
from mapkit._text import lines
from mapkit._text.dialect import Dialect


class Quoting:
    """The grammar of a row. A quote begins a field, and is doubled inside it."""

    def __init__(self, dialect: Dialect) -> None:
        self._quote, self._separator = dialect.quotechar, dialect.separator
        quote, between = re.escape(self._quote), re.escape(self._separator)
        opening = b" *+" + quote if dialect.strip and b" " not in self._separator else quote
        inside = b"(?>[^%b]++|%b%b)*+" % (quote, quote, quote)
        plain = b"[^%b]*+" % between if len(self._separator) == 1 else b"(?>(?!%b).)*+" % between
        field = b"(?>%b%b%b|(?!%b)%b)" % (opening, inside, quote, opening, plain)
        self.is_closed = re.compile(b"%b(?>%b%b)*+" % (field, between, field), re.S).fullmatch
        self.is_open = re.compile(
            b"(?>%b%b)*+%b%b" % (field, between, opening, inside), re.S
        ).fullmatch
        self._fields = re.compile(
            b"%b(?:%b(%b)%b|(%b))" % (between, opening, inside, quote, plain), re.S
        ).findall

    def split(self, row: bytes) -> list[bytes]:
        """The fields of a row that `is_closed`."""
        quote, doubled = self._quote, self._quote * 2
        found = self._fields(self._separator + row)
        return [plain or quoted.replace(doubled, quote) for quoted, plain in found]


def split_quoted(
    path: bytes, blocks: Iterator[bytes], splitter: Splitter, dialect: Dialect
) -> None:
    """Give the splitter each row of the blocks. A row goes on for as long as a quote is open."""
    quote, quoting = dialect.quotechar, Quoting(dialect)
    most_fields = max(*dialect.indices, 1) if WHOLE_LINE in dialect.indices else None
    opened, first_line = bytearray(), 0  # the earlier lines of this row, and where it begins
    for block in blocks:
        stream = io.BytesIO(block)
        while not splitter.is_full:
            if not opened:  # up to the next line with a quote, the splitter alone is much faster
                start = stream.tell()
                found = block.find(quote, start)
                stop = len(block) if found < 0 else block.rfind(b"\n", start, found) + 1
                if stop > start:
                    splitter.feed(stream.read(stop - start))
                first_line = splitter.line + 1
            if splitter.is_full or not (line := stream.readline()):
                break
            splitter.line += 1
            row = part = line.rstrip(b"\r\n")
            if opened:  # stand a quote for the open field, so earlier lines are not rescanned
                part = quote + row
                if len(opened) + len(line) - line.endswith(b"\n") > lines.LONGEST_LINE:
                    raise Violation("quotes_close", path, first_line)
            if not quoting.is_closed(part):
                if not quoting.is_open(part):
                    raise Violation("quotes_close", path, first_line)
                opened += line
                continue
            if opened:
                row, opened = bytes(opened) + row, bytearray()
            fields = quoting.split(row)
            if most_fields and len(fields) > most_fields and row.startswith(quote):
                raise Violation("quotes_close", path, first_line)  # the line is only partly quoted
            splitter.add_row(row, dialect.regroup(fields), first_line)
    if opened:
        raise Violation("quotes_close", path, first_line)
