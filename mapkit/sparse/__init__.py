"""Sparse tensors in coordinate form, of any rank, differentiable in their values."""

from mapkit.sparse._arithmetic import add, softmax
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
from mapkit.sparse._lookups import embedding_lookup_sparse, safe_embedding_lookup_sparse
from mapkit.sparse._masks import retain, to_indicator
from mapkit.sparse._sums import reduce_sum, segment_mean, segment_sqrt_n, segment_sum

__all__ = [
    "SparseTensor",
    "add",
    "concat",
    "cross",
    "cross_hashed",
    "embedding_lookup_sparse",
    "fill_empty_rows",
    "from_dense",
    "gather",
    "gather_rows",
    "reduce_sum",
    "reorder",
    "reshape",
    "retain",
    "safe_embedding_lookup_sparse",
    "segment_mean",
    "segment_sqrt_n",
    "segment_sum",
    "slice",
    "softmax",
    "sparse_dense_matmul",
    "split",
    "to_dense",
    "to_indicator",
    "transpose",
]

# Pickles then use the public names, which never move.
for _name in __all__:
    globals()[_name].__module__ = __name__
