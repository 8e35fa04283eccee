"""Turns a file's bytes into blocks of whole lines, in UTF-8 and with LF between them."""

import codecs
import itertools
from collections.abc import Iterator

import numpy as np

from mapkit._base.violations import Violation

RAW, DEFAULT = b"bytes", b""  # the encodings that are no codec's name
LONGEST_LINE = 1 << 26  # in bytes of UTF-8

_MOST_UNDECODED = 1 << 20  # UTF-7 holds back a whole run, and scans it again with each block
_NOT_FOR_FILES = ("idna", "punycode", "unicode-escape")  # they cannot decode a block at a time
_MARKS = {  # UTF-32 first: its little-endian mark begins with UTF-16's
    "UTF-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "UTF-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "UTF-8": (codecs.BOM_UTF8,),
}
_UNDECODABLE = b"\xff"  # never occurs in UTF-8, so it can stand where decoding failed


def read_lines(
    path: bytes, blocks: Iterator[bytes], encoding: bytes, is_lenient: bool = True
) -> Iterator[bytes]:
    """Yield blocks of whole lines. A fault is raised only after the good lines before it.

    A reader that stops early, as at `vocab_size`, therefore never sees it.
    """
    first = next(blocks, b"")
    marked, codec = marked_codec(first), codec_called(encoding)
    is_wide, codec = marked in ("UTF-16", "UTF-32"), marked or codec
    is_decoded = is_wide or encoding != RAW
    blocks = itertools.chain([first.removeprefix(codecs.BOM_UTF8)], blocks)
    texts = _decode(blocks, codec) if is_decoded else blocks
    pending: list[bytes] = []  # the pieces of a line that has not ended yet
    line, length = np.intp(1), 0
    for text in _with_lf_ends(path, texts, is_lenient):
        length += _length_of_first_line(text)  # only a line that spans blocks can be too long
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


def marked_codec(start: bytes) -> str:
    """The codec that a byte order mark at the start of a file names, or else ""."""
    return next((codec for codec, marks in _MARKS.items() if start.startswith(marks)), "")


def codec_called(encoding: bytes) -> str:
    """The name of Python's codec for the `encoding` attr. An unknown one is a Violation."""
    if encoding in (RAW, DEFAULT):
        return "UTF-8"
    try:
        "a".encode(codec := encoding.decode("ascii"))
    except (LookupError, ValueError):
        raise Violation("known_encoding") from None
    if codecs.lookup(codec).name in _NOT_FOR_FILES:
        raise Violation("known_encoding")
    return codec


def _length_of_first_line(text: bytes) -> int:
    return text.index(b"\n") if b"\n" in text else len(text)


def _with_lf_ends(path: bytes, texts: Iterator[bytes], is_lenient: bool) -> Iterator[bytes]:
    """Turn CR into LF if the file has no LF. With `is_lenient`, a final LF does not count."""
    held: list[bytes] = []  # text held back until an LF or LONGEST_LINE shows how lines end
    length, ends_in_lf, ends_in_cr, last_lf = 0, False, False, b""
    for text in filter(None, texts):
        if is_lenient:  # an LF counts only once something follows it
            lf = b"\n" if text.endswith(b"\n") else b""
            text, last_lf = last_lf + text.removesuffix(b"\n"), lf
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


def _decode(blocks: Iterator[bytes], codec: str) -> Iterator[bytes]:
    """The text in UTF-8. At the first bytes that do not decode, it ends with _UNDECODABLE."""
    decoder = codecs.getincrementaldecoder(codec)()
    for block in itertools.chain(filter(None, blocks), [b""]):
        state = decoder.getstate()
        try:
            try:
                text, is_valid = decoder.decode(block, final=not block), True
            except UnicodeDecodeError as error:  # the text before it tells which line is at fault
                decoder.setstate(state)
                valid = max(0, len(block) - len(error.object) + error.start)
                text, is_valid = decoder.decode(block[:valid]), False
            encoded = text.encode()
        except UnicodeEncodeError as surrogate:  # UTF-7 lets half of a pair through
            encoded, is_valid = surrogate.object[: surrogate.start].encode(), False
        except UnicodeError:
            encoded, is_valid = b"", False
        if not is_valid or len(decoder.getstate()[0]) > _MOST_UNDECODED:
            yield encoded + _UNDECODABLE
            return
        yield encoded
