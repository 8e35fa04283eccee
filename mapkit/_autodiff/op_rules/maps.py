"""Gradient rules of the map ops.

`_put` and `_take` are each other's gradients, so derivatives of any order work.
"""

from mapkit._autodiff.values import Backward, as_gradient
from mapkit._native.recorder import Bound, record, recording
from mapkit._native.tensor import Tensor
from mapkit._native.tensor_map import TensorMap

_EMPTY = TensorMap()


def _put(entries: TensorMap | None, key: Tensor, value: Tensor | None) -> TensorMap:
    """Set `key` to `value`, or remove it if `value` is None."""
    entries = _EMPTY if entries is None else entries
    result = entries._without(key)[0] if value is None else entries._with(key, value)
    if recording:
        record(_put_rule, (entries, value), result, key, value)
    return result


def _put_rule(result: TensorMap, key: Tensor, value: Tensor | None) -> Backward:
    if value is None:
        return lambda gradient: (_put(gradient, key, None), None)
    return Bound(_take, key, value)


def _take(entries: TensorMap, key: Tensor, like: Tensor) -> tuple[TensorMap, Tensor]:
    rest, value = entries._without(key)
    result = rest, as_gradient(value, like)
    if recording:
        record(tensor_map_pop, (entries,), result, entries, key)
    return result


def _one_entry(value: Tensor, key: Tensor) -> tuple[TensorMap]:
    return (_put(None, key, value),)


def tensor_map_insert(result: TensorMap, _: TensorMap, key: Tensor, value: Tensor) -> Backward:
    return _put_rule(result, key, value)


def tensor_map_lookup(result: Tensor, _: TensorMap, key: Tensor, *__: object) -> Backward:
    return Bound(_one_entry, key)


def tensor_map_erase(result: TensorMap, _: TensorMap, key: Tensor, *__: object) -> Backward:
    return lambda gradient: (_put(gradient, key, None),)


def tensor_map_pop(result: object, _: TensorMap, key: Tensor, *__: object) -> Backward:
    return lambda rest, value: (_put(rest, key, value),)
