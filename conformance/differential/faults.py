"""Spoils the arguments of a call, knowing nothing of its op."""

import numpy as np

from conformance.differential.random_values import Dice
from mapkit._base.dtypes import Array
from mapkit.harness.tensors import Json, decode_tensor, dtype_of, encode_tensor


def spoil(dice: Dice, arguments: Json, handles: list[Json]) -> Json:
    """The arguments with up to three changed. By luck, the call may still be valid."""
    count = min(len(arguments), dice.choice([1, 1, 1, 2, 3]))
    names = dice.sample(list(arguments), count)
    return arguments | {name: _argument(dice, arguments[name], handles) for name in names}


def _argument(dice: Dice, argument: Json, handles: list[Json]) -> Json:
    match argument:
        case {"tensor": tensor}:
            return {"tensor": encode_tensor(_tensor(dice, decode_tensor(tensor)))}
        case {"dtype": _}:
            return {"dtype": dice.dtype()}
        case {"int": number}:
            return {"int": number + dice.choice([-2, -1, 1, 2])}
        case {"float": _}:
            return {"float": dice.choice([-0.5, 0.0, 1.0, 1.5])}
        case {"bool": flag}:
            return {"bool": not flag}
        case {"string": text}:
            return {"string": dice.choice(["", f"_{text}"])}
        case {"shape": _}:
            return {"shape": dice.choice([[], [-1], list(dice.shape())])}
        case {"file": _}:
            names = dice.choice([b"", [b"a", b"b"]])
            no_path = {"tensor": encode_tensor(np.array(names, object))}
            return dice.choice([{"file": "missing.txt"}, {"file": "."}, no_path])
    if dice.chance(0.2):
        return {"tensor": encode_tensor(dice.tensor(dice.dtype(), ()))}
    if argument in handles and dice.chance(0.25):
        return {"stack": [argument] * dice.randint(1, 2)}
    return dice.choice(handles)


def _tensor(dice: Dice, array: Array) -> Array:
    dtype, shape = dtype_of(array).name, list(array.shape)
    fault = dice.choice(["dtype", "rank", "size", "value", "value"])
    if fault == "dtype":
        return _small(dice, dice.dtype(), shape)
    if fault == "value" and array.size and array.dtype.kind == "i":
        array.flat[dice.randrange(array.size)] = dice.randint(-3, 6)
        return array
    if fault == "size" and shape:
        axis = dice.randrange(len(shape))
        shape[axis] = abs(shape[axis] + dice.choice([-1, 1]))
    elif fault != "value":
        shape = dice.choice([shape[1:], [1, *shape], [*shape, 1], [*shape, 2]])
    has_items = array.size and fault != "value"
    return np.resize(array, shape) if has_items else _small(dice, dtype, shape)


def _small(dice: Dice, dtype: str, shape: list[int]) -> Array:
    """An integer may be taken for a size, and TensorFlow would try to allocate it."""
    array = dice.tensor(dtype, shape)
    return np.asarray(array % 4) if array.dtype.kind == "i" else array
