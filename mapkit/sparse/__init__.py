"""Sparse tensors in coordinate form, of any rank, differentiable in their values."""

from mapkit.sparse._coo import SparseTensor, slice, sparse_dense_matmul
from mapkit.sparse._cross import cross, cross_hashed
from mapkit.sparse._gather import gather, gather_rows
from mapkit.sparse._layout import (
    concat,
    fill_empty_rows,
    from_dense,
    reorder,
    reshape,
    split,
    to_dense,
    transpose,
)
from mapkit.sparse._sums import reduce_sum, segment_mean, segment_sqrt_n, segment_sum

__all__ = [
    "SparseTensor",
    "concat",
    "cross",
    "cross_hashed",
    "fill_empty_rows",
    "from_dense",
    "gather",
    "gather_rows",
    "reduce_sum",
    "reorder",
    "reshape",
    "segment_mean",
    "segment_sqrt_n",
    "segment_sum",
    "slice",
    "sparse_dense_matmul",
    "split",
    "to_dense",
    "transpose",
]

# Pickles then use the public names, which never move.
for _name in __all__:
    globals()[_name].__module__ = __name__
