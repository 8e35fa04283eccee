"""Spoils the arguments of a call, knowing nothing of its op."""

import numpy as np

from conformance.differential.random_values import RandomValues
from mapkit._base.dtypes import Array
from mapkit.harness.tensors import Json, decode_tensor, dtype_of, encode_tensor


def spoil(rng: RandomValues, arguments: Json, handles: list[Json]) -> Json:
    """The arguments with up to three changed. By luck, the call may still be valid."""
    count = min(len(arguments), rng.choice([1, 1, 1, 2, 3]))
    names = rng.sample(list(arguments), count)
    return arguments | {name: _argument(rng, arguments[name], handles) for name in names}


def _argument(rng: RandomValues, argument: Json, handles: list[Json]) -> Json:
    match argument:
        case {"tensor": tensor}:
            return {"tensor": encode_tensor(_tensor(rng, decode_tensor(tensor)))}
        case {"list": []}:
            return argument
        case {"list": items}:
            position = rng.randrange(len(items))
            changed = [_argument(rng, items[position], handles)] * rng.choice([0, 1, 1, 1, 2])
            return {"list": [*items[:position], *changed, *items[position + 1 :]]}
        case {"dtype": _}:
            return {"dtype": rng.dtype()}
        case {"int": number}:
            return {"int": min(max(number + rng.choice([-2, -1, 1, 2]), -(2**63)), 2**63 - 1)}
        case {"ints": numbers}:
            return {"ints": rng.choice([numbers[1:], [*numbers, 0]])}
        case {"float": _}:
            return {"float": rng.choice([-0.5, 0.0, 1.0, 1.5])}
        case {"bool": flag}:
            return {"bool": not flag}
        case {"string": text}:
            return {"string": rng.choice(["", f"_{text}"])}
        case {"shape": _}:
            return {"shape": rng.choice([[], [-1], list(rng.shape())])}
        case {"file": _}:
            names = rng.choice([b"", [b"a", b"b"]])
            no_path = {"tensor": encode_tensor(np.array(names, object))}
            return rng.choice([{"file": "missing.txt"}, {"file": "."}, no_path])
    if rng.chance(0.2):
        return {"tensor": encode_tensor(rng.tensor(rng.dtype(), ()))}
    if argument in handles and rng.chance(0.25):
        return {"stack": [argument] * rng.randint(1, 2)}
    return rng.choice(handles)


def _tensor(rng: RandomValues, array: Array) -> Array:
    dtype, shape = dtype_of(array).name, list(array.shape)
    fault = rng.choice(["dtype", "rank", "size", "value", "value"])
    if fault == "dtype":
        return _small(rng, rng.dtype(), shape)
    if fault == "value" and array.size and array.dtype.kind == "i":
        array.flat[rng.randrange(array.size)] = rng.randint(-3, 6)
        return array
    if fault == "size" and shape:
        axis = rng.randrange(len(shape))
        shape[axis] = abs(shape[axis] + rng.choice([-1, 1]))
    elif fault != "value":
        shape = rng.choice([shape[1:], [1, *shape], [*shape, 1], [*shape, 2]])
    has_items = array.size and fault != "value"
    return np.resize(array, shape) if has_items else _small(rng, dtype, shape)


def _small(rng: RandomValues, dtype: str, shape: list[int]) -> Array:
    """An integer may be taken for a size, and TensorFlow would try to allocate it."""
    array = rng.tensor(dtype, shape)
    return np.asarray(array % 4) if array.dtype.kind == "i" else array
