"""Random calls of the sparse ops other than the slice."""

import math

import numpy as np

from conformance.differential.program import Program
from conformance.differential.random_values import NUMBERS, RandomValues
from mapkit._base.dtypes import Array

_FLOATS = ["float32", "float32", "float64", "float16", "bfloat16"]


def add_call(program: Program) -> None:
    makers = [_to_dense, _reorder, _reshape, _concat, _split, _fill, _unfill, _reduce, _multiply]
    arithmetic = [_add, _add, _unadd, _softmax]
    program.rng.choice([*makers, *arithmetic, _reduce, *[_segments] * 12])(program)


def _integers(numbers: object, dtype: str = "int64") -> Array:
    return np.array(numbers, dtype)


def _dtype(rng: RandomValues, choices: list[str]) -> str:
    return "float32" if rng.for_gradients else rng.choice(choices)


def _shape(rng: RandomValues, least_rank: int = 0) -> list[int]:
    return [rng.choice([0, 1, 2, 3, 3, 4, 4]) for _ in range(max(rng.size(), least_rank))]


def _entries(
    rng: RandomValues, shape: list[int], dtype: str, share_sorted: float = 0.6
) -> tuple[Array, Array, Array]:
    """Indices, values and shape. The indices are often sorted and distinct."""
    count = rng.randrange(6) if all(shape) else 0
    rows = [tuple(rng.randrange(size) for size in shape) for _ in range(count)]
    rows = sorted(set(rows)) if rng.chance(share_sorted) else rows
    indices = _integers(rows).reshape(len(rows), len(shape))
    return indices, rng.tensor(dtype, (len(rows),)), _integers(shape)


def _to_dense(program: Program) -> None:
    rng = program.rng
    dtype, index_type = rng.value_dtype(), rng.choice(["int32", "int64"])
    indices, values, shape = _entries(rng, _shape(rng), dtype)
    indices = indices[:, 0] if len(shape) == 1 and rng.chance(0.3) else indices
    program.call(
        "SparseToDense",
        sparse_indices=indices.astype(index_type),
        output_shape=shape.astype(index_type),
        sparse_values=rng.tensor(dtype, ()) if rng.chance(0.2) else values,
        default_value=rng.tensor(dtype, ()),
        validate_indices=rng.chance(0.6),
    )


def _reorder(program: Program) -> None:
    rng = program.rng
    indices, values, shape = _entries(rng, _shape(rng), rng.value_dtype())
    program.call("SparseReorder", input_indices=indices, input_values=values, input_shape=shape)


def _reshape(program: Program) -> None:
    rng = program.rng
    sizes = _shape(rng)
    indices, _, shape = _entries(rng, sizes, "bool")
    rng.shuffle(sizes)
    cut = rng.randint(0, len(sizes))
    sizes = [math.prod(sizes[:cut]), *sizes[cut:]]
    if rng.chance(0.5):
        sizes[rng.randrange(len(sizes))] = -1
    program.call(
        "SparseReshape", input_indices=indices, input_shape=shape, new_shape=_integers(sizes)
    )


def _concat(program: Program) -> None:
    rng = program.rng
    dtype, sizes, parts = rng.value_dtype(), _shape(rng, 1), []
    axis = rng.randrange(-len(sizes), len(sizes))
    for _ in range(rng.randint(2, 3)):
        sizes[axis] = rng.randrange(4)
        parts.append(_entries(rng, sizes, dtype))
    indices, values, shapes = map(list, zip(*parts, strict=True))
    program.call("SparseConcat", indices=indices, values=values, shapes=shapes, concat_dim=axis)


def _split(program: Program) -> None:
    rng = program.rng
    indices, values, shape = _entries(rng, _shape(rng, 1), rng.value_dtype())
    axis = rng.randrange(-len(shape), len(shape))
    program.call(
        "SparseSplit",
        split_dim=_integers(axis),
        indices=indices,
        values=values,
        shape=shape,
        num_split=rng.randint(1, max(int(shape[axis]), 1)),
    )


def _fill(program: Program) -> None:
    rng, dtype = program.rng, program.rng.value_dtype()
    indices, values, shape = _entries(rng, _shape(rng, 1), dtype)
    program.call(
        "SparseFillEmptyRows",
        indices=indices,
        values=values,
        dense_shape=shape,
        default_value=rng.tensor(dtype, ()),
    )


def _unfill(program: Program) -> None:
    rng, count = program.rng, program.rng.randrange(6)
    program.call(
        "SparseFillEmptyRowsGrad",
        reverse_index_map=_integers(rng.sample(range(count), rng.randint(0, count))),
        grad_values=rng.tensor(_dtype(rng, NUMBERS), (count,)),
    )


def _reduce(program: Program) -> None:
    rng = program.rng
    indices, values, shape = _entries(rng, _shape(rng, 1), _dtype(rng, NUMBERS))
    axes = [rng.randrange(-len(shape), len(shape)) for _ in range(rng.size())]
    program.call(
        rng.choice(["SparseReduceSum", "SparseReduceSumSparse"]),
        input_indices=indices,
        input_values=values,
        input_shape=shape,
        reduction_axes=_integers(axes, "int32"),
        keep_dims=rng.chance(0.5),
    )


def _multiply(program: Program) -> None:
    rng, dtype = program.rng, _dtype(program.rng, [*_FLOATS, "int32", "complex64", "complex128"])
    indices, values, shape = _entries(rng, _shape(rng, 2)[:2], dtype)
    adjoint_a, adjoint_b = rng.chance(0.4), rng.chance(0.4)
    sizes = [int(shape[0 if adjoint_a else 1]), rng.size()]
    program.call(
        "SparseTensorDenseMatMul",
        a_indices=indices.astype(rng.choice(["int32", "int64"])),
        a_values=values,
        a_shape=shape,
        b=rng.tensor(dtype, sizes[::-1] if adjoint_b else sizes),
        adjoint_a=adjoint_a,
        adjoint_b=adjoint_b,
    )


def _terms(rng: RandomValues) -> list[tuple[Array, Array, Array]]:
    """Two tensors of one shape, mostly in a dtype that TensorFlow adds."""
    signed = ["float32", "float64", "int8", "int16", "int32", "int64", "complex64", "complex128"]
    shape, dtype = _shape(rng, 1), _dtype(rng, signed if rng.chance(0.9) else NUMBERS)
    return [_entries(rng, shape, dtype, 0.9) for _ in "ab"]


def _add(program: Program) -> None:
    rng = program.rng
    (a_indices, a_values, shape), (b_indices, b_values, _) = _terms(rng)
    threshold = 0 if rng.for_gradients else rng.choice([0, 0, 5, 9])  # it would bend the slopes
    program.call(
        "SparseAdd",
        a_indices=a_indices,
        a_values=a_values,
        a_shape=shape,
        b_indices=b_indices,
        b_values=b_values,
        b_shape=shape,
        thresh=np.array(threshold, a_values.real.dtype),
    )


def _unadd(program: Program) -> None:
    rng = program.rng
    (a_indices, values, shape), (b_indices, _, _) = _terms(rng)
    either = sorted(set(map(tuple, a_indices.tolist() + b_indices.tolist())))
    kept = [index for index in either if rng.chance(0.8)]
    program.call(
        "SparseAddGrad",
        backprop_val_grad=rng.tensor(values.dtype.name, (len(kept),)),
        a_indices=a_indices,
        b_indices=b_indices,
        sum_indices=_integers(kept).reshape(len(kept), len(shape)),
    )


def _softmax(program: Program) -> None:
    """At most two logits tie, and the others are far apart, so the weights and slopes are exact."""
    rng = program.rng
    indices, values, shape = _entries(rng, _shape(rng, 2), _dtype(rng, _FLOATS), 0.9)
    logits = np.array(rng.sample([0, 1000, 2000] * 2, len(values)), values.dtype)
    program.call("SparseSoftmax", sp_indices=indices, sp_values=logits, sp_shape=shape)


def _segments(program: Program) -> None:
    """Most segments have a size whose mean or root is exact."""
    rng = program.rng
    mode = rng.choice(["Sum", "Mean", "SqrtN"])
    form = rng.choice(["", "WithNumSegments", "Grad", "GradV2"])
    lengths = {"Sum": [0, 1, 2, 3], "Mean": [0, 1, 2, 4], "SqrtN": [0, 1, 1, 4]}[mode]
    count, rows = rng.randint(1, 3), rng.randint(1, 4)
    ids = [segment for segment in range(count) for _ in range(rng.choice(lengths))]
    dtype = _dtype(rng, [*_FLOATS, "int32", "uint8", "int64"] if mode == "Sum" else _FLOATS)
    given = {
        "indices": _integers([rng.randrange(rows) for _ in ids], rng.choice(["int32", "int64"])),
        "segment_ids": _integers(ids, rng.choice(["int32", "int64"])),
    }
    if "Grad" in form:
        given["grad"] = rng.tensor(dtype, (count, *rng.shape()))
        given["output_dim0" if form == "Grad" else "dense_output_dim0"] = _integers(rows, "int32")
    else:
        given["data"] = rng.tensor(dtype, (rows, *rng.shape()))
        given |= {"num_segments": _integers(count, rng.choice(["int32", "int64"]))} if form else {}
    program.call(f"SparseSegment{mode}{form}", **given)
