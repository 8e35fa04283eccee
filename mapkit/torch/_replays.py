"""Lets a read that an activation checkpoint runs again give what it gave the first time.

Rows stay as they are until their step, so only a key that had no row could differ, by having been
admitted since. A replay finds its first time by autograd's numbers for its nodes.
"""

import pickle
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mapkit.errors import UnimplementedError
from mapkit.torch import _compat

_MOST_NOTED = 256  # reentrant calls; nothing shows that a graph was dropped without a backward pass
_REENTRANT = object()  # in place of a region


@dataclass
class FirstTime:
    position: int  # the number of the next node of the graph
    region: object  # the checkpoint that it ran in
    asked: bytes | None  # the requests, if the region is unknown
    read: Any  # which holds the rows
    results: Any  # None if every key had a row


class Replays:
    """Those of one module."""

    def __init__(self) -> None:
        self._noted: list[Callable[[], FirstTime | None]] = []
        self._steps = 0
        # The position of the last read that was noted, that a step forgot, and that the limit did.
        self._last = self._stepped = self._dropped = -1
        self._running = -1, -1  # the backward pass and the node of the last replay
        self._to_come: list[FirstTime] = []
        self._kept: list[FirstTime] = []

    @staticmethod
    def region() -> object:
        """The checkpoint that is running this call for the first time, if any may be."""
        if _compat.is_in_function():
            return _REENTRANT
        return _compat.hooked_region() if _compat.backward_pass() < 0 else None

    def note(self, region: object, requests: Any, read: Any, results: Any, steps: int) -> FirstTime:
        """The graph must keep the result. In a reentrant checkpoint, it is kept until a step."""
        asked = pickle.dumps(requests) if region is _compat.UNKNOWN_REGION else None
        first = FirstTime(_compat.next_node_number(), region, asked, read, results)
        if steps != self._steps:
            self._noted, self._steps, self._to_come = [], steps, []
            self._stepped = self._last
        self._noted = [each for each in self._noted if each() is not None]
        while region is _REENTRANT and len(self._noted) >= _MOST_NOTED:
            self._dropped = getattr(self._noted.pop(0)(), "position", self._dropped)
        self._last = first.position
        self._noted.append((lambda: first) if region is _REENTRANT else weakref.ref(first))
        return first

    def note_without_graph(self, region: object, requests: Any, results: Any) -> None:
        """For a call that makes no node of the graph. It is kept as long as its checkpoint."""
        is_known = region is not _REENTRANT and region is not _compat.UNKNOWN_REGION
        first = self.note(weakref.ref(region) if is_known else region, requests, None, results, 0)
        alive = [x for x in self._kept if isinstance(x.region, weakref.ref) and x.region()]
        # Nothing tells when an unknown region ends, so those last until a backward pass has run.
        is_stale, self._running = self._running[0] >= 0, (-1, -1)
        unknown = [x for x in self._kept if x.region is _compat.UNKNOWN_REGION and not is_stale]
        self._kept = [*alive, *unknown[-_MOST_NOTED:], first]

    def first_time(self, requests: Any) -> FirstTime | None:
        """That of the call which is now running in a backward pass."""
        running = _compat.backward_pass(), _compat.running_node_number()
        if running != self._running:
            self._running, self._to_come = running, self._replayed_by(running[1])
        if self._to_come and self._to_come[0].region is _compat.UNKNOWN_REGION:
            return _only_outcome(self._to_come, pickle.dumps(requests))
        return self._to_come.pop(0) if self._to_come else None

    def _replayed_by(self, node: int) -> list[FirstTime]:
        noted = [first for each in self._noted if (first := each()) is not None]
        if _compat.hooked_region() is None:  # a reentrant checkpoint's node precedes its reads
            if node < self._stepped:
                return []
            if node < self._dropped:
                raise UnimplementedError(
                    f"A mapkit module can be called in {_MOST_NOTED} reentrant checkpoints before "
                    "their backward pass. Use use_reentrant=False, which has no limit"
                )
            return [each for each in noted if each.region is _REENTRANT and each.position > node]
        # The node is within the checkpoint, and later reads cannot matter to its gradient.
        earlier = [
            each for each in noted if each.region is not _REENTRANT and each.position <= node
        ]
        return [each for each in earlier if each.region is earlier[-1].region]


def _only_outcome(noted: list[FirstTime], asked: bytes) -> FirstTime | None:
    same = [each for each in noted if each.asked == asked]
    if len({None if x.results is None else x.results.tobytes() for x in same}) > 1:
        raise UnimplementedError(
            "Before PyTorch 2.8, activation checkpoints cannot tell apart two calls of a mapkit "
            "module with the same keys, if some were admitted in between. Use use_reentrant=True, "
            "or call the module outside them"
        )
    return same[0] if same else None
