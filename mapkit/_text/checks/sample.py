"""The first lines of a file, from which its form is judged."""

import contextlib
import io
import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from mapkit._base.violations import Violation
from mapkit._text.dialect import Dialect
from mapkit._text.lines import read_lines
from mapkit._text.quoted import Quoting
from mapkit._text.source import Source, extension_of

SPECIAL_TOKEN = re.compile(rb"\[\w+\]|<[/|]?\w+\|?>")

_LINES, _COLUMNS = 100, 50
_NUMBER = re.compile(
    rb"[-+]?([.,]?\d[\d.,]*+(e[-+]?\d++)?|0x[\da-f.]++(p[-+]?\d++)?|inf(inity)?)", re.IGNORECASE
)


@dataclass(frozen=True)
class Sample:
    path: bytes
    lines: dict[int, bytes]  # the lines that are not blank, by number from 1
    is_whole: bool  # whether the file has no more lines
    starts_blank: bool  # whether the first line is empty

    @classmethod
    def of(cls, source: Source, encoding: bytes, skip_lines: int = 0) -> Self:
        """Sample a file. A fault in it ends the sample early, and is left for the op to report."""
        wanted, found = min(skip_lines, 1 << 30) + _LINES, list[bytes]()
        blocks = read_lines(source.path, iter([source.head(wanted)]), encoding)
        with contextlib.suppress(Violation):
            found += itertools.islice(
                itertools.chain.from_iterable(map(io.BytesIO, blocks)), wanted
            )
        if found and not source.has_ended and not found[-1].endswith(b"\n"):
            found.pop()
        numbered = enumerate(found[skip_lines:], skip_lines + 1)
        lines = {number: line.rstrip(b"\r\n") for number, line in numbered if line.strip()}
        is_whole = source.has_ended and len(found) < wanted
        return cls(source.path, lines, is_whole, bool(found) and not found[0].rstrip(b"\r\n"))

    @property
    def is_table(self) -> bool:
        """Whether the file is named .csv or .tsv, and so has columns and perhaps a header."""
        return extension_of(self.path) in (b".csv", b".tsv")

    def after(self, line: int) -> Self:
        return replace(self, lines={n: text for n, text in self.lines.items() if n > line})

    def rows(self, dialect: Dialect) -> dict[int, list[bytes]]:
        """The stripped fields of each line that has any. A wide row loses its middle fields."""
        quoting, rows = Quoting(dialect) if dialect.quotechar else None, {}
        for number, line in self.lines.items():
            if dialect.is_split and SPECIAL_TOKEN.fullmatch(line):
                continue  # a special token may lack the others' number, but is not a title
            if quoting and dialect.quotechar in line and quoting.is_closed(line):
                fields = dialect.regroup(quoting.split(line))
            else:
                fields = dialect.regroup(line.split(dialect.separator))
            del fields[_COLUMNS:-1]
            if any(fields := [field.strip() for field in fields]):
                rows[number] = fields
        return rows


def is_number(field: bytes) -> bool:
    return bool(_NUMBER.fullmatch(field.strip(b' \t"')))


def ends_in_numbers(line: bytes, count: int) -> bool:
    """Whether the line is a word, and then at least `count` numbers."""
    fields = line.split()[1:]
    return len(fields) >= count and all(map(is_number, fields[-count:]))


def mostly(flags: Iterable[object]) -> bool:
    """Whether there are flags, and nine in ten are true: real files have a few odd lines."""
    truths = list(map(bool, flags))
    return 10 * sum(truths) >= 9 * len(truths) > 0
