"""Notices a CSV file whose quotes were not declared."""

import re

_LINE_WITH_QUOTE = re.compile(rb'^[^"\n]*+"[^\n]*', re.MULTILINE)
_QUOTED_FIELD = re.compile(rb'(?:"[^"]*+")++')  # a doubled quote closes it and opens it again


class QuoteCheck:
    """A file is CSV if all its quotes enclose whole fields."""

    def __init__(self, delimiter: bytes) -> None:
        self._delimiter = delimiter
        self._quoted_starts = self._quoted_rows = 0
        self._first_quote: tuple[int, bytes] | None = None  # a line's number and text
        self._open_row = b""  # a line with a quote that a later line may close
        self._is_csv, self._needs_quotes = True, False

    def see(self, block: bytes, first_line: int) -> None:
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

    def conclude(self, entries: int) -> tuple[int, bytes] | None:
        """If the file is CSV, the number and the text of its first line with a quote."""
        is_evident = self._needs_quotes or 2 * self._quoted_rows > entries
        is_csv = self._is_csv and not self._open_row and is_evident
        return self._first_quote if is_csv or self._quoted_starts == entries > 1 else None
