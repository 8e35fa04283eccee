"""Reads a text file as blocks of whole lines, in UTF-8 and with LF between them."""

import codecs
import io
import itertools
import os
from collections.abc import Iterator

import numpy as np

from mapkit._base.progress import report
from mapkit._base.violations import Violation

RAW, DETECT = b"bytes", b""  # the encodings that are no codec's name
LONGEST_LINE = 1 << 26  # in bytes of UTF-8

_BLOCK = 1 << 18
_MOST_UNDECODED = 1 << 20  # UTF-7 holds back a whole run, and scans it again with each block
_NOT_FOR_FILES = ("idna", "punycode", "unicode-escape")  # they cannot decode a block at a time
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
    texts = _reported(file, _decode(path, _read(path, file), encoding))
    pending: list[bytes] = []
    line, length = 1, 0
    try:
        for text in _with_lf_ends(path, _without_last_lf(texts) if is_lenient else texts):
            length += _length_of_first_line(text)  # a text is too short for the others to matter
            if length > LONGEST_LINE:
                raise Violation("line_fits", path, line, LONGEST_LINE)
            whole, lf, rest = text.rpartition(b"\n")
            if lf:
                yield b"".join([*pending, whole, lf])
                pending, line, length = [], line + _count_lines(text), len(rest)
            pending.append(rest)
    except _Undecodable as fault:
        raise Violation("valid_encoding", path, line, *fault.args) from None
    yield b"".join(pending)


class _Undecodable(Exception):
    """Its argument is the encoding that was tried."""


def _count_lines(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == 10))  # `count` is 10x slower


def _length_of_first_line(text: bytes) -> int:
    return text.index(b"\n") if b"\n" in text else len(text)


def _with_lf_ends(path: bytes, texts: Iterator[bytes]) -> Iterator[bytes]:
    """Texts are held back until the first LF, or until it is too late for one to end a line."""
    held: list[bytes] = []
    length, ends_in_lf = 0, False
    try:
        for text in texts:
            held.append(text)
            length += _length_of_first_line(text)
            if length > LONGEST_LINE or (ends_in_lf := b"\n" in text):
                break
    except _Undecodable as fault:
        line = 1 + sum(text.count(b"\r") for text in held)
        raise Violation("valid_encoding", path, line, *fault.args) from None
    for text in itertools.chain(held, texts):
        if not ends_in_lf and b"\n" in text:
            raise Violation("line_fits", path, 1, LONGEST_LINE)
        yield text if ends_in_lf else text.replace(b"\r", b"\n")


def _without_last_lf(texts: Iterator[bytes]) -> Iterator[bytes]:
    held = b""
    try:
        for text in filter(None, texts):
            yield held + text.removesuffix(b"\n")
            held = b"\n" if text.endswith(b"\n") else b""
    except (_Undecodable, Violation):  # so it was not the last
        yield held
        raise


def _reported(file: io.BufferedReader, texts: Iterator[bytes]) -> Iterator[bytes]:
    size, done = os.fstat(file.fileno()).st_size if file.seekable() else None, 0
    for text in texts:
        yield text
        done = done + len(text) if size is None else file.tell()
        report(done, size)


def _read(path: bytes, file: io.BufferedReader) -> Iterator[bytes]:
    try:
        is_gzip = file.peek(len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC)
        yield from _unzip(path, file) if is_gzip else iter(lambda: file.read(_BLOCK), b"")
    except OSError as error:
        raise Violation("file_is_readable", path, error.strerror) from None


def _unzip(path: bytes, file: io.BufferedReader) -> Iterator[bytes]:
    import gzip  # noqa: PLC0415  (slow)
    import zlib  # noqa: PLC0415  (slow)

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
    return codecs.lookup(name).name not in _NOT_FOR_FILES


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
            yield from _decode_until_fault(decoder, block)
            if len(decoder.getstate()[0]) > _MOST_UNDECODED:
                raise UnicodeError
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError:
        raise _Undecodable(codec) from None


def _decode_until_fault(decoder: codecs.IncrementalDecoder, block: bytes) -> Iterator[bytes]:
    state = decoder.getstate()
    try:
        yield decoder.decode(block).encode()
    except UnicodeError:
        if len(block) < 2:
            raise
        decoder.setstate(state)
        for half in (block[: len(block) // 2], block[len(block) // 2 :]):
            yield from _decode_until_fault(decoder, half)
