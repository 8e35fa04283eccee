"""polars' columns and frames, which come and go through Arrow's C data interface."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from mapkit._base.dtypes import DType
from mapkit._base.times import is_time
from mapkit._inputs.column import Column, Fields, Rows
from mapkit._inputs.libraries import arrow, arrow_writer, python
from mapkit._inputs.libraries.base import Library
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.times import in_arrow_unit

_IS_RELEASE_1 = pl.__version__.startswith("1.")


class Polars(Library):
    classes = (pl.Series, pl.DataFrame, pl.Expr)

    def opened(self, value: Any) -> Any:
        if isinstance(value, pl.Expr):
            raise TypeError("it is an expression, which has no data yet; only `map` takes one")
        return value

    def is_deferred(self, value: Any) -> bool:
        return isinstance(value, pl.Expr)

    def defer(self, value: Any, mapping: Callable[[Any], Any], is_strict: bool) -> Any:
        # To learn a result's dtype, polars maps made-up keys, which a strict table would refuse.
        # `dtype_of` avoids that by mapping no keys, but takes only an expression of one column.
        if value.meta.has_multiple_outputs() and not is_strict:
            return value.map_batches(mapping, is_elementwise=True)
        of_no_keys = value.map_batches(lambda keys: mapping(keys.clear()), is_elementwise=True)
        # An elementwise step may run before a filter, and so on keys that the query leaves out.
        return value.map_batches(mapping, pl.dtype_of(of_no_keys), is_elementwise=not is_strict)

    def read(self, value: Any, wanted: DType | None, purpose: Purpose) -> Column:
        if isinstance(self.opened(value), pl.DataFrame) or (
            value.dtype == pl.Struct and purpose is Purpose.OP
        ):
            columns = [self.read(each, wanted, purpose) for each in self.fields(value) or ()]
            return python.stacked(columns, wanted, axis=1)
        if value.dtype == pl.Object:
            return python.LIBRARY.read(value.to_list(), wanted, purpose)
        if isinstance(value.dtype, pl.Enum) and len(value.dtype.categories) >= len(value):
            value = value.cast(pl.String)  # or polars would export every category
        return arrow.LIBRARY.read(_exportable(value), wanted, purpose)

    def fields(self, value: Any) -> Fields | None:
        if isinstance(self.opened(value), pl.DataFrame):
            return Fields(value, value.columns, is_frame=True) or None
        if value.dtype == pl.Object:
            return python.fields_of_records(value.to_list())
        is_struct = value.dtype == pl.Struct
        return Fields(value.struct.unnest(), value.struct.fields) if is_struct else None

    def is_lists(self, value: Any, or_fixed: bool = False) -> bool:
        kinds = (pl.List, pl.Array) if or_fixed else (pl.List,)
        return isinstance(value, pl.Series) and isinstance(value.dtype, kinds)

    def rows(self, value: Any, purpose: Purpose) -> tuple[Any, Rows]:
        if isinstance(value, pl.Series) and value.dtype == pl.Object:
            return python.LIBRARY.rows(value.to_list(), purpose)
        return arrow.LIBRARY.rows(_exportable(value), purpose)

    def holds_batches(self, value: Any) -> bool:
        return isinstance(value, pl.Series) and value.dtype == pl.Object

    def has_nulls(self, value: Any) -> bool:
        return True

    def write(self, given: Any, result: Column, rows: Rows | None) -> Any:
        if is_time(result.data.dtype):  # polars has no seconds, and its own cast overflows
            result = result.replace(data=in_arrow_unit(result.data, result.nulls, coarsest="ms"))
        exported = arrow_writer.export(result, rows, as_views=True)
        try:
            return pl.Series(exported).alias(given.name if isinstance(given, pl.Series) else "")
        except pl.exceptions.PolarsError as error:  # as for a zone that is a fixed offset
            raise ValueError(error) from None


LIBRARY = Polars()


def _exportable(value: Any) -> Any:
    """polars 1 exports a slice of fixed-size lists at the wrong offset, but not a copy of it."""
    is_fixed = isinstance(value, pl.Series) and isinstance(value.dtype, pl.Array)
    return value.gather(np.arange(len(value))) if is_fixed and _IS_RELEASE_1 else value
