"""Random calls of the map ops."""

from conformance.differential.program import Program
from mapkit.harness.reference.maps import Map
from mapkit.harness.tensors import dtype_of

_WEIGHTS = {"Insert": 8, "Lookup": 5, "Erase": 2, "HasKey": 1, "Size": 1, "StackKeys": 2}


def add_call(program: Program) -> None:
    rng, handle = program.rng, program.pick(Map)
    if handle is None or rng.chance(0.03):
        return program.call("EmptyTensorMap")
    entries = list(handle.model.entries.values())
    (action,) = rng.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
    if not entries and rng.chance(0.8):
        action = "Insert"
    key, value_dtype = rng.tensor(rng.dtype(), rng.shape()), rng.value_dtype()
    if entries and rng.chance(0.9):
        key, value = rng.choice(entries)
        value_dtype = dtype_of(value).name
        if rng.chance(0.7 if action in ("Insert", "HasKey") else 0.1):
            key = rng.tensor(dtype_of(key).name, key.shape)
    op = f"TensorMap{action}"
    match action:
        case "Insert":
            dtype = "variant" if rng.chance(0.15) else rng.value_dtype()
            value = program.value(dtype, () if dtype == "variant" else rng.shape())
            program.call(op, input_handle=handle, key=key, value=value)
        case "Lookup" | "Erase":
            program.call(op, input_handle=handle, key=key, value_dtype=value_dtype)
        case "HasKey":
            program.call(op, input_handle=handle, key=key)
        case "Size":
            program.call(op, input_handle=handle)
        case "StackKeys":
            program.call(op, input_handle=handle, key_dtype=dtype_of(key).name)
