"""Reads and steps embeddings, for the ops and for PyTorch alike, one table or many at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._native.embedding import many
from mapkit._native.embedding.row_math import Mode, merge_gradients, weight_gradients
from mapkit._native.table.keyset import KeySet
from mapkit._native.tensor import Tensor
from mapkit._stores.embedding import Rows
from mapkit._stores.holds import Hold, Unbounded
from mapkit._stores.key_codec import KeyCodec
from mapkit._stores.local import count_keys, distinct
from mapkit._stores.protocols import Keys, Rates, RowStore
from mapkit._tensor.selection import select

MODES = {b"sum": Mode.SUM, b"mean": Mode.MEAN, b"sqrtn": Mode.SQRTN, b"max": Mode.MAX}
# Distinct keys, as strings or rows of bytes, and the gradients of their rows.
Gradient: TypeAlias = tuple[Keys, Array]
# Whether a read that admits no keys still protects its rows from eviction (see holds.py). It is off
# by default, since `lookup` must hold nothing.
HOLDS_ROWS = ContextVar("HOLDS_ROWS", default=False)


@contextmanager
def protect_rows() -> Iterator[None]:
    """In this block, even reads that admit no keys protect their rows from eviction."""
    token = HOLDS_ROWS.set(True)
    try:
        yield
    finally:
        HOLDS_ROWS.reset(token)


class Request(NamedTuple):
    """What is asked of one table: the arguments of EmbeddingRead, once they are encoded.

    Each key that the caller gave has a slot, its position in the batch. A key that is padding or
    unknown is left out of `keys`, so its slot reads as zeros. Padding also has a weight of 0, so
    that it does not count in its bag.
    """

    keys: Keys
    splits: Array | int | None = None  # an int is the length of every bag; None is no bags
    weights: Array | None = None
    key_slots: Array | None = None  # None if every slot has a key
    slots: int = 0  # the number of slots, if `key_slots` is given
    is_padding: Array | None = None
    modes: Array | None = None  # a Mode for each bag, which overrides the read's mode
    default: Array | None = None  # in bags, the row for a key that has none; None means zeros


def request_of(
    codec: KeyCodec,
    keys: Tensor,
    splits: Array | int | None = None,
    weights: Array | None = None,
    is_padding: Array | None = None,
    is_unknown: Array | None = None,
) -> Request:
    """Build a Request. Each mask has the keys' shape or is a scalar; masked bags need `weights`."""
    flags = [np.broadcast_to(x, keys.shape) for x in (is_padding, is_unknown) if x is not None]
    if not any(each.any() for each in flags):
        return Request(codec.encode(keys), splits, weights)
    key_slots = np.flatnonzero(~np.logical_or.reduce(flags))
    if is_padding is not None and weights is not None:
        is_padding = flags[0].reshape(-1)
        weights = np.where(is_padding, weights.dtype.type(0), weights)
    kept = codec.encode(select(keys, key_slots))
    return Request(kept, splits, weights, key_slots, keys.size, is_padding)


class Read:
    """One read of several tables, which writes each table's results to its matrix in `outs`.

    With `learns`, it keeps what the rows' gradients need, and protects the rows from eviction until
    their step. With `weights_learn`, it keeps the rows for the weights' gradient. With
    `is_counted=False`, a local table leaves the read out of its stats. If one table refuses its
    batch, no table changes.
    """

    def __init__(
        self,
        stores: list[RowStore],
        requests: list[Request],
        outs: list[Array | None],
        mode: Mode = Mode.SUM,
        *,
        admit: bool,
        learns: bool = False,
        weights_learn: bool = False,
        holds_rows: bool = True,
        is_counted: bool = True,
        held: KeySet | None = None,
    ) -> None:
        bounded = [number for number, store in enumerate(stores) if store.max_size]
        kept: list[KeySet | None] = [None] * len(stores)
        if admit:
            for number in bounded:
                kept[number] = stores[number].make_room(requests[number].keys, True, held)
        self._mode, self._requests = mode, requests
        if weights_learn:  # the caller's arrays may change before the gradient is asked for
            self._requests = [_copy_bag_arrays(request) for request in requests]
        how = admit, learns or weights_learn, weights_learn, is_counted
        self._compiled = many.TablesRead(stores, requests, outs, kept, self._mode, *how)
        self.holds: list[Hold | Unbounded] = []
        if learns and holds_rows and len(bounded) < len(stores):
            others = [number for number, store in enumerate(stores) if not store.max_size]
            read_keys = list(map(self._compiled.keys, others))
            self.holds.append(Unbounded([stores[number].holds for number in others], read_keys))
        if learns and holds_rows:
            for number in bounded:
                store, keys = stores[number], self._compiled.keys(number)
                used = count_keys(store.key_bytes, keys) if admit else None
                self.holds.append(store.holds.add(keys, used))

    def absent(self, table: int) -> Array | None:
        """A mask of the keys in one table's request that had no row, or None if all had one."""
        return self._compiled.absent(table)

    def gradients(self, given: list[Array | None]) -> list[Gradient | None]:
        """Each table's row gradients, from the gradient of its results; None where that is None."""
        gradients = self._compiled.gradients(given)
        for hold in self.holds:
            hold.await_step()
        return gradients

    def weights_gradient(self, table: int, given: Array) -> Array:
        """The gradient of the weight in each slot of one table's request."""
        request, rows = self._requests[table], self._compiled.rows(table)
        if self._mode == Mode.MAX:  # max pooling ignores the weights
            return np.zeros(len(rows), rows.dtype)
        bags: tuple[Any, Any, Mode] = request.splits, request.weights, self._mode
        gradient = weight_gradients(rows, given, *bags)
        if request.is_padding is not None:
            gradient[request.is_padding] = 0
        return gradient


def _copy_bag_arrays(request: Request) -> Request:
    return request._replace(splits=np.array(request.splits), weights=np.array(request.weights))


def sum_by_key(key_bytes: int, keys: Keys, gradients: Array, *bags: object) -> Gradient:
    seen, ids = distinct(key_bytes, keys)
    return seen.export()[0], merge_gradients(ids, len(seen), gradients, *bags)


def step(steps: Sequence[tuple[RowStore, Keys, Array, Rates]], may_repeat: bool = False) -> None:
    """One step of each table's optimizer. A table's keys are distinct, unless `may_repeat`."""
    local = [each for each in steps if type(each[0]) is Rows]
    if repeating := many.step_all(local, may_repeat):
        summed = [(s, *sum_by_key(s.key_bytes, keys, g), rates) for s, keys, g, rates in repeating]
        many.step_all(summed, False)
    for store, keys, gradients, rates in steps:
        if type(store) is not Rows:
            store.step_remotely(*sum_by_key(store.key_bytes, keys, gradients), rates)  # type: ignore[attr-defined]
        store.holds.note_step()
