"""The checks for a file from which a table is filled."""

import codecs
import re
from collections.abc import Container
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from mapkit._base.messages import format_value, message
from mapkit._native.text.textfile import Splitter
from mapkit._text.checks.headers import OPENS_FENCE, Header, find_header
from mapkit._text.checks.quotes import QuoteCheck
from mapkit._text.checks.sample import SPECIAL_TOKEN, Sample, ends_in_numbers, is_number, mostly
from mapkit._text.dialect import Dialect
from mapkit._text.lines import RAW, codec_called, marked_codec
from mapkit._text.source import Source
from mapkit._text.vectors import HEADER
from mapkit.errors import InvalidArgumentError

# Semicolons come before commas, since they are the delimiter where a comma is the decimal mark.
USUAL_DELIMITERS = (b"\t", b";", b"|", b",", b" ")
SPLIT_FROM_THE_RIGHT = (
    "No option splits a line from the right: use line.rsplit({!r}, 1) in Python, and give a table"
    " the keys and the numbers."
)

_JSON_START = re.compile(rb'\s*+(\{\s*+"(\\.|[^"\\])*+"\s*+:|\[\s*+("(\\.|[^"\\])*+"|-?\d++)\s*+,)')
_TOTAL = re.compile(rb'"?((Grand |GRAND )?(Total|TOTAL)|Sum|SUM):?"?')
_FIELDS_SAMPLED = 50
_EXCEL_HINT = re.compile(rb'"?sep=[\t,;| ]"?')

_HOLDS_NUL = (
    "line {} holds NUL characters, as UTF-16 does when it is misread. Pass encoding='utf-16-le' or"
    " 'utf-16-be' for that, or encoding='utf-8' if they belong in the text. If the file is an"
    " archive, unpack it first."
)
_IS_JSON = (
    "looks like JSON, but would be read as lines. Vocabulary.from_file reads its ids if its name"
    " ends in .json. To read it as lines, pass quotechar=''."
)
_VECTOR_HEADER = (
    "line {} ({}) looks like the header of word vectors, and would shift every id if it were a key."
    " Read the file with mk.lookup.read_vectors. For the words alone, pass column=0, delimiter=' ',"
    " skip_lines={} (the column is an index in a TextFileInitializer); or pass skip_lines=0 if the"
    " line is an entry."
)
_OTHER_DELIMITER = (
    "never has the delimiter '{}' in its first lines, but has '{}' in line {} and those after it."
    " Pass delimiter='{}', or the index WHOLE_LINE if lines are not to be split."
)
_DECIMAL_COMMAS = (
    "line {} ({}) and those after it seem to have semicolons between fields, and commas only in"
    " numbers. Pass delimiter=';' for that, or maxsplit={} if the commas do end fields."
)
_WRONG_COUNT = (
    "line {} says that there are {} entries, but there are {}. Pass skip_lines={} if the file is"
    " complete."
)
_TOTALS = (
    "line {} ({}) looks like a row of totals. Pass vocab_size={} to leave it out, or vocab_size={}"
    " if it is an entry."
)
_QUOTED = (
    "line {} ({}) looks quoted, as in a CSV file. Pass quotechar='\"' to remove the quotes, or"
    " quotechar='' to keep them."
)
_UNEVEN = "line {} differs in its number of fields from line {}: '{}' has {}, not {}."
_REST = "maxsplit={0} if column {0} is the rest of the line"
_IGNORED = "maxsplit={} to ignore what follows column {}"
_GAP = (
    "line {} has an empty field, since every space ends one: '{}'. Pass strip=True if several"
    " spaces count as one, or strip=False if the field is meant to be empty."
)
_PADDED = (
    "line {} has spaces round '{}', which would be a part of it. Pass strip=True to remove them,"
    " or strip=False if they belong to it, as they may in a model's vocabulary."
)
_ONLY_SPACES = (
    "line {} has only spaces, and would be an entry. Pass strip=True if it is blank, or strip=False"
    " if it is a key, as it may be in a model's vocabulary."
)


class TableChecks:
    """Judges the head of a file, and then watches the op that reads it.

    `given` names the options that the user passed, which no guess overrules. `remedy` is appended
    to each error message.
    """

    def __init__(
        self, source: Source, dialect: Dialect, given: Container[str], remedy: str = ""
    ) -> None:
        self.source, self.dialect, self.given, self._remedy = source, dialect, given, remedy
        self.sample = Sample.of(source, dialect.encoding, dialect.skip_lines)
        self.settled: dict[str, Any] = {}
        self.may_have_header = "skip_lines" not in given
        self._skipped: Header | None = None
        self._last_block = 0, b""  # the last block with any text, after its first line's number
        self._quotes = None
        if "quotechar" not in given and not dialect.quotechar and b'"' not in dialect.delimiter:
            self._quotes = QuoteCheck(dialect.separator)
        is_wide = marked_codec(source.head(1)) in ("UTF-16", "UTF-32")
        self._allows_nul = is_wide or b"\0" in dialect.delimiter

    def start(self) -> dict[str, Any]:
        """Check the first lines, and give the op's attrs that they settle, such as `skip_lines`."""
        self._check_format()
        self._skip_excel_hint()
        self._check_columns()
        self.source.watcher = self
        return self.settled

    def refuse(self, template: str, *values: object) -> NoReturn:
        text = message(template, *values) if values else template
        raise InvalidArgumentError(f"{format_value(self.source.path)} {text}{self._remedy}")

    def settle(self, **attrs: Any) -> None:
        self.settled |= attrs
        self.dialect = replace(self.dialect, **attrs)
        self.sample = self.sample.after(self.dialect.skip_lines)

    def _check_format(self) -> None:
        numbers, lines = list(self.sample.lines), list(self.sample.lines.values())
        for number, line in zip(numbers[:2], lines, strict=False):
            if b"\0" in line and not (self._allows_nul or self._states_utf8()):
                self.refuse(_HOLDS_NUL, number)
        if self._quotes and _is_json(lines or [self.source.head(1)]):
            self.refuse(_IS_JSON)
        if self.may_have_header and _is_word2vec(lines):
            self.refuse(_VECTOR_HEADER, numbers[0], lines[0], numbers[0])

    def _states_utf8(self) -> bool:
        """Whether the user passed UTF-8 or "bytes". The sample has lines, so the codec exists."""
        encoding = self.dialect.encoding
        is_utf8 = encoding == RAW or codecs.lookup(codec_called(encoding)).name.startswith("utf-8")
        return is_utf8 and "encoding" in self.given

    def _skip_excel_hint(self) -> None:
        """Skip Excel's `sep=,` line. Excel hides it, so `skip_lines=1` may mean the next line."""
        if self.dialect.skip_lines > 1:
            return
        top = self.sample
        if self.dialect.skip_lines:
            top = Sample.of(self.source, self.dialect.encoding)
        if _EXCEL_HINT.fullmatch(top.lines.get(1, b"")):
            self.may_have_header |= self.dialect.skip_lines == 1
            self.settle(skip_lines=1)

    def _check_columns(self) -> None:
        if self.dialect.is_split:
            self._check_delimiter()
        if self.may_have_header:
            if header := find_header(self.sample, self.dialect):
                if not header.is_certain:
                    self._refuse_header(header)
                self._skipped = header
                self.settle(skip_lines=header.skip_lines)
        elif self.dialect.skip_lines:  # the header may be longer than the user thinks
            header = find_header(self.sample, self.dialect)
            if header and header.is_evident:
                self._refuse_header(header)

    def _refuse_header(self, header: Header) -> NoReturn:
        if self._quotes and b'"' in header.text:  # quotes that are read as text displace fields
            quotes = QuoteCheck(self.dialect.separator)
            quotes.see(b"\n".join(self.sample.lines.values()), min(self.sample.lines))
            if quoted := quotes.conclude(len(self.sample.lines)):
                self.refuse(_QUOTED, *quoted)
        advice = f"Pass skip_lines={header.skip_lines} to begin after it"
        if header.kind == OPENS_FENCE:  # skipping it would leave its other end as an entry
            advice = "Delete both its ends from the file, or give skip_lines=0 if it is an entry"
        elif not (header.is_evident and (header.otherwise or self.dialect.skip_lines)):
            advice += f", or skip_lines={header.otherwise} if it is an entry"
        self.refuse(f"{header.describe()}. {advice}.")

    def _check_delimiter(self) -> None:
        lines, delimiter = self.sample.lines, self.dialect.delimiter
        if len(lines) > 1 and not any(delimiter in line for line in lines.values()):
            for other in USUAL_DELIMITERS:
                if all(other in line for line in lines.values()):
                    self.refuse(_OTHER_DELIMITER, delimiter, other, min(lines), other)
        elif delimiter == b"," and "maxsplit" not in self.given and len(lines) > 1:
            bare = (re.sub(rb";[-+\d.]+,\d+(?=;|$)", b";", line) for line in lines.values())
            if all(b";" in line and b"," not in line for line in bare):
                number = min(lines)
                self.refuse(_DECIMAL_COMMAS, number, lines[number], max(self.dialect.indices) + 1)

    def see(self, block: bytes, first_line: int) -> None:
        if "encoding" not in self.given and not self._allows_nul and b"\0" in block:
            self.refuse(_HOLDS_NUL, first_line + block.count(b"\n", 0, block.index(b"\0")))
        if self._quotes and b'"' in block:
            self._quotes.see(block, first_line)
        if re.search(rb"[^\r\n]", block):
            self._last_block = first_line, block

    def conclude(self, splitter: Splitter) -> None:
        if self._quotes and (quoted := self._quotes.conclude(splitter.count)):
            self.refuse(_QUOTED, *quoted)
        if self.may_have_header:
            self._check_count(splitter)
        if uneven := splitter.first_uneven:
            number, first_line, line, *_ = uneven
            if not line.strip() and "strip" not in self.given:
                self.refuse(_ONLY_SPACES, number)
            self.refuse(message(_UNEVEN, *uneven) + self._advise_on_splitting(line, first_line))
        if "strip" not in self.given:
            self._check_spaces(splitter)
        if self.sample.is_table and self.dialect.vocab_size < 0 and splitter.count > 2:
            self._check_totals(splitter.count)

    def _last_line(self) -> tuple[int, bytes]:
        """The number and the text of the last line that is not empty."""
        first_line, block = self._last_block
        before, lf, line = block.rstrip(b"\r\n").rpartition(b"\n")
        breaks = np.count_nonzero(np.frombuffer(before, np.uint8) == 10)  # bytes.count is slower
        return first_line + int(breaks) + len(lf), line

    def _check_totals(self, entries: int) -> None:
        number, line = self._last_line()
        label, *others = line.split(self.dialect.separator, _FIELDS_SAMPLED)
        if _TOTAL.fullmatch(label) and any(map(is_number, others)):
            self.refuse(_TOTALS, number, line, entries - 1, entries)

    def _check_count(self, splitter: Splitter) -> None:
        """Check for a first line that counts the entries, now that their number is known."""
        if (header := self._skipped) and header.count not in (None, splitter.count):
            if not splitter.is_full:
                self.refuse(
                    _WRONG_COUNT, header.line, header.count, splitter.count, header.skip_lines
                )
            return
        first, *others = [line.strip() for line in self.sample.lines.values()] or [b""]
        if header or not (first.isdigit() and len(first) < 19 and len(others) > 1):
            return
        count, entries = int(first), splitter.count - 1
        if all(line.isdigit() and int(line[:30]) < count for line in others):
            return  # the greatest of a list of ids
        if count == entries or (splitter.is_full and count > entries and not is_number(others[0])):
            line = min(self.sample.lines)
            self._refuse_header(
                Header.ending_at(line, self.sample, "looks like a count of the entries")
            )

    def _advise_on_splitting(self, line: bytes, first_line: int) -> str:
        """Advice for lines that differ in their number of fields, with the likeliest fix first."""
        dialect, advice = self.dialect, ""
        last, lines = max(dialect.indices), [self.sample.lines.get(first_line, line), line]
        if dialect.delimiter == b" ":
            if all(ends_in_numbers(each, 2) for each in lines):
                return " For word vectors, use mk.lookup.read_vectors." + _advise_maxsplit(last)
            if not dialect.joins_spaces and any(b"  " in b" %b " % each for each in lines):
                advice += " Pass strip=True if several spaces count as one."
        rows = [each.split(dialect.delimiter, 3) for each in lines]
        has_word_to_spare = any(len(row) > 2 and row[1] and not is_number(row[1]) for row in rows)
        ends = [each.rpartition(dialect.delimiter)[2] for each in lines]
        if has_word_to_spare and all(map(is_number, ends)) and not is_number(rows[0][0]):
            remedy = SPLIT_FROM_THE_RIGHT.format(dialect.delimiter.decode(errors="replace"))
            advice += f" A key seems to hold the delimiter. {remedy}"
        elif dialect.delimiter not in lines[0] and not SPECIAL_TOKEN.fullmatch(lines[0]):
            advice += f" Pass skip_lines={first_line} if line {first_line} is a title."
        return advice + _advise_maxsplit(last)

    def _check_spaces(self, splitter: Splitter) -> None:
        if splitter.first_gap:
            self.refuse(_GAP, *splitter.first_gap)
        if padded := splitter.first_padded:
            self.refuse(_PADDED if padded[1].strip(b" \t") else _ONLY_SPACES, *padded)
        # One space is a usual key, but at the end of a list of words it is more likely a slip.
        dialect, (number, line) = self.dialect, self._last_line()
        is_read = max(dialect.indices) <= 0 and not any(dialect.are_numbers)
        if line in (b" ", b"\t") and line != dialect.separator and is_read:
            lengths = [len(each.decode(errors="replace")) for each in self.sample.lines.values()]
            is_alphabet = not lengths or mostly(n == 1 for n in lengths[len(lengths) // 2 :])
            if not (is_alphabet or dialect.keeps_blanks):
                self.refuse(_ONLY_SPACES, number)


def _advise_maxsplit(last: int) -> str:
    """Offer both uses of `maxsplit`, the likelier first. `last` is the last column that is read."""
    ways = [_REST.format(last), _IGNORED.format(last + 1, last)]
    return (
        f" Pass {', or '.join(ways if last else reversed(ways))}. Any other field that holds the"
        " delimiter needs quotes and quotechar."
    )


def _is_json(lines: list[bytes]) -> bool:
    """Whether the lines are one JSON document. A document on each line may be meant as keys."""
    is_one = len(lines) == 1 or lines[0].strip() in (b"{", b"[")
    return is_one and bool(_JSON_START.match(b"".join(lines[:2])))


def _is_word2vec(lines: list[bytes]) -> bool:
    header = HEADER.fullmatch(lines[0]) if len(lines) > 1 else None
    if header is None or int(header[1]) < len(lines) - 2 or int(header[2]) < 2:
        return False
    return all(ends_in_numbers(line, int(header[2])) for line in lines[1:10])
