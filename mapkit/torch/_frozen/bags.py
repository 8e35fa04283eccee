"""Combines rows into bags, as the op EmbeddingRead does."""

import math

import torch

from mapkit.torch._compat import require_in_graph


class EqualBags:
    """Bags of equal length: the rows of a matrix of keys."""

    def __init__(self, keys: torch.Tensor) -> None:
        self._shape = keys.shape

    def sum(self, rows: torch.Tensor) -> torch.Tensor:
        return rows.view(*self._shape, rows.shape[1]).sum(1)

    def max(self, rows: torch.Tensor) -> torch.Tensor:
        lowest = rows.new_full((self._shape[0], 1, rows.shape[1]), -math.inf)  # for a width of 0
        return torch.cat([rows.view(*self._shape, rows.shape[1]), lowest], 1).amax(1)


class SplitBags:
    """Bag `i` is `keys[splits[i]:splits[i + 1]]`.

    The keys before the first bag and after the last, which a jagged tensor may have, are put in two
    extra bags, whose results are dropped.
    """

    def __init__(self, keys: torch.Tensor, splits: torch.Tensor) -> None:
        count = keys.shape[0]
        starts = splits.new_zeros(count + 1).scatter_add(0, splits, torch.ones_like(splits))
        self._bag_of_key, self._count = starts.cumsum(0)[:count, None], splits.shape[0] + 1

    # index_add would be ONNX's ScatterND, whose threads race in ONNX Runtime if an index repeats.
    def sum(self, rows: torch.Tensor) -> torch.Tensor:
        totals = rows.new_zeros((self._count, rows.shape[1]))
        return totals.scatter_add(0, self._bag_of_key.expand_as(rows), rows)[1:-1]

    def max(self, rows: torch.Tensor) -> torch.Tensor:
        lowest = rows.new_full((self._count, rows.shape[1]), -math.inf)
        return lowest.scatter_reduce(0, self._bag_of_key.expand_as(rows), rows, "amax")[1:-1]


Bags = EqualBags | SplitBags


def checked_splits(keys: torch.Tensor, offsets: torch.Tensor, has_last: bool) -> torch.Tensor:
    """The bags' starts, and then the number of keys."""
    count = offsets.new_full((1,), keys.shape[0])
    splits = offsets if has_last else torch.cat([offsets, count])
    is_ordered = torch.cat([splits[:1] * 0, splits]) <= torch.cat([splits, count])
    is_valid = ((~is_ordered).sum() == 0) & (splits[0] == 0) & (splits[-1] == count[0])
    require_in_graph(is_valid, "offsets must start at 0, never fall, and cut all keys into bags")
    return torch.where(is_valid, splits, count + 1)  # out of range, so that ONNX fails too


def combine(
    bags: Bags, mode: str, rows: torch.Tensor, weights: torch.Tensor | None, counts: torch.Tensor
) -> torch.Tensor:
    """Pool `rows` by bag. `weights` and `counts` are columns; `counts` is False for padding."""
    if mode == "max":
        is_empty = bags.sum(counts.to(rows.dtype)) == 0
        return bags.max(rows.masked_fill(~counts, -math.inf)).masked_fill(is_empty, 0)
    factors = counts.to(rows.dtype) if weights is None else weights.masked_fill(~counts, 0)
    totals = bags.sum(rows if weights is None else rows * factors)
    if mode == "sum":
        return totals
    divisors = bags.sum(factors if mode == "mean" else factors * factors)
    is_zero = divisors == 0
    divisors = divisors.masked_fill(is_zero, 1)
    return (totals / (divisors if mode == "mean" else divisors.sqrt())).masked_fill(is_zero, 0)
