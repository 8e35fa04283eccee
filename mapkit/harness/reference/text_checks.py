"""The errors and warnings for text files that would load, but not as their author meant."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from mapkit._base.violations import Violation
from mapkit.harness.reference.text_files import MISSING, regroup, split

_STRING = rb'"(\\.|[^"\\])*+"'


@dataclass(frozen=True)
class Options:
    """The attrs of InitializeTableFromDelimitedFile, in order."""

    key_index: int
    value_index: int
    limit: int
    delimiter: bytes
    offset: int
    skip_lines: int = 0
    encoding: bytes = b"bytes"
    quotechar: bytes = b""
    on_duplicate: bytes = b"error"
    blank_lines: bytes = b"skip"
    maxsplit: int = -1
    strip: int = 0

    @property
    def indices(self) -> tuple[int, int]:
        return self.key_index, self.value_index

    @property
    def is_split(self) -> bool:
        return max(self.indices) >= 0


@dataclass(frozen=True)
class Entry:
    texts: list[bytes]  # the key's and the value's
    width: int | None  # how many fields its row has, unless that is blank


def refuse(path: bytes, lines: dict[int, bytes], entries: int, options: Options) -> None:
    """`lines` are those that were read, apart from the empty ones."""
    sample = _sample(lines, options)
    texts = list(sample.values())
    if options.quotechar == b"detect" and _is_json(texts):
        raise Violation("is_not_json", path)
    if options.skip_lines < 0 and len(texts) > 1 and _is_word2vec(texts, entries):
        raise Violation("no_vector_header", path, min(sample), texts[0])
    if max(options.indices) == 0 and lines and entries > 1:
        _check_delimiter(path, lines, options.delimiter)
    if options.quotechar == b"detect" and b'"' not in options.delimiter:
        _check_quotes(path, lines, entries, options.delimiter if options.is_split else b"\n")


def doubts(
    lines: dict[int, bytes], entries: dict[int, Entry], are_numbers: list[bool], options: Options
) -> Iterator[str]:
    """The warnings that apply, of which only the first is given."""
    sample = _sample(lines, options)
    filled = {number: entry for number, entry in entries.items() if entry.width is not None}
    if options.skip_lines < 0 and options.is_split and _has_title(list(sample.values()), options):
        yield "line 1 looks like a header. Pass skip_lines."
    if options.maxsplit < 0 and options.is_split:
        for number in (n for n in filled if filled[n].width != next(iter(filled.values())).width):
            yield f"line {number} differs in its number of fields. Pass maxsplit."
    fields = [
        (number, *each)
        for number, entry in filled.items()
        for each in zip(entry.texts, options.indices, are_numbers, strict=True)
    ]
    if options.strip < 0:
        for number, text, index, _ in fields:
            if options.delimiter == b" " and index >= 0 and not text:
                yield f"line {number} has an empty field. Pass strip."
        for number, text, index, is_number in fields:
            if index != -1 and not is_number and text.strip(b" \t") not in (text, b""):
                yield f"line {number} has spaces round a string. Pass strip."
    is_whole = min(options.indices) == -2 and not options.is_split and not any(are_numbers)
    if is_whole and options.maxsplit < 0 and len(sample) > 1:
        for ending in ((options.delimiter, 1), (b" ", 2)):
            if all(_ends_in_numbers(line, *ending) for line in sample.values()):
                yield f"line {min(sample)} and those after it end in a number. Pass column."


def _sample(lines: dict[int, bytes], options: Options) -> dict[int, bytes]:
    filler = set(b" \t" + (options.delimiter if options.is_split else b""))
    return dict([(number, line) for number, line in lines.items() if set(line) - filler][:100])


def _is_number(field: bytes) -> bool:
    return bool(re.fullmatch(rb"[-+]?([0-9.,]++(e[-+]?[0-9]+)?|inf)", field.lower()))


def _ends_in_numbers(line: bytes, delimiter: bytes, count: int) -> bool:
    fields = line.rstrip(b" ").rsplit(delimiter, count)[1:]
    return len(fields) == count <= 10_000 and all(_is_number(field.strip()) for field in fields)


def _is_json(lines: list[bytes]) -> bool:
    if not lines or (len(lines) > 1 and lines[0].strip() not in (b"{", b"[")):
        return False
    starts = rb"\{\s*%s\s*:" % _STRING, rb"\[\s*(%s|-?\d+)\s*," % _STRING
    return any(re.match(start, b"".join(lines[:2]).lstrip()) for start in starts)


def _is_word2vec(lines: list[bytes], entries: int) -> bool:
    header = re.fullmatch(rb"[ \t]*(\d{1,18})[ \t]+([1-9]\d{0,17})[ \t]*", lines[0])
    count, dim = map(int, header.groups()) if header else (0, 0)
    return (
        count + 1 >= entries and dim > 1 and all(_ends_in_numbers(x, b" ", dim) for x in lines[1:])
    )


def _check_delimiter(path: bytes, lines: dict[int, bytes], delimiter: bytes) -> None:
    for other in (b"\t", b",", b";", b"|", b" "):
        if all(other in line and delimiter not in line for line in lines.values()):
            raise Violation("delimiter_is_used", path, min(lines), other)


def _check_quotes(path: bytes, lines: dict[int, bytes], entries: int, delimiter: bytes) -> None:
    quoted = {number: line for number, line in lines.items() if b'"' in line}
    rows: list[bytes] = []
    for line in quoted.values():
        if not rows or rows[-1].count(b'"') % 2 == 0:
            rows.append(line)
        elif line.count(b'"') % 2:  # it closes the field that an earlier line left open
            opened = rows.pop()
            if delimiter != b"\n" and b'"' not in opened.split(delimiter):  # else both are stray
                rows.append(opened + b"\n" + line)
    is_csv, is_evident = True, 2 * len(rows) > entries
    for row in rows:
        try:
            fields = split(row, delimiter, b'"')
        except (EOFError, ValueError):
            is_csv = False
            break
        for index, field in enumerate(fields):  # writing the fields again must give the row
            with_quotes = b'"' + field.replace(b'"', b'""') + b'"'
            row = row.removeprefix(delimiter) if index else row
            if row.startswith(b'"'):
                is_evident |= any(x in field for x in (b'"', b"\n", b"\t", b",", b";", delimiter))
            else:
                is_csv &= b'"' not in field
            row = row.removeprefix(with_quotes if row.startswith(b'"') else field)
    all_begin = sum(x[:1] == b'"' and b'"' in x[1:] for x in quoted.values()) == entries > 1
    if quoted and (all_begin or (is_csv and is_evident)):
        raise Violation("quotes_are_declared", path, *min(quoted.items()))


def _has_title(lines: list[bytes], options: Options) -> bool:
    grouping = options.delimiter, options.maxsplit, options.strip
    rows = [regroup(line.split(options.delimiter)[:10_000], *grouping) for line in lines]
    for index, column in enumerate(zip(*rows, strict=False)):
        kinds = [
            "missing" if field in MISSING else "number" if _is_number(field) else "word"
            for field in (each.strip(b' "').lower() for each in column)
        ]
        is_titled = kinds[0] == "word" and kinds.count("word") == 1 and kinds.count("number") > 1
        if is_titled and index not in options.indices:
            return True
    return False
