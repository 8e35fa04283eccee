"""The sharded classes. Each is its one-process class, with a store that calls Ray actors."""

from __future__ import annotations

import copy
import dataclasses
import math
import os
import uuid
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from ray.actor import ActorHandle
from ray.util import register_serializer

from mapkit._base import attrs, dtypes
from mapkit._base.attrs import ShapeLike
from mapkit._base.dtypes import DTypeLike, KeyDTypeLike
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._embedding import interface
from mapkit._embedding.interface import Embedding
from mapkit._loading.resharding import load_empty, merge, shares_of
from mapkit._lookup.base import Table
from mapkit._lookup.mutable import MutableHashTable
from mapkit._saving.atomic import new_folder
from mapkit._saving.file_format import as_path
from mapkit._saving.manifest import Checkpoint, delete_unlisted, file_names, require_replaceable
from mapkit._saving.state import State
from mapkit._stores.key_codec import KeyCodec
from mapkit._stores.table import Table as TableHandle
from mapkit.errors import FailedPreconditionError, InvalidArgumentError
from mapkit.ray._actors import Actors
from mapkit.ray._names import ShardedNames
from mapkit.ray._record import CheckpointRecord
from mapkit.ray._stores import ShardedRows, ShardedStore

_MOST_SHARDS = 4096
_TIMEOUT = 60.0


class _Sharded(Table):
    """What sharded tables and embeddings share: their actors, checkpoints and copies."""

    _local: ClassVar[Any]  # the one-process class
    _actors: Actors
    _record: CheckpointRecord
    _make_local: ClassVar[Any]

    @staticmethod
    def _settings_of(table: Any) -> dict[str, Any]:
        """The arguments that make an empty one-process table like this one."""
        raise NotImplementedError

    @staticmethod
    def _fixed_settings(table: Any) -> dict[str, Any]:
        """The settings that a checkpoint must share with the table that it is restored to."""
        raise NotImplementedError

    def _attach(self, settings: dict[str, Any], actors: Actors) -> None:
        raise NotImplementedError

    def _start(
        self, like: Any, count: int, timeout: float | None, options: Mapping[str, Any] | None
    ) -> list[dict[str, Any]]:
        """Start empty actors, and return the settings for each one's table."""
        count, settings = attrs.read_int(count, "num_shards"), self._settings_of(like)
        limit = _max_size_of(like)
        if not 1 <= count <= min(_MOST_SHARDS, limit or _MOST_SHARDS):
            raise InvalidArgumentError(
                f"num_shards must be from 1 to {_MOST_SHARDS}, and at most max_size; got {count}"
            )
        if timeout is not None and not 0 < attrs.read_float(timeout, "timeout") < math.inf:
            raise InvalidArgumentError(
                f"timeout must be a number of seconds or None, got {timeout}"
            )
        self._attach(settings, Actors(count, timeout, options or {}).start())
        self._record = CheckpointRecord(options or {}).start()
        self._actors.wait_for_start()
        if not limit:
            return [settings] * count
        return [
            settings | {"config": dataclasses.replace(settings["config"], max_size=share)}
            for share in shares_of(limit, [0] * count)
        ]

    def _make(self, *arguments: Any) -> None:
        shares = self._start(*arguments)
        self._actors.call_without_deadline("make", [(self._make_local, each) for each in shares])

    @property
    def num_shards(self) -> int:
        """The number of shards."""
        return self._actors.count

    @property
    def actors(self) -> list[ActorHandle[Any]]:
        """The Ray actor handle of each shard."""
        return list(self._actors.handles)

    def save(self, directory: str | bytes | os.PathLike[Any]) -> None:
        """Save a checkpoint, with a file for each shard and a manifest.

        A previous checkpoint in the folder stays whole until the new one is complete.

        Parameters
        ----------
        directory : str, bytes or path-like
            A folder that all the nodes share. It is created if needed.

        Raises
        ------
        AlreadyExistsError
            If the folder has a `manifest.json` that is not mapkit's.
        FailedPreconditionError
            If the nodes do not share the folder.
        UnavailableError, DeadlineExceededError
            If a shard is dead, or does not answer in time.
        """
        require_replaceable(folder := os.path.abspath(as_path(directory)))
        os.makedirs(folder, exist_ok=True)
        optimizer = getattr(self, "optimizer", None)
        self._actors.with_ticket(
            lambda ticket: self._write_shards(folder, "save", ticket, optimizer)
        )
        self._record.write(folder)

    def _write_shards(self, folder: str, method: str, ticket: int, *arguments: Any) -> list[int]:
        """Have each shard write its file, and then write the manifest. Return the save ids."""
        names = file_names(uuid.uuid4().hex, self.num_shards)
        paths = [os.path.join(folder, name) for name in names]
        try:
            saved = self._actors.call_without_deadline(
                method, [(ticket, p, *arguments) for p in paths]
            )
            if not all(map(os.path.exists, paths)):
                raise FailedPreconditionError(f"{folder} must be shared by all the nodes")
            checksums, ids = zip(*saved, strict=True)
            Checkpoint(folder, dict(zip(names, checksums, strict=True))).commit()
        except BaseException:
            delete_unlisted(folder, names)
            raise
        return list(ids)

    @classmethod
    def load(
        cls,
        directory: str | bytes | os.PathLike[Any],
        num_shards: int | None = None,
        *,
        timeout: float | None = _TIMEOUT,
        actor_options: Mapping[str, Any] | None = None,
    ) -> Self:
        """Load a checkpoint into new actors.

        Parameters
        ----------
        directory : str, bytes or path-like
            The folder that `save` wrote.
        num_shards : int, optional
            The number of shards to spread the entries over. The default is the checkpoint's.
        timeout : float or None, default 60
            The seconds that a shard may take over a batch, or stay silent during longer work.
            None is no limit.
        actor_options : mapping, optional
            Ray's options for each actor, such as `{"num_cpus": 1}`.

        Returns
        -------
        Self
            The table or embedding.

        Raises
        ------
        NotFoundError, FailedPreconditionError
            If the folder does not exist, or holds no checkpoint.
        DataLossError
            If the checkpoint is damaged.
        InvalidArgumentError
            If the checkpoint is of the other sharded class, or an argument is out of range.
        """
        checkpoint, self = Checkpoint.read(directory), cls.__new__(cls)
        count = len(checkpoint.files) if num_shards is None else num_shards
        self._start(saved := cls._empty_table_of(checkpoint), count, timeout, actor_options)
        is_resharded = count != len(checkpoint.files)
        limit = _max_size_of(saved) if is_resharded else None
        self._load(checkpoint, self._shares_for(checkpoint, limit) if limit else None)
        return self

    def restore(self, directory: str | bytes | os.PathLike[Any] | None = None) -> None:
        """Replace dead or silent shards, and roll every shard back to a checkpoint.

        An embedding's bounds go back too. The calling process owns the new actors, so it must
        live as long as the table.

        Parameters
        ----------
        directory : str, bytes or path-like, optional
            The checkpoint. The default is the one that was last saved or loaded.

        Raises
        ------
        FailedPreconditionError
            If there is no checkpoint to go back to.
        InvalidArgumentError
            If the checkpoint's settings differ from this table's.
        DataLossError
            If the checkpoint is damaged.
        """
        directory = self._record.read() if directory is None else directory
        if directory is None:
            raise FailedPreconditionError(
                "There is no checkpoint on record: none was saved, or the record was lost. "
                "restore(directory) takes any checkpoint"
            )
        checkpoint = Checkpoint.read(directory)
        theirs = self._fixed_settings(saved := self._empty_table_of(checkpoint))
        for name, ours in self._fixed_settings(self).items():
            if repr(ours) != repr(theirs[name]):
                raise InvalidArgumentError(
                    f"The checkpoint's {name} is {theirs[name]}, but this table's is {ours}"
                )
        self._actors.revive()
        self._load(checkpoint, self._shares_for(checkpoint, _max_size_of(saved)))

    @classmethod
    def _empty_table_of(cls, checkpoint: Checkpoint) -> Any:
        table = load_empty(checkpoint)
        if type(table) is not cls._local:
            raise InvalidArgumentError(
                f"{checkpoint.folder} holds a {type(table).__name__}, not a {cls._local.__name__}"
            )
        return table

    def _call_with_checkpoint(
        self, method: str, checkpoint: Checkpoint, *others: Sequence[Any]
    ) -> list[Any]:
        """Call `method(checkpoint, shard, ...)` on each shard. `others` are lists, by shard."""
        rows = zip(range(self.num_shards), *others, strict=True)
        return self._actors.call_without_deadline(method, [(checkpoint, *row) for row in rows])

    def _shares_for(self, checkpoint: Checkpoint, max_size: int | None) -> list[int] | None:
        """Verify the files while the shards still have their entries, and split `max_size`."""
        count = self.num_shards
        sizes = self._call_with_checkpoint("count_entries", checkpoint, [count] * count)
        if max_size is not None and sum(sizes) + sizes.count(0) > max_size:
            raise InvalidArgumentError(
                f"A max_size of {max_size} has no room for the checkpoint's {sum(sizes)} rows on "
                f"{count} shards, since even an empty shard has a share; use fewer shards"
            )
        return None if max_size is None else shares_of(max_size, sizes)

    def _load(self, checkpoint: Checkpoint, shares: list[int] | None) -> None:
        count = self.num_shards
        self._call_with_checkpoint("load", checkpoint, [count] * count, shares or [None] * count)
        self._record.write(checkpoint.folder)

    def close(self) -> None:
        """Stop the actors now, for every handle. Entries that were not saved are lost."""
        self._actors.close()
        self._record.close()

    def copy(self) -> Self:
        """Make an independent copy.

        Returns
        -------
        Self
            A table or embedding with the same entries, in new actors.

        Raises
        ------
        UnavailableError, DeadlineExceededError
            If a shard is dead, or does not answer in time.
        """
        return self._copy_of(self, self._actors)

    @classmethod
    def _copy_of(cls, original: _Sharded, actors: Actors) -> Self:
        len(original)  # raises an error that names any dead shard
        self = cls.__new__(cls)
        self._start(original, actors.count, actors.timeout, actors.options)
        actors.with_ticket(
            lambda ticket: self._actors.call_without_deadline(
                "adopt", [(each.run.remote("state", ticket),) for each in actors.handles]
            )
        )
        return self

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        connection = _Connection(self._actors, self._record, interface.is_saved_apart(self))
        return self._reconnected, (self._settings_of(self), connection)

    @classmethod
    def _reconnected(cls, settings: dict[str, Any], connection: _Connection) -> Self:
        """Another handle of the same actors; or if those have ended, one that awaits `restore`."""
        self = cls.__new__(cls)
        self._attach(settings, connection.actors)
        self._record = connection.record
        return self

    def __repr__(self) -> str:
        """Describe the table without calling its shards, which may be dead."""
        details = f"num_shards={self.num_shards}{self._details()}"
        return f"{type(self).__name__}({self._keys} -> {self._values}, {details})"


class _Connection(NamedTuple):
    """A table's actors. Ray's pickler takes this, and others refuse unless `is_saved_apart`.

    That keeps a user from saving a handle in the belief that it holds the entries.
    """

    actors: Actors
    record: CheckpointRecord
    is_saved_apart: bool

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        if not self.is_saved_apart:
            raise FailedPreconditionError(
                "A pickle of a sharded table would only refer to its running actors. Keep its "
                "entries with its own save(directory). To pickle a PyTorch module all the same, "
                "make it with rows_in_state_dict=False"
            )
        return _found_again, (copy.copy(self.actors), copy.copy(self.record))


def _found_again(actors: Actors, record: CheckpointRecord) -> _Connection:
    return _Connection(actors.reconnect(), record.reconnect(), False)


register_serializer(_Connection, serializer=tuple, deserializer=_Connection._make)


def _max_size_of(table: Any) -> int | None:
    return interface.config_of(table).max_size if isinstance(table, Embedding) else None


@translates_memory_errors
class ShardedTable(_Sharded, MutableHashTable):
    """A MutableHashTable whose entries are spread over Ray actors.

    Pass it to Ray tasks and actors to share it. A call is atomic within each shard, but not across
    shards. If Ray is not initialized, mapkit joins a running cluster or starts Ray on loopback.

    Parameters
    ----------
    num_shards : int
        The number of actors, from 1 to 4096.
    key_dtype, value_dtype : dtype
        The dtypes of the keys and values.
    default_value : array_like
        The value of a missing key. Every value has its shape.
    key_shape : tuple of int, default ()
        `()` for scalar keys, or `(n,)` for keys that are vectors.
    timeout : float or None, default 60
        The seconds that a shard may take over a batch, or stay silent during longer work.
        None is no limit.
    actor_options : mapping, optional
        Ray's options for each actor, such as `{"num_cpus": 1}`.

    Raises
    ------
    InvalidArgumentError
        If `num_shards` or `timeout` is out of range, or MutableHashTable refuses an argument.
    UnavailableError, DeadlineExceededError
        From any call that meets a dead or silent shard. `restore` recovers from both.

    Examples
    --------
    >>> counts = mk.ray.ShardedTable(2, str, mk.int64, default_value=0)
    >>> counts.accumulate(["to", "be", "to"], 1)
    >>> counts[["to", "or"]]
    array([2, 0])
    >>> counts.close()
    """

    _local = _make_local = MutableHashTable

    def __init__(
        self,
        num_shards: int,
        key_dtype: KeyDTypeLike,
        value_dtype: DTypeLike,
        default_value: Any,
        *,
        key_shape: ShapeLike = (),
        timeout: float | None = _TIMEOUT,
        actor_options: Mapping[str, Any] | None = None,
    ) -> None:
        like = MutableHashTable(key_dtype, value_dtype, default_value, key_shape=key_shape)
        self._make(like, num_shards, timeout, actor_options)

    @staticmethod
    def _settings_of(table: Any) -> dict[str, Any]:
        keys, values = interface.key_layout(table), interface.value_layout(table)
        dtypes = {"key_dtype": keys.spelling, "value_dtype": values.name}
        return dtypes | {"key_shape": keys.shape, "default_value": interface.default_of(table)}

    @staticmethod
    def _fixed_settings(table: Any) -> dict[str, Any]:
        default = interface.default_of(table).data.numpy().tolist()
        return ShardedTable._settings_of(table) | {"default_value": default}

    def _attach(self, settings: dict[str, Any], actors: Actors) -> None:
        MutableHashTable.__init__(self, **settings)
        keys, values = self._keys, self._values
        store = ShardedStore(actors, self._handle.codec.key_bytes, math.prod(values.shape))
        form = keys.dtype, values.dtype, values.shape, keys.shape
        self._names = ShardedNames(actors)
        self._actors, self._handle = actors, TableHandle("mutable", *form, store=store)


@translates_memory_errors
class ShardedEmbedding(_Sharded, Embedding):
    """An Embedding whose rows are spread over Ray actors.

    Pass it to Ray tasks and actors to share it. A call is atomic within each shard, but not across
    shards. If Ray is not initialized, mapkit joins a running cluster or starts Ray on loopback.

    Parameters
    ----------
    num_shards : int
        The number of actors, from 1 to 4096, and at most `max_size`.
    dim : int
        The length of a row.
    key_dtype : dtype, default int64
        The dtype of the keys.
    timeout : float or None, default 60
        The seconds that a shard may take over a batch, or stay silent during longer work.
        None is no limit.
    actor_options : mapping, optional
        Ray's options for each actor, such as `{"num_cpus": 1}`.
    **settings
        The keyword arguments of Embedding. Each shard gets a share of `max_size`, and its own
        `counters`.

    Raises
    ------
    InvalidArgumentError
        If `num_shards` or `timeout` is out of range, or Embedding refuses an argument.
    UnavailableError, DeadlineExceededError
        From any call that meets a dead or silent shard. `restore` recovers from both.

    Examples
    --------
    >>> emb = mk.ray.ShardedEmbedding(2, 8, str, optimizer=mk.optimizers.Adagrad())
    >>> emb(["u1", "u2", "u1"]).shape
    (3, 8)
    >>> len(emb)
    2
    >>> emb.close()
    """

    _local, _make_local = Embedding, staticmethod(interface.new_embedding)

    def __init__(
        self,
        num_shards: int,
        dim: int,
        key_dtype: KeyDTypeLike = dtypes.int64,
        *,
        timeout: float | None = _TIMEOUT,
        actor_options: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        self._make(Embedding(dim, key_dtype, **settings), num_shards, timeout, actor_options)

    def save_delta(self, directory: str | bytes | os.PathLike[Any]) -> None:
        """Save what has changed since the last delta, with a file for each shard and a manifest.

        The folder appears whole. If a delta fails or is interrupted, the next has its changes too.

        Parameters
        ----------
        directory : str, bytes or path-like
            A new folder, in one that all the nodes share.

        Raises
        ------
        AlreadyExistsError
            If anything is at `directory`.
        FailedPreconditionError
            If the embedding does not track changes, or has not been saved on these shards.
        UnavailableError, DeadlineExceededError
            If a shard is dead, or does not answer in time.
        """

        def write(ticket: int) -> list[int]:
            number = 1 + self._handle.store.last_delta_number()
            return self._write_shards(draft, "save_delta", ticket, self.optimizer, number)

        with new_folder(os.path.abspath(as_path(directory))) as draft:
            ids = self._actors.with_ticket(write)
        self._actors.call("end_delta", {shard: (each,) for shard, each in enumerate(ids)})

    def apply_delta(self, directory: str | bytes | os.PathLike[Any]) -> None:
        """Apply the next delta of the embedding that this one is a copy of.

        Every shard checks its part before any applies it, and Ctrl-C waits for all to finish. If a
        shard fails meanwhile, the same call again applies the parts that are left.

        Parameters
        ----------
        directory : str, bytes or path-like
            A folder that `save_delta` wrote, on the same number of shards.

        Raises
        ------
        FailedPreconditionError
            If the delta is out of order, or of another base or number of shards.
        DataLossError
            If it is damaged.
        """
        checkpoint = Checkpoint.read(directory)
        if len(checkpoint.files) != self.num_shards:
            raise FailedPreconditionError(
                f"The delta is of {len(checkpoint.files)} shards, so load its base on as many"
            )
        are_applied, optimizers = zip(
            *self._call_with_checkpoint("check_delta", checkpoint), strict=True
        )
        if all(are_applied):
            raise FailedPreconditionError(f"{checkpoint.folder} has already been applied")

        def apply() -> None:
            self._call_with_checkpoint("apply_delta", checkpoint)
            self._optimizer = optimizers[0]
            self._handle.store.refresh()

        try:
            apply()
        except (KeyboardInterrupt, SystemExit):
            apply()  # some shards may have their parts
            raise

    def _load(self, checkpoint: Checkpoint, shares: list[int] | None) -> None:
        super()._load(checkpoint, shares)
        self._handle.store.refresh()
        seed = interface.config_of(self._empty_table_of(checkpoint)).seed
        self._config = dataclasses.replace(self._config, seed=seed)

    def _serving_copy(self, stored: np.dtype[Any]) -> Embedding:
        def take(ticket: int) -> list[State]:
            return self._actors.call_without_deadline("state", [(ticket, stored)] * self.num_shards)

        merged: Embedding = merge(self._actors.with_ticket(take))
        return merged

    @staticmethod
    def _settings_of(table: Any) -> dict[str, Any]:
        rule = interface.store_of(table).optimizer
        return {"config": interface.config_of(table), "optimizer": table.optimizer, "rule": rule}

    @staticmethod
    def _fixed_settings(table: Any) -> dict[str, Any]:
        config = interface.config_of(table)
        settings = config.settings() | {"padding_key": config.padding_key}
        taken = ("min_count", "max_size", "seed", "has_padding_key")
        return {name: each for name, each in settings.items() if name not in taken}

    def _attach(self, settings: dict[str, Any], actors: Actors) -> None:
        config, optimizer, rule = (settings[name] for name in ("config", "optimizer", "rule"))
        key_bytes = KeyCodec(config.keys.dtype, ()).key_bytes
        self._set_up(config, optimizer, ShardedRows(actors, key_bytes, config, rule))
        self._actors, self._names = actors, ShardedNames(actors)
