"""`mapkit.Embedding`. A sharded embedding uses this class too, with a remote store."""

from __future__ import annotations

import os
from typing import Any, cast

import numpy as np

from mapkit._autodiff.sparse_gradient import KeyedSource, SparseGradient
from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array, DType, DTypeLike, KeyDTypeLike
from mapkit._base.messages import naming_memory
from mapkit._embedding import saved_form, serving
from mapkit._embedding.bags import (
    Bags,
    Padding,
    kept_keys,
    owned,
    splits_after,
    splits_of,
    trainable,
    unknown_among,
)
from mapkit._embedding.saving import SavedRows
from mapkit._embedding.upkeep import SETTINGS, check_max_size
from mapkit._kernels.trainable import MODES
from mapkit._lookup.inputs import read_keys, storable_keys
from mapkit._lookup.layout import INT64, Layout
from mapkit._lookup.mutable import WritableTable
from mapkit._native.embedding.row_math import bags_of_rows
from mapkit._native.recorder import recording, watch_in_every_tape
from mapkit._native.tensor import Tensor, adopt
from mapkit._shapes import is_integer
from mapkit._stores.embedding import EmbeddingTable
from mapkit._stores.protocols import RowStore
from mapkit._tensor.batch import Batch
from mapkit._tensor.column import select
from mapkit._tensor.inference import TensorSpec, is_inferring, validate
from mapkit._tensor.ragged import is_list_column, ragged
from mapkit.errors import InvalidArgumentError
from mapkit.generated import dtype_sets, table_access
from mapkit.generated import embedding_upkeep as upkeep
from mapkit.generated import trainable as ops
from mapkit.optimizers import SGD, Adagrad, Adam, _Optimizer

_MEAN, _DEFAULT_SEED = attrs.DefaultStr("mean"), attrs.DefaultInt(0)


class Embedding(KeyedSource, SavedRows, kind="Embedding"):
    """A trainable embedding table that grows a row for each new id or string.

    Call it to read rows for training, and use `lookup` to read them without changing anything.

    Parameters
    ----------
    dim : int
        The length of a row.
    key_dtype : dtype, default int64
        The dtype of the keys, such as `mk.int64` or `str`.
    optimizer : SGD, Adagrad or Adam
        The update rule, from `mapkit.optimizers`.
    dtype : {float32, float64}, default float32
        The dtype of the rows.
    init_std : float, default 0.01
        The standard deviation of the truncated normal distribution of new rows.
    seed : int, default 0
        A new row depends only on this seed and its key.
    min_count : int, default 1
        A key is admitted, and gets a row, by this occurrence. Until then it reads as zeros.
    max_size : int, optional
        The largest number of rows. Beyond it, the least recently used keys are evicted.
    counters : int, default 2**23
        The size of the count-min sketch behind `min_count`. With too few counters for the
        distinct keys, some keys are admitted early.
    padding_key : key, optional
        A key that stands for no key. Like a null, it reads as zeros, is never admitted, gets no
        gradient and does not count in a bag.
    track_changes : bool, default False
        Note when each row is used or changed, which `evict` and deltas need.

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

    __slots__ = ("_has_default_seed",)
    _optimizer: SGD | Adagrad | Adam

    def __init__(
        self,
        dim: int,
        key_dtype: KeyDTypeLike = dtypes.int64,
        *,
        optimizer: SGD | Adagrad | Adam,
        dtype: DTypeLike = dtypes.float32,
        init_std: float = 0.01,
        seed: int = _DEFAULT_SEED,
        min_count: int = 1,
        max_size: int | None = None,
        counters: int = 1 << 23,
        padding_key: Any = None,
        track_changes: bool = False,
    ) -> None:
        settings = dict(zip(SETTINGS, (init_std, seed, min_count, max_size, counters), strict=True))
        self._set_up(None, dim, key_dtype, dtype, optimizer, padding_key, track_changes, **settings)

    def _set_up(
        self,
        store: RowStore | None,
        dim: int,
        key_dtype: KeyDTypeLike,
        dtype: DTypeLike,
        optimizer: SGD | Adagrad | Adam,
        padding_key: Any = None,
        track_changes: bool = False,
        **settings: Any,
    ) -> None:
        """Initialize the embedding over `store`, or over a new local store if that is None."""
        self._optimizer = _checked_optimizer(optimizer)
        check_max_size(settings["max_size"])
        self._keys = Layout.of(key_dtype, "key_dtype")
        self._values = Layout.of(dtype, "dtype", (attrs.read_int(dim, "dim"),))
        self._values.among(dtype_sets.real, "dtype")
        self._check_dtypes()
        self._settings = {name: read(settings[name], name) for name, read in SETTINGS.items()}
        self._has_default_seed = settings["seed"] is _DEFAULT_SEED
        self._padding = (
            None if padding_key is None else Padding(self._keys, padding_key, "padding_key")
        )
        track_changes = attrs.read_bool(track_changes, "track_changes")
        form: tuple[Any, ...] = self._keys.dtype, self.dtype, self.dim, optimizer._name.encode()
        if store is None:
            self._handle = ops.AnonymousEmbedding(*form, **self._settings)
            if track_changes:
                upkeep.EmbeddingTrackChanges(self._handle)
        else:
            validate(ops.AnonymousEmbedding, *form, *self._settings.values())
            self._handle = EmbeddingTable(form[0], form[1], form[2], form[3], store)
        if track_changes:
            self._settings["track_changes"] = True
        if not is_inferring():
            self._default = adopt(self._handle.zeros)

    def _arguments(self) -> dict[str, Any]:
        """The constructor arguments for an empty embedding with the same settings."""
        form = {"dim": self.dim, "key_dtype": self._keys.spelling, "dtype": self.dtype.name}
        padding = {"padding_key": Batch(self._padding.tensor)} if self._padding else {}
        return {"optimizer": self.optimizer, **self._settings, **form, **padding}

    @property
    def padding_key(self) -> Any:
        """The key that stands for no key, or None."""
        return self._padding and self._padding.key

    @property
    def dim(self) -> int:
        """The length of a row."""
        return self._values.shape[0]

    @property
    def dtype(self) -> DType:
        """The dtype of the rows."""
        return self._values.dtype

    @property
    def optimizer(self) -> SGD | Adagrad | Adam:
        """The optimizer. It may be replaced, but only by another of the same class."""
        return self._optimizer

    @optimizer.setter
    def optimizer(self, optimizer: SGD | Adagrad | Adam) -> None:
        if _checked_optimizer(optimizer)._name != self._optimizer._name:
            raise InvalidArgumentError(
                "An embedding's optimizer cannot be changed for another kind: its rows have the "
                f"moments of {_kind(self._optimizer)}, not {_kind(optimizer)}"
            )
        self._optimizer = optimizer

    def __call__(
        self, keys: Any, *, row_splits: Any = None, mode: str = _MEAN, weights: Any = None
    ) -> Tensor:
        """Read rows for training: admit new keys, and record the read on any running tape.

        Parameters
        ----------
        keys : array_like
            Keys, in any shape. Ragged rows are bags. A null is taken for padding.
        row_splits : array_like of int, optional
            Groups a vector of keys into bags: bag `i` is `keys[row_splits[i]:row_splits[i + 1]]`.
        mode : {"mean", "sum", "sqrtn"}, default "mean"
            A bag is the weighted sum of its rows. "mean" divides that by the sum of the weights,
            and "sqrtn" by the root of the sum of their squares. An empty bag is zeros.
        weights : array_like, optional
            The weight of each key in its bag. The default is 1.

        Returns
        -------
        Tensor
            A row for each key or, with `row_splits`, for each bag.

        Raises
        ------
        InvalidArgumentError
            If a key does not fit the dtype, the bags are invalid, or the batch has
            more than `max_size` distinct keys.
        FailedPreconditionError
            If the embedding was loaded with `mmap=True`.
        """
        batch = read_keys(self._keys, _as_rows(keys, mode, weights), takes_floats=True)
        keys = trainable(self._keys, batch)
        bags = self._bags(splits_of(batch, row_splits), mode, weights)
        shape = None
        if (kept := kept_keys(batch, self._padding)) is not None:
            if bags is None:  # each key becomes a bag, which is empty if it is padding
                shape = (*keys.shape, self.dim)
                with naming_memory("leaving padding out"):
                    splits = np.arange(keys.size + 1)
                    keys, bags = select(keys, splits[:-1]), self._bags(splits, "sum", None)
            keys, bags = self._only(kept, keys, bags)
        if recording and not is_inferring():
            watch_in_every_tape(self._handle)
            keys, bags = owned(keys, bags)
        found = self._find(keys, bags, admit=True)
        return found if shape is None else cast("Tensor", np.reshape(found, shape))

    def _only(self, kept: Array, keys: Tensor, bags: Any) -> tuple[Tensor, Bags]:
        """The same bags, with only these of their keys."""
        validate(self._find, keys, bags, False)
        with naming_memory("leaving padding out"):
            splits = adopt(splits_after(kept, bags.row_splits._array))
            weights = bags.weights[kept] if bags.weights.ndim else bags.weights
            return select(keys, kept), Bags(splits, weights, bags.mode)

    def lookup(  # type: ignore[override]  # it has bags, and no default
        self, keys: Any, *, row_splits: Any = None, mode: str = _MEAN, weights: Any = None
    ) -> Any:
        """Read rows without admitting keys or recording gradients.

        Parameters
        ----------
        keys : array_like
            Keys, in any shape. Ragged rows are bags. An unknown key reads as zeros. So do nulls
            and padding, which do not count in a bag.
        row_splits : array_like of int, optional
            Groups a vector of keys into bags: bag `i` is `keys[row_splits[i]:row_splits[i + 1]]`.
        mode : {"mean", "sum", "sqrtn"}, default "mean"
            A bag is the weighted sum of its rows. "mean" divides that by the sum of the weights,
            and "sqrtn" by the root of the sum of their squares. An empty bag is zeros.
        weights : array_like, optional
            The weight of each key in its bag. The default is 1.

        Returns
        -------
        numpy.ndarray
            A row for each key or, with `row_splits`, for each bag.

        Raises
        ------
        InvalidArgumentError
            If the keys do not fit the dtype, or the bags are invalid.

        Examples
        --------
        >>> emb = mk.Embedding(1, str, optimizer=mk.optimizers.SGD())
        >>> emb.assign(["a", "b"], [[2], [6]])
        >>> emb.lookup(["a", "b", "b"], row_splits=[0, 2, 3]).tolist()
        [[4.0], [6.0]]
        """
        batch = self._query(_as_rows(keys, mode, weights), by_category=row_splits is None)
        bags = self._bags(splits_of(batch, row_splits), mode, weights)
        if bags is None:
            return self._read(batch, None)
        batch = batch.decoded()._replace(rows=None)
        if (kept := kept_keys(batch, self._padding)) is not None:
            keys, bags = self._only(kept, batch.tensor, bags)
            batch = Batch(keys, unknown_among(batch, kept))
        return self._read(batch, bags)

    def _read(self, batch: Batch, bags: Bags | None) -> Any:
        if batch.absent is None or is_inferring():
            return batch.spread(self._values.to_array(self._find(batch.tensor, bags, admit=False)))
        validate(self._find, batch.tensor, bags, False)
        rows = self._find(batch.tensor, None, admit=False)._array
        with naming_memory("looking keys up"):
            # Null and out-of-range keys were looked up as placeholders, which may have rows.
            rows[batch.absent] = 0
            if bags is None:
                return batch.spread(rows)
            how = bags.row_splits._array, bags.weights._array, MODES[os.fsencode(bags.mode)]
            return bags_of_rows(lambda: rows, self.dim, np.arange(len(rows)), *how)[0]

    def _look_up_rows(self, keys: Any, default: Any) -> Any:
        return WritableTable.lookup(self, keys, default)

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
            If the embedding was loaded with `mmap=True`.

        Examples
        --------
        >>> emb = mk.Embedding(2, optimizer=mk.optimizers.SGD())
        >>> emb.assign([7], [[1, 1]])
        >>> emb.apply_gradients(mk.SparseGradient([7], [[2, 4]]), lr=0.25)
        >>> emb.lookup(7).tolist()
        [0.5, 0.0]
        """
        if not isinstance(gradient, SparseGradient):
            hint = ": the target did not depend on this embedding" * (gradient is None)
            raise InvalidArgumentError(f"Expected a SparseGradient, got {gradient!r:.60}{hint}")
        is_converted = gradient._layout is not None and gradient._layout.kind == self._keys.kind
        keys = storable_keys(self._keys, Batch(gradient._keys) if is_converted else gradient.keys)
        values = self._values.storable(gradient.values, "gradients", "rows")
        self.optimizer._step(self._handle, keys, values, self.optimizer.lr if lr is None else lr)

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
        keys, rows = storable_keys(self._keys, keys), self._values.storable(rows, "rows", "rows")
        if (kept := kept_keys(Batch(keys), self._padding)) is not None:
            validate(table_access.LookupTableInsertV2, self._handle, keys, rows)
            matrix = rows._array.reshape(-1, self.dim)
            if np.delete(matrix, kept, axis=0).any():
                raise InvalidArgumentError("The row of the padding key must be zeros")
            keys, rows = select(keys, kept), matrix[kept]
        table_access.LookupTableInsertV2(self._handle, keys, rows)

    def for_serving(self, dtype: DTypeLike = dtypes.float32) -> Embedding:
        """Make a read-only copy in this process, with no moments and no counters.

        Parameters
        ----------
        dtype : {float32, float16, int8, float64}, default float32
            How its rows are stored. With int8, each row has a scale, and a number is off by at most
            1/254 of the row's largest. Lookups give float32, unless this is float64.

        Returns
        -------
        Embedding
            It has `lookup`, and can be saved, mapped and put in the PyTorch modules.

        Raises
        ------
        InvalidArgumentError
            If `dtype` is another, or cannot hold a row.

        Examples
        --------
        >>> emb = mk.Embedding(2, optimizer=mk.optimizers.Adam())
        >>> emb.assign([7], [[0.5, 1.5]])
        >>> emb.for_serving(mk.float16).lookup(7)
        array([0.5, 1.5], dtype=float32)
        """
        layout = Layout.of(dtype, "dtype").among(serving.SERVING_DTYPES, "dtype", only_plain=True)
        stored, copy = dtypes.storage_dtype(layout.dtype), Embedding.__new__(Embedding)
        if hasattr(self, "_file"):
            self._file.verified_state()  # so that no damage is passed on
        with naming_memory("copying the rows"):
            store = serving.rows_for_serving(self._handle, stored)
        changed: dict[str, Any] = {
            "min_count": 1,
            "max_size": None,
            "track_changes": False,
            "dtype": store.dtype,
        }
        optimizer = saved_form.restore_optimizer(saved_form.describe_optimizer(self.optimizer))
        changed["optimizer"] = optimizer
        copy._set_up(store, **self._arguments() | changed)
        return copy

    def _bags(self, row_splits: Any, mode: str, weights: Any) -> Bags | None:
        if row_splits is None:
            if weights is not None or not (mode is None or mode == "mean"):
                raise InvalidArgumentError("mode and weights are for bags: give row_splits too")
            return None
        splits = row_splits._array if isinstance(row_splits, Tensor) else row_splits
        if isinstance(splits, TensorSpec) and is_integer(splits.dtype):
            splits = TensorSpec(splits.shape, dtypes.int64)
        factors = Layout(self.dtype).storable(
            1.0 if weights is None else weights, "weights", "rows"
        )
        return Bags(INT64.kept(splits, "row_splits"), factors, "mean" if mode is None else mode)

    def _find(self, keys: Any, bags: Bags | None, admit: bool) -> Tensor:
        if admit:
            self._require_unmapped()
        if bags is None:
            found = ops.EmbeddingLookup(self._handle, keys, self.dtype, admit)
        else:
            found = ops.EmbeddingBags(self._handle, keys, *bags, admit)
        if admit and type(found) is Tensor:
            self._warn_if_crowded()
        return found

    def _details(self) -> str:
        if type(self._handle) is not TensorSpec and self._handle.store.is_for_serving:
            return f", for serving as {self._handle.store.stored_dtype}"
        usual = {"min_count": 1, "max_size": None, "track_changes": None}
        given = [f", {k}={v}" for k, v in self._settings.items() if k in usual and v != usual[k]]
        padding = f", padding_key={self.padding_key!r}" if self._padding else ""
        return f", optimizer={self.optimizer}" + "".join(given) + padding


def _as_rows(keys: Any, mode: str, weights: Any) -> Any:
    """If bags were asked for, a list column is rows, even when those happen to be of one length."""
    wants_bags = mode is not _MEAN or weights is not None
    return ragged(keys) if wants_bags and is_list_column(keys) else keys


def _kind(optimizer: _Optimizer) -> str:
    return "row-wise " * getattr(optimizer, "rowwise", False) + type(optimizer).__name__


def _checked_optimizer(optimizer: SGD | Adagrad | Adam) -> SGD | Adagrad | Adam:
    if not isinstance(optimizer, _Optimizer):
        raise InvalidArgumentError(
            f"optimizer must be like mk.optimizers.Adagrad(0.1), got {optimizer!r:.60}"
        )
    return optimizer


# Pickles record a class's module, so give them the public one, which will not move.
Embedding.__module__ = "mapkit"
