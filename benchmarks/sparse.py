"""Slice the middle half of the columns from a 100,000 x 100,000 matrix with 5M float32 entries at
random places, in row-major order. SciPy slices a ready CSR array, whose indices are much smaller.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
import tensorflow as tf
from numpy.typing import NDArray

import mapkit as mk
from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.timing import Contender, race

SIDE = 100_000
ENTRIES = 5_000_000
LEFT, WIDTH = SIDE // 4, SIDE // 2
ROUNDS = 11


def as_tensors(arrays: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
    return {name: tf.constant(array) for name, array in arrays.items()}


def csr_parts(matrix: Any) -> list[Any]:
    coo = matrix.tocoo()
    return [np.stack(coo.coords, axis=1), coo.data, coo.shape]


def random_entries(rng: np.random.Generator) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    rows, columns = np.divmod(np.sort(rng.choice(SIDE * SIDE, ENTRIES, replace=False)), SIDE)
    return np.stack([rows, columns], axis=1), rng.random(ENTRIES, np.float32)


def as_csr(indices: NDArray[np.int64], values: NDArray[np.float32]) -> Any:
    return scipy.sparse.csr_array((values, tuple(indices.T.astype(np.int32))), shape=(SIDE, SIDE))


def run() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    indices, values = random_entries(rng)
    columns = indices[:, 1]
    start = np.array([0, LEFT])

    inputs: dict[str, Any] = {
        "indices": indices,
        "values": values,
        "shape": np.array([SIDE, SIDE]),
        "start": start,
        "size": np.array([SIDE, WIDTH]),
    }
    csr = as_csr(indices, values)
    contenders = {
        MAPKIT: Contender(partial(mk.raw_ops.SparseSlice, **inputs), list),
        "TensorFlow": Contender(partial(tf.raw_ops.SparseSlice, **as_tensors(inputs)), list),
        "SciPy CSR": Contender(lambda: csr[:, LEFT : LEFT + WIDTH], csr_parts),
    }
    yield speedup("SparseSlice", race(contenders, ROUNDS), ["TensorFlow"], 3)

    output_indices = indices[(columns >= LEFT) & (columns < LEFT + WIDTH)] - start
    inputs = {
        "backprop_val_grad": rng.random(len(output_indices), np.float32),
        "input_indices": indices,
        "input_start": start,
        "output_indices": output_indices,
    }
    contenders = {
        MAPKIT: Contender(partial(mk.raw_ops.SparseSliceGrad, **inputs)),
        "TensorFlow": Contender(partial(tf.raw_ops.SparseSliceGrad, **as_tensors(inputs))),
    }
    yield speedup("SparseSliceGrad", race(contenders, ROUNDS), ["TensorFlow"], 1.5)
