"""The actor: one ordinary table, which holds the keys of one shard."""

import threading
from typing import Any

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._loading.resharding import load_shard
from mapkit._native.embedding.row_math import Mode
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

    def admit(self, keys: Keys, uses: Array | None) -> tuple[Array, Array | None]:
        """Admit distinct keys, and return their rows and which of them have none.

        `uses` indexes `keys` in the order of the original batch, with repeats. It is given only if
        `min_count` or `max_size` makes the counts or the order matter.
        """
        handle = self.table()._handle
        rows, shape = handle.store, (len(keys), handle.store.dim)
        rows.require_room(keys)
        if uses is not None:
            one_bag = np.array([0, len(uses)]), np.ones((), rows.dtype), Mode.SUM
            rows.read_bags(keys_at(keys, uses), *one_bag, True)
        found: tuple[Array, Array | None] = rows.read_rows(keys, handle.zeros, shape, uses is None)
        return found

    def insert(self, keys: Keys, values: Array) -> None:
        """Insert entries. Going through `call_store` would send back a result that nobody needs."""
        self.table()._store.insert(keys, values)

    def clear(self) -> None:
        self.table().clear()

    def save(self, path: str, optimizer: Any) -> str:
        if optimizer is not None:
            self.table().optimizer = optimizer
        return save_shard(self.table(), path)

    def verify(self, checkpoint: Checkpoint, shard: int, count: int) -> None:
        checkpoint.verify(shard, count)

    def load(self, checkpoint: Checkpoint, shard: int, count: int) -> None:
        # Drop the old table first, to free its memory and so that a failure leaves no stale data.
        self._table = None
        self._table = load_shard(checkpoint, shard, count)
