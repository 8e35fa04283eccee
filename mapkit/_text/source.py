"""Reads a text file as blocks of whole lines, in UTF-8 and with LF between them."""

import codecs
import io
import itertools
import os
from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from mapkit._base.messages import message, warn_user
from mapkit._base.progress import report
from mapkit._base.violations import Violation

RAW, DEFAULT = b"bytes", b""  # the encodings that are no codec's name
LONGEST_LINE = 1 << 26  # in bytes of UTF-8

_BLOCK = 1 << 18
_MOST_UNDECODED = 1 << 20  # UTF-7 holds back a whole run, and scans it again with each block
_NOT_FOR_FILES = ("idna", "punycode", "unicode-escape")  # they cannot decode a block at a time
_GZIP_MAGIC = b"\x1f\x8b\x08"
_MARKS = {  # UTF-32 first: its little-endian mark begins with UTF-16's
    "UTF-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "UTF-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "UTF-8": (codecs.BOM_UTF8,),
}
_UNDECODABLE = b"\xff"  # never occurs in UTF-8, so it can stand where decoding failed
_HOLDS_NUL = (
    "{} holds NUL characters, as UTF-16 does when it is misread. Pass the file's encoding, as in"
    " encoding='utf-16-le' or 'utf-16-be', or encoding='utf-8' if they belong in the text."
)

# Puts a lone surrogate for bytes that do not decode, so that the text before them is not lost.
# Python's own "surrogateescape" does that only for bytes above 127.
codecs.register_error("mapkit.surrogate", lambda error: ("\udcff", cast(Any, error).end))


def open_file(path: bytes) -> io.BufferedReader:
    try:
        return open(path, "rb")
    except (FileNotFoundError, ValueError):  # no path holds a NUL
        raise Violation("file_exists", path) from None
    except OSError as error:
        raise Violation("file_is_readable", path, error.strerror) from None


def read_lines(
    path: bytes, file: io.BufferedReader, encoding: bytes, is_lenient: bool, allow_nul: bool
) -> Iterator[bytes]:
    """A fault is raised only after the lines before it, which may be all that is wanted."""
    if encoding not in (RAW, DEFAULT) and not _is_text_codec(encoding):
        raise Violation("known_encoding")
    blocks = _read(path, file)
    first = next(blocks, b"")
    marked = next((form for form, marks in _MARKS.items() if first.startswith(marks)), "")
    is_wide, codec = marked in ("UTF-16", "UTF-32"), marked or encoding.decode() or "UTF-8"
    is_decoded = is_wide or encoding != RAW
    blocks = itertools.chain([first.removeprefix(codecs.BOM_UTF8)], blocks)
    texts = _reported(file, _decode(blocks, codec) if is_decoded else blocks)
    pending: list[bytes] = []  # the pieces of a line that has not ended yet
    line, length = np.intp(1), 0
    is_stated = bool(encoding) and (
        encoding == RAW or codecs.lookup(codec).name.startswith("utf-8")
    )
    allow_nul = allow_nul or is_wide or is_stated
    for text in _with_lf_ends(path, texts, is_lenient):
        if not allow_nul and b"\0" in text:
            warn_user(message(_HOLDS_NUL, path))
            allow_nul = True
        length += _length_of_first_line(text)  # a text is too short for the others to matter
        if length > LONGEST_LINE:
            raise Violation("line_fits", path, line, LONGEST_LINE)
        whole, lf, rest = text.rpartition(b"\n")
        if lf:
            yield b"".join([*pending, whole, lf])
            line += np.count_nonzero(np.frombuffer(text, np.uint8) == 10)  # bytes.count is slower
            pending, length = [], len(rest)
        pending.append(rest)
        if is_decoded and rest.endswith(_UNDECODABLE):
            if is_wide:  # the mark overrules `encoding`, so passing another would not help
                raise Violation("file_is_intact", path, codec)
            raise Violation("valid_encoding", path, line, codec)
    yield b"".join(pending)


def _length_of_first_line(text: bytes) -> int:
    return text.index(b"\n") if b"\n" in text else len(text)


def _with_lf_ends(path: bytes, texts: Iterator[bytes], is_lenient: bool) -> Iterator[bytes]:
    """Lines end in CR if the file has no LF; or, if `is_lenient`, none but at its very end."""
    held: list[bytes] = []  # until an LF shows how lines end, or it is too late for one
    length, ends_in_lf, ends_in_cr, last_lf = 0, False, False, b""
    for text in filter(None, texts):
        if is_lenient:  # an LF counts only once something follows it
            text, last_lf = last_lf + text.removesuffix(b"\n"), b"\n" * text.endswith(b"\n")
        if not ends_in_lf:
            length += _length_of_first_line(text)
            if (ends_in_lf := b"\n" in text) and length > LONGEST_LINE:
                raise Violation("line_fits", path, 1, LONGEST_LINE)
        held.append(text)
        ends_in_cr = text.endswith(b"\r") if text else ends_in_cr
        if ends_in_lf or length > LONGEST_LINE:
            yield from (each if ends_in_lf else each.replace(b"\r", b"\n") for each in held)
            held.clear()
    yield from (each.replace(b"\r", b"\n") for each in held)
    if ends_in_lf or not ends_in_cr:  # the last LF may end a blank line, which can be kept
        yield last_lf


def _reported(file: io.BufferedReader, texts: Iterator[bytes]) -> Iterator[bytes]:
    size, done = os.fstat(file.fileno()).st_size if file.seekable() else None, 0
    for text in texts:
        yield text
        done = done + len(text) if size is None else file.tell()
        report(done, size)


def _read(path: bytes, file: io.BufferedReader) -> Iterator[bytes]:
    import gzip  # noqa: PLC0415  (slow)
    import zlib  # noqa: PLC0415  (slow)

    try:
        is_gzip = file.peek(len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC)
        stream = gzip.GzipFile(fileobj=file) if is_gzip else file
        yield from iter(lambda: stream.read(_BLOCK), b"")
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise Violation("file_is_intact", path, "gzip") from None
    except OSError as error:
        raise Violation("file_is_readable", path, error.strerror) from None


def _is_text_codec(name: bytes) -> bool:
    try:
        "a".encode(name.decode("ascii"))
    except (LookupError, ValueError):
        return False
    return codecs.lookup(name.decode()).name not in _NOT_FOR_FILES


def _decode(blocks: Iterator[bytes], codec: str) -> Iterator[bytes]:
    """The text in UTF-8. At the first bytes that do not decode, it ends with _UNDECODABLE."""
    decoder = codecs.getincrementaldecoder(codec)("mapkit.surrogate")
    try:
        for block in blocks:
            yield decoder.decode(block).encode()
            if len(decoder.getstate()[0]) > _MOST_UNDECODED:
                raise UnicodeError
        yield decoder.decode(b"", final=True).encode()
    except UnicodeEncodeError as surrogate:
        yield surrogate.object[: surrogate.start].encode() + _UNDECODABLE
    except UnicodeError:
        yield _UNDECODABLE
