"""Turns a text file's fields into a tensor of the table's dtype."""

import numpy as np

from mapkit._base.dtypes import DType
from mapkit._native.tensor import Tensor, adopt, from_strings
from mapkit._native.text import parse_numbers
from mapkit._native.text.strings import Strings

MISSING = (b"", b"na", b"n/a", b"#n/a", b"nan", b"null", b"none", b"-", b"?")  # in lower case


def parse_column(fields: Strings, dtype: DType, is_lenient: bool) -> tuple[Tensor, str]:
    """Parse fields up to the first bad one. Also name the constraint that it breaks, or give "".

    With `is_lenient`, an integer may be written as a float.
    """
    if not isinstance(dtype, np.dtype):
        return from_strings(fields, (len(fields),)), ""
    if dtype.kind == "f":
        numbers, is_unfit = parse_numbers.parse_floats(fields, dtype)
    else:
        numbers, is_unfit = parse_numbers.parse_integers(fields, dtype, is_lenient)
    if len(numbers) == len(fields):
        return adopt(numbers), ""
    if is_unfit:
        return adopt(numbers), "float_fits" if dtype.kind == "f" else "integer_is_exact"
    is_missing = is_lenient and fields[len(numbers)].strip().lower() in MISSING
    return adopt(numbers), "number_is_present" if is_missing else "valid_number"
