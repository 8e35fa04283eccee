"""Keeps the tables of several ranks equal, over `torch.distributed`.

Every rank makes the same changes in the same order. Before a read in training, all admit the keys
of all, as one process would the joined batch. After a backward pass, all take the mean gradient.

The ranks talk in rounds, in which each sends one message and acts on all of them. A rank that has
reached its step goes on with the rounds until the others have too, so it may skip a batch.
"""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch.distributed as dist

from mapkit._embedding import training
from mapkit._embedding.embedding import Embedding
from mapkit._stores.local import join_keys
from mapkit._stores.protocols import Keys
from mapkit.errors import FailedPreconditionError, InvalidArgumentError
from mapkit.torch._checkpoint import is_local
from mapkit.torch._pending import Gradients, Pending, total

_KEYS, _GRADIENTS, _STEP = range(3)


class Ranks:
    """Tables and modules go by their numbers in messages."""

    def __init__(self, group: Any, tables: list[Embedding], pendings: list[Pending]) -> None:
        if not isinstance(group, dist.ProcessGroup):
            raise InvalidArgumentError(
                f"process_group must be like torch.distributed.group.WORLD, got {group!r:.60}"
            )
        if not all(map(is_local, tables)):
            raise InvalidArgumentError("All ranks share a sharded table; leave process_group out")
        self._group, self._tables, self._pendings = group, tables, pendings
        self._has_own_gradients = False
        self._start_equal()

    def _gather(self, message: Any) -> list[Any]:
        messages = [None] * self._group.size()
        dist.all_gather_object(messages, message, self._group)
        return messages

    def _broadcast(self, value: Any, rank: int) -> Any:
        box = [value if self._group.rank() == rank else None]
        dist.broadcast_object_list(box, dist.get_global_rank(self._group, rank), self._group)
        return box[0]

    def _start_equal(self) -> None:
        """Give every rank the first one's tables, as DistributedDataParallel does parameters."""
        gathered = self._gather([(_form(table), _digest(table)) for table in self._tables])
        if len({tuple(form for form, _ in each) for each in gathered}) > 1:
            raise InvalidArgumentError("The ranks' models do not have the same mapkit tables")
        for number, table in enumerate(self._tables):
            if len({each[number] for each in gathered}) > 1:
                first = self._broadcast(table, 0)
                if first is not table and self._group.rank() != 0:
                    table._become(first)

    def admit(self, tables: Sequence[Embedding], keys: Sequence[list[Keys]]) -> None:
        """Each table has the keys of each feature that reads it."""
        pairs = zip(tables, keys, strict=True)
        self._round(_KEYS, {self._tables.index(table): each for table, each in pairs})

    def share(self, pending: Pending, gradients: Gradients) -> None:
        self._has_own_gradients = True
        self._round(_GRADIENTS, (self._pendings.index(pending), self._numbered(gradients)))

    def agree(self, gradients_now: Callable[[], Gradients], rates: list[float]) -> Gradients:
        """Wait for every rank to reach its step, and give the gradients that all of them apply."""
        messages: list[Any] = []
        while {kind for kind, _ in messages} != {_STEP}:
            gradients = gradients_now()
            digest = [zlib.crc32(values.data) for _, values in gradients.values()]
            messages = self._round(_STEP, (digest, rates, self._has_own_gradients))
        self._has_own_gradients = False
        digests, all_rates, were_active = zip(*(content for _, content in messages), strict=True)
        if any(each != rates for each in all_rates):
            raise FailedPreconditionError(f"The ranks have different learning rates: {all_rates}")
        if all(each == digests[0] for each in digests):
            return gradients
        # Some rank has not clipped or unscaled as the others have, as when it skipped the batch.
        leader = were_active.index(max(were_active))
        return self._by_table(self._broadcast(self._numbered(gradients), leader))

    def _round(self, kind: int, content: Any) -> list[tuple[int, Any]]:
        messages = self._gather((kind, content))
        asked = [content for kind, content in messages if kind == _KEYS]
        for number in dict.fromkeys(itertools.chain(*asked)):
            # In the joined batch, all of one feature's keys are used before any of the next one's.
            features = itertools.zip_longest(*(each.get(number, ()) for each in asked))
            parts = [keys for keys in itertools.chain(*features) if keys is not None]
            table = self._tables[number]
            training.admit_keys(table, join_keys(table._handle.codec.key_bytes, parts))
        sent = [content for kind, content in messages if kind == _GRADIENTS]
        for number in dict.fromkeys(module for module, _ in sent):
            sums = total(self._by_table(each) for module, each in sent if module == number)
            pending, size = self._pendings[number], self._group.size()
            pending.follow_anchor()
            pending.add([{table: (keys, each / size) for table, (keys, each) in sums.items()}])
        return messages

    def _numbered(self, gradients: Gradients) -> dict[int, training.Gradient]:
        return {self._tables.index(table): each for table, each in gradients.items()}

    def _by_table(self, numbered: dict[int, training.Gradient]) -> Gradients:
        return {self._tables[number]: each for number, each in numbered.items()}


def _form(table: Embedding) -> str:
    return f"{table._keys.kind} {table._values} {table.optimizer._name}"


def _digest(table: Embedding) -> int:
    state = table._sound_state().without_index()
    digest = zlib.crc32(repr({k: v for k, v in state.settings.items() if k != "save_id"}).encode())
    for array in state.arrays.values():
        digest = zlib.crc32(np.ascontiguousarray(array).data, digest)
    return digest
