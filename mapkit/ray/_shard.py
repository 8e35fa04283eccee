"""The actor: one ordinary table, which holds the keys of one shard."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._loading.resharding import load_shard
from mapkit._saving.manifest import Checkpoint, save_shard
from mapkit._stores.local import keys_at
from mapkit._stores.protocols import Keys

# These run alongside other calls. All the others hold a lock, so that each is atomic.
_CONCURRENT_METHODS = ("save", "verify")


class NotLoaded(Exception):
    """The shard has no table yet, so any answer from it would be wrong."""


class Outdated(Exception):
    """The call is from an earlier epoch, and did nothing. The argument is the shard's epoch."""


class Shard:
    def __init__(self) -> None:
        self._table: Any = None
        self._turn = threading.Lock()
        self._epoch = 0
        self._checkpoint: str | None = None
        self._unfinished: tuple[str, Callable[[], None]] | None = None
        self._delta: Any = None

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
                with self._turn:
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

    def make(self, kind: type, settings: dict[str, Any]) -> None:
        self._table = kind(**settings)

    def adopt(self, answer: tuple[Any, Exception | None]) -> None:
        self._table, error = answer
        if error is not None:
            raise error

    def call_store(self, method: str, *arguments: Any) -> Any:
        found = getattr(self.table()._store, method)
        return found(*arguments) if callable(found) else found

    def find(self, keys: Keys, default: Array, wants_presence: bool) -> tuple[Array, Any]:
        present = np.empty(len(keys), bool) if wants_presence else None
        return self.table()._store.find(keys, default, (len(keys), default.size), present), present

    def read(
        self, keys: Keys, admit: bool, repeats: Array, uses: Array | None
    ) -> tuple[Array, Array | None, bool] | None:
        """The rows of distinct keys, which of them have none, and whether the counters are crowded.

        `repeats` is how often each is in the batch. `uses` indexes `keys` in the batch's order. If
        the counts or the order matter and it is not given, this does nothing and returns None.
        """
        handle = self.table()._handle
        store, shape = handle.store, (len(keys), handle.store.dim)
        if (
            admit
            and uses is None
            and (store.min_count > 1 or store.max_size or store.tracks_changes)
        ):
            return None
        if admit:
            store.require_room(keys)
        if uses is not None:
            store.admit_keys(keys_at(keys, uses))
        rows, absent = store.read_rows(keys, handle.zeros, shape, admit and uses is None)
        again = repeats - 1
        store.add_lookups(int(again.sum()), 0 if absent is None else int(again[absent].sum()))
        is_crowded, store.is_crowded = store.is_crowded, False
        return rows, absent, is_crowded

    def set_bounds(self, min_count: int, max_size: int | None) -> None:
        self.table().set_bounds(min_count=min_count, max_size=max_size)

    def insert(self, keys: Keys, values: Array) -> None:
        """Insert entries. Going through `call_store` would send back a result that nobody needs."""
        self.table()._store.insert(keys, values)

    def clear(self) -> None:
        self.table().clear()

    def save(self, path: str, optimizer: Any, is_delta: bool, token: str) -> str:
        table = self.table()
        if optimizer is None:
            return save_shard(table._save, path)
        table.optimizer = optimizer

        def begin(path: str, access: Any) -> None:
            self._unfinished = token, table._begin_save(path, access, is_delta)

        return save_shard(begin, path)

    def end_save(self, token: str) -> None:
        """Later deltas follow that save, now that all the shards' files are in a manifest."""
        if self._unfinished is not None and self._unfinished[0] == token:
            self._unfinished[1]()
            self._unfinished = None

    def read_delta(self, checkpoint: Checkpoint, shard: int) -> None:
        with checkpoint.open(shard) as file:
            path = file.path
        self._delta = self.table()._read_delta(path)

    def apply_delta(self) -> tuple[dict[str, Any], Any]:
        delta, self._delta = self._delta, None
        self.table()._apply(delta)
        return self.table()._bounds(), self.table().optimizer

    def verify(self, checkpoint: Checkpoint, shard: int, count: int) -> None:
        checkpoint.verify(shard, count)

    def load(self, checkpoint: Checkpoint, shard: int, count: int) -> None:
        # Drop the old table first, to free its memory and so that a failure leaves no stale data.
        self._table = None
        self._table = load_shard(checkpoint, shard, count)
