"""The option `missing="error"`."""

from typing import Any, Literal, TypeAlias

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._inputs.column import Column, first_flagged
from mapkit._inputs.times import to_python
from mapkit._lookup.layout import ColumnsLayout, Layout
from mapkit._tensor.selection import select
from mapkit.errors import InvalidArgumentError, MissingKeyError

Missing: TypeAlias = Literal["default", "error"]


def refuses_misses(option: object, default: object) -> bool:
    if not isinstance(option, str) or option not in ("default", "error"):
        raise InvalidArgumentError(f"missing must be 'default' or 'error', got {option!r:.60}")
    if option == "error" and default is not None:
        raise InvalidArgumentError("With missing='error' no key gets a default; give only one")
    return option == "error"


def require_found(layout: Layout, keys: Column, present: Array, allows_nulls: bool = False) -> None:
    """Raise for the first key that is not `present`, which has a flag for each of `keys.data`."""
    missed = np.asarray(~present)
    if allows_nulls and keys.nulls is not None:
        missed = np.asarray(missed & ~keys.nulls.reshape(*missed.shape, -1).any(axis=-1))
    by_row = missed if keys.codes is None else missed[keys.codes]
    if not by_row.any():
        return
    first = int(by_row.argmax() if keys.codes is None else keys.codes[by_row.argmax()])
    key = _key_at(layout, keys, first % missed.size)
    others = f", nor are {count - 1} more" if (count := np.count_nonzero(by_row)) > 1 else ""
    shown = "huge" if isinstance(key, int) and key.bit_length() > 256 else f"{key!r:.200}"
    raise MissingKeyError(
        f"keys{first_flagged(by_row)} is {shown}, which is not in the table{others}"
    )


def _key_at(layout: Layout, keys: Column, position: int) -> Any:
    """The key at `position` as the user gave it, even if it is null or out of the dtype's range."""
    if isinstance(layout, ColumnsLayout) and keys.fields:
        pairs = zip(layout.columns, keys.fields, strict=True)
        return tuple(_key_at(column, field, position) for column, field in pairs)
    width = int(np.prod(layout.shape))
    parts = tuple(_element_at(layout, keys, position * width + k) for k in range(width))
    return parts if layout.shape else parts[0]


def _element_at(layout: Layout, keys: Column, position: int) -> Any:
    if keys.nulls is not None and keys.nulls.flat[position]:
        return None
    if keys.unfit is not None and keys.uncast is not None and keys.unfit.flat[position]:
        return to_python(keys.uncast.ravel()[position : position + 1])[0]
    element = select(keys.data, np.array([position]))
    if layout.is_text:  # a key that is only looked up need not be UTF-8
        return element._strings[0].decode(errors="backslashreplace")
    return to_python(layout.to_array(element))[0]
