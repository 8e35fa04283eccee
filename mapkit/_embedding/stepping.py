"""Takes an optimizer's step: on one embedding through the ops, or on several for a framework."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._embedding.table import Optimizer, Table
from mapkit._stores import reading
from mapkit._stores.local import join_keys
from mapkit._stores.protocols import Rates
from mapkit._stores.reading import Gradient
from mapkit._tensor.inference import TensorSpec, validate
from mapkit.generated.embedding_upkeep import EmbeddingSetOptimizer


def prepare_moments(table: Table, optimizer: Optimizer) -> Any:
    """Give the rows the moments that `optimizer` needs, and return the table's handle."""
    handle, name = table._handle, optimizer._name
    return (
        handle
        if getattr(handle, "optimizer", None) == name
        else EmbeddingSetOptimizer(handle, name)
    )


def step_by_ops(table: Table, keys: Any, values: Any, optimizer: Optimizer, lr: Any) -> None:
    step = functools.partial(optimizer._op, keys=keys, gradients=values, **optimizer._attrs(lr))
    if getattr(table._handle, "optimizer", None) != optimizer._name:
        # Check the step first: changing the optimizer resets the moments, even if the step fails.
        validate(step, validate(EmbeddingSetOptimizer, table._handle, optimizer._name))
    step(prepare_moments(table, optimizer))


def rates_of(optimizer: Optimizer, lr: Any) -> Rates:
    """Return the settings of a step, after checking them with the optimizer's op."""
    attrs = tuple(optimizer._attrs(lr).items())
    try:
        return _validate_rates(optimizer._op, attrs)
    except TypeError:  # a setting is unhashable; skip the cache, so that the op reports it
        return _validate_rates.__wrapped__(optimizer._op, attrs)


@functools.lru_cache(maxsize=256)
def _validate_rates(op: Any, attrs: tuple[tuple[str, Any], ...]) -> Rates:
    anything = (TensorSpec(None, each) for each in (dtypes.resource, dtypes.int64, dtypes.float32))
    validate(functools.partial(op, **dict(attrs)), *anything)
    return Rates(**dict(attrs))


@translates_memory_errors
def step(gradients: Mapping[Any, Gradient], rules: Mapping[Any, tuple[Optimizer, float]]) -> None:
    """Step each table with its `(optimizer, lr)` from `rules`. A bad setting changes no table."""
    checked: dict[tuple[int, float], tuple[Rates, bytes]] = {}
    steps, changing = [], []
    for table, (keys, values) in gradients.items():
        (optimizer, lr), store = rules[table], table._handle.store
        if (known := (id(optimizer), lr)) not in checked:
            checked[known] = rates_of(optimizer, lr), optimizer._name
        rates, name = checked[known]
        steps.append((store, keys, values, rates))
        if store.optimizer != name:
            changing.append((table, optimizer))
    for table, optimizer in changing:
        prepare_moments(table, optimizer)
    reading.step(steps)


@translates_memory_errors
def summed(table: Table, parts: Sequence[Gradient]) -> Gradient:
    if len(parts) == 1:
        return parts[0]
    keys, values = zip(*parts, strict=True)
    width = table._handle.codec.key_bytes
    return reading.sum_by_key(width, join_keys(width, keys), np.concatenate(values))
