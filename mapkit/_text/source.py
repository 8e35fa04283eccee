"""Opens a file and unpacks it. It is read only once, so it may be a pipe."""

import importlib
import io
import itertools
import os
import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from typing import Protocol

from mapkit._base.progress import report
from mapkit._base.violations import Violation
from mapkit._native.text.textfile import Splitter

_BLOCK = 1 << 18
_LONGEST_HEAD = 1 << 18
_PACKINGS = {  # each format's magic bytes, its module, and the module and name of its error
    "gzip": (rb"\x1f\x8b\x08", "gzip", "zlib", "error"),
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", "bz2", "builtins", "EOFError"),
    "xz": (rb"\xfd7zXZ\0", "lzma", "lzma", "LZMAError"),
}


class Watcher(Protocol):
    """Is shown each block that an op reads. It may raise an error, but changes nothing."""

    def see(self, block: bytes, first_line: int) -> None: ...

    def conclude(self, splitter: Splitter) -> None: ...


class Source:
    """The unpacked bytes of a file, whose head may be looked at before they are read."""

    def __init__(self, path: bytes) -> None:
        self.path = path
        self.watcher: Watcher | None = None
        self.has_ended = False  # whether `head` has met the end of the file
        self._head: list[bytes] = []
        self._rest = _read(path)
        self._fault: Violation | None = None

    def head(self, lines: int) -> bytes:
        """The start of the file, to the end of this many lines if they are not very long.

        A read error is kept for `blocks` to raise.
        """
        pieces, size = [], 0
        for block in itertools.chain(tuple(self._head), self._read_ahead()):
            stream = io.BytesIO(block)
            while lines and (piece := stream.readline()):
                pieces.append(piece)
                lines -= piece.endswith(b"\n")
            size += len(block)
            if not lines or size >= _LONGEST_HEAD:
                break
        return b"".join(pieces)

    def _read_ahead(self) -> Iterator[bytes]:
        try:
            while block := next(self._rest, b""):
                self._head.append(block)
                yield block
            self.has_ended = not self._fault
        except Violation as fault:
            self._fault = fault

    def blocks(self) -> Iterator[bytes]:
        self._head.reverse()
        while self._head:
            yield self._head.pop()
        if self._fault:
            raise self._fault
        yield from self._rest

    def close(self) -> None:
        self._rest.close()


_lent: ContextVar[Source | None] = ContextVar("lent", default=None)


@contextmanager
def lend_source(path: bytes) -> Iterator[Source]:
    """Open a file for the checks. The next op that is given this path reads the same Source."""
    with closing(Source(path)) as source:
        token = _lent.set(source)
        try:
            yield source
        finally:
            _lent.reset(token)


def open_source(path: bytes) -> closing[Source]:
    """Give the Source that `lend_source` opened for this path, or else open the file."""
    source = _lent.get()
    if source is None or source.path != path:
        return closing(Source(path))
    _lent.set(None)
    return closing(source)


def extension_of(path: bytes) -> bytes:
    """The extension in lower case, ignoring a compression suffix: b".csv" for "A.CSV.gz"."""
    return os.path.splitext(re.sub(rb"\.(gz|bz2|xz)$", b"", path.lower()))[1]


def _read(path: bytes) -> Generator[bytes, None, None]:
    try:
        # Large reads bypass the buffer, so Python 3.14's default of 128 KiB would be wasted.
        file: io.BufferedReader = io.BufferedReader(io.FileIO(path), 8192)
    except (FileNotFoundError, ValueError):  # no path holds a NUL
        raise Violation("file_exists", path) from None
    except OSError as error:
        raise Violation("file_is_readable", path, error.strerror) from None
    with file:
        size, done = os.fstat(file.fileno()).st_size if file.seekable() else None, 0
        for block in _unpack(path, file):
            yield block
            done = done + len(block) if size is None else file.tell()
            report(done, size)
        report(done if size is None else file.tell(), size)


def _unpack(path: bytes, file: io.BufferedReader) -> Iterator[bytes]:
    packing, stream, damage = "", file, EOFError
    try:
        for name, (start, module, error_module, error_name) in _PACKINGS.items():
            if re.match(start, file.peek(10)):
                packing, stream = name, importlib.import_module(module).open(file)
                damage = getattr(importlib.import_module(error_module), error_name)
                break
        yield from iter(lambda: stream.read(_BLOCK), b"")
    except (EOFError, OSError, damage) as error:
        if isinstance(error, OSError) and error.errno:
            raise Violation("file_is_readable", path, error.strerror) from None
        raise Violation("file_is_intact", path, packing) from None
