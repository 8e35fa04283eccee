"""Random calls of the table ops."""

from typing import Any

import numpy as np

from conformance.differential.known_tables import VALUE_DTYPES
from conformance.differential.program import Handle, Program
from conformance.differential.random_values import RandomValues, Shape
from conformance.differential.text_files import text_file_arguments
from mapkit._base.dtypes import Array
from mapkit.harness.reference.table import Table

_KINDS = ["HashTable", *VALUE_DTYPES]  # static tables twice: they have the most ways to be filled
_STATIC_FILLS = ["Initialize", "Import", "TextFile", "TextFile", "TextFile"]
_MUTABLE_FILLS = ["Insert", "Insert", "Insert", "Remove", "Remove", "Import"]
_READS = ["Find", "Find", "Find", "Size", "Export"]


def add_call(program: Program) -> None:
    handle = program.pick(Table)
    if handle is None or program.rng.chance(0.1):
        _create(program)
    else:
        _access(program, handle)


def _create(program: Program) -> None:
    rng = program.rng
    named = [step for step in program.steps if "shared_name" in step["arguments"]]
    if named and rng.chance(0.5):
        return program.call_again(rng.choice(named))
    kind = rng.choice(_KINDS)
    key_dtype = rng.choice(list(VALUE_DTYPES[kind]))
    arguments: dict[str, Any] = {"value_dtype": rng.choice(VALUE_DTYPES[kind][key_dtype])}
    if kind == "MutableDenseHashTable":
        key_shape = rng.choice([(), (), (1,), (2,)])
        arguments |= {
            "empty_key": _reserved_key(rng, key_dtype, key_shape, -1),
            "deleted_key": _reserved_key(rng, key_dtype, key_shape, -2),
            "value_shape": rng.choice([[], [rng.size()]]),
            "initial_num_buckets": rng.choice([4, 8, 64]),
            "max_load_factor": rng.choice([0.25, 0.8, 0.99]),
        }
    else:
        arguments["key_dtype"] = key_dtype
    if kind == "MutableHashTableOfTensors":
        arguments["value_shape"] = [rng.size()]
    if rng.chance(0.5):
        return program.call(f"Anonymous{kind}", **arguments)
    name, container = f"$ID-{rng.randrange(2)}", rng.choice(["", "", "a"])
    program.call(f"{kind}V2", shared_name=name, container=container, **arguments)


def _reserved_key(rng: RandomValues, dtype: str, shape: Shape, unusual: int) -> Array:
    """Usually pick an unlikely key, since a batch that holds it can make the table unusable."""
    key = rng.tensor(dtype, shape)
    if rng.chance(0.85):
        key.flat[0] = str(unusual).encode() if dtype == "string" else unusual
    return key


def _access(program: Program, handle: Handle) -> None:
    rng, table = program.rng, handle.model
    fills = _STATIC_FILLS if table.kind == "static" else _MUTABLE_FILLS
    share_of_fills = 0.8 if not table.entries else 0.15 if table.kind == "static" else 0.45
    action = rng.choice(fills if rng.chance(share_of_fills) else _READS)
    if rng.chance(0.06):
        action = rng.choice(_STATIC_FILLS + _MUTABLE_FILLS)
    is_flat = action == "Initialize" or rng.chance(0.9 if table.kind == "dense" else 0.6)
    batch = (rng.choice([0, 1, 1, 2, 2, 2, 3, 3, 4, 5]),) if is_flat else rng.shape()
    keys, value_dtype = _keys(rng, table, batch), table.value_dtype.name
    op, arguments = f"LookupTable{action}V2", {"table_handle": handle}
    match action:
        case "Find":
            shape = batch + table.value_shape if rng.chance(0.25) else table.value_shape
            default = program.value(value_dtype, shape)
            program.call(op, **arguments, keys=keys, default_value=default)
        case "Insert" | "Import" | "Initialize":
            values = program.value(value_dtype, batch + table.value_shape)
            op = "InitializeTableV2" if action == "Initialize" else op
            program.call(op, **arguments, keys=keys, values=values)
        case "Remove":
            program.call(op, **arguments, keys=keys)
        case "Size":
            program.call(op, **arguments)
        case "Export":
            program.call(op, **arguments, Tkeys=table.key_dtype.name, Tvalues=value_dtype)
        case "TextFile":
            file = text_file_arguments(rng, table, f"{len(program.steps)}.txt")
            program.call("InitializeTableFromTextFileV2", **arguments, **file)


def _keys(rng: RandomValues, table: Table, batch: Shape) -> Array:
    """Pick keys, about half of which are in the table unless it is empty."""
    keys = rng.tensor(table.key_dtype.name, batch + table.key_shape)
    stored = [key for key, _ in table.entries.values()]
    for place in np.ndindex(batch):
        if stored and rng.chance(0.5):
            key = rng.choice(stored)
            keys[place] = key if table.key_shape else key[0]
    return keys
