"""Reads the files that tables are initialised from."""

import codecs
import gzip
import zlib

import numpy as np

from mapkit._dtypes import Array, DType
from mapkit._native import textfile
from mapkit._native.strings import Strings
from mapkit._native.tensor import Tensor, adopt, from_strings
from mapkit._violation import Violation

_GZIP_MAGIC = b"\x1f\x8b\x08"
_WIDE_ENCODINGS = {  # UTF-32 first: its little-endian mark begins with UTF-16's
    "UTF-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "UTF-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}


def read_text(path: bytes) -> bytes:
    """The file's bytes; as UTF-8 without the mark, if it has a byte order mark."""
    try:
        with open(path, "rb") as file:
            content = file.read()
    except (FileNotFoundError, ValueError):  # no path holds a NUL
        raise Violation("file_exists", path) from None
    except OSError as error:
        raise Violation("file_is_readable", path, error.strerror) from None
    form = "gzip"
    try:
        if content.startswith(_GZIP_MAGIC):
            content = gzip.decompress(content)
        for form, marks in _WIDE_ENCODINGS.items():
            if content.startswith(marks):
                return content.decode(form).encode()
    except (UnicodeDecodeError, OSError, EOFError, zlib.error):
        raise Violation("file_is_intact", path, form) from None
    return content.removeprefix(codecs.BOM_UTF8)


def parse_column(fields: Strings, dtype: DType, path: bytes, lines: Array) -> Tensor:
    if not isinstance(dtype, np.dtype):
        return from_strings(fields, (len(fields),))
    parse = textfile.parse_floats if dtype.kind == "f" else textfile.parse_integers
    numbers = parse(fields, dtype)
    if len(numbers) < len(fields):
        raise Violation("valid_number", path, lines[len(numbers)] + 1, fields[len(numbers)], dtype)
    return adopt(numbers)
