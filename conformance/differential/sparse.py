"""Random calls of SparseSlice and SparseSliceGrad."""

import numpy as np

from conformance.differential.program import Program
from conformance.differential.random_values import NUMBERS


def add_call(program: Program) -> None:
    rng = program.rng
    shape = [rng.randrange(6) for _ in range(rng.size())]
    count = rng.randrange(8) if all(shape) else 0
    rows = [[rng.randrange(size) for size in shape] for _ in range(count)]
    indices = np.array(sorted(rows) if rng.chance(0.5) else rows, np.int64)
    indices = indices.reshape(count, len(shape))
    start = np.array([rng.choice([0, 0, rng.randint(-2, size + 1)]) for size in shape], np.int64)
    size = np.array([rng.randrange(8) for _ in shape], np.int64)
    if rng.chance(0.55):
        return program.call(
            "SparseSlice",
            indices=indices,
            values=rng.tensor(rng.value_dtype(), (count,)),
            shape=np.array(shape, np.int64),
            start=start,
            size=size,
        )
    kept = [row for row in range(count) if rng.chance(0.6)]
    if rng.chance(0.1):
        rng.shuffle(kept)
    program.call(
        "SparseSliceGrad",
        backprop_val_grad=rng.tensor(rng.choice(NUMBERS), (len(kept),)),
        input_indices=indices,
        input_start=start,
        output_indices=indices[kept] - start,
    )
