"""`mapkit.Embedding`. A sharded embedding uses this class too, with a remote store."""

from __future__ import annotations

import dataclasses
import os
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mapkit._autodiff.sparse_gradient import KeyedSource, SparseGradient
from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array, DTypeLike, KeyDTypeLike
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._embedding import (
    deltas,
    history,
    merging,
    reading,
    retrieval,
    saved_form,
    serving,
    stepping,
)
from mapkit._embedding.bags import Pooling, padding_mask
from mapkit._embedding.config import Config, read_limit
from mapkit._embedding.stats import Stats, stats_of
from mapkit._embedding.table import Optimizer, config_of, local_store
from mapkit._inputs.column import Column
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.reading import require_aligned
from mapkit._lookup.inputs import arranged_values, storable_keys
from mapkit._lookup.layout import Layout
from mapkit._lookup.mutable import WritableTable
from mapkit._lookup.names import ColumnNames, Matcher
from mapkit._native.tensor import Tensor, adopt
from mapkit._saving.state import SavedArray, State
from mapkit._stores.embedding import EmbeddingTable, Rows
from mapkit._stores.protocols import RowStore
from mapkit._tensor.inference import TensorSpec, is_inferring, validate
from mapkit._tensor.selection import select
from mapkit.errors import FailedPreconditionError, InvalidArgumentError
from mapkit.generated import embedding_upkeep as upkeep
from mapkit.generated import table_access
from mapkit.generated import trainable as ops


@translates_memory_errors
class Embedding(KeyedSource, WritableTable, kind="Embedding"):
    """A trainable embedding table that grows a row for each new id or string.

    Call it to read rows for training, and use `lookup` to read them without changing anything.

    Parameters
    ----------
    dim : int
        The length of a row.
    key_dtype : dtype, default int64
        The dtype of the keys, such as `mk.int64` or `str`.
    optimizer : SGD, Adagrad, Adam, RMSprop or Ftrl, optional
        The update rule, from `mapkit.optimizers`. `apply_gradients` needs one.
    dtype : {float32, float64}, default float32
        The dtype of the rows.
    init_std : float, default 0.01
        The standard deviation of the truncated normal distribution of new rows.
    seed : int, optional
        A new row depends only on this seed and its key. The default is drawn from the system.
    min_count : int, default 1
        A key is admitted, and gets a row, once it has occurred this many times. Until then it
        reads as zeros.
    max_size : int, optional
        The largest number of rows. Beyond it, the least recently used keys are evicted.
    counters : int, optional
        Keep the counts for `min_count` in a count-min sketch with this many counters. Its memory
        is fixed, but it admits some keys early if it is too small. By default the counts are
        exact, and their memory grows with the number of distinct keys.
    padding_key : key, optional
        A key that stands for no key. Like a null, it reads as zeros, is never admitted, gets no
        gradient and does not count in a bag.
    track_changes : bool, default False
        Record when each row is used or changed. `evict` and `save_delta` need this.

    Raises
    ------
    InvalidArgumentError
        If a setting is out of range, a dtype is not supported, or `optimizer` is not mapkit's.

    Examples
    --------
    >>> emb = mk.Embedding(1, str, optimizer=mk.optimizers.SGD(0.5), init_std=0)
    >>> with mk.GradientTape() as tape:
    ...     loss = np.sum(emb(["u1", "u2", "u1"]))
    >>> emb.apply_gradients(tape.gradient(loss, emb))
    >>> emb.lookup(["u1", "u2", "u3"]).tolist()
    [[-1.0], [-0.5], [0.0]]
    """

    __slots__ = ("_config", "_optimizer")
    _shows_entries = False  # rows are long, and reading them would count in `stats`
    _config: Config
    _optimizer: Optimizer | None

    def __init__(
        self,
        dim: int,
        key_dtype: KeyDTypeLike = dtypes.int64,
        *,
        optimizer: Optimizer | None = None,
        dtype: DTypeLike = dtypes.float32,
        init_std: float = 0.01,
        seed: int | None = None,
        min_count: int = 1,
        max_size: int | None = None,
        counters: int | None = None,
        padding_key: Any = None,
        track_changes: bool = False,
    ) -> None:
        bounds = min_count, max_size, counters
        config = Config.of_arguments(
            dim, key_dtype, dtype, init_std, seed, *bounds, padding_key, track_changes
        )
        self._set_up(config, optimizer)

    @classmethod
    def _of_config(cls, *arguments: Any) -> Self:
        self = cls.__new__(cls)
        self._set_up(*arguments)
        return self

    def _set_up(
        self,
        config: Config,
        optimizer: Optimizer | None,
        store: RowStore | None = None,
        rule: bytes | None = None,
    ) -> None:
        """Without a `store`, make one. `rule` names its optimizer, if that is not `optimizer`."""
        self._config, self._optimizer = config, _checked_optimizer(optimizer)
        self._keys, self._values = config.keys, Layout(config.dtype).with_shape((config.dim,))
        self._names = ColumnNames()
        arguments = config.attrs(rule or (optimizer._name if optimizer else b"sgd"))
        if store is None:
            self._handle = ops.AnonymousEmbedding(*arguments)
            if config.track_changes:
                upkeep.EmbeddingTrackChanges(self._handle)
        else:
            validate(ops.AnonymousEmbedding, *arguments)
            self._handle = EmbeddingTable(config.keys.dtype, store)
        if not is_inferring():
            self._default = adopt(np.zeros(config.dim, config.dtype))
            if config.track_changes and store is None:
                history.assign_id_at_fork(self._handle.store)

    @property
    def padding_key(self) -> Any:
        """The key that reads as zeros and never gets a row, or None."""
        return self._config.padding_key

    @property
    def dim(self) -> int:
        """The length of a row."""
        return self._config.dim

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype of the rows."""
        return self._config.dtype

    @property
    def optimizer(self) -> Optimizer | Any:
        """The optimizer, or None. Assigning one of another kind resets the rows' moments."""
        return self._optimizer

    @optimizer.setter
    def optimizer(self, optimizer: Optimizer | None) -> None:
        store = getattr(self._handle, "store", None)
        is_read_only = type(store) is Rows and (store.is_for_serving or store.source is not None)
        _checked_optimizer(optimizer)
        if optimizer is not None and not is_read_only:
            stepping.prepare_moments(self, optimizer)
        self._optimizer = optimizer

    def __call__(
        self,
        keys: Any,
        *,
        row_splits: Any = None,
        mode: Pooling | None = None,
        weights: Any = None,
        admit: bool = True,
    ) -> Tensor:
        """Read rows for training: admit new keys, and record the read on any running tape.

        Parameters
        ----------
        keys : array_like
            Keys, in any shape. Ragged or sparse rows are bags. A null counts as padding.
        row_splits : array_like of int, optional
            Groups a vector of keys into bags: bag `i` is `keys[row_splits[i]:row_splits[i + 1]]`.
        mode : {"mean", "sum", "sqrtn", "max"}, default "mean"
            A bag is the weighted sum of its rows. "mean" divides that by the sum of the weights,
            and "sqrtn" by the root of the sum of their squares. "max" is the greatest number in
            each column instead, and takes no weights. An empty bag is zeros.
        weights : array_like, optional
            The weight of each key in its bag: one vector, or rows like the keys. The default is 1.
        admit : bool, default True
            With False the rows still learn, but no key is added, counted or marked as used. That
            suits negative samples and a tied output layer.

        Returns
        -------
        Tensor
            A row for each key or, with `row_splits`, for each bag.

        Raises
        ------
        InvalidArgumentError
            If a key does not fit the dtype, the bags are invalid, or the batch needs
            more than `max_size` rows.
        FailedPreconditionError
            If the embedding is read-only, or the rows that await a step would pass `max_size`.
        """
        admit = admit is True or attrs.read_bool(admit, "admit")
        return reading.for_training(self, keys, row_splits, mode, weights, admit)

    def lookup(  # type: ignore[override]  # it takes bags, and `default` is one row
        self,
        keys: Any,
        *,
        row_splits: Any = None,
        mode: Pooling | None = None,
        weights: Any = None,
        default: Any = None,
    ) -> Array:
        """Read rows without admitting keys or recording gradients.

        Parameters
        ----------
        keys : array_like
            Keys, in any shape. Ragged or sparse rows are bags. Nulls and padding read as zeros, and
            do not count in a bag.
        row_splits : array_like of int, optional
            Groups a vector of keys into bags: bag `i` is `keys[row_splits[i]:row_splits[i + 1]]`.
        mode : {"mean", "sum", "sqrtn", "max"}, default "mean"
            A bag is the weighted sum of its rows. "mean" divides that by the sum of the weights,
            and "sqrtn" by the root of the sum of their squares. "max" is the greatest number in
            each column instead, and takes no weights. An empty bag is zeros.
        weights : array_like, optional
            The weight of each key in its bag: one vector, or rows like the keys. The default is 1.
        default : array_like, optional
            The row that every unknown key reads as, also inside a bag. The default is zeros.

        Returns
        -------
        numpy.ndarray
            A row for each key or, with `row_splits`, for each bag.

        Raises
        ------
        InvalidArgumentError
            If the keys do not fit the dtype, the bags are invalid, or `default` is not one row.

        Examples
        --------
        >>> emb = mk.Embedding(1, str, optimizer=mk.optimizers.SGD())
        >>> emb.assign(["a", "b"], [[2], [6]])
        >>> emb.lookup(["a", "b", "b"], row_splits=[0, 2, 3]).tolist()
        [[4.0], [6.0]]
        >>> emb.lookup(["a", "z"], default=[-1]).tolist()
        [[2.0], [-1.0]]
        """
        return reading.for_prediction(self, keys, row_splits, mode, weights, default)

    if TYPE_CHECKING:  # `lookup` pools ragged and sparse keys, so the result is always an array

        def __getitem__(self, keys: Any, /) -> Array: ...  # type: ignore[override]

    def _look_up_rows(self, keys: Any, default: Any) -> Any:
        return WritableTable.lookup(self, keys, default)

    def keys(self) -> Array:
        """Copy out the keys, in the order of `export`, without their rows.

        Returns
        -------
        numpy.ndarray
            The keys that have a row.

        Examples
        --------
        >>> emb = mk.Embedding(4)
        >>> rows = emb([7, 3, 7])
        >>> emb.keys()
        array([7, 3])
        """
        return retrieval.all_keys(self)

    def sample(self, n: int, *, seed: int | None = None) -> Array:
        """Draw keys that have a row, uniformly and with replacement, and mark none as used.

        Parameters
        ----------
        n : int
            How many to draw.
        seed : int, optional
            The same seed draws the same positions in `keys()`. The default is a new one from the
            system at each call.

        Returns
        -------
        numpy.ndarray
            `n` keys.

        Raises
        ------
        InvalidArgumentError
            If `n` is negative.
        FailedPreconditionError
            If there is no key to draw.

        Examples
        --------
        >>> emb = mk.Embedding(4)
        >>> rows = emb([7, 8, 9])
        >>> negatives = emb.sample(5)
        >>> emb(negatives, admit=False).shape
        (5, 4)
        """
        return retrieval.sample(self, n, seed)

    def top_k(
        self, queries: Any, k: int, *, metric: str = "dot", exclude: Any = None
    ) -> tuple[Array, Array]:
        """Find the keys whose rows score highest against each query, by an exact search.

        The search does not copy the table, and marks no key as used.

        Parameters
        ----------
        queries : array_like
            A matrix with a query of length `dim` in each row; or one query, as a vector.
        k : int
            How many keys to give for each query.
        metric : {"dot", "cosine"}, default "dot"
            The score. The cosine of a row or a query of zeros is 0.
        exclude : array_like, optional
            Keys to leave out. A vector applies to every query. A matrix or ragged rows have a row
            for each query. Nulls and unknown keys are ignored.

        Returns
        -------
        keys, scores : numpy.ndarray
            A row of `k` for each query, best first. A tie goes to the lesser key, and NaN is last.

        Raises
        ------
        InvalidArgumentError
            If an argument does not fit, or a query has fewer than `k` keys to choose from.

        Examples
        --------
        >>> emb = mk.Embedding(2, str)
        >>> emb.assign(["a", "b", "c"], [[1, 0], [2, 2], [0, 3]])
        >>> keys, scores = emb.top_k([[1, 0], [0, 1]], 2, exclude=[[], ["c"]])
        >>> keys.tolist(), scores.tolist()
        ([['b', 'a'], ['b', 'a']], [[2.0, 1.0], [2.0, 0.0]])
        """
        return retrieval.top_k(self, queries, k, metric, exclude)

    def apply_gradients(self, gradient: SparseGradient, *, lr: float | None = None) -> None:
        """Take one optimizer step.

        Parameters
        ----------
        gradient : SparseGradient
            Usually `tape.gradient(loss, embedding)`. Keys that have no row are skipped.
        lr : float, optional
            The learning rate for this step, instead of the optimizer's.

        Raises
        ------
        InvalidArgumentError
            If `gradient` is not a SparseGradient that fits the embedding, or `lr` is invalid.
        FailedPreconditionError
            If the embedding has no optimizer, or is read-only.

        Examples
        --------
        >>> emb = mk.Embedding(2, optimizer=mk.optimizers.SGD())
        >>> emb.assign([7], [[1, 1]])
        >>> emb.apply_gradients(mk.SparseGradient([7], [[2, 4]]), lr=0.25)
        >>> emb.lookup(7).tolist()
        [0.5, 0.0]
        """
        if not isinstance(gradient, SparseGradient):
            hint = ": the target did not depend on this embedding" if gradient is None else ""
            raise InvalidArgumentError(f"Expected a SparseGradient, got {gradient!r:.60}{hint}")
        if (optimizer := self._optimizer) is None:
            raise FailedPreconditionError(
                "This embedding has no optimizer. Make it with one, as in "
                "optimizer=mk.optimizers.Adagrad(0.1), or set its .optimizer"
            )
        layout, held = gradient._layout, gradient._keys  # read once: a thread may convert them
        is_converted = isinstance(held, Tensor) and layout and layout.kind == self._keys.kind
        given = Column.of_tensor(held) if is_converted else gradient.keys
        keys = storable_keys(self._keys, given, Matcher(self._names))
        values = self._values.storable(gradient.values, "gradients", Purpose.VALUES, "rows")
        stepping.step_by_ops(self, keys, values, optimizer, optimizer.lr if lr is None else lr)

    def assign(self, keys: Any, rows: Any) -> None:
        """Set the rows of keys, for example to pretrained vectors.

        Parameters
        ----------
        keys : array_like
            New keys are admitted whatever `min_count` is. The others keep their optimizer state.
        rows : array_like
            A row of length `dim` for each key.

        Raises
        ------
        InvalidArgumentError
            If a key is null, the arguments do not fit the embedding's dtypes or shapes, or there
            are more than `max_size` distinct keys.
        FailedPreconditionError
            If the embedding was loaded with `mmap=True`.

        Examples
        --------
        >>> emb = mk.Embedding(2, str, optimizer=mk.optimizers.SGD())
        >>> emb.assign(["cat"], [[0.5, 1.5]])
        >>> emb.lookup("cat").tolist()
        [0.5, 1.5]
        """
        require_aligned(keys, rows)
        with Matcher(self._names) as matcher:
            keys = storable_keys(self._keys, keys, matcher)
            rows = arranged_values(self._values, rows, "rows", matcher)
            self._assign(keys, self._values.storable(rows, "rows", Purpose.VALUES, "rows"))

    def _assign(self, keys: Any, rows: Any) -> None:
        if (is_padding := padding_mask(Column.of_tensor(keys), self._config.padding)) is not None:
            validate(table_access.LookupTableInsertV2, self._handle, keys, rows)
            if rows._array[is_padding].any():
                raise InvalidArgumentError("The row of the padding key must be zeros")
            keys, rows = select(keys, np.flatnonzero(~is_padding)), rows._array[~is_padding]
        table_access.LookupTableInsertV2(self._handle, keys, rows)

    def stats(self) -> Stats:
        """Count the rows, and what has happened since the embedding was made or loaded.

        Returns
        -------
        dict
            These items, each of which can also be read as an attribute:

            - `size`: the number of rows.
            - `lookups`: the number of keys that were read.
            - `misses`: how many of those keys had no row.
            - `admitted`, `evicted`: the numbers of rows that were added and evicted.

            An embedding in a chain of deltas has three more:

            - `steps`: the number of optimizer steps, including those before it was loaded.
            - `delta_number`: the number of the last delta that it wrote or contains.
            - `save_id`: the id of its state, or None if it has changed since it was saved.

        Examples
        --------
        >>> emb = mk.Embedding(4, optimizer=mk.optimizers.SGD(), min_count=2)
        >>> rows = emb([7, 7, 8])
        >>> emb.stats()
        {'size': 1, 'lookups': 3, 'misses': 1, 'admitted': 1, 'evicted': 0}
        """
        return stats_of(self._handle)

    def set_bounds(self, *, min_count: Any = ..., max_size: Any = ...) -> None:
        """Change `min_count`, `max_size` or both. The rows that stay keep their moments.

        Parameters
        ----------
        min_count : int, optional
            The new `min_count`. It applies to the keys that have no row yet.
        max_size : int or None, optional
            The new `max_size`, or None for no limit. If there are more rows, the least recently
            used are evicted now.

        Raises
        ------
        InvalidArgumentError
            If a bound is out of range.
        FailedPreconditionError
            If the embedding is read-only, or rows must be evicted and it does not know which were
            used least recently. It knows that only with a `max_size` or `track_changes`.

        Examples
        --------
        >>> emb = mk.Embedding(4, max_size=100)
        >>> rows = emb([7, 8, 9])
        >>> emb.set_bounds(max_size=2)
        >>> emb.contains([7, 8, 9])
        array([False,  True,  True])
        """
        if type(self._handle) is not TensorSpec:
            self._handle.store.refresh()
        config = config_of(self)
        upkeep.EmbeddingSetBounds(
            self._handle,
            config.min_count if min_count is ... else attrs.read_int(min_count, "min_count"),
            config.max_size if max_size is ... else read_limit(max_size, "max_size"),
        )

    def decay_counts(self, factor: float = 0.5) -> None:
        """Forget old occurrences, so that `min_count` goes on keeping rare keys out.

        Parameters
        ----------
        factor : float, default 0.5
            A number from 0 to 1. Every count is multiplied by it, and rounded down.

        Raises
        ------
        InvalidArgumentError
            If `factor` is out of range.
        FailedPreconditionError
            If the embedding is read-only.
        """
        upkeep.EmbeddingDecayCounts(self._handle, factor)

    def evict(self, unused_for: int) -> Array:
        """Remove the keys that training has not used lately. It needs `track_changes`.

        Parameters
        ----------
        unused_for : int
            A key stays if it was used in this many of the latest steps, or since.

        Returns
        -------
        numpy.ndarray
            The keys that were removed.

        Raises
        ------
        InvalidArgumentError
            If `unused_for` is negative.
        FailedPreconditionError
            If the embedding does not track changes, or is read-only.

        Examples
        --------
        >>> emb = mk.Embedding(1, optimizer=mk.optimizers.SGD(), track_changes=True)
        >>> for key in (7, 8, 9):
        ...     emb.apply_gradients(mk.SparseGradient([key], emb([key])))
        >>> emb.evict(unused_for=2)
        array([7])
        """
        reading.require_unmapped(self)
        keys = upkeep.EmbeddingEvict(self._handle, self._keys.dtype, unused_for)
        removed: Array = self._keys.to_array(keys)
        return removed

    def save_delta(self, path: str | bytes | os.PathLike[Any]) -> None:
        """Save what has changed since the last delta. It needs `track_changes`.

        The first delta holds all that has changed since the first `save`, pickle or copy. If a
        delta fails or is interrupted, the next one has its changes too.

        Parameters
        ----------
        path : str, bytes or path-like
            A new file, in a folder that exists.

        Raises
        ------
        AlreadyExistsError
            If anything is at `path`.
        FailedPreconditionError
            If the embedding does not track changes, has never been saved, or is read-only.
        OSError
            If the file cannot be written.

        Examples
        --------
        >>> emb = mk.Embedding(1, optimizer=mk.optimizers.SGD(), track_changes=True)
        >>> emb.save("base.safetensors")
        >>> emb.assign([7], [[1.5]])
        >>> emb.save_delta("1.safetensors")
        >>> served = mk.load("base.safetensors")
        >>> served.apply_delta("1.safetensors")
        >>> served.lookup(7)
        array([1.5], dtype=float32)
        """
        deltas.save(self, path)

    def apply_delta(self, path: str | bytes | os.PathLike[Any]) -> None:
        """Apply the next delta from the embedding that this one was loaded or copied from.

        Other threads see all of the delta or none of it. A delta that is refused changes nothing.

        Parameters
        ----------
        path : str, bytes or path-like
            What `save_delta` wrote. A copy for serving also takes a sharded embedding's folder.

        Raises
        ------
        FailedPreconditionError
            If the delta is out of order or of another base, or this embedding has been changed in
            another way, or is mapped.
        InvalidArgumentError
            If the file is not a delta, or has a row that this copy's dtype cannot serve.
        DataLossError
            If the file is damaged.
        """
        deltas.apply(self, deltas.read(self, path))

    def for_serving(self, dtype: DTypeLike | None = None) -> Embedding:
        """Make a read-only copy in this process, with no moments and no counters.

        Parameters
        ----------
        dtype : {float32, float16, int8, float64}, optional
            How its rows are stored; by default, in this embedding's dtype. With int8, each row has
            a scale, and a number is off by at most 1/254 of the row's largest. Lookups give
            float32, unless this is float64.

        Returns
        -------
        Embedding
            The copy. It supports `lookup` and `apply_delta`, and can be saved, mapped and used in
            PyTorch modules.

        Raises
        ------
        InvalidArgumentError
            If `dtype` is not one of those four, or cannot hold a row's numbers.

        Examples
        --------
        >>> emb = mk.Embedding(2, optimizer=mk.optimizers.Adam())
        >>> emb.assign([7], [[0.5, 1.5]])
        >>> emb.for_serving(mk.float16).lookup(7)
        array([0.5, 1.5], dtype=float32)
        """
        layout = Layout.of(self.dtype if dtype is None else dtype, "dtype")
        layout.require_dtype_in(serving.SERVING_DTYPES, "dtype", only_plain=True)
        copy = self._serving_copy(dtypes.storage_dtype(layout.dtype))
        copy._optimizer = saved_form.restore_optimizer(
            saved_form.describe_optimizer(self.optimizer)
        )
        return copy

    def _serving_copy(self, stored: np.dtype[Any]) -> Embedding:
        if hasattr(self, "_file"):
            self._file.verified_state()  # check a mapped file, so that damage is not copied
        store = serving.rows_for_serving(local_store(self), self._keys.dtype, stored)
        config = dataclasses.replace(
            self._config, dtype=store.dtype, min_count=1, max_size=None, track_changes=False
        )
        copy = Embedding._of_config(config, None, store)
        copy._names.update(self._names)
        return copy

    def _details(self) -> str:
        if type(self._handle) is not TensorSpec and self._handle.store.is_for_serving:
            return f", for serving as {self._handle.store.stored_dtype}"
        config = config_of(self)
        usual = {"min_count": 1, "max_size": None, "track_changes": False, "padding_key": None}
        given = {name: getattr(config, name) for name in usual}
        details = [f"{k}={v!r}" for k, v in given.items() if repr(v) != repr(usual[k])]
        return ", ".join(["", f"optimizer={self.optimizer}", *details])

    @classmethod
    def _saved_arrays(cls, state: State) -> list[SavedArray]:
        return saved_form.saved_arrays(state)

    @classmethod
    def _merged(cls, states: list[State], kept: list[Array]) -> tuple[State, Array | None]:
        return merging.merged_state(states, kept)

    def _state(self) -> State:
        return saved_form.state_of(self, history.new_save_id())

    def _restore(self, state: State) -> None:
        optimizer = saved_form.restore_optimizer(state.settings["optimizer"])
        store = saved_form.read_only_store(state)
        self._set_up(Config.of_state(state), optimizer, store, saved_form.rule_of(state))
        self._names = ColumnNames.of_settings(state.settings)
        saved_form.restore_rows(self, state)


def _checked_optimizer(optimizer: Optimizer | None) -> Optimizer | None:
    if not isinstance(optimizer, Optimizer | None):
        raise InvalidArgumentError(
            f"optimizer must be like mk.optimizers.Adagrad(0.1), got {optimizer!r:.60}"
        )
    return optimizer


# Pickles record a class's module, so give them the public one, which will not move.
Embedding.__module__ = "mapkit"
