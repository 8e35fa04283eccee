import math
from typing import Any

import numpy as np

from mapkit._base.dtypes import Array, int64
from mapkit.harness.reference.siphash import siphash


def as_string(
    array: Array, precision: int, scientific: bool, shortest: bool, width: int, fill: bytes
) -> Array:
    style = "e" if scientific else "g" if shortest else "f"
    digits = f".{precision}" if precision >= 0 else ""

    def printf(flags: str, conversion: str, item: Any) -> bytes:
        text: bytes = f"%{flags}{width if width > 0 else ''}{conversion}".encode() % item
        return text

    def written(item: Any) -> bytes:
        flag = fill.decode()
        if isinstance(item, bool):
            return b"true" if item else b"false"
        if isinstance(item, bytes):
            return printf(flag, digits + "s", item) if width > 0 else item
        if isinstance(item, int):
            return printf("" if array.dtype.kind == "u" and flag in "+ " else flag, "d", item)
        if isinstance(item, complex):
            return b"(%s,%s)" % (written(item.real), written(item.imag))
        # Unlike Python, C keeps the sign of a NaN, and pads no word with zeros.
        if math.isnan(item) and math.copysign(1, item) < 0:
            return printf(flag, "s", b"-nan")
        return printf("" if flag == "0" and not math.isfinite(item) else flag, digits + style, item)

    return np.array([written(item) for item in array.ravel().tolist()], object).reshape(array.shape)


def string_to_hash_bucket_strong(strings: Array, num_buckets: int, key: tuple[int, ...]) -> Array:
    buckets = [siphash(text, key) % num_buckets for text in strings.flat]
    return np.array(buckets, int64).reshape(strings.shape)
