"""The layer that encodes ids which are already numbered."""

from __future__ import annotations

from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DTypeLike
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._inputs.column import first_flagged
from mapkit._inputs.convert import read
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.ragged import Ragged, unwrap
from mapkit._native.recorder import refuse_followed
from mapkit._tensor.inference import TensorSpec, is_inferring
from mapkit.errors import InvalidArgumentError
from mapkit.preprocessing._encoding import DROPPED, Encoding, flat_ids, read_result_dtype
from mapkit.preprocessing._layer import Layer, read_count
from mapkit.preprocessing._tokens import as_samples, read_inputs
from mapkit.sparse import SparseTensor


@translates_memory_errors
class CategoryEncoding(Layer, kind="CategoryEncoding"):
    """Encode ids as vectors, as `keras.layers.CategoryEncoding` does.

    Call the layer on a batch of ids. As in Keras, an id of `num_tokens` or more sets no column,
    and neither does a null.

    Parameters
    ----------
    num_tokens : int
        The length of the vectors.
    output_mode : {"multi_hot", "one_hot", "count"}, default "multi_hot"
        "one_hot" gives a vector for each id, and the others one for each row.
    sparse : bool, default False
        Whether the result is a SparseTensor.
    dtype : dtype, optional
        The dtype of the result. The default is float32.
    name, trainable : optional
        As in Keras, these have no effect on the result.

    Raises
    ------
    InvalidArgumentError
        If an argument is invalid.

    Examples
    --------
    >>> mk.preprocessing.CategoryEncoding(3, "count")([[0, 2, 2], [1, 0, 9]])
    array([[1., 0., 2.],
           [1., 1., 0.]], dtype=float32)
    """

    _settings = ("num_tokens", "output_mode", "sparse", "dtype")
    _modes = ("one_hot", "multi_hot", "count")

    def __init__(
        self,
        num_tokens: int | None = None,
        output_mode: str = "multi_hot",
        sparse: bool = False,
        *,
        dtype: DTypeLike | None = None,
        name: str | None = None,
        trainable: bool = True,
    ) -> None:
        super().__init__(output_mode, sparse, name)
        self.num_tokens = read_count(num_tokens, "num_tokens", 1)
        self.dtype = read_result_dtype(dtype, self.output_mode, self.num_tokens)

    def __call__(self, inputs: Any, count_weights: Any = None) -> Any:
        """Encode a batch of ids.

        Parameters
        ----------
        inputs : array_like, Ragged or SparseTensor
            The ids. A float loses its fraction.
        count_weights : array_like, Ragged or SparseTensor, optional
            For "count", what each id adds in place of 1. They are arranged as the ids are.

        Returns
        -------
        numpy.ndarray, Ragged or SparseTensor
            Vectors of length `num_tokens`.

        Raises
        ------
        InvalidArgumentError
            If the weights do not fit, or the mode is not "one_hot" and an id is negative.
        """
        if count_weights is not None and self.output_mode != "count":
            raise InvalidArgumentError("count_weights needs output_mode='count'")
        ids = self._read_ids(inputs)
        is_weighted = count_weights is not None and not is_inferring()
        return self._encoding.apply(ids, _read_weights(count_weights, ids) if is_weighted else None)

    def _call_by_row(self, column: Any) -> Any:
        return self._encoding.apply(as_samples(self._read_ids(column)))

    @property
    def _encoding(self) -> Encoding:
        return Encoding(self.output_mode, self.num_tokens, self.dtype, self.sparse)

    def _read_ids(self, inputs: Any) -> Any:
        column = read_inputs(inputs, dtypes.int64, "inputs")
        if is_inferring():
            return column.spread(TensorSpec(column.data.shape, dtypes.int64))
        ids = column.data._array
        if column.absent is not None:
            ids = np.where(column.absent, DROPPED, ids)
        if self.output_mode != "one_hot" and ids.min(initial=0) < 0:
            raise InvalidArgumentError(
                f"inputs{'' if column.holder is None else '.values'}{first_flagged(ids < 0)} is "
                f"{ids[ids < 0][0]}, but ids start at 0; an IntegerLookup takes any integer"
            )
        return column.spread(ids)


def _read_weights(count_weights: Any, ids: Any) -> Array:
    values, holder = unwrap(count_weights, "count_weights")
    column = read(values, dtypes.float64, "count_weights", Purpose.RESULT)
    weights = column.whole("count_weights")
    refuse_followed(getattr(holder, "values", weights), "count_weights")
    if not dtypes.is_numeric(weights.dtype) or dtypes.kind_of(weights.dtype) == "c":
        raise InvalidArgumentError(f"count_weights must be real numbers, got {weights.dtype}")
    if weights.shape != flat_ids(ids).shape or not np.array_equal(_places(holder), _places(ids)):
        raise InvalidArgumentError("count_weights must have the shape and the rows of the inputs")
    array: Array = weights._array
    return array


def _places(value: Any) -> Array:
    if isinstance(value, Ragged):
        return value.row_splits
    return value.indices._array if isinstance(value, SparseTensor) else np.zeros(0)
