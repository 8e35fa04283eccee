"""Carries arrays between ranks, as tensors of bytes."""

import itertools
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from mapkit._base.dtypes import Array
from mapkit.torch._packing import pack, unpack

_LEAST_ROOM, _MOST_ROOM = 1 << 10, 1 << 17
_CHANNELS: weakref.WeakKeyDictionary[Any, "Channel"] = weakref.WeakKeyDictionary()


def channel_of(group: Any) -> "Channel":
    if group not in _CHANNELS:
        _CHANNELS[group] = Channel(group)
    return _CHANNELS[group]


class Channel:
    """Messages between the ranks of a process group, over a separate gloo group.

    It is gloo because the rows are on the host. It is separate because the ranks may interleave
    these messages with DistributedDataParallel's collectives in different orders.
    """

    def __init__(self, group: Any) -> None:
        is_part = group.size() < dist.get_world_size()
        members = dist.get_process_group_ranks(group)
        self._group: Any = dist.new_group(
            members, backend="gloo", use_local_synchronization=is_part
        )
        self.rank, self.size = self._group.rank(), self._group.size()
        # The bytes that are sent along with a message's length. A longer message needs a second
        # collective, and then this grows, up to a limit.
        self._room = _LEAST_ROOM
        self.users = itertools.count()  # numbers each `Ranks` that uses this, alike on all ranks

    def exchange(self, arrays: Sequence[Array]) -> list[list[Array]]:
        """Send `arrays` to every rank. Return each rank's arrays, as bytes."""
        packed, room = pack(arrays), self._room
        heads = self._gather([np.array([len(packed)]).view(np.uint8), packed[:room]], 8 + room)
        sizes = [int(head[:8].view(np.int64)[0]) for head in heads]
        bodies = [head[8:] for head in heads]
        if max(sizes) > room:
            tails = self._gather([packed[room:]], max(sizes) - room)
            bodies = [np.concatenate(pair) for pair in zip(bodies, tails, strict=True)]
            if 2 * max(sizes) <= _MOST_ROOM:
                self._room = 8 * (max(sizes) * 5 // 32)
        return [unpack(body[:size]) for body, size in zip(bodies, sizes, strict=True)]

    def _gather(self, parts: list[Array], size: int) -> Array:
        """Direct sends are quicker than gloo's all_gather, which goes through more threads."""
        everyone = np.empty((self.size, size), np.uint8)
        own, used = everyone[self.rank], sum(map(len, parts))
        np.concatenate(parts, out=own[:used])
        own[used:] = 0
        places = [[torch.from_numpy(each)] for each in everyone]
        others = [rank for rank in range(self.size) if rank != self.rank]
        work = [self._group.recv(places[rank], rank, 0) for rank in others]
        work += [self._group.send(places[self.rank], rank, 0) for rank in others]
        for each in work:
            each.wait()
        return everyone

    def broadcast(self, packed: Array | None) -> Array:
        """Return the first rank's `packed` on every rank. The others pass None."""
        size = self.exchange([np.array([0 if packed is None else len(packed)])])[0][0]
        received = np.empty(size.view(np.int64)[0], np.uint8) if packed is None else packed
        dist.broadcast(
            torch.from_numpy(received), dist.get_global_rank(self._group, 0), self._group
        )
        return received
