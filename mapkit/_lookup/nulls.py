"""The option `nulls="skip"`."""

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._inputs.column import Column, any_of
from mapkit._lookup.layout import Layout
from mapkit._native.tensor import Tensor
from mapkit.errors import InvalidArgumentError


def skips_nulls(option: object) -> bool:
    if not isinstance(option, str) or option not in ("error", "skip"):
        raise InvalidArgumentError(f"nulls must be 'error' or 'skip', got {option!r:.60}")
    return option == "skip"


def without_nulls(
    key_layout: Layout, keys: Column, value_layout: Layout, deltas: Column
) -> tuple[Column, Column]:
    """Leave out each entry whose key or delta is null or NaN."""
    if not (isinstance(keys.data, Tensor) and isinstance(deltas.data, Tensor)):
        return keys, deltas
    is_shared, unknown = deltas.data.shape == value_layout.shape, nulls_or_nan(deltas)
    if keys.codes is not None and is_shared and unknown is None:
        nulls = nulls_or_nan(keys)
        codes = keys.codes if nulls is None else keys.codes[~nulls[keys.codes]]
        return keys.replace(codes=codes), deltas
    keys = keys.decoded()
    shape = keys.data.shape[: keys.data.ndim - len(key_layout.shape)]
    fits = keys.data.shape == shape + key_layout.shape
    if not fits or not (is_shared or deltas.data.shape == shape + value_layout.shape):
        return Column.of_tensor(keys.data), Column.of_tensor(deltas.data)  # the op refuses them
    skipped = any_of(
        _mask_by_entry(nulls_or_nan(keys), key_layout), _mask_by_entry(unknown, value_layout)
    )
    if skipped is None:
        return keys, deltas
    skipped = np.broadcast_to(skipped, shape)
    keys.require_present("keys", skipped)
    deltas.require_present("deltas", np.asarray(skipped.all()) if is_shared else skipped)
    kept = np.asarray(~skipped)
    values = deltas.data if is_shared else deltas.only(kept)
    return Column.of_tensor(keys.only(kept)), Column.of_tensor(values)


def nulls_or_nan(column: Column) -> Array | None:
    """Mask of the elements that `nulls="skip"` leaves out, or None if there are none."""
    return any_of(column.nulls, column.nans())


def _mask_by_entry(flags: Array | None, layout: Layout) -> Array | None:
    """An entry is flagged if any element of its key or its value is."""
    return None if flags is None else np.asarray(flags.any(tuple(range(-len(layout.shape), 0))))
