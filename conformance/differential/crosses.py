"""Random crosses of features."""

from typing import Any

import numpy as np

from conformance.differential.program import Program
from conformance.differential.random_values import RandomValues
from mapkit._base.dtypes import Array

_NUMBERS = [0, 1, -1, 7, 2**32 + 7, 2**63 - 1, -(2**63)]


def add_call(program: Program) -> None:
    rng, batch = program.rng, program.rng.randrange(4)
    rows = [sorted(rng.choices(range(batch), k=rng.randrange(6) * (batch > 0))) for _ in range(3)]
    rows = rows[: rng.randrange(4)]
    features = {
        "indices": [np.array([[row, 0] for row in each], np.int64).reshape(-1, 2) for each in rows],
        "values": [_values(rng, len(each)) for each in rows],
        "shapes": [np.array([batch, 1]) for _ in rows],
        "dense_inputs": [_values(rng, batch, rng.randrange(3)) for _ in range(rng.randrange(3))],
    }
    buckets, op = rng.choice([0, 1, 1000, 2**62]), rng.choice(["", "V2", "Hashed"])
    settings: dict[str, dict[str, Any]] = {
        "": {
            "hashed_output": rng.chance(0.5),
            "num_buckets": buckets,
            "hash_key": rng.choice(_NUMBERS),
            "out_type": rng.choice(["int64", "string"]),
            "internal_type": "int64",
        },
        "V2": {"sep": np.array(rng.randbytes(rng.randrange(3)), object)},
        "Hashed": {
            "num_buckets": np.array(buckets),
            "strong_hash": np.array(rng.chance(0.5)),
            "salt": np.array(rng.choices(_NUMBERS, k=2)),
        },
    }
    program.call(f"SparseCross{op}", **features, **settings[op])


def _values(rng: RandomValues, *shape: int) -> Array:
    count = int(np.prod(shape))
    if rng.chance(0.5):
        return np.array(rng.choices(_NUMBERS, k=count), np.int64).reshape(shape)
    return np.array([rng.randbytes(rng.randrange(80)) for _ in range(count)], object).reshape(shape)
