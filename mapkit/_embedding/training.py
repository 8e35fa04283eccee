"""The internals of an embedding that another framework, such as PyTorch, needs to train it."""

from typing import Any

from mapkit._autodiff.op_rules.trainable import LookupGradient
from mapkit._autodiff.tape import GradientTape
from mapkit._base.dtypes import Array
from mapkit._embedding.embedding import Embedding, owned, splits_of
from mapkit._lookup.inputs import read_keys


class Lookup:
    """One read of an embedding, with its arguments converted and copied."""

    def __init__(
        self, table: Embedding, keys: Any, row_splits: Any, mode: str, weights: Any, admit: bool
    ) -> None:
        batch = read_keys(table._keys, keys, takes_floats=not admit)
        row_splits = splits_of(batch, row_splits)
        # Only `Embedding.lookup` reads a batch with nulls, and it has no gradient.
        self.is_differentiable = admit or batch.absent is None
        keys = table._keys.storable(batch, "input") if admit else batch.tensor
        self._keys, self._bags = owned(keys, table._bags(row_splits, mode, weights))
        self._table, self._admit = table, admit

    def run(self, weights_learn: bool) -> tuple[Array, LookupGradient]:
        """Return the rows or bags, and the object that computes their gradients."""
        if weights_learn and self._bags:
            # The weights' gradient needs the rows, which the op keeps only if a tape is watching.
            with GradientTape() as tape:
                tape.watch(self._bags.weights)
                found = self._table._find(self._keys, self._bags, self._admit)
        else:
            found = self._table._find(self._keys, self._bags, self._admit)
        return found._array, LookupGradient(found, self._keys, *(self._bags or ()))
