"""Finds the lines at the top of a file that are not entries, and would shift every id."""

import re
from dataclasses import dataclass
from typing import Any, Self

from mapkit._base.messages import message
from mapkit._native.text.textfile import WHOLE_LINE
from mapkit._text.checks.sample import Sample, is_number, mostly
from mapkit._text.columns import MISSING
from mapkit._text.dialect import Dialect

# Not "#", "##s", "#love" or "# 5", which are tokens, or a token and its count.
_COMMENT = re.compile(rb"(#+|//) +[^-+\d\s]|#[A-Za-z]\w*(:|=| +[A-Za-z])")
_FENCE = re.compile(rb"```\w*\s*")
OPENS_FENCE = "opens a code fence"
_MOST_TITLES = 10
_NO_VALUE = frozenset(b"bad invalid missing no not unknown".split())
_COLUMN_NAMES = frozenset(
    b"category class code count counts entity freq frequency id ids idx index item key label name"
    b" number price rank score tag term text token type value weight word".split()
)


@dataclass(frozen=True)
class Header:
    """Lines at the top of a file that seem not to be entries."""

    line: int  # the number of the header's last line
    text: bytes  # the text of that line
    kind: str  # a phrase for messages, such as "looks like a comment"
    skip_lines: int  # skips the header and the blank lines after it
    otherwise: int = 0  # the `skip_lines` to pass if that line is an entry
    is_evident: bool = False  # whether the last line is surely not an entry
    is_certain: bool = False  # whether that holds for all its lines, so it is skipped unasked
    count: int | None = None  # the number of entries, if the header states it

    @classmethod
    def ending_at(cls, line: int, sample: Sample, kind: str, **details: Any) -> Self:
        after = min(sample.after(line).lines, default=line + 1)
        return cls(line, sample.lines[line], kind, after - 1, **details)

    def describe(self) -> str:
        return message("line {} ({}) {}", self.line, self.text, self.kind)


def find_header(sample: Sample, dialect: Dialect) -> Header | None:
    """Find a code fence or leading comments, and then a count of entries or column names."""
    notes = None
    for number, line in sample.lines.items():
        if _FENCE.fullmatch(line):
            return Header.ending_at(number, sample, OPENS_FENCE)
        if _COMMENT.match(line) and not _has_number_field(line, dialect):
            notes = Header.ending_at(number, sample, "looks like a comment")
        else:
            break
    else:
        notes = None  # a list of hashtags
    sample = sample.after(notes.line if notes else 0)
    rows = sample.rows(dialect) if dialect.is_split or sample.is_table else {}
    if not rows:
        return notes
    first, *below = rows.values()
    if len(first) == 1 and first[0].isdigit() and mostly(len(row) > 1 for row in below):
        number, is_certain = min(rows), not notes and max(dialect.indices) > 0
        kind = "looks like a count of the entries"
        return Header.ending_at(
            number, sample, kind, is_certain=is_certain, count=int(first[0][:30])
        )
    return _find_titles(sample, rows, dialect, notes) or notes


def _has_number_field(line: bytes, dialect: Dialect) -> bool:
    """Whether a later field is a number. Never if spaces delimit, as comments have spaces too."""
    fields = line.split(dialect.separator)
    return dialect.separator != b" " and any(map(is_number, fields[1:]))


def _find_titles(
    sample: Sample, rows: dict[int, list[bytes]], dialect: Dialect, notes: Header | None
) -> Header | None:
    numbers, cells = list(rows), list(rows.values())
    first, heights = cells[0], {}
    for index in range(len(cells[-1])):
        column = [row[index] if index < len(row) else None for row in cells]
        if (height := _height_of_title(column)) is not None:
            heights[index] = height
    # A column of strings may well begin with a word, such as "<pad>", and go on with digits.
    sides = zip(dialect.indices, dialect.are_numbers, strict=True)
    as_text = {0 if index == WHOLE_LINE else index for index, parsed in sides if not parsed}
    titled = [index for index, height in heights.items() if height and index not in as_text]
    has_number = any(is_number(first[index]) for index in heights if index < len(first))

    def header(height: int, kind: str, **details: bool) -> Header:
        above = notes.skip_lines if notes else 0
        if height > 1 and all(map(_is_column_name, first)):  # that row is a header in any case
            above = numbers[height - 1] - 1
        return Header.ending_at(numbers[height - 1], sample, kind, otherwise=above, **details)

    def lacks_key(row: list[bytes]) -> bool:
        """Whether a text column is empty in this row, as in a row of units."""
        return any(row[index : index + 1] == [b""] for index in as_text)

    if titled:
        height = max(heights[index] for index in titled)
        last = cells[height - 1]
        if len(last) > len(cells[height]) and is_number(last[-1]):
            return None  # an entry whose key holds the delimiter
        is_named = all(index < len(last) and _is_column_name(last[index]) for index in titled)
        is_certain = is_named and sample.is_table and height == 1 and not (notes or has_number)
        kind = "looks like a header"
        return header(height, kind, is_evident=is_named or lacks_key(last), is_certain=is_certain)
    if heights and not has_number and lacks_key(first):
        return header(1, "looks like a header", is_evident=True)
    if len(first) > 1 and all(map(_is_column_name, first)):
        return header(1, "looks like a header")
    numbered = [b"%d" % n for n in range(len(first))]  # as pandas names columns that have no names
    if sample.is_table and (not has_number or first in (numbered, [b"", *numbered[:-1]])):
        return header(1, "may be a header")
    return None


def _height_of_title(column: list[bytes | None]) -> int | None:
    """How many rows of words are on top of a column of numbers. None for any other column."""
    present = [
        (n, cell) for n, cell in enumerate(column) if cell is None or cell.lower() not in MISSING
    ]
    are_numbers = [cell is not None and is_number(cell) for _, cell in present]
    if True not in are_numbers[: _MOST_TITLES + 1]:
        return None
    words = are_numbers.index(True)
    if not mostly(are_numbers[words:]):
        return None
    if not words:
        return 0
    row, title = present[words - 1]
    is_evident = len(present) - words > 1 or _is_column_name(title or b"")
    return row + 1 if is_evident else None


def _is_column_name(field: bytes) -> bool:
    """Whether a field is a usual column name, as "token_id" and "Price ($)" are; not "no price"."""
    words = re.findall(rb"[a-z]+", field.lower())
    is_short = len(words) <= 2 and _NO_VALUE.isdisjoint(words)
    return words == [b"n"] or (is_short and not _COLUMN_NAMES.isdisjoint(words))
