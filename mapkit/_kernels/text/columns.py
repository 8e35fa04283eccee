"""Turns a text file's fields into a tensor of the table's dtype."""

import numpy as np

from mapkit._base.dtypes import DType
from mapkit._native.tensor import Tensor, adopt, from_strings
from mapkit._native.text import parse_numbers
from mapkit._native.text.strings import Strings


def parse_column(fields: Strings, dtype: DType) -> tuple[Tensor, bool]:
    """The fields before the first bad one, and whether that one is a float that overflows."""
    if not isinstance(dtype, np.dtype):
        return from_strings(fields, (len(fields),)), False
    if dtype.kind != "f":
        return adopt(parse_numbers.parse_integers(fields, dtype)), False
    numbers, overflows = parse_numbers.parse_floats(fields, dtype)
    return adopt(numbers), overflows
