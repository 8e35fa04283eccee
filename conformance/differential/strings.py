"""Random calls of the ops that write and hash strings."""

from typing import Any

import numpy as np

from conformance.differential.program import Program
from conformance.differential.random_values import PLAIN
from mapkit._base.dtypes import kind_of

_KEY_WORDS = [0, 1, -1, 2**63 - 1, -(2**63), 0x123456789ABCDEF]


def add_call(program: Program) -> None:
    if program.rng.chance(0.7):
        _write(program)
    else:
        _hash(program)


def _write(program: Program) -> None:
    rng = program.rng
    array = rng.tensor(rng.choice(PLAIN), rng.shape())
    has_digits = kind_of(array.dtype) in "fc"
    if has_digits:  # whole numbers would never be rounded
        with np.errstate(all="ignore"):
            array *= (
                rng.choice([-1, 1]) * rng.choice([0.125, rng.random()]) * 10.0 ** rng.randint(-8, 8)
            )
        array[np.isnan(array)] = np.nan  # a case cannot hold the sign of a NaN
    options: dict[str, Any] = {"width": rng.randint(-1, 14), "fill": rng.choice([*"-+ 0#", ""])}
    if has_digits or rng.chance(0.2):
        options |= {"precision": rng.randint(-1, 12), rng.choice(["scientific", "shortest"]): True}
    program.call("AsString", input=array, **{k: v for k, v in options.items() if rng.chance(0.6)})


def _hash(program: Program) -> None:
    rng = program.rng
    texts = np.array([rng.randbytes(rng.randrange(300)) for _ in range(rng.size())], object)
    arguments = {"input": texts, "num_buckets": rng.choice([0, 1, 7, 2**62])}
    if rng.chance(0.4):
        program.call("StringToHashBucketFast", **arguments)
    else:
        program.call("StringToHashBucketStrong", **arguments, key=rng.choices(_KEY_WORDS, k=2))
