import math
from collections import defaultdict
from typing import Any

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._base.violations import Violation
from mapkit.harness.reference.sparse import checked_rows, index_matrix, total_of


def sparse_add(
    a_indices: Array,
    a_values: Array,
    a_shape: Array,
    b_indices: Array,
    b_values: Array,
    b_shape: Array,
    thresh: Array,
) -> tuple[Array, Array, Array]:
    a_rows = checked_rows(a_indices, a_shape, "a_indices")
    b_rows = checked_rows(b_indices, b_shape, "b_indices")
    terms: dict[tuple[int, ...], list[Any]] = defaultdict(list)
    for index, value in zip(a_rows + b_rows, a_values.tolist() + b_values.tolist(), strict=True):
        terms[tuple(index)].append(value)
    shared = set(map(tuple, a_rows)) & set(map(tuple, b_rows))
    places, sums = [], []
    for place in sorted(terms):
        total = _total(terms[place], a_values.dtype)
        if not (place in shared and abs(total.item()) < thresh.item()):
            places.append(list(place))
            sums.append(total)
    return index_matrix(places, len(a_shape)), np.array(sums, a_values.dtype), a_shape


def _total(terms: list[Any], dtype: np.dtype[Any]) -> Array:
    """A sum of floats starts from its first term, so that -0.0 keeps its sign."""
    if dtype.kind in "iu":
        return total_of(terms, dtype)
    return np.array(sum(terms[1:], terms[0]), dtype)


def sparse_add_grad(
    backprop_val_grad: Array, a_indices: Array, b_indices: Array, sum_indices: Array
) -> tuple[Array, Array]:
    given = {"a_indices": a_indices, "b_indices": b_indices, "sum_indices": sum_indices}
    for name, indices in given.items():
        for row, index in enumerate(indices.tolist()):
            if not all(0 <= i < 2**63 - 1 for i in index):
                raise Violation("in_bounds", row, tuple(index), name)
    known = sum_indices.tolist()

    def gradients_at(indices: Array) -> Array:
        found = [backprop_val_grad[known.index(x)] if x in known else 0 for x in indices.tolist()]
        return np.array(found, backprop_val_grad.dtype)

    return gradients_at(a_indices), gradients_at(b_indices)


def sparse_softmax(sp_indices: Array, sp_values: Array, sp_shape: Array) -> Array:
    rows, logits = checked_rows(sp_indices, sp_shape), sp_values.tolist()
    weights = []
    for index, logit in zip(rows, logits, strict=True):
        peers = [x for other, x in zip(rows, logits, strict=True) if other[:-1] == index[:-1]]
        weights.append(_weight(logit, peers))
    return np.array(weights, sp_values.dtype)


def _weight(logit: float, peers: list[float]) -> float:
    if any(map(math.isnan, peers)):
        return math.nan
    if logit == -math.inf:
        return 0.0
    if (peak := max(peers)) == math.inf:
        return (logit == peak) / peers.count(peak)
    return math.exp(logit - peak) / sum(math.exp(each - peak) for each in peers)
