"""A text file's lines, fields and numbers, read whole with Python's own string methods."""

import bz2
import codecs
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from mapkit._base.dtypes import DType
from mapkit._base.violations import Violation

LONGEST_LINE = 1 << 26
MISSING = (b"", b"na", b"n/a", b"#n/a", b"nan", b"null", b"none", b"-", b"?")

_MARKS = {"UTF-32": (b"\xff\xfe\0\0", b"\0\0\xfe\xff"), "UTF-16": (b"\xff\xfe", b"\xfe\xff")}
_PACKINGS: dict[str, tuple[bytes, Callable[[bytes], bytes]]] = {
    "gzip": (rb"\x1f\x8b\x08", gzip.decompress),
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", bz2.decompress),
    "xz": (rb"\xfd7zXZ\0", lzma.decompress),
}


def read_lines(path: bytes, encoding: bytes, is_lenient: bool) -> dict[int, bytes]:
    """The lines by number, from 1. If `is_lenient`, a line that ends in CR may end in CR LF."""
    content = _decode(path, read_bytes(path), encoding)
    body = content.removesuffix(b"\n") if is_lenient else content
    texts = body.split(b"\n") if b"\n" in body else body.removesuffix(b"\r").split(b"\r")
    lines = dict(enumerate(texts if content else [], 1))
    for number, line in lines.items():
        if len(line) > LONGEST_LINE:
            raise Violation("line_fits", path, number, LONGEST_LINE)
    return lines


def read_bytes(path: bytes) -> bytes:
    file = Path(os.fsdecode(path))
    if not file.exists():
        raise Violation("file_exists", path)
    if file.is_dir():
        raise Violation("file_is_readable", path, "Is a directory")
    with file.open("rb") as opened:
        content = opened.read(-1 if file.is_file() else LONGEST_LINE + 1)  # a device has no end
    for form, (start, unpack) in _PACKINGS.items():
        try:
            if re.match(start, content):
                return unpack(content)
        except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError):
            raise Violation("file_is_intact", path, form) from None
    return content


def codec_called(encoding: bytes) -> str:
    codec = "UTF-8" if encoding in (b"", b"bytes") else encoding.decode()
    try:
        "a".encode(codec)
    except (LookupError, ValueError):
        raise Violation("known_encoding") from None
    if codec in ("idna", "punycode", "unicode_escape"):
        raise Violation("known_encoding")
    return codec


def _decode(path: bytes, content: bytes, encoding: bytes) -> bytes:
    codec = codec_called(encoding)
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


def split(line: bytes, delimiter: bytes, quote: bytes, strip: int) -> list[bytes]:
    """Raises EOFError if a quote is left open, and ValueError if text follows a closing one."""
    # A line break can only be inside quotes, so a delimiter that holds one never splits.
    pieces, fields = iter([line] if b"\n" in delimiter else line.split(delimiter)), []
    for field in pieces:
        if quote and strip and b" " not in delimiter and field.lstrip(b" ").startswith(quote):
            field = field.lstrip(b" ")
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


def regroup(fields: list[bytes], delimiter: bytes, maxsplit: int, strip: int) -> list[bytes]:
    """The fields that `maxsplit` and `strip` leave, of a row that was split at each delimiter."""
    kept: list[bytes] = []
    for position, field in enumerate(fields):
        if field or not (strip == 1 and delimiter == b" "):
            if len(kept) == maxsplit:
                return [*kept, delimiter.join(fields[position:])]
            kept.append(field)
    return kept


def parse(field: bytes, dtype: DType, takes_floats: bool = False) -> Any:
    """Raises FloatingPointError for a float that is infinite or may be a rounded integer."""
    if not isinstance(dtype, np.dtype):
        return field
    text = field.strip().decode("ascii")
    text = re.sub(r"(?i)(?<=nan)\(\w*\)$", "", text)  # as in C, a NaN may have a payload
    if not re.fullmatch("[-+.a-zA-Z0-9]+", text):  # Python allows more than C
        raise ValueError(text)
    if dtype.kind != "f":
        is_float = takes_floats and re.search("[.eE]", text)
        return _parse_whole_float(text, dtype) if is_float else dtype.type(int(text)).item()
    try:
        with np.errstate(over="ignore"):
            number = dtype.type(float.fromhex(text) if re.match("[+-]?0[xX]", text) else text)
    except OverflowError:
        raise FloatingPointError(text) from None
    if np.isinf(number) and text.lstrip("+-").lower() not in ("inf", "infinity"):
        raise FloatingPointError(text)
    return number.item()


def _parse_whole_float(text: str, dtype: np.dtype[Any]) -> Any:
    match = re.fullmatch(r"([-+]?(?=\.?\d)\d*+\.?(\d*+))(?:[eE]([-+]?\d+))?", text)
    if match is None:
        raise ValueError(text)
    reach = len(text) + 20  # a larger exponent gives the same outcome
    exponent = int(max(-reach, min(float(match[3] or 0), reach)))
    value = Fraction(Decimal(match[1])) * Fraction(10) ** exponent
    if value.denominator != 1:
        raise ValueError(text)
    number = dtype.type(value.numerator).item()
    if abs(number) >= (10**11 if exponent > len(match[2]) else 2**53):
        raise FloatingPointError(text)
    return number
