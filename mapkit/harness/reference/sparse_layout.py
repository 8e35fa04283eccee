import math

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._base.violations import Violation
from mapkit.harness.reference.sparse import checked_rows, index_matrix, is_inside, total_of


def sparse_to_dense(
    indices: Array, shape: Array, values: Array, default: Array, validate_indices: bool
) -> Array:
    rows = (indices if indices.ndim == 2 else indices.reshape(-1, 1)).tolist()
    dense = np.full(shape.tolist(), default, values.dtype)
    for row, index in enumerate(rows):
        if not is_inside(index, shape):
            raise Violation("in_bounds", row, tuple(index), shape)
        if validate_indices and row and index <= rows[row - 1]:
            raise Violation(
                "in_order" if index < rows[row - 1] else "no_repeats", row, tuple(index)
            )
        dense[tuple(index)] = values[row] if values.ndim else values[()]
    return dense


def sparse_reorder(indices: Array, values: Array, shape: Array) -> tuple[Array, Array]:
    rows = checked_rows(indices, shape)
    order = sorted(range(len(rows)), key=rows.__getitem__)
    return indices[order], values[order]


def sparse_reshape(indices: Array, shape: Array, new_shape: Array) -> tuple[Array, Array]:
    size, sizes = math.prod(shape.tolist()), new_shape.tolist()
    for axis, given in enumerate(sizes):
        if given < -1:
            raise Violation("new_sizes", axis, given)
        if given == -1 and sizes.index(-1) < axis:
            raise Violation("one_open_size", sizes.index(-1), axis)
    if -1 in sizes:
        factor = -math.prod(sizes)
        if not factor:
            raise Violation("open_size_follows")
        sizes[sizes.index(-1)] = size // factor
        if size % factor:
            raise Violation("open_size_is_whole", factor, tuple(sizes))
    if math.prod(sizes) != size:
        raise Violation("same_size")
    moved = []
    for index in checked_rows(indices, shape):
        flat = sum(i * math.prod(shape.tolist()[axis + 1 :]) for axis, i in enumerate(index))
        moved.append([flat // math.prod(sizes[axis + 1 :]) % n for axis, n in enumerate(sizes)])
    return index_matrix(moved, len(sizes)), np.array(sizes, np.int64)


def sparse_concat(
    indices: list[Array], values: list[Array], shapes: list[Array], concat_dim: int
) -> tuple[Array, Array, Array]:
    sizes = shapes[0].tolist()
    joined = concat_dim % len(sizes)
    for which, shape in enumerate(shapes):
        for axis, size in enumerate(shape.tolist()):
            if axis != joined and size != sizes[axis]:
                raise Violation("shapes_match", sizes[axis], axis, size, which)
    if (total := sum(int(shape[joined]) for shape in shapes)) >= 2**63:
        raise Violation("size_fits", total)
    rows, sizes[joined] = [], 0
    for which, shape in enumerate(shapes):
        for index in checked_rows(indices[which], shape, which):
            index[joined] += sizes[joined]
            rows.append(index)
        sizes[joined] += int(shape[joined])
    whole = np.array(sizes, np.int64)
    return *sparse_reorder(index_matrix(rows, len(sizes)), np.concatenate(values), whole), whole


def sparse_split(
    split_dim: Array, indices: Array, values: Array, shape: Array, num_split: int
) -> tuple[list[Array], list[Array], list[Array]]:
    axis, rows = int(split_dim), checked_rows(indices, shape)
    pieces: tuple[list[Array], list[Array], list[Array]] = [], [], []
    start = 0
    for piece in range(num_split):
        size = len(range(piece, int(shape[axis]), num_split))
        kept = [row for row, index in enumerate(rows) if start <= index[axis] < start + size]
        own_indices, own_shape = indices[kept], shape.copy()
        own_indices[:, axis] -= start
        own_shape[axis] = size
        for outputs, part in zip(pieces, (own_indices, values[kept], own_shape), strict=True):
            outputs.append(part)
        start += size
    return pieces


def sparse_fill_empty_rows(
    indices: Array, values: Array, shape: Array, default: Array
) -> tuple[Array, Array, Array, Array]:
    for entry, index in enumerate(indices.tolist()):
        if index[0] not in range(shape[0]):
            raise Violation("row_in_range", entry, index[0])
    given = checked_rows(indices, shape)
    rows: list[list[int]] = []
    filled, is_empty, places = [], [], [0] * len(given)
    for row in range(shape[0]):
        own = [entry for entry, index in enumerate(given) if index[0] == row]
        is_empty.append(not own)
        for entry in own:
            places[entry] = len(rows)
            rows.append(given[entry])
            filled.append(values[entry])
        if not own:
            rows.append([row] + [0] * (len(shape) - 1))
            filled.append(default[()])
    return (
        index_matrix(rows, len(shape)),
        np.array(filled, values.dtype),
        np.array(is_empty, bool),
        np.array(places, np.int64),
    )


def sparse_fill_empty_rows_grad(places: Array, gradients: Array) -> tuple[Array, Array]:
    others = [each for place, each in enumerate(gradients.tolist()) if place not in places.tolist()]
    return gradients[places], total_of(others, gradients.dtype)
