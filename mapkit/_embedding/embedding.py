"""The embedding whose rows are in this process."""

import dataclasses
from typing import Any, Self

import numpy as np

from mapkit import _attrs as attrs
from mapkit import _dtypes as dtypes
from mapkit import optimizers
from mapkit._dtypes import DTypeLike
from mapkit._embedding.gradient import Read
from mapkit._embedding.reading import Trainable
from mapkit._lookup.layout import Layout
from mapkit._lookup.mutable import Removing
from mapkit._native.tensor import Tensor
from mapkit._saving.state import State
from mapkit.errors import FailedPreconditionError, InvalidArgumentError
from mapkit.generated import table_access
from mapkit.generated import trainable as ops

_OPTIMIZERS = {name: getattr(optimizers, name) for name in optimizers.__all__}


class Embedding(Trainable, Removing, kind="Embedding"):  # type: ignore[misc]  # its own lookup
    """A trainable row of `dim` numbers for each key, made when the key is first seen.

    A new row depends only on `seed` and the key. A key is admitted by its `min_count`th occurrence,
    and beyond `max_size` keys the least recently used are evicted.
    """

    __slots__ = ("_settings", "optimizer")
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
        if not isinstance(optimizer, optimizers._Optimizer):
            raise InvalidArgumentError(
                f"optimizer must be like mk.optimizers.Adagrad(0.1), got {optimizer!r:.60}"
            )
        if max_size == -1:  # which the op takes for no limit
            raise InvalidArgumentError("max_size must be at least 1, or None; got -1")
        self.optimizer = optimizer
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

    def assign(self, keys: Any, rows: Any) -> None:
        """Set the keys' rows, admitting them at once. The moments of a key that is there stay."""
        pair = self._keys.storable(keys, "keys"), self._values.storable(rows, "rows")
        table_access.LookupTableInsertV2(self._handle, *pair)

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
        from mapkit._embedding.saved_rows import put_rows

        kind = next((k for k, each in _OPTIMIZERS.items() if isinstance(self.optimizer, each)), "")
        rule = _OPTIMIZERS.get(kind)
        if rule is None or rule._name.encode() != self._handle.optimizer:
            raise InvalidArgumentError(
                "An embedding's optimizer cannot be changed for another kind"
            )
        rates = {
            f.name: np.asarray(getattr(self.optimizer, f.name), float).tolist()
            for f in dataclasses.fields(rule)
        }
        rule(**rates)  # what is saved must load
        state = State(self._kind, {"optimizer": {"class": kind, **rates}, **self._settings})
        state.settings |= {"dim": self.dim, "key_dtype": self._keys.name, "dtype": self.dtype.name}
        put_rows(state, self._handle)
        self._check_text(state)
        return state

    @classmethod
    def _from_state(cls, state: State) -> Self:
        from mapkit._embedding.saved_rows import restore_rows
        from mapkit._saving.entries import can_be_mapped

        names = "dim", "key_dtype", "dtype", "init_std", "seed", "min_count", "max_size", "counters"
        settings, rates = (
            {name: state.settings[name] for name in names},
            dict(state.settings["optimizer"]),
        )
        if settings["min_count"] != 1:
            state.require("counters", dtypes.uint16, (state.count("counters"),))
        if "betas" in rates:
            rates["betas"] = tuple(rates["betas"])
        is_mapped = state.mapped_from is not None and can_be_mapped(state)
        serving: dict[str, Any] = {"counters": 1} if is_mapped else {}  # which has no use for them
        self = cls.__new__(cls)
        optimizer = _OPTIMIZERS[rates.pop("class")](**rates)
        Embedding.__init__(self, optimizer=optimizer, **(settings | serving))
        self._settings["counters"] = state.count("counters")
        restore_rows(state, self._handle, self._keys.storable, is_mapped)
        return self


Embedding.__module__ = "mapkit"  # pickles name a class by its module, and only that one will stay
