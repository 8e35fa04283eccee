"""NumPy's arrays: plain, masked and structured."""

from typing import Any

import numpy as np

from mapkit._base.dtypes import DType
from mapkit._inputs.column import Column, Fields, Rows
from mapkit._inputs.libraries import python
from mapkit._inputs.libraries.base import Library
from mapkit._inputs.purpose import Purpose


class NumPy(Library):
    classes = (np.ndarray, np.void)

    def read(self, value: Any, wanted: DType | None, purpose: Purpose) -> Column:
        array = np.asarray(value)
        if not (hasattr(value, "_mask") and np.ma.is_masked(value)):  # np.ma is slow to import
            return python.read_array(array, wanted)
        mask = np.ma.getmaskarray(value)
        array = python.with_none(array, mask) if array.dtype == object else array
        return python.read_array(array, wanted).with_nulls(mask)

    def fields(self, value: Any) -> Fields | None:
        if names := value.dtype.names:
            return Fields((np.asanyarray(value)[name] for name in names), names)
        if value.dtype != object or value.ndim == 0:
            return None
        fields = python.fields_of_records(np.asarray(value).ravel())
        if fields is None or value.ndim == 1:
            return fields
        return fields.with_columns(np.fromiter(f, object).reshape(value.shape) for f in fields)

    def rows(self, value: Any, purpose: Purpose) -> tuple[Any, Rows]:
        return python.LIBRARY.rows(value, purpose)

    def holds_batches(self, value: Any) -> bool:
        return value.ndim > 1 or (value.dtype == object and python.has_sequences(value.ravel()))


LIBRARY = NumPy()
