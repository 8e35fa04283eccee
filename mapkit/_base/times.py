"""The dtypes of dates and durations, which the table classes take and the ops do not.

NumPy has no time zones. A zoned time is held as its instant in UTC, and its dtype's metadata names
the zone, as Arrow does. Since dtypes compare equal whatever their metadata, compare them by
`name_of`.
"""

import datetime
import re
from typing import Any

import numpy as np

from mapkit.errors import InvalidArgumentError

_CLASSES = {datetime.date: "M8[D]", datetime.datetime: "M8[us]", datetime.timedelta: "m8[us]"}
_OFFSET = r"[+-]\d\d:\d\d"


def is_time(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "mM"


def zone_of(dtype: np.dtype[Any]) -> str | None:
    return None if dtype.metadata is None else dtype.metadata.get("zone")


def is_zoned(dtype: np.dtype[Any]) -> bool:
    return zone_of(dtype) is not None


def time_dtype(spelling: Any, zone: str | None) -> np.dtype[Any]:
    """A dtype in native byte order, from one of NumPy's spellings."""
    name = np.dtype(spelling).name
    dtype: np.dtype[Any] = np.dtype(name, metadata={"zone": zone}) if zone else np.dtype(name)
    return dtype


def name_of(dtype: Any) -> str:
    """The name of any dtype. A zoned time is named as in pandas: "datetime64[ns, UTC]"."""
    name: str = dtype.name
    return name.replace("]", f", {zone_of(dtype)}]") if is_time(dtype) and is_zoned(dtype) else name


def zone_named(tzinfo: datetime.tzinfo) -> str:
    """The zone's name in the tz database, or its fixed offset. A zone with neither is "UTC"."""
    name = getattr(tzinfo, "key", None) or getattr(tzinfo, "zone", None)  # zoneinfo's, pytz's
    if name is None and (path := re.search(r"zoneinfo/(.+)'", repr(tzinfo))):  # dateutil's
        name = path[1]
    if name is not None:
        return str(name)
    offset = tzinfo.utcoffset(None)
    text = str(datetime.timezone(offset)).removeprefix("UTC") if offset else ""
    return text if re.fullmatch(_OFFSET, text) else "UTC"


def tzinfo_of(dtype: np.dtype[Any]) -> datetime.tzinfo | None:
    zone = zone_of(dtype)
    if zone is None:
        return None
    if zone == "UTC":
        return datetime.UTC
    import zoneinfo  # noqa: PLC0415 (it is slow to import)

    try:
        if re.fullmatch(_OFFSET, zone):
            return datetime.datetime.strptime(zone, "%z").tzinfo
        return zoneinfo.ZoneInfo(zone)
    except (KeyError, ValueError, OSError):
        raise InvalidArgumentError(f"This system knows no time zone named {zone!r:.80}") from None


def as_time_dtype(spelling: Any) -> np.dtype[Any] | None:
    """The dtype that `spelling` means, or None unless it is a time with a unit."""
    if isinstance(spelling, type):
        spelling = _CLASSES.get(spelling)
    elif hasattr(spelling, "tz") and hasattr(spelling, "unit"):  # pandas' dtype
        is_naive = not isinstance(spelling.tz, datetime.tzinfo)
        spelling = None if is_naive else f"M8[{spelling.unit}, {zone_named(spelling.tz)}]"
    if isinstance(spelling, str):
        match = re.fullmatch(r"((?:datetime64|timedelta64|[<=]?[mM]8)\[\w+)(?:, ?(.+))?]", spelling)
        if match is None:
            return None
        try:
            spelling = time_dtype(match[1] + "]", match[2] and _as_zone(match[2]))
        except (TypeError, ValueError):
            return None
    if not is_time(spelling):
        return None
    unit, step = np.datetime_data(spelling)
    is_vague = spelling.kind == "m" and (unit in ("Y", "M") or is_zoned(spelling))
    if is_vague or unit == "generic" or step < 1:
        return None
    return time_dtype(spelling, zone_of(spelling))


def _as_zone(text: str) -> str:
    """pandas writes an offset as "UTC+09:00", and Arrow as "+09:00"."""
    return text.removeprefix("UTC") if re.fullmatch(f"UTC{_OFFSET}", text) else text
