"""`mapkit.Embedding`. A sharded one is this class too, with other entries behind its handle."""

import functools
import os
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from mapkit import optimizers
from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array, DType, DTypeLike
from mapkit._base.messages import naming_memory
from mapkit._embedding.gradient import Part, Read, SparseGradient, merged, read_rule
from mapkit._kernels.trainable import MODES
from mapkit._lookup.layout import INT64, Layout
from mapkit._lookup.mutable import WritableTable
from mapkit._native.embedding.row_math import bags_of_rows
from mapkit._native.recorder import is_recorded, record, recording, watch_in_every_tape
from mapkit._native.tensor import Tensor, adopt
from mapkit._saving.state import State
from mapkit._shapes import is_integer
from mapkit._tensor.inference import TensorSpec, eval_shape, is_inferring
from mapkit._tensor.nests import KeyedSource
from mapkit.errors import FailedPreconditionError, InvalidArgumentError
from mapkit.generated import trainable as ops


class Embedding(KeyedSource, WritableTable, kind="Embedding"):
    """A trainable row of `dim` numbers for each key, made when the key is first seen.

    A new row depends only on `seed` and the key. A key is admitted by its `min_count`th occurrence,
    and beyond `max_size` keys the least recently used are evicted.
    """

    __slots__ = ("_optimizer", "_settings")
    _is_sharded = False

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
        self._optimizer = _checked_optimizer(optimizer)
        if max_size == -1:  # which the op takes for no limit
            raise InvalidArgumentError("max_size must be at least 1, or None; got -1")
        self._keys = Layout.of(key_dtype, "key_dtype")
        self._values = Layout.of(dtype, "dtype", (attrs.read_int(dim, "dim"),))
        self._settings: dict[str, Any] = {
            "init_std": attrs.read_float(init_std, "init_std"),
            "seed": attrs.read_int(seed, "seed"),
            "min_count": attrs.read_int(min_count, "min_count"),
            "max_size": None if max_size is None else attrs.read_int(max_size, "max_size"),
            "counters": attrs.read_int(counters, "counters"),
        }
        self._handle = ops.AnonymousEmbedding(
            self.key_dtype, self.dtype, dim, optimizer._name, **self._settings
        )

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
        read = self._read(self._keys.storable(keys, "keys"), row_splits, mode, weights)
        if not recording or is_inferring() or not watch_in_every_tape(self._tape_source):
            return self._find(read, admit=True)
        source, kept = self._tape_source, read.kept()  # first: a failure must admit no key
        found, rows = self._find_for_backward(kept, True, is_recorded(read.weights))
        record(read_rule, (source, read.weights), found, source, kept, rows)
        return found

    def _find_for_backward(
        self, read: Read, admit: bool, weights_learn: bool
    ) -> tuple[Tensor, Tensor | None]:
        """The result, and the very rows that it came from if the weights' gradient needs them."""
        if not weights_learn:
            return self._find(read, admit), None
        eval_shape(self._find, read, admit)  # for its checks, before any key is admitted
        fetch = functools.cache(lambda: self._find(Read(read.keys), admit))
        bags = adopt(self._bags(lambda: fetch()._array, read)[0])
        bags._residual = fetch()._residual
        return bags, fetch()

    def _bags(self, fetch_rows: Callable[[], Array], read: Read) -> tuple[Array, Array]:
        bags = read.row_splits._array, read.weights._array, MODES[os.fsencode(read.mode)]
        with naming_memory("adding up bags"):
            return bags_of_rows(fetch_rows, self.dim, np.arange(read.keys.size), *bags)

    def lookup(  # type: ignore[override]  # it has bags, and no default
        self, keys: Any, *, row_splits: Any = None, mode: str = "mean", weights: Any = None
    ) -> Array:
        """As a call, but it changes nothing and gives an array. An unknown key's row is zeros."""
        batch = self._keys.query(keys)
        read = self._read(batch.tensor, row_splits, mode, weights)
        if batch.absent is None or is_inferring():
            return self._values.to_array(self._find(read, admit=False))
        eval_shape(self._find, read, False)  # for its checks
        rows = self._find(Read(read.keys), admit=False)._array
        with naming_memory("looking keys up"):
            rows[batch.absent] = 0  # placeholders stood for these keys
        return rows if read.row_splits is None else self._bags(lambda: rows, read)[0]

    def apply_gradients(self, gradient: SparseGradient, *, lr: float | None = None) -> None:
        """One step of the optimizer, at its rate or at `lr`. Keys that are absent are skipped."""
        if not isinstance(gradient, SparseGradient):
            hint = ": the target did not depend on this embedding" * (gradient is None)
            raise InvalidArgumentError(f"Expected a SparseGradient, got {gradient!r:.60}{hint}")
        keys = self._keys.storable(gradient._keys, "the gradient's keys")
        values = self._values.storable(gradient.values, "the gradient's values")
        try:
            self._step(keys, values, self.optimizer.lr if lr is None else lr)
        except InvalidArgumentError as error:
            self._values.explain(error, values, "gradients", "rows")
            raise

    def _read(self, keys: Any, row_splits: Any, mode: str, weights: Any) -> Read:
        if row_splits is None:
            if weights is not None or not (mode is None or mode == "mean"):
                raise InvalidArgumentError("mode and weights are for bags: give row_splits too")
            return Read(keys)
        splits = row_splits._array if isinstance(row_splits, Tensor) else row_splits
        if isinstance(splits, TensorSpec) and is_integer(splits.dtype):
            splits = TensorSpec(splits.shape, dtypes.int64)
        factors = Layout(self.dtype).storable(1.0 if weights is None else weights, "weights")
        return Read(
            keys, INT64.kept(splits, "row_splits"), factors, "mean" if mode is None else mode
        )

    def _gradient_from(self, parts: list[Part]) -> SparseGradient:
        return SparseGradient._of(self._keys, *merged(parts))

    def assign(self, keys: Any, rows: Any) -> None:
        """Set the keys' rows, admitting them at once. The moments of a key that is there stay."""
        self._insert(keys, rows, "rows")

    @property
    def _tape_source(self) -> Tensor:
        return self.resource_handle

    def _find(self, read: Read, admit: bool) -> Tensor:
        if admit and hasattr(self, "_file"):
            raise FailedPreconditionError(
                f"{self._entries.source} is mapped read-only; use lookup(), or eval() in torch"
            )
        if read.row_splits is None:
            return ops.EmbeddingLookup(self._handle, read.keys, self.dtype, admit)
        return ops.EmbeddingBags(self._handle, *read, admit)

    def _step(self, keys: Any, gradients: Any, lr: float) -> None:
        self.optimizer._step(self._handle, keys, gradients, lr)

    def _become(self, other: "Embedding") -> None:
        """Take over all that it has but its optimizer, for those who hold this object."""
        self._values, self._settings, self._handle = other._values, other._settings, other._handle
        if hasattr(self, "_file"):
            del self._file

    def _details(self) -> str:
        bounds = {"min_count": 1, "max_size": None}
        given = [f", {k}={self._settings[k]}" for k, v in bounds.items() if self._settings[k] != v]
        return f", optimizer={self.optimizer}" + "".join(given)

    def _state(self) -> State:
        from mapkit._embedding.saved_form import describe_optimizer, put_rows

        optimizer = describe_optimizer(self.optimizer)
        state = State(self._kind, {"optimizer": optimizer, **self._settings})
        state.settings |= {"dim": self.dim, "key_dtype": self._keys.name, "dtype": self.dtype.name}
        put_rows(state, self._handle)
        self._check_text(state)
        return state

    @classmethod
    def _from_state(cls, state: State) -> Self:
        from mapkit._embedding.saved_form import restore_optimizer, restore_rows
        from mapkit._lookup.saved_form import can_be_mapped

        names = "dim", "key_dtype", "dtype", "init_std", "seed", "min_count", "max_size", "counters"
        settings = {name: state.settings[name] for name in names}
        if settings["min_count"] != 1:
            state.require("counters", dtypes.uint16, (state.count("counters"),))
        is_mapped = state.mapped_from is not None and can_be_mapped(state)
        serving: dict[str, Any] = {"counters": 1} if is_mapped else {}  # which has no use for them
        self = cls.__new__(cls)
        optimizer = restore_optimizer(state.settings["optimizer"])
        Embedding.__init__(self, optimizer=optimizer, **(settings | serving))
        self._settings["counters"] = state.count("counters")
        restore_rows(state, self._handle, self._keys.storable, is_mapped)
        return self


def _checked_optimizer(optimizer: optimizers._Optimizer) -> optimizers._Optimizer:
    if not isinstance(optimizer, optimizers._Optimizer):
        raise InvalidArgumentError(
            f"optimizer must be like mk.optimizers.Adagrad(0.1), got {optimizer!r:.60}"
        )
    return optimizer


Embedding.__module__ = "mapkit"  # pickles name a class by its module, and only that one will stay
