"""`mapkit.Embedding`. A sharded embedding uses this class too, with a remote store."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

import numpy as np

from mapkit._autodiff.sparse_gradient import KeyedSource, SparseGradient
from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import DType, DTypeLike, KeyDTypeLike
from mapkit._base.messages import naming_memory
from mapkit._embedding import saved_form
from mapkit._kernels.trainable import MODES
from mapkit._lookup.inputs import read_keys, storable_keys
from mapkit._lookup.layout import INT64, Layout, own
from mapkit._lookup.mutable import WritableTable
from mapkit._lookup.saved_form import can_be_mapped
from mapkit._native.embedding.row_math import bags_of_rows
from mapkit._native.recorder import recording, watch_in_every_tape
from mapkit._native.tensor import Tensor, adopt
from mapkit._saving.state import SavedArray, State
from mapkit._shapes import is_integer
from mapkit._stores.embedding import EmbeddingTable
from mapkit._stores.protocols import RowStore
from mapkit._tensor.batch import Batch
from mapkit._tensor.inference import TensorSpec, is_inferring, validate
from mapkit._tensor.ragged import Ragged, is_list_column, ragged
from mapkit.errors import FailedPreconditionError, InvalidArgumentError
from mapkit.generated import dtype_sets, table_access
from mapkit.generated import trainable as ops
from mapkit.optimizers import SGD, Adagrad, Adam, _Optimizer

# The constructor's arguments that go straight to AnonymousEmbedding, and the reader of each.
_SETTINGS = {
    "init_std": attrs.read_float,
    "seed": attrs.read_int,
    "min_count": attrs.read_int,
    "max_size": lambda value, name: None if value is None else attrs.read_int(value, name),
    "counters": attrs.read_int,
}


class _Default(str):
    """A string whose identity shows that the caller left the argument out."""


_MEAN = _Default("mean")


class Bags(NamedTuple):
    """The arguments that group a lookup's rows into bags and pool them."""

    row_splits: Any
    weights: Any
    mode: str


class Embedding(KeyedSource, WritableTable, kind="Embedding"):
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

    __slots__ = ("_optimizer", "_settings")

    def __init__(
        self,
        dim: int,
        key_dtype: KeyDTypeLike = dtypes.int64,
        *,
        optimizer: SGD | Adagrad | Adam,
        dtype: DTypeLike = dtypes.float32,
        init_std: float = 0.01,
        seed: int = 0,
        min_count: int = 1,
        max_size: int | None = None,
        counters: int = 1 << 23,
    ) -> None:
        settings = dict(
            zip(_SETTINGS, (init_std, seed, min_count, max_size, counters), strict=True)
        )
        self._set_up(None, dim, key_dtype, dtype, optimizer, **settings)

    def _set_up(
        self,
        store: RowStore | None,
        dim: int,
        key_dtype: KeyDTypeLike,
        dtype: DTypeLike,
        optimizer: SGD | Adagrad | Adam,
        **settings: Any,
    ) -> None:
        """Initialize the embedding over `store`, or over a new local store if that is None."""
        self._optimizer = _checked_optimizer(optimizer)
        # The op would read -1 as no limit.
        if settings["max_size"] == -1:
            raise InvalidArgumentError("max_size must be at least 1, or None; got -1")
        self._keys = Layout.of(key_dtype, "key_dtype")
        self._values = Layout.of(dtype, "dtype", (attrs.read_int(dim, "dim"),))
        self._values.among(dtype_sets.real, "dtype")
        self._check_dtypes()
        self._settings: dict[str, Any] = {
            name: read(settings[name], name) for name, read in _SETTINGS.items()
        }
        form: tuple[Any, ...] = self._keys.dtype, self.dtype, self.dim, optimizer._name.encode()
        if store is None:
            self._handle = ops.AnonymousEmbedding(*form, **self._settings)
        else:
            validate(ops.AnonymousEmbedding, *form, *self._settings.values())
            self._handle = EmbeddingTable(form[0], form[1], form[2], form[3], store)
        if not is_inferring():
            self._default = adopt(self._handle.zeros)

    def _arguments(self) -> dict[str, Any]:
        """The constructor arguments for an empty embedding with the same settings."""
        form = {"dim": self.dim, "key_dtype": self._keys.spelling, "dtype": self.dtype.name}
        return {"optimizer": self.optimizer, **self._settings, **form}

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
                f"moments of {type(self._optimizer).__name__}, not {type(optimizer).__name__}"
            )
        self._optimizer = optimizer

    def __call__(
        self, keys: Any, *, row_splits: Any = None, mode: str = _MEAN, weights: Any = None
    ) -> Tensor:
        """Read rows for training: admit new keys, and record the read on any running tape.

        Parameters
        ----------
        keys : array_like
            Keys, in any shape. Ragged rows are bags.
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
            If a key is null or does not fit the dtype, the bags are invalid, or the batch has
            more than `max_size` distinct keys.
        FailedPreconditionError
            If the embedding was loaded with `mmap=True`.
        """
        batch = read_keys(self._keys, _as_rows(keys, mode, weights))
        keys = self._keys.storable(batch, "keys", "keys")
        bags = self._bags(splits_of(batch, row_splits), mode, weights)
        if recording and not is_inferring():
            watch_in_every_tape(self._handle)
            keys, bags = owned(keys, bags)
        return self._find(keys, bags, admit=True)

    def lookup(  # type: ignore[override]  # it has bags, and no default
        self, keys: Any, *, row_splits: Any = None, mode: str = _MEAN, weights: Any = None
    ) -> Any:
        """Read rows without admitting keys or recording gradients.

        Parameters
        ----------
        keys : array_like
            Keys, in any shape. Ragged rows are bags. An unknown or null key reads as zeros.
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
        if bags is not None:
            batch = batch.decoded()._replace(rows=None)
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
        table_access.LookupTableInsertV2(self._handle, keys, rows)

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
        if admit and hasattr(self, "_file"):
            raise FailedPreconditionError(
                f"{self._store.source} is mapped read-only; use lookup(), or eval() in torch"
            )
        if bags is None:
            return ops.EmbeddingLookup(self._handle, keys, self.dtype, admit)
        return ops.EmbeddingBags(self._handle, keys, *bags, admit)

    def _details(self) -> str:
        bounds = {"min_count": 1, "max_size": None}
        given = [f", {k}={self._settings[k]}" for k, v in bounds.items() if self._settings[k] != v]
        return f", optimizer={self.optimizer}" + "".join(given)

    @classmethod
    def _saved_arrays(cls, state: State) -> list[SavedArray]:
        return saved_form.saved_arrays(state)

    @classmethod
    def _merged_settings(cls, states: list[State]) -> dict[str, Any]:
        return states[0].settings | {"steps": max(state.count("steps") for state in states)}

    def _state(self) -> State:
        optimizer = saved_form.describe_optimizer(self.optimizer)
        state = State(self._kind, self._arguments() | {"optimizer": optimizer})
        saved_form.put_rows(state, self._handle)
        self._check_text(state)
        return state

    def _restore(self, state: State) -> None:
        arguments = {
            name: state.settings[name] for name in ("dim", "key_dtype", "dtype", *_SETTINGS)
        }
        arguments["optimizer"] = saved_form.restore_optimizer(state.settings["optimizer"])
        if state.mapped_from is not None and can_be_mapped(state):
            self._set_up(saved_form.map_rows(state), **arguments)
        else:
            self._set_up(None, **arguments)
            saved_form.restore_rows(state, self._handle, self._keys.checked)


def _as_rows(keys: Any, mode: str, weights: Any) -> Any:
    """If bags were asked for, a list column is rows, even when those happen to be of one length."""
    wants_bags = mode is not _MEAN or weights is not None
    return ragged(keys) if wants_bags and is_list_column(keys) else keys


def splits_of(batch: Batch, row_splits: Any) -> Any:
    """The row splits that were given, or else those of ragged keys."""
    if batch.rows is None:
        return row_splits
    if not isinstance(batch.rows, Ragged):
        raise InvalidArgumentError("An embedding takes no sparse tensor; pass its .values")
    if row_splits is not None:
        raise InvalidArgumentError("Ragged keys are bags already, so leave out row_splits")
    return batch.rows.row_splits


def owned(keys: Tensor, bags: Bags | None) -> tuple[Tensor, Bags | None]:
    """Copy the keys and weights, so that the backward pass sees no later change to them.

    Call this before the lookup, so that no key has been admitted if the copy fails.
    """
    return own(keys), bags and bags._replace(weights=own(bags.weights))


def _checked_optimizer(optimizer: SGD | Adagrad | Adam) -> SGD | Adagrad | Adam:
    if not isinstance(optimizer, _Optimizer):
        raise InvalidArgumentError(
            f"optimizer must be like mk.optimizers.Adagrad(0.1), got {optimizer!r:.60}"
        )
    return optimizer


# Pickles record a class's module, so give them the public one, which will not move.
Embedding.__module__ = "mapkit"
