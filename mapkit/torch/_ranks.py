"""Keeps the tables of several ranks equal.

Every rank makes the same changes in the same order. Before a read in training, all admit the keys
of all, as one process would the joined batch. After a backward pass, all take the mean gradient.

The ranks talk in rounds, in which each sends one message and acts on all of them. A rank that is
further on goes on with the rounds until the others catch up, so it may skip a module or a batch.
"""

from __future__ import annotations

import itertools
import weakref
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch.distributed as dist

from mapkit._base.dtypes import Array
from mapkit._embedding import interface
from mapkit._embedding.interface import Embedding, store_of
from mapkit._native.text.strings import Strings, borrow
from mapkit._stores.local import count_keys, join_keys
from mapkit._stores.protocols import Keys
from mapkit._stores.reading import Request
from mapkit.errors import FailedPreconditionError, InvalidArgumentError
from mapkit.torch import _compat
from mapkit.torch._anchor import ties
from mapkit.torch._channel import channel_of
from mapkit.torch._packing import pack_tables, unpack_tables
from mapkit.torch._registry import anchors_by_table
from mapkit.torch._row_gradient import RowGradient, gradient_of, to_apply, total

_KEYS, _GRADIENTS, _STEP = range(3)  # how far a rank has come
_NO_BYTES = np.zeros(0, np.uint8)


class Ranks:
    """The anchors refer to it weakly, so its work ends with its wrapper or its SparseOptimizer."""

    def __init__(self, group: Any, modules: Iterable[Any]) -> None:
        if not isinstance(group, dist.ProcessGroup):
            raise InvalidArgumentError(
                f"process_group must be like torch.distributed.group.WORLD, got {group!r:.60}"
            )
        self._anchors = anchors_by_table(*modules)
        self._tables = list(self._anchors)
        self._numbers = {table: number for number, table in enumerate(self._tables)}
        self._distinct = list({id(each): each for each in self._anchors.values()}.values())
        self._channel = channel_of(group)
        self.syncs = True  # False under no_sync
        self._is_queued = self._was_passive = False
        self.start_equal()
        for anchor in self._distinct:
            ties(anchor).ranks = weakref.ref(self)

    def start_equal(self) -> None:
        """Give every rank the first one's tables, as DistributedDataParallel does parameters."""
        forms = np.frombuffer("\n".join(map(_form, self._tables)).encode(), np.uint8)
        digests = np.array([_digest(t) if interface.is_local(t) else 0 for t in self._tables])
        gathered = self._channel.exchange([forms, digests])
        if len({each[0].tobytes() for each in gathered}) > 1:
            raise InvalidArgumentError(
                "The ranks' models do not have the same mapkit tables. A sharded one must be made "
                "once, and passed to all of them"
            )
        differ = (np.array([each[1].view(np.int64) for each in gathered]) != digests).any(0)
        for table in itertools.compress(self._tables, differ):
            is_first = self._channel.rank == 0
            packed = self._channel.broadcast(pack_tables({"": table}) if is_first else None)
            if not is_first:
                first = interface.from_state(*unpack_tables(packed)[""])
                interface.note_optimizer(first, table.optimizer)
                interface.replace_entries(table, first)

    def admit(self, keys: Mapping[Embedding, list[Keys]]) -> None:
        """Each table has the keys of each feature that reads it."""
        if _compat.backward_pass() < 0:
            self._is_queued = False  # in case the last backward pass failed
        numbers = [self._numbers[table] for table, features in keys.items() for _ in features]
        parts = [part for features in keys.values() for each in features for part in _encoded(each)]
        self._round(_KEYS, [np.array(numbers, np.int64), *parts])

    def note_backward(self, *_: Any) -> None:
        if self.syncs and not self._is_queued:
            self._is_queued = True
            _compat.after_backward(self._end_backward)

    def _end_backward(self) -> None:
        self._is_queued = False
        while min(self._round(_GRADIENTS, [np.array([self._is_agreed()])])[0]) < _GRADIENTS:
            pass

    @contextmanager
    def stepping(self, rates: Sequence[float]) -> Iterator[list[Embedding]]:
        """Wait until all ranks have the same gradients. Gives the tables that another one steps."""
        self._is_queued, stages = False, [_KEYS]
        while min(stages) < _STEP:
            digest = 0 if self._is_agreed() else self._gradients_digest()
            stages, messages = self._round(_STEP, [np.array([digest, self._was_passive, *rates])])
        said = [each[0].view(np.float64).tolist() for each in messages]
        self._was_passive = False
        if any(each[2:] != said[0][2:] for each in said):
            raise FailedPreconditionError(
                f"The ranks have different learning rates: {[each[2:] for each in said]}"
            )
        if any(each[0] != said[0][0] for each in said):
            # As after no_sync, or when a rank that skipped the batch has not clipped as the others.
            active = [rank for rank, each in enumerate(said) if not each[1]]
            self._average(active or range(self._channel.size))
        sharded = [table for table in self._tables if not interface.is_local(table)]
        try:
            yield sharded if self._channel.rank else []
        finally:
            if sharded:
                self._channel.exchange([])  # no rank reads before the first has stepped
            for table in sharded if self._channel.rank else ():
                store_of(table).holds.note_step()

    def _round(self, stage: int, arrays: list[Array]) -> tuple[list[int], list[list[Array]]]:
        gathered = self._channel.exchange([np.array([stage], np.uint8), *arrays])
        stages, messages = [int(each[0][0]) for each in gathered], [each[1:] for each in gathered]
        if min(stages) == _KEYS:
            self._admit([each for each, at in zip(messages, stages, strict=True) if at == _KEYS])
        elif min(stages) == _GRADIENTS:
            pairs = zip(messages, stages, strict=True)
            if not all(at == _GRADIENTS and each[0][0] for each, at in pairs):
                self._was_passive |= stage == _STEP
                self._average(range(self._channel.size))
        return stages, messages

    def _admit(self, messages: list[list[Array]]) -> None:
        by_table: dict[int, dict[int, list[Keys]]] = {}
        for numbers, *parts in messages:
            features: dict[int, int] = {}
            for at, number in enumerate(numbers.view(np.int64).tolist()):
                feature = features[number] = features.get(number, -1) + 1
                keys = _decoded(self._tables[number], *parts[2 * at : 2 * at + 2])
                by_table.setdefault(number, {}).setdefault(feature, []).append(keys)
        tables, requests = [self._tables[number] for number in by_table], []
        for table, asked in zip(tables, by_table.values(), strict=True):
            # In the joined batch, all of one feature's keys are used before any of the next one's.
            every = list(itertools.chain(*asked.values()))
            requests.append(Request(join_keys(store_of(table).key_bytes, every)))
        interface.read(tables, requests, [None] * len(tables), "sum", admit=True, is_counted=False)
        for store, request in zip(map(store_of, tables), requests, strict=True):
            if store.max_size:
                used = count_keys(store.key_bytes, request.keys)
                store.holds.add(request.keys, used, until_step=True)

    def _is_agreed(self) -> bool:
        gradients = (anchor.grad for anchor in self._distinct)
        return all(
            each is None or (isinstance(each, RowGradient) and each.contents.is_agreed)
            for each in gradients
        )

    def _encoded_gradients(self) -> list[Array]:
        gradients = total(to_apply(anchor.grad) for anchor in self._distinct)
        arrays = [np.array([self._numbers[table] for table in gradients], np.int64)]
        for table, (keys, rows) in gradients.items():
            arrays += [*_encoded(keys), rows.astype(table.dtype, copy=False)]
        return arrays

    def _gradients_digest(self) -> int:
        return 1 + _checksum(self._encoded_gradients())

    def _average(self, ranks: Sequence[int]) -> None:
        """Give every anchor the mean of these ranks' gradients."""
        gathered = self._channel.exchange(self._encoded_gradients())
        by_anchor: dict[int, list[Any]] = {}
        for numbers, *parts in (gathered[rank] for rank in ranks):
            for at, number in enumerate(numbers.view(np.int64).tolist()):
                table, (*keys, rows) = self._tables[number], parts[3 * at : 3 * at + 3]
                gradient = _decoded(table, *keys), rows.view(table.dtype).reshape(-1, table.dim)
                by_anchor.setdefault(id(self._anchors[table]), []).append({table: gradient})
        for anchor in self._distinct:
            if id(anchor) in by_anchor:
                sums = total(by_anchor[id(anchor)])
                means = {table: (keys, rows / len(ranks)) for table, (keys, rows) in sums.items()}
                holds = anchor.grad.contents.holds if isinstance(anchor.grad, RowGradient) else ()
                anchor.grad = gradient_of(anchor, means, holds)
                anchor.grad.contents.is_agreed = True


def _encoded(keys: Keys) -> tuple[Array, Array]:
    if not isinstance(keys, Strings):
        return keys, _NO_BYTES
    data, offsets = keys.buffers()
    return data[offsets[0] : offsets[-1]], offsets - offsets[0]


def _decoded(table: Embedding, data: Array, offsets: Array) -> Keys:
    width = store_of(table).key_bytes
    return data.reshape(-1, width) if width else borrow(data, offsets.view(np.int64))


def _form(table: Any) -> str:
    form = f"{interface.key_layout(table).kind} {interface.value_layout(table)}"
    if interface.is_local(table):
        return f"{form} {type(table.optimizer).__name__}"
    len(table)  # so that the handle follows any actors that were replaced
    return f"{form} {table.actors}"


def _digest(table: Embedding) -> int:
    state = interface.contents_of(table)
    settings = np.frombuffer(repr(state.settings).encode(), np.uint8)
    return _checksum([settings, *state.arrays.values()])


def _checksum(arrays: Iterable[Array]) -> int:
    checksum = 0
    for array in arrays:
        checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return checksum
