"""Text files, read whole, with Python's own string methods and its csv module."""

import codecs
import csv
import gzip
import os
import re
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


def initialize_table_from_text_file_v2(table: Table, filename: Array, *attrs: Any) -> None:
    lines = _lines(filename.item(), _read(filename.item(), b"bytes"))
    _load(table, filename.item(), lines, b"", b"error", *attrs)


def initialize_table_from_delimited_file(table: Table, filename: Array, *attrs: Any) -> None:
    *shared, skip_lines, encoding, quotechar, on_duplicate = attrs
    path, (key_index, value_index, _, delimiter, _) = filename.item(), shared
    lines = _lines(path, _read(path, encoding).removesuffix(b"\n"))
    lines = {n: line.rstrip(b"\r") for n, line in lines.items() if n > skip_lines}
    if max(key_index, value_index) >= 0:
        lines = {n: line if line.replace(delimiter, b"") else b"" for n, line in lines.items()}
    filled = {n: line for n, line in lines.items() if line}
    if max(key_index, value_index) == 0 and not any(delimiter in x for x in filled.values()):
        for other in (b"\t", b",", b";", b"|", b" ") if len(filled) > 1 else ():
            if all(other in line for line in filled.values()):
                raise Violation("delimiter_is_used", path, min(lines), other)
    if quotechar == b"detect":
        quotechar = b""
        _refuse_quoted(path, filled, delimiter if max(key_index, value_index) >= 0 else b"\n")
    rows = [line.split(delimiter) for line in filled.values()]
    if skip_lines < 0 <= max(key_index, value_index) and len(rows) > 2:
        for index, (title, *rest) in enumerate(zip(*rows, strict=False)):
            is_read = index in (key_index, value_index)
            if not is_read and title.isalpha() and all(field.isdigit() for field in rest):
                raise Violation("header_is_declared", path, title)
    _load(table, path, lines, quotechar, on_duplicate, *shared)


def _load(table: Table, path: bytes, lines: dict[int, bytes], *options: Any) -> None:
    quote, on_duplicate, key_index, value_index, limit, delimiter, offset = options
    indices = key_index, value_index
    fields: dict[int, list[bytes]] = {}
    for number, line in lines.items():
        if not line or len(fields) == limit:
            continue
        if -1 in indices and number > min(lines) + len(fields):
            raise Violation("no_blank_line", path, min(lines) + len(fields))
        fields[number] = []
        for index in indices:
            between = b"\n" if index < 0 else delimiter
            try:
                split = [b""] if index == -1 else _split(line, between, quote)
            except csv.Error:
                raise Violation("quotes_close", path, number) from None
            if len(split) <= index:
                raise Violation("enough_columns", path, number, line, max(indices) + 1, len(split))
            fields[number].append(split[max(index, 0)])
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


def _split(line: bytes, delimiter: bytes, quote: bytes) -> list[bytes]:
    if not quote:
        return line.split(delimiter)
    # In hex, since the module has its own uses for some characters.
    text = ",".join(
        '"'.join(piece.hex() for piece in part.split(quote)) for part in line.split(delimiter)
    )
    usual_limit = csv.field_size_limit(len(text))
    try:
        (row,) = csv.reader([text], strict=True)
    finally:
        csv.field_size_limit(usual_limit)
    return [
        bytes.fromhex(field.replace(",", delimiter.hex()).replace('"', quote.hex()))
        for field in row
    ]


def _refuse_quoted(path: bytes, lines: dict[int, bytes], delimiter: bytes) -> None:
    quoted = {number: line for number, line in lines.items() if b'"' in line}
    is_evident = 2 * len(quoted) > len(lines)
    for line in quoted.values():
        inner = [field[1:-1] for field in re.findall(b'"(?>[^"]|"")*+"', line)]
        rest = re.sub(b'"(?>[^"]|"")*+"', b"\0", line).split(delimiter)
        if any(b'"' in field or (b"\0" in field and field != b"\0") for field in rest):
            return
        is_evident |= any(re.search(b'["\t,;]', x) or delimiter in x for x in inner)
    if quoted and is_evident:
        raise Violation("quotes_are_declared", path, *min(quoted.items()))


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
    elif not encoding and content.count(b"\n\0") == content.count(b"\n") > 0:
        raise Violation("marked_if_wide", path, "utf-16-be" if content[0] == 0 else "utf-16-le")
    if encoding == b"bytes":
        return content
    try:
        return codecs.getincrementaldecoder(codec)().decode(content, final=True).encode()
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise Violation("valid_encoding", path, line, codec) from None


def _lines(path: bytes, content: bytes) -> dict[int, bytes]:
    """By their numbers, from 1."""
    lines = dict(enumerate(content.split(b"\n" if b"\n" in content else b"\r"), 1))
    for number in (number for number, line in lines.items() if len(line) > LONGEST_LINE):
        raise Violation("line_fits", path, number, LONGEST_LINE)
    return {number: line.removesuffix(b"\r") for number, line in lines.items()}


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
