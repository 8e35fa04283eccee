"""The sources of a static table's entries."""

import dataclasses
import enum
import os
from typing import Any

from mapkit._base import attrs
from mapkit._base.dtypes import DType, DTypeLike
from mapkit._base.messages import naming_memory
from mapkit._base.progress import Progress, reporting
from mapkit._lookup.layout import Layout, own
from mapkit._native.tensor import Tensor
from mapkit._tensor.libraries import is_from
from mapkit.errors import InvalidArgumentError
from mapkit.generated import table_access


class Initializer:
    _keys: Layout
    _values: Layout

    @property
    def key_dtype(self) -> DType:
        return self._keys.dtype

    @property
    def value_dtype(self) -> DType:
        return self._values.dtype

    def _fill(self, handle: Tensor) -> None:
        raise NotImplementedError


class KeyValueTensorInitializer(Initializer):
    """Entry `i` is `keys[i]` and `values[i]`. A dtype that is not given is that of the data."""

    def __init__(
        self,
        keys: Any,
        values: Any,
        key_dtype: DTypeLike | None = None,
        value_dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> None:
        self._keys, self._key_data = _column(keys, key_dtype, "keys")
        self._values, self._value_data = _column(values, value_dtype, "values")

    def _fill(self, handle: Tensor) -> None:
        holds_scalars = not (self._keys.shape or self._values.shape)
        fill = table_access.InitializeTableV2 if holds_scalars else table_access.LookupTableImportV2
        fill(handle, self._key_data, self._value_data)


def _column(value: Any, spelling: DTypeLike | None, name: str) -> tuple[Layout, Any]:
    layout, tensor = Layout.holding(value, spelling, name)
    if spelling is None and tensor.shape == (0,) and isinstance(value, list | tuple):
        raise InvalidArgumentError(
            f"No dtype follows from empty {name}; give a KeyValueTensorInitializer both dtypes"
        )
    return dataclasses.replace(layout, shape=(tensor.shape or ())[1:]), own(tensor)


def as_initializer(source: Any) -> Initializer:
    if isinstance(source, Initializer):
        return source
    if not hasattr(source, "items"):
        raise InvalidArgumentError(
            "Expected a KeyValueTensorInitializer, a TextFileInitializer or a mapping, "
            f"got {type(source).__name__}"
        )
    if is_from("pandas", source, "Series", "DataFrame"):
        return KeyValueTensorInitializer(source.index, source)
    with naming_memory("reading a mapping"):
        keys, values = list(source.keys()), list(source.values())
    return KeyValueTensorInitializer(keys, values)


class TextFileIndex(enum.IntEnum):
    """What a TextFileInitializer reads in place of a column."""

    WHOLE_LINE = -2
    LINE_NUMBER = -1


class _Default(int):
    """An int that can be told from the same one given by the caller."""


_NONE_SAID = _Default(0)


class TextFileInitializer(Initializer):
    """One entry for each line of a file, which is read whenever a table is made.

    An index is a column, from 0, or a TextFileIndex. docs/text-files.md explains the options.
    """

    def __init__(
        self,
        filename: str | bytes | os.PathLike[Any],
        key_dtype: DTypeLike,
        key_index: int,
        value_dtype: DTypeLike,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str | bytes = "\t",
        *,
        value_index_offset: int = 0,
        skip_lines: int = _NONE_SAID,
        encoding: str | None = None,
        quotechar: str | None = None,
        on_duplicate: str = "error",
        progress: Progress = None,
        name: str | None = None,
    ) -> None:
        self._keys = Layout.of(key_dtype, "key_dtype")
        self._values = Layout.of(value_dtype, "value_dtype")
        if encoding == "bytes" and (self._keys.is_text or self._values.is_text):
            raise InvalidArgumentError("encoding='bytes' needs a dtype of mk.string, not str")
        is_path = isinstance(filename, str | os.PathLike)
        self._filename = os.fsencode(filename) if is_path else filename
        self._progress = progress
        if attrs.read_int(skip_lines, "skip_lines") < 0:
            raise InvalidArgumentError(f"skip_lines must be at least 0, got {skip_lines}")
        skip_lines = -1 if skip_lines is _NONE_SAID else skip_lines
        self._attrs: tuple[Any, ...] = (
            *(key_index, value_index, vocab_size, delimiter, value_index_offset),
            *(skip_lines, encoding, quotechar, on_duplicate),
        )

    def _fill(self, handle: Tensor) -> None:
        # The text reader is slow to import, and most programs never need it.
        from mapkit.generated.text_tables import InitializeTableFromDelimitedFile  # noqa: PLC0415

        with reporting(self._progress, "Reading"):
            InitializeTableFromDelimitedFile(handle, self._filename, *self._attrs)
