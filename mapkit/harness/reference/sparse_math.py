from collections import defaultdict
from typing import Any

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._base.violations import Violation
from mapkit.harness.reference.sparse import checked_rows, index_matrix, total_of


def sparse_reduce_sum(
    indices: Array, values: Array, shape: Array, axes: Array, keep_dims: bool
) -> Array:
    places, sums, sizes = sparse_reduce_sum_sparse(indices, values, shape, axes, keep_dims)
    dense = np.zeros(sizes.tolist(), values.dtype)
    for index, total in zip(places.tolist(), sums, strict=True):
        dense[tuple(index)] = total
    return dense


def sparse_reduce_sum_sparse(
    indices: Array, values: Array, shape: Array, axes: Array, keep_dims: bool
) -> tuple[Array, Array, Array]:
    gone = [range(len(shape))[axis] for axis in axes.flat]

    def without_axes(numbers: list[int], filler: int) -> tuple[int, ...]:
        if keep_dims:
            return tuple(filler if axis in gone else n for axis, n in enumerate(numbers))
        return tuple(n for axis, n in enumerate(numbers) if axis not in gone)

    terms: dict[tuple[int, ...], list[Any]] = defaultdict(list)
    for index, value in zip(checked_rows(indices, shape), values.tolist(), strict=True):
        terms[without_axes(index, 0)].append(value)
    places, sizes = sorted(terms), without_axes(shape.tolist(), 1)
    sums = np.array([total_of(terms[place], values.dtype) for place in places], values.dtype)
    return index_matrix(list(map(list, places)), len(sizes)), sums, np.array(sizes, np.int64)


def sparse_tensor_dense_mat_mul(
    indices: Array, values: Array, shape: Array, b: Array, adjoint_a: bool, adjoint_b: bool
) -> Array:
    outer, inner = (1, 0) if adjoint_a else (0, 1)
    b = b.T if adjoint_b else b
    terms: dict[tuple[int, int], list[Any]] = defaultdict(list)
    for entry, (index, value) in enumerate(zip(indices.tolist(), values.tolist(), strict=True)):
        for name, axis in (("column_in_range", inner), ("row_in_range", outer)):
            if index[axis] not in range(shape[axis]):
                raise Violation(name, index[axis], entry, axis, shape[axis])
        for column, factor in enumerate(b[index[inner]].tolist()):
            term = (value.conjugate() if adjoint_a else value) * (
                factor.conjugate() if adjoint_b else factor
            )
            terms[index[outer], column].append(term)
    product = np.zeros((shape[outer], b.shape[1]), values.dtype)
    for place, each in terms.items():
        product[place] = total_of(each, values.dtype)
    return product


def sampled_mat_mul(indices: Array, a: Array, b: Array) -> Array:
    products = [
        sum(x * y for x, y in zip(a[i].tolist(), b[j].tolist(), strict=True))
        for i, j in checked_rows(indices, np.array([len(a), len(b)]))
    ]
    return np.array(products, a.dtype)
