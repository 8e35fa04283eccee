"""A State as a safetensors file, with a version and checksums.

The safetensors library is not used. It cannot align the index or stream a part of an array, and it
maps every file that it opens, which kills the process if the file is cut short meanwhile.
"""

import errno
import itertools
import json
import math
import mmap
import operator
import os
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from mapkit._base.dtypes import Array, is_bfloat16, load_bfloat16
from mapkit._base.limits import parse_json
from mapkit._native.support.checksum import crc32
from mapkit._saving.access import Access
from mapkit._saving.atomic import writing
from mapkit._saving.state import VERSION, State, check_version, restoring
from mapkit._saving.stored_array import StoredArray, compare_checksum
from mapkit.errors import (
    AlreadyExistsError,
    DataLossError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
)

DELTA = "EmbeddingDelta"  # the class in the file of a delta
LONGEST_HEADER = 1 << 20
_ALIGNMENT = 64
_PIECE = 1 << 20  # written at a time, so that it is still in the cache for its checksum
_WRITE_BEHIND = 1 << 23  # bytes to write before asking the kernel to start flushing them
_CODES = {"BOOL": "?", "F16": "<f2", "F32": "<f4", "F64": "<f8"}
_CODES |= {f"{sign}{8 * n}": f"<{sign.lower()}{n}" for sign in "IU" for n in (1, 2, 4, 8)}
_DTYPES = {code: np.dtype(spelling) for code, spelling in _CODES.items()}
_BFLOAT16 = "BF16"  # not in _DTYPES, since its dtype needs ml_dtypes
_ITEM_SIZES = {code: dtype.itemsize for code, dtype in _DTYPES.items()} | {_BFLOAT16: 2}


def as_path(path: Any) -> str:
    try:
        name = os.fsdecode(path)
    except TypeError:
        raise InvalidArgumentError(f"Expected a path, got {type(path).__name__}") from None
    if not name or "\0" in name:
        raise InvalidArgumentError(f"{name!r} is not a path")
    return name


def write_file(
    path: Any, state: State, access: Access | None = None, *, replaces: bool = True
) -> None:
    if any(array.dtype == object for array in state.arrays.values()):
        raise InvalidArgumentError("Variant values cannot be saved, though they can be pickled")
    # The index first, on a cache line; then wider elements before narrower, so all are aligned.
    names = sorted(state.arrays, key=lambda name: (name != "index", -state.arrays[name].itemsize))
    checksums = dict.fromkeys(names, 0)
    with writing(as_path(path), access, replaces=replaces) as file:
        sent = written = file.seek(len(_header(state, checksums)))
        for name in names:
            for piece in _pieces(state.arrays[name]):
                written += file.write(piece)
                checksums[name] = crc32(piece, checksums[name])
                if written - sent >= _WRITE_BEHIND:
                    _write_behind(file, sent, written)
                    sent = written
        file.seek(0)
        file.write(_header(state, checksums))


def require_no_delta(path: str) -> None:
    """Refuse to replace a delta, since every replica that has yet to apply it needs it."""
    kind = None
    with suppress(OSError, FailedPreconditionError), closing(SavedFile(path)) as file:
        kind = file.kind
    if kind == DELTA:
        raise AlreadyExistsError(
            f"{path} is a delta, which a save will not replace; use a new name"
        )


def _pieces(array: Array) -> Iterator[memoryview]:
    """Yield an array's bytes in pieces, so that a strided array is never copied whole."""
    rows = array.reshape(-1) if array.flags.c_contiguous else array
    step = max(1, _PIECE * len(rows) // max(rows.nbytes, 1))
    for start in range(0, len(rows), step):
        yield rows[start : start + step].ravel().view(np.uint8).data


def _write_behind(file: BinaryIO, start: int, stop: int) -> None:
    """Start flushing a range to disk now. On Linux, DONTNEED starts writing its dirty pages."""
    if hasattr(os, "posix_fadvise"):
        with suppress(OSError):  # some mounts do not support it
            os.posix_fadvise(file.fileno(), start, stop - start, os.POSIX_FADV_DONTNEED)


def _code_of(dtype: np.dtype[Any]) -> str:
    if is_bfloat16(dtype):
        return _BFLOAT16
    return next(code for code, each in _DTYPES.items() if each == dtype)


def _dtype_of(code: str, path: str) -> np.dtype[Any]:
    try:
        return load_bfloat16() if code == _BFLOAT16 else _DTYPES[code]
    except FailedPreconditionError as error:
        raise FailedPreconditionError(f"Cannot open {path}: {error}") from None


def _header(state: State, checksums: dict[str, int]) -> bytes:
    """Encode the header. Its length does not depend on the checksums, so it can be written last."""
    header: dict[str, Any] = {}
    start = 0
    for name in checksums:
        array = state.arrays[name]
        code = _code_of(array.dtype)
        span = [start, start + array.nbytes]
        header[name], start = {"dtype": code, "shape": array.shape, "data_offsets": span}, span[1]
    header["__metadata__"] = {
        "format": "mapkit",
        "format_version": str(VERSION),
        "class": state.kind,
        "settings": json.dumps(state.settings),
        "checksums": json.dumps({name: f"{crc:08x}" for name, crc in checksums.items()}),
    }
    header["__metadata__"]["header_checksum"] = _checksum_of(header)
    text = json.dumps(header).encode()
    text += b" " * (-(8 + len(text)) % _ALIGNMENT)
    return len(text).to_bytes(8, "little") + text


def _checksum_of(header: dict[str, Any]) -> str:
    """The header's checksum. It skips the offsets, since a wrong one fails its array's checksum."""
    covered = {
        name: {k: v for k, v in entry.items() if k not in ("header_checksum", "data_offsets")}
        for name, entry in header.items()
    }
    return f"{zlib.crc32(json.dumps(covered, sort_keys=True, separators=(',', ':')).encode()):08x}"


def _parse_header(text: bytes) -> dict[str, Any]:
    """Parse the header as strictly as safetensors does, which does not take -0 as an integer."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(entries := dict(pairs)) < len(pairs):
            raise ValueError("its header repeats a name")
        return entries

    header: dict[str, Any] = parse_json(
        text.decode(),
        lambda digits: -0.0 if digits == "-0" else int(digits),
        object_pairs_hook=without_repeats,
    )
    json.dumps(header, allow_nan=False, ensure_ascii=False).encode()  # no NaN, no lone surrogate
    return header


def _check_layout(metadata: dict[str, Any], arrays: dict[str, Any], nbytes: int) -> None:
    """The rules of safetensors: the arrays fill the `nbytes` after the header, end to end."""
    if not all(type(each) is str for each in metadata.values()):
        raise ValueError("its metadata is not all strings")
    for name, entry in arrays.items():
        shape, span, itemsize = entry["shape"], entry["data_offsets"], _ITEM_SIZES[entry["dtype"]]
        if not (
            type(shape) is type(span) is list
            and len(span) == 2
            and all(type(n) is int and 0 <= n < 2**64 for n in shape + span)
            and all(n < 2**64 for n in itertools.accumulate(shape, operator.mul))
            and span[1] - span[0] == math.prod(shape) * itemsize
        ):
            raise ValueError(f"the shape or the offsets of its array {name!r:.60} are wrong")
    end = 0
    for start, stop in sorted(entry["data_offsets"] for entry in arrays.values()):
        if start != end:
            raise ValueError("its arrays overlap or leave a gap")
        end = stop
    if end != nbytes:
        raise ValueError("it is cut short" if end > nbytes else "it goes on after its last array")


class SavedFile:
    """An open file with a validated header. Close it when its State has been restored."""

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
        status = os.fstat(self._descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise FailedPreconditionError(f"{self.path} is not a regular file")
        self.identity = status.st_dev, status.st_ino, status.st_ctime_ns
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
        header = _parse_header(os.pread(self._descriptor, length, 8))
        metadata = header.get("__metadata__")
        if not isinstance(metadata, dict) or metadata.get("format") != "mapkit":
            raise DataLossError(f"{self.path} is a safetensors file, but mapkit did not save it")
        self.version = int(metadata["format_version"])
        check_version(self.version, self.path)
        arrays = {name: entry for name, entry in header.items() if name != "__metadata__"}
        _check_layout(metadata, arrays, self.nbytes - 8 - length)
        self.checksum: str = metadata["header_checksum"]
        if _checksum_of(header) != self.checksum:
            raise ValueError("its header does not match its checksum")
        self._checksums = parse_json(metadata["checksums"])
        self.kind, self.settings = metadata["class"], dict(parse_json(metadata["settings"]))
        rates = dict(self.settings.get("optimizer") or {})
        if None in rates.values():  # an op would silently replace None with its default
            raise ValueError("a setting of its optimizer is null")
        self.arrays = {
            name: StoredArray(
                name,
                self._descriptor,
                8 + length + entry["data_offsets"][0],
                _dtype_of(entry["dtype"], self.path),
                tuple(entry["shape"]),
                self._checksums[name],
            )
            for name, entry in arrays.items()
        }

    @contextmanager
    def verifying(self) -> Iterator[None]:
        """Read the entries in this block. At its end, every array's checksum is verified."""
        # Loading rebuilds the index, so the saved one is read only for its checksum.
        index = self.arrays.get("index")
        with index.checksum_in_background() if index else nullcontext():
            yield
        self.verify(self.arrays)

    def state(self) -> State:
        """The saved state. Its arrays are read on demand, and checked only under `verifying`."""
        return State(self.kind, self.settings, self.arrays)

    def read(self, names: Iterable[str]) -> dict[str, Array]:
        """Read these arrays in full, and verify their checksums."""
        stored = {name: self.arrays[name] for name in names}
        arrays = {name: x[0 : x.size].reshape(x.shape) for name, x in stored.items()}
        self.verify(stored)
        return arrays

    def map(self, copied: Iterable[str], is_verified: bool) -> "MappedFile":
        """Memory-map the arrays, except those in `copied`, which are read and verified.

        Map only if the user asks for it, since reading a mapped file that has shrunk kills the
        process.
        """
        state = self._state_over_mmap(self._descriptor, mmap.MAP_SHARED, copied)
        path, verified = os.path.realpath(self.path), self.identity if is_verified else None
        return MappedFile(path, self.checksum, state, self._checksums, verified)

    def outline(self, copied: Iterable[str]) -> State:
        """The state that `map` gives, with zeros that take no memory in place of the entries."""
        return self._state_over_mmap(-1, mmap.MAP_PRIVATE, copied)

    def _state_over_mmap(self, descriptor: int, flags: int, copied: Iterable[str]) -> State:
        settings = self.read(copied)
        try:
            memory = mmap.mmap(descriptor, self.nbytes, flags, mmap.PROT_READ)
        except OSError as error:
            raise MemoryError if error.errno == errno.ENOMEM else error from None
        arrays = {
            name: np.frombuffer(memory, x.dtype, x.size, x.offset).reshape(x.shape)
            for name, x in self.arrays.items()
        }
        return State(self.kind, self.settings, arrays | settings, self.path)

    def verify(self, names: Iterable[str]) -> None:
        """Verify the checksums of these arrays, reading whatever part has not been read yet."""
        for name in sorted(names):
            self.arrays[name].verify()


@dataclass(frozen=True)
class MappedFile:
    real_path: str
    checksum: str  # the header's, which covers the checksum of every array
    state: State
    checksums: dict[str, str]
    verified: tuple[int, ...] | None  # the identity of the file, if it was verified

    def verified_state(self) -> State:
        with restoring(str(self.state.mapped_from)):
            for name, array in self.state.arrays.items():
                checksum = 0
                for piece in _pieces(array):
                    checksum = crc32(piece, checksum)
                compare_checksum(name, checksum, self.checksums[name])
        return State(self.state.kind, self.state.settings, self.state.arrays)
