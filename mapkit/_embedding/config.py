"""An embedding's settings."""

import os
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mapkit._base import attrs, dtypes
from mapkit._embedding.bags import Padding
from mapkit._inputs.column import Column
from mapkit._lookup.layout import Layout
from mapkit._saving.state import State
from mapkit._stores.embedding import FORMER_COUNTERS
from mapkit.errors import InvalidArgumentError
from mapkit.generated import dtype_sets


@dataclass(frozen=True)
class Config:
    """The constructor's arguments, apart from the optimizer. The ops check their ranges."""

    keys: Layout
    dim: int
    dtype: np.dtype[Any]
    init_std: float
    seed: int
    min_count: int
    max_size: int | None
    counters: int | None
    padding: Padding | None
    track_changes: bool

    @classmethod
    def of_arguments(
        cls,
        dim: Any,
        key_dtype: Any,
        dtype: Any,
        init_std: Any,
        seed: Any,
        min_count: Any,
        max_size: Any,
        counters: Any,
        padding_key: Any,
        track_changes: Any,
    ) -> Self:
        keys = Layout.of(key_dtype, "key_dtype").require_dtype_in(dtype_sets.table_key, "key_dtype")
        values = Layout.of(dtype, "dtype").require_dtype_in(
            dtype_sets.real, "dtype", only_plain=True
        )
        return cls(
            keys,
            attrs.read_int(dim, "dim"),
            dtypes.storage_dtype(values.dtype),
            attrs.read_float(init_std, "init_std"),
            read_seed(seed),
            attrs.read_int(min_count, "min_count"),
            read_limit(max_size, "max_size"),
            read_limit(counters, "counters"),
            None if padding_key is None else Padding(keys, padding_key, "padding_key"),
            attrs.read_bool(track_changes, "track_changes"),
        )

    @classmethod
    def of_state(cls, state: State) -> Self:
        settings, padding_key = state.settings, None
        if settings.get("has_padding_key"):
            key_dtype = Layout.of(settings["key_dtype"], "key_dtype").dtype
            padding_key = Column.of_tensor(state.copy_of("padding_key", key_dtype, ()))
        # Formats 1 to 3 always saved a number of counters. Read their default as "not given".
        is_default = "rule" not in settings and settings["counters"] == FORMER_COUNTERS
        return cls.of_arguments(
            settings["dim"],
            settings["key_dtype"],
            settings["dtype"],
            settings["init_std"],
            attrs.read_int(settings["seed"], "seed"),
            settings["min_count"],
            settings["max_size"],
            None if is_default else settings["counters"],
            padding_key,
            settings.get("track_changes", False),
        )

    def settings(self) -> dict[str, Any]:
        """The settings for a saved file. The padding key is saved separately, as an array."""
        plain = {k: v for k, v in vars(self).items() if k not in ("keys", "dtype", "padding")}
        names = {"key_dtype": self.keys.spelling, "dtype": self.dtype.name}
        return plain | names | {"has_padding_key": self.padding is not None}

    def attrs(self, optimizer: bytes) -> tuple[Any, ...]:
        """The arguments of AnonymousEmbedding."""
        form = self.keys.dtype, self.dtype, self.dim, optimizer
        return *form, self.init_std, self.seed, self.min_count, self.max_size, self.counters

    @property
    def padding_key(self) -> Any:
        return self.padding and self.padding.key


def read_seed(seed: Any) -> int:
    """Read a seed, or draw one from the system if it is None."""
    return (
        int.from_bytes(os.urandom(8), signed=True) if seed is None else attrs.read_int(seed, "seed")
    )


def read_limit(value: Any, name: str) -> int | None:
    if value is None:
        return None
    if (limit := attrs.read_int(value, name)) == -1:  # which the ops would read as no limit
        raise InvalidArgumentError(f"{name} must be at least 1, or None; got -1")
    return limit
