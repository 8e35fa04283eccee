"""How any embedding is read and stepped, whether its rows are in this process or not."""

import os
from typing import Any, NoReturn

import numpy as np

from mapkit import _dtypes as dtypes
from mapkit._autodiff.structures import KeyedSource
from mapkit._dtypes import Array, DType
from mapkit._embedding.gradient import Part, Read, SparseGradient, merged
from mapkit._inference import TensorSpec, eval_shape, is_inferring
from mapkit._kernels.trainable import MODES
from mapkit._lookup.inputs import Batch
from mapkit._lookup.layout import Layout
from mapkit._native.recorder import is_recorded, record, recording, watch_in_every_tape
from mapkit._native.row_math import bags_of_rows
from mapkit._native.tensor import Tensor, adopt
from mapkit._shapes import is_integer
from mapkit.errors import InvalidArgumentError
from mapkit.optimizers import _Optimizer

_SPLITS = Layout(dtypes.int64)


class Trainable(KeyedSource):
    __slots__ = ()
    _keys: Layout
    _values: Layout
    optimizer: _Optimizer

    def _find(self, read: Read, admit: bool) -> Tensor:
        raise NotImplementedError

    def _step(self, keys: Any, gradients: Any, lr: float) -> None:
        raise NotImplementedError

    @property
    def dim(self) -> int:
        return self._values.shape[0]

    @property
    def dtype(self) -> DType:
        return self._values.dtype

    def __call__(
        self, keys: Any, *, row_splits: Any = None, mode: str = "mean", weights: Any = None
    ) -> Tensor:
        """The keys' rows, or with `row_splits` those of their bags, for a tape to follow.

        New keys are admitted. Bag i is `keys[row_splits[i]:row_splits[i + 1]]`.
        """
        read = self._read(self._keys.storable(keys, "keys"), row_splits, mode, weights)
        if not recording or is_inferring() or not watch_in_every_tape(self._tape_source):
            return self._find(read, admit=True)
        found, rows = self._find_for_backward(read, True, is_recorded(read.weights))
        source = self._tape_source
        record(_rule, (source, read.weights), found, source, read.kept(), rows)
        return found

    def _find_for_backward(
        self, read: Read, admit: bool, weights_learn: bool
    ) -> tuple[Tensor, Tensor | None]:
        """The result, and the very rows that it came from if the weights' gradient needs them."""
        if not weights_learn:
            return self._find(read, admit), None
        eval_shape(self._find, read, admit)  # for its checks, before any key is admitted
        rows = self._find(Read(read.keys), admit)
        return adopt(_bags(rows._array, read)), rows

    def lookup(
        self, keys: Any, *, row_splits: Any = None, mode: str = "mean", weights: Any = None
    ) -> Array:
        """As a call, but it changes nothing and gives an array. An unknown key's row is zeros."""
        batch = self._keys.query(keys)
        read = self._read(batch.tensor, row_splits, mode, weights)
        found = self._values.to_array(self._find(read, admit=False))
        return (
            found if batch.absent is None or is_inferring() else self._without(batch, read, found)
        )

    def apply_gradients(self, gradient: SparseGradient, *, lr: float | None = None) -> None:
        """One step of the optimizer, at its rate or at `lr`. Keys that are absent are skipped."""
        if not isinstance(gradient, SparseGradient):
            hint = ": the target did not depend on this embedding" * (gradient is None)
            raise InvalidArgumentError(f"Expected a SparseGradient, got {gradient!r:.60}{hint}")
        keys = self._keys.storable(gradient._keys, "the gradient's keys")
        values = self._values.storable(gradient.values, "the gradient's values")
        self._step(keys, values, self.optimizer.lr if lr is None else lr)

    def _read(self, keys: Any, row_splits: Any, mode: str, weights: Any) -> Read:
        if row_splits is None:
            if weights is not None:
                raise InvalidArgumentError("weights are for bags: give row_splits too")
            return Read(keys)
        splits = row_splits._array if isinstance(row_splits, Tensor) else row_splits
        if isinstance(splits, TensorSpec) and is_integer(splits.dtype):
            splits = TensorSpec(splits.shape, dtypes.int64)
        factors = Layout(self.dtype).storable(1.0 if weights is None else weights, "weights")
        return Read(
            keys, _SPLITS.kept(splits, "row_splits"), factors, "mean" if mode is None else mode
        )

    def _without(self, batch: Batch, read: Read, found: Array) -> Array:
        """Mends a result in which placeholders stood for keys that cannot be there."""
        assert batch.absent is not None
        if read.row_splits is None:
            found[batch.absent] = 0
            return found
        rows = self._find(Read(read.keys), admit=False)._array
        rows[batch.absent] = 0
        return _bags(rows, read)

    def _gradient_from(self, parts: list[Part]) -> SparseGradient:
        return SparseGradient._of(self._keys, *merged(parts))


def _bags(rows: Array, read: Read) -> Array:
    splits, weights, mode = read.row_splits._array, read.weights._array, os.fsencode(read.mode)
    return bags_of_rows(rows, np.arange(len(rows)), splits, weights, MODES[mode])


def _rule(result: Tensor, source: Tensor, read: Read, rows: Tensor | None) -> Any:
    def backward(gradient: Tensor) -> tuple[list[Part], Tensor | None]:
        slopes = None if rows is None else read.weights_gradient(rows, gradient)
        if slopes is not None and recording:
            record(lambda _: _refuse_second_order, (source, gradient, read.weights), slopes)
        return [read.rows_gradient(gradient)], slopes

    return backward


def _refuse_second_order(gradient: Tensor) -> NoReturn:
    raise TypeError("The gradient of a bag's weights cannot be differentiated again")
