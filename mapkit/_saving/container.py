"""A State as a safetensors file, with a version and checksums.

The library checks that a file is well formed. It neither writes ours nor reads its arrays, since it
cannot align the index, stream a part of an array or say where in the file one lies.
"""

import json
import mmap
import os
import stat
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from mapkit._bounded import parse_json
from mapkit._dtypes import Array
from mapkit._saving.atomic import replacing
from mapkit._saving.background import Background
from mapkit._saving.saveable import check_version, restoring
from mapkit._saving.state import FORMAT_VERSION, State
from mapkit.errors import (
    DataLossError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
)

LONGEST_HEADER = 1 << 20
_ALIGNMENT = 64
_PIECE = 1 << 23
_LONGEST_READ = 1 << 30  # macOS refuses 2 GiB
_CODES = {"BOOL": "?", "F16": "<f2", "F32": "<f4", "F64": "<f8"}
_CODES |= {f"{sign}{8 * n}": f"<{sign.lower()}{n}" for sign in "IU" for n in (1, 2, 4, 8)}
_DTYPES = {code: np.dtype(spelling) for code, spelling in _CODES.items()}


def as_path(path: Any) -> str:
    try:
        name = os.fsdecode(path)
    except TypeError:
        raise InvalidArgumentError(f"Expected a path, got {type(path).__name__}") from None
    if not name or "\0" in name:
        raise InvalidArgumentError(f"{name!r} is not a path")
    return name


def write_file(path: Any, state: State) -> None:
    if any(array.dtype == object for array in state.arrays.values()):
        raise InvalidArgumentError("Variant values cannot be saved, though they can be pickled")
    # The index first, on a cache line; then wider elements before narrower, so all are aligned.
    names = sorted(state.arrays, key=lambda name: (name != "index", -state.arrays[name].itemsize))
    checksums = dict.fromkeys(names, 0)
    with replacing(as_path(path)) as file:
        file.seek(len(_header(state, checksums)))
        for name in names:
            for piece in _pieces(state.arrays[name]):
                checksum = Background(zlib.crc32, piece, checksums[name])
                _write_behind(file, piece)
                checksums[name] = checksum.result()
        file.seek(0)
        file.write(_header(state, checksums))


def _pieces(array: Array) -> Iterator[memoryview]:
    """Its bytes. If it has gaps between its rows, only a piece at a time is copied."""
    rows = array.reshape(-1) if array.flags.c_contiguous else array
    step = max(1, _PIECE * len(rows) // max(rows.nbytes, 1))
    for start in range(0, len(rows), step):
        yield rows[start : start + step].ravel().view(np.uint8).data


def _write_behind(file: BinaryIO, piece: memoryview) -> None:
    """Linux takes this advice on dirty pages as the cue to write them, so the disk starts early."""
    start = file.tell()
    file.write(piece)
    if len(piece) > _PIECE // 2 and hasattr(os, "posix_fadvise"):
        os.posix_fadvise(file.fileno(), start, len(piece), os.POSIX_FADV_DONTNEED)


def _header(state: State, checksums: dict[str, int]) -> bytes:
    """Its length does not depend on the checksums."""
    header: dict[str, Any] = {}
    start = 0
    for name in checksums:
        array = state.arrays[name]
        code = next(code for code, dtype in _DTYPES.items() if dtype == array.dtype)
        span = [start, start + array.nbytes]
        header[name], start = {"dtype": code, "shape": array.shape, "data_offsets": span}, span[1]
    header["__metadata__"] = {
        "format": "mapkit",
        "format_version": str(FORMAT_VERSION),
        "class": state.kind,
        "settings": json.dumps(state.settings),
        "checksums": json.dumps({name: f"{crc:08x}" for name, crc in checksums.items()}),
    }
    header["__metadata__"]["header_checksum"] = _checksum_of(header)
    text = json.dumps(header).encode()
    text += b" " * (-(8 + len(text)) % _ALIGNMENT)
    return len(text).to_bytes(8, "little") + text


def _checksum_of(header: dict[str, Any]) -> str:
    """Of all but itself and the offsets, which the arrays' own checksums cover."""
    covered = {
        name: {k: v for k, v in entry.items() if k not in ("header_checksum", "data_offsets")}
        for name, entry in header.items()
    }
    return f"{zlib.crc32(json.dumps(covered, sort_keys=True, separators=(',', ':')).encode()):08x}"


@dataclass(frozen=True)
class _Stored:
    """An array in an open file, as a vector that reads the slices that are asked for."""

    descriptor: int
    offset: int
    dtype: np.dtype[Any]
    size: int

    def reshape(self, flat: int) -> "_Stored":
        return self

    def __getitem__(self, part: slice) -> Array:
        array = np.empty(part.stop - part.start, self.dtype)
        self.read_into(array.view(np.uint8).data, part.start * self.dtype.itemsize)
        return array

    def read_into(self, buffer: memoryview, start: int) -> None:
        while buffer:
            count = os.preadv(self.descriptor, [buffer[:_LONGEST_READ]], self.offset + start)
            if count == 0:
                raise ValueError("it was cut short while it was read")
            buffer, start = buffer[count:], start + count


class SavedFile:
    """An open file whose header is sound. Close it when its State has been restored."""

    def __init__(self, path: Any) -> None:
        self.path = as_path(path)
        try:
            self._descriptor = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)  # a pipe would block
        except FileNotFoundError:
            raise NotFoundError(f"{self.path}; No such file or directory") from None
        except OSError as error:
            raise FailedPreconditionError(f"{self.path}; {error.strerror}") from None
        try:
            with restoring(self.path):
                self._read_header()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        os.close(self._descriptor)

    def _read_header(self) -> None:
        from safetensors import SafetensorError, safe_open

        status = os.fstat(self._descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise FailedPreconditionError(f"{self.path} is not a regular file")
        start, self.nbytes = os.pread(self._descriptor, 9, 0), status.st_size
        length = int.from_bytes(start[:8], "little")
        foreign = f"{self.path} is not a file that mapkit saved, or is damaged"
        if start[8:] != b"{":
            raise DataLossError(foreign)
        if length > LONGEST_HEADER:
            limit = f"the limit of {LONGEST_HEADER >> 20} MiB"
            raise DataLossError(f"{foreign}: its header of {length:,} bytes is over {limit}")
        if 8 + length > self.nbytes:
            raise ValueError("it is cut short")
        header = parse_json(os.pread(self._descriptor, length, 8))
        metadata = header.get("__metadata__")
        if not isinstance(metadata, dict) or metadata.get("format") != "mapkit":
            raise DataLossError(f"{self.path} is a safetensors file, but mapkit did not save it")
        self.version = int(metadata["format_version"])
        check_version(self.version, self.path)
        try:
            with suppress(OSError):  # this opens the file again, which not every system can
                safe_open(f"/dev/fd/{self._descriptor}", "numpy")
        except SafetensorError as error:
            raise ValueError(f"it is cut short, or its layout is wrong ({error})") from None
        self.checksum: str = metadata["header_checksum"]
        if _checksum_of(header) != self.checksum:
            raise ValueError("its header does not match its checksum")
        self._checksums = parse_json(metadata["checksums"])
        self.kind, self.settings = metadata["class"], dict(parse_json(metadata["settings"]))
        if None in dict(self.settings.get("optimizer", {})).values():  # an op would take a default
            raise ValueError("a setting of its optimizer is null")
        self.arrays, self._shapes = {}, {}
        for name in header.keys() - {"__metadata__"}:
            dtype, (first, end) = _DTYPES[header[name]["dtype"]], header[name]["data_offsets"]
            size, self._shapes[name] = (end - first) // dtype.itemsize, header[name]["shape"]
            self.arrays[name] = _Stored(self._descriptor, 8 + length + first, dtype, size)

    def state(self) -> State:
        return State(self.kind, self.settings, self.arrays)

    def map(self) -> "MappedFile":
        whole = mmap.mmap(self._descriptor, self.nbytes, access=mmap.ACCESS_READ)
        arrays = {
            name: np.frombuffer(whole, x.dtype, x.size, x.offset).reshape(self._shapes[name])
            for name, x in self.arrays.items()
        }
        state = State(self.kind, self.settings, arrays, self.path)
        return MappedFile(os.path.realpath(self.path), self.checksum, state, self._checksums)

    def verify(self, names: Iterable[str], is_wanted: Callable[[], bool] = lambda: True) -> None:
        """Compare these arrays with their checksums, for as long as that is wanted."""
        buffer = memoryview(bytearray(1 << 18))
        for name in sorted(names):
            array, checksum = self.arrays[name], 0
            nbytes = array.size * array.dtype.itemsize
            for start in range(0, nbytes, len(buffer)):
                if not is_wanted():
                    return
                array.read_into(buffer[: nbytes - start], start)
                checksum = zlib.crc32(buffer[: nbytes - start], checksum)
            _compare(name, checksum, self._checksums)


@dataclass(frozen=True)
class MappedFile:
    real_path: str
    checksum: str  # of the header, and so of everything
    state: State
    checksums: dict[str, str]

    def verified_state(self) -> State:
        with restoring(str(self.state.mapped_from)):
            for name, array in self.state.arrays.items():
                checksum = 0
                for piece in _pieces(array):
                    checksum = zlib.crc32(piece, checksum)
                _compare(name, checksum, self.checksums)
        return State(self.state.kind, self.state.settings, self.state.arrays)


def _compare(name: str, found: int, checksums: dict[str, str]) -> None:
    if f"{found:08x}" != checksums[name]:
        raise ValueError(f"its array {name!r} does not match its checksum")
