"""Protects the rows that a tape or an autograd graph has read from eviction until their step."""

import weakref

from mapkit._native.support.counter import Counter
from mapkit._native.table.keyset import KeySet
from mapkit._stores.protocols import Keys


class Hold:
    """The keys of one read, protected until this object is freed or the optimizer has stepped."""

    __slots__ = ("__weakref__", "awaits_step", "keys", "uses_before")

    def __init__(self, keys: Keys, uses_before: float) -> None:
        self.keys, self.uses_before = keys, uses_before
        self.awaits_step = False  # whether the read's gradient has been computed

    def await_step(self) -> None:
        self.awaits_step = True


class Unbounded:
    """One read of tables without a `max_size`. It becomes a Hold on a table that is given one."""

    __slots__ = ("__weakref__", "holds", "keys", "owners", "steps")

    def __init__(self, owners: "list[Holds]", keys: list[Keys]) -> None:
        self.owners, self.keys = owners, keys
        self.holds: tuple[Hold, ...] = ()
        # Each table's step count when the gradient was computed.
        self.steps: list[int] | None = None
        _UNBOUNDED.add(weakref.ref(self, _UNBOUNDED.discard))

    def await_step(self) -> None:
        self.steps = [owner.steps for owner in self.owners]
        for hold in self.holds:
            hold.await_step()


_UNBOUNDED: set[weakref.ref[Unbounded]] = set()


class Holds:
    """The holds on one embedding's rows. They matter only if it has a `max_size`."""

    def __init__(self, key_bytes: int) -> None:
        self._key_bytes = key_bytes
        # Not a WeakSet, which raises if another thread adds to it during iteration.
        self._live: set[weakref.ref[Hold]] = set()
        self._until_step: list[Hold] = []
        self._uses = Counter()  # how many keys have been marked as used, counting repeats
        self.steps = 0

    def add(self, keys: Keys, used: int | None, until_step: bool = False) -> Hold:
        """Hold a read's keys. `used` is how many it marked as used, or None if it marked none."""
        hold = Hold(keys, -float("inf") if used is None else self._uses.value - used)
        self._live.add(weakref.ref(hold, self._live.discard))
        if until_step:
            hold.awaits_step = True
            self._until_step.append(hold)
        return hold

    def add_earlier_reads(self) -> None:
        """Hold the keys that were read before there was a `max_size` and still await a step."""
        for read in filter(None, (each() for each in _UNBOUNDED.copy())):
            for at, owner in enumerate(read.owners):
                if owner is self and (read.steps is None or read.steps[at] == self.steps):
                    read.holds += (hold := self.add(read.keys[at], None),)
                    hold.awaits_step = read.steps is not None

    def note_use(self, count: int, room: int) -> KeySet | None:
        """Record that `count` keys are about to be used. Returns all held keys, if any is at risk.

        A row can be evicted only after `room` other keys have been used since its own last use.
        """
        uses = self._uses.add(count)
        holds = self._live_holds()
        if all(uses - hold.uses_before <= room for hold in holds):
            return None
        held = KeySet(self._key_bytes)
        for hold in holds:
            held.add(hold.keys)
        return held

    def note_step(self) -> None:
        self.steps += 1
        if self._live:
            self._live -= {weakref.ref(hold) for hold in self._live_holds() if hold.awaits_step}
            self._until_step = []

    def _live_holds(self) -> list[Hold]:
        return [hold for each in self._live.copy() if (hold := each()) is not None]
