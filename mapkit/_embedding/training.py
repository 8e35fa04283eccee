"""The internals of an embedding that another framework, such as PyTorch, needs to train it."""

from typing import Any

from mapkit._autodiff.op_rules.trainable import LookupGradient
from mapkit._autodiff.tape import GradientTape
from mapkit._base.dtypes import Array
from mapkit._embedding.embedding import Embedding, owned
from mapkit._saving.saveable import unpickle
from mapkit._saving.state import State
from mapkit._stores.embedding import Rows


class Lookup:
    """One read of an embedding, with its arguments converted and copied."""

    def __init__(
        self, table: Embedding, keys: Any, row_splits: Any, mode: str, weights: Any, admit: bool
    ) -> None:
        batch = table._keys.query(keys)
        # Only `Embedding.lookup` reads a batch with nulls, and it has no gradient.
        self.is_differentiable = admit or batch.absent is None
        keys = table._keys.storable(batch.whole("input"), "input") if admit else batch.tensor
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


def is_local(table: Embedding) -> bool:
    """False for a sharded embedding, whose rows no state dict holds."""
    return isinstance(table._store, Rows)


def state_of(table: Embedding) -> State:
    return table._sound_state().without_index()


def array_names(settings: dict[str, Any]) -> list[str]:
    """The names of the arrays that are saved with these settings."""
    arrays = Embedding._saved_arrays(State(Embedding._kind, settings))
    return [name for array in arrays for name in array.stored_names]


def load_state(
    table: Embedding, version: int, settings: dict[str, Any], arrays: dict[str, Array]
) -> None:
    """Replace the table's contents and settings in place, but keep its optimizer's rates."""
    loaded = unpickle(Embedding, version, settings, arrays)
    assert isinstance(loaded, Embedding)
    for what, saved, own in [
        ("dim", loaded.dim, table.dim),
        ("key dtype", loaded.key_dtype, table.key_dtype),
        ("optimizer", loaded.optimizer._name, table.optimizer._name),
    ]:
        if saved != own:
            raise ValueError(f"the checkpoint's {what} is {saved}, but the module's is {own}")
    table._values, table._settings, table._handle = loaded._values, loaded._settings, loaded._handle
    if hasattr(table, "_file"):
        del table._file
