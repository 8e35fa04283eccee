"""Lets a read that an activation checkpoint runs again give what it gave the first time.

Rows stay as they are until their step, so a replay can differ only for a key that had no row and
has been admitted since. A replay finds its original call by autograd's sequence numbers for nodes.
A *region* is an object that identifies one checkpoint.
"""

import pickle
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mapkit.errors import UnimplementedError
from mapkit.torch import _compat

# The limit on reentrant calls: nothing shows that a graph was dropped without a backward pass.
_MOST_RECORDS = 256
_REENTRANT = object()  # the region of every reentrant checkpoint


@dataclass
class OriginalCall:
    position: int  # the sequence number of the next autograd node after the call
    region: object  # the checkpoint that the call ran in
    pickled_requests: bytes | None  # the requests, if the region is unknown
    read: Any  # the ModuleRead, which keeps the rows from eviction
    results: Any  # None if every key had a row


class Replays:
    """The calls of one module that a checkpoint may run again."""

    def __init__(self) -> None:
        self._records: list[Callable[[], OriginalCall | None]] = []
        self._steps = 0
        # Positions of the last call that was recorded, dropped by a step, and dropped by the limit.
        self._last = self._stepped = self._dropped = -1
        self._running = -1, -1  # the backward pass and the node of the last replay
        self._to_replay: list[OriginalCall] = []
        self._kept: list[OriginalCall] = []

    @staticmethod
    def region() -> object:
        """The region of the checkpoint whose first pass is running, or None."""
        if _compat.is_in_function():
            return _REENTRANT
        return _compat.hooked_region() if _compat.backward_pass() < 0 else None

    def record(
        self, region: object, requests: Any, read: Any, results: Any, steps: int
    ) -> OriginalCall:
        """Record a call. `steps` counts the tables' steps; a new one drops the earlier records.

        The caller must keep the returned record alive, through the graph. A reentrant checkpoint's
        first pass has no graph, so its records are kept here.
        """
        pickled_requests = pickle.dumps(requests) if region is _compat.UNKNOWN_REGION else None
        first = OriginalCall(_compat.next_node_number(), region, pickled_requests, read, results)
        if steps != self._steps:
            self._records, self._steps, self._to_replay = [], steps, []
            self._stepped = self._last
        self._records = [each for each in self._records if each() is not None]
        while region is _REENTRANT and len(self._records) >= _MOST_RECORDS:
            self._dropped = getattr(self._records.pop(0)(), "position", self._dropped)
        self._last = first.position
        self._records.append((lambda: first) if region is _REENTRANT else weakref.ref(first))
        return first

    def record_without_graph(self, region: object, requests: Any, results: Any) -> None:
        """Record a call that makes no autograd node. The record lasts as long as its checkpoint."""
        is_known = region is not _REENTRANT and region is not _compat.UNKNOWN_REGION
        first = self.record(weakref.ref(region) if is_known else region, requests, None, results, 0)
        alive = [x for x in self._kept if isinstance(x.region, weakref.ref) and x.region()]
        # An unknown region's end cannot be seen, so its records last until a backward pass has run.
        is_stale, self._running = self._running[0] >= 0, (-1, -1)
        unknown = [x for x in self._kept if x.region is _compat.UNKNOWN_REGION and not is_stale]
        self._kept = [*alive, *unknown[-_MOST_RECORDS:], first]

    def find_original(self, requests: Any) -> OriginalCall | None:
        """The record of the call that a backward pass is now replaying, if there is one."""
        running = _compat.backward_pass(), _compat.running_node_number()
        if running != self._running:
            self._running, self._to_replay = running, self._replayed_by(running[1])
        if self._to_replay and self._to_replay[0].region is _compat.UNKNOWN_REGION:
            return _match_by_requests(self._to_replay, pickle.dumps(requests))
        return self._to_replay.pop(0) if self._to_replay else None

    def _replayed_by(self, node: int) -> list[OriginalCall]:
        noted = [first for each in self._records if (first := each()) is not None]
        if _compat.hooked_region() is None:  # a reentrant checkpoint's node precedes its reads
            if node < self._stepped:
                return []
            if node < self._dropped:
                raise UnimplementedError(
                    f"A mapkit module can be called in {_MOST_RECORDS} reentrant checkpoints "
                    "before their backward pass. Use use_reentrant=False, which has no limit"
                )
            return [each for each in noted if each.region is _REENTRANT and each.position > node]
        # The node is within the checkpoint, and later reads cannot matter to its gradient.
        earlier = [
            each for each in noted if each.region is not _REENTRANT and each.position <= node
        ]
        return [each for each in earlier if each.region is earlier[-1].region]


def _match_by_requests(noted: list[OriginalCall], pickled_requests: bytes) -> OriginalCall | None:
    """Without regions, match a replay by its requests. All the matches must have one result."""
    same = [each for each in noted if each.pickled_requests == pickled_requests]
    if len({None if x.results is None else x.results.tobytes() for x in same}) > 1:
        raise UnimplementedError(
            "Before PyTorch 2.8, activation checkpoints cannot tell apart two calls of a mapkit "
            "module with the same keys, if some were admitted in between. Use use_reentrant=True, "
            "or call the module outside them"
        )
    return same[0] if same else None
