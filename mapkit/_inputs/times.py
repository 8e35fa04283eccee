"""Reads dates and durations, and changes their unit without ever changing a value."""

import datetime
import math
import operator
from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._base.times import (
    as_time_dtype,
    is_time,
    is_zoned,
    name_of,
    time_dtype,
    tzinfo_of,
    zone_named,
    zone_of,
)

TIME_CLASSES = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)
NAT = np.iinfo(np.int64).min  # the count that NumPy reads as "not a time"

_LARGEST = np.iinfo(np.int64).max
_EPOCH, _MICROSECOND = datetime.datetime(1970, 1, 1), datetime.timedelta(microseconds=1)
_SECONDS = {"W": 604_800, "D": 86_400, "h": 3600, "m": 60, "s": 1}
_ATTOSECONDS = {unit: seconds * 10**18 for unit, seconds in _SECONDS.items()}
_ATTOSECONDS |= {unit: 1000**n for n, unit in enumerate(["as", "fs", "ps", "ns", "us", "ms"])}
_MOST_DAYS = 1 << 40  # NumPy's calendar arithmetic cannot overflow within this
_MIXED = "it mixes {}, which never compare"


def find_nat(times: Array) -> Array | None:
    """Mask of the times that are NaT, or None if there are none."""
    counts = times.view(np.int64)
    return np.asarray(counts == NAT) if counts.min(initial=0) == NAT else None


def are_comparable(first: Any, second: Any) -> bool:
    """Whether two dtypes are both of naive times, both of zoned times, or both of durations."""
    if as_time_dtype(first) is None or as_time_dtype(second) is None:
        return False
    return bool(first.kind == second.kind and is_zoned(first) == is_zoned(second))


def rescale(times: Array, dtype: np.dtype[Any]) -> tuple[Array, Array | None]:
    """Convert times to another unit. Also give a mask of the times that it cannot hold, or None.

    NumPy's own cast rounds, and overflows in silence. Here NaT may become any value.
    """
    if times.dtype == dtype:
        return times.view(dtype), None
    counts, unfit = times.view(np.int64), np.zeros(times.shape, bool)
    (unit, step), (new_unit, new_step) = np.datetime_data(times.dtype), np.datetime_data(dtype)
    if unit not in _ATTOSECONDS:  # months and years differ in length, so they go by way of days
        unfit = abs(counts.astype(float) * step) > _MOST_DAYS
        days = np.where(unfit, 0, counts).view(times.dtype).astype("M8[D]")
        converted, more = rescale(days, dtype)
    elif new_unit not in _ATTOSECONDS:
        days, more = rescale(times, np.dtype("M8[D]"))
        unfit = abs(days.view(np.int64).astype(float)) > _MOST_DAYS
        days = np.where(unfit, 0, days.view(np.int64)).view(days.dtype)
        converted = days.astype(dtype)
        unfit = unfit | (converted.astype(days.dtype) != days)
    else:
        lengths = _ATTOSECONDS[unit] * step, _ATTOSECONDS[new_unit] * new_step
        converted, more = _scale(counts, *(each // math.gcd(*lengths) for each in lengths))
    unfit = np.asarray(unfit if more is None else unfit | more)
    return converted.view(dtype), unfit if unfit.any() else None


def in_arrow_unit(
    times: Array, nulls: Array | None, coarsest: str = "s", has_days: bool = True
) -> Array:
    """Convert to the nearest unit of Arrow, pandas and polars. Raise if a time would change."""
    unit, zone = np.datetime_data(times.dtype)[0], zone_of(times.dtype)
    if has_days and times.dtype.kind == "M" and unit in ("Y", "M", "W", "D") and zone is None:
        unit = "D"
    elif unit not in ("ms", "us"):
        unit = "ns" if unit in ("ns", "ps", "fs", "as") else coarsest
    scaled, unfit = rescale(times, time_dtype(f"{times.dtype.kind}8[{unit}]", zone))
    is_nat = times != times
    if (
        unfit is not None
        and (changed := unfit & ~is_nat & (True if nulls is None else ~nulls)).any()
    ):
        raise ValueError(f"it counts in {unit!r}, and so would change {times[changed][0]}")
    return (
        np.where(is_nat, NAT, scaled.view(np.int64)).view(scaled.dtype) if is_nat.any() else scaled
    )


def _scale(counts: Array, factor: int, divisor: int) -> tuple[Array, Array]:
    if max(factor, divisor) > _LARGEST:
        return np.zeros_like(counts), counts != 0
    flat, limit = counts.reshape(-1), _LARGEST // factor
    whole = flat // divisor if divisor > 1 else flat
    unfit = whole * divisor != flat if divisor > 1 else np.zeros(flat.shape, bool)
    if factor > 1:
        unfit |= (whole > limit) | (whole < -limit)
        whole = whole * factor
    return whole.reshape(counts.shape), unfit.reshape(counts.shape)


def read_times(items: Sequence[Any]) -> Array:
    """Read Python's, pandas' and NumPy's times into a vector with the finest of their units."""
    kinds = set(map(type, items))
    if kinds in ({datetime.date}, {datetime.datetime}, {datetime.timedelta}):
        return _read_alike(items)
    if not all(issubclass(kind, TIME_CLASSES) for kind in kinds):
        raise TypeError(_MIXED.format("times and other values"))
    scalars = [_as_numpy(item) for item in items]
    zoned = {getattr(x, "tzinfo", None) is not None for x in items if x == x}
    if len(zoned) > 1:
        raise TypeError(_MIXED.format("naive and zoned times"))
    own = {each.dtype for each in scalars if each == each} or {scalars[0].dtype}
    if len({each.kind for each in own}) > 1:
        raise TypeError(_MIXED.format("dates and durations"))
    zone = _common_zone([x for x in items if x == x]) if zoned == {True} else None
    times = np.full(len(items), NAT).view(time_dtype(np.result_type(*own), zone))
    for dtype in own:
        places = [n for n, each in enumerate(scalars) if each.dtype == dtype and each == each]
        times[places], unfit = rescale(np.array([scalars[n] for n in places], dtype), times.dtype)
        if unfit is not None:
            raise ValueError(f"no unit holds both {dtype} and {name_of(times.dtype)} as these are")
    return times


def _common_zone(items: Sequence[Any]) -> str:
    """The name of the times' zone, or "UTC" if they have several."""
    zones = list(map(operator.attrgetter("tzinfo"), items))
    # Zones are told apart by identity, since not every tzinfo can be hashed.
    distinct = dict(zip(map(id, zones), zones, strict=True)).values()
    names = {zone_named(each) for each in distinct if each is not None}
    return names.pop() if len(names) == 1 else "UTC"


def _as_numpy(item: Any) -> Any:
    if isinstance(item, np.generic):
        return item
    return item.asm8 if hasattr(item, "asm8") else _read_alike([item])[0]  # pandas has nanoseconds


def _read_alike(items: Sequence[Any]) -> Array:
    """Read Python's times that are all of one class. `map` keeps the loop in compiled code."""
    first, dtype = items[0], np.dtype("m8[us]")
    spans: Any = items
    if isinstance(first, datetime.datetime):
        dtype = time_dtype("M8[us]", None if first.utcoffset() is None else _common_zone(items))
        epoch = _EPOCH.replace(tzinfo=datetime.UTC) if is_zoned(dtype) else _EPOCH
        spans = map(operator.sub, items, repeat(epoch))
    elif isinstance(first, datetime.date):
        days = np.fromiter(map(datetime.date.toordinal, items), np.int64)
        return (days - _EPOCH.toordinal()).view("M8[D]")
    try:
        counts = np.fromiter(map(operator.floordiv, spans, repeat(_MICROSECOND)), np.int64)
    except TypeError:
        raise TypeError(_MIXED.format("naive and zoned times")) from None
    except OverflowError:
        raise ValueError("a duration has more microseconds than 64 bits hold") from None
    return counts.view(dtype)


def as_objects(times: Array) -> Array:
    """Convert to Python's times, but keep NumPy's where Python's would be inexact. NaT is None."""
    flat, unit = times.reshape(-1), np.datetime_data(times.dtype)[0]
    is_date = times.dtype.kind == "M" and unit in ("Y", "M", "W", "D") and not is_zoned(times.dtype)
    near, unfit = rescale(flat, np.dtype(f"{times.dtype.kind}8[{'D' if is_date else 'us'}]"))
    objects, zone = near.astype(object), tzinfo_of(times.dtype)
    for place, item in enumerate(objects):
        if flat[place] != flat[place]:
            objects[place] = None
        elif isinstance(item, int) or (unfit is not None and unfit[place]):
            objects[place] = flat[place]
        elif zone is not None:
            objects[place] = item = item.replace(tzinfo=datetime.UTC)
            with suppress(OverflowError):  # the zone's own clock may be outside Python's years
                objects[place] = item.astimezone(zone)
    return objects.reshape(times.shape)


def to_python(array: Array) -> Any:
    """Like `array.tolist()`, but times never become ints and keep their zone."""
    if not array.dtype.names:
        return (as_objects(array) if is_time(array.dtype) else array).tolist()
    kinds = [(n, object if is_time(array.dtype[n]) else array.dtype[n]) for n in array.dtype.names]
    records = np.empty(array.shape, kinds)
    for name in array.dtype.names:
        records[name] = as_objects(array[name]) if is_time(array.dtype[name]) else array[name]
    return records.tolist()
