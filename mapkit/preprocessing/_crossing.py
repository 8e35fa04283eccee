"""The layer that hashes the combination of several features."""

from __future__ import annotations

from typing import Any

import numpy as np

from mapkit import sparse as sparse_ops
from mapkit._base import dtypes
from mapkit._base.dtypes import DTypeLike
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._inputs.column import Column
from mapkit._inputs.convert import read
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.ragged import unwrap
from mapkit._inputs.reading import fields_of, opened, require_aligned
from mapkit._native.tensor import Tensor, adopt, from_strings
from mapkit._saving.state import State
from mapkit._tensor.inference import TensorSpec, is_inferring
from mapkit.errors import InvalidArgumentError
from mapkit.preprocessing._encoding import Encoding, read_result_dtype
from mapkit.preprocessing._layer import Layer, read_count
from mapkit.preprocessing._tokens import require_column, with_blanks_for_nulls

# A cross uses an integer as its own hash. This is the hash of "", so null integers and null
# strings fall in the same bin.
_BLANK_AS_INTEGER = 0x9AE16A3B2F90404F - 2**64


@translates_memory_errors
class HashedCrossing(Layer, kind="HashedCrossing"):
    """Hash each row of several features into one bin, as `keras.layers.HashedCrossing` does.

    Call the layer on a tuple of columns, or on a frame. A null is read as the empty string.

    Parameters
    ----------
    num_bins : int
        The number of bins.
    output_mode : {"int", "one_hot"}, default "int"
        Whether to give each row's bin, or a vector with a 1 in that bin.
    sparse : bool, default False
        Whether the vectors are a SparseTensor. As in Keras, it has no effect on "int".
    name : str, optional
        As in Keras, it has no effect on the result.
    dtype : dtype, optional
        The dtype of the result. Bins are int64 by default, or int32. Vectors default to float32.
    trainable : bool, optional
        Has no effect.

    Raises
    ------
    InvalidArgumentError
        If an argument is invalid.

    Examples
    --------
    >>> mk.preprocessing.HashedCrossing(1000)((["ash", "elm", "ash"], [1, 2, 3]))
    array([672, 186, 103])
    """

    _settings = ("num_bins", "output_mode", "sparse", "dtype")
    _modes = ("int", "one_hot")
    _takes_ids = False  # `load_keras` sets it on a FeatureSpace's cross

    def __init__(
        self,
        num_bins: int,
        output_mode: str = "int",
        sparse: bool = False,
        name: str | None = None,
        dtype: DTypeLike | None = None,
        *,
        trainable: bool = True,
    ) -> None:
        super().__init__(output_mode, sparse and output_mode != "int", name)
        self.num_bins = read_count(num_bins, "num_bins", 1)
        self.dtype = read_result_dtype(dtype, self.output_mode, self.num_bins)

    def __call__(self, inputs: Any) -> Any:
        """Give the bin of each row, encoded as `output_mode` says.

        Parameters
        ----------
        inputs : tuple or list of array_like, or DataFrame
            Two or more features of strings or integers, all of shape `()`, `(n,)` or `(n, 1)`.
            Their order matters.

        Returns
        -------
        numpy.ndarray or SparseTensor
            The bins, in the shape of a feature; or vectors of length `num_bins`.

        Raises
        ------
        InvalidArgumentError
            If there are fewer than two features, or one has another shape or dtype.
        """
        return self._encode(self._bins(inputs))

    def _call_by_row(self, column: Any) -> Any:
        bins = self._bins(column)
        require_column(bins.shape)
        return self._encode(bins)

    def _template_column(self, column: Any) -> Any:
        return column[0] if isinstance(column, list | tuple) else column

    def _encode(self, bins: Any) -> Any:
        if self.output_mode != "int":
            return Encoding(self.output_mode, self.num_bins, self.dtype, self.sparse).apply(bins)
        return TensorSpec(bins.shape, self.dtype) if is_inferring() else bins.astype(self.dtype)

    def _bins(self, inputs: Any) -> Any:
        features = inputs if isinstance(inputs, list | tuple) else fields_of(opened(inputs))
        if features is None or len(features) < 2:
            raise InvalidArgumentError(
                "HashedCrossing takes a tuple, a list or a frame of two or more features"
            )
        require_aligned(*features)
        columns = [_read_feature(each, f"inputs[{n}]") for n, each in enumerate(features)]
        if self._takes_ids and any(each.data.dtype is dtypes.string for each in columns):
            raise InvalidArgumentError(
                f"{self.name!r:.200} is a FeatureSpace's cross, which takes its features' ids, not "
                "their raw values. Call each feature's layer first, as in "
                "layers['a_X_b']((layers['a'](a), layers['b'](b)))"
            )
        shape = columns[0].data.shape
        if is_inferring():
            return TensorSpec(shape, dtypes.int64)
        if shape[1:] not in ((), (1,)) or any(each.data.shape != shape for each in columns):
            raise InvalidArgumentError(
                "The features must all have one shape, (), (n,) or (n, 1), but theirs are "
                f"{[each.data.shape for each in columns]!r:.200}. mk.sparse.cross_hashed crosses "
                "rows of several values"
            )
        crossed = sparse_ops.cross_hashed([_as_matrix(each) for each in columns], self.num_bins)
        return crossed.values._array.reshape(shape)

    def _state(self) -> State:
        state = super()._state()
        if self._takes_ids:
            state.settings["takes_ids"] = True
        return state

    def _restore(self, state: State) -> None:
        super()._restore(state)
        self._takes_ids = bool(state.settings.get("takes_ids"))


def _read_feature(feature: Any, name: str) -> Column:
    values, holder = unwrap(feature, name)
    if holder is not None:
        raise InvalidArgumentError(
            f"{name} is ragged or sparse; mk.sparse.cross_hashed crosses rows of several values"
        )
    column = read(values, None, name, Purpose.KERAS)
    dtype = column.data.dtype
    is_untyped = not is_inferring() and column.is_blank  # NumPy makes [] floats, and None is NaN
    if not (dtype is dtypes.string or dtypes.kind_of(dtype) in "iu" or is_untyped):
        raise InvalidArgumentError(f"{name} is {dtype}; cast it to integers or strings")
    return column


def _as_matrix(column: Column) -> Tensor:
    shape = (column.data.size, 1)
    if column.data.dtype is dtypes.string:
        return from_strings(with_blanks_for_nulls(column)._strings, shape)
    if column.is_blank:
        return adopt(np.full(shape, _BLANK_AS_INTEGER))
    numbers = column.data._array.astype(np.int64, copy=False)
    if column.nulls is not None:
        numbers = np.where(column.nulls, _BLANK_AS_INTEGER, numbers)
    return adopt(numbers.reshape(shape))
