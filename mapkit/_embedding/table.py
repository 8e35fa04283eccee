"""A protocol for `Embedding`, for this package's functions, which cannot import the class."""

import dataclasses
from typing import Any, Protocol, TypeAlias, cast

from mapkit._embedding.config import Config
from mapkit._lookup.layout import Layout
from mapkit._lookup.names import ColumnNames
from mapkit._stores.embedding import Rows
from mapkit._tensor.inference import TensorSpec, is_inferring
from mapkit.optimizers import _Optimizer

Optimizer: TypeAlias = _Optimizer


class Table(Protocol):
    _config: Config
    _optimizer: Optimizer | None
    _keys: Layout
    _values: Layout
    _names: ColumnNames
    _handle: Any

    def _check_text(self, state: Any) -> None: ...


def config_of(table: Table) -> Config:
    """The settings, with the store's current `min_count` and `max_size`."""
    if type(table._handle) is TensorSpec:
        return table._config
    store = table._handle.store
    bounds = {"min_count": store.min_count, "max_size": store.max_size or None}
    return dataclasses.replace(table._config, **bounds)


def local_store(table: Table) -> Rows:
    """The store of an embedding in this process. Each shard of a sharded one saves itself."""
    if is_inferring():
        raise TypeError("An embedding cannot be saved or loaded under eval_shape")
    if type(table._handle) is TensorSpec:
        raise TypeError("A table that was made under eval_shape has no entries")
    return cast("Rows", table._handle.store)
