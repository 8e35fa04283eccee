"""Puts arrays, or whole tables, in one vector of bytes: for a state dict, or for other ranks.

The vector has the number of arrays and the size of each, as little-endian int64s, and then the
arrays, each padded to 8 bytes. For tables, the first array is JSON that describes the others.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mapkit._base.dtypes import Array, load_bfloat16
from mapkit._base.limits import parse_json
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._embedding import interface
from mapkit._saving.state import VERSION, State

_PADDING = np.zeros(8, np.uint8)


def pack(arrays: Sequence[Array]) -> Array:
    parts = [np.array([len(arrays), *(each.nbytes for each in arrays)], "<i8").view(np.uint8)]
    for each in arrays:
        parts += [each.ravel().view(np.uint8), _PADDING[: -each.nbytes % 8]]
    return np.concatenate(parts)


def unpack(packed: Array) -> list[Array]:
    """The bytes of each array, as views."""
    start = 8 + 8 * int(packed[:8].view("<i8")[0])
    arrays = []
    for size in packed[8:start].view("<i8").tolist():
        arrays.append(packed[start : start + size])
        start += size + -size % 8
    if start != len(packed):
        raise ValueError("it does not have the bytes that it lists")
    return arrays


@translates_memory_errors
def pack_tables(tables: Mapping[str, Any]) -> Array:
    states = {name: interface.state_of(table).without_index() for name, table in tables.items()}
    described = {
        name: {
            "class": state.kind,
            "format_version": VERSION,
            "settings": state.settings,
            "arrays": {key: [each.dtype.name, each.shape] for key, each in state.arrays.items()},
        }
        for name, state in states.items()
    }
    header = np.frombuffer(json.dumps(described).encode(), np.uint8)
    return pack([header, *(each for state in states.values() for each in state.arrays.values())])


def unpack_tables(packed: Array) -> dict[str, tuple[State, int]]:
    """Each table's state, and the version of its format."""
    header, *parts = unpack(packed)
    states, rest = {}, iter(parts)
    for name, table in parse_json(header.tobytes()).items():
        arrays = {
            key: part.view(load_bfloat16() if dtype == "bfloat16" else dtype).reshape(shape)
            for (key, (dtype, shape)), part in zip(table["arrays"].items(), rest, strict=False)
        }
        states[name] = State(table["class"], table["settings"], arrays), table["format_version"]
    return states
