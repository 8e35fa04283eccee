"""The ops of a sparse model, on a 100,000 x 50,000 matrix with 3M float32 entries at random places,
in row-major order, and 16 dense columns. SciPy multiplies a ready CSR array. The reorder is of the
same entries, shuffled. A step is that of examples/logistic_regression.py, on ready batches of 256
rows of 30 features among 50,000; TensorFlow runs it eagerly.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
import tensorflow as tf

import mapkit as mk
from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.timing import Contender, race
from examples import logistic_regression as example

ROWS, COLUMNS, ENTRIES, WIDTH = 100_000, 50_000, 3_000_000, 16
ROUNDS, ROUNDING = 11, 1e-3
LIBRARIES = {MAPKIT: mk, "TensorFlow": tf}


def on_both(op: str, read: Callable[[Any], Any], **arrays: Any) -> dict[str, Contender]:
    return {
        name: Contender(
            partial(getattr(lib.raw_ops, op), **{k: lib.constant(v) for k, v in arrays.items()}),
            read,
        )
        for name, lib in LIBRARIES.items()
    }


def dense_gradient(lib: Any, entries: tuple[Any, ...], dense: Any, given: Any) -> Contender:
    """The backward pass alone, of a product that has been recorded."""
    sp, dense, given = lib.SparseTensor(*entries), lib.constant(dense), lib.constant(given)
    with lib.GradientTape(persistent=True) as tape:
        tape.watch(dense)
        product = lib.sparse.sparse_dense_matmul(sp, dense)
    return Contender(lambda: tape.gradient(product, dense, given))


def tensorflow_step(weights: Any, x: Any, labels: Any) -> Any:
    with tf.GradientTape() as tape:
        tape.watch(weights)
        logits = tf.sparse.sparse_dense_matmul(x, weights)
        loss = tf.reduce_mean(tf.nn.softplus(logits) - labels * logits)
    return weights - example.LEARNING_RATE * tape.gradient(loss, weights)


def training(step: Callable[..., Any], weights: Any, batches: list[tuple[Any, Any]]) -> Contender:
    upcoming = itertools.cycle(batches)

    def work() -> Any:
        nonlocal weights
        weights = step(weights, *next(upcoming))
        return weights

    return Contender(work, lambda result: [result.numpy().ravel()])


def steps(rng: np.random.Generator) -> Row:
    x, labels = example.make_data(40 * example.BATCH, COLUMNS, rng)
    spans = [slice(start, start + example.BATCH) for start in range(0, len(labels), example.BATCH)]
    ours = [(x[span], labels[span]) for span in spans]
    theirs = [
        (
            tf.SparseTensor(sp.indices.numpy(), sp.values.numpy(), sp.shape),
            tf.constant(own[:, None].astype(np.float32)),
        )
        for sp, own in ours
    ]
    weights = rng.standard_normal(COLUMNS, np.float32)
    contenders = {
        MAPKIT: training(example.step, mk.constant(weights), ours),
        "TensorFlow": training(tensorflow_step, tf.constant(weights[:, None]), theirs),
    }
    times = race(contenders, ROUNDS, len(spans), tolerance=ROUNDING)
    return speedup("A step of logistic regression", times, at_least=5)


def run() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    rows, columns = np.divmod(np.sort(rng.choice(ROWS * COLUMNS, ENTRIES, replace=False)), COLUMNS)
    entries = np.stack([rows, columns], axis=1), rng.random(ENTRIES, np.float32), [ROWS, COLUMNS]
    indices, values, shape = map(np.asarray, entries)
    dense, given = (rng.random((count, WIDTH), np.float32) for count in (COLUMNS, ROWS))

    csr = scipy.sparse.csr_array((values, tuple(indices.T.astype(np.int32))), shape=(ROWS, COLUMNS))
    factors = {"a_indices": indices, "a_values": values, "a_shape": shape, "b": dense}
    contenders = on_both("SparseTensorDenseMatMul", lambda product: [product], **factors)
    contenders["SciPy CSR"] = Contender(lambda: csr @ dense)
    yield speedup("The product", race(contenders, ROUNDS, tolerance=ROUNDING), at_least=1.5)

    contenders = {
        name: dense_gradient(lib, entries, dense, given) for name, lib in LIBRARIES.items()
    }
    times = race(contenders, ROUNDS, tolerance=ROUNDING)
    yield speedup("Its gradient in the dense side, on a tape", times, at_least=2)
    contenders = on_both("SparseTensorDenseMatMul", lambda x: [x], **factors | {"b": given})
    contenders = {
        name: Contender(partial(x.work, adjoint_a=True)) for name, x in contenders.items()
    }
    times = race(contenders, ROUNDS, tolerance=ROUNDING)
    yield speedup("The same, as one op", times, at_least=2)

    order = rng.permutation(ENTRIES)
    shuffled = {"input_indices": indices[order], "input_values": values[order]}
    contenders = on_both("SparseReorder", list, **shuffled, input_shape=shape)
    yield speedup("SparseReorder", race(contenders, rounds=5), at_least=2)

    segments = {"data": dense, "indices": columns, "segment_ids": rows}
    contenders = on_both("SparseSegmentMean", lambda means: [means], **segments)
    yield speedup("SparseSegmentMean", race(contenders, ROUNDS, tolerance=ROUNDING), at_least=2)
    yield steps(rng)
