"""What another framework, such as PyTorch, needs to train embeddings: reads, gradients and steps.

Each function takes several tables at once. If all are in this process, that is one compiled call.
Like the tables' shortcuts, it gives way to the ops for everything else, and for every error.
"""

import itertools
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mapkit._autodiff.op_rules.trainable import LookupGradient
from mapkit._autodiff.tape import GradientTape
from mapkit._base.dtypes import Array
from mapkit._base.messages import naming_memory, out_of_memory
from mapkit._base.violations import Violation
from mapkit._embedding.bags import Padding, kept_keys, owned, splits_after, trainable, unknown_among
from mapkit._embedding.embedding import Embedding
from mapkit._kernels.trainable import MODES, sum_by_key
from mapkit._lookup.layout import Layout
from mapkit._native.embedding import many
from mapkit._native.tensor import Tensor
from mapkit._native.text.strings import Strings
from mapkit._stores.embedding import Rows
from mapkit._stores.local import count_keys, join_keys, keys_at
from mapkit._stores.protocols import Keys
from mapkit._tensor.batch import Batch
from mapkit._tensor.column import select
from mapkit._tensor.inference import TensorSpec, validate
from mapkit.errors import FailedPreconditionError

# Distinct keys, as strings or rows of bytes, and the gradients of their rows.
Gradient: TypeAlias = tuple[Keys, Array]
# Where a table's results go: a matrix, or several that take equal shares of them in turn.
Place: TypeAlias = Array | list[Array]


class Request(NamedTuple):
    """What is asked of one table."""

    keys: Keys  # encoded, and without padding or nulls
    splits: Array | int | None = None  # an int is the length of every bag; None is no bags
    weights: Array | None = None
    unknown: Array | None = None  # the keys that only stand in for ones that the dtype cannot hold
    kept: Array | None = None  # if any keys were left out, where the others were


def request_of(
    table: Embedding,
    batch: Batch,
    splits: Array | int | None,
    weights: Any,
    padding: Padding | None,
    admit: bool,
) -> Request:
    keys, codec = trainable(table._keys, batch) if admit else batch.tensor, table._handle.codec
    if weights is not None:
        weights = Layout(table.dtype).storable(weights, "weights", "rows")._array
        weights = weights.reshape(-1) if weights.shape == keys.shape else weights
    with naming_memory("reading keys"):
        kept = kept_keys(batch, padding)
        if kept is None and weights is None and batch.absent is None:
            return Request(codec.encode(keys), splits)
        if splits is not None or kept is not None:
            splits = _row_splits(splits, keys.size, keys.shape[0] if keys.shape else 1)
        if kept is not None:
            _check(table, keys.size, splits, weights, "sum")
            keys, splits = select(keys, kept), splits_after(kept, np.asarray(splits))
            weights = weights if weights is None or not weights.ndim else weights[kept]
        return Request(codec.encode(keys), splits, weights, unknown_among(batch, kept), kept)


def _row_splits(splits: Array | int | None, keys: int, bags: int) -> Array:
    if splits is None:
        return np.arange(keys + 1)
    return np.arange(bags + 1) * splits if isinstance(splits, int) else splits


def joined(table: Embedding, parts: Sequence[Request], examples: int) -> Request:
    """One request for the features that share a table, which have no weights."""
    sizes = [count_keys(table._handle.codec.key_bytes, part.keys) for part in parts]
    pairs = list(zip(parts, sizes, strict=True))
    lengths = [np.diff(_row_splits(part.splits, size, examples)) for part, size in pairs]
    unknown = None
    if any(part.unknown is not None for part in parts):
        flags = [np.zeros(size, bool) if p.unknown is None else p.unknown for p, size in pairs]
        unknown = np.concatenate(flags)
    keys = join_keys(table._handle.codec.key_bytes, [part.keys for part in parts])
    return Request(keys, np.concatenate([[0], *lengths]).cumsum(), None, unknown)


def parted_keys(request: Request, count: int) -> list[Keys]:
    """The keys of each of the `count` requests that were `joined` into this one."""
    if count == 1:
        return [request.keys]
    splits = np.asarray(request.splits)
    ends = splits[np.arange(count + 1) * ((len(splits) - 1) // count)]
    return [keys_at(request.keys, np.arange(*span)) for span in itertools.pairwise(ends)]


def _check(table: Embedding, count: int, splits: Any, weights: Any, mode: str) -> None:
    """Raise the op's error if the bags are invalid."""
    keys = TensorSpec([count], table._keys.dtype)
    validate(table._find, keys, table._bags(splits, mode, weights), False)


def _as_tensor(table: Embedding, keys: Keys) -> Tensor:
    codec = table._handle.codec
    flat = keys if isinstance(keys, Strings) else np.ravel(keys)
    tensor: Tensor = codec.decode(flat, (count_keys(codec.key_bytes, keys),))
    return tensor


def admit_keys(table: Embedding, keys: Keys) -> None:
    """Count and admit keys, in a table of this process, without reading their rows."""
    store = table._handle.store
    if not store.is_for_serving:
        _require_room(table, keys)
        with naming_memory("admitting keys"):
            store.admit_keys(keys)
        table._warn_if_crowded()


def _require_room(table: Embedding, keys: Keys) -> None:
    try:
        table._handle.store.require_room(keys)
    except Violation:
        table._find(_as_tensor(table, keys), None, admit=True)  # for the op to refuse


class Read:
    """One read of several tables. It writes each one's results to its place.

    With `weights_learn`, the rows are kept for the gradient of the weights. Without `is_counted`,
    a table in this process leaves the read out of its stats.
    """

    def __init__(
        self,
        tables: Sequence[Embedding],
        requests: Sequence[Request],
        places: Sequence[Place],
        mode: str,
        *,
        admit: bool,
        weights_learn: bool = False,
        is_counted: bool = True,
    ) -> None:
        self._tables, self._requests = tables, requests
        self._reading: many.Reading | None = None
        self._by_ops: list[LookupGradient | None] = []
        asked, outs = [], []
        copies: list[tuple[Any, Any]] = []
        is_compiled = not weights_learn
        try:
            for table, request, place in zip(tables, requests, places, strict=True):
                handle, (keys, splits, weights, unknown, _) = table._handle, request
                store, out = handle.store, place
                if type(out) is list or out.dtype != handle.value_dtype:  # type: ignore[union-attr]
                    parts = out if type(out) is list else [out]
                    out = np.empty((len(parts) * len(parts[0]), table.dim), handle.value_dtype)
                    copies.append((parts, out))
                if type(store) is not Rows or unknown is not None:
                    is_compiled = False
                elif admit and store.max_size:
                    _require_room(table, keys)
                asked.append((store, keys, splits, weights))
                outs.append(out)
            if is_compiled:
                self._read_at_once(asked, outs, mode, admit, is_counted)
            else:
                for each in zip(tables, requests, outs, strict=True):
                    self._by_ops.append(_read_by_ops(*each, mode, admit, weights_learn))
        except MemoryError as error:
            raise out_of_memory("reading rows", error) from None
        for parts, out in copies:
            for part, share in zip(parts, np.split(out, len(parts)), strict=True):
                part[...] = share

    def _read_at_once(
        self, asked: list[Any], outs: list[Any], mode: str, admit: bool, is_counted: bool
    ) -> None:
        try:
            self._reading = many.Reading(asked, outs, MODES[os.fsencode(mode)], admit, is_counted)
        except (ValueError, KeyError, FailedPreconditionError):
            for table, (keys, splits, weights, *_) in zip(
                self._tables, self._requests, strict=True
            ):
                if admit:
                    table._require_unmapped()
                if isinstance(splits, np.ndarray) or mode.encode() not in MODES:
                    _check(table, len(_as_tensor(table, keys)), splits, weights, mode)
            raise
        for table, (store, *_) in zip(self._tables, asked, strict=True) if admit else ():
            if store.is_crowded:
                table._warn_if_crowded()

    def gradients(self, places: Sequence[Place]) -> dict[Embedding, Gradient]:
        """The gradient of each table that learns, from those of its results."""
        try:
            given = [
                (np.concatenate(each) if isinstance(each, list) else each).astype(
                    table._handle.value_dtype, copy=False
                )
                for table, each in zip(self._tables, places, strict=True)
            ]
            if self._reading is not None:
                found = self._reading.gradients(given)
            else:
                found = list(map(_gradient_by_ops, self._tables, self._by_ops, given))
        except MemoryError as error:
            raise out_of_memory("computing gradients", error) from None
        return {table: each for table, each in zip(self._tables, found, strict=True) if each}

    def weights_gradient(self, gradient: Array, count: int) -> Array:
        """For a read of one table with `weights_learn`, the gradient of its `count` weights."""
        lookup, kept = self._by_ops[0], self._requests[0].kept
        result = np.zeros(count, self._tables[0]._handle.value_dtype)
        if lookup and (found := lookup.of_weights(gradient.astype(result.dtype))) is not None:
            result[slice(None) if kept is None or not found.ndim else kept] = found._array
        return result


def _read_by_ops(
    table: Embedding, request: Request, out: Any, mode: str, admit: bool, weights_learn: bool
) -> LookupGradient | None:
    keys, bags = _as_tensor(table, request.keys), None
    if request.splits is not None:
        bags = table._bags(_row_splits(request.splits, len(keys), len(out)), mode, request.weights)
    if request.unknown is not None:  # only outside training
        out[...] = table._read(Batch(keys, request.unknown), bags)
        return None
    keys, bags = owned(keys, bags)
    admit = admit and not table._handle.store.is_for_serving
    if weights_learn and bags:
        # The weights' gradient needs the rows, which the op keeps only if a tape is watching.
        with GradientTape() as tape:
            tape.watch(bags.weights)
            found = table._find(keys, bags, admit)
    else:
        found = table._find(keys, bags, admit)
    out[...] = found._array
    return LookupGradient(found, keys, *(bags or ()))


def _gradient_by_ops(
    table: Embedding, lookup: LookupGradient | None, given: Array
) -> Gradient | None:
    if lookup is None or table._handle.store.is_for_serving:
        return None
    keys, sums = lookup.of_rows(given)
    return table._handle.codec.encode(keys), sums._array


def summed(table: Embedding, parts: Sequence[Gradient]) -> Gradient:
    if len(parts) == 1:
        return parts[0]
    with naming_memory("adding up gradients"):
        keys, values = zip(*parts, strict=True)
        width = table._handle.codec.key_bytes
        return sum_by_key(width, join_keys(width, keys), np.concatenate(values))


def step(gradients: Mapping[Embedding, Gradient], rates: Mapping[Embedding, float]) -> None:
    """Step each table at its rate. All the settings are checked before any table changes."""
    local, others, checked = [], [], {}
    for table, (keys, values) in gradients.items():
        handle, optimizer, lr = table._handle, table._optimizer, rates[table]
        if (known := (id(optimizer), lr, handle.optimizer)) not in checked:
            checked[known] = optimizer._checked_rates(handle, lr)
        if type(handle.store) is Rows:
            local.append((handle.store, keys, values, checked[known]))
        else:
            others.append((table, keys, values))
    with naming_memory("taking a step"):
        many.step_all(local)
    for table, keys, values in others:
        table._optimizer._step(table._handle, _as_tensor(table, keys), values, rates[table])
