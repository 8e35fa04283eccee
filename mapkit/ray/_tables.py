"""The sharded classes. Each is its one-process class, with a store that calls Ray actors."""

from __future__ import annotations

import math
import os
import uuid
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from mapkit._base import attrs, dtypes
from mapkit._base.attrs import ShapeLike
from mapkit._base.dtypes import DTypeLike, KeyDTypeLike
from mapkit._embedding.embedding import Embedding
from mapkit._loading.resharding import load_empty, share_of
from mapkit._lookup.base import LookupTable
from mapkit._lookup.layout import Layout
from mapkit._lookup.mutable import MutableHashTable
from mapkit._saving.file_format import as_path
from mapkit._saving.manifest import Checkpoint, delete_unlisted, file_names
from mapkit._stores.key_codec import KeyCodec
from mapkit._stores.table import Table
from mapkit._tensor.batch import Batch
from mapkit.errors import FailedPreconditionError, InvalidArgumentError
from mapkit.ray._actors import Actors
from mapkit.ray._record import CheckpointRecord
from mapkit.ray._stores import ShardedRows, ShardedStore

_MOST_SHARDS = 4096
_TIMEOUT = 60.0


class _Sharded(LookupTable):
    """What sharded tables and embeddings share: their actors, checkpoints and copies."""

    _local: ClassVar[Any]  # the one-process class
    _actors: Actors
    _record: CheckpointRecord

    @staticmethod
    def _settings_of(table: Any) -> dict[str, Any]:
        """The arguments that make an empty one-process table like this one."""
        raise NotImplementedError

    def _attach(self, settings: dict[str, Any], actors: Actors) -> None:
        raise NotImplementedError

    def _start(
        self, like: Any, count: int, timeout: float | None, options: Mapping[str, Any] | None
    ) -> list[dict[str, Any]]:
        """Start empty actors, and return the settings for each one's table."""
        count, settings = attrs.read_int(count, "num_shards"), self._settings_of(like)
        limit = settings.get("max_size")
        if not 1 <= count <= min(_MOST_SHARDS, limit or _MOST_SHARDS):
            raise InvalidArgumentError(
                f"num_shards must be from 1 to {_MOST_SHARDS}, and at most max_size; got {count}"
            )
        if timeout is not None and not 0 < attrs.read_float(timeout, "timeout") < math.inf:
            raise InvalidArgumentError(
                f"timeout must be a number of seconds or None, got {timeout}"
            )
        self._attach(settings, Actors(count, timeout, options or {}))
        self._record = CheckpointRecord(options or {})
        self._actors.wait_for_start()
        return [
            settings | ({"max_size": share_of(limit, n, count)} if limit else {})
            for n in range(count)
        ]

    def _make(self, *arguments: Any) -> None:
        shares = self._start(*arguments)
        self._actors.call_at_length("make", [(self._local, settings) for settings in shares])

    @property
    def num_shards(self) -> int:
        """The number of shards."""
        return self._actors.count

    @property
    def actors(self) -> list[Any]:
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
        FailedPreconditionError
            If the nodes do not share the folder.
        UnavailableError, DeadlineExceededError
            If a shard is dead, or does not answer in time.
        """
        self._record.write(self._save_shards(directory, is_delta=False))

    def _save_shards(self, directory: Any, is_delta: bool) -> str:
        folder, token = os.path.abspath(as_path(directory)), uuid.uuid4().hex
        os.makedirs(folder, exist_ok=True)
        names = file_names(token, self.num_shards)
        how = getattr(self, "optimizer", None), is_delta, token
        try:
            paths = [os.path.join(folder, name) for name in names]
            checksums = self._actors.call_at_length("save", [(path, *how) for path in paths])
            if not all(map(os.path.exists, paths)):
                raise FailedPreconditionError(f"{folder} must be shared by all the nodes")
            Checkpoint(folder, dict(zip(names, checksums, strict=True))).commit()
        except BaseException:
            delete_unlisted(folder, names)
            raise
        if self._settings_of(self).get("track_changes"):
            self._actors.call_all("end_save", token)
        return folder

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
        self._start(cls._empty_table_of(checkpoint), count, timeout, actor_options)
        self._load(checkpoint)
        return self

    def restore(self, directory: str | bytes | os.PathLike[Any] | None = None) -> None:
        """Replace dead or silent shards, and roll every shard back to a checkpoint.

        The calling process owns the new actors, so it must live as long as the table.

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
        saved, own = self._settings_of(self._empty_table_of(checkpoint)), self._settings_of(self)
        for name in (n for n in own | saved if not _agree(n, saved.get(n), own.get(n))):
            theirs, ours = (getattr(v := each.get(name), "tensor", v) for each in (saved, own))
            raise InvalidArgumentError(
                f"The checkpoint's {name} is {theirs}, but this table's is {ours}"
            )
        self._actors.revive()
        # Verify the files before any shard drops its current entries.
        self._each_shard("verify", checkpoint)
        self._load(checkpoint)

    @classmethod
    def _empty_table_of(cls, checkpoint: Checkpoint) -> Any:
        table = load_empty(checkpoint)
        if type(table) is not cls._local:
            raise InvalidArgumentError(
                f"{checkpoint.folder} holds a {type(table).__name__}, not a {cls._local.__name__}"
            )
        return table

    def _each_shard(self, method: str, checkpoint: Checkpoint) -> None:
        count = self.num_shards
        self._actors.call_at_length(method, [(checkpoint, shard, count) for shard in range(count)])

    def _load(self, checkpoint: Checkpoint) -> None:
        self._each_shard("load", checkpoint)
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
        twin, actors = type(self).__new__(type(self)), self._actors
        twin._start(self, actors.count, actors.timeout, actors.options)
        len(self)  # raises an error that names any dead shard
        twin._actors.call_at_length(
            "adopt", [(each.run.remote("table"),) for each in actors.handles]
        )
        return twin

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return _handle_of, (type(self), self._settings_of(self), self._actors, self._record)

    def __repr__(self) -> str:
        """Describe the table without calling its shards, which may be dead."""
        details = f"num_shards={self.num_shards}{self._details()}"
        return f"{type(self).__name__}({self._keys} -> {self._values}, {details})"


def _handle_of(
    kind: type[_Sharded], settings: dict[str, Any], actors: Actors, record: CheckpointRecord
) -> _Sharded:
    table = kind.__new__(kind)
    table._attach(settings, actors)
    table._record = record
    return table


def _agree(name: str, saved: Any, own: Any) -> bool:
    """Compare a saved setting with the table's. Optimizers need only be of the same kind."""
    if name == "optimizer":
        return bool(saved._name == own._name)
    if isinstance(saved, Batch) and isinstance(own, Batch):
        return repr(saved.tensor.numpy().tolist()) == repr(own.tensor.numpy().tolist())
    return bool(saved == own)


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

    _local = MutableHashTable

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
        keys, values = table._keys, table._values
        dtypes = {"key_dtype": keys.spelling, "value_dtype": values.name}
        return dtypes | {"key_shape": keys.shape, "default_value": Batch(table._default)}

    def _attach(self, settings: dict[str, Any], actors: Actors) -> None:
        MutableHashTable.__init__(self, **settings)
        keys, values = self._keys, self._values
        store = ShardedStore(actors, self._handle.codec.key_bytes, math.prod(values.shape))
        form = keys.dtype, values.dtype, values.shape, keys.shape
        self._actors, self._handle = actors, Table("mutable", *form, store=store)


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
        The keyword arguments of Embedding, of which `optimizer` is required. Each shard gets an
        equal share of `max_size`, and its own `counters`.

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

    _local = Embedding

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
        like = Embedding(dim, key_dtype, **settings)
        self._make(like, num_shards, timeout, actor_options)
        self._has_default_seed = like._has_default_seed

    def save_delta(self, directory: str | bytes | os.PathLike[Any]) -> None:
        """Save what has changed since the last save, with a file for each shard and a manifest.

        Parameters
        ----------
        directory : str, bytes or path-like
            A new folder that all the nodes share.

        Raises
        ------
        FailedPreconditionError
            If the embedding does not track changes, or has not been saved on these shards.
        UnavailableError, DeadlineExceededError
            If a shard is dead, or does not answer in time.
        """
        if os.path.abspath(as_path(directory)) == self._record.read():
            raise InvalidArgumentError("A delta needs a folder of its own; that one has its base")
        self._save_shards(directory, is_delta=True)

    def apply_delta(self, directory: str | bytes | os.PathLike[Any]) -> None:
        """Apply the next delta of the checkpoint that this embedding was loaded from.

        Every shard checks its part before any applies it. Each then applies its part at once.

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
        checkpoint, count = Checkpoint.read(directory), self.num_shards
        if len(checkpoint.files) != count:
            raise FailedPreconditionError(
                f"The delta is of {len(checkpoint.files)} shards, so load its base on as many"
            )
        self._actors.call_at_length("read_delta", [(checkpoint, n) for n in range(count)])
        bounds, optimizers = zip(
            *self._actors.call_at_length("apply_delta", [()] * count), strict=True
        )
        max_size = sum(each["max_size"] or 0 for each in bounds) or None
        self._settings |= {"min_count": bounds[0]["min_count"], "max_size": max_size}
        self.optimizer = optimizers[0]

    @staticmethod
    def _settings_of(table: Any) -> dict[str, Any]:
        settings: dict[str, Any] = table._arguments()
        return settings

    def _attach(self, settings: dict[str, Any], actors: Actors) -> None:
        key_bytes = KeyCodec(Layout.of(settings["key_dtype"], "key_dtype").dtype, ()).key_bytes
        zeros = np.zeros(settings["dim"], settings["dtype"])
        counts_uses = settings["min_count"] > 1 or settings["max_size"] is not None
        counts_uses = counts_uses or "track_changes" in settings
        self._set_up(ShardedRows(actors, key_bytes, zeros, counts_uses), **settings)
        self._actors = actors
