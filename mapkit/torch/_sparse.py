"""Windows and rows of sparse tensors. mapkit picks the entries; torch moves their values."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from mapkit import sparse
from mapkit._base.dtypes import Array
from mapkit._lookup.layout import INT64
from mapkit._tensor.convert import read
from mapkit.errors import InvalidArgumentError


def sparse_slice(x: torch.Tensor, start: Any, size: Any) -> torch.Tensor:
    """The window of `size` at `start` of a COO or CSR tensor, as `mapkit.sparse.slice` gives it."""
    window = INT64.storable(start, "start"), INT64.storable(size, "size")
    return _rearranged(x, lambda places: sparse.slice(places, *window))


def gather_rows(x: torch.Tensor, rows: Any) -> torch.Tensor:
    """The COO or CSR tensor whose row `i` is row `rows[i]` of `x`. Rows may repeat."""
    wanted = read(rows, None, "rows").whole("rows")  # in its own dtype, so that a mask is refused
    return _rearranged(x, lambda places: sparse.gather_rows(places, wanted))


def _rearranged(x: torch.Tensor, pick: Callable[[sparse.SparseTensor], Any]) -> torch.Tensor:
    is_csr = getattr(x, "layout", None) == torch.sparse_csr
    if not (is_csr and x.crow_indices().ndim == 1) and not getattr(x, "is_sparse", False):
        kind = getattr(x, "layout", type(x).__name__)
        raise InvalidArgumentError(f"Expected a sparse COO tensor or one CSR matrix, got {kind}")
    entries = (x.to_sparse_coo() if is_csr else x).coalesce()
    indices: Array = entries.indices().numpy(force=True).T
    rank = entries.sparse_dim()
    picked = pick(sparse.SparseTensor(indices, np.arange(len(indices)), tuple(x.shape[:rank])))
    places, coordinates = (
        torch.from_numpy(part.numpy().T.copy()).to(x.device)
        for part in (picked.values, picked.indices)
    )
    result = torch.sparse_coo_tensor(
        coordinates,
        entries.values()[places],
        (*picked.shape, *x.shape[rank:]),
        is_coalesced=True,  # both keep the order of entries within a row
        check_invariants=False,
    )
    return result.to_sparse_csr() if is_csr else result
