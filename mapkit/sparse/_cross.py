"""Crosses of features, with the signatures of `tf.sparse`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mapkit import raw_ops
from mapkit._base import attrs, dtypes
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._inputs.convert import TensorLike, as_integers
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.ragged import Ragged, as_ragged, is_ragged
from mapkit.sparse._coo import SparseTensor, as_ids, is_sparse, parts_of

_DEFAULT_HASH_KEY = 0xDECAFCAFFE  # TensorFlow's


@translates_memory_errors
def cross(
    inputs: Sequence[SparseTensor | Ragged | TensorLike],
    name: str | None = None,
    separator: str | bytes | None = None,
) -> SparseTensor:
    """Join, in each row, every combination of one value from each input.

    Parameters
    ----------
    inputs : list of SparseTensor, Ragged or array_like
        Matrices of strings or integers, with equally many rows. As in TensorFlow, the sparse ones
        come first in each combination, and ragged rows count as sparse.
    name : str, optional
        Ignored.
    separator : str or bytes, default "_X_"
        What goes between the values.

    Returns
    -------
    SparseTensor
        Strings, from column 0 on in each row. A row that is empty in any input has none.

    Raises
    ------
    InvalidArgumentError
        If an input is not a matrix of strings or integers, or they differ in their number of rows.
    TypeError
        If `inputs` is not a list or a tuple.

    Examples
    --------
    >>> mk.sparse.cross([[["ash"], ["elm"]], [[1, 2], [3, 4]]]).values.numpy().tolist()
    [b'ash_X_1', b'ash_X_2', b'elm_X_3', b'elm_X_4']
    """
    sep = "_X_" if separator is None else separator
    return SparseTensor._unchecked(*raw_ops.SparseCrossV2(*_features(inputs), sep))


@translates_memory_errors
def cross_hashed(
    inputs: Sequence[SparseTensor | Ragged | TensorLike],
    num_buckets: int = 0,
    hash_key: int | None = None,
    name: str | None = None,
) -> SparseTensor:
    """Hash, in each row, every combination of one value from each input, as TensorFlow does.

    Parameters
    ----------
    inputs : list of SparseTensor, Ragged or array_like
        As for `cross`.
    num_buckets : int, default 0
        The hashes are taken modulo this; with 0, modulo 2**63 - 1.
    hash_key : int, optional
        The seed of each hash. None and 0 give TensorFlow's default.
    name : str, optional
        Ignored.

    Returns
    -------
    SparseTensor
        int64 buckets, arranged as by `cross`.

    Raises
    ------
    InvalidArgumentError
        As for `cross`, or if `num_buckets` is negative.
    TypeError
        If `inputs` is not a list or a tuple.

    Examples
    --------
    >>> trees, sizes = [["ash"], ["elm"], ["ash"]], [[1], [2], [3]]
    >>> mk.sparse.cross_hashed([trees, sizes], 1000).values.numpy().tolist()
    [672, 186, 103]
    """
    key = attrs.read_int(0 if hash_key is None else hash_key, "hash_key") or _DEFAULT_HASH_KEY
    int64 = dtypes.int64
    return SparseTensor._unchecked(
        *raw_ops.SparseCross(*_features(inputs), True, num_buckets, key, int64, int64)
    )


def _features(inputs: Any) -> tuple[list[Any], list[Any], list[Any], list[Any]]:
    """The indices, values and shapes of the sparse inputs, and then the dense ones."""
    if not isinstance(inputs, list | tuple):
        raise TypeError(f"Expected a list of inputs to cross, not {type(inputs).__name__}")
    sparse, dense = [], []
    for each in inputs:
        if is_sparse(each):
            sparse.append(parts_of(as_ids(each)))
        elif is_ragged(each):
            sparse.append(_parts_of_rows(as_ragged(each, "inputs", Purpose.OP)))
        else:
            dense.append(each)
    indices, values, shapes = ([parts[k] for parts in sparse] for k in range(3))
    return indices, as_integers(values, dtypes.int64), shapes, as_integers(dense, dtypes.int64)


def _parts_of_rows(rows: Ragged) -> tuple[Any, Any, Any]:
    """Ragged rows as indices, values and a shape. A cross ignores columns, so all are 0."""
    lengths = np.diff(rows.row_splits)
    indices = np.zeros((lengths.sum(), 2), np.int64)
    indices[:, 0] = np.repeat(np.arange(len(lengths)), lengths)
    return indices, rows._held, [len(lengths), 1]
