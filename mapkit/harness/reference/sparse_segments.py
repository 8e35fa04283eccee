"""A segment's sum is divided by a power of its number of rows: 0, 1 or 0.5."""

from functools import partial

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._base.violations import Violation
from mapkit.harness.reference.sparse import total_of


def _combine(
    power: float, data: Array, indices: Array, segment_ids: Array, given: Array | None = None
) -> Array:
    ids = segment_ids.tolist()
    count = int(given) if given is not None else ids[-1] + 1 if ids else 0
    if ids != sorted(ids):
        raise Violation("ids_are_sorted")
    if ids and ids[0] < 0:
        raise Violation("ids_not_negative", ids[0], count)
    for entry, row in enumerate(indices.tolist()):
        if row not in range(len(data)):
            raise Violation("indices_in_range", entry, row)
    result = np.zeros((count, *data.shape[1:]), data.dtype)
    for segment, *place in np.ndindex(result.shape):
        terms = [data[row, *place].item() for row in indices[segment_ids == segment]]
        terms = [sum(terms) / len(terms) ** power] if power and terms else terms
        result[segment, *place] = total_of(terms, data.dtype)
    return result


def _spread(power: float, grad: Array, indices: Array, segment_ids: Array, count: Array) -> Array:
    ids = segment_ids.tolist()
    for segment in ids:
        if segment not in range(len(grad)):
            raise Violation("ids_in_range", segment)
    for row in indices.tolist():
        if row not in range(count):
            raise Violation("indices_in_range", row, count)
    result = np.zeros((int(count), *grad.shape[1:]), grad.dtype)
    for row, *place in np.ndindex(result.shape):
        users = segment_ids[indices == row].tolist()
        result[row, *place] = sum(grad[s, *place].item() / ids.count(s) ** power for s in users)
    return result


def _spread_to_used(
    power: float, grad: Array, indices: Array, segment_ids: Array, count: Array
) -> tuple[Array, Array]:
    used = np.array(sorted(set(indices.tolist())), indices.dtype)
    return _spread(power, grad, indices, segment_ids, count)[used], used


sparse_segment_sum = partial(_combine, 0)
sparse_segment_sum_with_num_segments = sparse_segment_sum
sparse_segment_sum_grad = partial(_spread, 0)
sparse_segment_sum_grad_v2 = partial(_spread_to_used, 0)
sparse_segment_mean = partial(_combine, 1)
sparse_segment_mean_with_num_segments = sparse_segment_mean
sparse_segment_mean_grad = partial(_spread, 1)
sparse_segment_mean_grad_v2 = partial(_spread_to_used, 1)
sparse_segment_sqrt_n = partial(_combine, 0.5)
sparse_segment_sqrt_n_with_num_segments = sparse_segment_sqrt_n
sparse_segment_sqrt_n_grad = partial(_spread, 0.5)
sparse_segment_sqrt_n_grad_v2 = partial(_spread_to_used, 0.5)
