"""The option `nulls="skip"`."""

import numpy as np

from mapkit._base.dtypes import Array, kind_of
from mapkit._inputs.batch import Batch
from mapkit._inputs.column import any_of
from mapkit._lookup.layout import Layout
from mapkit._native.tensor import Tensor
from mapkit.errors import InvalidArgumentError


def skips_nulls(option: object) -> bool:
    if not isinstance(option, str) or option not in ("error", "skip"):
        raise InvalidArgumentError(f"nulls must be 'error' or 'skip', got {option!r:.60}")
    return option == "skip"


def without_nulls(
    key_layout: Layout, keys: Batch, value_layout: Layout, deltas: Batch
) -> tuple[Batch, Batch]:
    """Leave out each entry whose key or delta is null or NaN."""
    if not (isinstance(keys.tensor, Tensor) and isinstance(deltas.tensor, Tensor)):
        return keys, deltas
    is_shared, unknown = deltas.tensor.shape == value_layout.shape, nulls_or_nan(deltas)
    if keys.source is not None and keys.codes is not None and is_shared and unknown is None:
        nulls = nulls_or_nan(keys)
        codes = keys.codes if nulls is None else keys.codes[~nulls[keys.codes]]
        return keys._replace(source=keys.source._replace(codes=codes)), deltas
    keys = keys.decoded()
    shape = keys.tensor.shape[: keys.tensor.ndim - len(key_layout.shape)]
    fits = keys.tensor.shape == shape + key_layout.shape
    if not fits or not (is_shared or deltas.tensor.shape == shape + value_layout.shape):
        return Batch(keys.tensor), Batch(deltas.tensor)  # for the op to refuse
    skipped = any_of(_by_entry(nulls_or_nan(keys), key_layout), _by_entry(unknown, value_layout))
    if skipped is None:
        return keys, deltas
    skipped = np.broadcast_to(skipped, shape)
    keys.require_present("keys", skipped)
    deltas.require_present("deltas", np.asarray(skipped.all()) if is_shared else skipped)
    kept = np.asarray(~skipped)
    return Batch(keys.only(kept)), Batch(deltas.tensor if is_shared else deltas.only(kept))


def nulls_or_nan(batch: Batch) -> Array | None:
    """What "skip" passes over. NaN is how pandas holds a null among numbers."""
    if batch.fields:
        return any_of(*map(nulls_or_nan, batch.fields))
    tensor = batch.tensor
    is_inexact = kind_of(tensor.dtype) in "fc"
    nan = np.isnan(tensor._array) if is_inexact and isinstance(tensor, Tensor) else None
    return any_of(batch.nulls, nan if nan is not None and nan.any() else None)


def _by_entry(flags: Array | None, layout: Layout) -> Array | None:
    """An entry is flagged if any element of its key or its value is."""
    return None if flags is None else np.asarray(flags.any(tuple(range(-len(layout.shape), 0))))
