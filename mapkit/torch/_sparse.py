"""Slices and rows of torch's sparse tensors.

mapkit works out which entries to keep, and torch gathers their values so that autograd sees it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from mapkit import sparse
from mapkit._base.dtypes import Array
from mapkit._inputs.convert import read
from mapkit._inputs.purpose import Purpose
from mapkit._lookup.layout import INT64
from mapkit.errors import InvalidArgumentError


def sparse_slice(x: torch.Tensor, start: Any, size: Any) -> torch.Tensor:
    """Slice a PyTorch sparse tensor, by the rules of `mapkit.sparse.slice`.

    Parameters
    ----------
    x : torch.Tensor
        A sparse COO tensor or CSR matrix. Gradients flow back to it.
    start : array_like of int
        The first coordinate on each sparse axis. A negative one pads with zeros at the front.
    size : array_like of int
        The size on each sparse axis. It is clipped at the end of `x`.

    Returns
    -------
    torch.Tensor
        The slice, coalesced and in the layout of `x`.

    Raises
    ------
    InvalidArgumentError
        If `x` has another layout, or `start` or `size` lacks one integer for each sparse axis.

    Examples
    --------
    >>> import torch
    >>> x = torch.tensor([[1, 0], [0, 2]]).to_sparse()
    >>> mk.torch.sparse_slice(x, start=[0, 1], size=[2, 1]).to_dense().tolist()
    [[0], [2]]
    """
    window = INT64.storable(start, "start", Purpose.OP), INT64.storable(size, "size", Purpose.OP)
    return _rearranged(x, lambda places: sparse.slice(places, *window))


def gather_rows(x: torch.Tensor, rows: Any) -> torch.Tensor:
    """Select rows of a PyTorch sparse tensor.

    Parameters
    ----------
    x : torch.Tensor
        A sparse COO tensor or CSR matrix. Gradients flow back to it.
    rows : array_like of int
        A vector of row numbers in `[0, x.shape[0])`, which may repeat.

    Returns
    -------
    torch.Tensor
        A coalesced tensor in the layout of `x`, whose row `i` is row `rows[i]` of `x`.

    Raises
    ------
    InvalidArgumentError
        If `x` has another layout, or `rows` is not a vector of integers in range.

    Examples
    --------
    >>> import torch
    >>> x = torch.tensor([[1, 0], [0, 2]]).to_sparse()
    >>> mk.torch.gather_rows(x, [1, 1]).to_dense().tolist()
    [[0, 2], [0, 2]]
    """
    # Keep the dtype of `rows`, so that a boolean mask is refused and not read as 0s and 1s.
    wanted = read(rows, None, "rows", Purpose.OP).whole("rows")
    return _rearranged(x, lambda places: sparse.gather_rows(places, wanted))


def _rearranged(x: torch.Tensor, pick: Callable[[sparse.SparseTensor], Any]) -> torch.Tensor:
    """Apply `pick` to a SparseTensor of the entries' positions, then gather their values."""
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
        is_coalesced=True,  # Slicing and gathering both keep the entries sorted.
        check_invariants=False,
    )
    return result.to_sparse_csr() if is_csr else result
