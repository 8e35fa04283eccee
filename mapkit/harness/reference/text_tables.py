"""Text files, read whole, with Python's own string methods."""

import codecs
import gzip
import os
import re
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from mapkit._base.dtypes import Array, DType
from mapkit._base.violations import Violation
from mapkit.harness.reference.table import Row, Table, by_value
from mapkit.harness.reference.table_access import initialize

LONGEST_LINE = 1 << 26

_MARKS = {"UTF-32": (b"\xff\xfe\0\0", b"\0\0\xfe\xff"), "UTF-16": (b"\xff\xfe", b"\xfe\xff")}


_Rows = dict[int, list[bytes]]  # the key's and the value's text, by the line on which they begin


def initialize_table_from_text_file_v2(table: Table, filename: Array, *attrs: Any) -> None:
    path, (key_index, value_index, limit, delimiter, offset) = filename.item(), attrs
    lines = _lines(path, _read(path, b"bytes"))
    rows, _ = _rows(path, lines, (key_index, value_index), limit, delimiter, b"", False)
    _load(table, path, rows, (key_index, value_index), limit, offset, b"error")


def initialize_table_from_delimited_file(table: Table, filename: Array, *attrs: Any) -> None:
    key_index, value_index, limit, delimiter, offset, skip_lines, encoding, quote, policy = attrs
    path, indices = filename.item(), (key_index, value_index)
    lines = _lines(path, _read(path, encoding).removesuffix(b"\n"))
    lines = {n: line for n, line in lines.items() if n > skip_lines}
    rows, last = _rows(path, lines, indices, limit, delimiter, quote.replace(b"detect", b""), True)
    read = {n: line.rstrip(b"\r") for n, line in lines.items() if n <= last}
    read = {n: line for n, line in read.items() if line}
    if max(indices) == 0 and len(rows) > 1:
        _check_delimiter(path, read, delimiter)
    if quote == b"detect" and b'"' not in delimiter:
        _check_quotes(path, read, len(rows), delimiter if max(indices) >= 0 else b"\n")
    if skip_lines < 0 <= max(indices):
        _check_header(list(read.values()), delimiter, indices)
    _load(table, path, rows, indices, limit, offset, policy)


def _rows(
    path: bytes, lines: dict[int, bytes], indices: tuple[int, int], *options: Any
) -> tuple[_Rows, int]:
    """Also gives the number of the last line that was read."""
    limit, delimiter, quote, is_lenient = options
    rows: _Rows = {}
    is_split, first_blank, last = max(indices) >= 0, 0, 0
    for number, text in lines.items():
        if number <= last or len(rows) == limit:
            continue
        last = number
        while True:
            line = text.rstrip(b"\r") if is_lenient else text.removesuffix(b"\r")
            try:
                fields = _split(line, delimiter if is_split else b"\n", quote)
                break
            except (EOFError, ValueError) as error:
                if isinstance(error, ValueError) or last + 1 not in lines:
                    raise Violation("quotes_close", path, number) from None
                last += 1
                text += b"\n" + lines[last]
                if len(text) > LONGEST_LINE:
                    raise Violation("quotes_close", path, number) from None
        if -2 in indices and quote and line.startswith(quote) and len(fields) > max(*indices, 1):
            raise Violation("quotes_close", path, number)
        if not (line.replace(delimiter, b"") if is_lenient and is_split else line):
            first_blank = first_blank or number
        elif first_blank and -1 in indices:
            raise Violation("no_blank_line", path, first_blank)
        elif len(fields) <= max(indices):
            raise Violation("enough_columns", path, number, line, max(indices) + 1, len(fields))
        else:
            whole = fields[0] if len(fields) == 1 else line
            rows[number] = [fields[index] if index >= 0 else whole for index in indices]
    return rows, last


def _split(line: bytes, delimiter: bytes, quote: bytes) -> list[bytes]:
    """Raises EOFError if a quote is left open, and ValueError if text follows a closing one."""
    # A line break can only be inside quotes, so a delimiter that holds one never splits.
    pieces, fields = iter([line] if b"\n" in delimiter else line.split(delimiter)), []
    for field in pieces:
        if quote and field.startswith(quote):
            while quote not in field[1:].replace(quote * 2, b""):
                if (piece := next(pieces, None)) is None:
                    raise EOFError
                field += delimiter + piece
            if not field.endswith(quote) or quote in field[1:-1].replace(quote * 2, b""):
                raise ValueError(field)
            field = field[1:-1].replace(quote * 2, quote)
        fields.append(field)
    return fields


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
            fields = _split(row, delimiter, b'"')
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


def _check_header(lines: list[bytes], delimiter: bytes, indices: tuple[int, int]) -> None:
    rows = [line.split(delimiter)[:10_000] for line in lines if line.replace(delimiter, b"")]
    for index, column in enumerate(zip(*rows[:100], strict=False)):
        title, *rest = (field.strip(b' "').lower() for field in column)
        kinds = [
            "missing"
            if field in (b"", b"na", b"n/a", b"#n/a", b"nan", b"null", b"none", b"-", b"?")
            else "number"
            if re.fullmatch(rb"[-+]?([0-9.,]+(e[-+]?[0-9]+)?|inf)", field)
            else "word"
            for field in (title, *rest)
        ]
        is_titled = kinds[0] == "word" and kinds.count("word") == 1 and kinds.count("number") > 1
        if is_titled and index not in indices:
            warnings.warn("Line 1 looks like a header. Pass skip_lines.", stacklevel=1)
            return


def _load(table: Table, path: bytes, fields: _Rows, *options: Any) -> None:
    indices, limit, offset, on_duplicate = options
    columns: list[list[Row]] = [[], []]
    for side, dtype in enumerate((table.key_dtype, table.value_dtype)):
        for position, (number, texts) in enumerate(fields.items()):
            try:
                item = position + offset if indices[side] == -1 else _parse(texts[side], dtype)
            except FloatingPointError:
                raise Violation("float_fits", path, number, texts[side], dtype) from None
            except (ValueError, OverflowError):
                raise Violation("valid_number", path, number, texts[side], dtype) from None
            columns[side].append((item,))
    if len(fields) < limit:
        raise Violation("enough_lines", path, len(fields))
    pairs = list(zip(*columns, strict=True))
    if on_duplicate != b"error":
        kept = {by_value(k): v for k, v in (pairs if on_duplicate == b"last" else pairs[::-1])}
        pairs = [(key, kept[by_value(key)]) for key, _ in pairs]
    initialize(table, pairs, (path, list(fields)))


def _read(path: bytes, encoding: bytes) -> bytes:
    file = Path(os.fsdecode(path))
    if not file.exists():
        raise Violation("file_exists", path)
    if file.is_dir():
        raise Violation("file_is_readable", path, "Is a directory")
    with file.open("rb") as opened:
        content = opened.read(-1 if file.is_file() else LONGEST_LINE + 1)  # a device has no end
    if content.startswith(b"\x1f\x8b\x08"):
        try:
            content = gzip.decompress(content)
        except (OSError, EOFError, zlib.error):
            raise Violation("file_is_intact", path, "gzip") from None
    return _decode(path, content, encoding)


def _decode(path: bytes, content: bytes, encoding: bytes) -> bytes:
    codec = encoding.decode() or "UTF-8"
    try:
        "a".encode("ascii" if codec == "bytes" else codec)
    except (LookupError, ValueError):
        raise Violation("known_encoding") from None
    if codec in ("idna", "punycode", "unicode_escape"):
        raise Violation("known_encoding")
    for form in (form for form, marks in _MARKS.items() if content.startswith(marks)):
        try:
            return content.decode(form).encode()
        except UnicodeDecodeError:
            raise Violation("file_is_intact", path, form) from None
    if content.startswith(codecs.BOM_UTF8):
        content, codec = content.removeprefix(codecs.BOM_UTF8), "UTF-8"
    if encoding == b"bytes":
        return content
    try:
        return codecs.getincrementaldecoder(codec)().decode(content, final=True).encode()
    except UnicodeError as error:
        before = content[: getattr(error, "start", 0)].decode(codec, "ignore")
        line = before.count("\n" if "\n" in before else "\r") + 1
        raise Violation("valid_encoding", path, line, codec) from None


def _lines(path: bytes, content: bytes) -> dict[int, bytes]:
    """By their numbers, from 1."""
    lines = dict(enumerate(content.split(b"\n" if b"\n" in content else b"\r"), 1))
    for number in (number for number, line in lines.items() if len(line) > LONGEST_LINE):
        raise Violation("line_fits", path, number, LONGEST_LINE)
    return lines


def _parse(field: bytes, dtype: DType) -> Any:
    if not isinstance(dtype, np.dtype):
        return field
    text = field.strip().decode("ascii")
    text = re.sub(r"(?i)(?<=nan)\(\w*\)$", "", text)  # as in C, a NaN may have a payload
    if not re.fullmatch("[-+.a-zA-Z0-9]+", text):  # Python allows more than C
        raise ValueError(text)
    if dtype.kind != "f":
        return dtype.type(int(text)).item()
    try:
        with np.errstate(over="ignore"):
            number = dtype.type(float.fromhex(text) if re.match("[+-]?0[xX]", text) else text)
    except OverflowError:
        raise FloatingPointError(text) from None
    if np.isinf(number) and text.lstrip("+-").lower() not in ("inf", "infinity"):
        raise FloatingPointError(text)
    return number.item()
