"""Any object with Arrow's C data interface, such as pyarrow's arrays, tables and readers."""

import sys
from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import DType
from mapkit._base.releases import require_release_of
from mapkit._inputs.casting import stays_exact
from mapkit._inputs.column import Column, Fields, Rows
from mapkit._inputs.libraries import arrow_reader, arrow_writer, python
from mapkit._inputs.libraries.base import Library
from mapkit._inputs.purpose import Purpose
from mapkit._native.arrow import Source

_FRAMES = ("Table", "RecordBatch", "RecordBatchReader")


class Arrow(Library):
    def opened(self, value: Any) -> Any:
        return _open(value)

    def read(self, value: Any, wanted: DType | None, purpose: Purpose) -> Column:
        value = _open(value)
        if purpose is not Purpose.OP:
            return arrow_reader.read_column(value)
        if (fields := self.fields(value)) is None:
            return with_nan_for_nulls(arrow_reader.read_column(value), wanted)
        return python.stacked([with_nan_for_nulls(each, wanted) for each in fields], wanted, 1)

    def fields(self, value: Any) -> Fields | None:
        value = _open(value)
        if value.type.format != "+s":
            return None
        fields = arrow_reader.read_fields(value)
        fields.is_frame = not _is_pyarrow(value.given, "Array", "ChunkedArray")
        return fields

    def is_lists(self, value: Any, or_fixed: bool = False) -> bool:
        return arrow_reader.is_lists(_open(value).type, or_fixed)

    def rows(self, value: Any, purpose: Purpose) -> tuple[Any, Rows]:
        return arrow_reader.read_rows(_open(value))

    def holds_batches(self, value: Any) -> bool:
        return _is_pyarrow(value, "RecordBatchReader")

    def has_nulls(self, value: Any) -> bool:
        return True

    def write(self, given: Any, result: Column, rows: Rows | None) -> Any:
        exported = arrow_writer.export(result, rows)
        if not _is_pyarrow(given, "Array", "ChunkedArray", *_FRAMES):
            return exported
        pyarrow = sys.modules["pyarrow"]
        array = pyarrow.array(exported)
        return (
            array if _is_pyarrow(given, "Array", "RecordBatch") else pyarrow.chunked_array([array])
        )


LIBRARY = Arrow()


def _open(value: Any) -> Source:
    """Wrap in a Source, which knows a stream's type before reading it, and caches its chunks."""
    require_release_of(type(value))
    return value if type(value) is Source else Source(value)


def _is_pyarrow(value: object, *classes: str) -> bool:
    return any(
        base.__module__ == "pyarrow.lib" and base.__name__ in classes
        for base in type(value).__mro__
    )


def with_nan_for_nulls(column: Column, wanted: DType | None) -> Column:
    """Turn null numbers into NaN, as `to_numpy` does, unless floats would round an integer."""
    column = column.decoded()
    data, nulls = column.data, column.nulls
    if nulls is None or column.is_python or not isinstance(data, np.ndarray):
        return column
    is_numbers = data.dtype.kind in "iuf" and nulls.any()
    if is_numbers and stays_exact(np.where(nulls, 0, data), dtypes.float64, wanted):
        return Column(np.where(nulls, np.nan, data))
    return column
