"""Text files, read line by line with Python's own string methods."""

import gzip
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from mapkit._dtypes import DType
from mapkit._violation import Violation


def read_entries(
    path: bytes, columns: list[tuple[int, DType]], limit: int, delimiter: bytes, offset: int
) -> dict[int, list[Any]]:
    """The wanted columns of each line that has an entry, by its number from 1."""
    indices = [index for index, _ in columns]
    lines: dict[int, bytes] = {}
    for number, line in enumerate(_read_lines(path), 1):
        if not line or len(lines) == limit:
            continue
        if -1 in indices and number > len(lines) + 1:
            raise Violation("no_blank_line", path, len(lines) + 1)
        found = len(line.split(delimiter))
        if found <= max(indices):
            raise Violation("enough_columns", path, number, line, max(indices) + 1, found)
        lines[number] = line
    entries: dict[int, list[Any]] = {number: [] for number in lines}
    for index, dtype in columns:
        for number, line in lines.items():
            field = line.split(delimiter)[index] if index >= 0 else line
            try:
                entries[number].append(number - 1 + offset if index == -1 else _parse(field, dtype))
            except (ValueError, OverflowError):
                raise Violation("valid_number", path, number, field, dtype) from None
    if len(lines) < limit:
        raise Violation("enough_lines", path, len(lines))
    return entries


def _read_lines(path: bytes) -> list[bytes]:
    file = Path(os.fsdecode(path))
    if not file.exists():
        raise Violation("file_exists", path)
    if file.is_dir():
        raise Violation("file_is_readable", path, "Is a directory")
    content = file.read_bytes()
    if content[:2] == b"\x1f\x8b":
        content = gzip.decompress(content)
    if content[:2] in (b"\xff\xfe", b"\xfe\xff"):
        try:
            content = content.decode("utf-16").encode()
        except UnicodeDecodeError:
            raise Violation("file_is_intact", path, "UTF-16") from None
    lines = content.removeprefix(b"\xef\xbb\xbf").split(b"\n" if b"\n" in content else b"\r")
    return [line.removesuffix(b"\r") for line in lines]


def _parse(field: bytes, dtype: DType) -> Any:
    if not isinstance(dtype, np.dtype):
        return field
    text = field.decode("ascii").strip()
    text = re.sub(r"(?i)(?<=nan)\(\w*\)$", "", text)  # as in C, a NaN may have a payload
    if "_" in text:
        raise ValueError(text)
    if dtype.kind != "f":
        return dtype.type(int(text)).item()
    with np.errstate(over="ignore"):
        return dtype.type(float.fromhex(text) if re.match("[+-]?0[xX]", text) else text).item()
