"""The dtypes of dates and durations, which the table classes take and the ops do not.

NumPy has no time zones. A zoned time is held as its instant in UTC, and its dtype's metadata says
so. Since dtypes compare equal whatever their metadata, compare them by `name_of`.
"""

import datetime
import re
from typing import Any

import numpy as np

_ZONED = {"zone": "UTC"}
_CLASSES = {datetime.date: "M8[D]", datetime.datetime: "M8[us]", datetime.timedelta: "m8[us]"}


def is_time(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "mM"


def is_zoned(dtype: np.dtype[Any]) -> bool:
    return dtype.metadata == _ZONED


def time_dtype(spelling: Any, zoned: bool) -> np.dtype[Any]:
    """A dtype in native byte order, from one of NumPy's spellings."""
    name = np.dtype(spelling).name
    return np.dtype(name, metadata=_ZONED) if zoned else np.dtype(name)


def name_of(dtype: Any) -> str:
    """The name of any dtype. That of a zoned time is as in pandas."""
    name: str = dtype.name
    return name.replace("]", ", UTC]") if is_time(dtype) and is_zoned(dtype) else name


def as_time_dtype(spelling: Any) -> np.dtype[Any] | None:
    """The dtype that `spelling` means, or None unless it is a time with a unit."""
    if isinstance(spelling, type):
        spelling = _CLASSES.get(spelling)
    elif hasattr(spelling, "tz"):  # pandas' dtype
        spelling = str(spelling)
    if isinstance(spelling, str):
        match = re.fullmatch(r"((?:datetime64|timedelta64|[<=]?[mM]8)\[\w+)(, ?.+)?]", spelling)
        if match is None:
            return None
        try:
            spelling = time_dtype(match[1] + "]", zoned=bool(match[2]))
        except (TypeError, ValueError):
            return None
    if not is_time(spelling):
        return None
    unit, step = np.datetime_data(spelling)
    is_vague = spelling.kind == "m" and (unit in ("Y", "M") or is_zoned(spelling))
    if is_vague or unit == "generic" or step < 1:
        return None
    return time_dtype(spelling, is_zoned(spelling))
