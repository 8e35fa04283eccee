"""An object as settings and named arrays: what a file and a pickle both hold."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType
from mapkit._base.progress import is_from_listener
from mapkit._base.violations import Violation
from mapkit._native.tensor import Tensor, adopt, from_strings
from mapkit._native.text.strings import borrow
from mapkit.errors import DataLossError

VERSION = 4  # of the format that is written; every earlier one is read

_BAD_DATA_ERRORS = (ValueError, LookupError, TypeError, ArithmeticError, RecursionError, Violation)
# NumPy's limits. The limit on elements applies to the product of the nonzero sizes, even in an
# empty array.
_MOST_AXES, _MOST_ELEMENTS = 64, 2**59


@dataclass(frozen=True)
class SavedArray:
    """Describes an array that a class saves, for loading, resharding and state dicts.

    A `per_entry` array has a row of `shape` for each entry, which goes to the shard of its key. Any
    other array has `shape` as a whole.
    """

    name: str
    dtype: DType
    shape: tuple[int, ...]
    per_entry: bool = False
    is_setting: bool = False  # small, such as the default, and the same in every shard

    @property
    def stored_names(self) -> list[str]:
        is_string = self.dtype is dtypes.string
        return [f"{self.name}.bytes", f"{self.name}.offsets"] if is_string else [self.name]


@dataclass
class State:
    """An object's settings and arrays. A loaded state is untrusted, so these methods check it."""

    kind: str
    settings: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, Any] = field(default_factory=dict)  # or stand-ins that read a slice on demand
    mapped_from: str | None = None  # the file's path, if the arrays are mapped from it

    def put(self, name: str, tensor: Tensor) -> None:
        if tensor.dtype is dtypes.string:
            self.arrays[f"{name}.bytes"], self.arrays[f"{name}.offsets"] = tensor._strings.buffers()
        elif tensor._array.dtype.kind == "c":
            self.arrays[name] = tensor._array[..., None].view(tensor._array.real.dtype)
        else:
            self.arrays[name] = tensor._array

    def get(self, name: str, dtype: DType, shape: tuple[int, ...], first_row: int = 0) -> Tensor:
        """Read a tensor of `shape`, starting at `first_row`. It may be a view of the saved data."""
        if math.prod(filter(None, shape)) >= _MOST_ELEMENTS:
            raise ValueError(f"no array can have the shape of {name}, {shape!r:.60}")
        count, start = math.prod(shape), first_row * math.prod(shape[1:])
        if dtype is dtypes.string:
            offsets = self.flat(f"{name}.offsets", dtypes.int64, start, count + 1)
            first, last = int(offsets[0]), int(offsets[-1])
            data = self.flat(f"{name}.bytes", dtypes.uint8, first, last - first)
            return from_strings(borrow(data, offsets), shape)
        storage = dtypes.storage_dtype(dtype)
        if storage.kind == "c":
            pairs = self.flat(name, np.finfo(storage).dtype, 2 * start, 2 * count)
            return adopt(pairs.view(storage).reshape(shape))
        return adopt(self.flat(name, storage, start, count).reshape(shape), dtype)

    def copy_of(self, name: str, dtype: DType, shape: tuple[int, ...]) -> Tensor:
        view = self.get(name, dtype, shape)
        return adopt(view._array.copy(), dtype)

    def without_index(self) -> "State":
        settings = {name: each for name, each in self.settings.items() if name != "index_layout"}
        arrays = {name: each for name, each in self.arrays.items() if name != "index"}
        return State(self.kind, settings, arrays)

    def flat(self, name: str, dtype: DType, start: int = 0, count: int | None = None) -> Array:
        array = self.arrays[name]
        count = array.size if count is None else count
        if array.dtype != dtype or not 0 <= start <= start + count <= array.size:
            raise ValueError(f"{name} has the wrong dtype or size")
        if isinstance(array, np.ndarray) and not array.flags.c_contiguous:  # copy only those rows
            width = array.size // len(array)
            array, start = array[start // width : (start + count) // width + 1], start % width
        part: Array = array.reshape(-1)[start : start + count]
        return part

    def require(self, name: str, dtype: DType, shape: tuple[int, ...]) -> None:
        count = math.prod(shape) * (2 if dtypes.storage_dtype(dtype).kind == "c" else 1)
        if dtype is dtypes.string:
            name, count = f"{name}.offsets", count + 1
        if self.arrays[name].size != count:
            raise ValueError(f"{name} has {self.arrays[name].size} elements, not {count}")

    def count(self, name: str) -> int:
        number = self.settings[name]
        if type(number) is not int or not 0 <= number < 2**63:
            raise ValueError(f"{name} is {number!r:.40}, which is no count")
        return number

    def shape(self, name: str) -> tuple[int, ...]:
        sizes = tuple(self.settings[name])
        if len(sizes) > _MOST_AXES or not all(type(n) is int and 0 <= n < 2**63 for n in sizes):
            raise ValueError(f"{name} is {sizes!r:.40}, which is no shape")
        return sizes


def check_version(version: int, source: str) -> None:
    if version < 1:
        raise ValueError(f"there is no format version {version}")
    if version > VERSION:
        raise DataLossError(
            f"{source} is in format version {version}, and this mapkit reads up to "
            f"{VERSION}; upgrade mapkit"
        )


@contextmanager
def restoring(source: str) -> Iterator[None]:
    """Report any error that bad saved data can cause as a DataLossError that names `source`."""
    try:
        yield
    except _BAD_DATA_ERRORS as error:
        if is_from_listener(error):
            raise
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise DataLossError(f"{source} is damaged: {cause}") from None
