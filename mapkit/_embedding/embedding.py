"""`mapkit.Embedding`. A sharded one is this class too, with another store behind its handle."""

import os
from typing import Any, NamedTuple

import numpy as np

from mapkit import optimizers
from mapkit._autodiff.sparse_gradient import KeyedSource, SparseGradient
from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array, DType, DTypeLike
from mapkit._base.messages import naming_memory
from mapkit._embedding import saved_form
from mapkit._kernels.trainable import MODES
from mapkit._lookup.layout import INT64, Layout, own
from mapkit._lookup.mutable import WritableTable
from mapkit._lookup.saved_form import can_be_mapped
from mapkit._native.embedding.row_math import bags_of_rows
from mapkit._native.recorder import recording, watch_in_every_tape
from mapkit._native.tensor import Tensor
from mapkit._saving.state import SavedArray, State
from mapkit._shapes import is_integer
from mapkit._stores.embedding import EmbeddingTable
from mapkit._stores.protocols import RowStore
from mapkit._tensor.inference import TensorSpec, is_inferring, validate
from mapkit.errors import FailedPreconditionError, InvalidArgumentError
from mapkit.generated import trainable as ops

# The constructor's arguments that go straight to AnonymousEmbedding, and the reader of each.
_SETTINGS = {
    "init_std": attrs.read_float,
    "seed": attrs.read_int,
    "min_count": attrs.read_int,
    "max_size": lambda value, name: None if value is None else attrs.read_int(value, name),
    "counters": attrs.read_int,
}


class Bags(NamedTuple):
    """How a lookup adds up its rows."""

    row_splits: Any
    weights: Any
    mode: str


class Embedding(KeyedSource, WritableTable, kind="Embedding"):
    """A trainable row of `dim` numbers for each key, made when the key is first seen.

    A new row depends only on `seed` and the key. A key is admitted by its `min_count`th occurrence,
    and beyond `max_size` keys the least recently used are evicted.
    """

    __slots__ = ("_optimizer", "_settings")

    def __init__(
        self,
        dim: int,
        key_dtype: DTypeLike = dtypes.int64,
        *,
        optimizer: optimizers._Optimizer,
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
        key_dtype: DTypeLike,
        dtype: DTypeLike,
        optimizer: optimizers._Optimizer,
        **settings: Any,
    ) -> None:
        """The constructor, for rows that live in `store`, or else in a new one."""
        self._optimizer = _checked_optimizer(optimizer)
        if settings["max_size"] == -1:  # which the op takes for no limit
            raise InvalidArgumentError("max_size must be at least 1, or None; got -1")
        self._keys = Layout.of(key_dtype, "key_dtype")
        self._values = Layout.of(dtype, "dtype", (attrs.read_int(dim, "dim"),))
        self._settings: dict[str, Any] = {
            name: read(settings[name], name) for name, read in _SETTINGS.items()
        }
        form: tuple[Any, ...] = self.key_dtype, self.dtype, self.dim, optimizer._name.encode()
        if store is None:
            self._handle = ops.AnonymousEmbedding(*form, **self._settings)
        else:
            validate(ops.AnonymousEmbedding, *form, *self._settings.values())
            self._handle = EmbeddingTable(form[0], form[1], form[2], form[3], store)

    def _arguments(self) -> dict[str, Any]:
        """Those that make an empty embedding like this one."""
        form = {"dim": self.dim, "key_dtype": self._keys.name, "dtype": self.dtype.name}
        return {"optimizer": self.optimizer, **self._settings, **form}

    @property
    def dim(self) -> int:
        return self._values.shape[0]

    @property
    def dtype(self) -> DType:
        return self._values.dtype

    @property
    def optimizer(self) -> optimizers._Optimizer:
        """It may be replaced by another of its kind."""
        return self._optimizer

    @optimizer.setter
    def optimizer(self, optimizer: optimizers._Optimizer) -> None:
        if _checked_optimizer(optimizer)._name != self._optimizer._name:
            raise InvalidArgumentError(
                "An embedding's optimizer cannot be changed for another kind: its rows have the "
                f"moments of {type(self._optimizer).__name__}, not {type(optimizer).__name__}"
            )
        self._optimizer = optimizer

    def __call__(
        self, keys: Any, *, row_splits: Any = None, mode: str = "mean", weights: Any = None
    ) -> Tensor:
        """The keys' rows, or with `row_splits` those of their bags, for a tape to follow.

        New keys are admitted. Bag i is `keys[row_splits[i]:row_splits[i + 1]]`.
        """
        keys, bags = (
            self._keys.storable(keys, "keys", "keys"),
            self._bags(row_splits, mode, weights),
        )
        if recording and not is_inferring():
            watch_in_every_tape(self._handle)
            keys, bags = owned(keys, bags)
        return self._find(keys, bags, admit=True)

    def lookup(  # type: ignore[override]  # it has bags, and no default
        self, keys: Any, *, row_splits: Any = None, mode: str = "mean", weights: Any = None
    ) -> Array:
        """As a call, but it changes nothing and gives an array. An unknown key's row is zeros."""
        batch, bags = self._keys.query(keys), self._bags(row_splits, mode, weights)
        if batch.absent is None or is_inferring():
            return self._values.to_array(self._find(batch.tensor, bags, admit=False))
        validate(self._find, batch.tensor, bags, False)
        rows = self._find(batch.tensor, None, admit=False)._array
        with naming_memory("looking keys up"):
            rows[batch.absent] = 0  # placeholders stood for these keys
            if bags is None:
                return rows
            how = bags.row_splits._array, bags.weights._array, MODES[os.fsencode(bags.mode)]
            return bags_of_rows(lambda: rows, self.dim, np.arange(len(rows)), *how)[0]

    def apply_gradients(self, gradient: SparseGradient, *, lr: float | None = None) -> None:
        """One step of the optimizer, at its rate or at `lr`. Keys that are absent are skipped."""
        if not isinstance(gradient, SparseGradient):
            hint = ": the target did not depend on this embedding" * (gradient is None)
            raise InvalidArgumentError(f"Expected a SparseGradient, got {gradient!r:.60}{hint}")
        keys = self._keys.storable(gradient._keys, "keys", "keys")
        values = self._values.storable(gradient.values, "gradients", "rows")
        self.optimizer._step(self._handle, keys, values, self.optimizer.lr if lr is None else lr)

    def assign(self, keys: Any, rows: Any) -> None:
        """Set the keys' rows, admitting them at once. The moments of a key that is there stay."""
        self._insert(keys, rows, "rows")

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
            saved_form.restore_rows(state, self._handle, self._keys.storable)


def owned(keys: Tensor, bags: Bags | None) -> tuple[Tensor, Bags | None]:
    """Copies for a gradient to keep. Make them before the read: a failure must admit no key."""
    return own(keys), bags and bags._replace(weights=own(bags.weights))


def _checked_optimizer(optimizer: optimizers._Optimizer) -> optimizers._Optimizer:
    if not isinstance(optimizer, optimizers._Optimizer):
        raise InvalidArgumentError(
            f"optimizer must be like mk.optimizers.Adagrad(0.1), got {optimizer!r:.60}"
        )
    return optimizer


Embedding.__module__ = "mapkit"  # pickles name a class by its module, and only that one will stay
