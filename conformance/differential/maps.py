"""Random calls of the map ops."""

from conformance.differential.program import Program
from mapkit.harness.reference.maps import Map
from mapkit.harness.tensors import dtype_of

_WEIGHTS = {"Insert": 8, "Lookup": 5, "Erase": 2, "HasKey": 1, "Size": 1, "StackKeys": 2}


def add_call(program: Program) -> None:
    dice, handle = program.dice, program.pick(Map)
    if handle is None or dice.chance(0.03):
        return program.call("EmptyTensorMap")
    entries = list(handle.model.entries.values())
    (action,) = dice.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
    if not entries and dice.chance(0.8):
        action = "Insert"
    key, value_dtype = dice.tensor(dice.dtype(), dice.shape()), dice.value_dtype()
    if entries and dice.chance(0.9):
        key, value = dice.choice(entries)
        value_dtype = dtype_of(value).name
        if dice.chance(0.7 if action in ("Insert", "HasKey") else 0.1):
            key = dice.tensor(dtype_of(key).name, key.shape)
    op = f"TensorMap{action}"
    match action:
        case "Insert":
            dtype = "variant" if dice.chance(0.15) else dice.value_dtype()
            value = program.value(dtype, () if dtype == "variant" else dice.shape())
            program.call(op, input_handle=handle, key=key, value=value)
        case "Lookup" | "Erase":
            program.call(op, input_handle=handle, key=key, value_dtype=value_dtype)
        case "HasKey":
            program.call(op, input_handle=handle, key=key)
        case "Size":
            program.call(op, input_handle=handle)
        case "StackKeys":
            program.call(op, input_handle=handle, key_dtype=dtype_of(key).name)
