"""Reads a text file as blocks of whole lines, in UTF-8 and with LF between them."""

import codecs
import io
import itertools
import os
from collections.abc import Iterator

from mapkit._progress import report
from mapkit._violation import Violation

RAW, DETECT = b"bytes", b""  # the encodings that are no codec's name

_BLOCK = 1 << 18
_GZIP_MAGIC = b"\x1f\x8b\x08"
_MARKS = {  # UTF-32 first: its little-endian mark begins with UTF-16's
    "UTF-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "UTF-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}


def open_file(path: bytes) -> io.BufferedReader:
    try:
        return open(path, "rb")
    except (FileNotFoundError, ValueError):  # no path holds a NUL
        raise Violation("file_exists", path) from None
    except OSError as error:
        raise Violation("file_is_readable", path, error.strerror) from None


def read_lines(
    path: bytes, file: io.BufferedReader, encoding: bytes, is_lenient: bool
) -> Iterator[bytes]:
    """A fault is raised only after the lines before it, which may be all that is wanted.

    Lines end in CR if the file has no LF; or, if `is_lenient`, none but at its very end.
    """
    size = os.fstat(file.fileno()).st_size if file.seekable() else None
    pending: list[bytes] = []
    has_lf, line, done = False, 1, 0
    try:
        for text in _decode(path, _read(path, file), encoding):
            whole, lf, rest = text.rpartition(b"\n")
            if lf:
                block = b"".join([*pending, whole, lf])
                is_last = is_lenient and not (has_lf or rest or b"\n" in whole) and not file.peek(1)
                block = block.rstrip(b"\r\n").replace(b"\r", lf) + lf if is_last else block
                yield block
                pending, has_lf, line = [], True, line + block.count(lf)
            pending.append(rest)
            done = done + len(text) if size is None else file.tell()
            report(done, size)
    except _Undecodable as fault:
        line += 0 if has_lf else b"".join(pending).count(b"\r")
        raise Violation("valid_encoding", path, line, *fault.args) from None
    yield b"".join(pending) if has_lf else b"".join(pending).replace(b"\r", b"\n")


class _Undecodable(Exception):
    """Its argument is the encoding that was tried."""


def _read(path: bytes, file: io.BufferedReader) -> Iterator[bytes]:
    try:
        is_gzip = file.peek(len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC)
        yield from _unzip(path, file) if is_gzip else iter(lambda: file.read(_BLOCK), b"")
    except OSError as error:
        raise Violation("file_is_readable", path, error.strerror) from None


def _unzip(path: bytes, file: io.BufferedReader) -> Iterator[bytes]:
    import gzip
    import zlib

    try:
        with gzip.GzipFile(fileobj=file) as unzipped:
            yield from iter(lambda: unzipped.read(_BLOCK), b"")
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise Violation("file_is_intact", path, "gzip") from None


def _decode(path: bytes, blocks: Iterator[bytes], encoding: bytes) -> Iterator[bytes]:
    """A byte order mark overrules `encoding`."""
    codec = "UTF-8" if encoding == DETECT else encoding.decode("ascii", "replace")
    if encoding != RAW and not _is_text_codec(codec):
        raise Violation("known_encoding")
    first = next(blocks, b"")
    for form, marks in _MARKS.items():
        if first.startswith(marks):
            try:
                yield from _transcode(itertools.chain([first], blocks), form)
            except _Undecodable:
                raise Violation("file_is_intact", path, form) from None
            return
    if first.startswith(codecs.BOM_UTF8):
        first, codec = first.removeprefix(codecs.BOM_UTF8), "UTF-8"
    elif encoding == DETECT and (form := _unmarked_utf16(first)):
        raise Violation("marked_if_wide", path, form)
    blocks = itertools.chain([first], blocks)
    yield from blocks if encoding == RAW else _transcode(blocks, codec)


def _is_text_codec(name: str) -> bool:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        return False
    return True


def _unmarked_utf16(start: bytes) -> str:
    """It may be valid UTF-8 too, but then it has a NUL beside its line ends."""
    if b"\0" in start:
        for form in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
            text = start.decode(form, "ignore")
            ends = text.count("\n") + text.count("\r")
            is_plausible = "\0" not in text and (ends or 2 * start.count(0) >= len(start))
            has_other_ends = start.count(b"\n") + start.count(b"\r") > 8 * ends
            if is_plausible and not (has_other_ends and _is_utf8(start)):
                return form
    return ""


def _is_utf8(start: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeError:
        return False
    return True


def _transcode(blocks: Iterator[bytes], codec: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(codec)()
    try:
        for block in blocks:
            state = decoder.getstate()
            try:
                text = decoder.decode(block).encode()
            except UnicodeError:
                decoder.setstate(state)
                for position in range(len(block)):  # up to the fault
                    yield decoder.decode(block[position : position + 1]).encode()
                raise
            yield text
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError:
        raise _Undecodable(codec) from None
