"""The actor: one ordinary table, which holds the keys of one shard."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._base.violations import Violation
from mapkit._embedding import interface
from mapkit._embedding.interface import deltas, store_of
from mapkit._loading.resharding import count_entries, load_shard
from mapkit._native.table.keyset import KeySet
from mapkit._saving.file_format import write_file
from mapkit._saving.manifest import Checkpoint, save_shard
from mapkit._saving.state import State
from mapkit._stores.local import distinct, keys_at
from mapkit._stores.protocols import Keys, Rates
from mapkit._stores.reading import Read, Request, step
from mapkit.errors import FailedPreconditionError

# These run alongside other calls. All the others hold a lock, so that each is atomic.
_CONCURRENT_METHODS = ("save", "save_delta", "check_delta", "count_entries")


class NotLoaded(Exception):
    """The shard has no table yet, so any answer from it would be wrong."""


class Outdated(Exception):
    """The call is from an earlier epoch, and did nothing. The argument is the shard's epoch."""


class Overtaken(Exception):
    """The shard has taken a later snapshot already, and so has not taken this one."""


class Shard:
    def __init__(self) -> None:
        self._table: Any = None
        self._lock = threading.Lock()
        self._epoch = 0
        self._checkpoint: str | None = None
        self._ticket = 0  # the last snapshot's; see `Actors.with_ticket`

    def run(
        self, method: str, *arguments: Any, epoch: int | None = None
    ) -> tuple[Any, Exception | None]:
        """Call a method and return `(result, error)`, so that Ray does not wrap the error.

        An actor's threads run calls in any order, so a call that a handle abandoned could run after
        the handle's next one. To prevent that, each call carries an epoch number, which a handle
        raises when it abandons a call. A shard refuses calls from epochs before the latest that it
        has seen, and a caller that is still waiting for such a call sends it again.
        """
        try:
            call = getattr(self, method)
            if method != "ping":
                with self._lock:
                    if epoch is not None:
                        if epoch < self._epoch:
                            return None, Outdated(self._epoch)
                        self._epoch = epoch
                    if method not in _CONCURRENT_METHODS:
                        return call(*arguments), None
            return call(*arguments), None
        except Exception as error:
            return None, error

    def ping(self) -> None:
        pass

    def last_checkpoint(self) -> str | None:
        return self._checkpoint

    def record_checkpoint(self, folder: str) -> None:
        """Remember the last checkpoint. Only the actor of a `CheckpointRecord` gets this call."""
        self._checkpoint = folder

    def table(self) -> Any:
        if self._table is None:
            raise NotLoaded
        return self._table

    def make(self, make: Callable[..., Any], settings: dict[str, Any]) -> None:
        self._table = make(**settings)

    def adopt(self, answer: tuple[Any, Exception | None]) -> None:
        """Become a copy of another shard. `answer` is what its `run("state", ...)` returned."""
        state, error = answer
        if error is not None:
            raise error
        self._table = interface.from_state(state)

    def call_store(self, method: str, *arguments: Any) -> Any:
        found = getattr(store_of(self.table()), method)
        return found(*arguments) if callable(found) else found

    def call_names(self, method: str, *arguments: Any) -> Any:
        return getattr(interface.names_of(self.table()), method)(*arguments)

    def find(self, keys: Keys, default: Array, wants_presence: bool) -> tuple[Array, Any]:
        present = np.empty(len(keys), bool) if wants_presence else None
        found = store_of(self.table()).find(keys, default, (len(keys), default.size), present)
        return found, present

    def read(
        self, keys: Keys, admit: bool, repeats: Array, uses: Array | None, held: Keys | None
    ) -> tuple[Array, Array | None, bool] | None:
        """The rows of distinct `keys`, a mask of absent keys, and whether the counters are crowded.

        `repeats` is how often each key is in the batch. `uses` indexes `keys` in the batch's order.
        If admission needs `uses` and it is None, this does nothing and returns None.
        """
        store = store_of(self.table())
        if admit and uses is None:
            if store.min_count > 1 or store.max_size or store.tracks_changes:
                return None
        elif uses is not None:
            asked = [Request(keys_at(keys, uses))]
            Read([store], asked, [None], admit=True, is_counted=False, held=self._as_set(held))
        rows = np.empty((len(keys), store.dim), store.dtype)
        absent = Read([store], [Request(keys)], [rows], admit=admit and uses is None).absent(0)
        again = repeats - 1
        store.add_lookups(int(again.sum()), 0 if absent is None else int(again[absent].sum()))
        is_crowded, store.is_crowded = store.is_crowded, False
        return rows, absent, is_crowded

    def _as_set(self, held: Keys | None) -> KeySet | None:
        """`held` are the keys whose rows the caller has read, and has yet to step."""
        if held is None:
            return None
        (keys := KeySet(store_of(self.table()).key_bytes)).add(held)
        return keys

    def insert(self, keys: Keys, values: Array, held: Keys | None) -> None:
        """Insert entries. Going through `call_store` would send back a result that nobody needs."""
        store: Any = store_of(self.table())
        if held is None:
            store.insert(keys, values)
        else:  # only an embedding's store takes held keys
            store.insert(keys, values, self._as_set(held))

    def accumulate(
        self, keys: Keys, deltas: Array, initial: Array, op: bytes
    ) -> Keys | Violation | None:
        """Return any overflow. An integer sum that fits returns its new keys, for `subtract`."""
        store: Any = store_of(self.table())
        old_size = len(store)
        try:
            store.accumulate(keys, deltas, initial, op)
        except Violation as overflow:
            return overflow
        may_overflow = op.startswith(b"add") and deltas.dtype.kind in "iu"
        return store.keys_at(np.arange(old_size, len(store))) if may_overflow else None

    def subtract(self, keys: Keys, deltas: Array, initial: Array, new_keys: Keys) -> None:
        """Undo `accumulate`, but keep what other handles have added since."""
        store: Any = store_of(self.table())
        seen, ids = distinct(store.key_bytes, keys)
        unique, is_present = seen.export()[0], np.empty(len(seen), bool)
        values = store.find(unique, initial, (len(seen), initial.size), is_present)
        np.subtract.at(values, ids, deltas.reshape(-1, initial.size))
        is_new = np.zeros(len(seen), bool)
        is_new[seen.add(new_keys)] = True
        is_unused = is_new & (values == initial.ravel()).all(axis=1)
        kept = np.flatnonzero(is_present & ~is_unused)
        store.insert(seen.keys_at(kept), values[kept])
        store.remove(seen.keys_at(np.flatnonzero(is_unused)))

    def step(self, keys: Keys, gradients: Array, rates: Rates, optimizer: bytes) -> None:
        if (store := store_of(self.table())).optimizer != optimizer:
            raise FailedPreconditionError(
                f"Another handle has given the embedding the optimizer {store.optimizer.decode()}, "
                f"and this one has {optimizer.decode()}. Give every handle the same kind"
            )
        if 0 < store.max_size < len(gradients):  # as when each rank's batch fits, but not all
            raise FailedPreconditionError(
                f"The gradient has {len(gradients)} rows on a shard whose share of max_size is "
                f"{store.max_size}, so some were evicted before their step. Raise max_size"
            )
        step([(store, keys, gradients, rates)])

    def settings(self) -> tuple[int, int, bytes]:
        store = store_of(self.table())
        return store.min_count, store.max_size, store.optimizer

    def set_bounds(self, min_count: int, max_size: int, held: Keys | None, is_trial: bool) -> None:
        store = store_of(self.table())
        (store.check_bounds if is_trial else store.set_bounds)(
            min_count, max_size, self._as_set(held)
        )

    def clear(self) -> None:
        self.table().clear()

    def last_ticket(self) -> int:
        return self._ticket

    def _take_ticket(self, ticket: int) -> None:
        """Refuse a snapshot out of order, so that overlapping ones have one order on all shards."""
        if ticket <= self._ticket:
            raise Overtaken
        self._ticket = ticket

    def state(self, ticket: int, serving_dtype: Any = None) -> State:
        self._take_ticket(ticket)
        table = self.table() if serving_dtype is None else self.table().for_serving(serving_dtype)
        return interface.state_of(table).without_index()

    def save(self, ticket: int, path: str, optimizer: Any) -> tuple[str, int]:
        """Write this shard's file. Return its checksum, and the state's `save_id` or 0."""
        with self._lock:
            self._take_ticket(ticket)
            table = self._with_rates(optimizer)
            state = interface.state_of(table)
        checksum = save_shard(partial(interface.save, table, state), path)
        return checksum, state.settings.get("save_id", 0)

    def save_delta(self, ticket: int, path: str, optimizer: Any, number: int) -> tuple[str, int]:
        with self._lock:
            self._take_ticket(ticket)
            state = deltas.begin(self._with_rates(optimizer), number)
        return save_shard(lambda path, _: write_file(path, state), path), state.settings["save_id"]

    def _with_rates(self, optimizer: Any) -> Any:
        if optimizer is not None:
            interface.note_optimizer(self.table(), optimizer)
        return self.table()

    def end_delta(self, save_id: int) -> None:
        deltas.end(self.table(), save_id)

    def check_delta(self, checkpoint: Checkpoint, shard: int) -> tuple[bool, Any]:
        """Whether this shard has its part of a delta already, and the delta's optimizer."""
        delta, is_applied = deltas.read_shard(self.table(), checkpoint, shard)
        return is_applied, delta.optimizer

    def apply_delta(self, checkpoint: Checkpoint, shard: int) -> None:
        delta, is_applied = deltas.read_shard(self.table(), checkpoint, shard)
        if not is_applied:
            deltas.apply(self.table(), delta)

    def count_entries(self, checkpoint: Checkpoint, shard: int, count: int) -> int:
        return count_entries(checkpoint, shard, count)

    def load(self, checkpoint: Checkpoint, shard: int, count: int, max_size: int | None) -> None:
        # Drop the old table first, to free its memory and so that a failure leaves no stale data.
        self._table = None
        self._table = load_shard(checkpoint, shard, count, max_size)
