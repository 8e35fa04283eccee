"""Keeps the tables of several ranks equal.

Every rank makes the same changes in the same order. Before a read in training, each rank admits
the keys of every rank, as one process would for the joined batch; an IdMap sends only the keys that
it lacks. After a backward pass, each rank takes the mean gradient.

The ranks talk in rounds. In a round, each sends one message that names its stage (keys, gradients
or step), and all act on the messages of the earliest stage. A rank at a later stage keeps joining
rounds until the others catch up, so a rank may skip a module or a batch.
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
from mapkit.torch import _compat, _numbering
from mapkit.torch._anchor import ties
from mapkit.torch._channel import channel_of
from mapkit.torch._numbering import Numbering
from mapkit.torch._packing import pack_tables, unpack_tables
from mapkit.torch._registry import anchors_by_table
from mapkit.torch._row_gradient import RowGradient, gradient_of, row_gradients_of, sum_gradients

_KEYS, _GRADIENTS, _STEP = range(3)  # a rank's stage within a training step
_NO_BYTES = np.zeros(0, np.uint8)


class Ranks:
    """Keeps one model's tables equal on all ranks of a process group.

    Anchors refer to it weakly, so it ends with the wrapper or the SparseOptimizer that made it.
    """

    def __init__(
        self, group: Any, modules: Iterable[Any], numberings: Iterable[Numbering] = ()
    ) -> None:
        require_group(group)
        self._anchors = anchors_by_table(*modules)
        self._tables = list(self._anchors)
        self._local_tables = list(filter(interface.is_local, self._tables))
        self._numberings = list(dict.fromkeys(numberings))
        self._admitting: list[Any] = [*self._tables, *self._numberings]
        self._numbers = {each: number for number, each in enumerate(self._admitting)}
        self._distinct = list({id(each): each for each in self._anchors.values()}.values())
        self._channel = channel_of(group)
        self._user = next(self._channel.users)
        self.syncs = True  # False under no_sync
        self._is_queued = self._skipped_backward = False
        self.sync_tables()
        for anchor in self._distinct:
            ties(anchor).ranks = weakref.ref(self)
        for numbering in self._numberings:
            numbering.ranks = weakref.ref(self)

    def sync_tables(self) -> None:
        """Give every rank the first one's tables, as DistributedDataParallel does parameters."""
        described = [
            *map(_table_signature, self._tables),
            *(each.signature for each in self._numberings),
        ]
        forms = np.frombuffer("\n".join(described).encode(), np.uint8)
        tables: list[Any] = [t for each in self._numberings for t in (each.vocabulary, each.counts)]
        tables += self._tables
        digests = np.array([_digest(t) if interface.is_local(t) else 0 for t in tables], np.int64)
        gathered = self._channel.exchange([forms, digests])
        if len({each[0].tobytes() for each in gathered}) > 1:
            raise InvalidArgumentError(
                "The ranks' models do not have the same mapkit tables. A sharded one must be made "
                "once, and passed to all of them"
            )
        differ = (np.array([each[1].view(np.int64) for each in gathered]) != digests).any(0)
        for table in itertools.compress(tables, differ):
            is_first = self._channel.rank == 0
            packed = self._channel.broadcast(pack_tables({"": table}) if is_first else None)
            if not is_first:
                first = interface.from_state(*unpack_tables(packed)[""])
                if isinstance(table, Embedding):
                    interface.note_optimizer(first, table.optimizer)
                interface.replace_entries(table, first)

    def admit(self, keys: Mapping[Any, list[Keys]], adds_keys: bool = True) -> None:
        """Admit every rank's keys. `keys` has, for each table or Numbering, each feature's keys.

        Without `adds_keys`, the keys' rows are only kept from eviction until the step. The message
        says so by inverting the tables' numbers.
        """
        if _compat.backward_pass() < 0:
            self._is_queued = False  # in case the last backward pass failed
        numbers = [self._numbers[table] for table, features in keys.items() for _ in features]
        numbers = numbers if adds_keys else [~number for number in numbers]
        parts = [
            part for features in keys.values() for each in features for part in _encode_keys(each)
        ]
        self._run_round(_KEYS, [np.array(numbers, np.int64), *parts])

    def note_backward(self, *_: Any) -> None:
        if self.syncs and not self._is_queued:
            self._is_queued = True
            _compat.after_backward(self._end_backward)

    def _end_backward(self) -> None:
        self._is_queued = False
        while min(self._run_round(_GRADIENTS, [np.array([self._is_agreed()])])[0]) < _GRADIENTS:
            pass

    @contextmanager
    def stepping(self, rates: Sequence[float]) -> Iterator[list[Embedding]]:
        """Wait until all ranks have the same gradients. Yield the tables that this rank must skip.

        Those are the sharded tables, which only the first rank steps.
        """
        self._is_queued, stages = False, [_KEYS]
        while min(stages) < _STEP:
            digest = 0 if self._is_agreed() else self._gradients_digest()
            stages, messages = self._run_round(
                _STEP, [np.array([digest, self._skipped_backward, *rates])]
            )
        said = [each[0].view(np.float64).tolist() for each in messages]
        self._skipped_backward = False
        if any(each[2:] != said[0][2:] for each in said):
            raise FailedPreconditionError(
                f"The ranks have different learning rates: {[each[2:] for each in said]}"
            )
        if any(each[0] != said[0][0] for each in said):
            # The gradients differ: after no_sync, or if a rank skipped the batch and the clipping.
            active = [rank for rank, each in enumerate(said) if not each[1]]
            self._average(active or range(self._channel.size))
        sharded = [table for table in self._tables if not interface.is_local(table)]
        try:
            yield sharded if self._channel.rank else []
        finally:
            if sharded:
                self._channel.exchange([])  # no rank reads before the first has stepped
            if self._channel.rank:
                for table in sharded:
                    store_of(table).holds.note_step()

    def _run_round(self, stage: int, arrays: list[Array]) -> tuple[list[int], list[list[Array]]]:
        sizes = [len(each.vocabulary) for each in self._numberings]
        # A serving copy never trains, and each rank may apply its deltas in its own time.
        sizes += [len(x) for x in map(store_of, self._local_tables) if not x.is_for_serving]
        gathered = self._channel.exchange([np.array([stage, self._user, *sizes]), *arrays])
        heads = [each[0].view(np.int64).tolist() for each in gathered]
        if any(head[1] != self._user for head in heads):
            raise FailedPreconditionError(
                "The ranks are in calls of different mapkit modules. Have every rank call a module "
                "that has its own process_group, if need be with an empty batch"
            )
        if any(head[2:] != sizes for head in heads):
            raise FailedPreconditionError(
                "A mapkit module has other keys on another rank. Load a checkpoint on every rank, "
                "and call evict, assign, add and the like on all ranks or on none"
            )
        stages, messages = [head[0] for head in heads], [each[1:] for each in gathered]
        if min(stages) == _KEYS:
            self._admit([each for each, at in zip(messages, stages, strict=True) if at == _KEYS])
        elif min(stages) == _GRADIENTS:
            pairs = zip(messages, stages, strict=True)
            if not all(at == _GRADIENTS and each[0][0] for each, at in pairs):
                self._skipped_backward |= stage == _STEP
                self._average(range(self._channel.size))
        return stages, messages

    def _admit(self, messages: list[list[Array]]) -> None:
        by_table: dict[int, dict[int, list[Keys]]] = {}
        for numbers, *parts in messages:
            features: dict[int, int] = {}
            for at, number in enumerate(numbers.view(np.int64).tolist()):
                if number < 0:  # keep these rows from eviction, but admit nothing
                    store = store_of(table := self._tables[~number])
                    keys = _decode_keys(table, *parts[2 * at : 2 * at + 2])
                    store.holds.add(join_keys(store.key_bytes, [keys]), None, until_step=True)
                    continue
                feature = features[number] = features.get(number, -1) + 1
                keys = _decode_keys(self._admitting[number], *parts[2 * at : 2 * at + 2])
                by_table.setdefault(number, {}).setdefault(feature, []).append(keys)
        joined = {}
        for number, asked in by_table.items():
            # In the joined batch, all of one feature's keys are used before any of the next one's.
            owner, every = self._admitting[number], list(itertools.chain(*asked.values()))
            joined[owner] = join_keys(_key_bytes(owner), every)
        _numbering.admit({each: joined[each] for each in self._numberings if each in joined})
        tables = [each for each in joined if isinstance(each, Embedding)]
        requests = [Request(joined[table]) for table in tables]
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
        gradients = sum_gradients(row_gradients_of(anchor.grad) for anchor in self._distinct)
        arrays = [np.array([self._numbers[table] for table in gradients], np.int64)]
        for table, (keys, rows) in gradients.items():
            arrays += [*_encode_keys(keys), rows.astype(table.dtype, copy=False)]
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
                gradient = _decode_keys(table, *keys), rows.view(table.dtype).reshape(-1, table.dim)
                by_anchor.setdefault(id(self._anchors[table]), []).append({table: gradient})
        for anchor in self._distinct:
            if id(anchor) in by_anchor:
                sums = sum_gradients(by_anchor[id(anchor)])
                means = {table: (keys, rows / len(ranks)) for table, (keys, rows) in sums.items()}
                holds = anchor.grad.contents.holds if isinstance(anchor.grad, RowGradient) else ()
                anchor.grad = gradient_of(anchor, means, holds)
                anchor.grad.contents.is_agreed = True


def require_group(group: Any) -> Any:
    if not isinstance(group, dist.ProcessGroup):
        raise InvalidArgumentError(
            f"process_group must be like torch.distributed.group.WORLD, got {group!r:.60}"
        )
    return group


def _encode_keys(keys: Keys) -> tuple[Array, Array]:
    if not isinstance(keys, Strings):
        return keys, _NO_BYTES
    data, offsets = keys.buffers()
    return data[offsets[0] : offsets[-1]], offsets - offsets[0]


def _key_bytes(owner: Embedding | Numbering) -> int:
    return int(store_of(owner.vocabulary if isinstance(owner, Numbering) else owner).key_bytes)


def _decode_keys(owner: Embedding | Numbering, data: Array, offsets: Array) -> Keys:
    width = _key_bytes(owner)
    return data.reshape(-1, width) if width else borrow(data, offsets.view(np.int64))


def _table_signature(table: Any) -> str:
    form = f"{interface.key_layout(table).kind} {interface.value_layout(table)}"
    if interface.is_local(table):
        return f"{form} {type(table.optimizer).__name__}"
    len(table)  # so that the handle follows any actors that were replaced
    return f"{form} {table.actors}"


def _digest(table: Any) -> int:
    is_embedding = isinstance(table, Embedding)
    state = (
        interface.contents_of(table) if is_embedding else interface.state_of(table).without_index()
    )
    settings = np.frombuffer(repr(state.settings).encode(), np.uint8)
    return _checksum([settings, *state.arrays.values()])


def _checksum(arrays: Iterable[Array]) -> int:
    checksum = 0
    for array in arrays:
        checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return checksum
