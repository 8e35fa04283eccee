"""Reads an array from a file that another process may change during the read."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._native.support.checksum import BackgroundChecksum, crc32

_PIECE = 1 << 18  # read at a time, so that it is still in the cache for its checksum


class StoredArray:
    """An array in an open file. Slicing it, as a flat vector, reads that slice from the file.

    The checksum is computed from the very bytes that are handed out, because a second read could
    give others. No slice can be trusted until `verify` has returned.
    """

    def __init__(
        self,
        name: str,
        descriptor: int,
        offset: int,
        dtype: np.dtype[Any],
        shape: tuple[int, ...],
        checksum: str,
    ) -> None:
        self.offset, self.dtype, self.shape, self.size = offset, dtype, shape, math.prod(shape)
        self._name, self._descriptor, self._expected = name, descriptor, checksum
        self._position = self._checksum = 0  # the elements read so far, and their checksum
        self._last = np.empty(0, dtype)

    def reshape(self, flat: int) -> "StoredArray":
        return self

    def __getitem__(self, part: slice) -> Array:
        """Slices should come in order. Going back starts another pass over the whole array."""
        array = unread = np.empty(part.stop - part.start, self.dtype)
        if len(array) == 0:
            return array
        if part.start == self._position - 1:  # runs of strings share the offset between them
            array[:1], unread = self._last, array[1:]
        else:
            if part.start < self._position:
                self.verify()
                self._position = self._checksum = 0
            self._skip_to(part.start)
        self._read_into(unread)
        return array

    def verify(self) -> None:
        """Read what is left, and compare the checksum."""
        self._skip_to(self.size)
        compare_checksum(self._name, self._checksum, self._expected)

    @contextmanager
    def checksum_in_background(self) -> Iterator[None]:
        """Start the checksum on a background thread, for an array that nothing else reads."""
        itemsize = self.dtype.itemsize
        background = BackgroundChecksum(self._descriptor, self.offset, self.size * itemsize)
        try:
            yield
        finally:
            nbytes, self._checksum = background.stop()
            self._position = nbytes // itemsize

    def _skip_to(self, position: int) -> None:
        count = min(position - self._position, _PIECE // self.dtype.itemsize)
        buffer = np.empty(count, self.dtype)
        while self._position < position:
            self._read_into(buffer[: position - self._position])

    def _read_into(self, array: Array) -> None:
        buffer = array.view(np.uint8).data
        offset = self.offset + self._position * self.dtype.itemsize
        while buffer:
            count = os.preadv(self._descriptor, [buffer[:_PIECE]], offset)
            if count == 0:
                raise ValueError("it was cut short while it was read")
            self._checksum = crc32(buffer[:count], self._checksum)
            buffer, offset = buffer[count:], offset + count
        if len(array):
            self._position, self._last = self._position + len(array), array[-1:].copy()


def compare_checksum(name: str, found: int, expected: str) -> None:
    if f"{found:08x}" != expected:
        raise ValueError(f"its array {name!r} does not match its checksum")
