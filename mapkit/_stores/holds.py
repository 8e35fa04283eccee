"""Keeps the rows that a tape or a graph has read from being evicted before their step."""

import weakref

from mapkit._native.support.counter import Counter
from mapkit._native.table.keyset import KeySet
from mapkit._stores.protocols import Keys


class Hold:
    """The keys of one read. They are held for as long as this lives, or until their step."""

    __slots__ = ("__weakref__", "awaits_step", "keys", "uses_before")

    def __init__(self, keys: Keys, uses_before: float) -> None:
        self.keys, self.uses_before = keys, uses_before
        self.awaits_step = False  # whether the read's gradient has been computed

    def await_step(self) -> None:
        self.awaits_step = True


class Unbounded:
    """One read of tables that have no `max_size`. It gets its holds if they are given one."""

    __slots__ = ("__weakref__", "holds", "keys", "owners", "steps")

    def __init__(self, owners: "list[Holds]", keys: list[Keys]) -> None:
        self.owners, self.keys = owners, keys
        self.holds: tuple[Hold, ...] = ()
        self.steps: list[int] | None = None  # each table's, when the gradient was computed
        _UNBOUNDED.add(weakref.ref(self, _UNBOUNDED.discard))

    def await_step(self) -> None:
        self.steps = [owner.steps for owner in self.owners]
        for hold in self.holds:
            hold.await_step()


_UNBOUNDED: set[weakref.ref[Unbounded]] = set()


class Holds:
    """Those of one embedding that has a `max_size`."""

    def __init__(self, key_bytes: int) -> None:
        self._key_bytes = key_bytes
        # No WeakSet, since another thread may add to one while it is being listed.
        self._live: set[weakref.ref[Hold]] = set()
        self._until_step: list[Hold] = []
        self._uses = Counter()  # the keys that have been marked as used, with repeats
        self.steps = 0

    def add(self, keys: Keys, used: int | None, until_step: bool = False) -> Hold:
        """`used` is how many keys the read has just marked as used, or None if it marked none."""
        hold = Hold(keys, -float("inf") if used is None else self._uses.value - used)
        self._live.add(weakref.ref(hold, self._live.discard))
        if until_step:
            hold.awaits_step = True
            self._until_step.append(hold)
        return hold

    def add_earlier_reads(self) -> None:
        """Hold the keys that were read before there was a `max_size`, and have yet to step."""
        for read in filter(None, (each() for each in _UNBOUNDED.copy())):
            for at, owner in enumerate(read.owners):
                if owner is self and (read.steps is None or read.steps[at] == self.steps):
                    read.holds += (hold := self.add(read.keys[at], None),)
                    hold.awaits_step = read.steps is not None

    def note_use(self, count: int, room: int) -> KeySet | None:
        """Note that `count` keys are about to be used. Gives the held keys, if any is at risk.

        A used row is evicted only once `room` newer ones have been used.
        """
        uses = self._uses.add(count)
        holds = self._listed()
        if all(uses - hold.uses_before <= room for hold in holds):
            return None
        held = KeySet(self._key_bytes)
        for hold in holds:
            held.add(hold.keys)
        return held

    def note_step(self) -> None:
        self.steps += 1
        if self._live:
            self._live -= {weakref.ref(hold) for hold in self._listed() if hold.awaits_step}
            self._until_step = []

    def _listed(self) -> list[Hold]:
        return [hold for each in self._live.copy() if (hold := each()) is not None]
